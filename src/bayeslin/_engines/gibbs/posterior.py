"""A posterior that is known through its draws."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._base.errors import import_extra
from bayeslin._base.progress import progress
from bayeslin._base.values import Array, shaped
from bayeslin._engines.gibbs.arviz_adapter import smoothed_weights
from bayeslin._engines.gibbs.convergence import effective_size, r_hat
from bayeslin._engines.joint import Convergence, JointPosterior, Sampling, approximately
from bayeslin._engines.query import Draws, Forecast, HeldOut, LeaveOut, Marginals, Query
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import t_logpdf
from bayeslin._linalg.system import Coordinates
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments

_MATCHED_ERROR = 1e-3  # in sds: there is no gain in being far more exact than the draws

MOST_PARETO_SHAPE = 0.7


class SampledPosterior(JointPosterior):
    def __init__(self, coordinates: Coordinates, chains: Array, others: dict[str, Array]) -> None:
        """`chains` is θ, (chains, draws, k). `others` has `noise_sd`, and any hyperparameters."""
        self.coordinates, self._chains, self._others = coordinates, chains, others
        self._thetas, self._sds = chains.reshape(-1, chains.shape[2]), others["noise_sd"].ravel()
        self.theta = self._thetas.mean(axis=0)

    @cached_property
    def _centred(self) -> Array:
        return (self._thetas - self.theta).T

    def _deviations(self, query: Query) -> Array:
        """(m, size) draws of x·θ, less their mean."""
        return query.times(self._centred)

    @property
    def size(self) -> int:
        return len(self._sds)

    @property
    def noise_sd(self) -> float:
        return float(self._sds[0] + np.mean(self._sds - self._sds[0]))  # exact for a known sd

    def variance(self, query: Query) -> Array:
        deviations = self._deviations(query)
        variance: Array = np.einsum("ij,ij->i", deviations, deviations) / (self.size - 1)
        return variance if query.noise is None else variance + query.noise * np.mean(self._sds**2)

    def covariance_root(self, x: Array) -> Array:
        return self._deviations(Query(x)) / math.sqrt(self.size - 1)

    def marginals(self, query: Query) -> Marginals:
        centre, deviations = self.mean(query), self._deviations(query)
        if query.noise is None:
            return Empirical(centre, deviations)
        return _normals(centre, deviations, np.outer(query.noise, self._sds**2))

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        chosen = rng.choice(self.size, size, replace=size > self.size)
        return Draws(self._thetas[chosen], self._sds[chosen])

    def chains(self, sampling: Sampling) -> tuple[Array, dict[str, Array]]:
        return self._chains, self._others

    @cached_property
    def convergence(self) -> Convergence:
        values = np.dstack([self.coordinates.natural(self._chains), *self._others.values()])
        values = np.ascontiguousarray(values.transpose(2, 0, 1))
        return Convergence(*diagnosed(values), list(self._others))

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        import_extra("arviz", "arviz")
        return approximately(self._forecast, moments, priors)

    @np.errstate(all="ignore")
    def _forecast(self, held: HeldOut) -> tuple[Forecast, Array]:
        """By Pareto-smoothed importance sampling, whose shape says which rows to distrust."""
        assert held.query.noise is not None
        residual = held.y[:, None] - held.query.times(self._thetas.T)
        square = np.outer(held.query.noise, self._sds**2)
        logs = t_logpdf(np.inf, residual / np.sqrt(square)) - np.log(square) / 2
        if held.share is not None:
            logs *= held.share[:, None]
        efficiency = min(1.0, float(np.nanmean(self.convergence.effective_size)) / self.size)
        smoothed, shape = logs, np.zeros(0)
        if len(logs):
            smoothed, shape = smoothed_weights(logs, efficiency)
        return Forecast(smoothed, residual, square, np.inf), shape > MOST_PARETO_SHAPE

    @property
    def saved_as(self) -> str:
        return "draws"

    def to_arrays(self) -> dict[str, Any]:
        return {"theta": self._chains, **self._others, **self.coordinates.to_arrays()}

    @staticmethod
    def from_arrays(
        arrays: Mapping[str, Array], priors: PriorBlocks, sampling: Sampling
    ) -> SampledPosterior:
        shape, others = (sampling.chains, sampling.draws), ["noise_sd", "lasso_rate"]
        return SampledPosterior(
            Coordinates.from_arrays(arrays, priors.k, priors.intercept),
            shaped(arrays["theta"], *shape, priors.k),
            {name: shaped(arrays[name], *shape) for name in others if name in arrays},
        )


def diagnosed(values: Array) -> tuple[Array, Array]:
    """R-hat and effective size of (quantities, chains, draws); NaN for one that never varies."""
    r_hats, sizes = np.full((2, len(values)), np.nan)
    varies = np.flatnonzero(np.ptp(values, axis=(1, 2)) > 0)
    with progress("Checking the chains", len(varies)) as advance:
        for some in np.array_split(varies, len(varies) // 100 + 1):
            r_hats[some], sizes[some] = r_hat(values[some]), effective_size(values[some])
            advance(len(some))
    return r_hats, sizes


def _normals(centre: Array, deviations: Array, variances: Array) -> Mixture:
    weights = np.full(deviations.shape[1], 1 / deviations.shape[1])
    return Mixture(weights, centre, deviations, variances, np.inf, _MATCHED_ERROR)


@dataclass(frozen=True, eq=False)
class Empirical:
    centre: Array
    deviations: Array

    def cdf(self, y: Array) -> Array:
        share: Array = np.mean(self.deviations <= (y - self.centre)[:, None], axis=1)
        return np.where(np.isnan(y), np.nan, share)

    def logpdf(self, y: Array) -> Array:
        """A Gaussian kernel estimate, with Silverman's bandwidth."""
        spread = self.quantile(np.array(0.75)) - self.quantile(np.array(0.25))
        spread = np.where(spread > 0, spread, self.deviations.std(axis=1))  # beside a spike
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
        return np.asarray(self.centre + below + (above - below) * (position % 1))
