"""Gaussian priors whose sds follow a few learnt scales."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array
from bayeslin._linalg.gaussian import GaussianPrior


@dataclass(frozen=True, eq=False)
class ScaledPrior:
    """Coefficient j has mean 0, and the variance σ² / Σ_d (penalties[d, j] / τ_d²).

    A curve and `Shrink` have one scale τ. A surface has one for each direction.
    """

    columns: Array
    penalties: Array  # (scales, columns)
    unseen: Array  # the same, for coefficients beyond a smooth's knots, on which no row bears

    @staticmethod
    def of(prior: GaussianPrior) -> ScaledPrior:
        """That prior's sds times one τ."""
        return ScaledPrior(prior.columns, prior.sd[None] ** -2.0, np.zeros((1, 0)))

    @property
    def n_scales(self) -> int:
        return len(self.penalties)

    def precisions(self, taus: Array) -> Array:
        """(nodes, columns), times σ², given (nodes, scales)."""
        return np.asarray(taus**-2.0 @ self.penalties)

    def unseen_precisions(self, taus: Array) -> Array:
        return np.asarray(taus**-2.0 @ self.unseen)

    def standardised(self, sizes: Array) -> ScaledPrior:
        """With a variance at τ = 1 that averages σ², over rows whose columns have these sizes."""
        variance = np.sum(sizes**2 / self.penalties.sum(axis=0)) or 1.0
        return ScaledPrior(self.columns, self.penalties * variance, self.unseen * variance)
