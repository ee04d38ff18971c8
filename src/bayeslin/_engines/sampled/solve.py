"""Sample a posterior from its reduced system, at a cost that is free of the rows.

Where the model has other scales, a Gaussian stands in for the sampled prior while their nodes are
found. Short chains fit that stand-in first. The true prior then reweights the nodes, as the chains
move among them.
"""

from collections.abc import Callable
from dataclasses import replace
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
from bayeslin._engines.sampled import gibbs_kernel
from bayeslin._engines.sampled.gibbs import Gibbs
from bayeslin._engines.sampled.posterior import Mixing, SampledPosterior
from bayeslin._engines.sampled.reduction import Reduction, Sampled
from bayeslin._engines.sampled.sparse_draws import SubsetPosterior
from bayeslin._engines.sampled.subsets import Subsets
from bayeslin._engines.sources.base import PlainRows, Source
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.gaussian import GaussianPrior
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
    if plain.grouped or plain.priors.bends or not source.noise.is_plain or has_others:
        return _at_nodes(source, sampler, sampling) if sampler else integrate(source)
    return _plain(source, sampler, sampling)


def _plain(source: Source, sampler: Gibbs | Subsets | None, sampling: Sampling) -> JointPosterior:
    moments, priors, noise = source.plain.moments, source.plain.priors, source.noise.sd
    if sampler is None:
        return solve_exact(moments, PriorBlocks(priors.k, priors.intercept), noise)
    flat = eliminate(source.plain.system, sampler.prior.columns)
    dof = moments.degrees_of_freedom(len(flat.kept))
    reduction = Reduction([flat], dof, noise, np.zeros(1))
    if isinstance(sampler, Subsets):
        return _sampled(sampler.run, sampler.prior, reduction, None, sampling)
    spectrum = decompose(flat, sampler.prior)
    if not isinstance(noise, float):
        if is_exact_with_spare_rows(spectrum, dof):
            return _exact_fit(source, spectrum, sampling)
        learnt = sampler.prior.columns[sampler.kinds < gibbs_kernel.NOISE]
        is_tied = spectrum.rss == 0 and len(eliminate(source.plain.system, learnt).kept) < moments.n
        check_proper(spectrum, dof, noise, scales_with_noise=is_tied)

    def run(*arguments: Any) -> Sampled:
        return sampler.run(*arguments, spectra=[spectrum])  # type: ignore[misc]

    return _sampled(run, sampler.prior, reduction, None, sampling)


def _exact_fit(source: Source, spectrum: Spectrum, sampling: Sampling) -> JointPosterior:
    """As σ → 0 the data alone fix the coefficients, and the prior no longer matters."""
    moments, priors = source.plain.moments, source.plain.priors
    if priors.levels:  # with no noise, a level without rows has no scale to go by
        plain = PlainRows.ungrouped(moments, replace(priors, levels=()))
        return sample(Source(plain, source.noise), sampling)
    if len(spectrum.s) < len(spectrum.V):
        raise BayeslinError(
            "The model fits the rows exactly, and its columns are dependent, so the posterior of "
            "the noise is improper. Give the noise sd (noise=0.01), or use prior=Shrink()."
        )
    return solve_exact(moments, PriorBlocks(priors.k, priors.intercept), source.noise.sd)


def _at_nodes(source: Source, sampler: Gibbs | Subsets, sampling: Sampling) -> JointPosterior:
    prior = sampler.prior
    joint = at_peak(source)
    sd, given = joint.sds[0], joint.given
    squares = ((given.theta[0, prior.columns] - prior.mean) / sd) ** 2
    stand_in = _stand_in(prior, squares + (given.root[0, prior.columns] ** 2).sum(axis=1))
    for _ in range(_PILOTS):
        joint = at_peak(source, stand_in)
        if not joint.nodes.scales.size:
            break
        streams = np.random.default_rng(_PILOT.seed).spawn(_PILOT.chains)
        pilot = sampler.run(Reduction.at_nodes(joint, stand_in), streams, _PILOT.draws, _unheard)
        w = pilot.w if isinstance(pilot.w, np.ndarray) else pilot.w.toarray()
        relative = (w - prior.mean) / pilot.others["noise_sd"][:, None]
        stand_in = _stand_in(prior, np.mean(relative**2, axis=0))
    joint = integrate(source, stand_in)
    return _sampled(sampler.run, prior, Reduction.at_nodes(joint, stand_in), joint, sampling)


def _unheard(done: float) -> None:
    pass


def _stand_in(prior: GaussianPrior, squares: Array) -> GaussianPrior:
    """From each coefficient's mean square about the prior's mean, over σ²."""
    least = _LEAST_SHARE * ((squares / prior.sd**2).max() or 1) * prior.sd**2
    return GaussianPrior(prior.columns, prior.mean, np.sqrt(squares + least))


def _sampled(
    run: Callable[..., Sampled],
    prior: GaussianPrior,
    reduction: Reduction,
    joint: NodePosterior | None,
    sampling: Sampling,
) -> SampledPosterior:
    last, *streams = np.random.default_rng(sampling.seed).spawn(sampling.chains + 1)
    with progress("Sampling", 1) as report:
        found = run(reduction, streams, sampling.draws, report)
    first = reduction.flats[0]
    k = len(first.coordinates.centre) - 1 + first.coordinates.intercept
    sds = found.others["noise_sd"]
    # The other coefficients were integrated out, and are drawn last.
    rest = last.standard_normal((len(sds), len(first.kept))) * sds[:, None]
    for node in np.unique(found.node):
        flat, draws = reduction.flats[node], np.flatnonzero(found.node == node)
        means = flat.regression[:, -1] - found.w[draws] @ flat.regression[:, :-1].T
        rest[draws] = means + rest[draws] @ flat.inverse.T
    mixing = _mixing(joint, found.node, sds) if joint else None
    others = {name: values.reshape(sampling.chains, -1) for name, values in found.others.items()}
    if found.inclusion is None:
        theta = np.zeros((len(sds), k))
        theta[:, first.kept], theta[:, prior.columns] = rest, found.w
        chains = theta.reshape(sampling.chains, sampling.draws, k)
        return SampledPosterior(first.coordinates, chains, others, mixing)
    both = sparse.hstack([sparse.csr_array(rest), found.w], format="csr")
    places = np.append(first.kept, prior.columns)[both.indices]
    thetas = sparse.csr_array((both.data, places, both.indptr), shape=(len(sds), k))
    inclusion = np.ones((sampling.chains, k))
    inclusion[:, prior.columns] = found.inclusion
    return SubsetPosterior(first.coordinates, thetas, others, inclusion, mixing)


def _mixing(joint: NodePosterior, node: Array, sds: Array) -> Mixing:
    """The nodes that were visited, with the scales' table moved as far as the chains moved them."""
    visited, node, counts = np.unique(node, return_inverse=True, return_counts=True)
    nodes = joint.nodes.only(visited, counts / len(node))
    marginal = nodes.marginal
    assert isinstance(marginal, MarginalScales)
    shift = nodes.weights @ nodes.points - joint.weights @ joint.nodes.points
    shift = np.append(shift, np.log(np.mean(sds) / joint.noise_sd))
    return Mixing(replace(nodes, marginal=marginal.shifted(shift)), node, joint.freedom)
