"""The estimators' numbers, against the verbs, scikit-learn and statsmodels."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor, MAPRegressor
from support import close, problem, refused, same_posterior, with_ones

streaming = pytest.mark.parametrize(
    "estimator",
    [
        BayesianRegressor(),
        BayesianRegressor(bl.Flat(), fit_intercept=False),
        MAPRegressor(0),
        MAPRegressor(3, standardize=True),
        MAPRegressor(3, l1_ratio=0.5),
    ],
    ids=repr,
)


def same_line(actual, expected, tol=1e-8):
    close([actual.intercept_, *actual.coef_], [expected.intercept_, *expected.coef_], tol)


def test_no_prior_means_shrink():
    X, y = problem()
    model, posterior = bl.sklearn.BayesianRegressor().fit(X, y), bl.fit(X, y, prior=bl.Shrink())
    same_posterior(model.posterior_, posterior)
    close([model.intercept_, *model.coef_], posterior.coef)
    expected = posterior.predictive(X)
    close(model.predict(X, return_std=True), [expected.mean, expected.sd])
    close(model.predict_interval(X, 0.8), expected.interval(0.8))
    close(model.predictive(X).logpdf(y), expected.logpdf(y))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_penalty_conversions(fit_intercept, weighted):
    X, y = problem(40, 6)
    counts = np.random.default_rng(0).uniform(0, 3, 40) if weighted else None
    alpha, n = 0.2, counts.sum() if weighted else 40
    converged = {"tol": 1e-14, "max_iter": 100_000}
    for ours, theirs in [
        (MAPRegressor(0), LinearRegression()),
        (MAPRegressor(alpha), Ridge(alpha)),
        (MAPRegressor(alpha * n, l1_ratio=1), Lasso(alpha, **converged)),
        (MAPRegressor(alpha * n, l1_ratio=0.3), ElasticNet(alpha, l1_ratio=0.3, **converged)),
    ]:
        for model in ours, theirs:
            model.set_params(fit_intercept=fit_intercept).fit(X, y, sample_weight=counts)
        same_line(ours, theirs)
        close(ours.predict(X), theirs.predict(X), 1e-8)


@pytest.mark.parametrize(("l1_ratio", "verb"), [(0, bl.ridge), (1, bl.lasso)])
def test_cross_validation_chooses_the_verbs_penalty(l1_ratio, verb):
    X, y = problem(50, 5)
    model, expected = MAPRegressor("cv", l1_ratio, folds=5).fit(X, y), verb(X, y, folds=5)
    assert model.penalty_ == expected.penalty == model.estimate_.cv.best
    close(model.coef_, expected.coef[1:])
    assert not hasattr(model, "partial_fit")
    model.set_params(penalty=model.penalty_).partial_fit(X[:5], y[:5])
    close(model.coef_, expected.update(X[:5], y[:5]).coef[1:])


def test_least_squares_has_the_classical_intervals():
    X, y = problem()
    expected = sm.OLS(y, with_ones(X)).fit().get_prediction().conf_int(obs=True)
    close(MAPRegressor(0).fit(X, y).predict_interval(X), expected)


def test_ridge_error_bars_are_those_of_its_posterior():
    X, y = problem()
    model, A = MAPRegressor(4, standardize=True).fit(X, y), with_ones(X)
    inverse = np.linalg.inv(A.T @ A + 4 * np.diag([0, *X.var(axis=0)]))
    sd = model.estimate_.noise_sd * np.sqrt(1 + np.sum(A @ inverse * A, axis=1))
    close(model.predict(X, return_std=True), [A @ inverse @ A.T @ y, sd])


def test_lasso_is_the_mode_of_its_posterior():
    X, y = problem()
    model = MAPRegressor(4, l1_ratio=1, standardize=True).fit(X, y)
    posterior = model.posterior_
    mode = bl.map_estimate(X, y, prior=posterior._model.recipe.prior, noise=posterior.noise_sd)
    close(mode.coef, model.estimate_.coef, 1e-7)
    with refused("no error bars.*elastic net"):
        MAPRegressor(4, l1_ratio=0.5).fit(X, y).predict_interval(X)


@streaming
@pytest.mark.parametrize("size", [1, 7])
def test_partial_fit_equals_fit(estimator, size):
    X, y = problem()
    X, counts = X + 1000, np.resize([0, 1, 2.5], len(y))
    model = clone(estimator)
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows], counts[rows])))
    same_line(model, clone(estimator).fit(X, y, counts))


@streaming
def test_sample_weight_counts_rows(estimator):
    X, y = problem()
    counts = np.resize([0, 1, 3], len(y))
    weighted = clone(estimator).fit(sparse.coo_array(X), y, counts)
    repeated = clone(estimator).fit(X.repeat(counts, axis=0), y.repeat(counts))
    same_line(weighted, repeated)
    if hasattr(repeated, "posterior_"):
        close(weighted.predict_interval(X), repeated.predict_interval(X), 1e-8)


def test_too_few_rows_are_an_error_only_once_an_answer_is_asked_for():
    X, y = problem()
    model = BayesianRegressor().partial_fit(X[:1], y[:1])
    assert "coef_" not in dir(model) or not hasattr(model, "coef_")
    with refused("no answer from the 1 row so far") as raised:
        model.predict(X)
    assert isinstance(raised.value, NotFittedError)
    same_line(model.partial_fit(X[1:], y[1:]), BayesianRegressor().fit(X, y))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_priors_by_feature_name(frame, method):
    X, prior = frame[["a", "b"]], {"b": bl.Normal(-1, 0.1)}
    model = getattr(BayesianRegressor(prior), method)(X, frame.y)
    assert model.posterior_.names == ["Intercept", *model.feature_names_in_]
    same_posterior(model.posterior_, bl.fit("y ~ a + b", frame, prior=prior))
    close(model.posterior_.predict(frame), model.predict(X))


def test_a_noise_model_may_use_feature_names(frame):
    X, noise = frame[["a", "b"]], bl.Gaussian(spread="~ b")
    model = BayesianRegressor(bl.Flat(), noise).fit(X, frame.y)
    expected = bl.fit("y ~ a + b", frame, noise=noise).predictive(frame)
    close(model.predict_interval(X), expected.interval(), 1e-6)
    assert not hasattr(model, "partial_fit")


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("estimator", "sample_weight", "message"),
    [
        (BayesianRegressor({"x9": bl.Shrink()}), None, "not a coefficient"),
        (BayesianRegressor("shrink"), None, "prior must be"),
        (BayesianRegressor(noise=-1), None, "noise sd must be positive"),
        (MAPRegressor(-1), None, "penalty must be"),
        (MAPRegressor("auto"), None, "penalty must be"),
        (MAPRegressor(l1_ratio=2), None, "l1_ratio must"),
        (MAPRegressor(), -1, "sample_weight.*zero or positive"),
        (MAPRegressor(), [1, 2], "each of the 30 rows"),
    ],
)
def test_mistakes_are_reported_at_once(method, estimator, sample_weight, message):
    with refused(message):
        getattr(estimator, method)(*problem(), sample_weight)
    assert not hasattr(estimator, "coef_")


def test_weights_that_are_shares_get_their_remedy():
    with refused("adds up to 1\\. If it holds shares"):
        BayesianRegressor().fit(*problem(), sample_weight=1 / 30)
