"""A model's noise: its size, its tails and its correlation, and the scales η that they learn.

A row is divided by its sd, from the weight and the spread. The correlation is then taken out, and
the likelihood applies to what is left.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.noise.censoring import censored_normal, censored_student
from bayeslin._engines.noise.correlation import Correlation
from bayeslin._engines.noise.likelihood import (
    LOG_ROOT_TWO_PI,
    Expansion,
    Likelihood,
    Reweighting,
    normal_expansion,
)
from bayeslin._engines.noise.part import Part
from bayeslin._engines.noise.spread import LevelNoise, Spread
from bayeslin._priors.noise_sd import NoiseSd

_NOTHING = Part()


@dataclass(frozen=True, eq=False)
class Sites:
    """The Gaussians that stand in for some rows, in units of their noise scale."""

    pull: Array
    precision: Array
    weight: Array  # below 1 for a row that the tails discount
    curvature: Array  # the precision before it was made positive
    log_constant: Array  # the row's log density, less that of its Gaussian with σ = 1

    def log_sd_scores(self, t: Array, variance: Array, sides: Array | None) -> Array:
        """The slope of each row's log likelihood in its log sd. A probability has no 1/sd."""
        is_observed = 1 if sides is None else sides == 0
        return np.asarray(self.pull * t + self.curvature * variance - is_observed)


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """η is the parts' scales, in the order of the fields; and then log σ, if `holds_sd`.

    Wherever a method takes points, further scales may follow η.
    """

    sd: NoiseSd = None
    correlation: Correlation | None = None
    likelihood: Likelihood | None = None  # None is the normal law
    spread: Spread | None = None
    is_censored: bool = False

    @cached_property
    def _parts(self) -> list[tuple[Part, slice]]:
        parts = [part or _NOTHING for part in (self.correlation, self.likelihood, self.spread)]
        ends = np.cumsum([0, *(len(part.start) for part in parts)])
        return [(part, slice(ends[i], ends[i + 1])) for i, part in enumerate(parts)]

    @property
    def of_correlation(self) -> slice:
        return self._parts[0][1]

    @property
    def of_likelihood(self) -> slice:
        return self._parts[1][1]

    @property
    def of_spread(self) -> slice:
        return self._parts[2][1]

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent, normal and of one size."""
        return not (self.correlation or self.likelihood or self.spread or self.is_censored)

    @property
    def is_pooled(self) -> bool:
        """Whether each level of a grouping has its own noise sd."""
        return bool(self.spread and self.spread.grouping)

    @property
    def is_reweighted(self) -> bool:
        """Whether a row's precision depends on the residuals, and so on σ."""
        return self.likelihood is not None or self.is_pooled or self.is_censored

    @property
    def holds_sd(self) -> bool:
        return self.is_reweighted and not isinstance(self.sd, float)

    @property
    def size(self) -> int:
        return int(self.of_spread.stop + self.holds_sd)

    def sd_at(self, eta: Array) -> float:
        """σ, where rows are reweighted."""
        return self.sd if isinstance(self.sd, float) else float(np.exp(eta[-1]))

    def start(self, noise_sd: float) -> Array:
        log_sd = [math.log(noise_sd)] if self.holds_sd else []
        return np.concatenate([*(part.start for part, _ in self._parts), log_sd])

    def log_prior(self, points: Array) -> Array:
        """Of all but σ."""
        return np.asarray(sum(part.log_prior(points[:, span]) for part, span in self._parts))

    def named(self, points: Array) -> dict[str, Array]:
        named: dict[str, Array] = {}
        for part, span in reversed(self._parts):
            named |= part.named(points[:, span])
        return named

    def variances(self, points: Array) -> Array:
        """(points, c): multiples of σ² that predictions depend on."""
        columns = [points[:, :0]]
        if self.correlation:
            columns.append(self.correlation.watched(points[:, self.of_correlation]))
        if self.spread:
            first = points[:, self.of_spread][:, :2]
            columns += [np.exp(2 * first), np.exp(-2 * first)]
        return np.hstack(columns)

    def row_sds(self, columns: Array | None, n_rows: int, points: Array) -> Array:
        """(rows, points): what the spread's columns multiply σ by."""
        if self.spread is None:
            return np.ones((1, len(points)))
        z = self.spread.standard(columns, n_rows)
        return np.asarray(np.exp(self.spread.log_sds(z, points[:, self.of_spread])))

    def sites(
        self,
        point: Array,
        t: Array,
        variance: Array,
        reweighting: Reweighting,
        levels: tuple[LevelNoise, Array] | None,
        sides: Array | None,
        caution: Array | None = None,
    ) -> Sites:
        """`t` and `variance` are as in `likelihood`. `levels` has each row's, if they pool.

        `sides` are as in `censoring`.
        `caution`, from 0 to 1, moves a row's precision towards its weight, which never overshoots.
        """
        factor: Array | float = 1.0
        share: Array | float = 1.0
        if levels:
            factor = levels[0].precision[levels[1]]
            share = levels[0].share[levels[1]]
            t = t * np.sqrt(factor)
            variance = variance * factor
        rows = self._expanded(point[self.of_likelihood], t, variance, sides, reweighting.n_nodes)
        precision = share * (reweighting.precision(rows) if self.likelihood else rows.weight)
        if caution is not None:
            precision += caution * (rows.weight - precision)
        constant = rows.mean + (precision * rows.variance + rows.pull**2 / precision) / 2
        return Sites(
            rows.pull * np.sqrt(factor),
            precision * factor,
            rows.weight,
            rows.curvature * (share * factor),
            constant + LOG_ROOT_TWO_PI,
        )

    def _expanded(
        self, shape: Array, t: Array, variance: Array, sides: Array | None, n_nodes: int
    ) -> Expansion:
        if self.likelihood is None:
            rows = normal_expansion(t, variance)
        else:
            rows = self.likelihood.expanded(t, variance, shape, n_nodes)
        if sides is None:
            return rows
        some = np.flatnonzero(sides != 0)
        censored = t[some], variance[some], sides[some]
        if self.likelihood is None:
            return rows.with_rows(some, censored_normal(*censored, n_nodes - 2))
        scale, df = (values.item() for values in self.likelihood.as_student(shape[None]))
        return rows.with_rows(some, censored_student(*censored, scale, df, n_nodes))
