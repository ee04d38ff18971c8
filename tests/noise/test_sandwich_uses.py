"""What a fit with sandwich errors says, refuses, and lets the other verbs do."""

import json

import numpy as np
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin._cli import main
from support import close, grouped, may_warn, omits_slopes, refused, saved_as, undrawn, warns

DATA, BY_G = grouped(), bl.Sandwich("g")


@pytest.mark.parametrize(
    ("formula", "noise", "words"),
    [
        ("y ~ x", None, "independent rows"),
        ("y ~ x + (1 | g)", None, "independent rows, given the effects of g"),
        ("y ~ x", bl.Sandwich(), "independent rows, of any spread (HC2)"),
        ("y ~ x | g", BY_G, "dependence only within 12 clusters of g (HC2)"),
        (
            "y ~ x",
            bl.Sandwich([DATA.g, "h"]),
            "dependence only within 12 clusters or 5 clusters of h (HC1)",
        ),
    ],
)
@omits_slopes
def test_the_table_says_what_was_assumed(formula, noise, words):
    for verb in bl.fit, bl.mle:
        assert f"\nAssumes  {words}\n" in repr(verb(formula, DATA, noise=noise))


@pytest.mark.parametrize("kind", ["HC1", "HC2"])
def test_few_degrees_of_freedom(kind):
    with warns("under 4 degrees of freedom for 'Intercept', 'x'"):
        fit = bl.fit("y ~ x", DATA, noise=bl.Sandwich("top", kind))
    with warns("under 4 degrees of freedom for this contrast"):
        fit.prob("x > 1")
    balanced = bl.fit("y ~ 1", DATA, noise=bl.Sandwich(DATA.index % 5, kind))
    close(balanced.table().df, [4])


def test_two_clusters_give_the_t_test_of_their_means():
    with warns("as few as 1"):
        fit = bl.fit("y ~ 1", DATA, noise=bl.Sandwich(DATA.g % 2))
    means = DATA.y.groupby(DATA.g % 2).mean()
    close(fit.interval()[0], stats.t(1, means.mean(), means.sem()).interval(0.95))


@pytest.mark.parametrize("kind", ["HC1", "HC2"])
def test_one_treated_cluster(kind):
    data = DATA.assign(treated=DATA.g == 0, after=(DATA.g == 0) & (DATA.h > 1))
    for formula, name in ("y ~ x + treated", "treated"), ("y ~ x + after | g + h", "after"):
        with warns(f"known of '{name}' comes from a single cluster"):
            bl.fit(formula, data, noise=bl.Sandwich("g", kind))
    with warns("single cluster"):
        fit = bl.fit("y ~ treated", data, noise=bl.Sandwich("treated", kind))
    assert np.isnan(fit.interval()).all()
    assert "nan" in repr(fit).lower()
    assert np.isfinite(fit.predictive(data).interval()).all()


def test_two_clusterings_may_leave_no_variance():
    """In a chequerboard, each clustering's sums are 0, and only the cells' are subtracted."""
    g, h = np.divmod(np.arange(36), 6)
    with warns("no positive variance for 'Intercept'"):
        fit = bl.fit("y ~ 1", {"y": (g + h) % 2}, noise=bl.Sandwich([g, h]))
    assert np.isnan(fit.sd).all()


@may_warn
@pytest.mark.parametrize("noise", [bl.Sandwich(), BY_G, bl.Sandwich(["g", "h"])], ids=repr)
def test_nothing_left_to_measure(noise):
    assert not bl.fit("y ~ x", DATA.eval("y = 2 * x"), noise=noise).sd.any()
    assert bl.fit("y ~ top | g", DATA, noise=noise).table().isna().all(axis=None)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bl.Sandwich(kind="HC3"), "'HC1' or 'HC2'"),
        (lambda: bl.Sandwich(["g", "h"], "HC2"), "one clustering"),
        (lambda: bl.Sandwich(["g", "h", "top"]), "3 clusterings"),
        (lambda: bl.Sandwich(3), "column's name"),
        (lambda: bl.fit("y ~ x", DATA, noise=bl.Sandwich("firm")), "no column 'firm'"),
        (lambda: bl.fit("y ~ x", DATA, noise=bl.Sandwich(DATA.g[:50])), "cluster has 50"),
        (lambda: bl.fit(DATA.x.to_numpy(), DATA.y, noise=BY_G), "no named columns"),
        (lambda: bl.fit("y ~ x", DATA[DATA.g == 1], noise=BY_G), "one cluster of 'g'"),
        (lambda: bl.mle("y ~ x", DATA.assign(h=1), noise=bl.Sandwich(["g", "h"])), "of 'h'"),
        (lambda: bl.mle("y ~ x", DATA[:2], noise=bl.Sandwich()), "rows"),
        (lambda: bl.fit(bl.sufficient_stats("y ~ x", DATA), noise=BY_G), "needs the rows"),
        (lambda: bl.fit("y ~ x", DATA, noise=BY_G).update(DATA), "cannot be updated.*residuals"),
    ],
)
def test_refusals(call, cause):
    with refused(cause):
        call()


