"""SciPy's sparse containers give the dense answers, and tall ones stay sparse."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import bayeslin as bl
from bayeslin._base import limits, threads
from bayeslin._engines.sparse import penalised
from bayeslin._fit import cross_validation
from bayeslin._stats.sparse import SparseMoments
from bayeslin.sklearn import BayesianRegressor
from support import close, may_warn, refused, same_posterior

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
    monkeypatch.setattr(limits, "SHELF_BYTES", limits.SHELF_BYTES // 2)
    X, y = sparse_problem(150_000, 100, 0.01)
    tracemalloc.start()
    try:
        QUESTIONS[question](X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * X.shape[0] * X.shape[1] / 2


def awkward(n, d):
    """Wide enough to stay sparse; with an empty column, a constant one and one far from zero."""
    X, y = sparse_problem(n, d, 0.04)
    X = X.tolil()
    X[:, 3], X[:, 5], X[:, 6] = 1e6 + np.cos(np.arange(n))[:, None], 0, 7.1
    return X.tocsr(), y, np.resize([1, 0, 2.5, 0.5], n)


SHAPES = (70, 300), (500, 260)


@pytest.fixture(params=["decomposed", "iterated"])
def solver(request, monkeypatch):
    monkeypatch.setattr(cross_validation, "_SMALL_FACTOR", 0)
    monkeypatch.setattr(penalised, "_EXACT_SIDE", 0 if request.param == "iterated" else 2000)
    return request.param


@may_warn
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options", [{}, {"standardize": True}, {"intercept": False, "standardize": True}], ids=str
)
def test_penalties_on_rows_that_stay_sparse(shape, options, solver):
    X, y, w = awkward(*shape)
    for verb, more in (bl.ridge, {}), (bl.lasso, {}), (bl.lasso, {"l1_ratio": 0.5}):
        own, dense = (
            verb(v, y, penalty=1.5, weights=w, **options, **more) for v in (X, X.toarray())
        )
        assert own._stats._moments.is_sparse
        close(own.predict(X[w > 0]), dense.predict(X[w > 0].toarray()), 1e-6)
        if verb is bl.ridge or more:  # the lasso may share a slope out between repeated columns
            close(own.coef[1:], dense.coef[1:], 1e-6, scale=dense.coef[1:].std())
            close(own.noise_sd, dense.noise_sd, 0.03 if solver == "iterated" else 1e-6)
    penalties = [3, 0.3, 30]
    for path in bl.ridge_path, bl.lasso_path:
        own, dense = (path(v, y, penalties=penalties, **options).coefs for v in (X, X.toarray()))
        close(X @ own[:, -shape[1] :].T, X @ dense[:, -shape[1] :].T, 1e-6)


@pytest.mark.parametrize("verb", [bl.ridge, bl.lasso])
def test_cross_validation_on_rows_that_stay_sparse(verb, solver):
    X, y = sparse_problem(400, 300, 0.04)
    own, folds = verb(X, y, folds=np.arange(400) % 2), np.arange(400) % 2
    for i in 30, 60:
        penalty, errors = own.cv.penalties[i] / 2, []
        for fold in 0, 1:
            refit = verb(X[folds != fold].toarray(), y[folds != fold], penalty=penalty)
            errors.append(np.mean((refit.predict(X[folds == fold]) - y[folds == fold]) ** 2))
        close(own.cv.error[i], np.mean(errors), 1e-6)


@may_warn
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options", [{"prior": bl.Shrink()}, {"prior": bl.Normal(0.1, 2), "noise": 1}], ids=str
)
def test_the_posterior_of_rows_that_stay_sparse(shape, options, monkeypatch):
    X, y, w = awkward(*shape)
    dense, new = bl.fit(X.toarray(), y, weights=w, **options), X[:6].toarray()
    new[0, 5], new[1:, 10] = 1, 0.7
    monkeypatch.setattr(SparseMoments, "factor", None)  # it must never be needed

    own = bl.fit(X, y, weights=w, **options)
    same_posterior(own, dense, 1e-7)
    close(own.interval()[1:], dense.interval()[1:], 1e-7)
    close(own.predictive(sparse.csr_array(new)).interval(), dense.predictive(new).interval(), 1e-7)
    close(own.predict(sparse.csr_array(new[1:])), dense.predict(new[1:]), 1e-7)
    close(own.sample(4000, 0)[:, 1:5].std(axis=0), dense.sd[1:5], 0.06)
    close(*(bl.loo(fit, X, y, weights=w).logpdf for fit in (own, dense)), 1e-6)
    assert str(own) == str(dense)


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_that_stay_sparse_save_and_update(shape, tmp_path):
    X, y = sparse_problem(*shape, 0.09)
    counts = np.where(np.arange(len(y)) < 40, 0.5, 1)
    for verb, options in (
        (bl.ridge, {"penalty": 1}),
        (bl.fit, {"prior": bl.Normal(0, 1), "noise": 1}),
    ):
        verb(X[:40], y[:40], **options).save(tmp_path / "model.npz")
        assert (tmp_path / "model.npz").stat().st_size < 8 * 40 * shape[1] / 2
        model = bl.load(tmp_path / "model.npz").update(X[40:-3], y[40:-3], discount=0.5)
        model = model.update(X[-3:-1].toarray(), y[-3:-1]).update(X[-1:].toarray()[0], y[-1])
        assert model._stats._moments.is_sparse
        close(model.coef, verb(X.toarray(), y, counts=counts, **options).coef, 1e-7)


@may_warn
@pytest.mark.parametrize("repeats", [False, True])
def test_other_engines_get_the_dense_factor(repeats):
    X, y, w = awkward(900, 260)
    X = sparse.hstack([X, X[:, :1]], "csr") if repeats else X
    close(bl.mle(X, y, counts=w).stderr, bl.mle(X.toarray(), y, counts=w).stderr, 1e-7)


def test_sparse_rows_far_past_the_dense_limit():
    X, y = sparse_problem(20_001, 30_000, 1e-4)
    residual = y - (fit := bl.ridge(X, y, penalty=1)).predict(X)
    close(X.T @ residual, fit.coef[1:], 1e-8, scale=fit.coef[1:].std())
    residual = y - (fit := bl.lasso(X, y, penalty=2)).predict(X)
    assert np.abs(X.T @ residual).max() == pytest.approx(2)
    close((X.T @ residual)[fit.coef[1:] != 0], 2 * np.sign(fit.coef[1:][fit.coef[1:] != 0]), 1e-7)
    with refused("at most 20,000"):
        bl.fit(X, y, prior=bl.Normal(0, 1), noise=1)
    X.data[0] = np.inf
    with refused("Row .* has inf"):
        bl.ridge(X, y, penalty=1)
