"""Ridge at many penalties from one run of conjugate gradients (Jegerlehner 1996)."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import cores, serial_blas, spans, stop_if_unwanted
from bayeslin._base.values import Array
from bayeslin._engines.sparse.spectrum import Multiply
from bayeslin._stats.sparse import Centred

_THREADED = 500_000  # values, from which a product is worth sharing out
_SOLVED = 1e-10  # of the right-hand side


def shifted_solves(
    times: Multiply, right: Array, shifts: Array, tolerance: float = _SOLVED
) -> Array:
    """A row (G + shift)⁻¹·right for each shift, where `times` multiplies by G.

    Every shift's residual is a multiple ζ of the least shift's, so they share the products.
    """
    order = np.argsort(shifts)
    least = shifts[order[0]]
    extra = shifts[order] - shifts[order[0]]
    found = np.zeros((len(shifts), len(right)))
    directions = np.tile(right, (len(shifts), 1))
    residual = right.copy()
    zeta = np.ones(len(shifts))
    zeta_before = np.ones(len(shifts))
    size = residual @ residual
    step_before = 1.0
    turn = 0.0
    live = len(shifts)
    goal = tolerance**2 * size
    for _ in range(20 * len(right)):
        if not (live := int(np.sum(zeta[:live] ** 2 * size > goal))):
            return found[np.argsort(order)]
        stop_if_unwanted()
        image = times(directions[0]) + least * directions[0]
        step = size / (directions[0] @ image)
        residual -= step * image
        now = zeta[:live]
        before = zeta_before[:live]
        ratio = (
            before
            * step_before
            / (step * turn * (before - now) + before * step_before * (1 + step * extra[:live]))
        )
        turn = residual @ residual / size
        size = residual @ residual
        zeta_before = now
        zeta = now * ratio
        step_before = step
        for i in range(live):  # row by row, each stays in the cache
            found[i] += step * ratio[i] * directions[i]
            directions[i] *= turn * ratio[i] ** 2
            directions[i] += zeta[i] * residual
    raise BayeslinError(
        f"Ridge did not converge at penalty {least:.6g}. Raise it, or pass standardize=True."
    )


@compiled(fastmath={"reassoc", "contract"})
def _gram_times(
    starts: Array, places: Array, values: Array, by_line: Array, shared: Array, vector: Array
) -> Array:
    """Σ line·(line·vector) in one pass, where line i is its values less own[i]·shared."""
    result = np.zeros(len(vector))
    along = np.sum(shared * vector)
    total = 0.0
    for i in range(len(by_line)):
        line = values[starts[i] : starts[i + 1]]
        at = places[starts[i] : starts[i + 1]]
        product = -by_line[i] * along
        for j in range(len(line)):
            product += line[j] * vector[at[j]]
        for j in range(len(line)):
            result[at[j]] += product * line[j]
        total += product * by_line[i]
    return result - total * shared


@contextmanager
def _shorter_gram(A: Centred) -> Iterator[Multiply]:
    """AAᵀ or AᵀA, which have the same non-zero eigenvalues. One pool serves every product."""
    is_wide = A.shape[0] <= A.shape[1]
    lines, by_line, shared = (
        (A.by_column, A.means, A.ones) if is_wide else (A.values, A.ones, A.means)
    )
    places = lines.indices.astype(np.uint32)
    first, *others = spans(
        len(by_line), math.ceil(len(by_line) / (cores() if lines.nnz > _THREADED else 1))
    )

    def of_share(vector: Array, share: slice) -> Array:
        starts = lines.indptr[share.start : share.stop + 1]
        return _gram_times(starts, places, lines.data, by_line[share], shared, vector)

    def times(vector: Array) -> Array:
        rest = pool.map(partial(of_share, vector), others)
        return sum(rest, of_share(vector, first))

    with serial_blas(), ThreadPoolExecutor(len(others) or 1) as pool:
        yield times


def ridge_slopes(A: Centred, z: Array, penalties: Array) -> Array:
    with _shorter_gram(A) as times:
        if A.shape[0] > A.shape[1]:
            return shifted_solves(times, A.transposed_times(z), penalties)
        return A.transposed_times(shifted_solves(times, z, penalties).T).T


def estimated_hat_trace(A: Centred, penalty: float) -> float:
    """Hutchinson's estimate, from fixed random signs: within about 1% of the shorter side."""
    side = min(A.shape)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (math.ceil(20_000 / side), side))
    with _shorter_gram(A) as times:
        left = [v @ shifted_solves(times, v, np.array([penalty]), 0.03)[0] for v in signs]
    return float(side - penalty * np.mean(left))


def largest_square(A: Centred) -> float:
    """Of the singular values, roughly, by the power method."""
    vector = np.cos(np.arange(min(A.shape)) ** 2.0)
    with _shorter_gram(A) as times:
        for _ in range(10):
            vector = times(vector / (np.linalg.norm(vector) or 1))
    return float(np.linalg.norm(vector))
