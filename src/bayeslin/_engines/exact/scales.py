"""The posterior of the unknown scale, σ or τ, once the coefficients are integrated out.

Given the ratio ρ of the noise variance to the prior's variance, the data enter through
Q(ρ) = rss + Σ b²ρ/(ρ + s²) and D(ρ) = Σ log(1 + s²/ρ), with ν = rows − flat coefficients:

    log p(y | σ, ρ) = −ν/2 · log(2πσ²) − D/2 − Q/(2σ²) + a constant.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.values import Array
from bayeslin._linalg.quadrature import integrate
from bayeslin._linalg.spectrum import Spectrum
from bayeslin._linalg.student import log_half_cauchy
from bayeslin._priors.base import ScalePrior
from bayeslin._priors.noise_sd import NoiseSd, log_noise_prior

_SAME = 1e-9  # counts are floats, so "as many rows as the rank" needs a little room
_ONE = np.ones(1)


@dataclass(frozen=True, eq=False)
class ScaleNodes:
    """At each node the prior's variance is `prior`, and the noise's is `prior * ratio`.

    With finite `df`, σ is integrated out too, and both are squared scales of Student-t laws.
    """

    ratio: Array
    prior: Array
    squares: Array  # Q; less the constant rss where σ is known
    log_rest: Array  # the terms of the log density that do not involve Q
    df: float = math.inf

    @cached_property
    def log_density(self) -> Array:
        """Of the data and the node's position."""
        if not self.ratio[0]:
            return self.log_rest
        misfit: Array
        if self.df == math.inf:
            misfit = self.squares / (self.prior * self.ratio)
        else:
            misfit = self.df * np.log(self.squares)
        return self.log_rest - misfit / 2


class ScalePosterior(ABC):
    """A posterior over one log scale t."""

    noise_moments = math.inf  # E σ^m exists for m below this
    prior_moments = math.inf  # likewise for the prior's sd

    def __init__(self, spectrum: Spectrum, dof: float, noise: NoiseSd) -> None:
        self.spectrum = spectrum
        self.dof = dof
        self.noise = noise
        # With σ known the residual is a constant, and may be so large as to round the rest away.
        self._set_aside = spectrum.rss if isinstance(noise, float) else 0.0
        self.log_constant = -spectrum.rss / noise**2 / 2 if isinstance(noise, float) else 0.0

    @abstractmethod
    def at(self, t: Array) -> ScaleNodes: ...

    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The values of t between which the density has all its features."""

    def posterior(self) -> tuple[ScaleNodes, Array, float]:
        """The nodes, their probabilities, and the log evidence less its constant."""

        def log_integrands(t: Array) -> Array:
            nodes = self.at(t)
            logs = [nodes.log_density]
            for variance, bound in (
                (nodes.prior * nodes.ratio, self.noise_moments),
                (nodes.prior, self.prior_moments),
            ):
                power = 1.0 if bound > 2 else 0.5 if bound > 1 else 0.0
                logs.append(nodes.log_density + power * np.log(variance))
            return np.fmax(logs, -np.inf)  # far out, 0 × ∞ is no mass

        with np.errstate(all="ignore"):
            t, log_weights, log_evidence = integrate(log_integrands, *self.bounds())
            return self.at(t), np.exp(log_weights), log_evidence

    def _given(
        self, ratio: Array, noise_variance: Array | None, log_prior: Array | float = 0.0
    ) -> ScaleNodes:
        """Nodes at known noise variances; or, for None, with p(σ) ∝ 1/σ integrated out."""
        Q: Array = np.full(len(ratio), self.spectrum.rss - self._set_aside)
        D = np.zeros(len(ratio))
        nu = self.dof
        if len(self.spectrum.s):
            gain = self.spectrum.s**2 / ratio[:, None]
            Q = Q + (1 / (1 + gain)) @ self.spectrum.b**2
            D = np.log1p(gain).sum(axis=1)
        if noise_variance is None:
            constant = math.lgamma(nu / 2) - math.log(2) - nu / 2 * math.log(math.pi)
            return ScaleNodes(ratio, Q / nu / ratio, Q, constant - D / 2 + log_prior, nu)
        log_rest = log_prior - (nu * np.log(2 * np.pi * noise_variance) + D) / 2
        return ScaleNodes(ratio, noise_variance / ratio, Q, log_rest)


class _Fixed(ScalePosterior):
    """Nothing to integrate numerically."""

    def at(self, t: Array) -> ScaleNodes:
        if isinstance(self.noise, float):
            variance = _ONE * self.noise**2
            return self._given(variance, variance)
        return self._given(_ONE, None)

    def bounds(self) -> tuple[float, float]:
        return 0.0, 0.0

    def posterior(self) -> tuple[ScaleNodes, Array, float]:
        nodes = self.at(_ONE)
        return nodes, _ONE, float(nodes.log_density[0])


class _ExactFit(_Fixed):
    """The limit σ → 0. What the data do not see keeps the prior's variance."""

    def at(self, t: Array) -> ScaleNodes:
        return ScaleNodes(np.zeros(1), _ONE, np.zeros(1), _ONE * np.inf)


