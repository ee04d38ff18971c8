"""Long inputs, which are reduced block by block, against exact arithmetic."""

import tracemalloc

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayeslin as bl
from support import close, problem, refused, same_posterior, with_ones

ROWS = 150_001


def exact_fit(X, y, counts):
    """The slopes, their standard errors and the noise sd. Integers make the Gram matrix exact."""
    B = np.column_stack([np.ones_like(y), X, y])
    with mpmath.workdps(60):
        G = mpmath.matrix(((B.T * counts) @ B).tolist())
        k = G.rows - 1
        inverse = G[:k, :k] ** -1
        w = inverse * G[:k, k]
        variance = (G[k, k] - (G[k, :k] * w)[0]) / (int(counts.sum()) - k)
        slopes = [float(w[j]) for j in range(1, k)]
        stderr = [float(mpmath.sqrt(variance * inverse[j, j])) for j in range(1, k)]
        return slopes, stderr, float(mpmath.sqrt(variance))


@pytest.mark.parametrize("counted", [False, True], ids=["plain", "counts"])
@pytest.mark.parametrize("shape", ["independent", "collinear", "half collinear", "sorted", "tight"])
def test_long_inputs_keep_their_digits(shape, counted):
    """Cross-products would lose 12 digits on the collinear blocks and the tight fit."""
    rng = np.random.default_rng(0)
    X = rng.integers(-(10**6), 10**6, (ROWS, 4))
    rows = {"collinear": ROWS, "half collinear": ROWS // 2}.get(shape, 0)
    X[:rows, 1] = X[:rows, 0] + rng.integers(-2, 3, rows)
    if shape == "sorted":
        X[:, 2].sort()
        X[:, 3] = np.arange(ROWS) > ROWS - 50  # constant in every block but the last
    spread = 3 if shape in ("collinear", "tight") else 10**5
    y = X @ [2, -1, 1, -1] + rng.integers(-spread, spread, ROWS)
    counts = rng.integers(0, 3, ROWS) if counted else np.ones(ROWS, int)

    slopes, stderr, noise_sd = exact_fit(X, y, counts)
    fit = bl.mle(bl.sufficient_stats(X + 1e9, y - 1e9, counts=counts if counted else None))
    assert fit.n == counts.sum()
    assert_allclose(fit.coef[1:], slopes, rtol=1e-8)
    assert_allclose(fit.stderr[1:], stderr, rtol=1e-8)
    assert_allclose(fit.noise_sd, noise_sd, rtol=1e-8)


def test_many_columns():
    X, y = problem(3000, 300)
    close(bl.fit(X, y).coef, np.linalg.solve(with_ones(X).T @ with_ones(X), with_ones(X).T @ y))


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f8", "F"), ("f4", "C"), ("i2", "F")])
def test_the_matrix_is_not_copied(dtype, order):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (400_000, 40), dtype="i1").astype(dtype, order=order)
    y = rng.normal(size=len(X))
    tracemalloc.start()
    try:
        bl.sufficient_stats(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.size * 4  # half of a float64 copy


def test_inputs_are_left_alone():
    X, y = problem(20, 30)
    X_before, y_before = X.copy(), y.copy()
    stats = bl.sufficient_stats(X, y, weights=np.linspace(1, 2, 20))
    assert_array_equal(X, X_before)
    assert_array_equal(y, y_before)

    before = bl.fit(stats)
    X[:], y[:] = 0, 0
    same_posterior(bl.fit(stats), before)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("n", [10, 100_000])
def test_a_bad_value_is_found_in_any_block(n, value):
    X, y = problem(n, 3)
    X[-2, 2] = value
    with refused("x2"):
        bl.sufficient_stats(X, y)
    X[-2, 2], y[-2] = 0, value
    with refused():
        bl.sufficient_stats(X, y)
