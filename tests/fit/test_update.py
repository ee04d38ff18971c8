"""An update equals a batch fit on all rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayeslin as bl
import oracles
from support import (
    close,
    priors,
    problem,
    problems,
    refused,
    same_covariance,
    same_posterior,
    with_ones,
)


@given(problems, priors, st.sampled_from([None, 1.5]), st.integers(8, 11))
def test_an_update_equals_the_batch_fit(data, prior, noise, cut):
    X, y = data
    first = bl.fit(X[:cut], y[:cut], prior=prior, noise=noise)
    same_posterior(first.update(X[cut:], y[cut:]), bl.fit(X, y, prior=prior, noise=noise))
    assert first.n == cut


def test_each_observation_narrows_the_posterior():
    X, y = problem(12, 2)
    prior = {"Intercept": bl.Normal(sd=3), "*": bl.Normal(sd=3)}
    fit = bl.fit(X[:0], y[:0], prior=prior, noise=1)
    for i in range(len(y)):
        before, fit = fit, fit.update(X[[i]], y[[i]])
        assert np.linalg.eigvalsh(before.cov - fit.cov).min() > -1e-12
    w, V = oracles.gaussian(with_ones(X), y, 1, np.eye(3) / 9)
    close(fit.coef, w)
    close(fit.cov, V)


@pytest.mark.parametrize("prior", [bl.Flat(), bl.Shrink(), bl.Normal(sd=1)], ids=repr)
def test_a_discount_multiplies_the_old_counts_once_per_call(prior):
    X, y = problem()
    fit = bl.fit(X[:10], y[:10], prior=prior, noise=1)
    fit = fit.update(X[10:20], y[10:20], discount=0.5).update(X[20:], y[20:], discount=0.9)
    counted = bl.fit(X, y, prior=prior, noise=1, counts=np.repeat([0.45, 0.9, 1], 10))
    close(fit.coef, counted.coef)
    same_covariance(fit.cov, counted.cov)


def test_new_rows_may_have_counts_and_weights():
    X, y = problem()
    counts, weights = np.repeat([1, 2], 15), np.repeat([1, 0.3], 15)
    first = bl.fit(X[:15], y[:15], prior=bl.Shrink())
    same_posterior(
        first.update(X[15:], y[15:], counts=counts[15:], weights=weights[15:]),
        bl.fit(X, y, prior=bl.Shrink(), counts=counts, weights=weights),
    )


def test_the_default_prior_is_resolved_again():
    X, y = problem(30, 8)
    same_posterior(bl.fit(X[:6], y[:6]).update(X[6:], y[6:]), bl.fit(X, y, prior=bl.Flat()))


@pytest.mark.parametrize(
    "verb",
    [
        bl.mle,
        lambda X, y: bl.ridge(X, y, penalty=3),
        lambda X, y: bl.ridge(X, y, penalty=3, standardize=True),
        lambda X, y: bl.map_estimate(X, y, prior=bl.Normal(0.1, 1), noise=2),
    ],
    ids=["mle", "ridge", "standardized ridge", "map"],
)
def test_estimates_update_too(verb):
    X, y = problem()
    updated, batch = verb(X[:10], y[:10]).update(X[10:], y[10:]), verb(X, y)
    close(updated.coef, batch.coef)
    close(updated.noise_sd, batch.noise_sd)


def test_an_update_keeps_the_first_transforms_and_counts_dropped_rows(frame):
    frame.loc[[3, 50], "a"] = np.nan
    fit = bl.fit("y ~ center(a) + g", frame[:30]).update(frame[30:])
    kept = frame.dropna()
    A = with_ones(np.c_[kept.a - frame.a[:30].mean(), kept.g == "green", kept.g == "red"])
    close(fit.coef, oracles.least_squares(A, kept.y))
    assert (fit.n, fit.n_dropped) == (58, 2)


@pytest.mark.parametrize("discount", [-0.1, 1.5, np.nan])
def test_a_bad_discount_is_refused(discount):
    X, y = problem()
    with refused("discount"):
        bl.fit(X, y).update(X, y, discount=discount)
