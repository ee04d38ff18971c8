"""The gradient of the scales' density. A covariance of visits has too many for differences."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._engines.system import Given
from bayeslin._linalg.peak import Objective

if TYPE_CHECKING:  # it needs Numba
    from bayeslin._engines.sources.by_pattern import ByPattern

_STEP = 1e-3  # for the differences along the other scales, which are few
_MOST_EM_STEPS = 40
_EM_TURN = 0.003  # after a step that changes the whitened rows by less, Newton's method takes over


@dataclass(frozen=True, eq=False)
class Gradient:
    density: ScaleDensity
    objective: Objective  # the log posterior, or else the log likelihood
    is_restricted: bool

    @property
    def source(self) -> ByPattern:
        return cast("ByPattern", self.density.source)

    def __call__(self, points: Array) -> Array:
        with np.errstate(invalid="ignore"):
            of_others = (self._moved(points, _STEP) - self._moved(points, -_STEP)) / (2 * _STEP)
        return np.hstack([self._of_visits(points, self.density.given(points)), of_others])

    def target(self, points: Array) -> tuple[Array, Array, Array]:
        """For `chains`, which are exact even if the gradient is a little off."""
        given = self.density.given(points)
        logs, values = self.density.of_given(points, given)
        with np.errstate(invalid="ignore"):
            of_others = (self._moved(points, _STEP) - logs[:, None]) / _STEP
        return logs, np.hstack([self._of_visits(points, given), of_others]), values

    def _moved(self, points: Array, step: float) -> Array:
        """(points, other scales): the objective after this step along each."""
        d = points.shape[1]
        moves = step * np.eye(d)[self.source.noise.of_correlation.stop :]
        if not len(moves):
            return points[:, :0]
        return self.objective((points[:, None] + moves).reshape(-1, d)).reshape(len(points), -1)

    @np.errstate(all="ignore")
    def _of_visits(self, points: Array, given: Given) -> Array:
        with_prior = self.objective == self.density.log_posterior
        of_visits = points[:, self.source.noise.of_correlation]
        return self.source.covariance.gradient(of_visits, self._scores(points, given), with_prior)

    def _scores(self, points: Array, given: Given) -> Array:
        """At each point, the derivative of the log likelihood by Σ."""
        density = self.density
        scales = self.density.scales
        m = self.source.covariance.n_visits
        sds = density.noise_sd(points, given)
        roots = given.root
        if not self.is_restricted:
            roots = roots[:, :, :0]
            if scales.df < np.inf:
                sds = np.sqrt(given.squares / density.system.moments.n)
        scores = np.full((len(points), m, m), np.nan)
        for j in np.flatnonzero(np.isfinite(given.half_log_V)):
            eta = points[j, scales.of_noise]
            effects = None
            if self.source.plain.grouped:
                effects = density.at(eta).rows.conditional(scales.roots(points[j, None])[0])
            scores[j] = self.source.score(eta, sds[j], given.theta[j], roots[j], effects)
        return scores

    def warmed(self, point: Array) -> Array:
        """A better start, by EM steps in Σ alone. Missing visits are the missing data."""
        part, scales = self.source.covariance, self.density.scales
        place = self.source.noise.of_correlation
        point = point.copy()
        for _ in range(_MOST_EM_STEPS):
            score = self._scores(point[None], self.density.given(point[None]))[0]
            before = point[place].copy()
            covariance = part.covariances(before[None])[0]
            covariance += 2 * covariance @ score @ covariance / part.n_repeats
            if not (np.isfinite(covariance).all() and np.linalg.eigvalsh(covariance)[0] > 0):
                break
            point[place] = part.point_of(covariance)
            if scales.has_sd:
                point[scales.of_sd] += np.log(covariance[0, 0]) / 2
            if part.turn(np.array([point[place], before])) < _EM_TURN:
                break
        return point
