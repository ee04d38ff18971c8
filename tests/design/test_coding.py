"""Yes/no columns and curves by level, against the same model in other words."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from support import close, may_warn, omits_slopes, warns


@pytest.fixture(scope="module")
def rows():
    rng, n = np.random.default_rng(0), 400
    table = pd.DataFrame({"x": rng.uniform(-3, 3, n), "w": rng.normal(size=n)})
    table["smoker"] = rng.random(n) < 0.5
    table["g"] = rng.choice(list("abc"), n)
    table["unit"] = rng.integers(12, size=n)
    table["y"] = 5 + np.where(table.smoker, 1, -2) * table.x + rng.normal(size=n)
    table["y"] += rng.normal(size=(12, 2))[table.unit, table.smoker.astype(int)]
    return table.assign(said=np.where(table.smoker, "Yes", "No"), z=table.smoker.astype(int))


@pytest.mark.parametrize("flag", ["smoker", "said", "I(z > 0)", "I(said == 'Yes')"])
@pytest.mark.parametrize("right", ["{}:x", "0 + {}", "g:{}", "w + {} / x", "x + (0 + {} | unit)"])
@omits_slopes
def test_yes_and_no_are_coded_as_a_category(flag, right, rows, tmp_path):
    bl.mle(f"y ~ {right.format(flag)}", rows).save(tmp_path / "model.npz")
    fit, category = bl.load(tmp_path / "model.npz"), bl.mle(f"y ~ {right.format('C(z)')}", rows)
    close(fit.coef, category.coef, 1e-6)
    close(fit.predict(rows), category.predict(rows), 1e-6)


def test_yes_and_no_in_a_spread(rows):
    fit, category = (
        bl.fit("y ~ x", rows, noise=bl.Gaussian(spread=f"~ {flag}:x"))
        for flag in ("smoker", "C(z)")
    )
    close(fit.predictive(rows).sd, category.predictive(rows).sd, 1e-6)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("smoker:x", "Intercept smoker[no]:x smoker[yes]:x"),
        ("smoker * x", "Intercept smoker x smoker:x"),
        ("smoker / x", "Intercept smoker smoker[no]:x smoker[yes]:x"),
        ("0 + smoker + g", "smoker g[a] g[b] g[c]"),
        ("z:x", "Intercept z:x"),  # a number stays a number, as in R
    ],
)
def test_names_of_yes_and_no(right, names, rows):
    assert bl.mle(f"y ~ {right}", rows).names == names.split()


@pytest.mark.parametrize("groups", ["(1 + {} || unit)", "(1 | unit) + (0 + {} | unit)"])
@omits_slopes
def test_a_groupings_intercept_serves_its_no(groups, rows):
    fit, number = (bl.mle(f"y ~ x + {groups.format(flag)}", rows) for flag in ("smoker", "z"))
    close(fit.group_table(), number.group_table())


@pytest.mark.parametrize("by", ["z", "smoker", "I(z > 0)"])
def test_a_curve_for_no_as_for_yes(by, rows):
    fit, category = (bl.fit(f"y ~ s(x, k=6, by={text})", rows) for text in (by, "C(z)"))
    close(fit.predict(rows), category.predict(rows), 1e-6, scale=1)


@pytest.mark.parametrize("by", ["z", "I(z > 0)"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_curve_for_the_value_that_only_later_rows_hold(by, first, rows):
    truth = np.where(rows.z == 1, np.sin(rows.x), 2 + np.cos(rows.x))
    table = rows.assign(y=truth + 0.2 * rows.w)
    with warns("No estimate"):
        fit = bl.fit(f"y ~ s(x, k=8, by={by})", table[table.z == first])
    close(fit.update(table[table.z != first]).predict(table), truth, 0.15, scale=1)


def test_a_number_that_only_begins_as_0_and_1_is_a_slope(rows):
    fit = bl.fit("y ~ s(x, k=6, by=z)", rows.assign(z=np.append(rows.z[:-1], 2)))
    assert list(fit.table().index) == ["Intercept", "z", "s(x, k=6, by=z)"]


def test_a_trend_does_not_stand_in_for_a_season():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t": np.tile(np.arange(240), 2), "g": np.repeat(["a", "b"], 240)})
    table["y"] = table.t / 100 + 3 * np.sin(2 * np.pi * table.t / 24) + rng.normal(0, 0.3, 480)
    fit = bl.fit("y ~ s(t) + s(t, period=24, by=g)", table)
    peak, trough = fit.predict({"t": [102, 114], "g": "a"})
    assert (peak - trough + 0.12) / 2 == pytest.approx(3, abs=0.15)


def test_a_stiff_common_curve_does_not_bind_the_first_level(rows):
    truth = 2 * np.sin(3 * rows.x)
    fit = bl.fit("y ~ s(x, k=4) + s(x, k=20, by=g)", rows.assign(y=truth + 0.2 * rows.w))
    assert np.std((fit.predict(rows) - truth)[rows.g == "a"]) < 0.12


def test_a_common_curve_with_a_stated_k_has_departures_from_it(rows):
    fit = bl.fit("y ~ s(x, k=30) + s(x, by=g)", rows)
    curves = [name for name in fit.table().index if name.startswith("s(")]
    assert curves == ["s(x, k=30)", "s(x, by=g)[T.b]", "s(x, by=g)[T.c]"]


@pytest.mark.parametrize(
    "right",
    [
        "s(x, k=10) + s(x, by=g)",
        "s(x, k=5, by=smoker) + s(x, k=12, by=g)",
        "s(x, k=4) + s(x, k=12, by=g) + s(x, k=8, by=z)",
        "s(x, k=4) + s(x, k=12) + s(x, k=12, by=g)",
        "s(x, k=4, by=g) + s(x, k=12, by=g)",
    ],
)
def test_two_curves_of_one_column_share_one_straight_line(right, rows, tmp_path):
    truth = np.sin(2 * rows.x) + rows.x * rows.g.map({"a": 1, "b": -1, "c": 2})
    bl.fit(f"y ~ {right}", rows.assign(y=truth + 0.2 * rows.w)).save(tmp_path / "model.npz")
    fit = bl.load(tmp_path / "model.npz")
    assert np.isfinite(fit.coef).all()
    assert np.std(fit.predict(rows) - truth) < 0.08


@pytest.mark.parametrize(
    "right",
    [
        "s(x, k=6, by=C(code)) + code",  # a line through the codes is not their levels
        "s(x, k=6, by=g) + (0 + w | g)",  # nor is a grouping with no intercept
        "0 + s(x, k=6) + s(x, k=6, by=g)",
        "s(x, k=6, by=g) + s(x, k=6, by=smoker)",
    ],
)
@may_warn  # `code` repeats its levels
def test_each_curve_reaches_its_level(right, rows):
    level = rows.g.map({"a": 10, "b": 30, "c": 20})
    table = rows.assign(code=rows.g.map({"a": 0, "b": 1, "c": 2}))
    table["y"] = level + np.sin(rows.x) + np.random.default_rng(1).normal(0, 0.3, len(rows))
    assert bl.fit(f"y ~ {right}", table).noise_sd < 0.35


def test_a_curve_without_an_intercept_is_not_held_to_zero(rows):
    close(*(bl.fit(f"y ~ {start}s(x, k=6)", rows).predict(rows) for start in ("0 + ", "")))
