"""Everything that a plain fit offers, for a fit with group terms."""

import json
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslin as bl
from bayeslin._cli import main
from bayeslin._data.readers import frames
from bayeslin._fit import group_statistics
from support import close, few_nodes, grouped, omits_slopes, refused, same_covariance, seeds, warns

pytestmark = [omits_slopes, few_nodes]

DATA = grouped()
FORMULAS = [
    "y ~ x + (1 | g)",
    "y ~ x + (1 + x | g)",
    "y ~ x + (1 | top/g)",
    "y ~ x + (0 + x | g) + (1 | h)",
    "y ~ x + z | g + h",
    "y ~ x + (0 + z | h) | g:kind",
]
each_formula = pytest.mark.parametrize("formula", FORMULAS)


@cache
def fitted(formula, **options):
    """A posterior never changes, so tests share the slow ones."""
    return bl.fit(formula, DATA, **options)


def same(fit, expected, tolerance=1e-7, shift=0, data=DATA):
    close(fit.coef - shift * np.equal(fit.names, "Intercept"), expected.coef, tolerance)
    same_covariance(fit.cov, expected.cov, tolerance)
    close(fit.noise_sd, expected.noise_sd, tolerance)
    # Quantiles come from a subset of the nodes, and rounding may change which.
    close(fit.group_table(), expected.group_table(), 1e-5)
    close(
        fit.predictive(data[:9]).interval() - shift,
        expected.predictive(DATA[:9]).interval(),
        1e-5,
    )


@settings(max_examples=12)
@given(st.sampled_from(FORMULAS), seeds, st.integers(7, 200), st.sampled_from([0, 1e8]))
def test_any_order_chunking_merge_or_update_is_the_batch_fit(formula, seed, chunk, shift):
    rng, options = np.random.default_rng(seed), {"weights": "w", "counts": "c"}
    data = DATA.assign(y=DATA.y + shift).sample(frac=1, random_state=rng)
    if rng.random() < 0.5:  # so that later rows bring new levels
        data = data.sort_values("g", kind="stable")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "_CHUNK_ROWS", chunk)
        patch.setattr(group_statistics, "_PENDING_VALUES", 50)
        first = bl.sufficient_stats(formula, data[:30], **options)
        second = bl.sufficient_stats(formula, data[30:90], like=first)
        fit = bl.fit(second + first).update(data[90:])
    same(fit, fitted(formula, **options), 1e-6 if shift else 1e-7, shift)


@each_formula
def test_counts_are_copies_and_a_discount_multiplies_them(formula):
    same(bl.fit(formula, DATA, counts="c"), bl.fit(formula, DATA.loc[DATA.index.repeat(DATA.c)]))
    old = bl.fit(formula, DATA[:90])
    faded = old.update(DATA[90:], discount=0.8)
    counted = bl.fit(formula, DATA, counts=[0.8] * 90 + [1] * 30)
    close(faded.coef, counted.coef, 0.02, scale=counted.sd)  # only the scales are learnt otherwise
    same(bl.fit(formula, DATA.assign(g=DATA.g + 50)).update(DATA, discount=0), fitted(formula))


def test_units_and_the_origin_of_a_correlated_slope_do_not_matter():
    formula = "y ~ x + (1 + x | g) + (1 | h)"
    fit, moved = fitted(formula), DATA.assign(x=1e9 * DATA.x + 1e15, y=1e-7 * DATA.y, w=40.0)
    other = bl.fit(formula, moved, weights="w")
    close(other.table().loc["x"][:4] * 1e16, fit.table().loc["x"][:4], 1e-6)
    close(
        other.predictive(moved, weights="w").interval() * 1e7, fit.predictive(DATA).interval(), 1e-6
    )


@pytest.mark.parametrize(
    "spell",
    [float, str, lambda g: f" {g}.0", lambda g: f"shop {g}", lambda g: g / 8, lambda g: 10**17 + g],
)
def test_a_grouping_is_a_label_whatever_its_type(spell, tmp_path):
    formula, data = FORMULAS[0], DATA.assign(g=DATA.g.map(spell))
    data.to_csv(tmp_path / "rows.csv", index=False)
    data.to_parquet(tmp_path / "rows.parquet")
    expected = fitted(formula)
    for source in data.astype({"g": "category"}), pl.from_pandas(data), *sorted(tmp_path.iterdir()):
        same(bl.fit(formula, source), expected, data=data)


def test_integers_and_words_merge_by_their_text():
    words = DATA[60:].assign(g=DATA.g.astype(str).replace("11", "other"))
    fit = bl.fit(FORMULAS[0], DATA[:60]).update(words)
    assert fit.group_effects()["level"].tolist() == sorted([*map(str, range(12)), "other"])
    assert fitted(FORMULAS[0]).group_effects()["level"].tolist() == [*map(str, range(12))]


