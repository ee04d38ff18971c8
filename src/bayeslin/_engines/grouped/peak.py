"""A grouped model at the peak of its likelihood, where each quantity is a Student-t.

A quantity's variance v depends on the scales, which are only estimated. The χ² that varies as much
as v does has 2/Var(log v) degrees of freedom (Satterthwaite), as in lmerTest.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.coverage import df_of_reach, reach, shortfall, t_coverage
from bayeslin._engines.grouped.density import GroupedDensity
from bayeslin._engines.grouped.posterior import GroupedPosterior
from bayeslin._engines.grouped.solve import checked_density, threads_for
from bayeslin._engines.integrated.density import no_mass_if_undefined
from bayeslin._engines.integrated.search import highest_peak
from bayeslin._engines.query import Query
from bayeslin._linalg.mixture import Mixture
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.groups import GroupMoments
from bayeslin._stats.moments import Moments

_PEAK_TOLERANCE = 1e-8
_AT_ZERO = 1e-4  # a scale that peaks this near to 0 is 0
_STEP = 1e-2  # of a scale's standard error, for the slopes of log v
_LONGEST_MOVE = 2e-2  # along a ridge the standard error is huge, and a long move would leave it
# With this many levels for each coefficient, plain ML understates a variance by under a tenth.
_AMPLE_LEVELS = 15


@dataclass(eq=False)
class PeakPosterior(GroupedPosterior):
    """Its `variance` is the square of the standard error, which takes the scales as known."""

    nearby: GroupedPosterior  # a node up each independent axis of the scales, and then one down
    steps: Array  # how far those lie from the peak, in standard errors
    noise_df: float  # infinite if σ is known
    restricted: PeakPosterior | None = None  # the REML fit, beside a plain ML fit of few levels

    def scale_table(self, level: float) -> dict[str, Array]:
        """Where the likelihood has a ridge, the search stopped at an arbitrary point of it."""
        unknown = {name: np.full(1, np.nan) for name in self.confounded.scales}
        return super().scale_table(level) | unknown

    def undetermined(self, query: Query) -> Array:
        """What is a level's effect and what is noise may be arbitrary too."""
        is_unknown = super().undetermined(query)
        if query.groups is None or not self.confounded.has_noise:
            return is_unknown
        rows, groupings = query.groups, sorted(self.confounded.groupings)
        is_used = (rows.levels[:, groupings] >= 0) & rows.Z[:, groupings].any(axis=2)
        return np.asarray(is_unknown | is_used.any(axis=1))

    def marginals(self, query: Query) -> Mixture:
        law = super().marginals(query)
        return replace(law, df=self._df(query, law.square[:, 0])[:, None])

    def variance(self, query: Query) -> Array:
        return super().marginals(query).square[:, 0]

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
        if query.groups is not None and len(self.steps):
            # A level's own effect has a variance that vanishes at the edge. Near there, the slope
            # of its logarithm says far too little of how well the levels fix it.
            pooled = [term.grouping for term in self.density.covariances.terms]
            fewest = min(self.system.layout.sizes[k] for k in pooled)
            has_effects = query.groups.Z[:, pooled].any(axis=(1, 2))
            df[has_effects] = np.maximum(df[has_effects], fewest - 1)
        return df


def maximise_groups(
    moments: Moments, groups: GroupMoments, priors: PriorBlocks, noise: NoiseSd, reml: bool
) -> PeakPosterior:
    """The restricted likelihood is the one that `integrate_groups` averages."""
    density = checked_density(moments, groups, priors, noise, is_free=True)
    system = density.system
    with threads_for(system):
        fit = _at_peak(density, reml)
        sizes = [system.layout.sizes[term.grouping] for term in density.covariances.terms]
        n_flat = moments.n - system.dof
        if not reml and min(sizes, default=math.inf) < _AMPLE_LEVELS * n_flat:
            fit.restricted = _at_peak(density, reml=True)
    system.effects.forget()
    return fit


def _at_peak(density: GroupedDensity, reml: bool) -> PeakPosterior:
    system, covariances = density.system, density.covariances
    known_sd = density.noise if isinstance(density.noise, float) else None
    n = system.dof if reml or not covariances.terms else system.moments.degrees_of_freedom(0)

    @np.errstate(all="ignore")
    def log_likelihood(points: Array) -> Array:
        given = density.given(points)
        misfit = given.squares / known_sd**2 if known_sd else n * np.log(given.squares)
        half_log = given.half_log_V + given.half_log_X * reml
        if system.absorbs and not reml:
            roots = covariances.roots(points)
            half_log = system.effects.grams(roots, absorbs=False)[1]
            half_log -= system.layout.overpaid(roots) / 2
        return no_mass_if_undefined(-misfit / 2 - half_log)

    def at(points: Array) -> GroupedPosterior:
        given = density.given(points)
        sds = np.full(len(points), known_sd) if known_sd else np.sqrt(given.squares / n)
        weights = np.full(len(points), 1 / len(points))
        roots = covariances.roots(points)
        return GroupedPosterior(system, given, sds, math.inf, weights, {}, False, roots, density)

    peak, rival = highest_peak(density, log_likelihood, _PEAK_TOLERANCE)
    point = np.where(np.abs(peak.point) < _AT_ZERO, 0, peak.point)[None]
    axes = np.linalg.cholesky(peak.covariance).T
    steps = np.minimum(_STEP, _LONGEST_MOVE / np.linalg.norm(axes, axis=1))
    moves = steps[:, None] * axes
    best = at(point)
    nearby = at(np.vstack([point + moves, point - moves])) if len(moves) else best
    estimates = {
        name: value * (best.sds if is_sd else 1)
        for name, (value, is_sd) in covariances.named(point).items()
    }
    return PeakPosterior(
        system,
        best.given,
        best.sds,
        math.inf,
        best.weights,
        estimates,
        rival is not None,
        best.roots,
        density,
        nearby,
        steps,
        math.inf if known_sd else system.dof,
    )
