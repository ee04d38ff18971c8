"""The second kind of posterior: one that is known through its draws."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayeslin._base.errors import import_extra
from bayeslin._base.progress import progress
from bayeslin._base.values import Array, prefixed, shaped, unprefixed
from bayeslin._engines.integrated.density import given_at, scales_of
from bayeslin._engines.integrated.draws import NodeDraws
from bayeslin._engines.integrated.leave_out import approximately, cavities
from bayeslin._engines.integrated.linear import Prepared, mean_of
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.integrated.noise_law import NoiseLaw, shared_noise
from bayeslin._engines.integrated.posterior import nodes_to_arrays
from bayeslin._engines.integrated.restoring import restored_nodes
from bayeslin._engines.joint import Convergence, JointPosterior, Sampling, where_defined
from bayeslin._engines.query import Draws, Forecast, HeldOut, LeaveOut, Marginals, Query
from bayeslin._engines.sampled.arviz_adapter import smoothed_weights
from bayeslin._engines.sampled.convergence import effective_size, r_hat
from bayeslin._engines.sources.base import Source
from bayeslin._linalg.elimination import Elimination, eliminate
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import Df
from bayeslin._linalg.system import Coordinates, System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares

_MATCHED_ERROR = 1e-3  # in sds: there is no gain in being far more exact than the draws

MOST_PARETO_SHAPE = 0.7


@dataclass(frozen=True, eq=False)
class Mixing:
    """For a model with other scales: their nodes, and the one that each draw was made at."""

    nodes: Nodes
    node: Array
    freedom: Array  # as the stand-in had it

    def to_arrays(self) -> dict[str, Any]:
        stand_in = self.nodes.scales.system.stand_in or GaussianPrior.on_nothing()
        arrays = nodes_to_arrays(self.nodes) | prefixed("stand_in_", vars(stand_in))
        return prefixed("mixing_", arrays | {"node": self.node, "freedom": self.freedom})

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], source: Source, size: int) -> Mixing | None:
        if not (arrays := unprefixed("mixing_", arrays)):
            return None
        k = source.plain.priors.k
        columns = np.arange(k)[arrays["stand_in_columns"]]
        mean, root = (shaped(arrays[f"stand_in_{name}"], len(columns)) for name in ("mean", "root"))
        stand_in = GaussianPrior(columns, mean, root) if len(columns) else None
        scales = scales_of(source, stand_in, is_free=False)
        nodes = restored_nodes(arrays, source, scales)
        node = np.arange(len(nodes))[arrays["node"]].reshape(size)
        return Mixing(nodes, node, shaped(arrays["freedom"], k))


class SampledPosterior(JointPosterior):
    def __init__(
        self,
        coordinates: Coordinates,
        chains: Array,
        others: dict[str, Array],
        mixing: Mixing | None = None,
        unbounded: Array | None = None,
    ) -> None:
        """`chains` is θ, (chains, draws, k). `others` has `noise_sd`, and any hyperparameters."""
        self._chains = chains
        self._unbounded = unbounded
        self._hold(coordinates, chains.reshape(-1, chains.shape[2]), others, mixing)

    def _hold(
        self, coordinates: Coordinates, thetas: Any, others: dict[str, Array], mixing: Mixing | None
    ) -> None:
        self.coordinates = coordinates
        self._thetas = thetas
        self._others = others
        self._sds = others["noise_sd"].ravel()
        self.theta = thetas.sum(axis=0) / self.size
        self._mixing = mixing
        if mixing:
            self._at_node = [np.flatnonzero(mixing.node == j) for j in range(len(mixing.nodes))]
            means = np.array([thetas[draws].sum(axis=0) / len(draws) for draws in self._at_node])
            self._mixing = replace(mixing, nodes=replace(mixing.nodes, thetas=means))

    @property
    def nodes(self) -> Nodes | None:
        return self._mixing.nodes if self._mixing else None

    @property
    def unbounded(self) -> Array | None:
        return self._unbounded

    @property
    def size(self) -> int:
        return len(self._sds)

    @property
    def noise_sd(self) -> float:
        return float(self._sds[0] + np.mean(self._sds - self._sds[0]))  # exact for a known sd

    @property
    def freedom(self) -> Array:
        return self._mixing.freedom if self._mixing else super().freedom

    def mean(self, query: Query) -> Array:
        return mean_of(self.nodes, self.theta, query) if self.nodes else super().mean(query)

    def undetermined(self, query: Query) -> Array:
        return self.nodes.undetermined(query) if self.nodes else super().undetermined(query)

    @cached_property
    def _centred(self) -> Array:
        return np.asarray((self._thetas - self.theta).T)

    def _deviations(self, query: Query) -> Array:
        """(m, size) draws of x·θ, less their mean."""
        return query.times(self._centred)

    def _by_draw(self, query: Query) -> tuple[Array, Array | None]:
        """(m, size): each row's mean given a draw, less its whole mean; and any variance left."""
        if not self.nodes or not query.has_more_than_theta:
            return self._deviations(query), None
        means, variances = np.empty((2, len(query.x), self.size))
        for rows, draws in zip(Prepared(self.nodes, query), self._at_node, strict=True):
            means[:, draws] = rows.query.times(self._thetas[draws].T) + rows.offset[:, None]
            variances[:, draws] = rows.variance[:, None]
        return means - means.mean(axis=1, keepdims=True), variances

    def _noise_variances(self, query: Query) -> Array:
        """Over σ², with a column for each draw or one for all."""
        assert query.noise is not None
        if self._mixing is None:
            return query.noise[:, None]
        law = NoiseLaw.of(self._mixing.nodes, query)
        variances = law.squares * law.inflation(self._mixing.nodes.weights)
        return variances if variances.shape[1] == 1 else variances[:, self._mixing.node]

    def variance(self, query: Query) -> Array:
        deviations, left = self._by_draw(query)
        variance: Array = np.einsum("ij,ij->i", deviations, deviations) / (self.size - 1)
        for part in left, None if query.noise is None else self._noise_variances(query):
            if part is not None:
                variance += np.broadcast_to(part, deviations.shape) @ self._sds**2 / self.size
        return variance

    def covariance_root(self, x: Array) -> Array:
        return self._deviations(Query(x)) / math.sqrt(self.size - 1)

    def degrees_of_freedom(self, x: Array) -> Array:
        """Of the Student-t that the doubt about σ and the groups' sds would give each x·θ.

        The draws' own tails are too few to show it: they cannot tell 30 from infinity. A t is a
        normal whose log sd has a variance of about 1 / 2(df − 1).
        """
        log_sds = np.tile(np.log(self._sds / self._sds[0]), (len(x), 1))
        if self._mixing and self.groups:
            by_node = np.linalg.norm(x @ self._stand_in_roots, axis=2).T
            log_sds += np.log(by_node)[:, self._mixing.node]
        with np.errstate(divide="ignore"):  # known scales leave it normal
            return np.asarray(1 + 1 / (2 * log_sds.var(axis=1)))

    @cached_property
    def _stand_in_roots(self) -> Array:
        """At each node, a factor of θ's covariance over σ², with the sampled priors held."""
        assert self.nodes is not None
        return given_at(self.nodes.source, self.nodes.scales, self.nodes.points).root

    def _shared(self, query: Query) -> Array:
        deviations = self._by_draw(query)[0]
        total: Array = deviations @ deviations.T / (self.size - 1)
        if self.nodes and query.has_more_than_theta:
            by_node = Prepared(self.nodes, query), shared_noise(self.nodes, query), self._at_node
            for rows, noise, draws in zip(*by_node, strict=True):
                total += np.sum(self._sds[draws] ** 2) / self.size * (rows.covariance + noise)
        return total

    def marginals(self, query: Query) -> Marginals:
        centre = self.mean(query)
        deviations, variances = self._by_draw(query)
        df: Df = np.inf
        if query.noise is None:
            if variances is None or not variances.all():
                return Empirical(centre, deviations + self._scatter(variances))
        elif self._mixing is None:
            variances = query.noise[:, None]
        else:
            left = np.zeros(deviations.shape) if variances is None else variances
            variances, df = NoiseLaw.of(self._mixing.nodes, query).beside(left, self._mixing.node)
        return _mixture(centre, deviations, variances * self._sds**2, df)

    def _scatter(self, variances: Array | None) -> Array | float:
        """Draws of what is left given θ. A mixture would do, but not where that is nothing."""
        if variances is None:
            return 0.0
        normals = np.random.default_rng(0).standard_normal(self.size)
        return np.asarray(np.sqrt(variances) * self._sds * normals)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        chosen = rng.choice(self.size, size, replace=size > self.size)
        theta = self._thetas[chosen]
        sds = self._sds[chosen]
        if self._mixing is None:
            return Draws(theta, sds)
        seed = int(rng.integers(1 << 62))
        return NodeDraws(theta, sds, self._mixing.nodes, self._mixing.node[chosen], seed)

    @cached_property
    def _parameters(self) -> dict[str, Array]:
        """All but θ, each (chains, draws)."""
        if self._mixing is None:
            return self._others
        scales = NodeDraws(self._thetas, self._sds, self._mixing.nodes, self._mixing.node, 0).others
        shape = self._others["noise_sd"].shape
        return self._others | {name: values.reshape(shape) for name, values in scales.items()}

    def chains(self, sampling: Sampling) -> tuple[Array, dict[str, Array]]:
        return self._chains, self._parameters

    @cached_property
    def convergence(self) -> Convergence:
        values = np.dstack([self.coordinates.natural(self._chains), *self._parameters.values()])
        values = np.ascontiguousarray(values.transpose(2, 0, 1))
        return Convergence(*diagnosed(values), list(self._parameters))

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        import_extra("arviz", "arviz")
        if self.nodes:
            return approximately(self.nodes, self._forecast)
        system = System.of(moments, priors.intercept, priors.has_flat_intercept)
        flat_variances = partial(_flat_variances, eliminate(system, priors.proper))
        return partial(where_defined, self._forecast, flat_variances)

    @np.errstate(all="ignore")
    def _forecast(self, held: HeldOut) -> tuple[Forecast, Array]:
        """By Pareto-smoothed importance sampling, whose shape says which rows to distrust.

        Given a draw, a row is taken out of its groups' effects exactly.
        """
        assert held.query.noise is not None
        deviations, variances = self._by_draw(held.query)
        residuals = (held.y - self.mean(held.query))[:, None] - deviations
        forecast = Forecast(None, residuals, np.outer(held.query.noise, self._sds**2), np.inf)
        if mixing := self._mixing:
            left = np.zeros(residuals.shape) if variances is None else variances
            forecast = cavities(mixing.nodes, held, residuals, left, self._sds, mixing.node)[0]
        logs = forecast.log_densities
        if held.share is not None:
            logs *= held.share[:, None]
        efficiency = min(1.0, float(np.nanmean(self.convergence.effective_size)) / self.size)
        smoothed = logs
        shape = np.zeros(0)
        if len(logs):
            smoothed, shape = smoothed_weights(logs, efficiency)
        return replace(forecast, log_weights=smoothed), shape > MOST_PARETO_SHAPE

    @property
    def saved_as(self) -> str:
        return "draws"

    def _shared_arrays(self) -> dict[str, Any]:
        arrays = self._others | self.coordinates.to_arrays() | {"unbounded": self._unbounded}
        return arrays | (self._mixing.to_arrays() if self._mixing else {})

    def to_arrays(self) -> dict[str, Any]:
        return {"theta": self._chains} | self._shared_arrays()

    @staticmethod
    def from_arrays(
        arrays: Mapping[str, Array], source: Source, sampling: Sampling
    ) -> SampledPosterior:
        priors = source.plain.priors
        shape = (sampling.chains, sampling.draws)
        others = ["noise_sd", "lasso_rate"]
        return SampledPosterior(
            Coordinates.from_arrays(arrays, priors.k, priors.intercept),
            shaped(arrays["theta"], *shape, priors.k),
            {name: shaped(arrays[name], *shape) for name in others if name in arrays},
            Mixing.from_arrays(arrays, source, math.prod(shape)),
            saved_unbounded(arrays, priors.k),
        )


