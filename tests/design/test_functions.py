"""offset, pi, rbf, R's spellings, and dates in formulas."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import open_rows


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 400
    t = pd.Timestamp("2023-10-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 9000, n), "h")
    x, z, g = rng.uniform(0, 4, n), rng.gamma(9, 3, n), rng.choice(list("abcdef"), n)
    y = np.sin(x) + z + rng.normal(size=n)
    t = t.tz_convert("America/New_York")
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "t": t, "rest": y - z})


def columns(formula, data):
    """The slopes' columns."""
    design = bl.sufficient_stats(formula, data)._design
    return np.vstack([b.X for b in open_rows(design, data, RowMetadata(), fitting=False).blocks])


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("x + g", {}),
        ("s(x) + (1 | g)", {}),
        ("x | g", {"noise": bl.Sandwich()}),
        ("x", {"noise": bl.AR1()}),
        ("x", {"noise": bl.StudentT(4)}),
    ],
)
def test_an_offset_is_taken_from_the_response_and_put_back(table, right, options):
    fit = bl.fit(f"y ~ offset(z) + {right}", table, **options)
    plain = bl.fit(f"rest ~ {right}", table, **options)
    new = table[:6].assign(z=[1, np.nan, 30, 4, 50, 6])
    assert fit.names == plain.names
    assert_allclose(fit.coef, plain.coef)
    for groups in "known", "none":
        with pytest.warns(bl.BayeslinWarning, match="missing value in 'z'"):
            found = fit.predict(new, groups=groups)
        if not isinstance(options.get("noise"), bl.AR1):  # where a gap is not a step
            assert_allclose(found, plain.predict(new, groups=groups) + new.z)


def test_offsets_add_and_stay_out_of_the_dot(table):
    fit = bl.mle("y ~ . + offset(z / 2) + offset(0.5 * z)", table[["y", "x", "z"]])
    assert_allclose(fit.coef, smf.ols("rest ~ x", table).fit().params)


def test_models_with_and_without_an_offset_compare(table):
    fits = {"with": bl.fit("y ~ x + offset(z)", table), "without": bl.fit("y ~ x", table)}
    found = bl.compare(fits, table).table().elpd["with"]
    assert found == pytest.approx(bl.loo(bl.fit("rest ~ x", table), table).elpd)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x * offset(z)", "cannot stand in an interaction"),
        ("y ~ x + (offset(z) | g)", "cannot stand in a group term"),
        ("y ~ log(offset(z))", "cannot stand inside"),
        ("y ~ s(x, by=offset(z))", "by must be"),
        ("y ~ offset(z, 2)", "options of offset"),
        ("y ~ offset(g)", "not a number"),
        ("y ~ offset(log(x - 1))", r"offset\(log\(x - 1\)\) is undefined"),
        ("offset(y) ~ x", "one numeric response"),
        ("y ~ rbf(x)", "number of bumps"),
        ("y ~ year(x)", "takes 'x' for dates, but it holds numbers"),
        ("y ~ year(g)", "is not a date"),
        ("y ~ hour(t + 1)", "a column of dates is needed"),
        ("y ~ I(t > 'March')", "'March' is not a date"),
        ("y ~ I(x > '2024-03-01')", "takes 'x' for dates"),
        ("y ~ dayofweek(t)", r"C\(weekday\(t\)\)"),
    ],
)
def test_misuse_is_named(table, formula, message):
    with pytest.raises(bl.BayeslinError, match=message):
        bl.fit(formula, table)


def test_bumps(table):
    centres = np.linspace(table.x.min(), table.x.max(), 5)
    gaps = table.x.to_numpy()[:, None] - centres
    for text, width in ("rbf(x, 5)", centres[1] - centres[0]), ("rbf(x, k=5, width=0.3)", 0.3):
        assert_allclose(columns(f"y ~ {text}", table), np.exp(-(gaps**2) / (2 * width**2)))


