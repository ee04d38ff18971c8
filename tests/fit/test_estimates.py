"""Point estimates: least squares, the posterior mode and ridge."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bayeslin as bl
import oracles
from support import SIX, close, may_warn, problem, refused, seeds, with_ones


def test_mle_equals_statsmodels():
    X, y = problem()
    expected, fit = sm.OLS(y, with_ones(X)).fit(), bl.mle(X, y)
    close(fit.coef, expected.params)
    close(fit.stderr, expected.bse)
    close(fit.noise_sd, np.sqrt(expected.scale))
    close(fit.predict(X), expected.fittedvalues)
    assert (fit.n, fit.n_dropped) == (30, 0)


@may_warn
@pytest.mark.parametrize("sd", [1e-6, 0.5, 1e6])
@pytest.mark.parametrize("n", [1, 6])
def test_the_mode_of_a_mean(n, sd):
    z, mean, noise = SIX["y"][:n], 2, 1.5
    fit = bl.map_estimate("z ~ 1", {"z": z}, prior={"Intercept": bl.Normal(mean, sd)}, noise=noise)
    close(fit.coef, [(z.sum() / noise**2 + mean / sd**2) / (n / noise**2 + 1 / sd**2)])


def test_the_mode_under_a_flat_prior_is_least_squares():
    X, y = problem()
    fit = bl.map_estimate(X, y, prior=bl.Flat(), noise=2)
    close(fit.coef, oracles.least_squares(with_ones(X), y))


def test_a_normal_prior_is_a_penalty_of_the_variance_ratio():
    X, y = problem()
    fit = bl.map_estimate(X, y, prior=bl.Normal(sd=0.8), noise=2)
    close(fit.coef, oracles.ridge(X, y, 2**2 / 0.8**2))


@pytest.mark.parametrize(("n", "d", "penalty"), [(30, 3, 0), (30, 3, 2.5), (6, 15, 2.5)])
def test_ridge_equals_its_formula(n, d, penalty):
    X, y = problem(n, d)
    fit = bl.ridge(X, y, penalty=penalty)
    close(fit.coef, oracles.ridge(X, y, penalty))
    close(fit.predict(X + 1), with_ones(X + 1) @ oracles.ridge(X, y, penalty))
    assert fit.penalty == penalty


def test_standardized_ridge_answers_in_natural_units():
    X, y = problem()
    X *= [1, 10, 0.1]
    expected = oracles.ridge(X / X.std(axis=0), y, 7) / np.r_[1, X.std(axis=0)]
    close(bl.ridge(X, y, penalty=7, standardize=True).coef, expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_ridge_on_powers_of_x(container):
    X = container(SIX["x"][:, None] ** np.arange(1, 5))
    assert bl.ridge(X, SIX["y"], penalty=1).coef[1] == pytest.approx(0.44638, abs=5e-6)


@given(st.integers(3, 30), st.integers(1, 30), seeds, st.floats(-3, 3), st.booleans())
def test_ridge_is_optimal_and_sparse_equals_dense(n, d, seed, log_penalty, intercept):
    X, y = problem(n, d, seed)
    X[X < 0], penalty = 0, 10**log_penalty
    coef = bl.ridge(X, y, penalty=penalty, intercept=intercept).coef
    A = with_ones(X) if intercept else X
    gradient = A.T @ (A @ coef - y) + penalty * coef * np.r_[[0] * intercept, np.ones(d)]
    assert np.abs(gradient).max() <= 1e-9 * np.linalg.norm(A) * np.linalg.norm(y)
    close(bl.ridge(sparse.csr_array(X), y, penalty=penalty, intercept=intercept).coef, coef)


@pytest.mark.parametrize("penalty", [-1, np.nan, "strong"])
def test_a_bad_penalty_is_refused(penalty):
    with refused("penalty"):
        bl.ridge(*problem(), penalty=penalty)
