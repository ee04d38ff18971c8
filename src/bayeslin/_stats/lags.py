"""The statistics of each row beside the row before it in its series, for each gap between them.

With r = √weight·([1 X y] − origin), a pair is u = r − r_before and v = r_before. Noise with
correlation φ across the gap is whitened by u + (1 − φ)v, which keeps its digits as φ nears 1.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from bayeslin._base import limits
from bayeslin._base.compiled import compiled
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._stats.factors import factor_of
from bayeslin._stats.moments import recombined
from bayeslin._stats.rotations import rotate_in


@compiled
def predecessors(series: Array, size: int) -> tuple[Array, Array]:
    """The position of the item before each in its series, or -1; and each series' last."""
    before = np.empty(len(series), np.int64)
    last = np.full(size, -1)
    for i in range(len(series)):
        before[i] = last[series[i]]
        last[series[i]] = i
    return before, last


@compiled
def places(series: Array, size: int) -> tuple[Array, Array]:
    """Each item's place in its series, from 1; and the series' lengths. -1 is no series."""
    found = np.empty(len(series))
    lengths = np.zeros(size + 1)
    for i in range(len(series)):
        lengths[series[i]] += 1
        found[i] = lengths[series[i]]
    return found, lengths[:-1]


@compiled
def _pairs(
    later: Array, earlier: Array, at: Array, before: Array, gaps: Array, origin: Array
) -> Array:
    """Rows [u₀ v₀ u₁… v₁… gap], from rows of [√weight X y]."""
    m = len(origin)
    rows = np.empty((len(at), 2 * m + 1))
    for i in range(len(at)):
        current = later[at[i]]
        other = earlier[before[i]]
        row = rows[i]
        row[0] = current[0] - other[0]
        row[1] = other[0]
        row[2 * m] = gaps[i]
        for j in range(1, m):
            row[m + j] = other[0] * (other[j] - origin[j])
            row[1 + j] = current[0] * (current[j] - origin[j]) - row[m + j]
    return rows


@compiled
def whitened_pairs(u: Array, v: Array, gap: Array, fade: Array, scale: Array) -> Array:
    """(u + fade·v)·scale, where each row takes the fade and the scale of its gap."""
    rows = np.empty(u.shape)
    for i in range(len(u)):
        of_current = scale[gap[i]]
        before = scale[gap[i]] * fade[gap[i]]
        for j in range(u.shape[1]):
            rows[i, j] = of_current * u[i, j] + before * v[i, j]
    return rows