def test_labels_reused_across_nests():
    data = DATA.assign(room=DATA.g % 3)
    nested = bl.fit("y ~ x + (1 | top/room)", data)
    close(nested.cov, bl.fit("y ~ x + (1 | top) + (1 | g)", data).cov)
    assert nested.group_effects("room:top")["level"][:4].tolist() == ["0:0", "0:1", "0:2", "1:0"]
    assert "top:room (12 levels, within top)" in str(nested)
    assert "room (3 levels, crossed with top)" in str(
        bl.fit("y ~ x + (1 | top) + (1 | room)", data)
    )
    colons = {
        "y": [1.0, 2, 4, 5],
        "x": [0, 1, 0, 1],
        "a": ["p:q", "p:q", "p", "p"],
        "b": ["r", "r", "q:r", "q:r"],
    }
    assert len(bl.mle("y ~ x | a:b", colons | {"y": [1.0, 2, 4, 5.5]}).group_effects()) == 2


def test_known_new_and_no_groups():
    fit = fitted("y ~ x + (1 + x | g)")
    new = {"x": 2.0, "g": [3, 99, 99, "other"]}
    population = fit.predictive({"x": 2.0}, False, groups="none")
    close(population.interval(), fit.contrast("Intercept + 2*x").interval())
    own = fit.group_effects().query("level == '3'")["mean"] @ [1, 2]
    close(fit.predict(new), population.mean + np.array([own, 0, 0, 0]))
    close(fit.predict(new, groups="new"), population.mean.repeat(4))

    draws = fit.draws
    a, b, r = (draws[n] for n in fit.group_table().index)
    fresh = np.mean(a * a + 4 * b * b + 4 * r * a * b)
    law = fit.predictive(new, include_noise=False)
    close(law.sd[1:] ** 2, (population.sd**2 + fresh).repeat(3), 0.04)
    sample = law.sample(40_000, seed=0)
    assert np.array_equal(sample[:, 1], sample[:, 2])
    close(np.cov(sample.T)[1, 3], population.sd[0] ** 2, 0.15)


@each_formula
def test_joint_draws_follow_the_predictive(formula):
    law = fitted(formula).predictive(DATA[:6], include_noise=False)
    sample = law.sample(20_000, seed=1)
    close(np.mean(sample < law.quantile(0.9), axis=0), np.full(6, 0.9), 0.01)
    close(np.mean(sample < law.quantile(0.3), axis=0), np.full(6, 0.3), 0.05)


def test_draws_of_two_rows_have_their_covariance():
    dense = bl.fit("y ~ x + C(g) + C(h)", DATA).predictive(DATA[:5], False).sample(40_000, 0)
    found = bl.fit("y ~ x | g + h", DATA).predictive(DATA[:5], False).sample(40_000, 1)
    same_covariance(np.cov(found.T), np.cov(dense.T), 0.03)


def test_a_new_absorbed_level_or_a_missing_label_is_nan():
    with warns("unseen level '99' of 'g'"):
        found = bl.fit("y ~ x | g", DATA).predictive({"x": 1.0, "g": [0, 99]}).interval()
    assert np.isnan(found).tolist() == [[False, False], [True, True]]
    fit = bl.fit(FORMULAS[0], DATA.assign(g=DATA.g.where(DATA.index != 5)))
    assert fit.n_dropped == 1
    with warns("missing value in 'g'"):
        assert np.isnan(fit.predict({"x": 1.0, "g": [0, None]})).tolist() == [False, True]
    with warns("NaN for 1 row"):
        assert np.isnan(fit.predictive({"x": np.nan, "g": 0}).interval()).all()


@each_formula
@pytest.mark.parametrize("verb", [bl.fit, bl.mle, bl.sufficient_stats])
def test_a_loaded_model_is_the_same(formula, verb, tmp_path):
    data = DATA.assign(g="é" + DATA.g.astype(str))
    (saved := verb(formula, data[:100], weights="w")).save(tmp_path / "model.npz")
    loaded = bl.load(tmp_path / "model.npz")
    assert str(loaded) == str(saved)
    if verb is bl.sufficient_stats:
        loaded, saved = bl.mle(loaded), bl.mle(saved)
    close(loaded.update(data[100:]).predict(data), saved.update(data[100:]).predict(data))


def test_damaged_links_are_refused(tmp_path):
    bl.fit("y ~ x | g + h", DATA).save(path := tmp_path / "model.npz")
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | {"links01_second": arrays["links01_second"] + 1000})
    with refused("damaged"):
        bl.load(path)


