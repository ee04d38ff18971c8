"""The sufficient statistics of a linear model, and how they merge."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.linalg import blas, lapack

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array

# Under a discount, a column that stops varying is still scaled by this share of the greatest sd
# that it has had. Otherwise its prior would widen without limit. A half leaves steady ones alone.
LEAST_SHARE = 0.5
_QR_BLOCK = 64  # columns, for which LAPACK is given room to work on at once


@dataclass(frozen=True, eq=False)
class Fading:
    """What rows need beside their moments once a discount has faded each by its own factor f.

    `_fit/forgetting.py` works these out.
    """

    squared: Moments  # of the same rows, faded by f² instead
    least_scales: Array  # for each slope, the least sd that a prior may be scaled by
    spent: float  # the degrees of freedom that flat coefficients and absorbed levels use
    regained: float  # those that the other coefficients and levels use less than whole rows would


@dataclass(frozen=True, eq=False)
class Moments:
    """For rows of [X y] with counts c and weights w.

    The weighted mean is `origin + offset`. The offset holds what the origin's 53 bits cannot, so
    the mean does not drift however many times it is updated.

    `factor` is any R with RᵀR = Σ cw (row − mean)(row − mean)ᵀ. It is upper triangular once it is
    square. Until then it is just the centred rows, so wide data cost no more than themselves.
    """

    n: float  # Σ c
    weight: float  # Σ cw
    log_weight: float  # Σ c log w
    rows: int  # rows with cw > 0, which bounds the rank
    origin: Array
    offset: Array
    factor: Array
    fading: Fading | None = None  # a sum or a discount leaves this out
    is_sparse: ClassVar[bool] = False  # it keeps sparse rows, and makes `factor` only if asked

    @staticmethod
    def empty(slopes: int) -> Moments:
        zero = np.zeros(slopes + 1)
        return Moments(0.0, 0.0, 0.0, 0, zero, zero, np.zeros((0, slopes + 1)))

    @staticmethod
    def of_row(row: Array) -> Moments:
        return Moments(1.0, 1.0, 0.0, 1, row, np.zeros(len(row)), np.empty((0, len(row))))

    @property
    def mean(self) -> Array:
        return self.origin + self.offset

    @property
    def has_weights(self) -> bool:
        return self.log_weight != 0 or (self.weight != self.n and self.mean_weight != 1)

    @property
    def mean_weight(self) -> float:
        """That of an average row. It is exactly 1 if the rows have no weights."""
        return 1.0 if math.isclose(self.weight, self.n, rel_tol=1e-12) else self.weight / self.n

    @property
    def mean_factor(self) -> float:
        """How far the rows have faded on average: 1 if not at all."""
        return self.fading.squared.weight / self.weight if self.fading else 1.0

    @property
    def effective_n(self) -> float:
        """The number of flat coefficients that would use up all the degrees of freedom."""
        return self.n / self.mean_factor

    def with_fading(self, fading: Fading) -> Moments:
        faded = copy.copy(self)  # sparse moments have no fields to replace
        object.__setattr__(faded, "fading", fading)
        return faded

    def degrees_of_freedom(self, n_flat: int) -> float:
        """What is left for the noise, beside this many flat coefficients and absorbed levels."""
        if self.fading is None:
            return self.n - n_flat
        return self.n - self.fading.spent + self.fading.regained

    def __add__(self, other: Moments) -> Moments:
        """Chan, Golub and LeVeque's update, on factors: the gap between means is one more row."""
        a, b = (self, other) if self.weight >= other.weight else (other, self)
        if b.weight == 0:
            return a
        weight = a.weight + b.weight
        gap = (b.origin - a.origin) + (b.offset - a.offset)
        rows = (gap * math.sqrt(a.weight / weight * b.weight))[None]
        tall, short = (
            (a.factor, b.factor) if len(a.factor) >= len(b.factor) else (b.factor, a.factor)
        )
        factor = stacked(tall, np.concatenate([short, rows]) if len(short) else rows)
        origin, offset = settled(a.origin, a.offset + gap * (b.weight / weight))
        log_weight = a.log_weight + b.log_weight
        return Moments(a.n + b.n, weight, log_weight, a.rows + b.rows, origin, offset, factor)

    def gap_to(self, other: Moments) -> Array:
        """The other's mean less this one's, with no digits lost to a large origin."""
        return np.asarray((other.origin - self.origin) + (other.offset - self.offset))

    def discounted(self, rate: float) -> Moments:
        """Every row's count multiplied by `rate`."""
        if rate == 1:
            return self
        if rate == 0:
            return Moments.empty(len(self.origin) - 1)
        totals = self.n * rate, self.weight * rate, self.log_weight * rate
        return Moments(*totals, self.rows, self.origin, self.offset, self.factor * math.sqrt(rate))

    def widened(self, places: Array) -> Moments:
        """With more columns, which are 0 in every row. Each is put before the one at its place."""
        factor = np.insert(self.factor, places, 0, axis=1)
        if len(self.factor) == len(self.origin):  # a triangle stays one
            factor = np.insert(factor, places, 0, axis=0)
        fading = self.fading and replace(
            self.fading,
            squared=self.fading.squared.widened(places),
            least_scales=np.insert(self.fading.least_scales, places, 0),
        )
        origin, offset = np.insert([self.origin, self.offset], places, 0, axis=1)
        return replace(self, origin=origin, offset=offset, factor=factor, fading=fading)

    def recombined(self, matrix: Array) -> Moments:
        """Of the same rows in the columns X·matrix."""
        fading = self.fading and replace(
            self.fading,
            squared=self.fading.squared.recombined(matrix),
            least_scales=np.sqrt(self.fading.least_scales**2 @ matrix**2),
        )
        origin, offset = recombined(np.array([self.origin, self.offset]), matrix)
        factor = compressed(recombined(self.factor, matrix))
        return replace(self, origin=origin, offset=offset, factor=factor, fading=fading)

    def by_response(self, count: int) -> Iterator[Moments]:
        """From the moments of [X Y], where Y has `count` columns, those of each [X y]."""
        if count == 1:
            yield self
            return
        d = len(self.origin) - count
        factor = self.factor
        if d < len(factor) < d + count:
            factor = upper(factor)
        totals = self.n, self.weight, self.log_weight, self.rows
        for j in range(d, d + count):
            columns = np.append(np.arange(d), j)
            its_factor = np.concatenate([factor[: d + 1, :d], factor[: d + 1, j, None]], axis=1)
            if len(its_factor) > d:  # the rows below hold only what X leaves of y
                its_factor[d, d] = blas.dnrm2(factor[d:, j])
            yield Moments(*totals, self.origin[columns], self.offset[columns], its_factor)

    def root(self, centred: bool) -> Array:
        """A factor of the cross-products about the mean, or about zero."""
        if centred:
            return self.factor
        return np.vstack([math.sqrt(self.weight) * self.mean, self.factor])

    def times(self, vectors: Array) -> Array:
        """`factor` @ vectors."""
        return self.factor @ vectors

    def squares(self, centred: bool) -> Array:
        """Each column's sum of squares."""
        return column_squares(self.root(centred))

    def scales(self, centred: bool) -> Array:
        """Each column's root mean square, with divisor n. A column of mere rounding has zero."""
        squares = self.squares(centred)
        squares[squares <= (2e-16 * self.origin) ** 2 * self.weight] = 0
        return np.asarray(np.sqrt(squares / (self.n or 1)))

    def prior_scales(self, centred: bool) -> Array:
        """The slopes' scales, for a prior or a penalty that standardises them."""
        scales = self.scales(centred)[:-1]
        if self.fading is None:
            return scales
        return np.asarray(np.maximum(scales, self.fading.least_scales * self.mean_weight**0.5))

    def to_arrays(self) -> dict[str, Array]:
        return {"origin": self.origin, "offset": self.offset, "factor": self.factor}


