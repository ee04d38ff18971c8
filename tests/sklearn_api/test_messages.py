"""An estimator's errors and warnings name only what the estimator has."""

import re

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor, MAPRegressor
from support import problem, refused, warns

X, y = problem(30, 3)
NAMED = pd.DataFrame(X, columns=["Intercept", "a", "b"])
SHARES = np.full(30, 1 / 30)


def check_words(message, estimator):
    own = {*estimator.get_params(), "sample_weight", "drop"}  # that is OneHotEncoder's
    assert set(re.findall(r"(?<!\.\.\., )\b(\w+)=", str(message))) <= own
    assert not re.search(r"--\w|The counts|\bweights\b", str(message))


MISTAKES = {
    "intercept": (BayesianRegressor(), NAMED, None, "fit_intercept=False"),
    "huge weights": (BayesianRegressor(), X, np.full(30, 1e13), "values of sample_weight add"),
    "shares": (MAPRegressor(0), X, SHARES, "Rescale sample_weight"),
    "no fit": (BayesianRegressor(bl.Horseshoe(), bl.Sandwich()), X, None, "no Sandwich"),
    "folds": (MAPRegressor("cv", folds=[[1]]), X, None, "a number, a splitter, or one label"),
}


@pytest.mark.parametrize(("estimator", "X", "weights", "words"), MISTAKES.values(), ids=MISTAKES)
def test_errors(estimator, X, weights, words):
    with refused(words) as caught:
        estimator.fit(X, y, weights)
    check_words(caught.value, estimator)


def test_errors_that_come_later():
    with refused("fit_intercept=False"):
        MAPRegressor().partial_fit(NAMED, y)
    with refused("Rescale sample_weight") as caught:
        MAPRegressor(0).partial_fit(X, y, SHARES).predict(X)
    check_words(caught.value, MAPRegressor())
    with warns("No degrees of freedom"):
        saturated = MAPRegressor(0).fit(X[:4], y[:4])
    with refused("a penalty above 0, or BayesianRegressor") as caught:
        saturated.predict_interval(X)
    check_words(caught.value, saturated)


def test_warnings():
    with warns("standardize=True") as caught:
        estimator = MAPRegressor("cv").fit(X * [1, 1, 1e4], y)
    check_words(caught[0].message, estimator)
    assert caught[0].filename == __file__
    with warns("or use a penalty above 0") as caught:
        MAPRegressor(0).fit(X[:, [0, 0]], y)
    check_words(caught[0].message, estimator)
