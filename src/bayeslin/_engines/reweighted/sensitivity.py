"""How much the variance of x·θ owes to each part of a noise model, and so how heavy its tails are.

A coefficient that rests on a small group of rows is only as sure as that group's spread.
"""

from dataclasses import dataclass

import numpy as np

from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._engines.query import Query
from bayeslin._stats.moments import column_squares


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """Near `gamma`, θ's covariance has the factor root·exp(Σⱼ Δγⱼ·slopes[j])."""

    gamma: Array
    root: Array
    slopes: Array

    def df(self, query: Query, gamma_root: Array) -> Array:
        """Satterthwaite's: those of the χ² whose log varies as much as the variance of x·θ."""
        along = query.times(self.root)
        gradient = np.array([np.einsum("ij,ij->i", along @ slope, along) for slope in self.slopes])
        gradient /= column_squares(along.T) + 1e-300
        return np.asarray(np.clip(0.5 / (column_squares(gamma_root.T @ gradient) + 1e-300), 1, 1e6))

    def stretched(self, deviations: Array, gammas: Array) -> Array:
        """Draws of θ's deviation at `gamma` → draws at each row of `gammas`."""
        units = deviations @ np.linalg.pinv(self.root).T
        for rows in spans(len(units), (1 << 20) // self.slopes[0].size):
            values, vectors = np.linalg.eigh(
                np.tensordot(gammas[rows] - self.gamma, self.slopes, 1)
            )
            turned = np.einsum("nij,ni->nj", vectors, units[rows]) * np.exp(values)
            units[rows] = np.einsum("nij,nj->ni", vectors, turned)
        return np.asarray(units @ self.root.T)
