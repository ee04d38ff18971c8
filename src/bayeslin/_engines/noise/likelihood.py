"""The law of one row's noise, and the Gaussian that stands in for it.

Let t be a row's residual over its noise scale, and v the variance of its fitted value in the same
units. As the fitted value moves by δ, the log density ℓ is replaced by

    height + pull·δ − precision·δ²/2,

which has the same mean, slope and curvature as ℓ over the fitted value's own uncertainty. This is
the variational Gaussian approximation (Opper and Archambeau 2009). The row then enters the one
model with that precision, and with its response at the fitted value plus pull/precision.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bayeslin._base.values import Array
from bayeslin._engines.noise.part import Part

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2

_LEAST_VARIANCE = 1e-7  # of 1 + t². With less, differences of ℓ would be mostly rounding
_AT_THE_CENTRE = 1e-4
_SURE, _UNSURE = 0.01, 0.3  # variances of a fitted value, over the noise scale squared


@dataclass(frozen=True, eq=False)
class Expansion:
    """For each row: the means of ℓ, of −ℓ′ and of −ℓ″ over its fitted value."""

    mean: Array
    pull: Array
    curvature: Array
    weight: Array  # pull over t, which is the row's weight in reweighted least squares
    variance: Array

    def with_rows(self, rows: Array, other: Expansion) -> Expansion:
        """With the other's values at these positions."""
        merged = [values.copy() for values in vars(self).values()]
        for values, others in zip(merged, vars(other).values(), strict=True):
            values[rows] = others
        return Expansion(*merged)


class Likelihood(Part, ABC):
    """A law that is symmetric about 0, at scale 1. Its own scales give its shape."""

    @abstractmethod
    def log_density(self, t: Array, shape: Array) -> Array:
        """`shape` is one point of its scales."""

    @abstractmethod
    def as_student(self, points: Array) -> tuple[Array, Array]:
        """At each point, the scale and df of the Student-t for predictions and censored rows."""

    @property
    @abstractmethod
    def title(self) -> str:
        """For the printed table. A parameter's name in braces stands for its value."""

    def expanded(self, t: Array, variance: Array, shape: Array, n_nodes: int) -> Expansion:
        """By Gauss–Hermite quadrature. Stein's identity gives the derivatives from ℓ alone."""
        variance = variance + _LEAST_VARIANCE * (1 + t * t)
        sd = np.sqrt(variance)
        z, moments = hermite(n_nodes)
        points = z[:, None] * sd
        points += t
        mean, first, second = moments @ self.log_density(points, shape)
        pull = -first / sd
        curvature = -second / variance
        weight = np.divide(pull, t, out=curvature.copy(), where=np.abs(t) > _AT_THE_CENTRE)
        return Expansion(mean, pull, curvature, np.abs(weight), variance)


def normal_expansion(t: Array, variance: Array) -> Expansion:
    ones = np.ones(len(t))
    return Expansion(-LOG_ROOT_TWO_PI - (t * t + variance) / 2, t, ones, ones, variance)


@cache
def hermite(n_nodes: int) -> tuple[Array, Array]:
    """Standard normal nodes z, and the weights that give the means of f, z·f and (z² − 1)·f."""
    z, weights = hermegauss(n_nodes)
    return z, np.array([np.ones(n_nodes), z, z * z - 1]) * weights / weights.sum()


@dataclass(frozen=True)
class Reweighting:
    """How an expansion becomes a row's precision, which must be positive.

    Far from the fit, heavy tails have a negative curvature. So each curvature is raised smoothly to
    at least `floor` times the row's weight, and all are then multiplied by `rescale`, which keeps
    their total. Neither moves the answer, at which the pulls balance. A floor of 1 stands for the
    weights themselves, whose steps are short but safe.
    """

    floor: float = 1.0
    rescale: float = 1.0
    n_nodes: int = 5

    def adjusted(self, share: float, mean_variance: float, most_variance: float) -> Reweighting:
        """For rows whose curvatures add up to this share of their precisions.

        The less sure the fitted values are, the more nodes their quadrature needs.
        """
        rescale = self.rescale if self.floor == 1 else np.clip(self.rescale * share, 0.5, 1)
        n_nodes = 3 if most_variance < _SURE else 5 if mean_variance < _UNSURE else 9
        return Reweighting(self.floor, float(rescale), n_nodes)

    def precision(self, rows: Expansion) -> Array:
        if self.floor == 1:
            return rows.weight
        raised = np.sqrt(rows.curvature**2 + (2 * self.floor * rows.weight) ** 2) + rows.curvature
        return np.asarray(raised * (self.rescale / 2))
