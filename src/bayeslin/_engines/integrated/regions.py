"""Nodes and weights around each peak of the scales.

Several peaks divide the density among them smoothly, each taking most of what lies near it. Each
share then has one peak, and gets a rule of its own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._base.values import Array
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._engines.integrated.gradient import Gradient
from bayeslin._engines.sources.rows import RowSource
from bayeslin._linalg.chains import chains
from bayeslin._linalg.cubature import Cubature, cubature
from bayeslin._linalg.peak import Peak
from bayeslin._linalg.quadrature import log_sum_exp

_A_MOMENT = 4e8  # nanoseconds
_CHEAP_PASS = 2e7
_MOST_NODES = 20_000
# However few the rows, each pass takes time. So about this many are made, each for a few nodes.
_MOST_PASSES, _NODES_PER_AXIS, _MOST_FOR_A_PASS = 150, 4, 9
_SHARING_DF = 8  # of the Student-t shapes by which peaks divide the density
_EDGE = 1e-6  # of the mass, nearest a correlation's edge
_ABOVE_THE_PEAK = 1.0  # in log density
_RETREATS = 0.5, 0.5, 0  # at 0 every row takes its weight, which never promises too much
_MANY_SLOPES = 4  # in a spread
# η is held at its peak if no scale of it has a larger sd than the first of these, and if one sd of
# it moves no row's log sd, and no coefficient's, by more than the second.
_SURE_SCALE, _SURE_LOG_SD = 0.1, 0.025
_SURE_MEAN = 0.05  # and no coefficient by more than this many of its sds


@dataclass(frozen=True, eq=False)
class Region:
    """Where many rows make η nearly certain, it is held at its peak, and no pass is spent on it.

    Its small Gaussian uncertainty is then added only to the scales' own table.
    """

    rule: Cubature  # over the scales that are not held
    held: Array
    blur: Array  # (held, scales + 1): how one sd of each moves every scale, and log σ
    shift: Array  # what is added to every scale, and to log σ

    def _whole(self, points: Array) -> Array:
        held = np.tile(self.held, (len(points), 1))
        return np.asarray(np.hstack([held, points]) + self.shift[:-1])

    @cached_property
    def points(self) -> Array:
        return self._whole(self.rule.points)

    @property
    def log_mass(self) -> float:
        stretch = np.log(self.blur.diagonal()).sum()
        return float(self.rule.log_integral + stretch + len(self.held) * math.log(2 * math.pi) / 2)

    def coarse(self) -> tuple[Array, Array, Array]:
        """Points that are enough for moments, their weights, and σ or the scale of it."""
        if len(self.held):
            return self.fine
        is_live = self.rule.weights > 0
        sds = self.rule.values[is_live, 0] * math.exp(self.shift[-1])
        return self.points[is_live], self.rule.weights[is_live], sds

    @cached_property
    def fine(self) -> tuple[Array, Array, Array]:
        """The same, with points close enough for quantiles."""
        with np.errstate(all="ignore"):
            points, weights, log_sds = self.rule.fine(np.log(self.rule.values[:, 0]))
        points = self._whole(points)
        log_sds = log_sds + self.shift[-1]
        if len(self.held):
            normals = np.random.default_rng(0).standard_normal((len(points), len(self.held)))
            normals -= weights @ normals
            moves = normals / np.sqrt(weights @ normals**2) @ self.blur
            points, log_sds = points + moves[:, :-1], log_sds + moves[:, -1]
        return points, weights, np.exp(log_sds)


def masses_of(regions: Sequence[Region]) -> Array:
    if len(regions) == 1:  # even of an exact fit
        return np.ones(1)
    logs = np.array([region.log_mass for region in regions])
    return np.asarray(np.exp(logs - log_sum_exp(logs)))


def regions_of(density: ScaleDensity, peaks: Sequence[Peak]) -> list[Region]:
    regions = [_region(density, peaks, i) for i in range(len(peaks))]
    source = density.source
    if not (isinstance(source, RowSource) and source.noise.is_reweighted):
        return regions
    # A node far above the peak shows that the rows' Gaussians were trusted too far from it.
    for share in _RETREATS:
        if regions[0].rule.logs.max() < peaks[0].value + _ABOVE_THE_PEAK:
            break
        source.far *= share
        density.forget()
        regions = [_region(density, peaks, 0)]
    return regions


def _region(density: ScaleDensity, peaks: Sequence[Peak], i: int) -> Region:
    peak = peaks[i]
    noise = density.scales.noise
    root = np.linalg.cholesky(peak.covariance)
    blur = _blur(density, peak, root)
    if density.source.has_score and not len(blur):
        target = Gradient(density, density.log_posterior, is_restricted=True).target
        draws = chains(target, peak, int(_A_MOMENT / density.cost))
        return Region(draws, np.zeros(0), blur, np.zeros(len(peak.point) + 1))
    held = peak.point[: len(blur)]

    def integrand(points: Array) -> tuple[Array, Array]:
        points = np.hstack([np.tile(held, (len(points), 1)), points])
        logs, values = density.evaluate(points)
        return logs + _log_shares(peaks, points)[:, i], values

    rest = root[len(held) :, len(held) :]
    value = peak.value + _log_shares(peaks, peak.point[None])[0, i]
    cost = density.source.node_cost if len(held) else density.cost
    n_smooths = len(density.system.priors.bends)
    n_slopes = len(noise.spread.names) if noise.spread and not len(held) else 0
    n_dear = noise.size - len(held) if density.source.pass_cost else 0
    most = _MOST_NODES
    if n_dear:
        most = _MOST_PASSES * min(_NODES_PER_AXIS ** (len(rest) - n_dear), _MOST_FOR_A_PASS)
    rule = cubature(
        integrand,
        Peak(peak.point[len(held) :], value, rest @ rest.T, True),
        int(min(_A_MOMENT / cost + 1, most)),
        is_skewed=n_smooths > 0 or len(peaks) > 1 or bool(noise.correlation and not len(held)),
        is_separable=n_smooths > 1 or n_slopes > _MANY_SLOPES,
        has_shelf=[] if len(held) else _shelves(density, peak),
        n_dear=n_dear,
    )
    return Region(rule, held, blur, np.zeros(len(peak.point) + 1))


def _shelves(density: ScaleDensity, peak: Peak) -> list[int]:
    """A high correlation can stand in for the series' intercepts, whose sd may then be near 0."""
    scales = density.scales
    if scales.noise.correlation is None:
        return []
    firsts = (scales.of_groups.start + term.scales.start for term in scales.covariances.terms)
    return [i for i in firsts if peak.covariance[i, i] > _SURE_SCALE**2]


