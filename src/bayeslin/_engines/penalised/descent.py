"""The compiled lasso solver, on the cross-products of a working set of unit-length columns.

It minimises ½uᵀ(G + diag(ridge))u − cᵀu + λ Σ costⱼ|uⱼ|. Each round has two steps, and both lower
the objective: coordinate descent brings in the columns that violate optimality, and an exact
solve finds the minimum on the support. The support's Cholesky factor is updated, not recomputed.
"""

import math

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.values import EPS, Array

# Added to the factor's diagonal, never to the objective. Dependent columns then have a factor too,
# whose step runs along their null direction until one of them reaches zero.
DAMPING = 1e-13
_DEPENDENT = 1e-10  # a squared pivot below this adds no new direction
_MOST_REFINEMENTS = 100
_VECTORISE = {"reassoc", "contract"}


# The loops below count with unsigned integers. Those need no test for a negative index, so they are
# vectorised, with no slice to make for each row.
_ONE = np.uint64(1)


@compiled(fastmath=_VECTORISE)
def _subtract_row(target: Array, multiple: float, matrix: Array, row: int) -> None:
    for j in range(len(target)):
        target[j] -= multiple * matrix[row, j]


@compiled(fastmath=_VECTORISE)
def _solve_lower(factor: Array, size: int, values: Array) -> None:
    """values ← R⁻ᵀ·values."""
    end = np.uint64(size)
    for i in range(end):
        values[i] = known = values[i] / factor[i, i]
        for j in range(i + _ONE, end):
            values[j] -= known * factor[i, j]


@compiled(fastmath=_VECTORISE)
def _solve_upper(factor: Array, size: int, values: Array) -> None:
    """values ← R⁻¹·values."""
    end = np.uint64(size)
    for done in range(end):
        i = end - _ONE - done
        total = 0.0
        for j in range(i + _ONE, end):
            total += factor[i, j] * values[j]
        values[i] = (values[i] - total) / factor[i, i]


@compiled
def _remove(factor: Array, size: int, position: int) -> None:
    """Delete a column of R, and restore the triangle by Givens rotations."""
    last = np.uint64(size - 1)
    for i in range(size):
        for j in range(np.uint64(position if i <= position else i - 1), last):
            factor[i, j] = factor[i, j + _ONE]
    for i in range(np.uint64(position), last):
        below = i + _ONE
        length = math.hypot(factor[i, i], factor[below, i])
        cos, sin = factor[i, i] / length, factor[below, i] / length
        for j in range(i, last):
            upper, lower = factor[i, j], factor[below, j]
            factor[i, j] = cos * upper + sin * lower
            factor[below, j] = cos * lower - sin * upper


@compiled
def _solve_support(
    factor: Array, support: Array, size: int, u: Array, downhill: Array, step: Array
) -> int:
    """Move u to the minimum for its signs, dropping each coefficient that reaches zero on the way.

    `downhill` is minus the objective's gradient, by position in the support. Returns the new size.
    """
    while size:
        for i in range(size):
            step[i] = downhill[i]
        _solve_lower(factor, size, step)
        _solve_upper(factor, size, step)
        share = 1.0
        for i in range(size):
            if step[i] * u[support[i]] < 0:
                share = min(share, -u[support[i]] / step[i])
        for i in range(size - 1, -1, -1):
            j = support[i]
            before = u[j]
            u[j] += share * step[i]
            downhill[i] *= 1 - share
            if u[j] / before <= 4 * EPS:
                u[j] = 0.0
                _remove(factor, size, i)
                size -= 1
                for later in range(i, size):
                    support[later] = support[later + 1]
                    downhill[later] = downhill[later + 1]
        if share == 1:
            break
    return size


@compiled
def _sweep(
    gram: Array,
    ridge: Array,
    threshold: Array,
    violates: Array,
    factor: Array,
    support: Array,
    size: int,
    u: Array,
    correlation: Array,
    column: Array,
) -> int:
    """One pass of coordinate descent over the violators, which join the support and its factor."""
    first = size
    for j in range(len(u)):
        excess = abs(correlation[j]) - threshold[j]
        if not violates[j] or excess <= 0:
            continue
        curvature = gram[j, j] + ridge[j]
        for i in range(size):
            column[i] = gram[j, support[i]]
        _solve_lower(factor, size, column)
        pivot = curvature + DAMPING
        for i in range(size):
            pivot -= column[i] * column[i]
        if pivot < _DEPENDENT and size > first:
            continue  # it may only repeat a column that has just come in
        for i in range(size):
            factor[i, size] = column[i]
        factor[size, size] = math.sqrt(max(pivot, DAMPING))
        support[size] = j
        size += 1
        u[j] = math.copysign(excess / curvature, correlation[j])
        _subtract_row(correlation, u[j], gram, j)
    return size


@compiled
def descend(
    gram: Array,
    products: Array,
    cost: Array,
    ridge: Array,
    penalties: Array,
    tolerance: float,
    factor: Array,
    support: Array,
    size: int,
    u: Array,
    path: Array,
) -> None:
    """Fill a row of `path` for each penalty, each started from the last, and the first from u.

    u is non-zero at `support[:size]`, whose damped upper Cholesky factor is in `factor`. `gram`
    may be larger than u needs. The caller checks the result.
    """
    m = len(u)
    correlation, threshold = np.empty(m), np.empty(m)  # c − Gu, and λ·cost
    downhill = np.empty(m)
    scratch = np.empty(m)
    violates = np.empty(m)
    is_stale = True
    for row in range(len(penalties)):
        for j in range(m):
            threshold[j] = penalties[row] * cost[j]
        refinements = 0
        for attempt in range(1000 + 20 * m):
            if is_stale:
                for j in range(m):
                    correlation[j] = products[j]
                for i in range(size):
                    _subtract_row(correlation, u[support[i]], gram, support[i])
                is_stale = False
            allowed = tolerance
            worst = 0.0
            for i in range(size):
                j = support[i]
                pull = ridge[j] * u[j] + math.copysign(threshold[j], u[j])
                allowed += 4 * EPS * abs(u[j])
                worst = max(worst, abs(correlation[j] - pull))
            before = size
            if attempt or not size:  # at a new penalty, the old support moves first
                for j in range(m):
                    excess = abs(correlation[j]) - threshold[j]
                    violates[j] = u[j] == 0 and excess > allowed + 2 * worst
                size = _sweep(
                    gram, ridge, threshold, violates, factor, support, size, u, correlation, scratch
                )
                if size == before:
                    refinements += 1
                    if worst <= allowed or refinements > _MOST_REFINEMENTS:
                        break
                else:
                    refinements = 0
            for i in range(size):
                j = support[i]
                downhill[i] = correlation[j] - ridge[j] * u[j] - math.copysign(threshold[j], u[j])
            size = _solve_support(factor, support, size, u, downhill, scratch)
            is_stale = True
        for j in range(m):
            path[row, j] = u[j]
