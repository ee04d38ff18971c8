"""Chains of the block Gibbs sampler, for any mix of Normal, Laplace and shrinking priors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import ordered_map, serial_blas, spans
from bayeslin._base.values import Array
from bayeslin._engines.sampled import gibbs_kernel as kernel
from bayeslin._engines.sampled.reduction import Reduction, Sampled, warm_up_for
from bayeslin._linalg.gaussian import GaussianPrior, joined
from bayeslin._linalg.spectrum import Spectrum, decompose
from bayeslin._linalg.student import log_half_cauchy
from bayeslin._priors.bayesian_lasso import BayesianLasso
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.flat import Flat
from bayeslin._priors.half_cauchy import HalfCauchy
from bayeslin._priors.half_normal import HalfNormal
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.moments import Moments

_FAMILIES = {
    "normal": kernel.NORMAL,
    "laplace": kernel.LAPLACE,
    "shrink": kernel.SHRINK,
    "horseshoe": kernel.HORSESHOE,
    "lasso": kernel.LASSO,
}
_NOISES = {
    float: kernel.KNOWN,
    type(None): kernel.JEFFREYS,
    Flat: kernel.UNIFORM,
    HalfNormal: kernel.HALF_NORMAL,
    HalfCauchy: kernel.HALF_CAUCHY,
}
_ROUND_FLOPS = 1e9  # between two looks at the progress bar, and at Ctrl-C


def noise_code(noise: NoiseSd) -> tuple[int, float]:
    """The prior on σ as the kernels take it: its kind and its scale."""
    return _NOISES[getattr(noise, "_kind", type(noise))], getattr(noise, "scale", 1.0)


@dataclass(frozen=True, eq=False)
class Gibbs:
    prior: GaussianPrior  # its columns' w = mean + root·u
    kinds: Array  # the law of each u
    shape: float  # of the lasso's rate
    rate: float

    @staticmethod
    def of(moments: Moments, priors: PriorBlocks) -> "Gibbs | None":
        """None if no column that varies has a prior."""
        parts = [*priors.stated("normal"), *priors.stated("laplace"), *priors.learnt(moments)]
        if (prior := joined([part for _, part in parts])) is None:
            return None
        kinds = [np.full(len(part.columns), _FAMILIES[kind._family]) for kind, part in parts]
        lassos = [p for p, _ in priors.blocks if isinstance(p, BayesianLasso)] or [BayesianLasso()]
        if len(lassos) > 1:
            raise BayeslinError(
                "All the BayesianLasso priors of a model must have one shape and rate."
            )
        rate = lassos[0].rate or moments.n / 100
        return Gibbs(prior, np.concatenate(kinds), lassos[0].shape, rate)

    def run(
        self,
        reduction: Reduction,
        streams: Sequence[np.random.Generator],
        draws: int,
        report: Callable[[float], None],
        spectra: Sequence[Spectrum] = (),
    ) -> Sampled:
        """After a warm-up that is thrown away. `spectra` are the nodes', if they are at hand."""
        spectra = spectra or [decompose(flat, self.prior) for flat in reduction.flats]
        data = [_kernel_data(spectrum, reduction.dof) for spectrum in spectra]
        warm_up = warm_up_for(draws)
        chains = [_Chain(self, reduction, data, spectra, rng, warm_up + draws) for rng in streams]
        rank, d = data[0][0].shape
        most = min(1000, int(_ROUND_FLOPS / (rank * rank * d)))
        rounds = [(rows, 0.1) for rows in spans(warm_up, most)]
        rounds += [(slice(warm_up + r.start, warm_up + r.stop), 0.0) for r in spans(draws, most)]
        with serial_blas():  # also for one chain, so that a seed gives the same draws on any cores
            for rows, adaptation in rounds:
                list(ordered_map(partial(_Chain.advance, rows=rows, adaptation=adaptation), chains))
                report((rows.stop - rows.start) / (warm_up + draws))
        u, scales = np.hsplit(np.vstack([chain.out[warm_up:] for chain in chains]), [d])
        others = {"noise_sd": scales[:, kernel.NOISE].copy()}
        if kernel.LASSO in self.kinds:
            others["lasso_rate"] = 1 / scales[:, kernel.LASSO]
        w = self.prior.mean + self.prior.times_root(u, transposed=True)
        return Sampled(w, np.concatenate([chain.nodes[warm_up:] for chain in chains]), others)


