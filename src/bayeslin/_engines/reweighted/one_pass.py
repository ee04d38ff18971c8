"""One weighted pass over the rows, for a noise model.

With s = log σ for a row, p = weight·e^(−2s), r its residual and v the variance of its fitted value,
let e = p(r² + v). The row contributes

    ℓ = log Γ((ν + 1)/2) − log Γ(ν/2) − ½ log ν − s − (ν + 1)/2 · log(1 + e/ν),

and its weight in the next fit is λp, with λ = (ν + 1)/(ν + e). Gaussian noise is the limit ν → ∞.
Adding v accounts for the coefficients that were fitted, as n − k does in least squares.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._base.values import Array
from bayeslin._linalg.system import Coordinates
from bayeslin._stats.moments import Moments, column_squares
from bayeslin._stats.summarise import summarise

DISCOUNTED = 0.25  # a row is reported when λ is below this
MOST_REPORTED = 1000


def degrees_of_freedom(eta: Array, given: float | None) -> float:
    """ν as given, or else from the last of η, which is log(ν − 1)."""
    return 1 + math.exp(eta[-1]) if given is None else given


@dataclass(frozen=True, eq=False)
class Point:
    """Where a pass is made. η is γ, with s = z·γ; and then log(ν − 1) if `df` is None."""

    coordinates: Coordinates
    theta: Array
    root: Array  # of θ's covariance, given the weights
    eta: Array
    df: float | None
    moved: Array | None = None  # how far γ is from where `root` was computed, if that matters

    @property
    def nu(self) -> float:
        return degrees_of_freedom(self.eta, self.df)

    @property
    def gamma(self) -> Array:
        return self.eta[:-1] if self.df is None else self.eta


@dataclass(frozen=True, eq=False)
class Sums:
    """Derivatives of Σℓ. Curvatures have their sign changed, so that they are precisions."""

    weighted: Moments  # with weights λp
    excess: Moments  # what those weights overstate θ's curvature by
    gradient: Array  # in η
    curvature: Array  # in η
    cross: Array  # in θ and η
    reach: Array  # the largest |z| in each column
    n_read: int
    n_discounted: int
    discounted: Array  # position among the rows read, and λ, for the lowest λ

    def __add__(self, other: Sums) -> Sums:
        both = np.vstack([self.discounted, other.discounted + np.array([self.n_read, 0])])
        return Sums(
            self.weighted + other.weighted,
            self.excess + other.excess,
            self.gradient + other.gradient,
            self.curvature + other.curvature,
            self.cross + other.cross,
            np.maximum(self.reach, other.reach),
            self.n_read + other.n_read,
            self.n_discounted + other.n_discounted,
            _lowest(both),
        )


def _lowest(rows: Array) -> Array:
    return np.asarray(rows[np.argsort(rows[:, 1], kind="stable")[:MOST_REPORTED]])


@dataclass(frozen=True, eq=False)
class RowTerms:
    """Each row's share in ℓ, for one copy of it."""

    e: Array
    discount: Array  # λ
    weight: Array  # λp
    excess: Array  # λp less the curvature in the fitted value
    damping: Array  # ν/(ν + e)

    @staticmethod
    def of(nu: float, precision: Array, residual: Array, variance: Array) -> RowTerms:
        e = precision * (residual * residual + variance)
        if nu == math.inf:
            return RowTerms(e, np.ones(len(e)), precision, np.zeros(len(e)), np.ones(len(e)))
        damping = nu / (nu + e)
        discount = damping * (1 + 1 / nu)
        weight = discount * precision
        return RowTerms(e, discount, weight, (weight * residual) ** 2 * (2 / (nu + 1)), damping)

    def slope_in_df(self, nu: float) -> Array:
        constant = special.digamma((nu + 1) / 2) - special.digamma(nu / 2) - 1 / nu
        return np.asarray((constant + self.discount * self.e / nu + np.log(self.damping)) / 2)


def sum_rows(
    point: Point,
    X: Array,
    y: Array,
    z: Array,
    counts: Array | None,
    weights: Array | None,
    positions: Array,
    n_read: int,
) -> Sums:
    x, nu = point.coordinates.rows(X), point.nu
    residual = y - point.coordinates.centre[-1] - x @ point.theta
    precision = np.exp(-2 * np.clip(z @ point.gamma, -300, 300)) * (
        1 if weights is None else weights
    )
    variance = column_squares((x @ point.root).T)
    terms = RowTerms.of(nu, precision, residual, variance)
    copies, e = np.ones(len(y)) if counts is None else counts, terms.e

    size, q = len(point.eta), z.shape[1]
    gradient, curvature, mixed = np.zeros(size), np.zeros((size, size)), np.empty((size, len(y)))
    # A row says less about the noise by its leverage, which the coefficients have used up.
    leverage = terms.weight * variance * (1 if point.moved is None else np.exp(2 * z @ point.moved))
    free = np.maximum(1 - leverage, 0)
    pull, damped = terms.discount * e, 2 * copies * terms.damping
    gradient[:q], curvature[:q, :q] = (copies * (pull - 1)) @ z, (z.T * (damped * pull * free)) @ z
    mixed[:q] = z.T * (damped * terms.weight * residual)
    if point.df is None:  # in ν; the caller changes the variable
        n, share = copies.sum(), terms.damping / nu
        bend = copies * (1 - e) * share * share
        gradient[q] = copies @ terms.slope_in_df(nu)
        curvature[q, q] = n * (
            (special.polygamma(1, nu / 2) - special.polygamma(1, (nu + 1) / 2)) / 4 - 0.5 / nu**2
        )
        curvature[q, q] += copies @ (e * share * share * (2 * nu + e - nu * e)) / (2 * nu * nu)
        curvature[q, :q] = curvature[:q, q] = (bend * e) @ z
        mixed[q] = bend * precision * residual

    low = np.flatnonzero(terms.discount < DISCOUNTED)
    return Sums(
        summarise(X, y, counts, terms.weight),
        Moments.empty(X.shape[1]) if nu == math.inf else summarise(X, y, counts, terms.excess),
        gradient,
        curvature,
        (mixed @ x).T,
        np.abs(z).max(axis=0, initial=0),
        n_read,
        len(low),
        _lowest(np.column_stack([positions[low], terms.discount[low]])),
    )
