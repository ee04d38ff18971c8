"""A model at the peak of its likelihood, where each quantity is a Student-t.

A quantity's variance v depends on the scales, which are only estimated. The χ² that varies as much
as v does has 2/Var(log v) degrees of freedom (Satterthwaite), as in lmerTest.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._base.values import Array, prefixed
from bayeslin._engines.coverage import df_of_reach, reach, shortfall, t_coverage
from bayeslin._engines.integrated.density import ScaleDensity, no_mass_if_undefined
from bayeslin._engines.integrated.drift import with_drift
from bayeslin._engines.integrated.marginal import Estimates
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.integrated.scales import Scales
from bayeslin._engines.integrated.search import peaks_of
from bayeslin._engines.integrated.solve import at_nodes, searching, with_estimates
from bayeslin._engines.noise.likelihood import LOG_ROOT_TWO_PI
from bayeslin._engines.query import Query
from bayeslin._engines.sources.base import Source
from bayeslin._linalg.mixture import Mixture

_PEAK_TOLERANCE = 1e-8
_AT_ZERO = 1e-4  # a scale that peaks this near to 0 is 0
_STEP = 1e-2  # of a scale's standard error, for the slopes of log v
_LONGEST_MOVE = 2e-2  # along a ridge the standard error is huge, and a long move would leave it
# With this many levels for each coefficient, plain ML understates a variance by under a tenth.
_AMPLE_LEVELS = 15


@dataclass(eq=False, kw_only=True)
class PeakPosterior(NodePosterior):
    """Its `variance` is the square of the standard error, which takes the scales as known
    unless it has a `drift`.
    """

    nearby: NodePosterior  # a node up each independent axis of the scales, and then one down
    steps: Array  # how far those lie from the peak, in standard errors
    noise_df: float  # infinite if σ is known
    log_likelihood: float = math.nan  # the peak's height, which is that of REML if that was used
    restricted: PeakPosterior | None = None  # the REML fit, beside a plain ML fit of few levels

    def undetermined(self, query: Query) -> Array:
        """What is a level's effect and what is noise may be arbitrary too."""
        is_unknown = super().undetermined(query)
        if query.groups is None or not self.at.confounded.has_noise:
            return is_unknown
        rows = query.groups
        groupings = sorted(self.at.confounded.groupings)
        is_used = (rows.levels[:, groupings] >= 0) & rows.Z[:, groupings].any(axis=2)
        return np.asarray(is_unknown | is_used.any(axis=1))

    def marginals(self, query: Query) -> Mixture:
        law = super().marginals(query)
        return replace(law, df=np.minimum(self._df(query, law.square[:, 0])[:, None], law.df))

    def _df(self, query: Query, variance: Array) -> Array:
        df = self._satterthwaite(query)
        if self.restricted is None:
            return df
        # Plain ML's sds are too small, as they ignore that the coefficients were estimated. Its
        # standard error is kept, with the df that make its 95% interval as wide as REML's.
        better = self.restricted.marginals(query)
        better_df = np.ravel(better.df)
        ratio = np.divide(better.square[:, 0], variance, out=np.ones(len(df)), where=variance > 0)
        with np.errstate(divide="ignore"):
            weight = shortfall(t_coverage(df, better_df, ratio))
        usual = reach(df)
        wanted = usual + weight * (reach(better_df) * np.sqrt(ratio) - usual)
        df[weight > 0] = df_of_reach(wanted[weight > 0])
        return df

    @np.errstate(all="ignore")
    def _satterthwaite(self, query: Query) -> Array:
        log_variance_spread = np.full(len(query.x), 2 / self.noise_df)
        if len(self.steps):
            up, down = np.hsplit(np.log(self.nearby.marginals(query).square), 2)
            slopes = np.nan_to_num((up - down) / (2 * self.steps), posinf=0, neginf=0)
            log_variance_spread += (slopes**2).sum(axis=1)
        df: Array = 2 / log_variance_spread
        pooled = [term.grouping for term in self.at.scales.covariances.terms]
        if query.groups is not None and pooled:
            # A level's own effect has a variance that vanishes at the edge. Near there, the slope
            # of its logarithm says far too little of how well the levels fix it.
            fewest = min(self.at.grouped.layout.sizes[k] for k in pooled)
            has_effects = query.groups.Z[:, pooled].any(axis=(1, 2))
            df[has_effects] = np.maximum(df[has_effects], fewest - 1)
        return df

    @property
    def saved_as(self) -> str:
        return "peak"

    def to_arrays(self) -> dict[str, Any]:
        arrays = super().to_arrays() | {"steps": self.steps, "noise_df": self.noise_df}
        arrays["log_likelihood"] = self.log_likelihood
        arrays |= prefixed("nearby_", self.nearby.to_arrays())
        return arrays | prefixed("reml_", self.restricted.to_arrays() if self.restricted else {})


