"""The loop of reweighting: move the rows' reference fit until it is the fit that they give."""

import math
from dataclasses import replace

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._engines.sources.reference import Refreshed, refresh
from bayeslin._engines.sources.rows import RowSource

UNSETTLED = (
    "The noise model did not settle. That happens when many rows can be fitted exactly, as with a "
    "response that is mostly one value: use a simpler spread formula, or a larger df. It also "
    "happens beside a fill value such as 1e36: make that a missing value."
)

_MOST_WARMING = 100
_WARM = 0.03  # the largest step in a row's log sd at which the search takes over
_MOST_ROUNDS = 4  # between two steps of the search
_NEAR = 0.02  # the mean squared change in the fitted values, below which Newton's steps are safe
_NEWTON_FLOOR = 0.15
_AT_REST = 0.1  # of the search's tolerance
_LEAST_RATE = 0.2
_ROUNDING = 1e-13  # of the response's size


class Settling:
    def __init__(self, density: ScaleDensity, source: RowSource, is_restricted: bool) -> None:
        """Unless `is_restricted`, the coefficients are taken as known, as in plain ML."""
        self._density = density
        self._source = source
        self._is_restricted = is_restricted
        self._rate = 1.0
        grouped = source.plain.grouped
        # Among many levels a few are always slow, and no one of them matters to the coefficients.
        self._allowance = 1 + (grouped.layout.n_effects / 10 if grouped else 0)

    def warmed(self, point: Array) -> Array:
        """A better start, by cheap steps in the noise's size alone."""
        point = point.copy()
        noise = self._source.noise
        scales = self._density.scales
        slopes = noise.of_spread.start + np.arange(len(self._source.reach))
        for _ in range(_MOST_WARMING):
            steps = self.refreshed(point).log_sd_steps
            size = (np.abs(steps[:-1]) * self._source.reach).max(initial=0)
            size += abs(steps[-1]) if scales.has_sd else 0
            point[slopes] += steps[:-1] / max(1, size)
            if scales.has_sd:  # this is the EM step, which may be long without being rash
                point[scales.of_sd] += math.log(max(1 + 2 * steps[-1], 1e-4)) / 2
            if size < _WARM:
                break
        return point

    def settle(self, tolerance: float, point: Array) -> None:
        """For a model that has no scales to search."""
        if not any(self.settles(tolerance, point) for _ in range(_MOST_WARMING)):
            raise BayeslinError(UNSETTLED)

    def settles(self, tolerance: float, point: Array) -> bool:
        """Whether the reference has come to rest at these scales."""
        source, before = self._source, math.inf
        for turn in range(_MOST_ROUNDS):
            was_near = source.reweighting.floor < 1
            moved = self.refreshed(point).moved
            is_near = moved < _NEAR * source.plain.moments.n
            floor = _NEWTON_FLOOR if is_near else 1.0
            source.reweighting = replace(source.reweighting, floor=floor)
            if was_near and moved < _AT_REST * tolerance * self._allowance:
                return True
            if turn and was_near and moved > before / 2:  # the steps overshoot
                self._rate = max(0.7 * self._rate, _LEAST_RATE)
            before = moved if was_near else math.inf
        return False

    def refreshed(self, point: Array) -> Refreshed:
        """Move the reference towards the fit at these scales."""
        density = self._density
        scales = self._density.scales
        points = point[None]
        eta = point[scales.of_noise].copy()
        given = density.given(points)
        sd = float(density.noise_sd(points, given)[0])
        moments = self._source.plain.moments
        rounding = _ROUNDING * abs(moments.origin[-1]) * math.sqrt(moments.mean_weight)
        if not (sd > rounding and np.isfinite(given.half_log_V[0])):
            raise BayeslinError(UNSETTLED)
        effects = None
        if self._source.plain.grouped:
            effects = density.at(eta).rows.conditional(scales.roots(points)[0])
        root = given.root[0] if self._is_restricted else given.root[0][:, :0]
        density.forget()
        refreshed = refresh(self._source, eta, sd, given.theta[0], root, effects, self._rate)
        if not np.isfinite(refreshed.log_sd_steps).all():
            raise BayeslinError(UNSETTLED)
        return refreshed
