"""Sparse rows as their own statistics, where a factor would be far larger. Centring is implicit."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from bayeslin._base import limits
from bayeslin._base.threads import spans
from bayeslin._base.values import Array, shaped
from bayeslin._stats.factors import OutOfRange, accurate_cholesky
from bayeslin._stats.moments import Moments, check_size, compressed

_MOST_VALUES = 8  # times the square of the columns; rows beyond that are reduced to a factor


@dataclass(frozen=True, eq=False)
class Centred:
    """The matrix values − ones·meansᵀ. No mean is over its column's sd, so no digits cancel."""

    values: Any  # CSR
    ones: Array
    means: Array

    @cached_property
    def by_column(self) -> Any:
        return self.values.tocsc()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ones), len(self.means)

    def times(self, vectors: Array) -> Array:
        return np.asarray(
            self.values @ vectors - np.multiply.outer(self.ones, self.means @ vectors)
        )

    def transposed_times(self, vectors: Array) -> Array:
        return np.asarray(
            self.values.T @ vectors - np.multiply.outer(self.means, self.ones @ vectors)
        )

    def scaled(self, factors: Array) -> Centred:
        if (factors == 1).all():
            return self
        values = self.values.copy()
        values.data *= factors[values.indices]
        return Centred(values, self.ones, self.means * factors)

    def columns(self, chosen: Array) -> Centred:
        return Centred(self.by_column[:, chosen].tocsr(), self.ones, self.means[chosen])

    @cached_property
    def squares(self) -> Array:
        sums = np.bincount(self.values.indices, self.values.data**2, len(self.means))
        return np.asarray(np.maximum(sums - self.means**2 * (self.ones @ self.ones), 0))

    def inner(self) -> Array:
        """AᵀA."""
        gram = (self.values.T @ self.values).toarray(order="F")
        weight = self.ones @ self.ones
        return np.asarray(blas.dger(-weight, self.means, self.means, a=gram, overwrite_a=True))

    def outer(self) -> Array:
        """AAᵀ."""
        gram = (self.values @ self.values.T).toarray(order="F")
        half = self.values @ self.means - self.ones * (self.means @ self.means) / 2
        for a, b in (half, self.ones), (self.ones, half):
            gram = blas.dger(-1.0, a, b, a=gram, overwrite_a=True)
        return np.asarray(gram)


