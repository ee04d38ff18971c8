"""Any chunking, order or merge equals the batch fit."""

import functools
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayeslin as bl
from support import SIX, close, priors, problem, problems, refused, same_posterior, seeds


def test_one_row_at_a_time_far_from_the_origin():
    X, y = SIX["x"][:, None] + 1000, SIX["y"]
    rows = [bl.sufficient_stats(X[[i]], y[[i]]) for i in range(6)]
    close(bl.mle(functools.reduce(operator.add, rows)).coef[1], 36 / 35, 1e-12)


@given(problems, priors, seeds, st.integers(2, 12), st.booleans())
def test_any_chunks_merge_to_the_batch_fit(data, prior, seed, chunks, intercept):
    (X, y), rng = data, np.random.default_rng(seed)
    counts, weights = rng.uniform(1, 3, (2, len(y)))
    cuts = np.sort(rng.integers(0, len(y) + 1, chunks - 1))  # some chunks are empty
    parts = [
        bl.sufficient_stats(X[i], y[i], counts=counts[i], weights=weights[i], intercept=intercept)
        for i in np.split(rng.permutation(len(y)), cuts)
    ]
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))) + parts.pop(rng.integers(len(parts))))
    batch = bl.fit(X, y, prior=prior, counts=counts, weights=weights, intercept=intercept)
    same_posterior(bl.fit(parts[0], prior=prior), batch)


@pytest.mark.parametrize("n", [12, 20, 21, 22, 40])
def test_wide_parts_merge_to_a_wide_or_a_tall_whole(n):
    X, y = problem(n, 20)
    merged = bl.sufficient_stats(X[:7], y[:7]) + bl.sufficient_stats(X[7:], y[7:])
    same_posterior(bl.fit(merged, prior=bl.Shrink()), bl.fit(X, y, prior=bl.Shrink()), 1e-7)


def test_means_do_not_drift_over_many_merges():
    X, y = problem(1000, 2)
    X = np.round(X * 64) / 64  # so that adding the origin is exact
    rows = (bl.sufficient_stats(X[[i]] + 1.7e9, y[[i]]) for i in range(len(y)))
    close(bl.mle(functools.reduce(operator.add, rows)).coef[1:], bl.mle(X, y).coef[1:], 1e-11)


def test_merging_leaves_its_operands_alone():
    X, y = problem()
    stats = bl.sufficient_stats(X, y)
    assert (stats + stats).n == 60
    assert list(stats.names) == ["Intercept", "x0", "x1", "x2"]
    same_posterior(bl.fit(stats), bl.fit(X, y))


def test_different_designs_do_not_merge():
    X, y = problem()
    for other in (bl.sufficient_stats(X[:, :2], y), bl.sufficient_stats(X, y, intercept=False)):
        with refused():
            bl.sufficient_stats(X, y) + other
