"""What rests on ArviZ, or must agree with it, in whichever series is installed."""

import arviz as az
import numpy as np
import pytest
from scipy.special import logsumexp

import bayeslin as bl
from bayeslin._engines.sampled.arviz_adapter import smoothed_weights
from bayeslin._engines.sampled.convergence import effective_size, r_hat
from support import close, may_warn, problem, warns


def test_smoothed_weights_are_near_the_inverse_likelihood():
    logs = np.random.default_rng(0).normal(size=(2, 4000)) * [[0.2], [4]]
    weights, shapes = smoothed_weights(logs, 1.0)
    close(logsumexp(weights, axis=1) + 1, [1, 1])
    close(weights[0], -logs[0] - logsumexp(-logs[0]), 0.02)
    assert shapes[0] < 0.3 < 0.7 < shapes[1]


@pytest.mark.parametrize("logs", [np.zeros((1, 400)), np.arange(8.0)[None]], ids=["flat", "short"])
def test_a_tail_that_cannot_be_fitted_is_left_and_distrusted(logs):
    weights, shapes = smoothed_weights(logs, 1.0)
    close(weights, -logs - logsumexp(-logs))
    assert shapes[0] == np.inf


@may_warn
def test_loo_of_very_few_draws_warns():
    X, y = problem()
    fit = bl.fit(X, y, prior=bl.Horseshoe(), draws=4, chains=2)
    with warns("unreliable for 30 rows"):
        assert np.isfinite(bl.loo(fit, X, y).elpd)


def test_names_that_mean_something_to_xarray(frame):
    fit = bl.fit("y ~ I(a / b) + chain + draw", frame.assign(chain=frame.b, draw=frame.w))
    posterior = fit.to_arviz().posterior
    names = [name.replace("\N{DIVISION SLASH}", "/") for name in posterior.data_vars]
    assert names == ["Intercept", "I(a / b)", "chain_", "draw_", "noise_sd"]
    close([v.values for v in posterior.data_vars.values()], list(fit.draws.values()))


@pytest.mark.parametrize("values", [3, 20])
def test_tied_draws_share_their_rank(values):
    draws = np.random.default_rng(0).integers(values, size=(4, 1000)).astype(float)
    close(r_hat(draws[None]), [float(az.rhat(draws))])
    close(effective_size(draws[None]), [float(az.ess(draws, method="bulk"))], 0.03)


def test_two_values_that_mix_well_and_chains_that_are_stuck():
    draws = np.random.default_rng(0).permutation(np.arange(4000.0) % 2).reshape(1, 4, 1000)
    assert r_hat(draws)[0] == pytest.approx(1, abs=0.005)
    assert r_hat(np.sort(draws, axis=None).reshape(draws.shape))[0] > 100
