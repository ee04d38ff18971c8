"""Do neighbours in time err together? The likelihood of AR(1) errors, with a mean for each series.

Gaps are ignored: a row follows the one before it in its series.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from bayeslin._analysis.checks.samples import Stretch
from bayeslin._analysis.checks.suspects import Order
from bayeslin._base.values import Array

_RHOS = np.arange(50) / 50
_RATIOS = np.append(0, 2.0 ** np.arange(-6, 9))  # of the means' variance to the errors'
_LEAST_STEPS = 10


@dataclass(frozen=True, eq=False)
class Series:
    rows: Array  # a stretch's, by series and then by time
    codes: Array  # each one's series
    z: Array

    @staticmethod
    def of(stretch: Stretch, order: Order) -> Series | None:
        """None if times repeat within a series, or there is too little to judge by."""
        n = len(stretch.keys)
        time = stretch.column(Order(order.time)) if order.time else np.arange(n)
        keys = stretch.keys if order.by else np.zeros(n)
        rows = np.lexsort((time, keys))
        rows = rows[~np.isnan(time[rows] + stretch.columns["z"][rows])]
        is_step = np.diff(keys[rows]) == 0
        # A series' first step goes to finding its mean.
        if np.sum(is_step[1:] & is_step[:-1]) < _LEAST_STEPS:
            return None
        if not np.diff(time[rows])[is_step].all():
            return None
        z = stretch.columns["z"][rows]
        series = Series(rows, np.cumsum(np.append(0, ~is_step)), z - z.mean())
        return series if np.ptp(z) and series.steps(z).any() else None

    def steps(self, values: Array) -> Array:
        """Differences within series, of values in this order."""
        return np.asarray(np.diff(values)[np.diff(self.codes) == 0])

    def lagged(self, lag: int) -> tuple[float, int]:
        """The correlation of errors that are this many rows apart, and the number of such pairs."""
        is_pair = self.codes[lag:] == self.codes[:-lag]
        earlier = self.z[:-lag][is_pair]
        later = self.z[lag:][is_pair]
        size = np.sqrt((earlier @ earlier) * (later @ later))
        return float(earlier @ later / size) if size else 0.0, len(later)

    @cached_property
    def _forms(self) -> tuple[Array, Array, Array, Array]:
        """For each ρ and length of series: 1ᵀR⁻¹1, Σ(1ᵀR⁻¹z)² and their number; and zᵀR⁻¹z."""
        z = self.z
        rho = _RHOS[:, None]
        n = np.bincount(self.codes)
        last = np.cumsum(n) - 1
        first = last - n + 1
        total = np.bincount(self.codes, z)
        ends = z[first] + z[last]  # a lone row is both, which the formulas allow for
        lengths, kinds, number = np.unique(n, return_inverse=True, return_counts=True)
        sums = [np.bincount(kinds, v) for v in (total**2, total * ends, ends**2)]
        ones = ((1 - rho) * lengths + 2 * rho) / (1 + rho)
        cross = (1 - rho) ** 2 * sums[0] + 2 * rho * (1 - rho) * sums[1] + rho**2 * sums[2]
        lagged = (z[1:] * z[:-1]) @ (np.diff(self.codes) == 0)
        inner = z @ z - z[first] @ z[first] - z[last] @ z[last]
        squares = (z @ z - 2 * _RHOS * lagged + _RHOS**2 * inner) / (1 - _RHOS**2)
        return ones, cross / (1 + rho) ** 2, number, squares

    def _likelihood(self, ratio: float | None) -> tuple[Array, Array]:
        """At each ρ: its logarithm, and the errors' variance. With None the means are flat."""
        ones, cross, number, squares = self._forms
        n_steps = len(self.z) - number.sum()
        inflation, df = (ones, n_steps) if ratio is None else (1 + ratio * ones, len(self.z))
        explained = (cross / inflation).sum(axis=1) * (1 if ratio is None else ratio)
        variance = np.maximum(squares - explained, 1e-12 * squares) / df
        logs = df * np.log(variance) + np.log(inflation) @ number + n_steps * np.log1p(-(_RHOS**2))
        return -logs / 2, variance

    @cached_property
    def _restricted(self) -> tuple[float, float, float]:
        """With flat means: the best ρ, its gain over 0, and its variance over that at 0."""
        logs, variance = self._likelihood(None)
        best = int(np.argmax(logs))
        return float(_RHOS[best]), float(logs[best] - logs[0]), variance[best] / variance[0]

    @property
    def rho(self) -> float:
        return self._restricted[0]

    def chance(self) -> float:
        """One-sided, as errors that alternate leave most intervals too wide."""
        return float(special.ndtr(-np.sqrt(2 * self._restricted[1])))

    def fitted(self, has_means: bool) -> tuple[float, float, float, float]:
        """ρ; the variances of the errors and the series' means, over the model's; and the gain
        in log likelihood for each row. `has_means` if the model has one for each series."""
        if has_means:
            rho, gain, variance = self._restricted
            return rho, variance, 0.0, gain / len(self.z)
        logs, variances = np.stack([self._likelihood(ratio) for ratio in _RATIOS], axis=1)
        i, j = np.unravel_index(np.argmax(logs), logs.shape)
        variance = variances[i, j] / variances[0, 0]
        gain = logs[i, j] - logs[0, 0]
        return float(_RHOS[j]), variance, variance * _RATIOS[i], gain / len(self.z)

    def correlated_squares(self, values: Array, rho: float) -> Array:
        """vᵀRv for each column v of values in this order."""
        below = np.append(-rho * (np.diff(self.codes) == 0), 0)
        # Σ ρᵏ v over a row and those before it in its series.
        running = linalg.solve_banded((1, 0), [np.ones(len(below)), below], values)
        return np.asarray((values * (2 * running - values)).sum(axis=0))