@pytest.mark.parametrize("noise", [None, 0.9])
@pytest.mark.parametrize("formula", [FORMULAS[0], FORMULAS[2], "y ~ x + (1 | g) + (1 | h)"])
def test_leaving_a_row_out_is_fitting_without_it(formula, noise):
    result = bl.loo(bl.fit(formula, DATA, noise=noise, counts="c"), DATA)
    for i in 0, 7, int(np.argmin(result.logpdf)):
        counts = DATA.c - (DATA.index == i)
        law = bl.fit(formula, DATA, noise=noise, counts=counts).predictive(DATA[i : i + 1])
        found = result.mean[i], result.logpdf[i], result.pit[i]
        close(found, [law.mean[0], law.logpdf(DATA.y[i])[0], law.cdf(DATA.y[i])[0]], 2e-4)


@pytest.mark.parametrize(
    ("formula", "by"), [(FORMULAS[0], "g"), (FORMULAS[0], "h"), ("y ~ x", "g")]
)
def test_leaving_a_group_out_is_fitting_without_it(formula, by):
    result, logs = bl.loo(fitted(formula), DATA, by=by), np.zeros(len(DATA))
    for _, own in DATA.groupby(by):
        law = bl.fit(formula, DATA.drop(own.index)).predictive(own)
        logs[own.index] = law.logpdf(own.y)
        close(result.pit[own.index], law.cdf(own.y), 1e-7)
    sums = pd.Series(logs).groupby(DATA[by]).sum()
    close(result.logpdf, logs, 1e-7)
    close([result.elpd, result.se], [logs.sum(), sums.std() * len(sums) ** 0.5], 1e-7)


def test_many_groups_are_left_out_in_folds():
    X, labels = DATA[["x"]].to_numpy(), np.arange(120) // 2
    result = bl.loo(bl.fit(X, DATA.y), X, DATA.y, by=labels)
    assert "60 levels whole, in 20 folds" in str(result)
    out = labels % 20 == 0
    close(result.mean[out], bl.fit(X[~out], DATA.y[~out]).predict(X[out]))


def test_other_labels_are_not_the_fitted_rows():
    with refused("groups"):
        bl.loo(fitted(FORMULAS[0]), DATA.assign(g=DATA.g[::-1].to_numpy()))


def test_compare_and_check():
    data = grouped(400)
    fits = {
        f: bl.fit(f, data, weights="w") for f in ("y ~ x", FORMULAS[0], "y ~ x + (x | g) + (1 | h)")
    }
    assert bl.compare(fits, data).names == list(fits)[::-1]
    best = bl.check(fits["y ~ x + (x | g) + (1 | h)"], data)
    assert best.findings == []
    assert best.coverage == pytest.approx(0.9, abs=0.03)
    wild = data.assign(y=data.y + 40 * (data.index < 4))
    assert "StudentT" in " ".join(bl.check(bl.fit(FORMULAS[0], wild), wild).findings)
    bent = data.assign(y=data.y + data.z**2)
    findings = bl.check(bl.fit("y ~ x + z + (x | g) + (1 | h)", bent), bent).findings
    assert "misses a bend along z" in " ".join(findings)


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ x + (1 | one)", {}, "1 level"),
        ("y ~ x + (1 | row)", {}, "one row.*meta-analysis"),
        ("y ~ x | row", {}, "too few rows"),
        ("y ~ C(g) + (1 | g)", {}, "already give each level"),
        ("y ~ x + (1 | top) | g", {}, "already give each level"),
        ("y ~ x + (1 + one | g)", {}, "'one' is constant"),
        ("g ~ x + (1 | g)", {}, "exactly"),
        ("y ~ x + (1 | g) + (x | g)", {}, "twice"),
        ("y ~ x + (1 | g) | g", {}, "twice"),
        ("y ~ 1 | g", {}, "no slope"),
        ("y ~ x * (1 | g)", {}, "stands alone"),
        ("y ~ x + (1 | g | h)", {}, "one bar"),
        ("y ~ x + (1 | g", {}, "stands alone|Cannot read"),
        ("y ~ x + (| g)", {}, "stands alone"),
        ("y ~ x + (0 | g)", {}, "Nothing varies"),
        ("y ~ x | g | h", {}, "After a bar"),
        ("y ~ x + (1 | log(w))", {}, "is a column"),
        ("y ~ x + (1 | G)", {}, "Did you mean 'g'"),
        ("y ~ x + (C(row) | g)", {}, r"limit is 12.*\(1 \| g/c\)"),
        (FORMULAS[0], {"prior": {"sd(x | g)": bl.HalfNormal(1)}}, r"sd\(Intercept \| g\)"),
        (FORMULAS[0], {"prior": {"sd(Intercept | g)": bl.Normal(0, 1)}}, "HalfNormal"),
        ("y ~ x", {"noise": bl.Gaussian("~ (1 + x | g)")}, r"\(1 \| g\)"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, reason):
    with refused(reason):
        bl.fit(formula, DATA.assign(one=1, row=DATA.index), **options)


