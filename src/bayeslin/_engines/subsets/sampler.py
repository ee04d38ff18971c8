"""The posterior under a spike and slab, from the statistics."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.values import Array
from bayeslin._engines.exact.scales import check_proper
from bayeslin._engines.exact.solve import check_rows
from bayeslin._engines.gibbs.sampler import noise_code
from bayeslin._engines.joint import Sampling
from bayeslin._engines.subsets.chains import Chain, run_chains
from bayeslin._engines.subsets.kernel import MOST_TAU, Target
from bayeslin._engines.subsets.posterior import SubsetPosterior
from bayeslin._linalg.elimination import Elimination, eliminate
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._linalg.spectrum import Spectrum
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._priors.spike_and_slab import SpikeAndSlab
from bayeslin._stats.moments import Moments, column_squares


def sample_subsets(
    moments: Moments,
    priors: PriorBlocks,
    noise: NoiseSd,
    sampling: Sampling,
    report: Callable[[float], None],
) -> SubsetPosterior:
    """`report` is called with each further share of the work done."""
    check_rows(moments, priors, noise)
    slab, absent = _slab(moments, priors)
    flat = eliminate(System.of(moments, priors.intercept, priors.has_flat_intercept), slab.columns)
    A = np.multiply(flat.rest[:, :-1].T, slab.root[:, None], order="C")
    z, dof = flat.rest[:, -1].copy(), float(moments.degrees_of_freedom(len(flat.kept)))
    if not isinstance(noise, float):
        if np.linalg.norm(z) <= flat.tolerance()[-1]:
            raise BayeslinError(
                "The response is constant, or the flat coefficients fit it exactly, so there is "
                "nothing for SpikeAndSlab to explain. Use prior=Flat(), or give the noise sd."
            )
        empty = Spectrum(z[:0], z[:0], A[:, :0], float(z @ z))  # the subset with no columns
        check_proper(empty, dof, noise, scales_with_noise=True)
    target = Target(A, z, column_squares(A.T), A @ z, dof, absent, *noise_code(noise))
    sd = noise if isinstance(noise, float) else math.sqrt(z @ z / max(dof, 1))
    last, *streams = np.random.default_rng(sampling.seed).spawn(sampling.chains + 1)
    chains = [Chain(target, sd, rng) for rng in streams]
    inclusion = np.ones((sampling.chains, priors.k))
    inclusion[:, slab.columns] = run_chains(chains, sampling.draws, report)

    subsets, taus, sds, us = zip(*(draw for chain in chains for draw in chain.draws), strict=True)
    if not isinstance(noise, float) and np.median(taus) > MOST_TAU / 2:
        raise BayeslinError(
            "Some of the columns fit the rows exactly, or to seven digits, so the noise cannot be "
            "learnt. Check whether a predictor contains the response, or give the noise sd "
            "(noise=0.01)."
        )
    sizes, chosen = np.array([len(subset) for subset in subsets]), np.concatenate(subsets)
    w = sparse.csr_array(
        (np.concatenate(us) * slab.root[chosen], chosen, np.append(0, np.cumsum(sizes))),
        shape=(len(sizes), len(A)),
    )
    others = {"noise_sd": sds, "slab_scale": taus, "subset_size": sizes}
    return SubsetPosterior(
        flat.coordinates,
        _with_flat(w, np.array(sds), flat, slab.columns, priors.k, last),
        {name: np.array(v, float).reshape(sampling.chains, -1) for name, v in others.items()},
        inclusion,
    )


def _slab(moments: Moments, priors: PriorBlocks) -> tuple[GaussianPrior, float]:
    """The prior of the columns that are in, and the b of π ~ Beta(1, b)."""
    if len(priors.blocks) > 1:
        raise BayeslinError("All the SpikeAndSlab priors of a model must have one `expected`.")
    if not (parts := priors.learnt(moments)):
        raise BayeslinError("SpikeAndSlab has no column that varies to choose. Use prior=Flat().")
    prior, slab = parts[0]
    assert isinstance(prior, SpikeAndSlab)
    d = len(slab.columns)
    if (expected := prior.expected or min(5, d / 2)) >= d:
        raise BayeslinError(
            f"{prior!r} has {counted(d, 'column')} to choose from, and `expected` must be fewer. "
            "If they all matter, use prior=Shrink()."
        )
    return slab, d / expected - 1


def _with_flat(
    w: sparse.csr_array,
    sds: Array,
    flat: Elimination,
    columns: Array,
    k: int,
    rng: np.random.Generator,
) -> sparse.csr_array:
    """Draws of θ, (draws, k). The flat coefficients were integrated out, and are drawn last."""
    errors = rng.standard_normal((len(sds), len(flat.kept))) * sds[:, None]
    own = flat.regression[:, -1] - w @ flat.regression[:, :-1].T + errors @ flat.inverse.T
    both = sparse.hstack([sparse.csr_array(own), w], format="csr")
    places = np.append(flat.kept, columns)[both.indices]
    return sparse.csr_array((both.data, places, both.indptr), shape=(len(sds), k))
