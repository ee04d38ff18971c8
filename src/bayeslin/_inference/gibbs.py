"""Sample the posterior of any mix of priors from the statistics, at a cost free of the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import ordered_map, serial_blas, spans
from bayeslin._base.values import Array
from bayeslin._inference import gibbs_kernel as kernel
from bayeslin._inference.conjugate import check_rows, solve_exact, unit_prior
from bayeslin._inference.elimination import eliminate
from bayeslin._inference.law import Law
from bayeslin._inference.plan import GaussianPrior, Plan, joined
from bayeslin._inference.priors import (
    BayesianLasso,
    Flat,
    HalfCauchy,
    HalfNormal,
    Horseshoe,
    Laplace,
    Shrink,
)
from bayeslin._inference.sampled import SampledLaw, Sampling
from bayeslin._inference.scales import Noise, check_proper, is_exact_with_spare_rows
from bayeslin._inference.spectrum import Spectrum, decompose
from bayeslin._inference.system import System
from bayeslin._stats.moments import Moments

_LEARNT: dict[type, int] = {
    Shrink: kernel.SHRINK,
    Horseshoe: kernel.HORSESHOE,
    BayesianLasso: kernel.LASSO,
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
    moments: Moments, plan: Plan, noise: Noise, sampling: Sampling, report: Callable[[float], None]
) -> Law:
    """`report` is called with each further share of the work done."""
    check_rows(moments, plan, noise)
    if not (parts := _standardised(moments, plan)):
        return solve_exact(moments, Plan(plan.k, plan.intercept), noise)
    prior = joined([part for _, part in parts])
    kinds = np.concatenate([np.full(len(part.columns), kind) for kind, part in parts])
    system = System.of(moments, plan.intercept, plan.has_flat_intercept)
    flat = eliminate(system, prior.columns)
    spectrum, dof = decompose(flat, prior), moments.n - len(flat.kept)
    if not isinstance(noise, float):
        if is_exact_with_spare_rows(spectrum, dof):
            return _exact_fit(moments, plan, noise, spectrum)
        learnt = prior.columns[kinds < kernel.NOISE]
        is_tied = spectrum.rss == 0 and len(eliminate(system, learnt).kept) < moments.n
        check_proper(spectrum, dof, noise, scales_with_noise=is_tied)

    lassos = [p for p, _ in plan.groups if isinstance(p, BayesianLasso)] or [BayesianLasso()]
    if len(lassos) > 1:
        raise BayeslinError("All the BayesianLasso priors of a model must have one shape and rate.")
    chains = _Chains(
        spectrum, dof, kinds, lassos[0].shape, lassos[0].rate or moments.n / 100, noise
    )
    streams = np.random.default_rng(sampling.seed).spawn(sampling.chains + 1)
    draws = chains.run(streams[1:], sampling.draws, report)
    u, scales = draws[..., : len(kinds)], draws[..., len(kinds) :]

    # The flat coefficients were integrated out, and are drawn last.
    theta = np.zeros((sampling.chains, sampling.draws, plan.k))
    theta[..., prior.columns] = w = prior.mean + prior.times_root(u, transposed=True)
    errors = streams[0].standard_normal((*theta.shape[:2], len(flat.kept)))
    errors *= scales[..., [kernel.NOISE]]
    theta[..., flat.kept] = (
        flat.regression[:, -1] - w @ flat.regression[:, :-1].T + errors @ flat.inverse.T
    )
    others = {"noise_sd": scales[..., kernel.NOISE].copy()}
    if kernel.LASSO in kinds:
        others["lasso_rate"] = 1 / scales[..., kernel.LASSO]
    return SampledLaw(flat.coordinates, theta, others)


def _standardised(moments: Moments, plan: Plan) -> list[tuple[int, GaussianPrior]]:
    """Each prior's kind, and the map from the kernel's standard variables to its coefficients."""
    parts = [] if plan.gaussian is None else [(kernel.NORMAL, plan.gaussian)]
    for prior, columns in plan.groups:
        if isinstance(prior, Laplace):
            mean = np.full(len(columns), prior.mean, float)
            scale = np.full(len(columns), prior.scale, float)
            parts.append((kernel.LAPLACE, GaussianPrior(columns, mean, scale)))
        elif type(prior) in _LEARNT and (unit := unit_prior(moments, plan, columns)):
            if isinstance(prior, BayesianLasso):  # columns of unit length, and no 1/d
                unit = GaussianPrior(
                    unit.columns, unit.mean, unit.root * math.sqrt(len(unit.columns) / moments.n)
                )
            parts.append((_LEARNT[type(prior)], unit))
    return parts


def _exact_fit(moments: Moments, plan: Plan, noise: Noise, spectrum: Spectrum) -> Law:
    """As σ → 0 the data alone fix the coefficients, and the prior no longer matters."""
    if len(spectrum.s) < len(spectrum.V):
        raise BayeslinError(
            "The model fits the rows exactly, and its columns are dependent, so the posterior of "
            "the noise is improper. Give the noise sd (noise=0.01), or use prior=Shrink()."
        )
    return solve_exact(moments, Plan(plan.k, plan.intercept), noise)


@dataclass(frozen=True, eq=False)
class _Chains:
    spectrum: Spectrum
    dof: float
    kinds: Array
    shape: float
    rate: float
    noise: Noise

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
        noise_kind, noise_scale = _NOISES[type(self.noise)], getattr(self.noise, "scale", 1.0)
        priors = self.kinds, sizes, self.shape, self.rate, noise_kind, noise_scale
        states = [self._start(rng) for rng in streams]
        warm_up = max(200, min(draws // 2, 1000))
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