def _log_shares(peaks: Sequence[Peak], points: Array) -> Array:
    """(points, peaks): how the density at each point is divided."""
    if len(peaks) == 1:
        return np.zeros((len(points), 1))
    logs = np.empty((len(points), len(peaks)))
    for i, peak in enumerate(peaks):
        z = solve_triangular(
            np.linalg.cholesky(peak.covariance), (points - peak.point).T, lower=True
        )
        falls = (_SHARING_DF + len(z)) / 2 * np.log1p((z * z).sum(axis=0) / _SHARING_DF)
        logs[:, i] = peak.value - falls
    return np.asarray(logs - log_sum_exp(logs)[:, None])


def _blur(density: ScaleDensity, peak: Peak, root: Array) -> Array:
    """`Region.blur`, which has no rows unless η can be held."""
    source, noise = density.source, density.scales.noise
    nothing = np.zeros((0, len(peak.point) + 1))
    if not isinstance(source, RowSource) or not noise.size:
        return nothing
    if source.has_score and source.pass_cost < _CHEAP_PASS:
        return nothing  # so many small doubts add up, and `loo` must see them
    sds = np.sqrt(peak.covariance.diagonal()[: noise.size])
    in_rows = sds[noise.of_spread][: len(source.reach)] * source.reach
    if sds.max() > _SURE_SCALE or in_rows.max(initial=0) > _SURE_LOG_SD:
        return nothing
    axes = root[:, : noise.size].T
    values = density.evaluate(peak.point + np.vstack([np.zeros(len(root)), axes]))[1]
    means, sizes = np.hsplit(values[:, 1:], 2)
    log_sd_moves = np.log(values[1:, 0] / values[0, 0])
    is_sure = (
        np.abs(log_sd_moves).max() < _SURE_LOG_SD
        and (np.abs(np.log(sizes / sizes[0])) < _SURE_LOG_SD).all()
        and (np.linalg.norm(means - means[0], axis=0) < _SURE_MEAN * sizes[0]).all()
    )
    return np.column_stack([axes, log_sd_moves]) if is_sure else nothing


def thinned(
    density: ScaleDensity, regions: Sequence[Region], most: int
) -> tuple[Array, Array, bool]:
    """A few points that stand for all, and their weights; and whether the last is an edge.

    A level's variance grows without bound at a correlation's edge, so no few nodes could keep its
    mean. One node then stands for all those that are nearest to it.
    """
    correlation = density.scales.noise.correlation
    points = []
    weights = []
    edges = []
    for region, mass in zip(regions, masses_of(regions), strict=True):
        rule = region.rule
        at_edge = 0.0
        if correlation and correlation.has_edge and not len(region.held):
            order = np.argsort(-region.points[:, 0], kind="stable")
            edge = order[mass * np.cumsum(rule.weights[order]) < _EDGE]
            if (at_edge := rule.weights[edge].sum()) * mass > 1e-3 * _EDGE:
                edges.append((mass * at_edge, region.points[edge[np.argmax(rule.weights[edge])]]))
            is_edge = np.isin(np.arange(len(order)), edge)
            rule = replace(rule, logs=np.where(is_edge, -np.inf, rule.logs))

        def features(rule: Cubature, region: Region = region) -> Array:
            return density.features(region.points, rule.weights, rule.values)

        kept, shares = rule.thinned(max(most // len(regions), rule.z.shape[1] + 2), features)
        points.append(region.points[kept])
        weights.append(shares * mass * (1 - at_edge))
    if edges:
        points.append(max(edges, key=lambda edge: edge[0])[1][None])
        weights.append(np.array([sum(mass for mass, _ in edges)]))
    all_weights = np.concatenate(weights)
    return np.vstack(points), all_weights / all_weights.sum(), bool(edges)
