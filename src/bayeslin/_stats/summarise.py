"""Rows → `Moments`, in cache-sized pieces on all cores, with no copy of X.

Each piece is √(cw)·[1, X − shift, y − shift], with the shift near the mean. The triangular factor
of those columns has the mean's offset in its first row, and the centred factor below it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.threads import cores, ordered_map, spans
from bayeslin._base.values import Array
from bayeslin._stats.factors import SMALL, OutOfRange, accurate_cholesky
from bayeslin._stats.moments import Moments, check_size, compressed, gram_of, settled

_PIECE_ROWS = 4096
_NARROW, _FILLED = 256, 0.1  # with fewer columns, or more of them filled, dense pieces are quicker


@dataclass(frozen=True)
class _Rows:
    X: Any
    y: Array  # a column for each response
    mass: Array | None  # count × weight

    def take(self, rows: Array | slice) -> Array:
        X = self.X[rows]
        X = X.toarray() if hasattr(X, "toarray") else X
        return np.column_stack([X, self.y[rows]]).astype(float, copy=False)

    def pieces(self, span: slice, shift: Array) -> Iterator[Array]:
        """Each piece overwrites the one before."""
        by_column = isinstance(self.X, np.ndarray) and self.X.strides[0] < self.X.strides[1]
        size = min(_PIECE_ROWS, span.stop - span.start)
        d = self.X.shape[1]
        buffer = np.ones((size, len(shift) + 1), order="F" if by_column else "C")
        for start in range(span.start, span.stop, size):
            rows = slice(start, min(start + size, span.stop))
            piece = buffer[: rows.stop - start]
            X = self.X[rows]
            np.subtract(
                X.toarray() if hasattr(X, "toarray") else X, shift[:d], out=piece[:, 1 : d + 1]
            )
            np.subtract(self.y[rows], shift[d:], out=piece[:, d + 1 :])
            if self.mass is not None:
                piece[:, 0] = root = np.sqrt(self.mass[rows])
                piece[:, 1:] *= root[:, None]
                piece[root == 0] = 0  # a deleted row may hold anything
            yield piece


@np.errstate(all="ignore")  # what is not finite is found in the result
def summarise(
    X: Any, y: Array, counts: Array | None = None, weights: Array | None = None
) -> Moments:
    """X is (rows, slopes), of any real dtype and order, or CSR. Counts and weights are ≥ 0.

    If y has several columns, so has the result: see `Moments.by_response`.
    """
    Y = y[:, None] if y.ndim == 1 else y
    size = len(y)
    width = X.shape[1] + Y.shape[1]
    mass, n, log_weight = _totals(size, counts, weights)
    used = size if mass is None else int(np.count_nonzero(mass))
    if used == 0:
        return Moments.empty(width - 1)
    weight = n if mass is None else float(mass.sum())
    if stays_sparse(X):
        from bayeslin._stats.sparse import SparseMoments

        return SparseMoments.of(X, y, mass, n, log_weight)
    check_size(used, width)

    origin, offset, factor = _reduce(_Rows(X, Y, mass), used)
    largest = np.maximum(factor.max(axis=0, initial=0), -factor.min(axis=0, initial=0))
    is_usable = (largest == 0) | ((largest > 1 / limits.MAGNITUDE) & (largest < limits.MAGNITUDE))
    if not (is_usable.all() and origin @ origin < limits.MAGNITUDE**2):
        raise OutOfRange
    return Moments(n, weight, log_weight, used, origin, offset, factor)


def stays_sparse(X: Any) -> bool:
    rows, columns = X.shape
    return bool(
        columns > _NARROW and not isinstance(X, np.ndarray) and X.nnz <= _FILLED * rows * columns
    )


def _totals(
    size: int, counts: Array | None, weights: Array | None
) -> tuple[Array | None, float, float]:
    """Count × weight for each row (None if all are 1), Σc and Σc log w."""
    counts = None if counts is None else counts.astype(float, copy=False)
    if weights is None:
        return counts, float(size if counts is None else counts.sum()), 0.0
    weights = weights.astype(float, copy=False)
    present = weights > 0
    logs = np.log(weights, out=np.zeros(size), where=present)
    if counts is None:
        return weights, float(present.sum()), float(logs.sum())
    return counts * weights, float(counts.sum(where=present)), float(counts @ logs)


def _reduce(rows: _Rows, used: int) -> tuple[Array, Array, Array]:
    size = len(rows.y)
    width = rows.X.shape[1] + rows.y.shape[1]
    is_wide = used <= width
    step = 1 if is_wide else math.ceil(used / 256)
    chosen = slice(None, None, step) if rows.mass is None else np.flatnonzero(rows.mass)[::step]
    sample = rows.take(chosen)
    share = np.ones(len(sample)) if rows.mass is None else rows.mass[chosen]
    # Measured from one row, a constant column's mean is exact, and its deviations are zero.
    shift = sample[0] + share @ (sample - sample[0]) / share.sum()
    if is_wide:
        if used == 1:
            return sample[0], np.zeros(width), np.zeros((0, width))
        sample -= shift
        offset = share @ sample / share.sum()
        sample -= offset
        if rows.mass is not None:
            sample *= np.sqrt(share)[:, None]
        return *settled(shift, offset), compressed(sample)

    is_large = size * width > 50 * SMALL and size > 2 * _PIECE_ROWS
    shares = spans(size, math.ceil(size / (cores() if is_large else 1)))
    triangle = None
    if size * width > SMALL:
        triangle = accurate_cholesky(
            sum(ordered_map(lambda span: _gram(rows, span, shift), shares))
        )
    if triangle is None:
        parts = list(ordered_map(lambda span: _householder(rows, span, shift), shares))
        triangle = parts[0] if len(parts) == 1 else compressed(np.vstack(parts))
    return *settled(shift, triangle[0, 1:] / triangle[0, 0]), triangle[1:, 1:].copy()


@np.errstate(all="ignore")
def _gram(rows: _Rows, span: slice, shift: Array) -> Array:
    gram = np.zeros((len(shift) + 1,) * 2)
    for piece in rows.pieces(span, shift):
        gram += gram_of(piece)
    return gram


@np.errstate(all="ignore")
def _householder(rows: _Rows, span: slice, shift: Array) -> Array:
    triangle = np.zeros((0, len(shift) + 1))
    for piece in rows.pieces(span, shift):
        triangle = compressed(np.vstack([triangle, piece]))
    return triangle
