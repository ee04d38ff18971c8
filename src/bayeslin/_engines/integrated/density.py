"""The posterior of a model's scales, with everything else integrated out.

The scales are the covariances', then log τ of each learnt prior, and then log σ if a prior in
natural units keeps σ from being integrated out too. With ν = rows − flat coefficients:

    log p(y | scales, σ) = −ν/2 · log(2πσ²) − ½ log |V| − ½ log |XᵀV⁻¹X| − squares/(2σ²).
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Protocol

import numpy as np

from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._engines.integrated.system import Given, ScaledSystem
from bayeslin._linalg.cubature import Cubature
from bayeslin._linalg.student import log_half_cauchy, t_cdf
from bayeslin._priors.noise_sd import NoiseSd, log_noise_prior

_BATCH_VALUES = 1 << 21

_WATCHED = 12
_FEW_BENDS = 20  # with no more than these, τ = 1 is high enough to start from


def no_mass_if_undefined(logs: Array) -> Array:
    return np.asarray(np.nan_to_num(logs, nan=-np.inf, posinf=-np.inf, neginf=-np.inf))


class Covariance(Protocol):
    """The first `size` scales, which give the noise's covariance V."""

    size: int

    @property
    def start(self) -> Array: ...

    @property
    def has_stated_prior(self) -> bool:
        """Whether a prior is in natural units, and so depends on σ."""

    def scans(self, point: Array) -> dict[int, Array]:
        """For some scales' positions, rising values among which a second peak may lie."""

    def log_prior(self, points: Array, noise_sd: Array) -> Array: ...

    def variances(self, points: Array) -> Array:
        """(J, c) multiples of σ² that predictions depend on."""

    def named(self, points: Array) -> dict[str, tuple[Array, bool]]:
        """Each sd over σ, and each correlation; and whether it is an sd."""


class ScaleDensity(ABC):
    cost: float  # roughly, the nanoseconds that one more node takes
    is_subtracted = False  # its sums of squares are differences, so their rounding is measured
    no_peak: ClassVar[str]  # what to say if the scales cannot be found

    def __init__(self, system: ScaledSystem, covariances: Covariance, noise: NoiseSd) -> None:
        self.system, self.covariances, self.noise = system, covariances, noise
        is_natural = system.priors.gaussian is not None or self.covariances.has_stated_prior
        self.varies_noise = not isinstance(noise, float) and (noise is not None or is_natural)
        self.df = system.dof if noise is None and not is_natural else math.inf

    @abstractmethod
    def whitened(self, points: Array) -> tuple[Array, Array]:
        """A factor of [X y]ᵀV⁻¹[X y], and ½ log |V|, at each point."""

    @abstractmethod
    def forget(self) -> None:
        """Free what was kept for neighbouring points."""

    @property
    def _wiggly(self) -> Array:
        """For each smooth, a log τ at which even its finest waves are followed.

        From below, a search would settle on a line and never see them. From above, it comes down
        to a line if that is all there is.
        """
        sizes = np.array([len(columns) for columns in self.system.priors.bends])
        return np.asarray(np.clip(3 * np.log(sizes / _FEW_BENDS), 0, 10))

    def start(self) -> Array:
        n_shrunk = len(self.system.learnt) - len(self._wiggly)
        start = np.concatenate([self.covariances.start, self._wiggly, np.zeros(n_shrunk)])
        if not self.varies_noise:
            return start
        # With σ near 0 the stated priors count for nothing, which leaves the rows' own residuals.
        moments = self.system.moments
        usual = math.log(moments.scales(centred=True)[-1] or getattr(self.noise, "scale", 1.0))
        squares = self.given(np.append(start, usual - 10)[None]).squares[0]
        return np.append(start, max(math.log(squares / moments.n + 1e-300) / 2, usual - 7))

    def _stated_sd(self, points: Array) -> Array:
        if self.varies_noise:
            return np.asarray(np.exp(points[:, -1]))
        return np.full(len(points), self.noise if isinstance(self.noise, float) else 1.0)

    def log_shrinkage(self, points: Array) -> Array:
        return points[:, self.covariances.size :][:, : len(self.system.learnt)]

    def scans(self, point: Array) -> dict[int, Array]:
        """A curve may pass for noise at one τ, and be followed at another."""
        tops = enumerate(np.maximum(7, self._wiggly + 3), self.covariances.size)
        return self.covariances.scans(point) | {i: np.arange(-4.0, top) for i, top in tops}

    @np.errstate(all="ignore")
    def given(self, points: Array) -> Given:
        shrinkage = np.exp(self.log_shrinkage(points))
        return self.system.solved(*self.whitened(points), self._stated_sd(points), shrinkage)

    def noise_sd(self, points: Array, given: Given) -> Array:
        """σ, or the scale of its posterior where `df` is finite."""
        return self._stated_sd(points) if self.df == math.inf else np.sqrt(given.squares / self.df)

    def log_likelihood(self, points: Array, given: Given) -> Array:
        nu, rest = self.system.dof, -given.half_log_V - given.half_log_X
        if self.df < math.inf:
            return np.asarray(
                rest + math.lgamma(nu / 2) - math.log(2) - nu / 2 * np.log(np.pi * given.squares)
            )
        variance = self._stated_sd(points) ** 2
        return np.asarray(rest - (nu * np.log(2 * np.pi * variance) + given.squares / variance) / 2)

    def _log_prior(self, points: Array) -> Array:
        total = self.covariances.log_prior(points, self._stated_sd(points))
        bends, shrunk = np.hsplit(self.log_shrinkage(points), [len(self.system.priors.bends)])
        # For a smooth it is √τ that is half-Cauchy, which lets a line be a line.
        total += (log_half_cauchy(bends / 2) - math.log(2)).sum(axis=1)
        total += log_half_cauchy(shrunk).sum(axis=1)
        return total + log_noise_prior(self.noise, points[:, -1]) if self.varies_noise else total

    def batches(self, points: Array) -> Iterator[tuple[Array, Given]]:
        width = self.system.priors.k + 2
        for span in spans(len(points), _BATCH_VALUES // (width * width)):
            yield points[span], self.given(points[span])

    @np.errstate(all="ignore")
    def evaluate(self, points: Array) -> tuple[Array, Array]:
        """The log density; and σ, then the means and the scales of the first of θ."""
        logs, values, first = [], [], self.system.estimated[:_WATCHED]
        for some, given in self.batches(points):
            logs.append(self.log_likelihood(some, given) + self._log_prior(some))
            sd = self.noise_sd(some, given)[:, None]
            values.append(
                np.hstack(
                    [sd, given.theta[:, first], sd * np.linalg.norm(given.root[:, first], axis=2)]
                )
            )
        return no_mass_if_undefined(np.concatenate(logs)), np.vstack(values)

    @np.errstate(all="ignore")
    def features(self, rule: Cubature) -> Array:
        """What any fewer nodes should keep the mean of: σ, and the covariance's variances; and for
        the first of θ, two moments and the mass in each tail."""
        values = np.where(rule.weights[:, None] > 0, rule.values, 1)
        sd, (means, scales) = values[:, :1], np.hsplit(values[:, 1:], 2)
        gaps = means - rule.weights @ means
        squares = gaps**2 + scales**2 / (1 - 2 / max(self.df, 3))
        reach = 2 * np.sqrt(rule.weights @ squares)
        masses = (t_cdf(self.df, (side * gaps - reach) / scales) for side in (-1, 1))
        spread = sd**2 * self.covariances.variances(rule.points)
        return np.hstack([sd, spread, np.dstack([gaps, squares, *masses]).reshape(len(sd), -1)])
