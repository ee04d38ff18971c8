"""Flat priors give the classical answers, and make one decision about rank."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayeslin as bl
from oracles import least_squares
from support import SIX, close, may_warn, problem, problems, refused, seeds, warns, with_ones


def test_the_prediction_interval_of_six_rows():
    lower, upper = bl.fit("y ~ x", SIX).predictive({"x": [2.5]}).interval()[0]
    assert (upper - lower) / 2 == pytest.approx(3.292, abs=5e-4)


@given(problems, st.booleans(), st.floats(0.5, 0.999))
def test_intervals_include_the_uncertainty_of_the_intercept_and_the_noise(data, intercept, level):
    X, y = data
    new = 2 * X[:5] - 1
    design = with_ones if intercept else np.asarray
    expected = sm.OLS(y, design(X)).fit()
    fit = bl.fit(X, y, intercept=intercept)
    close(fit.interval(level), expected.conf_int(1 - level), 1e-8)
    for noise in (True, False):
        close(
            fit.predictive(new, include_noise=noise).interval(level),
            expected.get_prediction(design(new)).conf_int(obs=noise, alpha=1 - level),
            1e-8,
        )


def test_moments_are_those_of_the_student_t():
    X, y = problem(12, 3)
    expected, fit = sm.OLS(y, with_ones(X)).fit(), bl.fit(X, y)
    df = expected.df_resid
    variance = stats.invgamma(df / 2, scale=expected.ssr / 2)
    close(fit.coef, expected.params)
    close(fit.cov, expected.cov_params() * df / (df - 2))
    close(fit.sd, expected.bse * np.sqrt(df / (df - 2)))
    close(fit.noise_sd, variance.expect(np.sqrt), 1e-7)
    assert fit.log_evidence is None


@pytest.mark.parametrize("df", [1, 2])
def test_a_moment_that_does_not_exist_is_infinite(df):
    X, y = problem(2 + df, 1)
    expected, fit = sm.OLS(y, with_ones(X)).fit(), bl.fit(X, y)
    close(fit.coef, expected.params)
    close(fit.interval(), expected.conf_int(), 1e-8)
    assert np.isposinf(fit.sd).all()
    assert np.isposinf(fit.predictive(X).sd).all()
    assert np.isposinf(fit.noise_sd) == (df == 1)


@pytest.mark.parametrize("prior", [None, bl.Shrink(), bl.Normal(sd=10)], ids=repr)
def test_an_exact_fit_is_the_limit_of_no_noise(prior):
    with warns("exact"):
        fit = bl.fit("t ~ x + z", SIX, prior=prior)
    close(fit.coef, [1, 2, 5])
    close(fit.predictive({"x": [10], "z": [1]}).interval(), [[26, 26]])
    assert fit.noise_sd < 1e-12
    assert fit.sd.max() < 1e-12


@pytest.mark.parametrize("verb", [bl.mle, bl.fit])
def test_the_dependent_column_is_named(verb):
    with warns("not_z"):
        fit = verb("y ~ z + not_z", {**SIX, "not_z": 1 - SIX["z"]})
    close(fit.coef, [*least_squares(with_ones(SIX["z"]), SIX["y"]), np.nan])


@given(problems, seeds, st.integers(-8, 8))
def test_one_rank_decision_feeds_coefficients_degrees_of_freedom_and_covariance(data, seed, power):
    (X, y), rng = data, np.random.default_rng(seed)
    d = X.shape[1]
    dependent = with_ones(X) @ rng.uniform(0.5, 2, d + 1) * 10.0**power
    later = rng.normal(size=len(y))
    expected = sm.OLS(y, with_ones(np.c_[X, later])).fit()
    X = np.c_[X, dependent, later]
    with warns(f"x{d}"):
        fit = bl.fit(X, y)
    with warns(f"x{d}"):
        estimate = bl.mle(X, y)
    close(fit.coef, np.insert(expected.params, d + 1, np.nan), 1e-8)
    close(fit.interval(), np.insert(expected.conf_int(), d + 1, np.nan, axis=0), 1e-8)
    close(estimate.stderr, np.insert(expected.bse, d + 1, np.nan), 1e-8)
    close(estimate.noise_sd, np.sqrt(expected.scale), 1e-8)
    close(fit.predict(X), expected.fittedvalues, 1e-8)


def test_a_constant_column_depends_on_the_intercept():
    X, y = problem()
    with warns("x3"):
        fit = bl.fit(np.c_[X, np.full(len(y), 0.1)], y)
    close(fit.coef, [*least_squares(with_ones(X), y), np.nan])


@pytest.mark.parametrize("verb", [bl.mle, bl.fit])
def test_predictions_that_the_data_do_not_determine_are_nan(verb):
    with warns():
        fit = verb(np.c_[SIX["z"], 1 - SIX["z"]], SIX["y"])
    with warns():
        predictions = fit.predict(np.array([[1.0, 0], [1, 1], [0, 1]]))
    close(predictions, [13 / 3, np.nan, 3])


@may_warn
def test_a_contrast_of_dependent_columns_is_known_only_if_the_data_determine_it():
    fit = bl.fit(np.c_[SIX["z"], 1 - SIX["z"]], SIX["y"])
    close(fit.contrast("x0 - x1").mean, [13 / 3 - 3])
    close(fit.contrast("x0 + x1").mean, [np.nan])


@pytest.mark.parametrize("prior", [bl.Flat(), bl.Normal(sd=1)], ids=repr)
def test_as_many_coefficients_as_rows_need_more_about_the_noise(prior):
    X, y = problem(4, 3)
    with refused("noise"):
        bl.fit(X, y, prior=prior)
    assert np.isfinite(bl.fit(X, y, prior=prior, noise=1).sd).all()
    assert np.isfinite(bl.fit(X, y, prior=prior, noise=bl.HalfNormal(1)).sd).all()


def test_a_flat_prior_on_the_noise_needs_two_spare_rows():
    with refused("noise"):
        bl.fit(*problem(5, 3), noise=bl.Flat())
    assert np.isfinite(bl.fit(*problem(6, 3), noise=bl.Flat()).interval()).all()


@pytest.mark.parametrize("prior", [None, bl.Flat(), bl.Shrink(), bl.Normal(sd=1)], ids=repr)
@pytest.mark.parametrize("noise", [None, 1.0])
def test_no_rows_under_an_improper_prior(prior, noise):
    with refused("row"):
        bl.fit(np.empty((0, 2)), np.empty(0), prior=prior, noise=noise)


def test_no_complete_rows():
    with refused("row"):
        bl.fit("y ~ x", {"y": [1.0, np.nan], "x": [np.nan, 2.0]})
