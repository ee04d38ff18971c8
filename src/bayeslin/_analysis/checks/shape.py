"""Whether the errors are skewed or heavy-tailed, from counts of their normal scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._base.values import Array

TAIL_PROBABILITIES = 10.0 ** -np.arange(2, 9)
# Fine near 0, since one wild row squeezes the scores of all the others.
_FINEST, _REACH, _BINS = 1e-4, 11.2, 4000
_EDGES = _FINEST * np.sinh(np.linspace(-_REACH, _REACH, _BINS + 1))
_SKEW_SD = 1.1  # times 1/√n: it is 1.04 for Gaussian errors, and more for heavy tails
_LEAST_SKEW = 0.15  # as for a gamma law whose third moment is 0.7
_CHANCE = 0.0075


@dataclass(frozen=True, eq=False)
class Shape:
    histogram: Array
    beyond: Array  # (2, tails): counts below and above the interval of each of TAIL_PROBABILITIES

    @staticmethod
    def of(cdf: Array, z: Array, counts: Array) -> Shape:
        bins = ((np.arcsinh(z / _FINEST) / _REACH + 1) * (_BINS / 2)).astype(np.intp)
        beyond = [(2 * tail < TAIL_PROBABILITIES[:, None]) @ counts for tail in (cdf, 1 - cdf)]
        return Shape(np.bincount(bins, counts, _BINS), np.array(beyond))

    def __add__(self, other: Shape) -> Shape:
        return Shape(self.histogram + other.histogram, self.beyond + other.beyond)

    @property
    def n(self) -> float:
        return float(self.histogram.sum())

    def share_below(self, probability: float) -> float:
        """Of the rows, below that quantile of their own forecasts."""
        return float(np.interp(special.ndtri(probability), _EDGES, self._cumulative))

    @property
    def _cumulative(self) -> Array:
        return np.append(0, np.cumsum(self.histogram) / self.n)

    @property
    def skew(self) -> float:
        """Kelly's measure, from the deciles and the median, so that outliers do not move it."""
        low, middle, high = np.interp([0.1, 0.5, 0.9], self._cumulative, _EDGES)
        return float((high + low - 2 * middle) / (high - low))

    @property
    def heavy_tail(self) -> int | None:
        """The one of TAIL_PROBABILITIES that is most surely exceeded twice over, if any is."""
        seen = self.beyond.sum(axis=0)
        expected = self.n * TAIL_PROBABILITIES
        chances = special.gammainc(np.maximum(seen, 1e-9), expected)
        i = int(np.argmin(chances := np.where(seen > 2 * expected, chances, 1)))
        return i if chances[i] <= _CHANCE else None

    def is_skewed(self, inflation: float = 1.0) -> bool:
        """Less evidence will do where a tail on the same side needs explaining.

        Dependence that inflates a mean's variance inflates this measure's less, so take the root.
        """
        skew = self.skew
        n = self.n / inflation**0.5
        chance = 2 * special.ndtr(-abs(skew) * n**0.5 / _SKEW_SD)
        if (i := self.heavy_tail) is not None:
            short, long = self.beyond[:, i] if skew > 0 else self.beyond[::-1, i]
            if long > 3 * short and chance < 0.1:
                return True
        return bool(abs(skew) > _LEAST_SKEW and chance < _CHANCE)
