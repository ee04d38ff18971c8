"""Chains of the block Gibbs sampler, for any mix of Normal, Laplace and shrinking priors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import serial_blas, spans
from bayeslin._base.values import Array
from bayeslin._engines.sampled import gibbs_kernel as kernel
from bayeslin._engines.sampled.bounded import BoundedStep, gathered
from bayeslin._engines.sampled.reduction import Reduction, Sampled, warm_up_for
from bayeslin._linalg.gaussian import GaussianPrior, joined
from bayeslin._linalg.spectrum import Spectrum
from bayeslin._linalg.student import log_half_cauchy
from bayeslin._priors.bayesian_lasso import BayesianLasso
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.flat import Flat
from bayeslin._priors.half_cauchy import HalfCauchy
from bayeslin._priors.half_normal import HalfNormal
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.moments import Moments, upper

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
    def of(moments: Moments, priors: PriorBlocks) -> "Gibbs":
        """A prior with bounds is left to their own step. With no columns, it draws only σ."""
        parts = [*priors.stated("normal"), *priors.stated("laplace"), *priors.learnt(moments)]
        parts = [(kind, part) for kind, part in parts if not kind._is_bounded]
        prior = joined([part for _, part in parts]) or GaussianPrior.on_nothing()
        kinds = [np.full(len(part.columns), _FAMILIES[kind._family]) for kind, part in parts]
        lassos = [p for p, _ in priors.blocks if isinstance(p, BayesianLasso)] or [BayesianLasso()]
        if len(lassos) > 1:
            raise BayeslinError(
                "All the BayesianLasso priors of a model must have one shape and rate."
            )
        rate = lassos[0].rate or moments.n / 100
        return Gibbs(prior, np.concatenate([np.zeros(0, int), *kinds]), lassos[0].shape, rate)

    def run(
        self,
        reduction: Reduction,
        streams: Sequence[np.random.Generator],
        draws: int,
        report: Callable[[float], None],
    ) -> Sampled:
        """After a warm-up that is thrown away."""
        if reduction.block:
            data = [_Data.beside_bounds(flat.rest, self.prior) for flat in reduction.flats]
        else:
            data = [_Data.of(spectrum) for spectrum in reduction.spectra]
        warm_up = warm_up_for(draws)
        chains = [_Chain(self, reduction, data, rng, warm_up + draws) for rng in streams]
        rank, d = data[0].A.shape
        n_bounded = len(reduction.columns) - d
        most = min(1000, int(_ROUND_FLOPS / (rank * rank * d + n_bounded**3)))
        rounds = [(rows, 0.1) for rows in spans(warm_up, most)]
        rounds += [(slice(warm_up + r.start, warm_up + r.stop), 0.0) for r in spans(draws, most)]
        with serial_blas():  # also for one chain, so that a seed gives the same draws on any cores
            for rows, adaptation in rounds:
                advance = partial(_Chain.advance, rows=rows, adaptation=adaptation)
                reduction.advance_each(advance, chains)
                report((rows.stop - rows.start) / (warm_up + draws))
        u, scales = np.hsplit(np.vstack([chain.out[warm_up:] for chain in chains]), [d])
        others = {"noise_sd": scales[:, kernel.NOISE].copy()}
        if kernel.LASSO in self.kinds:
            others["lasso_rate"] = 1 / scales[:, kernel.LASSO]
        w = self.prior.mean + self.prior.times_root(u, transposed=True)
        nodes = np.concatenate([chain.nodes[warm_up:] for chain in chains])
        return Sampled(w, nodes, others, *gathered([chain.bounded for chain in chains], draws))


@dataclass(frozen=True, eq=False)
class _Data:
    """At one node, the residual sum of squares is ‖b − Au‖² + rss."""

    A: Array
    b: Array
    rss: float
    condition: float = math.inf  # of AᵀA, at unit diagonal
    triangle: Array | None = None  # [A, bounded columns, y], from which each draw makes b and rss

    @staticmethod
    def of(spectrum: Spectrum) -> "_Data":
        s, V = spectrum.s, spectrum.V
        if not len(s):
            return _Data(np.zeros((1, len(V))), np.zeros(1), spectrum.rss)
        A = np.ascontiguousarray((V * s).T)
        is_square = len(s) == len(V)
        condition = np.linalg.cond(A / np.linalg.norm(A, axis=0)) ** 2 if is_square else math.inf
        return _Data(A, spectrum.b, spectrum.rss, float(condition))

    @staticmethod
    def beside_bounds(rest: Array, prior: GaussianPrior) -> "_Data":
        """Its b and rss only start the chain."""
        d = len(prior.columns)
        response = rest[:, -1] - rest[:, :d] @ prior.mean
        triangle = upper(np.column_stack([prior.times_root(rest[:, :d]), rest[:, d:-1], response]))
        A = np.ascontiguousarray(triangle[: max(d, 1), :d])
        rss = float(np.sum(triangle[rest.shape[1] - 1 :] ** 2))
        return _Data(A, triangle[:, -1], rss, triangle=triangle)

    @cached_property
    def gram(self) -> Array:
        rank, d = self.A.shape
        return self.A.T @ self.A if 2 * rank > d else np.zeros((0, 0))


class _Chain:
    def __init__(
        self,
        gibbs: Gibbs,
        reduction: Reduction,
        data: Sequence[_Data],
        rng: np.random.Generator,
        length: int,
    ) -> None:
        """Chains start apart, so that R-hat can tell."""
        self._gibbs = gibbs
        self._reduction = reduction
        self._data = data
        self._rng = rng
        self._node = reduction.first_node(rng)
        self.bounded = BoundedStep(reduction.block, rng) if reduction.block else None
        noise = reduction.noise_at(self._node)
        first = data[self._node]
        self._sizes = np.bincount(gibbs.kinds, minlength=kernel.LAPLACE + 1).astype(float)
        self._learning = np.flatnonzero(self._sizes[: kernel.NOISE]).tolist()  # the kinds with a τ
        self._columns = np.arange(len(gibbs.kinds))
        self._priors = gibbs.kinds, self._sizes, gibbs.shape, gibbs.rate, *noise_code(noise)
        scales = np.exp(rng.normal(size=kernel.NOISE + 1))
        scales[kernel.LASSO] *= math.sqrt(gibbs.rate / gibbs.shape)
        if isinstance(noise, float):
            scales[kernel.NOISE] = noise
        else:
            squares = first.rss or float(first.b @ first.b)
            usual = math.sqrt(squares / max(reduction.dof, 1)) or getattr(noise, "scale", 1.0)
            scales[kernel.NOISE] = usual * scales[kernel.NOISE] ** (reduction.dof + 1) ** -0.5
        is_mixed = np.isin(gibbs.kinds, [kernel.HORSESHOE, kernel.LASSO, kernel.LAPLACE])
        local = np.where(is_mixed, np.exp(rng.normal(size=len(is_mixed))), 1.0)
        self._local = local
        self._scales = scales
        self._state = local, scales, np.full(len(scales), 0.5)  # the last are the steps' sizes
        self.out = np.empty((length, len(local) + len(scales)))
        self.nodes = np.zeros(length, int)

    def advance(self, rows: slice, adaptation: float) -> None:
        if len(self._data) == 1 and not self.bounded:
            self._sweep(rows, adaptation)
            return
        for row in range(rows.start, rows.stop):
            self._sweep(slice(row, row + 1), adaptation)
            if len(self._data) > 1:
                self.nodes[row] = self._node
                self._move(self.out[row, : len(self._gibbs.kinds)])

    def _sweep(self, rows: slice, adaptation: float) -> None:
        data = self._data[self._node]
        b, rss = self._less_bounded(data, self.bounded) if self.bounded else (data.b, data.rss)
        given = data.A, b, data.gram, data.condition, rss, float(self._reduction.dof)
        kernel.advance(self._rng, given, self._priors, self._state, adaptation, self.out[rows])

    def _less_bounded(self, data: _Data, bounded: BoundedStep) -> tuple[Array, float]:
        """Draw the bounded coefficients, and return the b and the rss that they leave."""
        assert data.triangle is not None
        rank, d = data.A.shape
        others = data.triangle[:, :d] * kernel.roots(self._gibbs.kinds, self._local, self._scales)
        response = bounded.response(data.triangle[:, d:], others, self._scales[kernel.NOISE])
        return response[:rank], float(response[rank:] @ response[rank:])

    def _move(self, u: Array) -> None:
        gibbs = self._gibbs
        reduction = self._reduction
        scales = self._scales
        sd = scales[kernel.NOISE]
        log_priors: Any = 0.0
        if reduction.sds is not None:
            for kind in self._learning:
                log_tau = np.log(scales[kind] * sd / reduction.sds)
                if kind == kernel.LASSO:
                    log_priors -= 2 * gibbs.shape * log_tau + gibbs.rate * np.exp(-2 * log_tau)
                else:
                    log_priors += log_half_cauchy(log_tau)
        w = gibbs.prior.mean + gibbs.prior.times_root(u, transposed=True)
        self._node = reduction.next_node(self._rng, w, self._columns, sd, log_priors, self.bounded)
        if reduction.sds is not None:
            scales[: kernel.NOISE] *= sd / reduction.sds[self._node]
            scales[kernel.NOISE] = reduction.sds[self._node]
