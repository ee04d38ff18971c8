"""With no prior given, `fit` shrinks only where the distinct rows are too few for the columns."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from support import close, may_warn, problem, same_posterior, warns


@may_warn
@pytest.mark.parametrize("shape", [(10, 30), (20, 25), (10, 10)], ids=str)
@pytest.mark.parametrize("copies", [2, 8])
def test_repeated_rows_fit_as_their_counts_do(shape, copies):
    X, y = problem(*shape)
    repeated = bl.fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    counted = bl.fit(X, y, counts=np.full(len(y), copies))
    close(repeated.coef, counted.coef, 1e-7)
    assert "Shrink() was chosen" in str(repeated)


@pytest.mark.parametrize("is_whole", [False, True], ids=["measurements", "genotypes"])
def test_replicates_of_wide_rows_are_shrunk_by_every_way_in(is_whole, tmp_path):
    rng = np.random.default_rng(0)
    X = np.tile(rng.integers(3, size=(12, 20)) if is_whole else rng.normal(size=(12, 20)), (5, 1))
    y = X[:, 0] + rng.normal(size=60)
    expected = bl.fit(X, y, prior=bl.Shrink())
    bl.fit(X, y).save(tmp_path / "model.npz")
    same_posterior(bl.load(tmp_path / "model.npz"), expected)
    same_posterior(bl.fit(bl.sufficient_stats(X, y)), expected)
    same_posterior(bl.fit(X[:12], y[:12]).update(X[12:], y[12:]), expected)


def test_replicates_may_differ_in_a_column():
    X, y = problem(10, 30)
    replicates = np.column_stack([np.tile(X, (5, 1)), np.arange(50) // 10])
    assert np.isfinite(bl.fit(replicates, np.tile(y, 5) + np.sin(np.arange(50) ** 2)).coef).all()


def tall_tables():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 200))
    g, h = rng.integers(6, size=200), rng.integers(3, size=200)
    dummies = np.column_stack([g[:, None] == np.arange(6), h[:, None] == np.arange(3)])
    yield pytest.param(np.column_stack([a, 2 * a, 3 * a]), id="multiples")
    yield pytest.param(np.column_stack([a, b, a + b]), id="a sum")
    yield pytest.param(np.column_stack([a, b, a + b, a - b]), id="a sum and a change")
    yield pytest.param(rng.dirichlet(np.ones(5), 200), id="shares")
    yield pytest.param(dummies, id="full sets of dummies")
    yield pytest.param(np.column_stack([a, dummies[:, 1:6], g, g**2]), id="traits of levels")


@pytest.mark.parametrize("X", list(tall_tables()))
def test_columns_that_repeat_each_other_stay_flat(X):
    y = np.random.default_rng(1).normal(size=200)
    with warns("No estimate for"):
        assert "flat on every coefficient" in str(bl.fit(X.astype(float), y))


@pytest.mark.parametrize(
    "filled", ["ay az bx by bz cx cy cz", "az bx by bz cx cy cz", "ay bx bz cx cy"]
)
def test_empty_cells_stay_flat(filled):
    cells = pd.DataFrame([tuple(cell) for cell in filled.split()] * 5, columns=["g", "h"])
    cells["y"] = np.random.default_rng(0).normal(size=len(cells))
    with warns("No estimate for"):
        assert "flat on every coefficient" in str(bl.fit("y ~ g * h", cells))
