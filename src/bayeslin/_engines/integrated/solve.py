"""Integrate over a model's scales."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.progress import progress
from bayeslin._base.threads import blas_for
from bayeslin._base.values import Array
from bayeslin._engines.integrated.density import ScaleDensity, given_at, scales_of
from bayeslin._engines.integrated.drift import with_drift
from bayeslin._engines.integrated.marginal import Estimates, MarginalScales
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.integrated.regions import regions_of, thinned
from bayeslin._engines.integrated.search import no_peak, peaks_of
from bayeslin._engines.noise.model import NoiseModel
from bayeslin._engines.sources.base import PlainRows, Source
from bayeslin._engines.sources.rows import RowSource
from bayeslin._linalg.gaussian import GaussianPrior

_NODE_VALUES = 1 << 26  # for the effects, over all the nodes that are kept
_ROW_WORK = 1 << 18  # without groups, each predicted row costs at most this many multiplications
_MOST_NODES, _MOST_OF_A_CORRELATION = 96, 128
_NODES_PER_SCALE = 32
_SPARE_OBSERVED = 3  # uncensored rows beyond the flat coefficients, for those to have a variance
_FEWEST_NODES = 10  # of importance sampling, below which there is no answer to give


@contextmanager
def searching(
    source: Source, stand_in: GaussianPrior | None = None, is_free: bool = False
) -> Iterator[ScaleDensity]:
    """The density of a model's scales, once it is known that the rows can show them."""
    grouped = source.plain.grouped
    size = max(grouped.layout.n_crossed if grouped else 0, source.plain.priors.k)
    with progress("Learning the scales", None) as report, blas_for(size):
        density = ScaleDensity(source, scales_of(source, stand_in, is_free), report)
        _check(density)
        try:
            yield density
        finally:
            density.forget()


def _check(density: ScaleDensity) -> None:
    source = density.source
    noise = density.scales.noise
    system = density.system
    plain = source.plain
    n = plain.moments.n
    is_known = isinstance(noise.sd, float)
    if isinstance(source, RowSource) and noise.is_censored and not is_known:
        _check_observed(source.by_side[1], n - system.dof)
    if noise.holds_sd or noise.spread:
        needed = round(n - system.dof) + 2 * (noise.size + (not noise.is_reweighted)) + 2
        if min(n, plain.moments.rows) < needed:
            raise BayeslinError(
                f"This noise model needs at least {needed} rows for "
                f"{counted(round(n - system.dof), 'coefficient')}, to tell the noise from the fit, "
                f"and there are {min(n, plain.moments.rows):g}. Leave noise= out."
            )
        if system.is_exact:
            raise BayeslinError("The model fits the rows exactly, so there is no noise to model.")
    if plain.grouped:
        from bayeslin._engines.levels.refusals import check_not_explained

        if system.dof < 1e-9 and not is_known:
            raise BayeslinError(
                f"There are too few rows to learn the noise: {counted(n, 'row')}, for "
                f"{n - system.dof:,.0f} flat coefficients and absorbed levels. Add rows, pool the "
                "levels with (1 | g), or give the noise sd (noise=0.5)."
            )
        check_not_explained(plain.grouped, system, density.scales.covariances)
    if noise.correlation and system.dof < 2:
        raise BayeslinError(
            f"There are too few rows to learn the noise and its autocorrelation: "
            f"{counted(n, 'row')}, for {n - system.dof:,.0f} flat coefficients. "
            "Add rows, or use prior=Shrink()."
        )
    is_exact = (system.is_exact or system.dof < 1e-9) and not is_known
    if is_exact and (noise.correlation or not plain.grouped):
        raise no_peak(density)


def _check_observed(n_observed: float, n_flat: float) -> None:
    """With fewer, censored rows would leave room for noise of any size."""
    if n_observed < n_flat + _SPARE_OBSERVED:
        raise BayeslinError(
            f"There are too few rows within the limits to learn the noise: {n_observed:,.0f}, for "
            f"{counted(round(n_flat), 'flat coefficient')}. Use fewer terms, or give the noise sd, "
            "as in noise=[0.5, Censored(...)]."
        )


def rough_fit(plain: PlainRows) -> tuple[Array, float]:
    """θ and σ under plain noise, with every other scale at its start."""
    source = Source(plain, NoiseModel())
    density = ScaleDensity(source, scales_of(source, None, is_free=False))
    points = density.start()[None]
    given = density.given(points)
    sd = np.sqrt(given.squares[0] / plain.moments.n)
    return np.nan_to_num(given.theta[0]), float(sd) if sd > 0 else 1.0


def integrate(source: Source, stand_in: GaussianPrior | None = None) -> NodePosterior:
    with searching(source, stand_in) as density:
        regions = regions_of(density, peaks_of(density, density.log_posterior))
        marginal = MarginalScales.of(density.scales, regions)
        if source.noise.size and marginal.effective_size < _FEWEST_NODES:
            raise BayeslinError(
                "The noise model has more parameters than these rows can fix, so their posterior "
                "could not be integrated. Leave a part of it out, or use mle(). If a spread has a "
                "category of many small levels, pool them: '~ (1 | g)'."
            )
        most = _most_nodes(density, regions[0].rule.z.shape[1])
        points, weights, has_edge = thinned(density, regions, most)
        posterior = at_nodes(density, points, weights, marginal)
    return replace(posterior, has_edge=has_edge)


def at_peak(source: Source, stand_in: GaussianPrior | None = None) -> NodePosterior:
    """The posterior given that the scales are at their own peak."""
    with searching(source, stand_in) as density:
        peak = peaks_of(density, density.log_posterior)[0]
        posterior = at_nodes(density, peak.point[None], np.ones(1), Estimates({}, False))
        posterior = with_drift(posterior, density, peak)
    return with_estimates(posterior, has_rival=False)


def with_estimates(posterior: NodePosterior, has_rival: bool) -> NodePosterior:
    """For a posterior of one node, which then stands for the scales."""
    nodes = posterior.nodes
    estimates = Estimates.at(nodes.scales, nodes.points[0], posterior.sds[0], has_rival)
    return replace(posterior, at=replace(nodes, marginal=estimates))


def at_nodes(
    density: ScaleDensity, points: Array, weights: Array, marginal: MarginalScales | Estimates
) -> NodePosterior:
    scales = density.scales
    etas = points[:, scales.of_noise]
    usual = weights @ etas
    density.forget()
    source = density.source.kept(etas, usual)
    given = given_at(source, scales, points)
    nodes = Nodes(source, scales, points, weights, given.theta, marginal, usual)
    return NodePosterior(nodes, given, density.noise_sd(points, given), scales.df)


def _most_nodes(density: ScaleDensity, d: int) -> int:
    k, grouped = density.system.priors.k, density.source.plain.grouped
    most = int(np.clip(_NODES_PER_SCALE * d, 2, _MOST_NODES))
    is_by_gap = density.scales.noise.correlation and not density.source.pass_cost
    most = _MOST_OF_A_CORRELATION if is_by_gap else most
    if grouped is None:
        affordable = (_NODE_VALUES if is_by_gap else _ROW_WORK) // k**2
        return max(min(most, affordable), 4 * d + 4)
    layout = grouped.layout
    links = sum(links.blocks.size for links in layout.groups.links.values())
    each = layout.n_crossed**2 + links + (layout.n_effects + k) * (k + 1 + layout.width)
    return int(np.clip(_NODE_VALUES // each, d + 2, max(most, d + 2)))
