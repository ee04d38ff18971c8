"""The decomposition of sparse rows, from the cross-products of their shorter side."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.reuse import reused
from bayeslin._base.values import Array
from bayeslin._linalg.spectrum import Spectrum
from bayeslin._stats.sparse import Centred

Multiply: TypeAlias = Callable[[Array], Array]

_NULL, _DOUBTFUL = 1e-12, 1e-8  # of the largest eigenvalue
_DENSE_VALUES = 1 << 25  # up to here, doubtful eigenvalues are left to the careful way


class Implicit(LinearOperator):  # type: ignore[misc]
    """A matrix that is known by its products, and by any of its rows."""

    def __init__(
        self, shape: tuple[int, int], times: Multiply, transposed_times: Multiply, rows: Multiply
    ) -> None:
        super().__init__(float, shape)
        self._times = times
        self._transposed_times = transposed_times
        self._rows = rows

    def _matmat(self, vectors: Array) -> Array:
        return self._times(vectors)

    def _rmatmat(self, vectors: Array) -> Array:
        return self._transposed_times(vectors)

    def _rmatvec(self, vector: Array) -> Array:  # older SciPy does not fall back on the above
        return self._rmatmat(vector.reshape(-1, 1))

    def __getitem__(self, positions: Array) -> Array:
        return self._rows(positions)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        raise TypeError("It is too large to be made dense.")


def sparse_spectrum(A: Centred, z: Array, max_rank: int) -> Spectrum | None:
    """Of A in its prior's units. None if the dense way is more accurate, and affordable."""
    n, d = A.shape
    is_wide = A.shape[0] <= A.shape[1]
    if min(n, d) > limits.SPARSE_SIDE:
        raise BayeslinError(
            f"The posterior of {n:,} sparse rows and {d:,} columns is past the limit: one of the "
            f"two must be at most {limits.SPARSE_SIDE:,}. ridge() and lasso() take any size."
        )
    eigh = partial(linalg.eigh, overwrite_a=True, check_finite=False, driver="evd")
    same = A.values.data, A.values.indices, A.values.indptr, A.ones, A.means
    values, vectors = reused("eigh", lambda: eigh(A.outer() if is_wide else A.inner()), *same)
    first = max(int(np.searchsorted(values, _NULL * values[-1], "right")), len(values) - max_rank)
    least = min(values[first:].min(initial=np.inf), A.squares[A.squares > 0].min(initial=np.inf))
    if least < _DOUBTFUL * values[-1] and min(n, d) * d <= _DENSE_VALUES:
        return None
    s = np.sqrt(values[first:])
    vectors = vectors[:, first:]
    if is_wide:
        b = z @ vectors
        vectors = reused("U/s", partial(np.divide, vectors, s, order="C"), *same)
        V: Any = Implicit(
            (d, len(s)),
            partial(_times, A, vectors),
            partial(_transposed_times, A, vectors),
            partial(_rows, A, vectors),
        )
    else:
        V = vectors
        b = A.transposed_times(z) @ vectors / s
    residual = z - A.times(V @ (b / s))
    is_exact = len(s) >= max_rank or residual @ residual <= 1e-20 * (z @ z)
    return Spectrum(s, b, V, 0.0 if is_exact else float(residual @ residual))


def _times(A: Centred, U: Array, vectors: Array) -> Array:
    return A.transposed_times(U @ vectors)


def _transposed_times(A: Centred, U: Array, vectors: Array) -> Array:
    return U.T @ A.times(vectors)


def _rows(A: Centred, U: Array, positions: Array) -> Array:
    """U has no part along the ones, so the means drop out."""
    return np.asarray(A.by_column[:, positions].T @ U)
