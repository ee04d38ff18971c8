"""Integrate over a grouped model's scales, or find their most likely values."""

import math
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.threads import serial_blas
from bayeslin._base.values import Array
from bayeslin._engines.exact.solve import check_rows
from bayeslin._engines.grouped.density import GroupedDensity
from bayeslin._engines.grouped.posterior import GroupedPosterior
from bayeslin._engines.grouped.system import GroupedSystem
from bayeslin._engines.integrated.density import no_mass_if_undefined
from bayeslin._engines.integrated.marginal import MarginalScales
from bayeslin._engines.integrated.search import cubature_of, highest_peak
from bayeslin._engines.integrated.system import Given
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.groups import sd_name
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.groups import GroupMoments
from bayeslin._stats.moments import Moments, column_squares

_NODE_VALUES = 1 << 26  # for the effects, over all the nodes that are kept


def integrate_groups(
    moments: Moments, groups: GroupMoments, priors: PriorBlocks, noise: NoiseSd
) -> GroupedPosterior:
    density = checked_density(moments, groups, priors, noise)
    system = density.system
    with _threads_for(system):
        rule, has_rival = cubature_of(density)
        kept, weights = rule.thinned(_most_nodes(system, rule.z.shape[1]), density.features)
        given = density.given(points := rule.points[kept])
    system.effects.forget()
    roots, sds = density.covariances.roots(points), density.noise_sd(points, given)
    scales = MarginalScales(density, rule)
    return GroupedPosterior(system, given, sds, density.df, weights, scales, has_rival, roots)


def _threads_for(system: GroupedSystem) -> AbstractContextManager[None]:
    """Waking BLAS's threads for small factors costs more than they save."""
    return serial_blas() if max(system.layout.n_crossed, system.priors.k) < 2000 else nullcontext()


def _most_nodes(system: GroupedSystem, d: int) -> int:
    layout, k = system.layout, system.priors.k
    links = sum(links.blocks.size for links in layout.groups.links.values())
    each = layout.n_crossed**2 + links + (layout.n_effects + k) * (k + 1 + layout.width)
    return int(np.clip(_NODE_VALUES // each, d + 2, np.clip(32 * d, 2, 96)))


def checked_density(
    moments: Moments,
    groups: GroupMoments,
    priors: PriorBlocks,
    noise: NoiseSd,
    *,
    is_free: bool = False,
) -> GroupedDensity:
    check_rows(moments, priors, noise)
    for prior, level in zip(priors.groups, groups.levels, strict=True):
        if (size := len(level.triangles)) < (2 if prior.terms else 1):
            raise BayeslinError(
                f"{prior.name!r} has {counted(size, 'level')}, and at least 2 are needed to learn "
                "how levels differ. Leave its group term out."
            )
        is_one_each = size >= max(moments.n, moments.rows)
        if is_one_each and noise is None and any(0 in term.columns for term in prior.terms):
            raise BayeslinError(
                f"Each level of {prior.name!r} has one row, so its effect cannot be told from the "
                "noise. Leave its group term out. If the rows' own sds are known, as in a "
                "meta-analysis, pass noise=1 and weights of 1/sd²."
            )
    system = GroupedSystem(moments, groups, priors)
    if system.dof < 1e-9 and not isinstance(noise, float):
        raise BayeslinError(
            f"There are too few rows to learn the noise: {counted(moments.n, 'row')}, for "
            f"{moments.n - system.dof:,.0f} flat coefficients and absorbed levels. Add rows, pool "
            "the levels with (1 | g), or give the noise sd (noise=0.5)."
        )
    density = GroupedDensity(system, noise, is_free=is_free)
    _check_not_explained(density)
    return density


def _check_not_explained(density: GroupedDensity) -> None:
    """Effects that flat coefficients already span change nothing, so their sd has no evidence."""
    system, ones = density.system, np.ones(2)
    for term in density.covariances.terms:
        if system.layout.sizes[term.grouping] > len(system.estimated) + system.effects.rank:
            continue
        for name, column, values in zip(
            term.varying.names, term.varying.columns, term.standard.T, strict=True
        ):
            roots = np.array([system.effects.nothing] * 2)
            roots[1, term.grouping, : len(values), column] = (
                values / np.linalg.norm(values) * np.linalg.norm(term.standard[:, 0])
            )
            given = system.solved(*system.whitened(roots), ones, np.ones((2, len(system.learnt))))
            if np.diff(given.half_log_V + given.half_log_X)[0] < 1e-7:
                raise BayeslinError(
                    f"The other terms already give each level of {term.grouping_name!r} its own "
                    f"{name}, so {sd_name(name, term.grouping_name)} cannot be learnt. Remove one "
                    "or the other."
                )


def maximise_groups(
    moments: Moments, groups: GroupMoments, priors: PriorBlocks, noise: NoiseSd, reml: bool
) -> tuple[GroupedPosterior, Array]:
    """The model at the peak of the likelihood, and Satterthwaite's degrees of freedom for θ.

    The restricted likelihood is the one that `integrate_groups` averages.
    """
    density = checked_density(moments, groups, priors, noise, is_free=True)
    system, is_known = density.system, isinstance(noise, float)
    n = system.dof if reml or not density.covariances.terms else moments.n

    @np.errstate(all="ignore")
    def log_likelihood(points: Array) -> Array:
        given = density.given(points)
        misfit = given.squares / noise**2 if isinstance(noise, float) else n * np.log(given.squares)
        half_log = given.half_log_V + given.half_log_X * reml
        if system.absorbs and not reml:
            half_log = system.effects.grams(density.covariances.roots(points), absorbs=False)[1]
        return no_mass_if_undefined(-misfit / 2 - half_log)

    def noise_sd(given: Given) -> Array:
        return np.full(len(given.squares), noise) if is_known else np.sqrt(given.squares / n)

    with _threads_for(system):
        peak, rival = highest_peak(density, log_likelihood, 1e-8)
        point = np.where(np.abs(peak.point) < 1e-4, 0, peak.point)[None]
        # How much each variance moves with the scales, over their own error and σ's.
        moves = 1e-2 * np.linalg.cholesky(peak.covariance).T
        nearby = density.given(np.vstack([point + moves, point - moves, point]))
        given = density.given(point)
    system.effects.forget()

    with np.errstate(all="ignore"):
        loadings = system.coordinates.loadings(nearby.root)
        logs = np.log((loadings**2).sum(axis=1) * noise_sd(nearby)[:, None] ** 2)[:-1]
        slopes = (logs[: len(moves)] - logs[len(moves) :]) / 2e-2
        dof = 2 / (column_squares(slopes) + (0 if is_known else 2 / system.dof))
    sd = noise_sd(given)
    estimates = {
        name: v * (sd if is_sd else 1)
        for name, (v, is_sd) in density.covariances.named(point).items()
    }
    roots = density.covariances.roots(point)
    return GroupedPosterior(
        system, given, sd, math.inf, np.ones(1), estimates, rival is not None, roots
    ), dof
