"""The compiled loop of the block Gibbs sampler.

The model is ‖b − Au‖² + rss for the residual sum of squares, and uⱼ ~ N(0, σ²gⱼ). For a prior that
learns its scale, gⱼ = τ²·localⱼ; for one that is stated, gⱼ = localⱼ/σ². Given g, the whole of u is
drawn at once. Before that, τ and σ move with u integrated out, which is what makes the chain mix
when there are more columns than rows (Johndrow, Orenstein and Bhattacharya 2020).
"""

import math

import numpy as np
from numpy.random import Generator

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array

# Kinds of column. A kind that learns is also its place among a chain's scales, as is NOISE.
SHRINK, HORSESHOE, LASSO, NOISE, NORMAL, LAPLACE = range(6)
# Priors on σ.
KNOWN, JEFFREYS, UNIFORM, HALF_NORMAL, HALF_CAUCHY = range(5)

_CHOLESKY_LIMIT = 1e9  # the condition number up to which cross-products are accurate enough
_VECTORISE = {"reassoc", "contract"}


@compiled
def _log_noise_prior(sd: float, kind: int, scale: float) -> float:
    """As a density of log σ."""
    if kind == HALF_NORMAL:
        return math.log(sd) - 0.5 * (sd / scale) ** 2
    if kind == HALF_CAUCHY:
        return math.log(sd) - math.log1p((sd / scale) ** 2)
    return math.log(sd) if kind == UNIFORM else 0.0


@compiled
def _log_noise(sd: float, dof: float, Q: float, kind: int, scale: float) -> float:
    return _log_noise_prior(sd, kind, scale) - dof * math.log(sd) - Q / (2 * sd * sd)


@compiled
def draw_noise(rng: Generator, sd: float, dof: float, Q: float, kind: int, scale: float) -> float:
    """From σ^−dof · exp(−Q/2σ²) · prior: exactly if that is a Gamma, else by Neal's slice."""
    if kind == JEFFREYS:
        return math.sqrt(Q / (2 * rng.standard_gamma(dof / 2)))
    floor = _log_noise(sd, dof, Q, kind, scale) - rng.standard_exponential()
    width = 2 / math.sqrt(dof + 1)
    low = -width * rng.random()
    high = low + width
    left = int(1000 * rng.random())
    right = 999 - left
    while left and _log_noise(sd * math.exp(low), dof, Q, kind, scale) > floor:
        low = low - width
        left = left - 1
    while right and _log_noise(sd * math.exp(high), dof, Q, kind, scale) > floor:
        high = high + width
        right = right - 1
    for _ in range(200):
        step = low + (high - low) * rng.random()
        if _log_noise(sd * math.exp(step), dof, Q, kind, scale) >= floor:
            return sd * math.exp(step)
        low, high = (step, high) if step < 0 else (low, step)
    return sd


@compiled
def _draw_laplace_variance(rng: Generator, size: float) -> float:
    """The Gaussian variance behind a standard Laplace value; its inverse is inverse Gaussian."""
    half = rng.standard_normal() ** 2 / 2
    root = size + half + math.sqrt(half * (half + 2 * size))
    return root if rng.random() * (root + size) < root else size * size / root


@compiled
def _draw_lasso_rate(rng: Generator, power: float, linear: float, rate: float) -> float:
    """From ℓ^(power − 1) · exp(−linear·ℓ − rate·ℓ²), by rejection under a tangent Gamma."""
    touch = 2 * power / (linear + math.sqrt(linear * linear + 8 * rate * power))
    for _ in range(1000):
        value = rng.standard_gamma(power) * touch / power
        if rng.standard_exponential() > rate * (value - touch) ** 2:
            break
    return value


@compiled
def _draw_cauchy_square(rng: Generator, current: float, count: float, squares: float) -> float:
    """A half-Cauchy scale's square, given `count` values of that variance (Makalic and Schmidt)."""
    return (rng.standard_exponential() / (1 + 1 / current) + squares / 2) / rng.standard_gamma(
        (count + 1) / 2
    )


@compiled(fastmath=_VECTORISE)
def solve_lower(L: Array, x: Array) -> None:
    """x ← L⁻¹x."""
    for i in range(len(x)):
        total = 0.0
        for j in range(i):
            total += L[i, j] * x[j]
        x[i] = (x[i] - total) / L[i, i]


@compiled(fastmath=_VECTORISE)
def solve_upper(L: Array, x: Array) -> None:
    """x ← L⁻ᵀx."""
    for i in range(len(x) - 1, -1, -1):
        x[i] /= L[i, i]
        for j in range(i):
            x[j] -= L[i, j] * x[i]


