"""The quality benchmark scores what it says it does."""

import numpy as np
import pytest
import statsmodels.api as sm

from support import ROOT, close, may_warn, omits_slopes, problem, with_ones


@pytest.fixture(autouse=True)
def _benchmarks_on_path(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def test_its_ols_is_the_classical_one():
    from benchmarks.quality._methods import METHODS

    X, y = problem()
    expected = sm.OLS(y[:20], with_ones(X[:20])).fit().get_prediction(with_ones(X[20:]))
    close(METHODS["OLS"](X[:20], y[:20], X[20:])[1], expected.conf_int(obs=True))


def test_scores_are_of_held_out_rows_and_free_of_units():
    from benchmarks.quality._scoring import few_rows, score
    from benchmarks.quality._tables import load

    X, y = load("ISLR/Auto")
    splits = list(few_rows(len(y), 2))
    assert all(len(train) == 30 and not np.isin(test, train).any() for train, test in splits)
    close(score(X, 1000 * y, splits)["bayeslin"], score(X, y, splits)["bayeslin"], 1e-7)


@omits_slopes
def test_grouped_intervals_cover_where_plain_ones_do_not():
    from benchmarks.quality.groups import PLACEBOS, placebo, simulation

    plain, effect, new_rows = simulation("(1 | g)", 20, 1, 120)
    assert plain < 0.8 < 0.9 < effect
    assert new_rows == pytest.approx(0.95, abs=0.015)
    _, plain, grouped = placebo(*PLACEBOS[0], 60)
    assert plain < 0.7 < 0.88 < grouped


@may_warn
def test_sandwich_intervals_cover_where_plain_ones_do_not():
    from benchmarks.quality.clusters import PANELS, placebo, survey

    _, plain, _, clustered = placebo(*PANELS[0], 10, 40)
    assert plain < 0.7 < 0.85 < clustered
    plain, robust = survey("8 times as high outside cities", 150)
    assert plain < 0.85 < robust


def test_a_trend_is_covered_under_autocorrelation_where_the_plain_fit_fails():
    from benchmarks.quality.series import simulation

    plain, trend, *forecasts = simulation(1, 30, "", 0.9, 80)
    assert plain < 0.55 < 0.87 < min(trend, *forecasts)


def test_a_smooths_band_covers_and_a_line_stays_nearly_straight():
    from benchmarks.quality.smooths import ours, simulated

    assert 0.92 < ours(*simulated("sine", 25))[1] < 0.995
    assert ours(*simulated("line", 25))[2] < 2


def test_a_slope_is_covered_under_uneven_spread():
    from benchmarks.quality.noise import covers, uneven_spread

    assert 0.9 < np.mean([covers(uneven_spread, seed) for seed in range(100)]) < 1
