"""A count of k is k copies; a weight divides a row's noise variance."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import bayeslin as bl
from support import (
    SIX,
    close,
    free_of_units,
    priors,
    problem,
    problems,
    refused,
    same_posterior,
    seeds,
    with_ones,
)


@given(problems, priors, seeds)
def test_a_count_is_that_many_copies(data, prior, seed):
    (X, y), rng = data, np.random.default_rng(seed)
    counts, weights = rng.integers(1, 4, len(y)), rng.uniform(0.5, 2, len(y))
    counts[:2] = 0
    copies = np.repeat(np.arange(len(y)), counts)
    same_posterior(
        bl.fit(X, y, prior=prior, counts=counts, weights=weights),
        bl.fit(X[copies], y[copies], prior=prior, weights=weights[copies]),
    )


@given(problems, priors, st.sampled_from(["counts", "weights"]))
def test_zero_deletes_the_row(data, prior, option):
    X, y = data
    X[0], y[0] = 1e12, -1e12  # a deleted row must not even cost digits
    fit = bl.fit(X, y, prior=prior, **{option: np.r_[0, np.ones(len(y) - 1)]})
    same_posterior(fit, bl.fit(X[1:], y[1:], prior=prior))


@given(problems, free_of_units, seeds, st.integers(-8, 8))
def test_rescaling_all_weights_leaves_the_coefficients_alone(data, prior, seed, power):
    X, y = data
    weights = np.random.default_rng(seed).uniform(0.2, 5, len(y))
    fit, scaled = (bl.fit(X, y, prior=prior, weights=c * weights) for c in (1, 10.0**power))
    close(scaled.coef, fit.coef, 1e-8)
    close(scaled.cov, fit.cov, 1e-8)
    close(scaled.noise_sd, fit.noise_sd * 10 ** (power / 2), 1e-8)


@pytest.mark.parametrize("prior", [None, bl.Flat()], ids=["default", "flat"])
def test_counts_that_sum_to_one_leave_no_degrees_of_freedom(prior):
    with refused():
        bl.fit("y ~ x", SIX, prior=prior, counts=np.full(6, 1 / 6))


def test_fractional_counts_add_up():
    X, y = problem()
    counts = np.repeat([0.3, 0.7], len(y))
    same_posterior(bl.fit(np.r_[X, X], np.r_[y, y], counts=counts), bl.fit(X, y))


def test_weights_match_weighted_least_squares():
    X, y = problem()
    weights = np.linspace(0.1, 4, len(y))
    expected = sm.WLS(y, with_ones(X), weights=weights).fit()
    fit = bl.fit(X, y, weights=weights)
    close(fit.interval(), expected.conf_int(), 1e-8)
    close(
        fit.predictive(X, weights=weights).interval(),
        expected.get_prediction(with_ones(X), weights=weights).conf_int(obs=True),
        1e-8,
    )


@pytest.mark.parametrize("option", ["counts", "weights"])
def test_a_column_name_or_an_array_follows_dropped_rows(option, frame):
    frame.loc[[2, 40], "a"] = np.nan
    kept = frame.dropna()
    expected = bl.fit(kept[["a"]].to_numpy(), kept.y.to_numpy(), **{option: kept.w.to_numpy()})
    same_posterior(bl.fit("y ~ a", frame, **{option: "w"}), expected)
    same_posterior(bl.fit("y ~ a", frame, **{option: frame.w.to_numpy()}), expected)


@pytest.mark.parametrize("option", ["counts", "weights"])
@pytest.mark.parametrize("last", [[-1], [np.nan], [np.inf], [], [1, 1]], ids=str)
def test_bad_counts_and_weights_are_refused(option, last):
    X, y = problem()
    with refused(option[:-1]):
        bl.fit(X, y, **{option: np.r_[np.ones(len(y) - 1), last]})
