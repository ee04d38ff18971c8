"""Shrink against brute-force integration, and its coverage in simulation."""

import numpy as np
import pytest

import bayeslin as bl
import oracles
from support import close, may_warn, problem, same_posterior, with_ones


def check(fit, expected, new, rows):
    """`new` is given to the fit, and `rows` are its rows of the design matrix."""
    same_posterior(fit, expected, 1e-6)
    for noise in (True, False):
        law = fit.predictive(new, include_noise=noise, weights=1)
        exact = [expected.law(row, noise) for row in rows]
        sd = np.array([one.sd for one in exact])
        close(law.sd, sd, 1e-6)
        for q in (0.001, 0.025, 0.5, 0.975):
            error = law.quantile(q) - [one.quantile(q) for one in exact]
            assert np.abs(error / sd).max() < 1e-6, q
        close(law.cdf(law.mean + sd), [one.cdf(one.mean + one.sd) for one in exact], 1e-6)
        close(law.logpdf(law.mean + sd), [one.logpdf(one.mean + one.sd) for one in exact], 1e-6)
    slope = expected.law(np.eye(len(fit.coef))[-1], noise=0)
    close(fit.interval()[-1], [slope.quantile(0.025), slope.quantile(0.975)], 1e-6)


@pytest.mark.parametrize("noise", [None, 1.2])
@pytest.mark.parametrize(("n", "d"), [(8, 1), (8, 2), (30, 20), (10, 9), (12, 25)])
def test_equals_integration(n, d, noise):
    X, y = problem(n + 2, d)
    X, new, y = X[:n], X[n:], y[:n]
    fit = bl.fit(X, y, prior=bl.Shrink(), noise=noise)
    check(fit, oracles.shrink(with_ones(X), y, noise=noise), new, with_ones(new))


@pytest.mark.parametrize("intercept", [True, False])
def test_with_weights(intercept):
    X, y = problem(15, 4)
    A, weights = with_ones(X) if intercept else X, np.linspace(0.2, 5, 15)
    fit = bl.fit(X, y, prior=bl.Shrink(), weights=weights, intercept=intercept)
    check(fit, oracles.shrink(A, y, flat=int(intercept), weights=weights), X[:2], A[:2])


def test_beside_a_flat_term():
    X, y = problem(15, 4)
    fit = bl.fit(X, y, prior={"x0": bl.Flat(), "*": bl.Shrink()})
    expected = oracles.shrink(with_ones(X), y, flat=2)
    close(fit.coef, expected.coef, 1e-6)
    close(fit.cov, expected.cov, 1e-6)
    assert fit.log_evidence is None


@may_warn  # the new rows are far out on purpose
@pytest.mark.parametrize("signal", [1, 0.003], ids=["strong", "faint"])
def test_quantiles_after_100_000_rows_equal_root_finding(signal):
    X, y = problem(100_000, 20)
    y = signal * y + np.random.default_rng(1).normal(size=len(y))
    new = X[:3] * [[1], [10], [1000]]  # far rows are where the mixture is least like one t
    fit = bl.fit(X, y, prior=bl.Shrink())
    check(fit, oracles.shrink(with_ones(X), y), new, with_ones(new))


def test_nearly_exact_data_put_the_scale_far_out():
    X, y = problem(20, 3)
    y = X @ [1, -2, 3] + 1e-6 * y
    fit = bl.fit(X, y, prior=bl.Shrink())
    same_posterior(fit, oracles.shrink(with_ones(X), y, log_tau=(-5, 30)), 1e-6)


def test_a_hundred_million_rows_leave_least_squares():
    X, y = problem(50, 3)
    counts = np.full(50, 2e6)
    fit, flat = bl.fit(X, y, prior=bl.Shrink(), counts=counts), bl.fit(X, y, counts=counts)
    close(fit.coef, flat.coef, 1e-6)
    close(fit.sd, flat.sd, 1e-6)


@may_warn
def test_a_constant_column_is_left_out_of_the_prior():
    X, y = problem()
    fit = bl.fit(np.c_[X, np.full(len(y), 0.1)], y, prior=bl.Shrink())
    close(fit.coef[1:4], oracles.shrink(with_ones(X), y).coef[1:], 1e-6)


def test_dependent_columns_share_their_effect():
    X, y = problem()
    X = np.c_[X, X[:, 0]]
    same_posterior(bl.fit(X, y, prior=bl.Shrink()), oracles.shrink(with_ones(X), y), 1e-6)


@pytest.mark.parametrize(("n", "prior"), [(8, bl.Shrink()), (10, bl.Shrink()), (11, bl.Flat())])
def test_the_default_shrinks_only_when_rows_do_not_outnumber_the_rank(n, prior):
    X, y = problem(n, 9)
    fit = bl.fit(X, y)
    close(fit.interval(), bl.fit(X, y, prior=prior).interval())
    assert type(prior).__name__.lower() in str(fit).lower()


@pytest.mark.parametrize(("n", "d"), [(8, 2), (30, 20), (20, 50)])
def test_95_percent_prediction_intervals_cover_93_to_97_percent(n, d):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(300):
        Z = rng.normal(size=(n + 10, d))
        y = 5 + Z @ rng.normal(0, np.sqrt(2 / d), d) + rng.normal(size=n + 10)
        X = (Z + rng.normal(size=d)) * 10 ** rng.uniform(-2, 2, d)
        lower, upper = bl.fit(X[:n], y[:n], prior=bl.Shrink()).predictive(X[n:]).interval().T
        covered.append((lower < y[n:]) & (y[n:] < upper))
    assert 0.93 <= np.mean(covered) <= 0.97
