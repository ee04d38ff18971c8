"""Sample a posterior from its reduced system, at a cost that is free of the rows.

Where the model has other scales, a Gaussian stands in for the sampled prior while their nodes are
found. Short chains fit that stand-in first. The true prior then reweights the nodes, as the chains
move among them. Bounds are a step of either sampler's chains, and have their own say in the nodes.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._base.errors import BayeslinError
from bayeslin._base.progress import progress
from bayeslin._base.values import Array
from bayeslin._engines.exact.scales import check_proper, is_exact_with_spare_rows
from bayeslin._engines.exact.solve import solve_exact
from bayeslin._engines.integrated.marginal import MarginalScales
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.integrated.solve import at_peak, integrate
from bayeslin._engines.joint import JointPosterior, Sampling
from bayeslin._engines.sampled.gibbs import Gibbs
from bayeslin._engines.sampled.posterior import Mixing, SampledPosterior
from bayeslin._engines.sampled.reduction import Reduction
from bayeslin._engines.sampled.sparse_draws import SubsetPosterior
from bayeslin._engines.sampled.subsets import Subsets
from bayeslin._engines.sources.base import PlainRows, Source
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.gaussian import GaussianPrior, joined
from bayeslin._linalg.spectrum import Spectrum, decompose
from bayeslin._priors.blocks import PriorBlocks

_PILOTS = 2
_PILOT = Sampling(
    draws=150, chains=2
)  # its seed is fixed, so the nodes do not depend on the user's
_LEAST_SHARE = 1e-4  # of the largest variance, for a coefficient that was never in a pilot's subset


def sample(source: Source, sampling: Sampling) -> JointPosterior:
    plain = source.plain
    is_spike = "spike" in plain.priors.families
    sampler = (Subsets if is_spike else Gibbs).of(plain.moments, plain.priors)
    has_others = is_spike and len(plain.priors.blocks) > 1
    joint = None
    if plain.grouped or plain.priors.bends or not source.noise.is_plain or has_others:
        joint = integrate(source, _fitted_stand_in(source, sampler))
        reduction = Reduction.at_nodes(joint, sampler.prior)
    else:
        reduction = Reduction.of_plain(source, sampler.prior)
    if not len(reduction.columns):  # no column that varies has a prior or a bound
        return joint or _without_priors(source)
    if not joint and isinstance(sampler, Gibbs) and _is_exact(source, reduction):
        return _exact_fit(source, reduction, sampling)
    return _sampled(sampler, reduction, joint, sampling)


def _without_priors(source: Source) -> JointPosterior:
    moments, priors = source.plain.moments, source.plain.priors
    return solve_exact(moments, PriorBlocks(priors.k, priors.intercept), source.noise.sd)


def _is_exact(source: Source, reduction: Reduction) -> bool:
    """Whether plain rows leave no noise. If not, any posterior that is improper is refused."""
    if isinstance(noise := reduction.noise, float):
        return False
    spectrum, dof = _without_bounds(source, reduction)
    if is_exact_with_spare_rows(spectrum, dof):
        return reduction.block is None or _fits_within_bounds(source)
    moments = source.plain.moments
    is_tied = False
    if spectrum.rss == 0:
        learnt = [part.columns for _, part in source.plain.priors.learnt(moments)]
        columns = np.concatenate([np.zeros(0, int), *learnt])
        is_tied = len(eliminate(source.plain.system, columns).kept) < moments.n
    check_proper(spectrum, dof, noise, scales_with_noise=is_tied)
    return False


def _without_bounds(source: Source, reduction: Reduction) -> tuple[Spectrum, float]:
    """The spectrum of a plain model, and its degrees of freedom."""
    if reduction.block is None:
        return reduction.spectra[0], reduction.dof
    priors = source.plain.priors
    prior = joined([part for _, part in [*priors.stated(), *priors.learnt(source.plain.moments)]])
    flat = eliminate(source.plain.system, prior.columns if prior else None)
    return decompose(flat, prior), reduction.dof - reduction.block.n_flat


def _fits_within_bounds(source: Source) -> bool:
    """Whether an exact fit keeps to the bounds, but for rounding."""
    system, bounds = source.plain.system, source.plain.priors.bounds
    assert bounds is not None
    flat = eliminate(system)
    w = flat.theta(np.zeros(0, int), np.zeros(0))[bounds.columns]
    rounding = np.zeros(source.plain.priors.k)
    rounding[flat.kept] = np.linalg.norm(flat.inverse, axis=1) * flat.tolerance()[-1]
    excess = np.abs(w - np.clip(w, bounds.lower, bounds.upper))
    return bool((excess <= rounding[bounds.columns])[np.isin(bounds.columns, flat.kept)].all())


def _exact_fit(source: Source, reduction: Reduction, sampling: Sampling) -> JointPosterior:
    """As σ → 0 the data alone fix the coefficients, and the prior no longer matters."""
    moments, priors = source.plain.moments, source.plain.priors
    if priors.levels:  # with no noise, a level without rows has no scale to go by
        plain = PlainRows.ungrouped(moments, replace(priors, levels=()))
        return sample(Source(plain, source.noise), sampling)
    spectrum = _without_bounds(source, reduction)[0]
    if len(spectrum.s) < len(spectrum.V):
        raise BayeslinError(
            "The model fits the rows exactly, and its columns are dependent, so the posterior of "
            "the noise is improper. Give the noise sd (noise=0.01), or use prior=Shrink()."
        )
    return _without_priors(source)


def _fitted_stand_in(source: Source, sampler: Gibbs | Subsets) -> GaussianPrior | None:
    prior = sampler.prior
    if not len(prior.columns):
        return None
    joint = at_peak(source)
    sd = joint.sds[0]
    given = joint.given
    squares = ((given.theta[0, prior.columns] - prior.mean) / sd) ** 2
    stand_in = _stand_in(prior, squares + (given.root[0, prior.columns] ** 2).sum(axis=1))
    for _ in range(_PILOTS):
        joint = at_peak(source, stand_in)
        if not joint.nodes.scales.size:
            break
        streams = np.random.default_rng(_PILOT.seed).spawn(_PILOT.chains)
        pilot = sampler.run(Reduction.at_nodes(joint, prior), streams, _PILOT.draws, _unheard)
        w = pilot.w if isinstance(pilot.w, np.ndarray) else pilot.w.toarray()
        relative = (w - prior.mean) / pilot.others["noise_sd"][:, None]
        stand_in = _stand_in(prior, np.mean(relative**2, axis=0))
    return stand_in


def _unheard(done: float) -> None:
    pass


def _stand_in(prior: GaussianPrior, squares: Array) -> GaussianPrior:
    """From each coefficient's mean square about the prior's mean, over σ²."""
    least = _LEAST_SHARE * ((squares / prior.sd**2).max() or 1) * prior.sd**2
    return GaussianPrior(prior.columns, prior.mean, np.sqrt(squares + least))


def _sampled(
    sampler: Gibbs | Subsets,
    reduction: Reduction,
    joint: NodePosterior | None,
    sampling: Sampling,
) -> SampledPosterior:
    last, *streams = np.random.default_rng(sampling.seed).spawn(sampling.chains + 1)
    with progress("Sampling", 1) as report:
        found = sampler.run(reduction, streams, sampling.draws, report)
    first = reduction.flats[0]
    k = len(first.coordinates.centre) - 1 + first.coordinates.intercept
    sds = found.others["noise_sd"]
    w = found.w
    columns = reduction.columns
    unbounded = None
    if reduction.block:
        beside: Any = (
            np.hstack if isinstance(w, np.ndarray) else partial(sparse.hstack, format="csr")
        )
        w = beside([w, found.bounded])
        unbounded = np.zeros((2, k))
        unbounded[:, reduction.block.columns] = found.unbounded
    # The other coefficients were integrated out, and are drawn last.
    rest = last.standard_normal((len(sds), len(first.kept))) * sds[:, None]
    for node in np.unique(found.node):
        flat = reduction.flats[node]
        draws = np.flatnonzero(found.node == node)
        means = flat.regression[:, -1] - w[draws] @ flat.regression[:, :-1].T
        rest[draws] = means + rest[draws] @ flat.inverse.T
    mixing = _mixing(joint, found.node, sds) if joint else None
    others = {name: values.reshape(sampling.chains, -1) for name, values in found.others.items()}
    if found.inclusion is None:
        theta = np.zeros((len(sds), k))
        theta[:, first.kept], theta[:, columns] = rest, w
        chains = theta.reshape(sampling.chains, sampling.draws, k)
        return SampledPosterior(first.coordinates, chains, others, mixing, unbounded)
    both = sparse.hstack([sparse.csr_array(rest), w], format="csr")
    places = np.append(first.kept, columns)[both.indices]
    thetas = sparse.csr_array((both.data, places, both.indptr), shape=(len(sds), k))
    inclusion = np.ones((sampling.chains, k))
    inclusion[:, sampler.prior.columns] = found.inclusion
    return SubsetPosterior(first.coordinates, thetas, others, inclusion, mixing, unbounded)


def _mixing(joint: NodePosterior, node: Array, sds: Array) -> Mixing:
    """The nodes that were visited, with the scales' table moved as far as the chains moved them."""
    visited, node, counts = np.unique(node, return_inverse=True, return_counts=True)
    nodes = joint.nodes.only(visited, counts / len(node))
    marginal = nodes.marginal
    assert isinstance(marginal, MarginalScales)
    shift = nodes.weights @ nodes.points - joint.weights @ joint.nodes.points
    shift = np.append(shift, np.log(np.mean(sds) / joint.noise_sd))
    return Mixing(replace(nodes, marginal=marginal.shifted(shift)), node, joint.freedom)
