"""Nodes and weights for a posterior over a few scales, around its peak.

In coordinates z that make the curvature the identity, an axis that is nearly Gaussian takes a few
Gauss–Hermite nodes, and any other a trapezoid rule that spreads out in the tails. Where the product
of those is too large, Sobol points from a Student-t are weighted by importance. No seed enters.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from bayeslin._base.values import Array
from bayeslin._linalg.peak import Peak
from bayeslin._linalg.quadrature import log_sum_exp

# (J, d) points → their log densities, and (J, c) other values to keep.
Integrand: TypeAlias = Callable[[Array], tuple[Array, Array]]

_DEPTH = 20.0  # how far the log density must have fallen at the end of an axis
_STRETCH = 2.0  # z = stretch·sinh(t/stretch), for evenly spaced t
_ALWAYS_AFFORDED = 400
# A trapezoid rule's step is halved until every other node alone gives its integral to within this.
# The error of all the nodes is about the square of that. Nobody asks for quantiles of smoothness,
# so curves need less. The second figure leaves errors under 0.004 sd, and thinning adds more.
_ALTERNATION, _ALTERNATION_OF_CURVES = 1e-4, 0.03
_FINE_POINTS = 1 << 16
_LEAST_POWER, _MOST_POWER = 9, 14  # of 2, for the number of Sobol points
_ENOUGH_POINTS = 300  # effective ones
_MOST_PATCHES = 16
_NEIGHBOURS = 8  # for each scale
_HEAVY_DF, _LIGHT_DF = 4, 30
_OVERSHOOT = 1.0  # how far an interpolated log density may rise above the nodes beside it
_SHARING = 4  # Sobol points that have the same dear scales


@dataclass(frozen=True, eq=False)
class Frame:
    """z → scales. The map is triangular, so nodes that differ in later axes share the first ones.

    Near the peak, the best value of a later scale follows an earlier one along a line. That stops
    where an sd nears 0 and no longer matters. So along a wide axis the shear is capped with tanh:
    otherwise the far nodes would leave the ridge, and miss its mass.
    """

    centre: Array
    root: Array
    is_wide: Array

    def points(self, z: Array) -> Array:
        shear = np.where(self.is_wide, 4 * np.tanh(z / 4), z) @ np.tril(self.root, -1).T
        return np.asarray(self.centre + z * self.root.diagonal() + shear)


@dataclass(frozen=True, eq=False)
class Cubature:
    frame: Frame
    z: Array
    logs: Array  # the log density at each node
    values: Array
    log_volumes: Array
    axes: list[Array] | None  # of a product rule, whose last axis varies fastest

    @cached_property
    def points(self) -> Array:
        return self.frame.points(self.z)

    @cached_property
    def weights(self) -> Array:
        if len(logs := self.logs + self.log_volumes) == 1:  # even of an exact fit
            return np.ones(1)
        return np.asarray(np.exp(logs - log_sum_exp(logs)))

    @property
    def log_integral(self) -> float:
        stretch = np.log(self.frame.root.diagonal()).sum()
        return float(log_sum_exp(self.logs + self.log_volumes) + stretch)

    @property
    def effective_size(self) -> float:
        """Infinite unless the weights are those of importance sampling."""
        return math.inf if self.axes is not None else float(1 / (self.weights @ self.weights))

    def fine(self, value: Array) -> tuple[Array, Array, Array]:
        """Points close enough for quantiles, their weights, and this value there."""
        value = np.where(self.weights > 0, value, value[np.argmax(self.weights)])
        if not self.axes:
            nearest = np.repeat(np.arange(len(self.z)), max(1, _FINE_POINTS // len(self.z)))
            weights = self.weights[nearest]
            return self.points[nearest], weights / weights.sum(), value[nearest]
        from scipy.interpolate import CubicSpline

        shape = [*map(len, self.axes)]
        count = int(_FINE_POINTS ** (1 / len(self.axes))) + 4
        # Few nodes say how the density departs from a Gaussian. Many say what it is.
        is_few = np.array(shape) <= 5
        logs = np.maximum(self.logs, self.logs.max() - 3 * _DEPTH) + self.z**2 @ is_few / 2
        grid = np.column_stack([logs, value]).reshape(*shape, 2)
        axes = []
        nearest_on_axis = []
        for i, axis in enumerate(self.axes):
            t = np.arcsinh(axis / _STRETCH)
            mass = np.moveaxis(self.weights.reshape(shape), i, 0).reshape(len(t), -1).sum(axis=1)
            low, high = (-1.55, 1.55) if is_few[i] else t[mass > 1e-8][[0, -1]]
            fine = np.linspace(low, high, count)
            axes.append(_STRETCH * np.sinh(fine))
            # Beside a cliff a spline overshoots, which would put all the mass at one point.
            after = np.searchsorted(t, fine)
            beside = (grid[..., 0].take(j, i, mode="clip") for j in (after - 1, after))
            ceiling = np.maximum(*beside) + _OVERSHOOT
            grid = CubicSpline(axis if is_few[i] else t, grid, i)(axes[i] if is_few[i] else fine)
            grid[..., 0] = np.minimum(grid[..., 0], ceiling)
            nearest_on_axis.append(np.searchsorted((t[1:] + t[:-1]) / 2, fine))
        z = _product(axes)
        logs, value = grid.reshape(-1, 2).T
        logs = logs - z**2 @ is_few / 2 + np.log(np.hypot(z, _STRETCH)).sum(axis=1)
        nearest = np.ravel_multi_index(tuple(_product(nearest_on_axis).T), shape)
        weights = np.exp(logs - logs.max()) * (self.weights[nearest] > 0)
        return self.frame.points(z), weights / weights.sum(), value

    def thinned(self, most: int, wanted: Callable[[Cubature], Array]) -> tuple[Array, Array]:
        """At most this many of the nodes, and new weights for them (Carathéodory's theorem).

        They keep the means of what is `wanted`, and of as many polynomials in the scales as fit.
        """
        live = np.flatnonzero(self.weights > 1e-16)
        weights = self.weights[live]
        d = self.z.shape[1]
        if len(live) <= most:
            return live, weights / weights.sum()
        from scipy.optimize import nnls

        z = self.z[live] - weights @ self.z[live]
        basis = chebvander(np.tanh(z / np.sqrt(weights @ z**2 + 1e-300) / 3), most)
        terms = (
            t for n in range(most) for t in itertools.combinations_with_replacement(range(d), n)
        )
        powers = [np.bincount(np.array(t, int), minlength=d) for t in itertools.islice(terms, most)]
        columns = [basis[:, np.arange(d), power].prod(axis=1) for power in powers]
        features = [*columns[: d + 1], *wanted(self)[live].T[: most // 2], *columns[d + 1 :]][:most]
        scaled = np.array(features) * np.sqrt(weights)
        scaled /= np.abs(scaled).max(axis=1, keepdims=True) + 1e-300  # or squares may overflow
        scaled /= np.linalg.norm(scaled, axis=1, keepdims=True) + 1e-300
        _, sizes, rows = np.linalg.svd(scaled, full_matrices=False)
        rows = rows[sizes > 1e-8]
        thin = nnls(rows, rows @ np.sqrt(weights), maxiter=100 * len(live))[0] * np.sqrt(weights)
        return live[thin > 0], thin[thin > 0] / thin.sum()


def _product(axes: Sequence[Array]) -> Array:
    if not axes:
        return np.zeros((1, 0))
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


def cubature(
    integrand: Integrand,
    peak: Peak,
    affordable: int,
    *,
    is_skewed: bool = False,
    is_separable: bool = False,
    has_shelf: Sequence[int] = (),
    n_dear: int = 0,
) -> Cubature:
    """`affordable` is about how many evaluations take a moment.

    With `is_skewed`, a tail may matter although the peak looks Gaussian, and is sought if
    affordable.
    With `is_separable`, the axes may be nearly independent, so that few Sobol points will do.
    The axes in `has_shelf` may have a tail that shows only far along another axis.
    A new value of any of the first `n_dear` scales is dear, so Sobol points share them.
    """
    d = len(peak.point)
    frame = Frame(peak.point, np.linalg.cholesky(peak.covariance), np.zeros(d, bool))

    def falls(z: Array) -> Array:
        return np.asarray(peak.value - integrand(frame.points(z))[0])

    def rule(z: Array, log_volumes: Array, axes: list[Array] | None) -> Cubature:
        return Cubature(frame, z, *integrand(frame.points(z)), log_volumes, axes)

    def product(axes: list[tuple[Array, Array]]) -> Cubature:
        nodes = [z for z, _ in axes]
        return rule(_product(nodes), _product([logs for _, logs in axes]).sum(axis=1), nodes)

    if not d:
        return product([])
    both_ways = np.vstack([-np.eye(d), np.eye(d)])
    departure = np.abs(falls(3 * both_ways) - 4.5).reshape(2, d).max(axis=0)
    departure[list(has_shelf)] = np.inf
    # From the most exact rule to the cheapest: the departure that 3 and 5 nodes may take; the step.
    rules = (0.01, 0.01, 0.5), (0.1, 0.1, 0.5), (0.3, 1, 0.5), (0.7, 1.5, 0.7)
    for three, five, step in rules[not is_skewed : 2 if is_separable else None]:
        sizes = np.where(departure < three, 3, np.where(departure < five, 5, 11 / step))
        if is_separable and sizes.prod() > 1_000:
            continue
        if sizes.prod() <= (affordable if step < 0.7 else max(affordable, _ALWAYS_AFFORDED)):
            break
    else:
        if is_separable and (found := _by_axes(rule, falls, d, affordable)):
            return found
        df = _HEAVY_DF if departure.max() > 1.5 else _LIGHT_DF
        return _by_importance(rule, d, affordable, df, n_dear)
    frame = replace(frame, is_wide=departure >= five)
    is_wide = np.tile(departure >= five, 2)
    reach = np.full(2 * d, 7.0)
    is_open = is_wide.copy()
    while is_open.any():
        is_open[is_open] = falls(both_ways[is_open] * reach[is_open, None]) < _DEPTH
        is_open &= reach < 200
        reach[is_open] *= 1.6
    ends = _STRETCH * np.arcsinh(reach.reshape(2, d).T / _STRETCH)
    tolerance = _ALTERNATION_OF_CURVES if is_separable else _ALTERNATION
    while True:
        found = product(
            [_trapezoid(ends[i], step) if is_wide[i] else _hermite(int(sizes[i])) for i in range(d)]
        )
        grid = found.weights.reshape([len(axis) for axis in found.axes or ()])
        edges = np.array(
            [np.moveaxis(grid, i, 0)[[0, -1]].reshape(2, -1).sum(axis=1) for i in range(d)]
        )
        if (is_cut := (edges > 1e-6) & is_wide[:d, None] & (ends < 11)).any():
            ends += 1.5 * is_cut
            continue
        is_dear = len(found.z) * 2 ** is_wide[:d].sum() > affordable
        if is_dear or _alternation(grid, is_wide[:d]) < tolerance:
            return found
        step /= 2


def _hermite(size: int) -> tuple[Array, Array]:
    z, weights = hermegauss(size)
    return z, np.log(weights) + z * z / 2


def _trapezoid(ends: Array, step: float) -> tuple[Array, Array]:
    t = step * np.arange(-math.ceil(ends[0] / step), math.ceil(ends[1] / step) + 1) / _STRETCH
    return _STRETCH * np.sinh(t), np.log(step * np.cosh(t))


def _alternation(grid: Array, is_wide: Array) -> float:
    """The most by which every other node of an axis gives another integral."""

    halves = (np.moveaxis(grid, i, 0)[::2].sum() for i in np.flatnonzero(is_wide))
    return float(max((abs(2 * half - 1) for half in halves), default=0))


def _by_importance(
    rule: Callable[[Array, Array, None], Cubature], d: int, affordable: int, df: int, n_dear: int
) -> Cubature:
    """Sobol points from a growing mixture of Student-ts, each point weighted against them all.

    The first few are fitted to the whole posterior. If it bends too much for that, each further
    one is put where the mixture is thinnest (Raftery and Bao 2010).
    """
    from scipy.stats import multivariate_t

    power = int(np.clip(math.log2(affordable) + 1.5, _LEAST_POWER, _MOST_POWER))
    first_powers = [power - 2, power - 2, power] if df < _LIGHT_DF else [power]
    centre = np.zeros(d)
    shape = np.eye(d)
    proposals, batches = [], []
    for turn, size in enumerate(first_powers + [power - 2] * _MOST_PATCHES):
        z = centre + _student_points(d, size, df, n_dear, turn) @ np.linalg.cholesky(shape).T
        proposals.append((len(z), multivariate_t(centre, shape, df, allow_singular=True)))
        batches.append(rule(z, np.zeros(len(z)), None))
        z = np.vstack([batch.z for batch in batches])
        densities = [math.log(count) + law.logpdf(z) for count, law in proposals]
        found = replace(
            batches[0],
            z=z,
            logs=np.concatenate([batch.logs for batch in batches]),
            values=np.vstack([batch.values for batch in batches]),
            log_volumes=-log_sum_exp(np.transpose(densities)),
        )
        if turn + 1 < len(first_powers):
            centre, shape = _towards_the_whole(found, centre, shape)
        elif found.effective_size < _ENOUGH_POINTS:
            centre, shape = _at_the_thinnest(found)
        else:
            break
    return found


def _student_points(d: int, power: int, df: int, n_dear: int, seed: int) -> Array:
    """2 to this power of standard points, in opposite pairs."""
    from scipy.stats import qmc

    u = qmc.Sobol(d + 1, seed=seed).random_base2(power - 1).clip(1e-9, 1 - 1e-9)
    if 0 < n_dear < d:
        shared = u[: len(u) // _SHARING, : 1 + n_dear]
        u[:, : 1 + n_dear] = np.repeat(shared, _SHARING, axis=0)
    t = special.ndtri(u[:, 1:]) * np.sqrt(df / special.chdtri(df, u[:, :1]))
    return np.vstack([t, -t])


def _towards_the_whole(found: Cubature, centre: Array, shape: Array) -> tuple[Array, Array]:
    """The weighted points' mean and covariance, as far as there are points enough to trust them."""
    trust = found.effective_size / (found.effective_size + 2 * len(centre))
    mean = found.weights @ found.z
    covariance = ((found.z - mean).T * found.weights) @ (found.z - mean)
    return centre + trust * (mean - centre), shape + trust * (covariance - shape)


def _at_the_thinnest(found: Cubature) -> tuple[Array, Array]:
    """The point of most weight, and the spread about it of its neighbours of high density."""
    heaviest = np.argmax(found.weights)
    gaps = found.z - found.z[heaviest]
    d = gaps.shape[1]
    # One unit of distance counts as much as one of log density, below that of the point itself.
    falls = np.maximum(found.logs[heaviest] - found.logs, 0)
    nearest = np.argsort(np.linalg.norm(gaps, axis=1) + falls)[: _NEIGHBOURS * d]
    return found.z[heaviest], gaps[nearest].T @ gaps[nearest] / len(nearest) + np.eye(d) / 100


def _by_axes(
    rule: Callable[[Array, Array, None], Cubature],
    falls: Callable[[Array], Array],
    d: int,
    affordable: int,
) -> Cubature | None:
    """Sobol points from the product of the densities along the axes, if that is near the truth."""
    from scipy.interpolate import PchipInterpolator
    from scipy.stats import qmc

    knots, fine = (_STRETCH * np.sinh(np.linspace(-3, 3, size)) for size in (15, 1001))
    fallen = falls((np.eye(d)[:, None] * knots[:, None]).reshape(-1, d)).reshape(d, -1)
    # A little wider than the truth, so that no weight is large.
    heights = np.exp(-0.9 * PchipInterpolator(knots, np.minimum(fallen, 3 * _DEPTH), axis=1)(fine))
    masses = (heights[:, 1:] + heights[:, :-1]) * np.diff(fine)
    masses /= masses.sum(axis=1, keepdims=True)
    ends = np.pad(np.cumsum(masses, axis=1), ((0, 0), (1, 0)))
    first = int(np.clip(math.log2(affordable) - 3, 8, 10))
    for power in first, min(first + 2, 13):
        u = qmc.Sobol(d, seed=0).random_base2(power).T
        z = np.column_stack(
            [np.interp(*draws_and_cdf, fine) for draws_and_cdf in zip(u, ends, strict=True)]
        )
        cells = np.clip(np.searchsorted(fine, z) - 1, 0, len(fine) - 2)
        densities = (masses / np.diff(fine))[np.arange(d), cells]
        found = rule(z, -np.log(densities).sum(axis=1) - math.log(len(z)), None)
        if found.effective_size > max(200, len(z) / 4):
            return found
    return None
