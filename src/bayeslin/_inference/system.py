"""The statistics as a small least-squares problem, in coordinates that keep it well conditioned."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import EPS, Array
from bayeslin._stats.moments import Moments, column_squares, stacked

# How much of a column's spread rounding may have changed, over any number of merges.
_ROUNDING = 4096 * EPS


@dataclass(frozen=True, eq=False)
class Coordinates:
    """θ is the coefficients, but with the intercept measured at `centre`, a point of [X y].

    `dropped` columns repeat earlier ones, and have θ = 0. The data say nothing along the
    directions in `blind`, one for each of them; `slack` is what counts as rounding there.
    """

    intercept: bool
    centre: Array
    dropped: Array | None = None
    blind: Array | None = None
    slack: Array | None = None

    def rows(self, X: Array) -> Array:
        """Rows x with E[y] = centre[-1] + x·θ."""
        if not self.intercept:
            return X
        x = np.empty((len(X), X.shape[1] + 1), order="F" if X.flags.f_contiguous else "C")
        x[:, 0] = 1
        np.subtract(X, self.centre[:-1], out=x[:, 1:])
        return x

    def combination(self, weights: Array) -> tuple[Array, float]:
        """x and a constant with weights·w = constant + x·θ."""
        if not self.intercept:
            return weights, 0.0
        return weights - weights[0] * np.append(0, self.centre[:-1]), weights[0] * self.centre[-1]

    def natural(self, theta: Array) -> Array:
        """The coefficients for θ, along the last axis."""
        w = theta.copy()
        if self.intercept:
            w[..., 0] += self.centre[-1] - theta[..., 1:] @ self.centre[:-1]
        if self.dropped is not None:
            w[..., self.dropped] = np.nan
        return w

    def undetermined(self, x: Array) -> Array:
        """Whether each x·θ depends on a direction that the data do not fix."""
        if self.blind is None:
            return np.zeros(len(x), bool)
        allowed = 1e-8 * (np.abs(x) @ np.abs(self.blind)) + self.slack
        result: Array = (np.abs(x @ self.blind) > allowed).any(axis=1)
        return result


@dataclass(frozen=True, eq=False)
class System:
    """‖matrix·[θ, −1]‖² is the weighted residual sum of squares. A square matrix is triangular."""

    matrix: Array
    tolerance: Array  # for each column, a length that is indistinguishable from rounding
    max_rank: int
    weight: float
    coordinates: Coordinates

    @staticmethod
    def of(moments: Moments, intercept: bool, centred: bool) -> System:
        """Only a flat intercept may be `centred`: moving it would tilt any other prior."""
        root, factor = math.sqrt(moments.weight), moments.factor
        level = root * (moments.offset if centred else moments.mean)
        if intercept:
            matrix = np.zeros((len(factor) + 1, len(level) + 1), order="F")
            matrix[0, 0], matrix[0, 1:], matrix[1:, 1:] = root, level, factor
        else:
            matrix = stacked(factor, level[None])
        # The values were rounded as they stood, before they were centred; and a level that is
        # left in gets rounded again.
        tolerance = np.full(matrix.shape[1], 8 * EPS * root + 1e-300)
        tolerance[int(intercept) :] = (
            _ROUNDING * np.sqrt(column_squares(factor))
            + np.abs(moments.origin) * ((1 if centred else 8) * EPS * root)
            + 1e-300
        )
        centre = moments.origin if centred else np.zeros(len(level))
        return System(
            matrix, tolerance, moments.rows, moments.weight, Coordinates(intercept, centre)
        )
