"""SciPy's sparse containers give the dense answers, and tall ones stay sparse."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import bayeslin as bl
from bayeslin._base import threads
from bayeslin.sklearn import BayesianRegressor
from support import close, refused

FORMATS = "csr", "csc", "coo", "lil", "dok", "bsr", "dia"
CONTAINERS = [f"{name}_{kind}" for name in FORMATS for kind in ("array", "matrix")]

QUESTIONS = {
    "fit": lambda X, y: bl.fit(X, y, prior=bl.Shrink(), weights=np.resize([0, 1, 2], len(y))).coef,
    "mle": lambda X, y: bl.mle(X, y).stderr,
    "map": lambda X, y: bl.map_estimate(X, y, prior=bl.Normal(sd=1), noise=1).coef,
    "ridge": lambda X, y: bl.ridge(X, y, folds=3).coef,
    "lasso": lambda X, y: bl.lasso(X, y, folds=3).coef,
    "ridge_path": lambda X, y: bl.ridge_path(X, y).coefs,
    "lasso_path": lambda X, y: bl.lasso_path(X, y).coefs,
    "like": lambda X, y: bl.mle(bl.sufficient_stats(X, y, like=bl.mle(X, y))).coef,
    "update": lambda X, y: bl.fit(X, y).update(X, y).coef,
    "predict": lambda X, y: bl.mle(X, y).predict(X),
    "predictive": lambda X, y: bl.fit(X, y).predictive(X).interval(),
    "loo": lambda X, y: bl.loo(bl.fit(X, y), X, y).logpdf,
    "compare": lambda X, y: bl.compare({"flat": bl.fit(X, y)}, X, y).table()["elpd"],
    "check": lambda X, y: len(str(bl.check(bl.fit(X, y), X, y))),
    "bias_variance": lambda X, y: bl.bias_variance(X, y).total,
    "heavy_tails": lambda X, y: bl.fit(X, y, noise=bl.StudentT(df=5)).predictive(X).sd,
    "spread": lambda X, y: bl.fit(X, y, noise=bl.Gaussian("~ x0")).predictive(X).sd,
    "estimator": lambda X, y: BayesianRegressor().fit(X, y).predict(X, return_std=True),
}


def sparse_problem(n, d, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=density, format="csr", random_state=rng)
    return X, 1 + X @ rng.normal(size=d) + rng.normal(size=n)


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_container_gives_the_dense_answer(question):
    X, y = sparse_problem(60, 3, 0.5)
    expected = QUESTIONS[question](X.toarray(), y)
    for container in CONTAINERS:
        close(QUESTIONS[question](getattr(sparse, container)(X), y), expected)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_wide_rows_of_any_dtype(dtype):
    X, y = sparse_problem(10, 30, 0.8)
    X = (100 * X).astype(dtype)
    close(bl.ridge(X, y, penalty=1).predict(X), bl.ridge(X.toarray(), y, penalty=1).predict(X))


def test_a_sparse_vector_is_one_column_or_one_row():
    X, y = sparse_problem(60, 3, 0.5)
    column, row = X.toarray()[:, 0], X.toarray()[0]
    close(bl.mle(sparse.coo_array(column), y).coef, bl.mle(column, y).coef)
    close(bl.mle(X, y).predict(sparse.coo_array(row)), bl.mle(X, y).predict(row))


def test_a_missing_value_is_located():
    X, y = sparse_problem(60, 3, 1.0)
    X[7, 2] = np.nan
    with refused("Row 7 .* column x2"):
        bl.fit(X, y)


@pytest.mark.parametrize(
    "question", ["lasso", "update", "predictive", "loo", "check", "heavy_tails", "estimator"]
)
def test_tall_rows_are_never_dense_as_a_whole(question, monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 1)  # each thread holds one dense piece
    QUESTIONS[question](*sparse_problem(60, 3, 0.5))  # imports and compiling do not count
    X, y = sparse_problem(300_000, 100, 0.01)
    tracemalloc.start()
    try:
        QUESTIONS[question](X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * X.shape[0] * X.shape[1] / 2
