"""The estimators behave as scikit-learn expects, alone and inside its tools."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor, MAPRegressor
from support import close, may_warn, problem, warns

WITHOUT_SKLEARN = """
import sys
sys.modules["sklearn"] = None
import bayeslin as bl
from bayeslin import *
try:
    import bayeslin.sklearn
except ImportError as error:
    print(isinstance(error, bl.BayeslinError), error)
"""


@may_warn
@parametrize_with_checks([BayesianRegressor(), MAPRegressor(), MAPRegressor(penalty=0)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def encoded(estimator, sparse=True):
    """Every level has a column, so they are collinear; and no row is violet."""
    levels = [["blue", "violet", "green", "red"], ["hi", "lo"]]
    encoder = make_column_transformer(
        (OneHotEncoder(categories=levels), ["g", "h"]),
        ("passthrough", ["a", "b"]),
        sparse_threshold=float(sparse),
    )
    return make_pipeline(encoder, estimator)


@pytest.mark.parametrize(
    "estimator",
    [
        BayesianRegressor(),
        BayesianRegressor(bl.Horseshoe()),
        BayesianRegressor(bl.Normal(sd=5), bl.StudentT(df=4)),
        MAPRegressor(),
        MAPRegressor("cv", l1_ratio=1, standardize=True),
    ],
    ids=repr,
)
def test_after_one_hot_encoding_every_answer_is_finite(frame, estimator):
    pipeline = encoded(clone(estimator)).fit(frame, frame.y)
    model = pipeline[-1]
    assert pipeline.score(frame, frame.y) > 0.9
    assert np.isfinite(model.coef_).all()
    assert model.coef_[1] == pytest.approx(0, abs=1e-12)
    unseen = frame.assign(g="violet")
    mean, sd = pipeline.predict(unseen, return_std=True)
    close(mean, pipeline[0].transform(unseen) @ model.coef_ + model.intercept_)
    assert np.isfinite(sd).all()
    assert np.isfinite(model.predict_interval(pipeline[0].transform(unseen))).all()


@pytest.mark.parametrize("estimator", [BayesianRegressor(bl.Flat()), MAPRegressor(0)], ids=repr)
@pytest.mark.parametrize("sparse", [True, False])
def test_dependent_columns_are_named_and_left_out(frame, estimator, sparse):
    with warns("have 0 in coef_: 'x3', 'x5'"):
        pipeline = encoded(clone(estimator), sparse).fit(frame, frame.y)
    assert not pipeline[-1].coef_[[1, 3, 5]].any()
    expected = bl.fit("y ~ g + h + a + b", frame).predictive(frame)
    close(pipeline.predict(frame, return_std=True), [expected.mean, expected.sd])
    close(pipeline.predict(frame.assign(g="violet")), pipeline.predict(frame.assign(g="red")))


def test_verbs_still_warn_of_dependent_columns_after_an_estimator_fails():
    X, y = np.arange(5.0)[:, None] * [1, 2], np.array([1.0, 3, 2, 5, 4])
    with pytest.raises(bl.BayeslinError, match="penalty"):
        MAPRegressor(-1).fit(X, y)
    with warns("No estimate for 'x1'"):
        bl.mle(X, y)


@pytest.mark.parametrize(
    ("estimator", "name", "good", "bad"),
    [
        (BayesianRegressor(), "bayesianregressor__prior", bl.Shrink(), bl.Normal(sd=1e-3)),
        (MAPRegressor(), "mapregressor__penalty", 0.1, 1e4),
    ],
    ids=["bayesian", "map"],
)
@may_warn
def test_grid_search(frame, estimator, name, good, bad):
    search = GridSearchCV(encoded(estimator), {name: [bad, good]}, error_score="raise")
    assert search.fit(frame, frame.y).best_index_ == 1


@pytest.mark.parametrize(
    "estimator",
    [
        BayesianRegressor({"x0": bl.Normal(0, 2), "*": bl.Shrink()}, noise=bl.HalfNormal(2)),
        BayesianRegressor(noise=1.0),
        MAPRegressor("cv", folds=5),
    ],
    ids=repr,
)
def test_clone_and_pickle(estimator):
    X, y = problem()
    expected = clone(estimator).fit(X, y)
    interval = expected.predict_interval(X)
    repr(expected.posterior_)  # fills caches, which must pickle too
    for model in pickle.loads(pickle.dumps(expected)), clone(expected).fit(X, y):
        close(model.coef_, expected.coef_)
        close(model.predict_interval(X), interval)


def test_missing_extra_is_an_import_error_with_the_command():
    done = subprocess.run([sys.executable, "-c", WITHOUT_SKLEARN], capture_output=True, text=True)
    assert done.stdout.startswith("True"), done.stderr
    assert "pip install" in done.stdout
    assert "[sklearn]" in done.stdout


@pytest.mark.parametrize("estimator", [BayesianRegressor(), MAPRegressor(0)], ids=repr)
def test_the_interval_of_a_level_that_training_lacks_covers(estimator):
    rng, is_covered = np.random.default_rng(0), []
    levels = np.arange(240) % 12
    X = (levels[:, None] == np.arange(1, 12)).astype(float)
    for _ in range(60):
        y = 3 * rng.normal(size=12)[levels] + rng.normal(size=240)
        model = clone(estimator).fit(X[levels < 11], y[levels < 11])
        lower, upper = model.predict_interval(X[levels == 11]).T
        is_covered.append((lower < y[levels == 11]) & (y[levels == 11] < upper))
    assert np.mean(is_covered) > 0.9
