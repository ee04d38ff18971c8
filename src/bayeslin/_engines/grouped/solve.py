"""Check a grouped model, and integrate over its scales."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.threads import serial_blas
from bayeslin._engines.exact.solve import check_rows
from bayeslin._engines.grouped.density import GroupedDensity
from bayeslin._engines.grouped.posterior import GroupedPosterior
from bayeslin._engines.grouped.system import GroupedSystem
from bayeslin._engines.integrated.marginal import MarginalScales
from bayeslin._engines.integrated.search import cubature_of
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.groups import sd_name
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.groups import GroupMoments
from bayeslin._stats.moments import Moments

_NODE_VALUES = 1 << 26  # for the effects, over all the nodes that are kept


def integrate_groups(
    moments: Moments, groups: GroupMoments, priors: PriorBlocks, noise: NoiseSd
) -> GroupedPosterior:
    density = checked_density(moments, groups, priors, noise)
    system = density.system
    with threads_for(system):
        rule, has_rival = cubature_of(density)
        kept, weights = rule.thinned(_most_nodes(system, rule.z.shape[1]), density.features)
        given = density.given(points := rule.points[kept])
    system.effects.forget()
    roots, sds = density.covariances.roots(points), density.noise_sd(points, given)
    scales = MarginalScales(density, rule)
    return GroupedPosterior(
        system, given, sds, density.df, weights, scales, has_rival, roots, density
    )


def threads_for(system: GroupedSystem) -> AbstractContextManager[None]:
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
