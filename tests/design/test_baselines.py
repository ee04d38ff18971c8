"""An interaction is measured from its baseline, where other terms span its margin."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from support import close, few_nodes, grouped, warns


@pytest.fixture(scope="module")
def events():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"unit": np.repeat(np.arange(20), 5), "t": np.tile(np.arange(-2, 3), 20)})
    table["treated"] = (table.unit < 10).astype(int)
    table["y"] = table.treated * np.maximum(table.t, 0) + table.unit / 5 + rng.normal(0, 0.3, 100)
    return table.assign(is_treated=table.treated == 1, post=table.t > 0)


def from_period_zero(events):
    """The treated less the controls in each other period, less that gap in period 0."""
    means = events.pivot_table("y", "t", "treated")
    gaps = means[1] - means[0]
    return (gaps - gaps[0]).drop(0)


@pytest.mark.parametrize(
    "right",
    [
        "C(t, Treatment(0)):treated | unit + t",
        "is_treated:C(t, Treatment(0)) | unit + t",
        "C(t, Treatment(0)):C(treated) | unit + t",
        "C(t, levels=[0, -2, -1, 1, 2]):treated | unit + t",
        "C(t, Treatment(0)):treated + C(unit) + C(t)",
        "C(t, Treatment(0)):treated + I(2 * treated) + C(t)",
    ],
)
def test_a_stated_baseline_is_the_one_used(right, events, tmp_path):
    bl.mle(f"y ~ {right}", events).save(tmp_path / "model.npz")
    fit = bl.load(tmp_path / "model.npz")
    close(fit.coef[-4:], from_period_zero(events))
    assert "t = 0" in repr(fit)


@pytest.mark.parametrize(
    "options", [{"noise": bl.Sandwich("unit")}, {"prior": bl.Normal(0, 1000)}], ids=str
)
def test_the_baseline_holds_under_any_prior_and_noise(options, events):
    fit = bl.fit("y ~ C(t, Treatment(0)):treated | unit + t", events, **options)
    close(fit.coef, from_period_zero(events), 1e-5, scale=1)


def test_the_baseline_holds_for_several_responses(events):
    formula = "cbind(y, I(2 * y)) ~ C(t, Treatment(0)):treated + C(unit) + C(t)"
    close(bl.mle(formula, events).coef[-4:, 1], 2 * from_period_zero(events))


def test_a_difference_in_differences_of_yes_no_columns(events):
    fit = bl.mle("y ~ post:is_treated | unit + t", events)
    means = events.pivot_table("y", "post", "treated").to_numpy()
    assert fit.names == ["post:is_treated"]
    close(fit.coef, np.diff(np.diff(means), axis=0)[0])


def test_a_margin_that_nothing_else_spans_is_kept(events):
    assert len(bl.mle("y ~ C(t, Treatment(0)):treated | t", events).names) == 5


def test_a_baseline_without_rows_is_not_replaced_in_silence(events):
    with warns("No estimate"):
        bl.mle("y ~ C(t, Treatment(0)):treated | unit + t", events.query("t != 0 or unit >= 10"))


def test_a_hinge_has_no_redundant_column():
    rows = grouped()
    fit = bl.mle("y ~ x + I(x - 1):I(x > 1)", rows)
    close(fit.coef, bl.mle("y ~ x + maximum(x - 1, 0)", rows).coef)


@pytest.fixture(scope="module")
def doses():
    """A patient's dose first changes at t = 4. Until then the patients span it."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(np.arange(30), 8), "t": np.tile(np.arange(8), 30)})
    table["g"] = rng.choice(list("abc"), 240)
    table["x"] = rng.uniform(0, 10, 240)
    table["dose"] = rng.normal(size=30)[table.id] + (table.t >= 4) * rng.normal(size=240)
    return table.assign(y=2 * table.dose + rng.normal(0, 0.1, 240))


