"""Several outputs, covariances, seeds, nested parameters, splitters and forgetting."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor, MAPRegressor
from support import close, may_warn, problem, refused

X, y = problem()
Y = pd.DataFrame({"a": y, "b": 10 * problem(seed=1)[1]})


@pytest.mark.parametrize("estimator", [BayesianRegressor(), MAPRegressor(), MAPRegressor("cv")])
def test_each_output_equals_its_own_fit(estimator):
    both = clone(estimator).fit(X, Y)
    for j, name in enumerate(Y):
        own = clone(estimator).fit(X, Y[name])
        close(both.coef_[j], own.coef_)
        close(both.intercept_[j], own.intercept_)
        close(both.posterior_[name].cov, own.posterior_.cov)
        close(both.predict_interval(X)[..., j], own.predict_interval(X))
        close(both.predictive(X)[name].sd, own.predictive(X).sd)
        for option in {"return_std": True}, {"return_cov": True}:
            close(both.predict(X, **option)[1][..., j], own.predict(X, **option)[1])


def test_forgetting_several_outputs_is_a_weighted_ridge():
    stream = MAPRegressor(2.0)
    for rows in np.split(np.arange(30), 3):
        stream.partial_fit(X[rows], Y.iloc[rows], discount=0.5)
    peer = Ridge(2.0).fit(X, Y, np.repeat([0.25, 0.5, 1], 10))
    close(stream.coef_, peer.coef_)
    close(stream.predict(X), peer.predict(X))
    with refused("had the columns 'a', 'b'"):
        stream.partial_fit(X, y)
    with refused("discount"):
        MAPRegressor().partial_fit(X, y, discount=2)


def test_return_cov():
    model = BayesianRegressor(bl.Normal(sd=2), 0.5, False).fit(X, y)
    cov = X @ np.linalg.inv(X.T @ X / 0.25 + np.eye(3) / 4) @ X.T + 0.25 * np.eye(30)
    close(model.predict(X, return_cov=True)[1], cov)
    with refused("not both"):
        model.predict(X, True, True)


@may_warn
def test_random_state_and_draws():
    prior = bl.Laplace(scale=1)
    model = BayesianRegressor(prior, random_state=3, draws=50).fit(X, y)
    close(model.posterior_.coef, bl.fit(X, y, prior=prior, seed=3, draws=50).coef)
    lasso = MAPRegressor("cv", 1, random_state=3, draws=50).fit(X, y)
    close(lasso.estimate_.cv.error, bl.lasso(X, y, seed=3).cv.error)
    assert lasso.posterior_.draws["x0"].shape == (4, 50)
    MAPRegressor("cv", random_state=np.random.RandomState(0)).fit(X, y)
    with refused("random_state"):
        BayesianRegressor(random_state="a").fit(X, y)


def test_nested_parameters():
    prior = bl.Normal(sd=1)
    pipeline = make_pipeline(BayesianRegressor(prior))
    search = GridSearchCV(pipeline, {"bayesianregressor__prior__sd": [0.01, 3]}, cv=3).fit(X, y)
    scores = [cross_val_score(BayesianRegressor(bl.Normal(sd=s)), X, y, cv=3) for s in (0.01, 3)]
    close(search.cv_results_["mean_test_score"], np.mean(scores, axis=1))
    assert (clone(search.best_estimator_[0]).get_params()["prior__sd"], prior.sd) == (3, 1)
    model = BayesianRegressor({"x0": prior, "*": bl.Flat()})
    model.set_params(prior__x0__sd=2, noise__df=4, noise=bl.StudentT())
    assert (model.prior, model.noise) == ({"x0": bl.Normal(sd=2), "*": bl.Flat()}, bl.StudentT(4))
    assert BayesianRegressor().set_params(prior__standardize=False).prior == bl.Shrink(False)
    with refused("Did you mean 'prior__sd'"):
        BayesianRegressor(prior).set_params(prior__std=1)
    with pytest.raises(ValueError, match="Invalid parameter 'prio'"):
        model.set_params(prio__sd=1)


def test_splitters():
    groups = np.arange(30) % 4
    for folds, given, labels in (
        (KFold(3), None, np.arange(30) // 10),
        (GroupKFold(4), groups, groups),
    ):
        model = MAPRegressor("cv", folds=folds).fit(X, y, groups=given)
        close(model.estimate_.cv.error, bl.ridge(X, y, folds=labels).cv.error)
    for folds in TimeSeriesSplit(), RepeatedKFold():
        with refused("GridSearchCV"):
            MAPRegressor("cv", folds=folds).fit(X, y)