class _ExactShrunkFit(_Fixed):
    """The same under `Shrink`, where κ = στ is left with density κ⁻² and is learnt from w."""

    def at(self, t: Array) -> ScaleNodes:
        df = len(self.spectrum.s) + 1
        variance = np.sum((self.spectrum.b / self.spectrum.s) ** 2) / df
        return ScaleNodes(np.zeros(1), _ONE * variance, np.zeros(1), _ONE * np.inf, df)


class _OverNoise(ScalePosterior):
    """t = log σ, under a `Flat` or `Normal` prior."""

    def __init__(self, spectrum: Spectrum, dof: float, noise: NoiseSd) -> None:
        super().__init__(spectrum, dof, noise)
        self.noise_moments = dof + _tail(noise) - 1

    def at(self, t: Array) -> ScaleNodes:
        variance = np.exp(2 * t)
        return self._given(variance, variance, log_noise_prior(self.noise, t))

    def bounds(self) -> tuple[float, float]:
        spectrum = self.spectrum
        stated = getattr(self.noise, "scale", 0)
        sizes = np.array([spectrum.rss**0.5, np.linalg.norm(spectrum.b), *spectrum.s, stated])
        logs = np.log(sizes[sizes > 0])
        return logs.min() - 2 - math.log1p(abs(self.dof)) / 2, logs.max() + 2


class _OverShrinkage(ScalePosterior):
    """t = log τ, under `Shrink`."""

    def __init__(self, spectrum: Spectrum, dof: float, noise: NoiseSd) -> None:
        super().__init__(spectrum, dof, noise)
        # The density of τ falls as τ^−(2 + rank). In an exact fit σ falls as τ grows instead.
        is_tied = noise is None and spectrum.rss == 0
        self.prior_moments = math.inf if is_tied else len(spectrum.s) + 1

    def at(self, t: Array) -> ScaleNodes:
        known = np.full(len(t), self.noise**2) if isinstance(self.noise, float) else None
        log_prior = log_half_cauchy(t)
        return self._given(np.exp(-2 * t), known, log_prior)

    def bounds(self) -> tuple[float, float]:
        spectrum = self.spectrum
        sd = self.noise if isinstance(self.noise, float) else (spectrum.rss / self.dof) ** 0.5
        reach = max(
            np.linalg.norm(spectrum.b / spectrum.s) / sd if sd else 1, 1 / spectrum.s.min(initial=1)
        )
        return -math.log(spectrum.s.max(initial=1)) - 2, math.log(reach) + 2


def _tail(noise: NoiseSd) -> float:
    """The prior density of σ falls as σ to the minus this."""
    if isinstance(noise, ScalePrior):
        return noise._tail
    return 1.0 if noise is None else 0.0


def is_exact_with_spare_rows(spectrum: Spectrum, dof: float) -> bool:
    return spectrum.rss == 0 and dof - len(spectrum.s) > _SAME


def check_proper(
    spectrum: Spectrum, dof: float, noise: NoiseSd, *, scales_with_noise: bool
) -> None:
    """Refuse a posterior for σ that has no finite integral. An exact fit is settled before."""
    remedy = "give the noise sd (noise=0.5) or a proper prior on it (noise=HalfNormal(1))"
    if dof < -_SAME or dof + _tail(noise) - 1 <= _SAME:
        raise BayeslinError(
            "There are too few rows to learn the noise: "
            f"{counted(max(round(dof, 6), 0), 'degree')} of freedom left after the flat "
            f"coefficients. Add rows, use prior=Shrink(), or {remedy}."
        )
    is_saturated = not scales_with_noise and dof - len(spectrum.s) > -_SAME
    if noise is None and spectrum.rss == 0 and (is_saturated or not spectrum.b.any()):
        raise BayeslinError(
            "The columns can fit these rows exactly, so the posterior of the noise is improper. "
            f"Use prior=Shrink() on a response that varies, or {remedy}."
        )


def choose_scales(
    spectrum: Spectrum, dof: float, noise: NoiseSd, *, shrink: bool
) -> ScalePosterior:
    kind: type[ScalePosterior]
    if isinstance(noise, float):
        kind = _OverShrinkage if shrink else _Fixed
    elif is_exact_with_spare_rows(spectrum, dof):
        kind = _ExactShrunkFit if shrink else _ExactFit
    else:
        check_proper(spectrum, dof, noise, scales_with_noise=shrink)
        if shrink:
            kind = _OverShrinkage
        elif noise is None and not len(spectrum.V):  # the classical Student-t posterior
            kind = _Fixed
        else:
            kind = _OverNoise
    return kind(spectrum, dof, noise)