def saved_unbounded(arrays: Mapping[str, Array], k: int) -> Array | None:
    return shaped(arrays["unbounded"], 2, k) if "unbounded" in arrays else None


def _flat_variances(flat: Elimination, query: Query) -> Array:
    return column_squares((query.x[:, flat.kept] @ flat.inverse).T)


def diagnosed(values: Array) -> tuple[Array, Array]:
    """R-hat and effective size of (quantities, chains, draws); NaN for one that never varies."""
    r_hats, sizes = np.full((2, len(values)), np.nan)
    varies = np.flatnonzero(np.ptp(values, axis=(1, 2)) > 0)
    with progress("Checking the chains", len(varies)) as advance:
        for some in np.array_split(varies, len(varies) // 100 + 1):
            r_hats[some] = r_hat(values[some])
            sizes[some] = effective_size(values[some])
            advance(len(some))
    return r_hats, sizes


def _mixture(centre: Array, deviations: Array, variances: Array, df: Df = np.inf) -> Mixture:
    weights = np.full(deviations.shape[1], 1 / deviations.shape[1])
    return Mixture(weights, centre, deviations, variances, df, _MATCHED_ERROR)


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
        return _mixture(self.centre, self.deviations, variances).logpdf(y)

    def cumulant(self, t: Array) -> Array:
        return _mixture(self.centre, self.deviations, 0 * self.deviations).cumulant(t)

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.deviations, axis=1)

    def quantile(self, q: Array) -> Array:
        rows = np.arange(len(self.centre))
        position = q * (self.deviations.shape[1] - 1)
        below, above = (
            self._sorted[rows, side(position).astype(int)] for side in (np.floor, np.ceil)
        )
        return np.asarray(self.centre + below + (above - below) * (position % 1))
