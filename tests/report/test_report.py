"""The report says what the fit found, for every kind of fit, in one safe file."""

import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

import bayeslin as bl
from support import (
    PENGUINS,
    ROOT,
    SIX,
    close,
    grouped,
    may_warn,
    omits_slopes,
    problem,
    refused,
    undrawn,
)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.pieces).split())
        self.figures = [attributes["alt"] for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.fixture
def write(tmp_path):
    def write(fit, data, **options):
        bl.report(fit, data, tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return write


def test_the_numbers_are_those_of_least_squares(write):
    formula, rows = "body_mass_g ~ flipper_length_mm + sex", pd.read_csv(PENGUINS)
    page, ols = write(bl.fit(formula, PENGUINS), PENGUINS), smf.ols(formula, rows).fit()
    male, (lower, upper) = ols.params["sex[T.male]"], ols.conf_int().loc["sex[T.male]"]
    rmse = np.sqrt(np.mean(ols.get_influence().resid_press ** 2))
    assert "rests on 333 rows. It leaves out 11 rows" in page.text
    assert f"about {male:.0f} higher where sex is male rather than female" in page.text
    assert f"sex = male {male:.0f} {lower:.0f} to {upper:.0f} higher" in page.text
    assert f"misses body_mass_g by about {rmse:.0f}." in page.text
    assert len(page.figures) == 5


def test_users_text_stays_text_and_nothing_is_fetched(write, frame):
    name, level = '<script>"$\\x$', "<img src=x>{{ 7 * 7 }}"
    data = {"<u>y": frame.y, name: frame.a, "g": np.resize([level, "plain"], 60)}
    page = write(bl.fit("`<u>y` ~ .", data), data)
    assert name in page.text
    assert level in page.text
    assert f"Predicted <u>y against {name}" in page.figures
    assert not {tag for tag, _ in page.tags} & {"script", "u", "link", "a"}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert all(source.startswith("data:image/png;base64,iVBOR") for source in sources)


def test_findings_appear_once(write):
    rng = np.random.default_rng(0)
    data = {"x": (x := rng.uniform(0, 3, 500)), "y": x**3 + rng.normal(size=500)}
    fit = bl.fit("y ~ x", data)
    page, findings = write(fit, data), bl.check(fit, data).findings
    assert findings
    assert all(page.text.count(finding) == 1 for finding in findings)


def test_a_column_that_enters_twice_is_not_read_alone(write, frame):
    page = write(bl.fit("y ~ a + I(a**2) + b", frame), frame)
    assert "lower for each increase of 1 in b" in page.text
    assert "increase of 1 in a" not in page.text


@undrawn
def test_hundreds_of_array_columns(write):
    X = np.random.default_rng(0).normal(size=(400, 200))
    y = 5 * X[:, 123] + np.sin(np.arange(400))
    page = write(bl.fit(X, y), X, y=y)
    assert "allowing for that leaves 1." in page.text
    assert page.text.count("•") == 1
    assert "The other 181" in page.text
    assert all(f" x{i} " in page.text for i in range(200))
    assert page.figures[1] == "Predicted y against x123"
    assert len(page.figures) == 7


def test_counts_and_weights(write, frame):
    counts = np.resize([0, 1, 3], 60)
    fit = bl.fit("y ~ a", frame, counts=counts, weights="w")
    page = write(fit, frame, counts=counts, weights="w")
    assert "rests on 80 rows" in page.text
    assert "of median weight" in page.text


def test_an_estimate_says_what_needs_a_posterior(write):
    X, y = problem(d=1)
    page = write(bl.ridge(X, y), X, y=y)
    assert "need a posterior" in page.text
    assert "95% range" not in page.text
    assert page.figures[-1] == "Held-out error against the penalty"


def test_a_sampled_posterior_with_and_without_arviz(write, monkeypatch):
    X, y = problem(60, 1)
    fit = bl.fit(X, y, prior=bl.Laplace(scale=1))
    assert "unseen rows held" in write(fit, X, y=y).text
    monkeypatch.setitem(sys.modules, "arviz", None)
    page = write(fit, X, y=y)
    assert 'pip install ".[arviz]"' in page.text
    assert "unseen rows held" not in page.text


@may_warn
def test_an_exact_fit(write):
    page = write(bl.fit("t ~ x + z", SIX), SIX)
    assert "no noise to score them by" in page.text
    assert "z 5.000 5.000 to 5.000" in page.text


def test_too_few_rows_to_leave_one_out(write):
    X, y = problem(3, 1)
    assert "No row can be predicted from the others" in write(bl.fit(X, y), X, y=y).text


def test_a_mean_alone(write, frame):
    assert f"average y is about {frame.y.mean():.2f}" in write(bl.fit("y ~ 1", frame), frame).text


def test_columns_that_repeat_get_no_curve(write, frame):
    frame["c"] = 2 * frame.a
    with pytest.warns(bl.BayeslinWarning):
        fit = bl.fit("y ~ a + b + c", frame)
    page = write(fit, frame)
    assert "c none constant, or repeats other columns" in page.text
    assert [alt for alt in page.figures if "Predicted" in alt] == ["Predicted y against b"]


def test_bad_input_leaves_an_old_report_alone(tmp_path, frame):
    (path := tmp_path / "report.html").write_text("old")
    fit = bl.fit("y ~ 1", frame)
    with refused("not the rows"):
        bl.report(fit, frame[:30], path)
    with refused("Posterior or an Estimate"):
        bl.report("model.npz", frame, path)
    with refused("y=y"):
        bl.report(fit, frame, frame.y)
    with refused("Cannot write"):
        bl.report(fit, frame, tmp_path / "absent" / "report.html")
    assert path.read_text() == "old"


WITHOUT_STATE = """
import sys
import bayeslin as bl

assert "matplotlib" not in sys.modules
import matplotlib

before = dict(dict.items(matplotlib.rcParams))  # a plain copy would load a backend
bl.report(bl.fit("body_mass_g ~ sex", sys.argv[1]), sys.argv[1], sys.argv[2])
assert "matplotlib.pyplot" not in sys.modules
assert dict(dict.items(matplotlib.rcParams)) == before
"""


def test_pyplot_and_its_settings_are_left_alone(tmp_path):
    command = [sys.executable, "-c", WITHOUT_STATE, PENGUINS, tmp_path / "report.html"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@undrawn
@omits_slopes
def test_a_grouped_fit_has_a_section_on_its_groups(write):
    data = grouped().assign(g=lambda rows: "<b>" + rows.g.astype(str))
    fit = bl.fit("y ~ x + (1 + x | g) | h", data)
    page, (mean, _, _, lower, upper) = write(fit, data), fit.group_table().loc["sd(x | g)"]
    assert (
        f"the slope of x differs with a standard deviation of {mean:.3f}, plausibly {lower:.3f} "
        f"to {upper:.3f}" in page.text
    )
    assert "Each of the 5 levels of h has a start of its own" in page.text
    assert "cor(Intercept, x | g)" in page.text
    assert sum(" by g" in figure for figure in page.figures) == 2
    assert "Predicted y against x" in page.figures
    assert "standard deviation of" in write(bl.mle("y ~ x + (1 | g)", data), data).text


def test_the_report_leads_with_its_focus(write):
    formula, rows = "np.log(body_mass_g) ~ species + sex", pd.read_csv(PENGUINS)
    ols = smf.ols(formula, rows).fit()
    lift = 100 * np.expm1([ols.params["sex[T.male]"], *ols.conf_int().loc["sex[T.male]"]])
    page = write(bl.fit(formula[3:], rows), rows, focus="sex")
    lead = page.text[: page.text.index("What does the model predict?")]
    said = "about {:.2f}% higher where sex is male rather than female, plausibly {:.2f}% to {:.2f}%"
    assert f"body_mass_g is {said.format(*lift)}" in lead
    assert "Gentoo" not in lead


def test_a_focus_may_be_unclear_interact_or_be_a_coefficient(write, frame):
    fit = bl.mle("y ~ a*g + h", frame)
    page = write(fit, frame, focus=["a", "h", "a:g[T.red]"])
    assert "the model lets it differ by g" in page.text
    assert "so the direction is unclear" in page.text
    assert "The coefficient of a:g[T.red] is about" in page.text
    with refused("no column 'b'"):
        write(fit, frame, focus="b")


def test_a_focus_may_be_a_step(write):
    day = pd.date_range("2024-02-10", periods=40)
    rows = pd.DataFrame({"day": day, "y": 3.0 * (day >= "2024-03-01") + np.tile([-0.1, 0.1], 20)})
    page = write(bl.fit("y ~ I(day >= '2024-03-01')", rows), rows, focus="day")
    assert re.search(r"The coefficient of I\(day .* is about 3(\.0*)?, plausibly", page.text)


@undrawn
def test_a_smooth_is_a_curve_and_not_its_columns(write):
    x = np.linspace(0, 6, 121)
    rows = {"x": x, "y": np.sin(x) + np.random.default_rng(0).normal(0, 0.05, 121)}
    fit = bl.fit("y ~ s(x)", rows)
    for focus in None, "s(x)":
        page = write(fit, rows, focus=focus)
        assert f"degrees of freedom: {fit.table().edf['s(x)']:.1f}" in page.text
        assert "The curve s(x)" in page.figures
        assert "s(x)[" not in page.text
    place, height = re.search(r"highest near x = ([\d.]+), at about ([\d.]+)", page.text).groups()
    assert (float(place), float(height)) == pytest.approx((np.pi / 2, 1), rel=0.06)


VISITS = ROOT / "examples" / "data" / "visits.csv"


@undrawn
def test_a_focus_that_interacts_with_a_number_is_shown_at_some_of_its_values(write):
    fit = bl.fit("pressure ~ week * arm", VISITS)
    text = write(fit, VISITS, focus="arm").text
    assert "That is an average: the model lets it differ by week, as shown below." in text
    for week in 0, 12:
        assert f"week={week} {fit.coef[2] + week * fit.coef[3]:.1f} " in text


@undrawn
def test_a_focus_may_be_a_term_with_one_coefficient(write):
    text = write(bl.fit("pressure ~ week * arm", VISITS), VISITS, focus="week:arm").text
    assert "The coefficient of week:arm[T.placebo] is about 0.49" in text


@undrawn
def test_a_series_is_said_to_be_predicted_from_its_past(write):
    fit = bl.fit("pressure ~ week * arm", VISITS, noise=bl.AR1("week", by="patient"))
    text = write(fit, VISITS).text
    assert "Each row was predicted from the earlier rows of its series" in text
    assert "For the next row of a series, the model typically misses" in text


@undrawn
def test_a_focus_claims_only_the_interactions_that_there_are(write, frame):
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(60), "D")
    rows = frame.assign(rare=1.0 * (np.arange(60) < 2), total=frame.b + frame.w, day=day)

    def text(terms):
        return write(bl.mle(f"y ~ {terms}", rows), rows, focus="b").text

    assert "lets it differ" not in text("I(a + b)")
    assert "lets it differ by total. " in text("log(total - b)")
    assert re.search(r"rare=0 .* rare=1 ", text("b * rare"))
    assert "day=2024-01-03 " in text("b * day")
    assert f"a={frame.a.quantile(0.5, 'lower'):.6g} " in text("a * b")


@undrawn
def test_a_curve_along_the_visits_is_drawn_at_those_that_were_fitted(write):
    fit = bl.fit("pressure ~ week * arm", VISITS, noise=bl.Unstructured("week", by="patient"))
    line = bl.plot.curve(fit, VISITS, along="week", ax=Figure().subplots()).lines[0]
    assert list(line.get_xdata()) == sorted(pd.read_csv(VISITS).week.unique())
    assert "What does the model predict?" in write(fit, VISITS).text


@undrawn
@pytest.mark.parametrize("first", [20240101, 20240141, 51.50731])
def test_a_focus_is_split_within_a_column_that_is_far_from_zero(write, first):
    rng, step = np.random.default_rng(0), 1 if first > 100 else 1e-6
    x, day = rng.normal(size=400), np.arange(400) % 28
    rows = {"x": x, "day": first + step * day, "y": x * (day - 14) + rng.normal(0, 0.01, 400)}
    text = write(bl.fit("y ~ x * day", rows), rows, focus="x").text
    shown = re.findall(r"day=([\d.]+) (−?[\d.]+) ", text)
    places, slopes = np.array([[float(v.replace("−", "-")) for v in row] for row in shown]).T
    close((places - first) / step, [1, 13, 26], 1e-6)
    close(slopes, [-13, -1, 12], 0.01)


@undrawn
def test_a_focus_shows_an_interaction_that_acts_on_few_rows(write):
    rng, z = np.random.default_rng(0), np.arange(200.0)
    x, w = rng.normal(size=(2, 200))
    rows = {"x": x, "z": z, "w": w, "y": x * np.where(z > 193, -3, 5) + rng.normal(0, 0.01, 200)}
    text = write(bl.fit("y ~ x * I(z > 193) + x * w", rows), rows, focus="x").text
    assert "lets it differ by z and w, as shown below" in text
    assert float(re.search(r"z=199 −([\d.]+) ", text)[1]) == pytest.approx(3, abs=0.02)


@may_warn
@undrawn
def test_pooled_slopes_are_shown_beside_several_absorbed_groupings(write):
    rows = grouped()
    fit = bl.mle("y ~ x + (0 + x | g) | g + h", rows, reml=True)
    dummies = bl.mle("y ~ x + C(h) + (0 + x | g) | g", rows, reml=True).group_effects("g")
    slopes = fit.group_effects("g")
    assert set(slopes.term) == {"x"}
    close(slopes[["mean", "sd"]], dummies[dummies.term == "x"][["mean", "sd"]], 1e-4)
    assert "The slope of x by g, from the lowest to the highest" in write(fit, rows).figures
    with refused("only the sums"):
        fit.group_effects("h")