def test_a_margin_comes_back_when_later_rows_tell_it_apart(doses, tmp_path):
    formula = "y ~ g + g:dose | id"
    early, late = doses[doses.t < 4], doses[doses.t >= 4]
    first = bl.fit(formula, early)
    assert first.names[-2:] == ["g[T.b]:dose", "g[T.c]:dose"]
    first.save(tmp_path / "model.npz")
    stats = bl.sufficient_stats(formula, early)
    together = bl.fit(formula, doses)
    close(together.coef[-3:], [2, 2, 2], 0.02)
    for fit in [
        first.update(late),
        bl.load(tmp_path / "model.npz").update(late),
        first.update(bl.sufficient_stats(formula, late)),
        bl.fit(stats + bl.sufficient_stats(formula, late, like=stats)),
        bl.fit(bl.sufficient_stats(formula, late, like=first) + stats),
    ]:
        assert fit.names == together.names
        close(fit.coef, together.coef)
        close(fit.noise_sd, together.noise_sd)


def test_a_margin_comes_back_under_a_discount_and_for_several_responses(doses):
    formula = "cbind(y, I(2 * y)) ~ C(id) + g:dose"
    updated = bl.mle(formula, doses[doses.t < 4]).update(doses[doses.t >= 4], discount=0.5)
    close(updated.coef, bl.mle(formula, doses, counts=np.where(doses.t < 4, 0.5, 1)).coef)


def test_a_margin_comes_back_beside_a_curve_that_grew(doses):
    wavy = doses.assign(y=doses.y + np.sin(4 * doses.x))
    first = bl.fit("y ~ s(x) + g:dose | id", wavy[wavy.t < 4])
    assert "s(x)[30]" in first.names
    assert "g[a]:dose" not in first.names
    close(first.update(wavy[wavy.t >= 4]).coef[-3:], [2, 2, 2], 0.05)


def test_merged_statistics_are_measured_from_the_baseline(events):
    formula = "y ~ C(t, Treatment(0)):treated | unit + t"
    odd, even = (events[events.unit % 2 == remainder] for remainder in (1, 0))
    merged = bl.sufficient_stats(formula, odd) + bl.sufficient_stats(formula, even)
    close(bl.mle(merged).coef, from_period_zero(events))


@few_nodes
@pytest.mark.parametrize("coding", ["g", "C(g, Sum)", "C(g, Helmert)"])
@pytest.mark.parametrize(
    ("verb", "right", "options"),
    [
        (bl.fit, "+ (1 | id)", {"noise": bl.AR1("t", by="id")}),
        (bl.fit, "+ (1 + x | id)", {"prior": bl.Normal(0, 1)}),
        (bl.ridge, "", {}),
    ],
)
def test_a_recoding_equals_the_coding_as_written(coding, verb, right, options, doses):
    rows = doses.assign(copy=doses.dose, y=doses.y + np.sin(doses.id) + doses.x * np.cos(doses.id))
    recoded = verb(f"y ~ copy + {coding}:dose {right}", rows, **options)
    written = verb(f"y ~ dose + {coding}:dose {right}", rows, **options)
    close(recoded.coef, written.coef, 1e-5)


@pytest.mark.parametrize("discount", [1, 0.5])
def test_an_update_is_measured_from_the_baseline(discount, events):
    formula = "y ~ C(t, Treatment(0)):treated | unit + t"
    odd, even = (events[events.unit % 2 == remainder] for remainder in (1, 0))
    together = bl.mle(formula, events, counts=np.where(events.unit % 2, discount, 1))
    close(bl.mle(formula, odd).update(even, discount=discount).coef, together.coef)


def test_an_update_beside_a_curve_leaves_out_a_margin_that_is_still_spanned(doses):
    fit = bl.fit("y ~ s(x) + g:dose | id", doses[doses.t < 2]).update(doses[doses.t.isin([2, 3])])
    assert fit.names[-2:] == ["g[T.b]:dose", "g[T.c]:dose"]
    close(fit.coef[-2:], [0, 0], 0.1, scale=1)
