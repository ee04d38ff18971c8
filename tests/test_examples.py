"""Every example runs, saves a figure, and shows what it says it does."""

import runpy
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayeslin as bl
from support import ROOT, close, same_posterior


def mean_height(heights, estimate, **_):
    close(estimate(10, 3), (heights[:10].sum() / 64 + 160 / 9) / (10 / 64 + 1 / 9))


def mle_ridge_lasso(errors, **_):
    assert max(errors["Lasso"], errors["Ridge"]) < errors["Least squares"]


def sine_bias_variance(terms, fits, sine, grid, penalty, **_):
    assert 0 < np.argmin(terms.total) < len(terms.total) - 1
    simulated = np.mean((fits.mean(axis=0) - sine(grid)) ** 2)
    close(simulated, np.interp(penalty, terms.penalties, terms.bias2), 0.03)


def sequential_line(fits, x, y, prior, noise, **_):
    same_posterior(fits[-1], bl.fit("y ~ x", {"x": x, "y": y}, prior=prior, noise=noise))


def predictive_bands(axes, **_):
    widths = [np.ptp(ax.collections[0].get_paths()[0].vertices[:, 1]) for ax in axes.flat]
    assert widths[-1] == min(widths)


def polynomial_degree(table, best, **_):
    assert best == table["elpd"].idxmax() == "degree 3"


def ab_test(fits, **_):
    plain, adjusted = (fit.contrast("arm[T.B]") for fit in fits.values())
    assert adjusted.sd[0] < plain.sd[0] / 2
    assert adjusted.interval()[0, 0] < 2 < adjusted.interval()[0, 1]


def lift_by_segment(lift, **_):
    lower, upper = lift.interval().T
    assert ((lower < [0, 0.15, 0.05]) & (upper > [0, 0.15, 0.05])).all()
    assert lower[1] > upper[0]


def policy_in_a_panel(fits, lower, upper, table, **_):
    assert lower < -3 < upper < -1
    assert fits["plain"].interval()[1].prod() < 0
    assert "40 clusters" in table.loc["Assumes", "panel"]


def thompson_sampling(regret, at_random, **_):
    assert regret[-500:].sum() < 0.02 * at_random[-500:].sum()


def drifting_forecast(errors, **_):
    assert errors[0.95] < 0.6 * errors[1.0]


def seasonal_forecast(future, forecast, lower, upper, **_):
    assert future.passengers.between(lower, upper).mean() > 0.9
    assert np.abs(forecast.median / future.passengers - 1).mean() < 0.1
    assert (upper / lower)[-1] > 1.3 * (upper / lower)[0]


def pooled_schools(plain, pooled, averages, estimates, quality, **_):
    assert plain.interval()[1].prod() > 0 > pooled.interval()[1].prod()
    assert np.std(estimates - quality) < np.std(averages - quality)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(script, tmp_path, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(sys, "argv", [str(script), str(tmp_path / "figure.png")])
    variables = runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    assert plt.imread(tmp_path / "figure.png").std() > 0
    if claim := globals().get(script.stem):
        claim(**variables)
