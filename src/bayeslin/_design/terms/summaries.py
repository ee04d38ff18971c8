"""Small, mergeable summaries of one column, from which transforms are learnt in one pass."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array

_BINS = 1 << 17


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

    Past `_BINS` of them, low bits are dropped from every value. How many depends on the set of
    values alone, so the result is the same in any order and any chunking.
    """

    values: Array
    counts: Array
    dropped_bits: int
    low: float
    high: float

    @staticmethod
    def of(x: Array, counts: Array) -> Histogram:
        return Histogram(x, counts, 0, x.min(initial=np.inf), x.max(initial=-np.inf))._binned()

    def __add__(self, other: Histogram) -> Histogram:
        return Histogram(
            np.concatenate([self.values, other.values]),
            np.concatenate([self.counts, other.counts]),
            max(self.dropped_bits, other.dropped_bits),
            min(self.low, other.low),
            max(self.high, other.high),
        )._binned()

    def _binned(self) -> Histogram:
        order = np.argsort(self.values)
        bits = self.values[order].view(np.int64)
        for dropped in range(self.dropped_bits, 64):
            values = (bits >> dropped << dropped).view(float)
            starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
            if len(starts) <= _BINS:
                break
        counts = np.add.reduceat(self.counts[order], starts)
        return Histogram(values[starts], counts, dropped, self.low, self.high)

    def inner_quantiles(self, number: int, low: float, high: float, *, distinct: bool) -> Array:
        """Evenly spaced quantiles of the values within bounds, interpolated as NumPy does."""
        values = np.clip(self.values, self.low, self.high)
        inside = (values >= low) & (values <= high)
        if not inside.any():
            return np.full(number, low)
        counts = np.ones(inside.sum()) if distinct else self.counts[inside]
        ends = np.cumsum(counts / min(1.0, counts.min()))
        position = np.linspace(0, ends[-1] - 1, number + 2)[1:-1]
        below, above = (
            values[inside][np.searchsorted(ends[:-1], side, "right")]
            for side in (np.floor(position), np.ceil(position))
        )
        return np.asarray(below + (above - below) * (position % 1))
