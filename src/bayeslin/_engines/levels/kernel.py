"""The compiled loops over the levels of the largest grouping, and of those that it is nested in.

A level's effects are u = Λv, with v standard normal. Each level has a block A of ZᵀZ, and a row of
links to later effects. Eliminating it adds no link that was not there, except between crossed
effects, which are held densely. `layout` is: for each level its grouping, and where its effects
start; for each effect its level; and for each level where its links start, and their effects.
"""

import math
from typing import TypeAlias

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array

Layout: TypeAlias = tuple[Array, Array, Array, Array, Array]
_Index: TypeAlias = int | np.int64  # a plain 0 would be compiled as a type of its own

_FAST = {"reassoc", "contract"}
_IN_ORDER = {"contract"}  # for sums so short that vectorising them would only slow the compiler
_BUFFER_LEVELS = 256


@compiled(fastmath=_FAST)
def whitened_grams(R: Array, B: Array, roots: Array, skip: int) -> tuple[Array, Array]:
    """For each Λ in `roots`: Σ BᵀV⁻¹B and ½ Σ log |V|, with V = I + RΛΛᵀRᵀ. Nothing is subtracted.

    `skip` is 1 where the intercept is flat, which takes away each level's first row.
    """
    levels, q, r = B.shape
    grams, half_logs = np.zeros((len(roots), r, r)), np.zeros(len(roots))
    rows = np.empty((min(levels, _BUFFER_LEVELS) * q, r))
    W, L = np.empty((q, q)), np.empty((q, q))
    for j in range(len(roots) if skip < q else 0):
        filled, product = 0, 1.0
        for g in range(levels):
            for a in range(skip, q):
                for c in range(q):
                    total = 0.0
                    for b in range(a, q):
                        total += R[g, a, b] * roots[j, b, c]
                    W[a, c] = total
                for b in range(skip, a + 1):
                    total = 0.0
                    for c in range(q):
                        total += W[a, c] * W[b, c]
                    for c in range(skip, b):
                        total -= L[a, c] * L[b, c]
                    L[a, b] = total / L[b, b] if b < a else math.sqrt(1 + max(total, 0.0))
                inverse = 1 / L[a, a]
                product = product * L[a, a]
                for c in range(r):
                    rows[filled, c] = B[g, a, c] * inverse
                for b in range(skip, a):
                    for c in range(r):
                        rows[filled, c] -= L[a, b] * inverse * rows[filled - a + b, c]
                filled += 1
                if product > 1e100:
                    half_logs[j] = half_logs[j] + math.log(product)
                    product = 1.0
            if filled + q > len(rows) or g == levels - 1:
                gram = np.dot(rows[:filled].T, rows[:filled])
                for a in range(r):
                    for c in range(r):
                        grams[j, a, c] += gram[a, c]
                filled = 0
        half_logs[j] += math.log(product)
    return grams, half_logs


@compiled(fastmath=_IN_ORDER)
def _whiten(
    F: Array, i: int, q: int, values: Array, top: _Index, begin: _Index, end: int, work: Array
) -> None:
    """In place, multiply by F[i] the q rows from `top`, in the columns from `begin` to `end`."""
    if q == 1:  # as it usually is
        for c in range(begin, end):
            values[top, c] *= F[i, 0, 0]
        return
    for c in range(begin, end):
        for b in range(q):
            work[b] = values[top + b, c]
        for a in range(q):
            total = 0.0
            for b in range(q):
                total += F[i, a, b] * work[b]
            values[top + a, c] = total


