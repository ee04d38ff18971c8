"""Do the rows that share a label err together? A one-way analysis of variance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._analysis.checks.samples import LevelSums
from bayeslin._analysis.checks.trends import about_polynomial
from bayeslin._base.values import Array

_LEAST_LEVELS, _LEAST_REPEATS = 3, 5
_LEAST_ROUGH_SHARE = 0.25  # of the differences between levels, for numbers to count as codes


def terms_of(error: Array, counts: Array) -> Array:
    """What `Levels` needs summed. A row's copies are no further evidence, so c² is kept too."""
    return np.array([counts, counts * error, counts * error**2, counts**2])


@dataclass(frozen=True, eq=False)
class Levels:
    """For each level: its members, which are rows or else cells, and their errors."""

    n: Array
    mean: Array
    within: float  # the variance about the levels' means
    values: Array  # the column's own; NaN for text
    of_cell: Array  # the level of each of the sums that these came from
    is_coarser: bool  # no unit lies in two levels

    @staticmethod
    def of(found: LevelSums, has_cells: bool, scale_cells: bool = False) -> Levels:
        """With `scale_cells`, a cell's error is Σz/√n, which has one variance for any n."""
        sums = found.sums[:, found.sums[0] > 0]
        mass, first, second, repeats = sums[:4]
        values, keys, units = sums[-3:] / mass
        n = mass**2 / repeats
        codes = np.arange(len(mass))
        is_coarser = False
        if has_cells:
            error = first / (np.sqrt(repeats) if scale_cells else mass)
            codes = _codes(keys)
            is_coarser = _codes(units).max(initial=-1) + 1 == len(units)
            n = mass = np.bincount(codes).astype(float)
            first, second, values = (np.bincount(codes, v) for v in (error, error**2, values))
            values = values / n
        squares = n @ (second / mass - (first / mass) ** 2)
        within = squares / max(n.sum() - len(n), 1)
        return Levels(n, first / mass, float(within), values, codes, bool(is_coarser))

    @property
    def is_testable(self) -> bool:
        repeats = self.n.sum() - len(self.n)
        return len(self.n) >= _LEAST_LEVELS and repeats >= _LEAST_REPEATS and self.within > 1e-12

    @property
    def _between(self) -> float:
        return float(self.n @ (self.mean - np.average(self.mean, weights=self.n)) ** 2)

    def chance(self, must_be_rough: bool) -> float:
        """The p-value. An omitted measurement moves the errors smoothly, and codes do not."""
        between = self._between
        df = len(self.n) - 1
        if must_be_rough and not np.isnan(self.values).any():
            degree = 1 if df < 5 else 2 if df < 12 else 3
            axes = self.values, _ranks(self.values)
            rough = min(self.n @ about_polynomial(x, self.mean, self.n, degree) ** 2 for x in axes)
            excess = between - df * self.within
            between = rough
            df = df - degree
            if between - df * self.within < _LEAST_ROUGH_SHARE * excess:
                return 1.0
        return float(special.fdtrc(df, self.n.sum() - len(self.n), between / df / self.within))

    @property
    def shared(self) -> float:
        """The variance of the levels' effects, by the method of moments."""
        total = self.n.sum()
        df = len(self.n) - 1
        return float(max(self._between - df * self.within, 0) / (total - self.n @ self.n / total))

    @property
    def correlation(self) -> float:
        return self.shared / (self.shared + self.within)

    def gain(self) -> float:
        """What an effect for each level adds to the log likelihood, for each member."""
        n = self.n
        total = self.n.sum()
        inflation = 1 + n * self.shared / self.within
        gaps = self.mean - n @ self.mean / total
        inside = self.within * (total - len(n))
        kept = (inside + n / inflation @ gaps**2) / (inside + n @ gaps**2)
        return float(-(np.log(kept) + np.log(inflation).sum() / total) / 2)


def _codes(keys: Array) -> Array:
    """For keys that were averaged over rows, and so differ by rounding."""
    order = np.argsort(keys)
    codes = np.zeros(len(keys), np.intp)
    codes[order[1:]] = np.cumsum(np.diff(keys[order]) > 1e-11)
    return codes


def _ranks(values: Array) -> Array:
    return np.argsort(np.argsort(values)).astype(float)