@compiled(fastmath=_VECTORISE)
def _misfit(A: Array, b: Array, root: Array, t: Array) -> Array:
    """b − A·diag(root)·t. Numba's own products of vectors take seconds to compile."""
    misfit = np.empty(len(b))
    for i in range(len(b)):
        total = 0.0
        for j in range(len(t)):
            total += A[i, j] * root[j] * t[j]
        misfit[i] = b[i] - total
    return misfit


@compiled(fastmath=_VECTORISE)
def _pull(A: Array, root: Array, values: Array) -> Array:
    """diag(root)·Aᵀ·values."""
    pull = np.empty(len(root))
    for j in range(len(root)):
        pull[j] = 0.0
    for i in range(len(values)):
        for j in range(len(root)):
            pull[j] += values[i] * A[i, j] * root[j]
    return pull


@compiled(fastmath=_VECTORISE)
def _squares(values: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * values[i]
    return total


@compiled
def _factor_by_rotations(A: Array, root: Array, is_tall: bool) -> Array:
    """As `_factor`, but with no cross-products: the rows of B, or of Bᵀ, are rotated into I."""
    rank, d = A.shape
    size, n_rows = (d, rank) if is_tall else (rank, d)
    L, row = np.empty((size, size)), np.empty(size)
    for a in range(size):
        for c in range(size):
            L[a, c] = a == c
    for i in range(n_rows):
        for a in range(size):
            row[a] = A[i, a] * root[a] if is_tall else A[a, i] * root[i]
        for a in range(size):
            length = math.sqrt(L[a, a] ** 2 + row[a] ** 2)
            cos = L[a, a] / length
            sin = row[a] / length
            kept = L[a, a:]
            rest = row[a:]
            for c in range(len(rest)):
                kept[c], rest[c] = cos * kept[c] + sin * rest[c], cos * rest[c] - sin * kept[c]
    for a in range(size):  # the rows of Lᵀ were built, since those are contiguous
        for c in range(a):
            L[a, c] = L[c, a]
            L[c, a] = 0.0
    return L


@compiled(inline="always")
def _factor(A: Array, gram: Array, condition: float, root: Array) -> Array:
    """Lower L with LLᵀ = I + BᵀB, for B = A·diag(root). With no `gram`, LLᵀ = I + BBᵀ."""
    rank, d = A.shape
    size = d if len(gram) else rank
    M = np.empty((size, size))
    if len(gram):
        for i in range(d):
            for j in range(d):
                M[i, j] = root[i] * gram[i, j] * root[j]
    else:
        B = np.empty((rank, d))
        for i in range(rank):
            for j in range(d):
                B[i, j] = A[i, j] * root[j]
        np.dot(B, B.T, M)
    largest = 0.0
    for i in range(size):
        M[i, i] += 1
        largest = max(largest, M[i, i])
    if min(largest, condition) >= _CHOLESKY_LIMIT:
        return _factor_by_rotations(A, root, len(gram) > 0)
    return np.ascontiguousarray(np.linalg.cholesky(M))


@compiled
def _marginal(
    A: Array, b: Array, gram: Array, condition: float, root: Array
) -> tuple[Array, float, float]:
    """L, log |L|, and Q: the least value of ‖b − Bt‖² + ‖t‖²."""
    L = _factor(A, gram, condition, root)
    t = _pull(A, root, b) if len(gram) else b.copy()
    solve_lower(L, t)
    Q = 0.0
    if len(gram):
        solve_upper(L, t)
        Q = _squares(_misfit(A, b, root, t))
    log_determinant = 0.0
    for i in range(len(L)):
        log_determinant += math.log(abs(L[i, i]))
    return L, log_determinant, Q + _squares(t)


@compiled
def _draw_block(
    rng: Generator, A: Array, b: Array, L: Array, is_tall: bool, root: Array, sd: float
) -> Array:
    """u/√g given the scales. For wide data, by Bhattacharya, Chakraborty and Mallick (2016)."""
    noise = np.empty(len(root))
    for j in range(len(root)):
        noise[j] = sd * rng.standard_normal()
    if is_tall:
        t = _pull(A, root, b)
        solve_lower(L, t)
    else:
        misfit = _misfit(A, b, root, noise)
        for i in range(len(misfit)):
            misfit[i] -= sd * rng.standard_normal()
        solve_lower(L, misfit)
        solve_upper(L, misfit)
        t = _pull(A, root, misfit)
    for j in range(len(t)):
        t[j] += noise[j]
    if is_tall:
        solve_upper(L, t)
    return t


@compiled
def roots(kinds: Array, local: Array, scales: Array) -> Array:
    """√g."""
    root = np.empty(len(local))
    for j in range(len(local)):
        root[j] = math.sqrt(local[j]) * (
            scales[kinds[j]] if kinds[j] < NOISE else 1 / scales[NOISE]
        )
    return root


@compiled
def _log_scale_prior(kind: int, scale: float, shape: float, rate: float) -> float:
    """As a density of log τ. The lasso's τ is 1/ℓ."""
    if kind == LASSO:
        return -2 * shape * math.log(scale) - rate / scale**2
    return 0.0 if kind == NOISE else math.log(scale) - math.log1p(scale**2)


@compiled
def _update_scales(
    rng: Generator,
    u: Array,
    kinds: Array,
    sizes: Array,
    local: Array,
    scales: Array,
    shape: float,
    rate: float,
) -> None:
    """Each τ, and then each local variance, given u and σ."""
    sd = scales[NOISE]
    totals = np.zeros(len(sizes))
    for j in range(len(u)):
        totals[kinds[j]] += abs(u[j] / sd) if kinds[j] == LASSO else (u[j] / sd) ** 2 / local[j]
    for kind in (SHRINK, HORSESHOE):
        if sizes[kind]:
            scales[kind] = math.sqrt(
                _draw_cauchy_square(rng, scales[kind] ** 2, sizes[kind], totals[kind])
            )
    if sizes[LASSO]:  # with the local variances integrated out
        scales[LASSO] = 1 / _draw_lasso_rate(rng, 2 * shape + sizes[LASSO], totals[LASSO], rate)
    for j in range(len(u)):
        t = abs(u[j]) / (sd * scales[kinds[j]] if kinds[j] < NOISE else 1.0)
        if kinds[j] == HORSESHOE:
            local[j] = _draw_cauchy_square(rng, local[j], 1.0, t * t)
        elif kinds[j] in (LASSO, LAPLACE):
            local[j] = _draw_laplace_variance(rng, t)


@compiled
def advance(
    rng: Generator,
    data: tuple[Array, Array, Array, float, float, float],
    priors: tuple[Array, Array, float, float, int, float],
    state: tuple[Array, Array, Array],
    adaptation: float,
    out: Array,
) -> None:
    """One iteration for each row of `out`, which receives u and the scales.

    `state` is changed in place. With `adaptation` above zero, the step sizes are tuned.
    """
    A, b, gram, condition, rss, dof = data
    kinds, sizes, shape, rate, noise_kind, noise_scale = priors
    local, scales, steps = state
    d = len(local)
    is_free = noise_kind != KNOWN
    has_stated = sizes[NORMAL] + sizes[LAPLACE] > 0
    for row in range(len(out)):
        root = roots(kinds, local, scales)
        L, log_determinant, Q = _marginal(A, b, gram, condition, root)
        for kind in range(NOISE + 1):
            if not (sizes[kind] or (kind == NOISE and is_free and has_stated and 4 * len(b) > dof)):
                continue
            moved = scales.copy()
            moved[kind] *= math.exp(steps[kind] * rng.standard_normal())
            moved_root = roots(kinds, local, moved)
            moved_L, moved_determinant, moved_Q = _marginal(A, b, gram, condition, moved_root)
            if is_free and not has_stated:  # σ follows, along the ridge that it forms with τ
                moved[NOISE] *= math.sqrt((rss + moved_Q) / (rss + Q))
            gain = (
                _log_noise(moved[NOISE], dof, rss + moved_Q, noise_kind, noise_scale)
                - _log_noise(scales[NOISE], dof, rss + Q, noise_kind, noise_scale)
                + _log_scale_prior(kind, moved[kind], shape, rate)
                - _log_scale_prior(kind, scales[kind], shape, rate)
                + (log_determinant - moved_determinant)
            )
            is_accepted = -rng.standard_exponential() < gain
            steps[kind] = min(steps[kind] * math.exp(adaptation * (is_accepted - 0.44)), 5.0)
            if is_accepted:
                root = moved_root
                L = moved_L
                log_determinant = moved_determinant
                Q = moved_Q
                scales[kind], scales[NOISE] = moved[kind], moved[NOISE]
        if is_free and not has_stated:
            scales[NOISE] = draw_noise(rng, scales[NOISE], dof, rss + Q, noise_kind, noise_scale)
        standard = _draw_block(rng, A, b, L, len(gram) > 0, root, scales[NOISE])
        u = out[row, :d]
        for j in range(d):
            u[j] = root[j] * standard[j]
        if is_free and has_stated:
            Q = rss + _squares(_misfit(A, b, root, standard))
            count = dof
            for j in range(d):
                if kinds[j] < NOISE:
                    Q = Q + standard[j] ** 2
                    count = count + 1
            scales[NOISE] = draw_noise(rng, scales[NOISE], count, Q, noise_kind, noise_scale)
        _update_scales(rng, u, kinds, sizes, local, scales, shape, rate)
        for j in range(len(scales)):
            out[row, d + j] = scales[j]