def needs_reml(scales: Scales, source: Source) -> bool:
    """Plain ML has no answer for a curve's smoothness. Beside absorbed levels, its noise model is
    biased, and it has no peak at all if pooled slopes can fit what those levels leave."""
    priors, grouped = source.plain.priors, source.plain.grouped
    if priors.proper is not None or grouped is None or not priors.absorbs:
        return priors.proper is not None
    if source.noise.size or not priors.pools:
        return True
    from bayeslin._engines.levels.identification import confounded_scales  # which needs Numba

    n = source.plain.moments.n
    is_known = isinstance(source.noise.sd, float)
    return confounded_scales(scales.covariances, grouped.effects, n, is_known).has_noise


def maximise(source: Source, reml: bool) -> PeakPosterior:
    """The restricted likelihood is the one that the posterior averages."""
    with searching(source, is_free=True) as density:
        reml = reml or needs_reml(density.scales, source)
        fit = _at_peak(density, reml)
        n = density.system.moments.n
        terms = density.scales.covariances.terms
        fewest = min((fit.at.grouped.layout.sizes[term.grouping] for term in terms), default=n)
        if source.noise.correlation:
            fewest = min(fewest, source.noise.correlation.n_repeats)
        if not reml and fewest < _AMPLE_LEVELS * (n - density.system.dof):
            fit.restricted = _at_peak(density, reml=True)
    return fit


def _at_peak(density: ScaleDensity, reml: bool) -> PeakPosterior:
    system, scales = density.system, density.scales
    n = system.dof if reml else system.moments.degrees_of_freedom(0)
    is_profiled = scales.df < math.inf  # σ is then at its own peak, wherever the scales are

    @np.errstate(all="ignore")
    def log_likelihood(points: Array) -> Array:
        given = density.given(points)
        variances = given.squares / n if is_profiled else scales.stated_sd(points) ** 2
        misfit = n * np.log(variances) + given.squares / variances
        half_log = given.half_log_V + given.half_log_X * reml
        if system.priors.absorbs and not reml:
            assert density.source.plain.grouped is not None
            half_log = density.source.plain.grouped.half_log_pooled(scales.roots(points))
        return no_mass_if_undefined(-misfit / 2 - half_log)

    def at(points: Array) -> NodePosterior:
        weights = np.full(len(points), 1 / len(points))
        found = at_nodes(density, points, weights, Estimates({}, False))
        sds = np.sqrt(found.given.squares / n) if is_profiled else found.sds
        return replace(found, sds=sds, df=math.inf)

    peak, *rivals = peaks_of(density, log_likelihood, _PEAK_TOLERANCE, reml)
    point = peak.point.copy()
    point[scales.of_groups] *= np.abs(point[scales.of_groups]) >= _AT_ZERO
    axes = np.linalg.cholesky(peak.covariance).T
    steps = np.minimum(_STEP, _LONGEST_MOVE / np.linalg.norm(axes, axis=1))
    moves = steps[:, None] * axes
    best = with_estimates(with_drift(at(point[None]), density, peak), bool(rivals))
    return PeakPosterior(
        best.at,
        best.given,
        best.sds,
        math.inf,
        drift=best.drift,
        log_likelihood=peak.value + system.moments.log_weight / 2 - n * LOG_ROOT_TWO_PI,
        nearby=at(np.vstack([point + moves, point - moves])) if len(moves) else best,
        steps=steps,
        noise_df=system.dof if is_profiled else math.inf,
    )
