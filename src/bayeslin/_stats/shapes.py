"""The shape of some standardised residuals z, kept in bins that add."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bayeslin._base.values import Array

N_BINS = 240
_BINS_PER_UNIT = 20  # of asinh(z), so that bins are 0.05 wide at 0, and reach to ±200
_STEP = 0.005  # of log t, between the values at which the cumulant is worked out


@dataclass(frozen=True, eq=False)
class ResidualShape:
    sums: Array  # (3, bins): of 1, z and z², each times the row's share

    @staticmethod
    def of(z: Array, shares: Array) -> ResidualShape:
        bins = np.clip(np.arcsinh(z) * _BINS_PER_UNIT + N_BINS / 2, 0, N_BINS - 1).astype(int)
        return ResidualShape(np.array([np.bincount(bins, shares * z**p, N_BINS) for p in range(3)]))

    def __add__(self, other: ResidualShape) -> ResidualShape:
        return ResidualShape(self.sums + other.sums)

    def cumulant(self, t: Array) -> Array:
        """The log of the mean of exp(t·z), for positive t. Each bin is taken for a normal."""
        if not len(t):
            return t
        shares, first, second = self.sums[:, self.sums[0] > 0]
        means = first / shares
        variances = np.maximum(second / shares - means**2, 0)
        ends = np.log([t.min(), t.max()]) / _STEP
        grid = np.exp(_STEP * np.arange(np.floor(ends[0]), np.ceil(ends[1]) + 1))
        logs = np.outer(grid, means) + np.outer(grid**2, variances / 2)
        return np.asarray(np.interp(t**2, grid**2, logsumexp(logs, 1, shares / shares.sum())))