def test_the_decomposition_of_ridge_refuses_group_terms():
    with refused("no group terms"):
        bl.bias_variance(FORMULAS[0], DATA)


def test_too_many_crossed_effects_are_refused_but_nested_ones_are_not():
    i = np.arange(66_000)
    data = {
        "y": np.sin(i * i) + np.cos(i // 2) + np.sin(i // 6),
        "a": i // 2,
        "b": i % 10_007,
        "c": i // 6,
    }
    with refused("10,007 effects.*limit is 10,000"):
        bl.fit("y ~ (1 | a) + (1 | b)", data)
    assert len(bl.mle("y ~ (1 | a) + (1 | c)", data).group_effects("c")) == 11_000


def test_groups_of_one_row_are_fine():
    data = DATA.assign(g=np.where(DATA.index < 40, 100 + DATA.index, DATA.g))
    assert np.isfinite(bl.loo(bl.fit(FORMULAS[0], data), data).logpdf).all()
    fit = bl.fit("y ~ x | g", data)
    close(fit.cov, bl.fit("y ~ x | g", data[40:]).cov)
    assert bl.loo(fit, data).n_undefined == 40


def test_a_dot_leaves_the_groupings_out():
    assert bl.fit("y ~ . + (1 | g)", DATA[["y", "x", "g"]]).names == ["Intercept", "x"]


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DATA[:80].to_csv("old.csv", index=False)
    DATA[80:].to_csv("new.csv", index=False)
    name = "sd(Intercept | g)"
    expected = bl.fit(FORMULAS[0], DATA, prior={name: bl.HalfNormal(2)})
    assert (
        main(["fit", FORMULAS[0], "old.csv", "--prior", f"{name}=halfnormal(2)", "-o", "m.npz"])
        == 0
    )
    assert f"HalfNormal(scale=2) on {name}" in capsys.readouterr().out
    assert main(["update", "m.npz", "new.csv", "-o", "m.npz", "--json"]) == 0
    (found,) = json.loads(capsys.readouterr().out)["groups"]
    close(
        [found["estimate"], found["upper"]],
        expected.group_table().loc[name, ["mean", "upper"]],
        1e-7,
    )
    for groups in "known", "new", "none":
        assert main(["predict", "m.npz", "new.csv", "--groups", groups, "-o", "out.csv"]) == 0
        close(pd.read_csv("out.csv")["sd"], expected.predictive(DATA[80:], groups=groups).sd, 1e-7)
    assert main(["fit", FORMULAS[0], "old.csv", "--method", "mle", "--reml"]) == 0
    assert capsys.readouterr().out == f"{bl.mle(FORMULAS[0], DATA[:80], reml=True)}\n"
    assert main(["compare", "old.csv", "-f", "y ~ x", "-f", FORMULAS[0], "--prior", "shrink"]) == 0
    assert capsys.readouterr().out.splitlines()[3].startswith(FORMULAS[0])


def test_a_day_is_one_label_however_it_is_typed(tmp_path):
    data = DATA.assign(g=pd.Timestamp("2020") + pd.to_timedelta(DATA.g, unit="D"))
    data.to_csv(path := tmp_path / "rows.csv", index=False)
    fit = bl.fit(FORMULAS[0], data)
    assert len(fit.update(path).update(data.assign(g=data.g.dt.date)).group_effects()) == 12
    close(
        fit.predict({"x": 0, "g": ["2020-01-04", "2020-01-04T00:00:00"]}),
        fitted(FORMULAS[0]).predict({"x": 0, "g": [3, 3]}),
    )


def test_levels_that_fade_at_last_go():
    fit = bl.fit("y ~ x + (1 | h) | g", DATA, noise=1)
    later = DATA[DATA.g > 0]
    faded = fit.update(later, discount=1e-40)
    close(faded.cov, bl.fit("y ~ x + (1 | h) | g", later, noise=1).cov, 1e-7)
    assert len(faded.group_effects("g")) == 11


def test_by_needs_a_label_for_every_row():
    fit = fitted(FORMULAS[0])
    for by, reason in ("q", "labels are missing"), (["g", "h"], "one column"):
        with refused(reason):
            bl.loo(fit, DATA.assign(q=DATA.h.where(DATA.index > 3)), by=by)


@pytest.mark.parametrize("groups", ["known", "new"])
def test_a_missing_grouping_is_explained(groups):
    fit = fitted("y ~ x + (1 | g)")
    with refused("no column 'g'.*any label that was not fitted.*groups='none'"):
        fit.predictive({"x": [1]}, groups=groups)
    with refused("no column 'x' in the data. The choices are 'g'.$"):
        fit.predictive({"g": [1]}, groups=groups)
    with refused("no column 'h' in the data. The choices are 'g'.$"):
        fitted("y ~ h + (1 | h) + (1 | g)").predictive({"g": [1]}, groups=groups)
