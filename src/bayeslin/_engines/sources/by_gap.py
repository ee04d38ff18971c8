"""A correlation from one pass: the statistics of each row beside the one before, for each gap.

That is enough where a row tells its series' state exactly, and no effects vary but the series' own
intercepts. Whitened, each series is then one row for its level, and the rest lies within it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.levels.effects import Conditional
from bayeslin._engines.levels.products import WhitenedProducts
from bayeslin._engines.noise.markov import Markov
from bayeslin._engines.noise.model import NoiseModel
from bayeslin._engines.sources.base import PlainRows, Source, Whitened
from bayeslin._stats.factors import factor_of
from bayeslin._stats.lags import LagMoments, whitened_pairs
from bayeslin._stats.rotations import rotate_in


class ByGap(Source):
    def __init__(self, plain: PlainRows, noise: NoiseModel, lags: LagMoments) -> None:
        """If the series have intercepts, `lags` code each by its level."""
        super().__init__(plain, noise)
        assert isinstance(noise.correlation, Markov)
        self._correlation = noise.correlation
        m = len(lags.origin)
        pairs = lags.about(np.append(0, plain.system.coordinates.centre))
        rest = lags.rest
        is_live = pairs[:, :-1].any(axis=1)  # without weights, half of a triangle is zero
        pairs = pairs[is_live]
        self._series = lags.series.repeat(2)[is_live]
        gaps = np.union1d(lags.gaps, rest[:, -1])
        self._steps = self._correlation.clock.steps(gaps)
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
        self._cost = 1e5 + (len(pairs) + len(rest) + 3 * m) * m * (10 + m / 4)
        self._mean_factors = np.array([plain.moments.mean_factor])
        if plain.grouped:
            self._mean_factors = plain.grouped.layout.groups.levels[0].mean_factors

    @property
    def node_cost(self) -> float:
        return self._cost

    def at(self, eta: Array) -> Whitened:
        fade, variance = self._correlation.transition(self._steps, eta[None])
        rows, rest = (
            whitened_pairs(*part, fade[:, 0], variance[:, 0] ** -0.5) for part in self._parts
        )
        levels = np.zeros((len(self._mean_factors), 1, rows.shape[1]))
        left = rows[: rotate_in(levels, self._series, rows), 1:]
        within = factor_of(np.concatenate([left, rest]))
        first = int(not self.plain.priors.intercept)
        series = _Series(
            self.plain,
            np.column_stack([np.zeros(len(within)), within])[:, first:],
            levels[:, 0, 0],
            levels[:, 0, first:],
            self._mean_factors,
        )
        return Whitened(series, float(self._counts @ np.log(variance[:, 0])) / 2)


@dataclass(frozen=True, eq=False)
class _Series:
    """Whitened series, in the columns [X y] of the coefficients."""

    plain: PlainRows
    within: Array
    lengths: Array  # of each series' whitened column of ones
    rows: Array  # what lies along that column
    mean_factors: Array  # how far its rows have faded: 1 if not at all

    def factors(self, roots: Array) -> tuple[Array, Array]:
        factors, half_logs = zip(*(self._node(np.sum(root**2)) for root in roots), strict=True)
        return np.array(factors), np.array(half_logs)

    def _node(self, between: float) -> tuple[Array, float]:
        """A discount raises a series' whole likelihood to a power, its intercept's part included.

        Otherwise the many series that have faded would each still speak for a high correlation.
        """
        priors, faded = self.plain.priors, self.mean_factors
        if priors.absorbs:
            return self.within, float(faded @ np.log(self.lengths))
        variances = 1 + between * self.lengths**2 / faded
        levels = factor_of(self.rows / np.sqrt(variances)[:, None])
        half_log = faded @ np.log(variances) / 2
        if priors.has_flat_intercept and not priors.groups:  # the solve charges for it in full
            half_log -= (1 - faded) @ np.log(self.lengths)
        return np.concatenate([self.within, levels]), half_log

    def conditional(self, roots: Array) -> Conditional:
        grouped = self.plain.grouped
        assert grouped is not None
        triangles = self.lengths[:, None, None]
        rows = self.rows[:, None]
        products = WhitenedProducts(grouped.layout, triangles, rows, self.within.T @ self.within)
        return grouped.effects.of(products).conditional(roots, np.eye(self.rows.shape[1]))

    def forget(self) -> None:
        pass