def gram_of(rows: Array) -> Array:
    """rowsᵀ·rows. With few columns `@` keeps other threads waiting, and `dot` does not.

    But `dot` copies a slice of some columns, and then takes eight times as long.
    """
    return np.asarray(np.dot(rows.T, rows) if rows.flags.forc else rows.T @ rows)


def column_squares(matrix: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", matrix, matrix))


def recombined(values: Array, matrix: Array, start: int = 0) -> Array:
    """With X·matrix in place of the columns X, which begin at `start` along the last axis."""
    before, X, after = np.split(values, [start, start + len(matrix)], axis=-1)
    return np.concatenate([before, X @ matrix, after], axis=-1)


def settled(origin: Array, offset: Array) -> tuple[Array, Array]:
    """The same sum, with as much of it as possible in the origin."""
    moved = origin + offset
    return moved, offset - (moved - origin)


def stacked(factor: Array, rows: Array) -> Array:
    """A factor with more rows. `factor` is triangular if it is square."""
    width = factor.shape[1]
    if len(factor) < width:
        check_size(len(factor) + len(rows), width)
        return compressed(np.concatenate([factor, rows]))
    return np.asarray(lapack.dtpqrt(0, min(width, 8 if width < 100 else 32), factor, rows)[0])


def compressed(rows: Array) -> Array:
    """The triangle of a QR decomposition, unless there are too few rows to gain by it."""
    return rows if len(rows) < rows.shape[1] else upper(rows)


def upper(rows: Array) -> Array:
    """The R of a QR decomposition, or of each of a stack."""
    if rows.ndim > 2 or not rows.size:
        return np.asarray(np.linalg.qr(rows, mode="r"))
    # NumPy's would keep other threads waiting.
    width = rows.shape[1]
    reflected = lapack.dgeqrf(rows, lwork=_QR_BLOCK * width)[0]
    return np.ascontiguousarray(np.triu(reflected[:width]))


def check_size(rows: int, width: int) -> None:
    if min(rows, width) * width > limits.FACTOR_ENTRIES:
        raise BayeslinError(
            f"The statistics of {rows:,} rows and {width - 1:,} columns would hold over "
            f"{limits.FACTOR_ENTRIES:,} numbers, which is the limit. Use fewer columns."
        )