class SparseMoments(Moments):
    """Rows √(cw)·[1 X y], as `ones`, `X` and `y`. A row with a 0 in `ones` is from a factor."""

    is_sparse = True
    X: Any
    y: Array
    ones: Array

    def __init__(
        self, X: Any, y: Array, ones: Array, n: float, log_weight: float, rows: int
    ) -> None:
        weight = float(ones @ ones)
        mean = np.append(ones @ X, ones @ y) / weight
        if not (np.abs(np.append(X.data, y)) < limits.MAGNITUDE).all():
            raise OutOfRange
        totals = {"n": n, "weight": weight, "log_weight": log_weight, "rows": rows, "origin": mean}
        vars(self).update(totals, offset=np.zeros(len(mean)), X=X, y=y, ones=ones)

    @staticmethod
    def of(X: Any, y: Array, mass: Array | None, n: float, log_weight: float) -> Moments:
        """From CSR rows, which are copied."""
        ones = np.ones(len(y)) if mass is None else np.sqrt(mass)
        if not ones.all():  # a deleted row may hold anything
            X = X[ones > 0]
            y = y[ones > 0]
            ones = ones[ones > 0]
        X = sparse.csr_array(X, dtype=float, copy=True)
        X.sum_duplicates()
        if mass is not None:
            X.data *= np.repeat(ones, np.diff(X.indptr))
        return SparseMoments(X, y * ones, ones, n, log_weight, len(y))._least()

    def _least(self) -> Moments:
        if self.X.nnz <= _MOST_VALUES * len(self.origin) ** 2:
            return self
        totals = self.n, self.weight, self.log_weight, self.rows
        return Moments(*totals, self.origin, self.offset, self.factor)

    def __add__(self, other: Moments) -> Moments:
        if not other.weight:
            return self
        if isinstance(other, SparseMoments):
            X = other.X
            y = other.y
            ones = other.ones
        elif other.factor.size > max(self.X.nnz, self.rows * len(self.origin) // 10):
            return Moments.__add__(self, other)
        else:
            rows = other.root(centred=False)
            X = sparse.csr_array(rows[:, :-1])
            y = rows[:, -1]
            ones = math.sqrt(other.weight) * (np.arange(len(y)) == 0)
        stacked = (
            sparse.vstack([self.X, X], "csr"),
            np.append(self.y, y),
            np.append(self.ones, ones),
        )
        totals = self.n + other.n, self.log_weight + other.log_weight, self.rows + other.rows
        return SparseMoments(*stacked, *totals)._least()

    __radd__ = __add__

    def discounted(self, rate: float) -> Moments:
        if rate in (0, 1):
            return super().discounted(rate)
        X, y, ones = (part * math.sqrt(rate) for part in (self.X, self.y, self.ones))
        return SparseMoments(X, y, ones, self.n * rate, self.log_weight * rate, self.rows)

    @cached_property
    def _centred(self) -> Centred:
        """A column that is filled enough for its mean to matter is centred outright."""
        X = self.X
        means = self.origin[:-1].copy()
        plain = Centred(X, self.ones, means)
        if not (is_full := means**2 * self.weight > plain.squares).any():
            return plain
        shift = sparse.csr_array(self.ones[:, None]) @ sparse.csr_array((means * is_full)[None])
        X = X - shift
        centred = Centred(X, self.ones, self.ones @ X / self.weight)
        return centred.scaled(1.0 * self._varies(centred.squares, means))

    def _varies(self, squares: Array, means: Array) -> Array:
        """A constant column's mean was summed row by row, with all that rounding."""
        return np.asarray(squares > (1e-13 * means) ** 2 * self.weight)

    def split(self, centred: bool) -> tuple[Centred, Array]:
        """X and y."""
        if centred:
            z = self.y - self.ones * self.origin[-1]
            return self._centred, z * self._varies(z @ z, self.origin[-1])
        return Centred(self.X, self.ones, np.zeros(self.X.shape[1])), self.y

    def times(self, vectors: Array) -> Array:
        A, z = self.split(centred=True)
        return np.asarray(A.times(vectors[:-1]) + np.multiply.outer(z, vectors[-1]))

    def squares(self, centred: bool) -> Array:
        A, z = self.split(centred)
        return np.append(A.squares, z @ z)

    @cached_property
    def factor(self) -> Array:
        A, z = self.split(centred=True)
        width = len(self.origin)
        check_size(len(z), width)
        if len(z) > width:
            gram = np.pad(A.inner(), (0, 1))
            products = np.append(A.transposed_times(z), z @ z)
            gram[-1] = gram[:, -1] = products
            if (triangle := accurate_cholesky(gram)) is not None:
                return triangle
        factor = np.zeros((0, width))
        for rows in spans(len(z), max(width, 4096)):
            dense = A.values[rows].toarray() - np.outer(A.ones[rows], A.means)
            factor = compressed(np.vstack([factor, np.column_stack([dense, z[rows]])]))
        return factor

    def to_arrays(self) -> dict[str, Array]:
        matrix = {name: getattr(self.X, name) for name in ("data", "indices", "indptr")}
        return {
            f"rows_{name}": v for name, v in (matrix | {"y": self.y, "ones": self.ones}).items()
        }

    @staticmethod
    def from_arrays(
        arrays: Mapping[str, Array], slopes: int, n: float, log_weight: float, rows: int
    ) -> SparseMoments:
        size = len(y := shaped(arrays["rows_y"], -1))
        parts = shaped(arrays["rows_data"], -1), arrays["rows_indices"], arrays["rows_indptr"]
        X = sparse.csr_array(parts, (size, slopes))
        X.check_format()  # its products check no bounds
        return SparseMoments(X, y, shaped(arrays["rows_ones"], size), n, log_weight, rows)
