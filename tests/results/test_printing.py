"""What is printed says what it means."""

import re

import numpy as np
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure

import bayeslin as bl
from bayeslin._cli import main
from support import close, may_warn, warns

LEVELS = "C(g, levels=['red', 'green', 'blue'])"
each_verb = pytest.mark.parametrize("verb", [bl.fit, bl.mle])


def marked(model):
    return re.findall(r"(?m)^(\S+) \* +-?\d", str(model))


@each_verb
@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("g + a * h", "g = blue, h = hi"),
        (LEVELS, "g = red"),
        ("C(g, Treatment('green'))", "g = green"),
        ("C(g, SAS)", "g = red"),
        ("0 + g + h", "h = hi"),
        ("C(g, Sum)", None),
        ("a + a:g", "g = blue"),
        ("a", None),
    ],
)
def test_each_baseline_is_named(verb, terms, expected, frame):
    model = verb(f"y ~ {terms}", frame)
    assert model._summary().facts.get("Baseline") == expected
    for level in re.findall(r"= (\w+)", expected or ""):
        assert not any(level + "]" in name.rpartition("[")[2] for name in model.names)


@each_verb
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("column", "expected"),
    [("a + b", ["a", "b"]), ("3 - b", ["Intercept", "b"]), ("0 * a + 5", ["Intercept"]), ("0", [])],
)
def test_coefficients_that_carry_a_dependent_column_say_so(verb, unit, column, expected, frame):
    frame = frame.assign(c=frame.eval(column) * unit, w=frame.w / unit)
    with warns("No estimate for 'c'") as caught:
        model = verb("y ~ a + w + b + c", frame)
    assert marked(model) == expected
    told = f"from {', '.join(map(repr, expected))} (marked *)"
    assert (told in str(caught[0].message)) == bool(expected)


@may_warn
def test_the_report_and_the_plot_do_not_read_such_coefficients_alone(frame, tmp_path):
    frame["c"] = frame.a + frame.w
    bl.report(fit := bl.fit("y ~ a + w + b + c", frame), frame, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert re.findall(r"for each increase of 1 in (\w)", page) == ["b"]
    assert page.count("includes the effect of a column") == 2
    ax = bl.plot.coefficients(fit, ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a *", "w *", "b", "c"]


@each_verb
def test_r_squared_without_an_intercept_is_labelled(verb):
    x, y = np.random.default_rng(0).normal(100, 2, (2, 50))
    peer = sm.OLS(y, x).fit()
    shown = verb("y ~ x - 1", {"x": x, "y": y})._summary().facts["R²"]
    found = re.fullmatch(r"(\S+) about zero, as there is no intercept; (\S+) about the mean", shown)
    close(np.array(found.groups(), float), [peer.rsquared, 1 - peer.ssr / peer.centered_tss], 1e-3)


@pytest.mark.parametrize(
    ("factor", "shown"),
    [
        (LEVELS, "C(g)[T.green]"),
        ("C(g, levels=('red', 'green', 'blue'), contrasts=Sum)", "C(g, contrasts=Sum)[S.red]"),
        ("C(g, Treatment, ['red', 'green', 'blue'])", "C(g, Treatment)[T.green]"),
        ("C(`o, [d]`, levels=['x, y', '[a]', '(b)'])", "C(`o, [d]`)[T.[a]]"),
    ],
)
def test_declared_levels_are_not_repeated_in_shown_names(factor, shown, frame):
    frame["o, [d]"] = np.resize(["x, y", "[a]", "(b)"], 60)
    fit = bl.fit(f"y ~ {factor}", frame)
    assert fit._summary().rows[1][0] == shown
    assert len(fit.names[1]) > len(shown)
    assert list(fit.table().index) == fit.names
    close(fit.contrast(f"2 * {shown} - {fit.names[1]}").mean, fit.coef[1:2])
    close(fit.prob(f"{shown} > 0"), fit.table()["prob_positive"].iloc[1])


@may_warn
@pytest.mark.parametrize("key", ["{}", "{}[T.blue]", "a:{}", "a:{}[T.green]"])
def test_a_prior_takes_a_shown_name(key, frame, tmp_path):
    formula, prior = f"y ~ a * {LEVELS}", bl.Normal(0, 0.01)
    bl.fit(formula, frame, prior={key.format("C(g)"): prior}).save(tmp_path / "m.npz")
    expected = bl.fit(formula, frame, prior={key.format(LEVELS): prior})
    close(bl.load(tmp_path / "m.npz").coef, expected.coef)
    assert "levels" not in expected._summary().facts["Prior"]
    frame.to_csv(path := tmp_path / "d.csv")
    given = f"{key.format('C(g)')}=normal(0, 1)"
    assert main(["compare", str(path), "-f", formula, "--prior", given]) == 0


@may_warn
def test_names_that_would_look_alike_stay_whole(frame):
    fit = bl.fit(f"y ~ C(g) + {LEVELS}", frame, prior=bl.Shrink())
    assert [row[0] for row in fit._summary().rows] == fit.names


@may_warn
def test_only_the_formula_shows_the_levels(frame, tmp_path):
    formula = f"y ~ a + {LEVELS}"
    fit = bl.fit(formula, frame, noise=bl.Gaussian(f"~ {LEVELS}"))
    assert str(fit).count("levels") == 1
    bl.report(fit, frame, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("levels=") == page.count("y ~ a + C(g, levels=")
    axes = [Figure().add_subplot() for _ in range(3)]
    bl.plot.coefficients(fit, ["C(g)[T.blue]", fit.names[2]], ax=axes[0])
    assert [t.get_text() for t in axes[0].get_yticklabels()] == ["g = blue", "g = green"]
    bl.plot.path(bl.ridge_path(formula, frame), ax=axes[1])
    assert set(axes[1].get_legend_handles_labels()[1]) == {"a", "C(g)[T.blue]", "C(g)[T.green]"}
    bl.plot.contours(fit, names=["a", fit.names[2]], ax=axes[2])
    assert axes[2].get_ylabel() == "C(g)[T.green]"


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ a + (1 | g)", "y ~ a | g"])
def test_a_known_noise_is_printed_as_given(frame, formula):
    line = str(bl.mle(formula, frame, noise=1)).split("Noise")[1].splitlines()[0]
    assert "sd 1.000, as given" in line
    assert "from the residuals" not in line


def test_a_known_noise_is_printed_for_several_responses(frame):
    line = str(bl.mle("cbind(y, b) ~ a", frame, noise=7)).split("Noise sd")[1].splitlines()[0]
    assert line.split() == ["7", "7"]
