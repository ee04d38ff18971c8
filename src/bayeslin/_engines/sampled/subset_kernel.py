"""The compiled loop that adds, drops and swaps columns, by Metropolis and Hastings.

The rows of A are the columns. The k that are in have uⱼ ~ N(0, σ²/λ), where λ = 1/τ². With
LLᵀ = AAᵀ + λI over those, t = L⁻¹Az and Q = z·z − t·t, integrating u out leaves the likelihood
λ^(k/2) / |L| · σ^−dof · exp(−Q/2σ²). Each move changes only the last row of L and of t.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array
from bayeslin._engines.sampled.gibbs_kernel import (
    JEFFREYS,
    KNOWN,
    draw_noise,
    solve_lower,
    solve_upper,
)

SWEEPS = 4  # for each draw; a sweep moves τ and σ once, and then the subset many times
MOST_TAU = 1e7  # an exact fit would take it to infinity


class Target(NamedTuple):
    A: Array
    z: Array
    squares: Array  # of each row of A
    products: Array  # Az
    dof: float
    absent: float  # π ~ Beta(1, absent)
    noise_kind: int
    noise_scale: float


@compiled(fastmath={"reassoc", "contract"})
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def _complete(
    L: Array, t: Array, row: Array, square: float, product: float, ridge: float
) -> tuple[float, float]:
    """Turn a column's cross-products into its row of L; return its diagonal, and its part of t."""
    solve_lower(L, row)
    pivot = math.sqrt(max(square - _dot(row, row), 1e-14 * square) + ridge)
    return pivot, (product - _dot(row, t)) / pivot


@compiled
def _factor(target: Target, chosen: Array, gram: Array, tau: float, L: Array, t: Array) -> float:
    """Fill L and t afresh. Q comes from the residuals, which keeps it accurate in a close fit."""
    k = len(chosen)
    ridge = 1 / tau**2
    for i, j in enumerate(chosen):
        for c in range(i):
            L[i, c] = gram[i, c]
        L[i, i], t[i] = _complete(L, t, L[i, :i], target.squares[j], target.products[j], ridge)
    u, residual = t[:k].copy(), target.z.copy()
    solve_upper(L, u)
    for i, j in enumerate(chosen):
        column = target.A[j]
        weight = u[i]
        for c in range(len(residual)):
            residual[c] -= weight * column[c]
    return _dot(residual, residual) + ridge * _dot(u, u)


@compiled
def _log_fit(Q: float, dof: float, sd: float) -> float:
    """An sd of 0 stands for one that is integrated out, under p(σ) ∝ 1/σ."""
    return -Q / (2 * sd * sd) if sd else -dof / 2 * math.log(Q)


@compiled
def _move_tau(
    rng: Generator, target: Target, chosen: Array, tau: float, sd: float, L: Array, t: Array
) -> tuple[float, float]:
    """The next τ and its Q. L and t are left as they are at that τ."""
    k = len(chosen)
    gram = np.empty((k, k))
    for i in range(k):
        for c in range(i):
            gram[i, c] = _dot(target.A[chosen[i]], target.A[chosen[c]])
    moved = tau * math.exp(3 * rng.standard_normal() / math.sqrt(k + 1))
    gain = Q = 0.0
    for value, sign in ((tau, -1), (moved, 1)):
        Q = _factor(target, chosen, gram, value, L, t)
        density = _log_fit(Q, target.dof, sd) + math.log(value / (1 + value**2))
        for i in range(k):
            density -= math.log(L[i, i] * value)
        gain += sign * density
    if moved < MOST_TAU and gain > -rng.standard_exponential():
        return moved, Q
    return tau, _factor(target, chosen, gram, tau, L, t)


@compiled
def _put_last(L: Array, t: Array, members: Array, first: int, k: int) -> None:
    """Exchange neighbours, and restore the triangle after each by a Givens rotation."""
    for i in range(first, k - 1):
        members[i], members[i + 1] = members[i + 1], members[i]
        L[i, i + 1] = 0
        for c in range(i + 2):
            L[i, c], L[i + 1, c] = L[i + 1, c], L[i, c]
        length = math.sqrt(L[i, i] ** 2 + L[i, i + 1] ** 2)
        cos, sin = L[i, i] / length, L[i, i + 1] / length
        for r in range(i, k):  # a reflection, so that the diagonal stays positive
            L[r, i], L[r, i + 1] = (
                cos * L[r, i] + sin * L[r, i + 1],
                sin * L[r, i] - cos * L[r, i + 1],
            )
        t[i], t[i + 1] = cos * t[i] + sin * t[i + 1], sin * t[i] - cos * t[i + 1]


@compiled
def advance(
    rng: Generator,
    target: Target,
    proposal: tuple[Array, Array, int],
    state: tuple[Array, float, float],
    visits: Array,
) -> tuple[tuple[Array, float, float], Array]:
    """The next state, which is the subset, τ and σ; and a draw of its u.

    `proposal` has each column's chance of being offered, their running sum, and the moves in a
    sweep. `visits` gains, for each column, the number of moves after which it was in.
    """
    (chances, cumulative, moves), (chosen, tau, sd) = proposal, state
    d = len(chances)
    k = len(chosen)
    dof = target.dof
    room = min(d, k + SWEEPS * moves)
    L = np.empty((room, room))
    t = np.empty(room)
    row = np.empty(room)
    members = np.empty(room, np.int64)
    for i in range(k):
        members[i] = chosen[i]
    is_integrated = target.noise_kind == JEFFREYS
    Q = 0.0
    for _ in range(SWEEPS):
        given = 0.0 if is_integrated else sd
        tau, Q = _move_tau(rng, target, members[:k], tau, given, L, t)
        for _ in range(moves):
            kind = rng.random()
            adds, drops = kind < 2 / 3, kind > 1 / 3  # both make a swap
            j = min(int(np.searchsorted(cumulative, rng.random())), d - 1) if adds else -1
            is_possible = k > 0 or not drops
            for i in range(k):
                visits[members[i]] += 1
                is_possible &= members[i] != j
            if not is_possible:
                continue
            rest = k - drops
            moved_Q = Q
            odds = 1.0
            pivot = 0.0
            part = 0.0
            if drops:
                _put_last(L, t, members, int(k * rng.random()), k)
                moved_Q += t[rest] ** 2
                odds *= L[rest, rest] * tau * chances[members[rest]]
            if adds:
                for i in range(rest):
                    row[i] = _dot(target.A[j], target.A[members[i]])
                square = target.squares[j]
                product = target.products[j]
                pivot, part = _complete(L, t, row[:rest], square, product, 1 / tau**2)
                moved_Q = max(moved_Q - part**2, 1e-14 * moved_Q)
                odds /= pivot * tau * chances[j]
            if adds != drops:  # the prior odds' rest + 1 cancels with the choice of one to drop
                odds *= (d - rest - 1 + target.absent) ** (1.0 if drops else -1.0)
            gain = math.log(odds) + _log_fit(moved_Q, dof, given) - _log_fit(Q, dof, given)
            if gain > -rng.standard_exponential():
                k = rest + adds
                Q = moved_Q
                if adds:
                    for i in range(rest):
                        L[rest, i] = row[i]
                    members[rest] = j
                    L[rest, rest] = pivot
                    t[rest] = part
        if target.noise_kind != KNOWN:
            sd = draw_noise(rng, sd, dof, Q, target.noise_kind, target.noise_scale)
    u = t[:k].copy()
    for i in range(k):
        u[i] += sd * rng.standard_normal()
    solve_upper(L, u)
    return (members[:k].copy(), tau, sd), u
