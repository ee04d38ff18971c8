"""Every example runs, saves a figure, and shows what it says it does."""

import runpy
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayeslin as bl
from support import ROOT, close, same_posterior

SHOWN = "trial_with_dropout", "meta_analysis"  # the manual has what these print


def mle_ridge_lasso(errors, **_):
    assert max(errors["Lasso"], errors["Ridge"]) < errors["Least squares"]


def sine_bias_variance(terms, fits, sine, grid, penalty, **_):
    assert 0 < np.argmin(terms.total) < len(terms.total) - 1
    simulated = np.mean((fits.mean(axis=0) - sine(grid)) ** 2)
    close(simulated, np.interp(penalty, terms.penalties, terms.bias2), 0.03)


def sequential_line(fits, x, y, prior, noise, **_):
    same_posterior(fits[-1], bl.fit("y ~ x", {"x": x, "y": y}, prior=prior, noise=noise))


def polynomial_degree(table, best, **_):
    assert best == table["elpd"].idxmax() == "degree 3"


def lift_by_segment(lift, **_):
    lower, upper = lift.interval().T
    assert ((lower < [0, 0.15, 0.05]) & (upper > [0, 0.15, 0.05])).all()
    assert lower[1] > upper[0]


def thompson_sampling(regret, at_random, **_):
    assert regret[-500:].sum() < 0.02 * at_random[-500:].sum()


def drifting_forecast(errors, **_):
    assert errors[0.95] < 0.6 * errors[1.0]


def seasonal_forecast(future, forecast, lower, upper, **_):
    assert future.passengers.between(lower, upper).mean() > 0.9
    assert np.abs(forecast.median / future.passengers - 1).mean() < 0.1
    assert (upper / lower)[-1] > 1.3 * (upper / lower)[0]


def trial_with_dropout(gains, table, left, **_):
    # mmrm 0.3.18 estimates these. The posterior mean differs by far less than its sd.
    assert (np.abs(gains.mean - [-3.099, -2.658, -1.784, -0.185]) < 0.05 * gains.sd).all()
    assert (table.upper - table.lower > np.ptp(gains.interval(), axis=1)).all()
    assert len(left.collections) == 2


def event_study(fit, leads, after, ax, **_):
    assert leads.df == 6
    close(after.mean, np.expm1(fit.coef[-4:]))
    assert ax.get_xlabel() == "years_since"


def meta_analysis(table, **_):
    # metafor's REML gives a risk ratio of 0.49, and an I² of 92%.
    assert table["median"].round(2).tolist() == [0.49, 0.92]


def price_elasticities(fit, by_state, **_):
    departures = fit.group_effects().query("term == 'log(price)'")["mean"]
    close(by_state.mean, fit.coef[1] + departures, 1e-6)


def calibration(fit, table, wells, **_):
    at_dose = fit.predict({"conc": table["median"][:2].to_numpy()}, groups="none")
    close(at_dose, [0.2, 0.05], 0.005)
    assert f"{(wells.density < 0.05).sum()} rows at or below" in str(fit)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    plt.switch_backend("agg")
    monkeypatch.setattr(sys, "argv", [str(script), str(tmp_path / "figure.png")])
    variables = runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    assert plt.imread(tmp_path / "figure.png").std() > 0
    if claim := globals().get(script.stem):
        claim(**variables)
    if script.stem in SHOWN:
        page = (ROOT / "docs" / "examples.md").read_text("utf-8")
        assert f"```text\n{capsys.readouterr().out}```" in page
