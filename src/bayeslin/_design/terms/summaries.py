"""Small, mergeable summaries of one column, from which transforms are learnt in one pass."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayeslin._base.values import Array

_BINS = 1 << 17
_NOT_PILED = 0.99  # the share of the bins that are taken to hold no ties


@dataclass(frozen=True)
class GaussRule:
    """A Gauss rule: `size` weighted points with the column's moments up to order 2·size − 1."""

    size: int
    origin: float
    points: Array
    weights: Array

    @staticmethod
    def of(x: Array, counts: Array, size: int) -> GaussRule:
        origin = float(x[0]) if len(x) else 0.0
        return GaussRule(size, origin, x - origin, counts)._compressed()

    def __add__(self, other: GaussRule) -> GaussRule:
        if not len(self.points):
            return other
        points = np.concatenate([self.points, other.points + (other.origin - self.origin)])
        weights = np.concatenate([self.weights, other.weights])
        return GaussRule(self.size, self.origin, points, weights)._compressed()

    def recurrence(self) -> tuple[list[float], list[float]]:
        """Lanczos: a, b in b[k] p[k+1] = (x − a[k]) p[k] − b[k−1] p[k−1], for orthonormal p.

        They stop early when the column has too few distinct values.
        """
        basis = np.sqrt(self.weights / self.weights.sum())[None]
        a: list[float] = []
        b: list[float] = []
        while True:
            step = self.points * basis[-1]
            a.append(float(step @ basis[-1]))
            floor = 1e-11 * np.linalg.norm(step)
            for _ in range(2):
                step = step - (basis @ step) @ basis
            if len(a) == self.size or (norm := float(np.linalg.norm(step))) <= floor:
                return a, b
            b.append(norm)
            basis = np.vstack([basis, step / norm])

    def _compressed(self) -> GaussRule:
        if len(self.points) <= self.size:
            return self
        a, b = self.recurrence()
        points, vectors = np.linalg.eigh(np.diag(a) + np.diag(b, -1))
        return GaussRule(self.size, self.origin, points, self.weights.sum() * vectors[0] ** 2)


@dataclass(frozen=True)
class Histogram:
    """Counts of distinct values, for quantiles.

    Past `size` of them, low bits are dropped from every value. How many depends on the set of
    values alone, so the result is the same in any order and any chunking.
    """

    values: Array
    counts: Array
    dropped_bits: int
    low: float
    high: float
    size: int

    @staticmethod
    def of(x: Array, counts: Array, size: int = _BINS) -> Histogram:
        ends = x.min(initial=np.inf), x.max(initial=-np.inf)
        order = slice(None) if (counts == 1).all() else np.argsort(x)
        values = np.sort(x) if isinstance(order, slice) else x[order]
        return Histogram(values, counts[order], 0, *ends, size)._binned()

    def __add__(self, other: Histogram) -> Histogram:
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")
        return Histogram(
            values[order],
            np.concatenate([self.counts, other.counts])[order],
            max(self.dropped_bits, other.dropped_bits),
            min(self.low, other.low),
            max(self.high, other.high),
            self.size,
        )._binned()

    def _binned(self) -> Histogram:
        """From values that are in order."""
        bits = (self.values + 0.0).view(np.int64)
        dropped = self.dropped_bits
        if len(bits) > self.size:  # neighbours stay apart while their highest differing bit is kept
            apart = np.partition((bits[1:] ^ bits[:-1]).view(np.uint64), -self.size)
            dropped = max(dropped, int(apart[-self.size]).bit_length())
        values = (bits >> dropped << dropped).view(float)
        starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
        counts = np.add.reduceat(self.counts, starts)
        return replace(self, values=values[starts], counts=counts, dropped_bits=dropped)

    @property
    def middles(self) -> Array:
        """Of the bins."""
        middles = (self.values.view(np.int64) | (1 << self.dropped_bits >> 1)).view(float)
        return np.asarray(np.clip(middles, self.low, self.high))

    @property
    def distinct(self) -> Array:
        """About how many distinct values each bin holds, up to a common factor.

        Bins narrow towards 0, as floats do, so they cannot count alike. Their rows do, but for the
        few bins that hold a pile of ties.
        """
        if not self.dropped_bits:
            return np.ones(len(self.counts))
        return np.asarray(np.minimum(self.counts, np.quantile(self.counts, _NOT_PILED)))

    def inner_quantiles(self, number: int, low: float, high: float, *, distinct: bool) -> Array:
        """Evenly spaced quantiles of the values within bounds, interpolated as NumPy does."""
        values = np.clip(self.values, self.low, self.high)
        inside = (values >= low) & (values <= high)
        if not inside.any():
            return np.full(number, low)
        counts = (self.distinct if distinct else self.counts)[inside]
        ends = np.cumsum(counts / min(1.0, counts.min()))
        position = np.linspace(0, ends[-1] - 1, number + 2)[1:-1]
        below, above = (
            values[inside][np.searchsorted(ends[:-1], side, "right")]
            for side in (np.floor(position), np.ceil(position))
        )
        return np.asarray(below + (above - below) * (position % 1))
