"""A posterior that is known through its draws."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.values import Array, Seed, generator, whole
from bayeslin._inference.convergence import effective_size, r_hat
from bayeslin._inference.law import Draws, Law, Marginals, Query
from bayeslin._inference.mixture import Mixture
from bayeslin._inference.system import Coordinates

_MATCHED_ERROR = 1e-3  # in sds: there is no gain in being far more exact than the draws


@dataclass(frozen=True)
class Sampling:
    draws: int = 1000
    chains: int = 4
    seed: int = 0

    @staticmethod
    def checked(draws: int, chains: int, seed: Seed) -> Sampling:
        """The seed becomes a number, which can be saved and used again for an update."""
        if not isinstance(seed, int | np.integer):
            seed = int(generator(seed).integers(1 << 62))
        return Sampling(
            whole(draws, "draws", 4, 10**7), whole(chains, "chains", 1, 1000), whole(seed, "seed")
        )


class SampledLaw(Law):
    def __init__(self, coordinates: Coordinates, chains: Array, others: dict[str, Array]) -> None:
        """`chains` is θ, (chains, draws, k). `others` has `noise_sd`, and any hyperparameters."""
        self.coordinates, self.chains, self.others = coordinates, chains, others
        self._thetas, self._sds = chains.reshape(-1, chains.shape[2]), others["noise_sd"].ravel()
        self.theta = self._thetas.mean(axis=0)
        self._deviations = (self._thetas - self.theta).T

    @property
    def size(self) -> int:
        return len(self._sds)

    @property
    def noise_sd(self) -> float:
        return float(self._sds[0] + np.mean(self._sds - self._sds[0]))  # exact for a known sd

    def variance(self, query: Query) -> Array:
        deviations = query.times(self._deviations)
        variance: Array = np.einsum("ij,ij->i", deviations, deviations) / (self.size - 1)
        return variance if query.noise is None else variance + query.noise * np.mean(self._sds**2)

    def covariance(self, x: Array) -> Array:
        deviations = x @ self._deviations
        covariance: Array = deviations @ deviations.T / (self.size - 1)
        return covariance

    def marginals(self, query: Query) -> Marginals:
        centre, deviations = query.times(self.theta), query.times(self._deviations)
        if query.noise is None:
            return _Empirical(centre, deviations)
        return _normals(centre, deviations, np.outer(query.noise, self._sds**2))

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        chosen = rng.choice(self.size, size, replace=size > self.size)
        return Draws(self._thetas[chosen], self._sds[chosen])

    @cached_property
    def convergence(self) -> Array:
        """R-hat and effective sample size, as two columns: the coefficients, then the others."""
        values = np.dstack([self.coordinates.natural(self.chains), *self.others.values()])
        values = np.ascontiguousarray(values.transpose(2, 0, 1))
        result = np.full((len(values), 2), np.nan)
        varies = np.flatnonzero(np.ptp(values, axis=(1, 2)) > 0)
        for some in np.array_split(varies, len(varies) // 100 + 1):
            result[some, 0], result[some, 1] = r_hat(values[some]), effective_size(values[some])
        return result


def _normals(centre: Array, deviations: Array, variances: Array) -> Mixture:
    weights = np.full(deviations.shape[1], 1 / deviations.shape[1])
    return Mixture(weights, centre, deviations, variances, np.inf, _MATCHED_ERROR)


@dataclass(frozen=True, eq=False)
class _Empirical:
    centre: Array
    deviations: Array

    def cdf(self, y: Array) -> Array:
        share: Array = np.mean(self.deviations <= (y - self.centre)[:, None], axis=1)
        return np.where(np.isnan(y), np.nan, share)

    def logpdf(self, y: Array) -> Array:
        """A Gaussian kernel estimate, with Silverman's bandwidth."""
        spread = self.quantile(np.array(0.75)) - self.quantile(np.array(0.25))
        bandwidth = 0.9 * spread / 1.34 * self.deviations.shape[1] ** -0.2
        variances = np.broadcast_to(bandwidth[:, None] ** 2, self.deviations.shape)
        return _normals(self.centre, self.deviations, variances).logpdf(y)

    def cumulant(self, t: Array) -> Array:
        return _normals(self.centre, self.deviations, 0 * self.deviations).cumulant(t)

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.deviations, axis=1)

    def quantile(self, q: Array) -> Array:
        rows, position = np.arange(len(self.centre)), q * (self.deviations.shape[1] - 1)
        below, above = (
            self._sorted[rows, side(position).astype(int)] for side in (np.floor, np.ceil)
        )
        result: Array = self.centre + below + (above - below) * (position % 1)
        return result
