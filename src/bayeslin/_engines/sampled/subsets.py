"""Chains over subsets of the columns, for a spike and slab."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._engines.exact.scales import check_proper
from bayeslin._engines.sampled.bounded import gathered
from bayeslin._engines.sampled.gibbs import noise_code
from bayeslin._engines.sampled.reduction import Reduction, Sampled
from bayeslin._engines.sampled.subset_chains import Chain, run_chains
from bayeslin._engines.sampled.subset_kernel import MOST_TAU, Target
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._linalg.spectrum import Spectrum
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.spike_and_slab import SpikeAndSlab
from bayeslin._stats.moments import Moments, column_squares


@dataclass(frozen=True, eq=False)
class Subsets:
    prior: GaussianPrior  # of the columns that are in
    absent: float  # π ~ Beta(1, absent)

    @staticmethod
    def of(moments: Moments, priors: PriorBlocks) -> "Subsets":
        if sum(isinstance(prior, SpikeAndSlab) for prior, _ in priors.blocks) > 1:
            raise BayeslinError("All the SpikeAndSlab priors of a model must have one `expected`.")
        for prior, slab in priors.learnt(moments):
            if not isinstance(prior, SpikeAndSlab):
                continue
            d = len(slab.columns)
            if (expected := prior.expected or min(5, d / 2)) >= d:
                raise BayeslinError(
                    f"{prior!r} has {counted(d, 'column')} to choose from, and `expected` must be "
                    "fewer. If they all matter, use prior=Shrink()."
                )
            return Subsets(slab, d / expected - 1)
        raise BayeslinError("SpikeAndSlab has no column that varies to choose. Use prior=Flat().")

    def _target(self, reduction: Reduction, node: int) -> Target:
        flat = reduction.flats[node]
        noise = reduction.noise_at(node)
        A = np.multiply(flat.rest[:, : len(self.prior.root)].T, self.prior.root[:, None], order="C")
        z = flat.rest[:, -1].copy()
        dof = float(reduction.dof)
        if not isinstance(noise, float):
            if np.linalg.norm(z) <= flat.tolerance()[-1]:
                raise BayeslinError(
                    "The response is constant, or the flat coefficients fit it exactly, so there "
                    "is nothing for SpikeAndSlab to explain. Use prior=Flat(), or give the noise "
                    "sd."
                )
            empty = Spectrum(z[:0], z[:0], A[:, :0], float(z @ z))  # the subset with no columns
            check_proper(empty, dof, noise, scales_with_noise=True)
        return Target(A, z, column_squares(A.T), A @ z, dof, self.absent, *noise_code(noise))

    def run(
        self,
        reduction: Reduction,
        streams: Sequence[np.random.Generator],
        draws: int,
        report: Callable[[float], None],
    ) -> Sampled:
        root = self.prior.root
        targets = [self._target(reduction, node) for node in range(len(reduction.flats))]
        chains = [Chain(reduction, targets, root, rng) for rng in streams]
        inclusion = run_chains(reduction, chains, draws, report)
        every = (draw for chain in chains for draw in chain.draws)
        subsets, taus, sds, us, nodes = zip(*every, strict=True)
        if not isinstance(reduction.noise, float) and np.median(taus) > MOST_TAU / 2:
            raise BayeslinError(
                "Some of the columns fit the rows exactly, or to seven digits, so the noise cannot "
                "be learnt. Check whether a predictor contains the response, or give the noise sd "
                "(noise=0.01)."
            )
        sizes = np.array([len(subset) for subset in subsets])
        chosen = np.concatenate(subsets)
        entries = np.concatenate(us) * root[chosen], chosen, np.append(0, np.cumsum(sizes))
        w = sparse.csr_array(entries, shape=(len(sizes), len(root)))
        others = {"noise_sd": sds, "slab_scale": taus, "subset_size": sizes}
        by_name = {name: np.array(values, float) for name, values in others.items()}
        bounded = gathered([chain.bounded for chain in chains], draws)
        return Sampled(w, np.array(nodes), by_name, *bounded, inclusion)
