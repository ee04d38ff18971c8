"""The statistics as a small least-squares problem, in coordinates that keep it well conditioned."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayeslin._base.values import EPS, Array, shaped
from bayeslin._stats.moments import Moments, column_squares, stacked

# How much of a column's spread rounding may have changed, over any number of merges.
_ROUNDING = 4096 * EPS


@dataclass(frozen=True, eq=False)
class Coordinates:
    """θ is the coefficients, but with the intercept measured at `centre`, a point of [X y].

    `dropped` columns repeat earlier ones, and have θ = 0. The data say nothing along the
    directions in `null_space`, one for each of them; `null_tolerance` is what counts as rounding
    there.
    """

    intercept: bool
    centre: Array
    dropped: Array | None = None
    null_space: Array | None = None
    null_tolerance: Array | None = None

    def rows(self, X: Array) -> Array:
        """Rows x with E[y] = centre[-1] + x·θ."""
        if not self.intercept:  # beside absorbed levels, the columns are still centred
            return X - self.centre[:-1] if self.centre.any() else X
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

    def loadings(self, root: Array) -> Array:
        """A factor of θ's covariance, (..., k, j) → the coefficients', as (..., j, k)."""
        directions = replace(self, centre=np.append(self.centre[:-1], 0))
        return directions.natural(np.swapaxes(root, -1, -2))

    def undetermined(self, x: Array) -> Array:
        """Whether each x·θ depends on a direction that the data do not fix."""
        if self.null_space is None:
            return np.zeros(len(x), bool)
        allowed = 1e-8 * (np.abs(x) @ abs(self.null_space)) + self.null_tolerance
        return np.asarray((np.abs(x @ self.null_space) > allowed).any(axis=1))

    def to_arrays(self) -> dict[str, Array | None]:
        null = {"dropped": self.dropped, "blind": self.null_space, "slack": self.null_tolerance}
        return {"centre": self.centre, **null}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], k: int, intercept: bool) -> Coordinates:
        centre = shaped(arrays["centre"], k - intercept + 1)
        if "dropped" not in arrays:
            return Coordinates(intercept, centre)
        d = len(dropped := np.arange(k)[arrays["dropped"]])
        null = shaped(arrays["blind"], k, d), shaped(arrays["slack"], d)
        return Coordinates(intercept, centre, dropped, *null)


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
        root = math.sqrt(moments.weight)
        factor = moments.factor
        matrix = system_rows(moments, intercept, centred)
        matrix = matrix if intercept else stacked(factor, matrix[:1])
        # The values were rounded as they stood, before they were centred; and a level that is
        # left in gets rounded again.
        tolerance = np.full(matrix.shape[1], 8 * EPS * root + 1e-300)
        tolerance[int(intercept) :] = (
            _ROUNDING * np.sqrt(column_squares(factor))
            + np.abs(moments.origin) * ((1 if centred else 8) * EPS * root)
            + 1e-300
        )
        centre = moments.origin if centred else np.zeros(len(moments.origin))
        return System(
            matrix, tolerance, moments.rows, moments.weight, Coordinates(intercept, centre)
        )


def system_rows(moments: Moments, intercept: bool, centred: bool) -> Array:
    """The mean as one row, above the centred factor. With an intercept, that is a triangle."""
    root = math.sqrt(moments.weight)
    first = int(intercept)
    rows = np.zeros((len(moments.factor) + 1, len(moments.origin) + first), order="F")
    rows[0, 0], rows[1:, first:] = root, moments.factor
    rows[0, first:] = root * (moments.offset if centred else moments.mean)
    return rows


def residual_squares(moments: Moments, coordinates: Coordinates, theta: Array) -> float:
    w = np.append(theta[int(coordinates.intercept) :], -1)
    level = (moments.origin - coordinates.centre + moments.offset) @ w
    if coordinates.intercept:
        level += theta[0]
    return float(np.sum(moments.times(w) ** 2) + moments.weight * level**2)
