"""Integrate over ρ, and over any other scales beside it."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.threads import serial_blas
from bayeslin._base.values import Array
from bayeslin._engines.exact.solve import check_rows
from bayeslin._engines.grouped.solve import checked_density
from bayeslin._engines.integrated.marginal import MarginalScales
from bayeslin._engines.integrated.search import cubature_of
from bayeslin._engines.integrated.system import ScaledSystem
from bayeslin._engines.series.density import Autocorrelation, SeriesDensity
from bayeslin._engines.series.posterior import SeriesPosterior
from bayeslin._engines.series.steps import Clock
from bayeslin._linalg.cubature import Cubature
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.groups import GroupMoments
from bayeslin._stats.lags import ENDLESS, LagMoments
from bayeslin._stats.moments import Moments

_EDGE = 1e-6  # of the mass, nearest ρ = 1
_MOST_NODES = 128
_NODE_VALUES = 1 << 26


def integrate_series(
    moments: Moments,
    groups: GroupMoments | None,
    lags: LagMoments,
    priors: PriorBlocks,
    are_days: bool,
) -> SeriesPosterior:
    """`groups` are the series, if each has its own intercept; and `lags` use their codes."""
    check_rows(moments, priors, None)
    is_pair = (lags.gaps < ENDLESS) & (lags.counts > 0)
    if not is_pair.any():
        raise BayeslinError(
            "No series has two rows, so there is no autocorrelation to learn. Leave AR1 out."
        )
    gaps, codes = np.unique(lags.gaps[is_pair], return_inverse=True)
    clock, pooled = Clock.of(gaps, np.bincount(codes, lags.counts[is_pair]), are_days), None
    system: ScaledSystem
    if groups is None:
        rows = System.of(moments, priors.intercept, priors.has_flat_intercept)
        system, factors = ScaledSystem(moments, priors, rows), np.array([moments.mean_factor])
    else:
        grouped = checked_density(moments, groups, priors, None)
        system, factors = grouped.system, groups.levels[0].mean_factors
        pooled = None if priors.absorbs else grouped.covariances
    if system.dof < 2:
        raise BayeslinError(
            f"There are too few rows to learn the noise and its autocorrelation: "
            f"{counted(moments.n, 'row')}, for {moments.n - system.dof:,.0f} flat coefficients. "
            "Add rows, or use prior=Shrink()."
        )
    if system.is_exact:
        raise BayeslinError(SeriesDensity.no_peak)
    density = SeriesDensity(system, Autocorrelation(clock, pooled), lags, factors)
    with serial_blas() if priors.k < 2000 else nullcontext():
        rule, has_rival = cubature_of(density, is_skewed=True)
        each = (len(factors) + priors.k) * (priors.k + 2)
        most = int(np.clip(_NODE_VALUES // each, rule.z.shape[1] + 2, _MOST_NODES))
        kept, weights, has_edge = _with_one_edge(rule, most, density)
        given = density.given(points := rule.points[kept])
    scales, sds = MarginalScales(density, rule), density.noise_sd(points, given)
    level = groups.levels[0] if groups else None
    return SeriesPosterior(
        system, given, sds, density.df, weights, scales, has_rival, density, points, has_edge, level
    )


def _with_one_edge(rule: Cubature, most: int, density: SeriesDensity) -> tuple[Array, Array, bool]:
    """Few nodes, of which the last stands for all those nearest ρ = 1, if the rule has any.

    A level's variance grows without bound there, so no few nodes could keep its mean.
    """
    order = np.argsort(-rule.points[:, 0], kind="stable")
    edge = order[np.cumsum(rule.weights[order]) < _EDGE]
    logs = rule.logs.copy()
    logs[edge] = -np.inf
    kept, weights = replace(rule, logs=logs).thinned(most, density.features)
    if (mass := rule.weights[edge].sum()) < 1e-3 * _EDGE:
        return kept, weights, False
    last = edge[np.argmax(rule.weights[edge])]
    return np.append(kept, last), np.append(weights * (1 - mass), mass), True