@compiled(fastmath=_IN_ORDER)
def eliminate_levels(
    layout: Layout, roots: Array, penalties: Array, A: Array, V: Array, B: Array, S: Array
) -> float:
    """In place, a block Cholesky factorisation. Returns ½ log det, less the first grouping's part.

    With LLᵀ = ΛᵀAΛ + diag(penalty), a level's A becomes F = L⁻¹Λᵀ. Its links V and its rows of
    B = Zᵀ[X y] are multiplied by F. The crossed effects' S and B become Schur complements.
    """
    kind, start, owner, first_link, linked = layout
    n_nested = start[-1]
    Q = A.shape[1]
    r = B.shape[1]
    half_log = 0.0
    L = np.empty((Q, Q))
    loaded = np.empty((Q, Q))
    work = np.empty(Q)
    for i in range(len(kind)):
        k = kind[i]
        first = start[i]
        q = start[i + 1] - first
        for a in range(q):
            for c in range(q):
                loaded[a, c] = 0.0
                for b in range(q):
                    loaded[a, c] += roots[k, b, a] * A[i, b, c]
        for a in range(q):
            for b in range(a + 1):
                total = penalties[k, a] if a == b else 0.0
                for c in range(q):
                    total += loaded[a, c] * roots[k, c, b]
                for c in range(b):
                    total -= L[a, c] * L[b, c]
                L[a, b] = (
                    total / L[b, b] if b < a else math.sqrt(max(total, penalties[k, a], 1e-300))
                )
            for c in range(q):
                total = roots[k, c, a]
                for b in range(a):
                    total -= L[a, b] * A[i, b, c]
                A[i, a, c] = total / L[a, a]
            if k != kind[0]:
                half_log += math.log(L[a, a])
        begin, end = first_link[i], first_link[i + 1]
        _whiten(A, i, q, B, first, np.int64(0), r, work)
        _whiten(A, i, q, V, np.int64(0), begin, end, work)
        for a in range(q):
            for e in range(begin, end):
                effect = linked[e]
                value = V[a, e]
                for c in range(r):
                    B[effect, c] -= value * B[first + a, c]
                if effect >= n_nested:
                    row = np.uint64(effect - n_nested)  # unsigned, it needs no test for being < 0
                    for f in range(np.uint64(e), np.uint64(end)):
                        S[row, np.uint64(linked[f] - n_nested)] -= value * V[a, f]
                    continue
                parent = owner[effect]
                place = effect - start[parent]
                later = linked[first_link[parent] : first_link[parent + 1]]
                for f in range(e - place, end):
                    if linked[f] < start[parent + 1]:
                        A[parent, place, linked[f] - start[parent]] -= value * V[a, f]
                    else:
                        V[place, first_link[parent] + _find(later, linked[f])] -= value * V[a, f]
    for a in range(len(S)):
        for b in range(a):
            S[a, b] = S[b, a]
    return half_log


@compiled
def _find(ordered: Array, value: int) -> int:
    low = 0
    high = len(ordered) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@compiled(fastmath=_IN_ORDER)
def back_substitute(layout: Layout, F: Array, V: Array, right: Array, solution: Array) -> None:
    """From the last level to the first, add Fᵀ(right − V·solution) to its rows of `solution`."""
    _, start, _, first_link, linked = layout
    rest = np.empty(right.shape[1])
    for i in range(len(start) - 2, -1, -1):
        first = start[i]
        q = start[i + 1] - first
        for a in range(q):
            for c in range(len(rest)):
                rest[c] = right[first + a, c]
            for e in range(first_link[i], first_link[i + 1]):
                for c in range(len(rest)):
                    rest[c] -= V[a, e] * solution[linked[e], c]
            for b in range(q):
                for c in range(len(rest)):
                    solution[first + b, c] += F[i, a, b] * rest[c]


@compiled(fastmath=_FAST)
def effect_variances(
    layout: Layout, F: Array, V: Array, crossed: Array, effects: Array, values: Array
) -> Array:
    """The variance of Σ values·u[effects] for each row, given the population's coefficients.

    `crossed` is the covariance of the crossed effects. Both it and the result are for σ = 1.
    """
    _, start, owner, first_link, linked = layout
    n_nested = start[-1]
    variances = np.zeros(len(effects))
    size = n_nested + len(crossed)
    load = np.zeros(size)
    is_listed = np.zeros(size, np.bool_)
    listed = np.empty(size, np.int64)
    for row in range(len(effects)):
        count, total = 0, 0.0
        for j in range(effects.shape[1]):
            effect = effects[row, j]
            load[effect] += values[row, j]
            if values[row, j] != 0 and not is_listed[effect]:
                is_listed[effect] = True
                listed[count] = effect
                count = count + 1
        while True:  # pass the earliest nested level's load on to the effects that it links to
            earliest = n_nested
            for j in range(count):
                earliest = min(earliest, listed[j])
            if earliest == n_nested:
                break
            i = owner[earliest]
            for a in range(start[i + 1] - start[i]):
                whitened = 0.0
                for b in range(start[i + 1] - start[i]):
                    whitened += F[i, a, b] * load[start[i] + b]
                total += whitened * whitened
                for e in range(first_link[i], first_link[i + 1]):
                    if not is_listed[linked[e]]:
                        is_listed[linked[e]] = True
                        listed[count] = linked[e]
                        count = count + 1
                    load[linked[e]] -= V[a, e] * whitened
            kept = 0
            for j in range(count):
                if listed[j] < start[i + 1]:
                    load[listed[j]], is_listed[listed[j]] = 0.0, False
                else:
                    listed[kept] = listed[j]
                    kept = kept + 1
            count = kept
        for j in range(count):
            covariances = crossed[listed[j] - n_nested]
            value = load[listed[j]]
            shared = covariances[listed[j] - n_nested] * value / 2
            for other in range(j + 1, count):
                shared += covariances[listed[other] - n_nested] * load[listed[other]]
            total += 2 * value * shared
            load[listed[j]], is_listed[listed[j]] = 0.0, False
        variances[row] = max(total, 0.0)
    return variances