@dataclass(frozen=True, eq=False)
class LagMoments:
    """A cell is the pairs of one series with one gap. A series' first row has the gap `ENDLESS`.

    As in `LevelMoments`, `triangles` hold what depends on a cell's level, and `rest` the rest.
    """

    origin: Array  # 0 for the column of ones
    series: Array
    gaps: Array
    counts: Array
    triangles: Array  # (cells, 2, 2m)
    rest: Array  # (rows, 2m − 2), with the gap as one more column

    @staticmethod
    def of_pairs(
        later: Array,
        earlier: Array,
        at: Array,
        before: Array,
        series: Array,
        gaps: Array,
        counts: Array,
    ) -> LagMoments:
        """Of `later[at]` beside `earlier[before]`, which are rows of [√weight X y]."""
        origin = np.zeros(later.shape[1])
        origin[1:] = later[0, 1:] if len(later) else 0
        gaps = gaps.astype(np.float32).astype(float)  # those that differ only by rounding are one
        rows = _pairs(later, earlier, at, before, gaps, origin)
        return _gathered(origin, series, gaps, counts, rows, [])

    @staticmethod
    def merged(parts: Sequence[LagMoments]) -> LagMoments:
        origin = max(parts, key=lambda part: len(part.gaps) > 0).origin
        rows = np.concatenate([part.about(origin) for part in parts])
        series, gaps, counts = (
            np.concatenate([getattr(part, name) for part in parts]).repeat(2)
            for name in ("series", "gaps", "counts")
        )
        return _gathered(origin, series, gaps, counts / 2, rows, [part.rest for part in parts])

    def widened(self, places: Array) -> LagMoments:
        """As `Moments.widened`, in both rows of each pair."""
        width = len(self.origin) - 1
        both = np.append(places, width + places)
        return replace(
            self,
            origin=np.insert(self.origin, 1 + places, 0),
            triangles=np.insert(self.triangles, 2 + both, 0, axis=2),
            rest=np.insert(self.rest, both, 0, axis=1),
        )

    def recombined(self, matrix: Array) -> LagMoments:
        """As `Moments.recombined`, in both rows of each pair."""
        both = block_diag(matrix, 1, matrix, 1)  # y stays as it is
        return replace(
            self,
            origin=recombined(self.origin, matrix, 1),
            triangles=recombined(self.triangles, both, 2),
            rest=recombined(self.rest, both),
        )

    def about(self, origin: Array) -> Array:
        """The triangles as pairs about another origin, each with its gap."""
        m = len(origin)
        shift = (self.origin - origin)[1:]
        rows = np.column_stack([self.triangles.reshape(-1, 2 * m), self.gaps.repeat(2)])
        rows[:, 2 : m + 1] += rows[:, :1] * shift
        rows[:, m + 1 : -1] += rows[:, 1:2] * shift
        return rows

    def checksum(self, centre: Array) -> float:
        """Σ gap·u² for y, measured from this point of [X y]."""
        m = len(self.origin)
        pairs = self.about(np.append(0, centre))
        return float(pairs[:, m] ** 2 @ pairs[:, -1] + self.rest[:, m - 2] ** 2 @ self.rest[:, -1])

    def reindexed(self, codes: Array) -> LagMoments:
        """With series i renamed `codes[i]`. A code of -1 drops a series that has faded away."""
        if (series := codes[self.series]).min(initial=0) >= 0:
            return replace(self, series=series)
        kept = series >= 0
        cells = series[kept], self.gaps[kept], self.counts[kept], self.triangles[kept]
        return LagMoments(self.origin, *cells, self.rest)

    def discounted(self, rate: float) -> LagMoments:
        rest = self.rest.copy()
        root = math.sqrt(rate)
        rest[:, :-1] *= root
        return replace(self, counts=self.counts * rate, triangles=self.triangles * root, rest=rest)

    @property
    def size(self) -> int:
        return self.triangles.size + self.rest.size


def _distinct(values: Array) -> tuple[Array, Array]:
    """As `np.unique` with the inverse, but quick for what is usual: one value, or sorted ones."""
    if not len(values) or (steps := np.diff(values)).min(initial=0) < 0:
        return np.unique(values, return_inverse=True)
    is_new = np.append(True, steps > 0)
    return values[is_new], np.cumsum(is_new) - 1


def _gathered(
    origin: Array, series: Array, gaps: Array, counts: Array, rows: Array, rests: list[Array]
) -> LagMoments:
    """From pairs with their gaps, which are overwritten; and from pairs that have no level."""
    gaps, gap = _distinct(gaps)
    if len(gaps) > limits.GAPS:
        raise BayeslinError(
            f"The times have over {limits.GAPS:,} distinct gaps, which is the limit. Round them "
            "to a coarser step."
        )
    cells, cell = _distinct(series.astype(np.int64) * len(gaps) + gap)
    triangles = np.zeros((len(cells), 2, 2 * len(origin)))
    rest = rows[: rotate_in(triangles, cell, rows), 2:]
    if rests:
        rest = np.concatenate([rest, *rests])
        gaps_seen = np.union1d(gaps, rest[:, -1])
    own_series, own_gap = np.divmod(cells, max(len(gaps), 1))
    return LagMoments(
        origin,
        own_series,
        gaps[own_gap],
        np.bincount(cell, counts, len(cells)),
        triangles,
        _compressed_by_gap(rest, gaps_seen if rests else gaps),
    )


def _compressed_by_gap(rest: Array, gaps: Array) -> Array:
    """`gaps` are the distinct ones among its rows, or more."""
    if len(gaps) == 1:
        return _with_gap(factor_of(rest[:, :-1]), gaps[0])
    gap = np.searchsorted(gaps, rest[:, -1])
    is_tall = np.bincount(gap, minlength=len(gaps)) > rest.shape[1]
    factors = (_with_gap(factor_of(rest[gap == i, :-1]), gaps[i]) for i in np.flatnonzero(is_tall))
    return np.concatenate([rest[~is_tall[gap]], *factors])


def _with_gap(rows: Array, gap: float) -> Array:
    return np.column_stack([rows, np.full(len(rows), gap)])
