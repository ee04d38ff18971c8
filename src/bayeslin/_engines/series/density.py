"""The density of ρ, and of the sd of the series' intercepts if they are pooled.

Whitened at ρ, each series is one row for its level, and the rest lies within it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.grouped.covariance import Covariances
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._engines.integrated.system import ScaledSystem
from bayeslin._engines.series.steps import Clock
from bayeslin._stats.factors import OutOfRange, factor_of
from bayeslin._stats.lags import ENDLESS, LagMoments, whitened_pairs
from bayeslin._stats.rotations import rotate_in

RHO = "rho"


@dataclass(frozen=True, eq=False)
class Whitened:
    """At one ρ, in the columns [X y] of the coefficients."""

    within: Array
    weights: Array  # each series' precision, over σ⁻²
    means: Array
    half_log: float


class Autocorrelation:
    """The first scale gives ρ. A second is the pooled intercepts'."""

    def __init__(self, clock: Clock, pooled: Covariances | None) -> None:
        self.clock, self._pooled, self.size = clock, pooled, 2 if pooled else 1

    @property
    def start(self) -> Array:
        return np.append(0.3, self._pooled.start if self._pooled else [])

    @property
    def has_stated_prior(self) -> bool:
        return bool(self._pooled and self._pooled.has_stated_prior)

    def scans(self, point: Array) -> dict[int, Array]:
        own = {0: np.arange(-3.0, 5, 0.5)}
        return own | {1: self._pooled.scans(point[1:])[0]} if self._pooled else own

    def log_prior(self, points: Array, noise_sd: Array) -> Array:
        own = self.clock.log_prior(points[:, 0])
        return own + self._pooled.log_prior(points[:, 1:], noise_sd) if self._pooled else own

    def between(self, points: Array) -> Array:
        """The variance of the series' intercepts, over σ²."""
        return (
            self._pooled.variances(points[:, 1:])[:, 0] if self._pooled else np.zeros(len(points))
        )

    def variances(self, points: Array) -> Array:
        added = self.clock.decay(np.array([3.0, 10, 100]), points[:, 0])[1]
        return np.column_stack([added.T, self.between(points)])

    def named(self, points: Array) -> dict[str, tuple[Array, bool]]:
        sds = self._pooled.named(points[:, 1:]) if self._pooled else {}
        return {RHO: (self.clock.rho(points[:, 0]), False), **sds}


class SeriesDensity(ScaleDensity):
    covariances: Autocorrelation
    no_peak = (
        "The autocorrelation cannot be found, since the model fits the rows almost exactly. "
        "Check whether a predictor contains the response."
    )

    def __init__(
        self, system: ScaledSystem, covariances: Autocorrelation, lags: LagMoments, factors: Array
    ) -> None:
        """`factors` say how far the rows of each intercept have faded: 1 if not at all."""
        super().__init__(system, covariances, None)
        self._factors = factors
        self.clock = covariances.clock
        m = len(lags.origin)
        pairs, rest = lags.about(np.append(0, system.coordinates.centre)), lags.rest
        is_live = pairs[:, :-1].any(axis=1)  # without weights, half of a triangle is zero
        pairs, self._series = pairs[is_live], lags.series.repeat(2)[is_live]
        gaps = np.union1d(lags.gaps, rest[:, -1])
        self._steps = np.where(gaps == ENDLESS, ENDLESS, self.clock.steps(gaps))
        self._counts = np.bincount(np.searchsorted(gaps, lags.gaps), lags.counts, len(gaps))
        self._parts = [
            (
                np.ascontiguousarray(rows[:, u]),
                np.ascontiguousarray(rows[:, v]),
                np.searchsorted(gaps, rows[:, -1]),
            )
            for rows, u, v in (
                (pairs, np.r_[0, 2 : m + 1], np.r_[1, m + 1 : 2 * m]),
                (rest, np.r_[: m - 1], np.r_[m - 1 : 2 * m - 2]),
            )
        ]
        self.cost = 1e5 + (len(pairs) + len(rest) + 3 * m) * m * (10 + m / 4)
        self._last: tuple[float, Whitened] | None = None

    def at(self, t: float) -> Whitened:
        """Neighbouring nodes share their ρ."""
        if self._last and self._last[0] == t:
            return self._last[1]
        fade, variance = self.clock.decay(self._steps, np.array([t]))
        rows, rest = (
            whitened_pairs(*part, fade[:, 0], variance[:, 0] ** -0.5) for part in self._parts
        )
        levels = np.zeros((len(self._factors), 1, rows.shape[1]))
        left = rows[: rotate_in(levels, self._series, rows), 1:]
        within, roots = factor_of(np.concatenate([left, rest])), levels[:, 0, :1]
        first = int(not self.system.priors.intercept)
        found = Whitened(
            np.column_stack([np.zeros(len(within)), within])[:, first:],
            roots[:, 0] ** 2,
            levels[:, 0, first:] / roots,
            float(self._counts @ np.log(variance[:, 0])) / 2,
        )
        self._last = t, found
        return found

    def whitened(self, points: Array) -> tuple[Array, Array]:
        width, between = self.system.priors.k + 1, self.covariances.between(points)
        factors, half_logs = np.zeros((len(points), 2 * width + 3, width)), np.empty(len(points))
        for j in np.argsort(points[:, 0], kind="stable"):
            try:
                factor, half_logs[j] = self._node(self.at(points[j, 0]), between[j])
                factors[j, : len(factor)] = factor
            except OutOfRange:  # so far out that there is no mass
                half_logs[j] = np.nan
        return factors[:, : np.flatnonzero(factors.any(axis=(0, 2))).max(initial=0) + 1], half_logs

    def _node(self, at: Whitened, between: float) -> tuple[Array, float]:
        """A discount raises a series' whole likelihood to a power, its intercept's part included.

        Otherwise the many series that have faded would each still speak for a high ρ.
        """
        priors, factors = self.system.priors, self._factors
        if priors.absorbs:
            return at.within, at.half_log + factors @ np.log(at.weights) / 2
        variances = 1 + between * at.weights / factors
        levels = factor_of(at.means * np.sqrt(at.weights / variances)[:, None])
        half_log = at.half_log + factors @ np.log(variances) / 2
        if priors.has_flat_intercept and not priors.groups:  # the solve charges for it in full
            half_log -= (1 - factors) @ np.log(at.weights) / 2
        return np.concatenate([at.within, levels]), half_log

    def forget(self) -> None:
        self._last = None
