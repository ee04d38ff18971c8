"""Cross-validation from the folds' statistics, against refits to the rows."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNet, LassoCV, Ridge
from sklearn.model_selection import PredefinedSplit

import bayeslin as bl
from bayeslin._fit import folds as folds_module
from fixtures import make
from support import close, problem, refused, warns


def refits(X, y, labels, penalty, l1_ratio=1.0, standardize=False, intercept=True, c=None, w=None):
    """The held-out error and its standard error, by scikit-learn on each training set."""
    c = np.ones(len(y)) if c is None else c
    mass, errors, totals = c if w is None else c * w, [], []
    for label in np.unique(labels):
        train, Z = labels != label, X
        if standardize:
            centre = np.average(X[train], axis=0, weights=mass[train]) * intercept
            Z = X / np.sqrt(mass[train] @ (X[train] - centre) ** 2 / c[train].sum())
        own = penalty * c[train].sum() / c.sum()
        learner = Ridge(own, solver="svd")
        if l1_ratio:
            learner = ElasticNet(
                own / mass[train].sum(), l1_ratio=l1_ratio, tol=1e-14, max_iter=10**6
            )
        learner.set_params(fit_intercept=intercept).fit(Z[train], y[train], mass[train])
        errors.append(np.average((y - learner.predict(Z))[~train] ** 2, weights=mass[~train]))
        totals.append(mass[~train].sum())
    error = np.average(errors, weights=totals)
    return error, np.sqrt(np.average((errors - error) ** 2, weights=totals) / (len(errors) - 1))


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
@pytest.mark.parametrize(
    ("shape", "standardize", "intercept", "weighted"),
    [
        ((53, 6), False, True, False),
        ((53, 6), True, True, True),
        ((53, 6), True, False, True),
        ((22, 40), True, True, False),
    ],
)
def test_the_curve_equals_explicit_refits(shape, standardize, intercept, weighted, l1_ratio):
    (X, y), rng = problem(*shape), np.random.default_rng(1)
    labels = rng.integers(5, size=len(y))
    c, w = (rng.integers(4, size=len(y)), rng.uniform(1, 3, len(y))) if weighted else (None, None)
    options = {"standardize": standardize, "intercept": intercept, "counts": c, "weights": w}
    verb, options = (
        (bl.lasso, options | {"l1_ratio": l1_ratio}) if l1_ratio else (bl.ridge, options)
    )
    fit = verb(X, y, folds=labels, **options)
    for i in 0, 20, 55, 99:
        expected = refits(X, y, labels, fit.cv.penalties[i], l1_ratio, standardize, intercept, c, w)
        assert_allclose([fit.cv.error[i], fit.cv.stderr[i]], expected, rtol=1e-8)
    close(fit.coef, verb(X, y, penalty=fit.cv.best, **options).coef)


def test_the_choices_follow_the_curve_and_agree_with_scikit_learn():
    (X, y), labels = problem(60, 12), np.arange(60) % 6
    fit = bl.lasso(X, y, folds=labels)
    cv, least = fit.cv, np.argmin(fit.cv.error)
    peer = LassoCV(alphas=cv.penalties / 60, cv=PredefinedSplit(labels), tol=1e-12, max_iter=10**5)
    assert fit.penalty == cv.best == pytest.approx(60 * peer.fit(X, y).alpha_)
    close(cv.error, peer.mse_path_.mean(axis=1), 1e-8)
    within = cv.penalties[cv.error <= cv.error[least] + cv.stderr[least]]
    assert cv.one_se == within[0] > cv.best
    assert isinstance(cv, bl.CrossValidation)
    assert not cv.error.flags.writeable
    assert "6-fold cross-validation" in str(fit)
    assert f"{np.count_nonzero(fit.coef[1:])} of 12 are non-zero" in str(fit)


def test_as_many_folds_as_rows_leaves_one_out():
    X, y = problem(13, 3)
    cv = bl.ridge(X, y, folds=13).cv
    close(cv.error[50], refits(X, y, np.arange(13), cv.penalties[50], 0.0)[0])


@pytest.mark.parametrize("verb", [bl.lasso, bl.ridge])
def test_every_source_and_chunking_gives_the_same_curve(verb, tmp_path, monkeypatch):
    X, y = problem(200, 3)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y)
    table[:77].to_parquet(tmp_path / "0.parquet")
    table[77:].to_parquet(tmp_path / "1.parquet")
    expected = verb(X, y, folds=3).cv.error
    monkeypatch.setattr(folds_module, "_PIECE_VALUES", 1)
    models = [(X, y), (sparse.csr_array(X), y), (X + 1e3, y - 1e3), (table[list("abc")], y)]
    for model in *models, ("y ~ .", table), ("y ~ .", str(tmp_path / "*.parquet")):
        close(verb(*model, folds=3).cv.error, expected)
    assert not np.allclose(verb(X, y, folds=3, seed=1).cv.error, expected, rtol=1e-6)


def test_folds_may_be_a_column_and_rows_may_be_missing(frame):
    frame.loc[[3, 10], "a"] = np.nan
    fit, rows = bl.lasso("y ~ a + b", frame, folds="g"), frame.dropna()
    assert (fit.n, fit.n_dropped, fit.cv.n_folds) == (58, 2, 3)
    close(bl.lasso("y ~ a + b", frame, folds=frame.g).cv.error, fit.cv.error)
    X, y, labels = rows[["a", "b"]].to_numpy(), rows.y.to_numpy(), rows.g.to_numpy(str)
    close(fit.cv.error[40], refits(X, y, labels, fit.cv.penalties[40])[0])


@pytest.mark.parametrize("verb", [bl.lasso, bl.ridge])
def test_a_level_may_be_absent_from_a_training_set(verb, frame):
    assert np.isfinite(verb("y ~ a + g", frame, folds="g", standardize=True).cv.error).all()


@pytest.mark.parametrize("verb", [bl.lasso, bl.ridge])
def test_uneven_scales_are_reported_and_standardize_removes_them(verb):
    X, y = problem(40)
    units = np.array([1, 1e4, 1e-2])
    with warns("'x2'.*'x1'.*standardize=True"):
        verb(X * units, y)
    fit = verb(X * units, y * 1e100, standardize=True)
    close(fit.coef * np.append(1, units) / 1e100, verb(X, y, standardize=True).coef)
    assert np.isfinite(fit.cv.stderr).all()


def test_update_keeps_the_penalty_and_drops_the_curve():
    X, y = problem(60, 5)
    first = bl.lasso(X[:40], y[:40], l1_ratio=0.7)
    later, batch = first.update(X[40:], y[40:]), bl.lasso(X, y, penalty=first.penalty, l1_ratio=0.7)
    assert (later.penalty, later.cv, batch.cv) == (first.penalty, None, None)
    close(later.coef, batch.coef)


def test_the_curve_is_saved(frame, tmp_path):
    fit = bl.lasso("y ~ a + b + g", frame, l1_ratio=0.7, standardize=True)
    fit.save(tmp_path / "fit.npz")
    loaded = bl.load(tmp_path / "fit.npz")
    assert (str(loaded), repr(loaded.cv)) == (str(fit), repr(fit.cv))
    assert_array_equal(loaded.cv.stderr, fit.cv.stderr)
    close(loaded.update(frame).coef, fit.update(frame).coef)


def test_a_cross_validated_lasso_of_format_1_still_loads():
    loaded, (X, y) = bl.load(make.FOLDER / "v1" / "lasso-cv.npz"), make.DESIGNS["array"]
    close(loaded.cv.error[30], refits(X, y, make.FOLDS, loaded.cv.penalties[30])[0])
    close(
        loaded.predict(X),
        ElasticNet(loaded.penalty / 40, l1_ratio=1, tol=1e-14).fit(X, y).predict(X),
    )


@pytest.mark.parametrize(
    ("n", "options", "pattern"),
    [
        (6, {}, "too few rows for 10 folds"),
        (0, {}, "too few rows"),
        (12, {"weights": np.arange(12) % 2}, "too few rows"),
        (12, {"folds": 1}, "at least 2"),
        (12, {"folds": 2.5}, "whole number"),
        (12, {"folds": None}, "one label for each row"),
        (12, {"folds": ["a"] * 12}, "at least 2 folds"),
        (12, {"folds": [0, 1]}, "lengths differ"),
        (12, {"seed": -1}, "seed"),
    ],
)
def test_unusable_folds_are_refused(n, options, pattern):
    with refused(pattern):
        bl.lasso(*problem(n), **options)


def test_a_missing_value_in_an_array_is_located():
    X, y = problem()
    X[17, 2] = np.nan
    with refused("Row 17.*x2"):
        bl.lasso(X, y)


@pytest.mark.parametrize("verb", [bl.lasso, bl.ridge])
def test_statistics_have_no_folds(verb):
    with refused("penalty=.*Shrink"):
        verb(bl.sufficient_stats(*problem()))


def test_ridge_never_loads_the_compiler():
    code = (
        "import sys, numpy as np, bayeslin as bl; X = np.random.default_rng(0).normal(size=(40, "
        "3));"
        "bl.ridge(X[:, 1:], X[:, 0]); bl.ridge_path(X[:, 1:], X[:, 0]);"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
