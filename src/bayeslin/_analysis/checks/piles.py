"""Do many rows share the least or the greatest value of the response?"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array

_KEPT = 6  # distinct values at each end. A response with fewer is a rating or a small count
_LEAST_SHARE, _LEAST_ROWS = 0.02, 8
_TOWERS = 4  # times as many rows as at any of the next values


@dataclass(frozen=True, eq=False)
class Extremes:
    values: Array
    counts: Array

    @staticmethod
    def of(values: Array, counts: Array) -> Extremes:
        distinct, codes = np.unique(values, return_inverse=True)
        places = np.arange(len(distinct))
        is_kept = (places < _KEPT) | (places >= len(distinct) - _KEPT)
        return Extremes(distinct[is_kept], np.bincount(codes, counts)[is_kept])

    def __add__(self, other: Extremes) -> Extremes:
        return Extremes.of(
            np.append(self.values, other.values), np.append(self.counts, other.counts)
        )

    def piles(self, n: float) -> dict[str, tuple[float, float]]:
        """For "lower" and "upper", if there is a pile there: its value, and its rows."""
        found = {}
        for side, way in ("lower", 1), ("upper", -1):
            pile, *others = self.counts[::way][:_KEPT]
            least = max(_LEAST_ROWS, _LEAST_SHARE * n, _TOWERS * max(others[:-1], default=0))
            if len(self.values) >= _KEPT and pile >= least:
                found[side] = float(self.values[::way][0]), float(pile)
        return found