def _kernel_data(spectrum: Spectrum, dof: float) -> tuple[Any, ...]:
    s, V = spectrum.s, spectrum.V
    A = np.ascontiguousarray((V * s).T) if len(s) else np.zeros((1, len(V)))
    rank, d = A.shape
    gram = A.T @ A if 2 * rank > d else np.zeros((0, 0))
    condition = np.linalg.cond(A / np.linalg.norm(A, axis=0)) ** 2 if len(s) == d else math.inf
    response = spectrum.b if len(s) else np.zeros(1)
    return A, response, gram, float(condition), spectrum.rss, float(dof)


class _Chain:
    def __init__(
        self,
        gibbs: Gibbs,
        reduction: Reduction,
        data: Sequence[Any],
        spectra: Sequence[Spectrum],
        rng: np.random.Generator,
        length: int,
    ) -> None:
        """Chains start apart, so that R-hat can tell."""
        self._gibbs, self._reduction, self._data, self._rng = gibbs, reduction, data, rng
        self._node = reduction.first_node(rng)
        noise, spectrum = reduction.noise_at(self._node), spectra[self._node]
        self._sizes = np.bincount(gibbs.kinds, minlength=kernel.LAPLACE + 1).astype(float)
        self._priors = gibbs.kinds, self._sizes, gibbs.shape, gibbs.rate, *noise_code(noise)
        scales = np.exp(rng.normal(size=kernel.NOISE + 1))
        scales[kernel.LASSO] *= math.sqrt(gibbs.rate / gibbs.shape)
        if isinstance(noise, float):
            scales[kernel.NOISE] = noise
        else:
            squares = spectrum.rss or float(spectrum.b @ spectrum.b)
            usual = math.sqrt(squares / max(reduction.dof, 1)) or getattr(noise, "scale", 1.0)
            scales[kernel.NOISE] = usual * scales[kernel.NOISE] ** (reduction.dof + 1) ** -0.5
        is_mixed = np.isin(gibbs.kinds, [kernel.HORSESHOE, kernel.LASSO, kernel.LAPLACE])
        local = np.where(is_mixed, np.exp(rng.normal(size=len(is_mixed))), 1.0)
        self._scales = scales
        self._state = local, scales, np.full(len(scales), 0.5)  # the last are the steps' sizes
        self.out = np.empty((length, len(local) + len(scales)))
        self.nodes = np.zeros(length, int)

    def advance(self, rows: slice, adaptation: float) -> None:
        if len(self._data) == 1:
            self._sweep(rows, adaptation)
            return
        for row in range(rows.start, rows.stop):
            self._sweep(slice(row, row + 1), adaptation)
            self.nodes[row] = self._node
            self._move(self.out[row, : len(self._gibbs.kinds)])

    def _sweep(self, rows: slice, adaptation: float) -> None:
        data = self._data[self._node]
        kernel.advance(self._rng, data, self._priors, self._state, adaptation, self.out[rows])

    def _move(self, u: Array) -> None:
        gibbs, reduction, scales = self._gibbs, self._reduction, self._scales
        sd = scales[kernel.NOISE]
        log_priors: Any = 0.0
        if reduction.sds is not None:
            for kind in np.flatnonzero(self._sizes[: kernel.NOISE]):
                log_tau = np.log(scales[kind] * sd / reduction.sds)
                if kind == kernel.LASSO:
                    log_priors -= 2 * gibbs.shape * log_tau + gibbs.rate * np.exp(-2 * log_tau)
                else:
                    log_priors += log_half_cauchy(log_tau)
        w = gibbs.prior.mean + gibbs.prior.times_root(u, transposed=True)
        self._node = reduction.next_node(self._rng, w, slice(None), sd, log_priors)
        if reduction.sds is not None:
            scales[: kernel.NOISE] *= sd / reduction.sds[self._node]
            scales[kernel.NOISE] = reduction.sds[self._node]
