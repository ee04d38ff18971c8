"""Sample the posterior of any mix of priors from the statistics, at a cost free of the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import ordered_map, serial_blas, spans
from bayeslin._base.values import Array
from bayeslin._engines.exact.scales import check_proper, is_exact_with_spare_rows
from bayeslin._engines.exact.solve import check_rows, solve_exact
from bayeslin._engines.gibbs import kernel
from bayeslin._engines.gibbs.posterior import SampledPosterior
from bayeslin._engines.joint import JointPosterior, Sampling
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.gaussian import joined
from bayeslin._linalg.spectrum import Spectrum, decompose
from bayeslin._linalg.system import System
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


def solve_by_sampling(
    moments: Moments,
    priors: PriorBlocks,
    noise: NoiseSd,
    sampling: Sampling,
    report: Callable[[float], None],
) -> JointPosterior:
    """`report` is called with each further share of the work done."""
    check_rows(moments, priors, noise)
    parts = [*priors.stated("normal"), *priors.stated("laplace"), *priors.learnt(moments)]
    if (prior := joined([part for _, part in parts])) is None:
        return solve_exact(moments, PriorBlocks(priors.k, priors.intercept), noise)
    kinds = np.concatenate([np.full(len(part.columns), _FAMILIES[p._family]) for p, part in parts])
    system = System.of(moments, priors.intercept, priors.has_flat_intercept)
    flat = eliminate(system, prior.columns)
    spectrum, dof = decompose(flat, prior), moments.degrees_of_freedom(len(flat.kept))
    if not isinstance(noise, float):
        if is_exact_with_spare_rows(spectrum, dof):
            if priors.levels:  # with no noise, a level without rows has no scale to go by
                return solve_by_sampling(
                    moments, replace(priors, levels=()), noise, sampling, report
                )
            return _exact_fit(moments, priors, noise, spectrum)
        learnt = prior.columns[kinds < kernel.NOISE]
        is_tied = spectrum.rss == 0 and len(eliminate(system, learnt).kept) < moments.n
        check_proper(spectrum, dof, noise, scales_with_noise=is_tied)

    lassos = [p for p, _ in priors.blocks if isinstance(p, BayesianLasso)] or [BayesianLasso()]
    if len(lassos) > 1:
        raise BayeslinError("All the BayesianLasso priors of a model must have one shape and rate.")
    chains = _Chains(
        spectrum, dof, kinds, lassos[0].shape, lassos[0].rate or moments.n / 100, noise
    )
    streams = np.random.default_rng(sampling.seed).spawn(sampling.chains + 1)
    draws = chains.run(streams[1:], sampling.draws, report)
    u, scales = draws[..., : len(kinds)], draws[..., len(kinds) :]

    # The flat coefficients were integrated out, and are drawn last.
    theta = np.zeros((sampling.chains, sampling.draws, priors.k))
    theta[..., prior.columns] = w = prior.mean + prior.times_root(u, transposed=True)
    errors = streams[0].standard_normal((*theta.shape[:2], len(flat.kept)))
    errors *= scales[..., [kernel.NOISE]]
    theta[..., flat.kept] = (
        flat.regression[:, -1] - w @ flat.regression[:, :-1].T + errors @ flat.inverse.T
    )
    others = {"noise_sd": scales[..., kernel.NOISE].copy()}
    if kernel.LASSO in kinds:
        others["lasso_rate"] = 1 / scales[..., kernel.LASSO]
    return SampledPosterior(flat.coordinates, theta, others)


def noise_code(noise: NoiseSd) -> tuple[int, float]:
    """The prior on σ as the kernels take it: its kind and its scale."""
    return _NOISES[getattr(noise, "_kind", type(noise))], getattr(noise, "scale", 1.0)


def warm_up_for(draws: int) -> int:
    return max(200, min(draws // 2, 1000))


def _exact_fit(
    moments: Moments, priors: PriorBlocks, noise: NoiseSd, spectrum: Spectrum
) -> JointPosterior:
    """As σ → 0 the data alone fix the coefficients, and the prior no longer matters."""
    if len(spectrum.s) < len(spectrum.V):
        raise BayeslinError(
            "The model fits the rows exactly, and its columns are dependent, so the posterior of "
            "the noise is improper. Give the noise sd (noise=0.01), or use prior=Shrink()."
        )
    return solve_exact(moments, PriorBlocks(priors.k, priors.intercept), noise)


@dataclass(frozen=True, eq=False)
class _Chains:
    spectrum: Spectrum
    dof: float
    kinds: Array
    shape: float
    rate: float
    noise: NoiseSd

    def run(
        self, streams: list[np.random.Generator], draws: int, report: Callable[[float], None]
    ) -> Array:
        """(chains, draws, columns + scales), after a warm-up that is thrown away."""
        s, V, b = self.spectrum.s, self.spectrum.V, self.spectrum.b
        A = np.ascontiguousarray((V * s).T) if len(s) else np.zeros((1, len(V)))
        rank, d = A.shape
        gram = A.T @ A if 2 * rank > d else np.zeros((0, 0))
        condition = np.linalg.cond(A / np.linalg.norm(A, axis=0)) ** 2 if len(s) == d else math.inf
        response = b if len(s) else np.zeros(1)
        data = A, response, gram, float(condition), self.spectrum.rss, float(self.dof)
        sizes = np.bincount(self.kinds, minlength=kernel.LAPLACE + 1).astype(float)
        priors = self.kinds, sizes, self.shape, self.rate, *noise_code(self.noise)
        states = [self._start(rng) for rng in streams]
        warm_up = warm_up_for(draws)
        out = np.empty((len(streams), warm_up + draws, d + kernel.NOISE + 1))

        def advance(rows: slice, adaptation: float, chain: int) -> None:
            kernel.advance(
                streams[chain], data, priors, states[chain], adaptation, out[chain, rows]
            )

        most = min(1000, int(_ROUND_FLOPS / (rank * rank * d)))
        rounds = [(rows, 0.1) for rows in spans(warm_up, most)]
        rounds += [
            (slice(warm_up + rows.start, warm_up + rows.stop), 0.0) for rows in spans(draws, most)
        ]
        with serial_blas():  # also for one chain, so that a seed gives the same draws on any cores
            for rows, adaptation in rounds:
                list(ordered_map(partial(advance, rows, adaptation), range(len(streams))))
                report((rows.stop - rows.start) / out.shape[1])
        return out[:, warm_up:]

    def _start(self, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Local variances, scales and step sizes. Chains start apart, so that R-hat can tell."""
        spectrum, scales = self.spectrum, np.exp(rng.normal(size=kernel.NOISE + 1))
        scales[kernel.LASSO] *= math.sqrt(self.rate / self.shape)
        if isinstance(self.noise, float):
            scales[kernel.NOISE] = self.noise
        else:
            squares = spectrum.rss or float(spectrum.b @ spectrum.b)
            usual = math.sqrt(squares / max(self.dof, 1)) or getattr(self.noise, "scale", 1.0)
            scales[kernel.NOISE] = usual * scales[kernel.NOISE] ** (1 / math.sqrt(self.dof + 1))
        is_mixed = np.isin(self.kinds, [kernel.HORSESHOE, kernel.LASSO, kernel.LAPLACE])
        local = np.where(is_mixed, np.exp(rng.normal(size=len(is_mixed))), 1.0)
        return local, scales, np.full(len(scales), 0.5)
