"""The memory that docs/limits.md gives for crossed levels, in dense matrices of those levels."""

import tracemalloc

import numpy as np
import pytest

import bayeslin as bl

LEVELS = 700


@pytest.mark.parametrize("formula", ["y ~ x | a + b", "y ~ x + (1 | a) + (1 | b)"])
def test_a_fit_and_its_predictions_hold_two_matrices(formula):
    rng, row = np.random.default_rng(0), np.arange(6 * LEVELS)
    a, b = rng.permutation(row) // 4, row % LEVELS
    y = rng.normal(size=len(row))[a] + rng.normal(size=LEVELS)[b] + rng.normal(size=len(row))
    data = {"y": y, "x": rng.normal(size=len(row)), "a": a, "b": b}
    few = {name: column[:200] % 7 for name, column in data.items()}
    bl.mle(formula, few).predict(few)  # this loads the compiled loops
    tracemalloc.start()
    try:
        bl.mle(formula, data).predict(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 1 < peak / (8 * LEVELS**2) < 2.4
