"""However a series' rows arrive, and whatever their times look like, the answer is one."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslin as bl
from bayeslin._base import limits
from bayeslin._cli import main
from support import close, few_nodes, panel, refused, saved_as, seeds, warns

SERIAL = bl.AR1("t", "g")
FORMULAS = "y ~ x", "y ~ x | g", "y ~ x + (1 | g)"
LATER = pd.DataFrame({"x": [1.0, 2, 3], "g": list("aab"), "t": [29, 31, 40]})


def same(fit, expected, new=LATER, other=None, tol=1e-6):
    close(fit.interval(), expected.interval(), tol)
    close(fit.noise_table(), expected.noise_table(), 100 * tol)
    ahead = expected.predictive(new if other is None else other)
    close(fit.predictive(new).interval(), ahead.interval(), tol)


@few_nodes
@settings(max_examples=8)
@given(seeds, st.sampled_from(FORMULAS[:2]), st.integers(4, 25))
def test_order_and_updates_do_not_matter(seed, formula, cut):
    table = panel(seed=seed)
    whole = bl.fit(formula, table, noise=SERIAL, weights="w")
    same(bl.fit(formula, table.sample(frac=1, random_state=cut), noise=SERIAL, weights="w"), whole)
    is_old = (table.t <= cut + 3) & (table.g != "c")
    first = bl.fit(formula, table[is_old], noise=SERIAL, weights="w")
    same(first.update(table[~is_old][::-1]), whole)


@few_nodes
@pytest.mark.parametrize("formula", FORMULAS)
def test_files_dask_and_saved_models(formula, tmp_path):
    table = panel(spread=1).sort_values("t", kind="stable", ignore_index=True)
    whole, tol = bl.fit(formula, table, noise=SERIAL), 1e-4 if "(" in formula else 1e-6
    paths = [saved_as(tmp_path / f"{i}.csv", table[i : i + 25]) for i in range(0, len(table), 25)]
    parts = dd.from_pandas(table, 5)
    for data in paths, parts:
        same(bl.fit(formula, data, noise=SERIAL), whole, tol=tol)
        close(bl.loo(whole, data).logpdf, bl.loo(whole, table).logpdf)
    close(bl.loo(whole, table[::-1]).logpdf, bl.loo(whole, table).logpdf[::-1])
    bl.fit(formula, paths[:-1], noise=SERIAL).save(tmp_path / "model.npz")
    same(bl.load(tmp_path / "model.npz").update(paths[-1]), whole, tol=tol)
    lazy = whole.predictive(dd.from_pandas(LATER, 3))
    close(lazy.sd.compute(), whole.predictive(LATER).sd)
    assert np.corrcoef(lazy.sample(500, seed=0).T)[0, 1] > 0.15


@pytest.mark.parametrize("by", [None, "g"])
def test_without_times_a_dropped_row_is_a_gap_and_new_rows_follow_on(by):
    table = panel(series=2 if by else 1, gaps=0).sort_values("t", kind="stable", ignore_index=True)
    table.loc[[4, 9, 10, 11, 12, 13, len(table) - 1], "y"] = np.nan
    new = pd.DataFrame(
        {"x": [1.0, 2, 3], "g": list("aba"), "t": [29, 29, 30] if by else [29, 30, 31]}
    )
    timed = bl.fit("y ~ x", table, noise=bl.AR1("t", by))
    for data in table, dd.from_pandas(table, chunksize=2):
        fit = bl.fit("y ~ x", data, noise=bl.AR1(by=by))
        same(fit, timed, new)
    close(fit.predict(dd.from_pandas(new, 3)), timed.predict(new))


def test_arrays_and_single_rows():
    table = panel(series=1, gaps=0)
    X, y = table[["x"]].to_numpy(), table.y.to_numpy()
    fit = bl.fit(X[:-1], y[:-1], noise=bl.AR1()).update(X[-1], y[-1])
    same(fit, bl.fit("y ~ x", table, noise=bl.AR1("t")), X[:2], {"x": X[:2, 0], "t": [29, 30]})
    assert bl.fit(table[["x", "t"]], y, noise=bl.AR1("t")).names == ["Intercept", "x"]


CALENDARS = {
    "1 month": pd.date_range("2020-01-01", periods=41, freq="MS"),
    "3 months": pd.date_range("2020-03-31", periods=41, freq="QE"),
    "12 months": pd.date_range("1980-01-01", periods=41, freq="YS"),
    "28 days": pd.date_range("2020-01-01", periods=41, freq="28D"),
    "1 day": pd.date_range("2020-03-15", periods=41, freq="D", tz="Europe/Berlin"),
    "5 minutes": pd.date_range("2020-03-15", periods=41, freq="5min"),
    "0.083": np.round(1949 + np.arange(41) / 12, 3),
    "5": 1900 + 5 * np.arange(41),
}


@few_nodes
@pytest.mark.parametrize("step", CALENDARS)
def test_the_unit_of_time_does_not_matter(step):
    table, times = panel(rho=-0.5), CALENDARS[step]
    fit = bl.fit("y ~ x", table.assign(t=times[table.t]), noise=SERIAL)
    same(fit, bl.fit("y ~ x", table, noise=SERIAL), LATER.assign(t=times[LATER.t]), LATER)
    assert f"in steps of {step};" in " ".join(str(fit).split())


def test_units_and_origins_do_not_matter():
    table = panel(spread=1)
    fit = bl.fit("y ~ x | g", table, noise=SERIAL)
    moved = table.assign(x=1e6 * table.x + 1e12, y=table.y + 1e6 * (table.g == "b") + 1e8)
    close(1e6 * bl.fit("y ~ x | g", moved, noise=SERIAL).interval(), fit.interval(), 1e-6)


def test_a_long_random_walk_keeps_its_slope_and_its_forecast():
    rng = np.random.default_rng(0)
    x, walk = rng.normal(size=200_000), np.cumsum(rng.normal(size=200_000))
    fit, steps = (
        bl.fit(x[:, None], x + walk, noise=bl.AR1()),
        bl.fit(np.diff(x)[:, None], np.diff(x + walk)),
    )
    close(fit.interval()[1], steps.interval()[1], 1e-5)
    law = fit.predictive(np.zeros((4, 1)))
    close(law.sd, np.sqrt([1, 2, 3, 4]), 0.01)
    assert np.abs(law.mean - walk[-1]).max() < 0.05


def test_a_discount_weighs_the_old_rows_less():
    table = panel(length=40, gaps=0)
    old, new = table[table.t <= 20], table[table.t > 20]
    first = bl.fit("y ~ x", old, noise=SERIAL)
    same(first.update(new, discount=0), bl.fit("y ~ x", new, noise=SERIAL))
    half = first.update(new, discount=0.5)
    assert half.n == 90
    assert first.update(new).sd[1] < half.sd[1] < first.update(new, discount=0).sd[1]


def test_a_dependent_column_is_nan():
    table = panel()
    with warns("No estimate for 'z'"):
        fit = bl.fit("y ~ x + z", table.assign(z=2 * table.x), noise=SERIAL)
    close(fit.interval()[:2], bl.fit("y ~ x", table, noise=SERIAL).interval(), 1e-6)


def test_streamed_rows_and_updates_must_be_in_time_order(tmp_path):
    table = panel(gaps=0)
    for data in (
        saved_as(tmp_path / "rows.csv", table[::-1]),
        dd.from_pandas(table[::-1], 2, sort=False),
    ):
        with refused(r"(27|13) comes after (28|14) in the series '[bc]'.*must be in time order"):
            bl.fit("y ~ x", data, noise=SERIAL)
    with refused("time 3 comes after 28 in the series 'a'"):
        bl.fit("y ~ x", table, noise=SERIAL).update(table[2:3])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"noise": bl.AR1("t")}, "Two rows have the time 1.*name their column with by="),
        ("y ~ x", {"noise": bl.AR1("g")}, "column 'g' holds text"),
        ("y ~ x", {"noise": bl.AR1("year")}, "no column 'year'"),
        ("y ~ x", {"noise": bl.AR1("t", "w")}, "No series has two rows"),
        ("y ~ x", {"counts": "t"}, "no counts.*weights="),
        ("I(2 * x) ~ x", {}, "fits the rows almost exactly"),
    ],
)
def test_what_is_refused(formula, options, message):
    with refused(message):
        bl.fit(formula, panel(gaps=0), **{"noise": SERIAL} | options)


def test_other_refusals(monkeypatch):
    table = panel()
    fit, statistics = bl.fit("y ~ x", table, noise=SERIAL), bl.sufficient_stats("y ~ x", table)
    for call, message in [
        (lambda: bl.fit(statistics, noise=SERIAL), "needs the rows themselves"),
        (lambda: fit.update(statistics), "needs the rows themselves"),
        (lambda: bl.fit("y ~ x", table[:3], noise=SERIAL), "too few rows"),
        (lambda: fit.predict(LATER.assign(t=pd.Timestamp("2020"))), "times are dates"),
        (lambda: fit.predict(LATER[["x", "g"]]), "no column 't'"),
        (lambda: bl.AR1(table.t), "must be a column's name"),
    ]:
        with refused(message):
            call()
    monkeypatch.setattr(limits, "GAPS", 10)
    with refused("over 10 distinct gaps"):
        bl.fit("y ~ x", table, noise=bl.AR1("w"))


def test_a_report_and_the_plots_take_it(tmp_path):
    table = panel(spread=1)
    fit = bl.fit("y ~ x + (1 | g)", table, noise=SERIAL)
    bl.report(fit, table, tmp_path / "page.html")
    assert "AR(1) noise along t" in (tmp_path / "page.html").read_text()


def test_thousands_of_series_equal_their_updates():
    rng, k = np.random.default_rng(0), np.arange(60_000)
    table = pd.DataFrame({"g": k % 12_000, "t": k // 12_000, "x": rng.normal(size=len(k))})
    table["y"] = table.x + rng.normal(size=12_000)[table.g] + rng.normal(size=len(k))
    whole = bl.fit("y ~ x | g", table, noise=SERIAL)
    pieces = bl.fit("y ~ x | g", table[:30_000], noise=SERIAL).update(table[30_000:])
    close(pieces.interval(), whole.interval(), 1e-7)
    assert abs(whole.noise_table().loc["rho", "mean"]) < 0.02


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = panel()
    for name, rows in ("old", table[table.t < 20]), ("new", table[table.t >= 20]), ("later", LATER):
        rows.to_csv(f"{name}.csv", index=False)
    whole, serial = (
        bl.fit("y ~ x", table, noise=SERIAL),
        ["--noise", "ar1", "--time", "t", "--by", "g"],
    )
    assert main(["fit", "y ~ x", "old.csv", *serial, "-o", "model.npz"]) == 0
    capsys.readouterr()
    assert main(["update", "model.npz", "new.csv", "--json", "-o", "model.npz"]) == 0
    close(
        [*json.loads(capsys.readouterr().out)["rho"].values()], whole.noise_table().loc["rho"], 1e-5
    )
    assert main(["predict", "model.npz", "later.csv", "-o", "out.csv"]) == 0
    close(pd.read_csv("out.csv")[["lower", "upper"]], whole.predictive(LATER).interval(), 1e-6)
    assert (
        main(["compare", "old.csv", "-f", "y ~ x", "-f", "y ~ w", *serial, "--prior", "shrink"])
        == 0
    )
    assert "from its past" in capsys.readouterr().out
    assert main(["fit", "y ~ x", "old.csv", *serial, "--cluster", "t"]) == 2
    assert "cut across the levels of 'g'" in capsys.readouterr().err


@pytest.mark.parametrize("change", ["order", "times", "series"])
def test_loo_refuses_rows_that_follow_each_other_differently(change):
    table = panel(gaps=0)
    fit = bl.fit("y ~ x", table, noise=bl.AR1(by="g") if change == "order" else SERIAL)
    swapped = table.g.where(table.t < 9, table.g.map({"a": "b", "b": "a", "c": "c"}))
    other = {"order": table.sample(frac=1, random_state=0), "times": table.assign(t=5 * table.t)}
    with refused("order, times or series differ"):
        bl.loo(fit, other.get(change, table.assign(g=swapped)))


def test_one_time_off_the_grid_does_not_change_the_step():
    table = panel(series=1, gaps=0)
    assert "steps of 1\n" in str(
        bl.fit("y ~ x", table.replace({"t": {28: 27.5}}), noise=bl.AR1("t"))
    )


def test_a_missing_time_is_named_once():
    with warns("because of a missing value in 't'\\.$"):
        bl.fit("y ~ x", panel(), noise=SERIAL).predict(LATER.assign(t=[29, None, 3]))
