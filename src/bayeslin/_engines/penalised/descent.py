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


@compiled(fastmath=_VECTORISE)
def _subtract(target: Array, multiple: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] -= multiple * source[i]


@compiled
def _solve_lower(factor: Array, size: int, values: Array) -> None:
    """values ← R⁻ᵀ·values."""
    for i in range(size):
        values[i] /= factor[i, i]
        _subtract(values[i + 1 : size], values[i], factor[i, i + 1 : size])


@compiled(fastmath=_VECTORISE)
def _solve_upper(factor: Array, size: int, values: Array) -> None:
    """values ← R⁻¹·values."""
    for i in range(size - 1, -1, -1):
        row, known, total = factor[i, i + 1 : size], values[i + 1 : size], 0.0
        for j in range(len(row)):
            total += row[j] * known[j]
        values[i] = (values[i] - total) / factor[i, i]


@compiled
def _remove(factor: Array, size: int, position: int) -> None:
    """Delete a column of R, and restore the triangle by Givens rotations."""
    for i in range(size):
        row = factor[i, max(position, i - 1) : size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position, size - 1):
        upper, lower = factor[i, i : size - 1], factor[i + 1, i : size - 1]
        length = math.hypot(upper[0], lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]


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
                    support[later], downhill[later] = support[later + 1], downhill[later + 1]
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
        factor[size, size], support[size] = math.sqrt(max(pivot, DAMPING)), j
        size += 1
        u[j] = math.copysign(excess / curvature, correlation[j])
        _subtract(correlation, u[j], gram[j])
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
    downhill, scratch, violates = np.empty(m), np.empty(m), np.empty(m)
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
                    _subtract(correlation, u[support[i]], gram[support[i]])
                is_stale = False
            allowed, worst = tolerance, 0.0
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