@undrawn
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x | h"])
def test_single_rows_are_the_plain_models(formula, tmp_path):
    data = DATA.assign(g=DATA.g.mask(DATA.index < 3))
    fit, plain = bl.fit(formula, data, noise=BY_G), bl.fit(formula, data[3:])
    assert fit.n_dropped == 3
    close(fit.predict(data.drop(columns="g")), plain.predict(data))
    for by in None, "top":
        close(bl.loo(fit, data, by=by).elpd, bl.loo(plain, data[3:], by=by).elpd)
    close(bl.check(fit, data).coverage, bl.check(plain, data[3:]).coverage)
    assert len(bl.compare({"a": fit, "b": plain}, data[3:]).names) == 2
    bl.report(fit, data, tmp_path / "page.html")
    assert "It assumes dependence only within 12" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x + z | h"])
def test_draws_follow_the_sandwich(formula):
    data = grouped(1200).eval("y = y + 3 * x * z")
    fit = bl.fit(formula, data, noise=bl.Sandwich())
    assert fit.sd[-1] > 1.4 * bl.fit(formula, data).sd[-1]
    close(fit.sample(20_000, seed=0).std(axis=0) / fit.sd, np.ones(len(fit.sd)), 0.03)
    assert fit.draws["z"].shape == (4, 1000)
    law = fit.predictive(data[:4], include_noise=False)
    close(law.sample(20_000, seed=0).std(axis=0) / law.sd, np.ones(4), 0.03)


def test_an_absorbed_level_has_the_slopes_error_and_its_own():
    fit, sd = bl.fit("y ~ x | g", DATA, noise=BY_G), bl.mle("y ~ x | g", DATA).noise_sd
    expected = np.hypot(DATA.x.groupby(DATA.g).mean() * fit.sd[0], sd / 10**0.5)
    close(fit.group_effects().sd, expected)


@pytest.mark.parametrize(
    ("flags", "noise"),
    [
        ("--noise robust", bl.Sandwich()),
        ("--cluster g --method mle", BY_G),
        ("--cluster g --noise robust(hc1)", bl.Sandwich("g", "HC1")),
        ("--cluster g,h", bl.Sandwich(["g", "h"])),
        ("--cluster g --cluster h", bl.Sandwich(["g", "h"])),
    ],
)
def test_the_command_line(flags, noise, tmp_path, capsys):
    path, model = str(saved_as(tmp_path / "rows.csv", DATA)), str(tmp_path / "fit.npz")
    fit = bl.fit("y ~ x", DATA, noise=noise)
    assert main(["fit", "y ~ x", path, "--json", "-o", model, *flags.split()]) == 0
    result = json.loads(capsys.readouterr().out)
    found = [[row["sd"], row["lower"], row["df"]] for row in result["coefficients"]]
    close(found, fit.table()[["sd", "lower", "df"]])
    assert result["sandwich"]["kind"] in result["assumes"]
    assert main(["predict", model, path]) == 0
    upper = float(capsys.readouterr().out.split(",")[-1])
    close(upper, fit.predictive(DATA).interval()[-1, 1])


def test_a_penalty_does_not_go_with_clusters(tmp_path, capsys):
    path = str(saved_as(tmp_path / "rows.csv", DATA))
    assert main(["fit", "y ~ x", path, "--cluster", "g", "--method", "ridge"]) == 2
    assert "--cluster is for --method" in capsys.readouterr().err


@pytest.mark.parametrize("size", [bl.StudentT(2), bl.Gaussian("~ (1 | g)")], ids=repr)
def test_a_new_groups_effect_does_not_take_the_noises_tails(size):
    rng, g = np.random.default_rng(0), np.arange(600) // 6
    noise = rng.standard_t(2, 600) * np.exp(rng.normal(0, 0.6, 100))[g] / 10
    rows = {"g": g, "y": 3 * rng.normal(size=100)[g] + noise}
    widths = [
        np.ptp(bl.fit("y ~ (1 | g)", rows, noise=noise).predictive({"g": [-1]}).interval())
        for noise in (size, [size, bl.Sandwich("g")])
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.03)