def test_rs_spellings():
    # R 4.2.2: x <- (1:30)^2 %% 37; y <- sin(x / 6)
    # predict(lm(formula), data.frame(x = c(-2, 9, 40)))
    x = np.arange(1, 31) ** 2 % 37
    data = {"x": x, "y": np.sin(x / 6)}
    answers = {
        "y ~ ns(x, df=4)": [-0.22832085882, 0.99930264947, 0.21877027696],
        "y ~ 0 + ns(x, 3)": [-0.4874047683, 0.98219663587, 0.22138425847],
        "y ~ ns(x)": [1.2479746199, 0.57595875255, -1.3179041464],
    }
    for formula, answer in answers.items():
        assert_allclose(bl.mle(formula, data).predict({"x": [-2, 9, 40]}), answer, 1e-8)
    assert_allclose(columns("y ~ factor(x)", data), columns("y ~ C(x)", data))


def test_a_column_keeps_its_name(table, tmp_path):
    assert_allclose(columns("y ~ sin(2 * pi * x)", table)[:, 0], np.sin(2 * np.pi * table.x))
    own = table.assign(pi=table.z, year=table.x, offset=table.x**2, factor=table.x**3)
    formula = "y ~ sin(2 * pi * x) + year + offset + factor + year(t)"
    expected = [np.sin(2 * own.pi * own.x), own.year, own.offset, own.factor, own.t.dt.year]
    assert_allclose(columns(formula, own), np.transpose(expected))
    for data in table, own:  # as it was in the fit, whatever the new rows have
        fit = bl.mle("y ~ sin(pi * x)", data)
        fit.save(tmp_path / "model")
        wave = np.sin((np.pi if data is table else own.pi) * own.x)
        assert_allclose(bl.load(tmp_path / "model").predict(own), fit.coef[0] + fit.coef[1] * wave)


@pytest.mark.parametrize("form", ["zoned", "fixed", "naive", "text", "csv", "parquet", "dask"])
def test_dates_are_read_on_their_own_clock(table, form, tmp_path):
    t = {"fixed": table.t.dt.tz_convert("-03:30"), "naive": table.t.dt.tz_localize(None)}
    data = frame = table.assign(t=t.get(form, table.t))
    if form == "text":
        data = frame.assign(t=frame.t.astype(str))
    elif form == "dask":
        data = dd.from_pandas(frame, npartitions=3)
    elif form in ("csv", "parquet"):
        getattr(frame, f"to_{form}")(data := tmp_path / f"rows.{form}", index=False)
    local = frame.t.dt.tz_localize(None)
    cut = local.sort_values().iloc[200]
    formula = (
        f"y ~ year(t) + month(t) + weekday(t) + hour(t) + I(t >= '{cut}') + I('{cut}' < t) "
        "+ maximum(t - '2024-03-01', 0) + I(t < '2024-03-01 12:00+09:00')"
    )
    since = (local - pd.Timestamp("2024-03-01")) / pd.Timedelta(days=1)
    instants = frame.t.dt.tz_localize("UTC") if form == "naive" else frame.t
    expected = [local.dt.year, local.dt.month, local.dt.day_of_week, local.dt.hour]
    expected += [local >= cut, cut < local, since.clip(0), instants < "2024-03-01 03:00Z"]
    assert_allclose(columns(formula, data), np.array(expected, float).T, 1e-9)


@pytest.mark.parametrize(
    "right",
    [
        "x + C(g) + cr(z, df=3) + t",
        "x + offset(z)",
        "factor(g)",
        "ns(x, 3):g",
        "rbf(x, 4)",
        "cos(np.pi * x)",
        "C(weekday(t)) * x",
        "s(hour(t), period=24, by=I(t >= '2024-03-01'))",
        "x + (1 + sin(pi * x) | g)",
    ],
)
def test_after_saving_and_from_a_file(table, right, tmp_path):
    rows = table.assign(x=table.x.where(table.index != 3))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    bl.fit(f"y ~ {right}", tmp_path / "rows.csv").save(tmp_path / "model")
    expected = bl.fit(f"y ~ {right}", rows).predict(table)
    assert_allclose(bl.load(tmp_path / "model").predict(table), expected, 1e-6)
