"""The first kind of posterior: at each of some weighted nodes, θ is Gaussian or Student-t."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayeslin._base.values import EPS, Array, prefixed, shaped
from bayeslin._engines.integrated.draws import NodeDraws
from bayeslin._engines.integrated.leave_out import approximately, cavities, from_the_past
from bayeslin._engines.integrated.linear import Prepared, mean_of
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.integrated.noise_law import NoiseLaw, shared_noise
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import LEVERAGE_ONE, Forecast, HeldOut, LeaveOut, Query
from bayeslin._engines.sources.kept import Kept
from bayeslin._engines.system import Given
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.quadrature import log_sum_exp
from bayeslin._linalg.student import mean_scale
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares

_UNBOUNDED = 0.1  # of a variance, if the node at the edge holds it
_LEAST_NODES = 100  # of importance sampling
_LONG_STEP = 1.0  # in sds; a row that moves its own fit further is not well left out in one step


@dataclass(frozen=True, eq=False)
class Drift:
    """How far θ = theta + σ·root·ε moves with the scales, as a change in ε."""

    with_sd: Array  # for one sd of log σ, given the other scales
    log_sd_error: float  # that sd, which is 0 if σ is known
    with_others: Array  # (estimated, axes): for one sd along each independent axis of the others

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], size: int) -> Drift:
        with_others = shaped(arrays["with_others"], size, -1)
        return Drift(shaped(arrays["with_sd"], size), float(arrays["log_sd_error"]), with_others)


@dataclass(eq=False)
class NodePosterior(JointPosterior):
    at: Nodes
    given: Given
    sds: Array  # each node's σ, or the scale of it
    df: float  # finite if σ is integrated out at each node
    has_edge: bool = False  # the last node stands for those at a correlation's edge
    drift: Drift | None = None  # of one node, if its root allows for not knowing the scales

    def __post_init__(self) -> None:
        self.system, self.weights = self.at.scales.system, self.at.weights
        self.coordinates, self.theta = self.system.coordinates, self.weights @ self.given.theta

    @property
    def nodes(self) -> Nodes:
        return self.at

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def noise_sd(self) -> float:
        sd = float(self.weights @ self.sds)
        return sd * (mean_scale(self.df) if self.df > 1 else math.inf) if sd else sd

    @property
    def freedom(self) -> Array:
        return np.asarray(self.weights @ self.given.freedom)

    @property
    def log_evidence(self) -> float | None:
        priors, log_integral = self.system.priors, self.at.marginal.log_integral
        is_approximate = self.at.noise.is_reweighted or math.isnan(log_integral)
        correlation = self.at.noise.correlation
        is_approximate |= bool(correlation and not correlation.has_evidence)
        if priors.flat_slopes or priors.absorbs or is_approximate:
            return None
        return log_integral + self.system.moments.log_weight / 2

    @property
    def is_rough(self) -> bool:
        return self.at.effective_nodes < _LEAST_NODES

    @property
    def has_no_level(self) -> bool:
        if not self.has_edge or self.df <= 2:
            return False
        return bool(np.isinf(self.variance(Query(self.system.estimated))).any())

    def at_one_node(self) -> Self:
        """At the heaviest node, which is far cheaper to ask about many rows."""
        node = [int(np.argmax(self.weights))]
        nodes = self.at.only(node, np.ones(1))
        return replace(self, at=nodes, given=self.given[node], sds=self.sds[node], has_edge=False)

    def held_at(self, theta: Array) -> Self:
        """For one node: with θ taken to be this, as a point estimate does."""
        given = replace(self.given, theta=theta[None], root=0 * self.given.root)
        return replace(self, at=replace(self.at, thetas=given.theta), given=given)

    def mean(self, query: Query) -> Array:
        return mean_of(self.at, self.theta, query)

    def undetermined(self, query: Query) -> Array:
        return self.at.undetermined(query)

    def _by_node(self, query: Query) -> tuple[Array, Array]:
        """(m, nodes): each row's mean, and its variance over σ², without noise."""
        given = self.given
        if not query.has_more_than_theta:
            squares = [column_squares(query.times(root).T) for root in given.root]
            return query.times(given.theta.T), np.column_stack(squares)
        means, variances = np.empty((2, len(query.x), self.size))
        for j, rows in enumerate(Prepared(self.at, query)):
            means[:, j] = rows.query.times(given.theta[j]) + rows.offset
            variances[:, j] = column_squares(rows.query.times(given.root[j]).T) + rows.variance
        return means, variances

    def marginals(self, query: Query) -> Mixture:
        means, variances = self._by_node(query)
        df: Any = self.df
        if query.noise is not None:
            variances, noise_df = NoiseLaw.of(self.at, query).beside(variances)
            df = noise_df if self.at.noise.is_reweighted else df
        centre = means @ self.weights
        return Mixture(self.weights, centre, means - centre[:, None], variances * self.sds**2, df)

    def variance(self, query: Query) -> Array:
        means, variances = self._by_node(query)
        if query.noise is not None:
            law = NoiseLaw.of(self.at, query)
            variances += law.squares * law.inflation(self.weights)
        variances *= self.sds**2
        if self.df <= 2:
            return np.where(variances.any(axis=1), np.inf, 0)
        squares = variances / (1 - 2 / self.df) + (means - (means @ self.weights)[:, None]) ** 2
        variance: Array = squares @ self.weights
        if self.has_edge:
            variance[squares[:, -1] * self.weights[-1] > _UNBOUNDED * variance] = np.inf
        return variance

    def covariance_root(self, x: Array) -> Array:
        root = np.sqrt(self.weights)
        inflation = 1 / math.sqrt(1 - 2 / self.df) if self.df > 2 else 0
        within = x @ self.given.root * (root * self.sds * inflation)[:, None, None]
        return np.hstack([*within, x @ (self.given.theta - self.theta).T * root])

    def _shared(self, query: Query) -> Array:
        means = self._by_node(query)[0]
        shifts = (means - (means @ self.weights)[:, None]) * np.sqrt(self.weights)
        total: Array = shifts @ shifts.T
        variances = self.weights * self.sds**2 / (1 - 2 / self.df if self.df > 2 else 1)
        by_node = Prepared(self.at, query), shared_noise(self.at, query), self.given.root, variances
        for rows, noise, root, variance in zip(*by_node, strict=True):
            along = rows.query.times(root)
            total += variance * (along @ along.T + rows.covariance + noise)
        return total

    def draw(self, size: int, rng: np.random.Generator) -> NodeDraws:
        node = rng.choice(self.size, size, p=self.weights)
        df = self.df
        sd = self.sds[node] * (np.sqrt(df / rng.chisquare(df, size)) if df < math.inf else 1)
        errors = rng.standard_normal((size, self.given.root.shape[2])) * sd[:, None]
        theta = self.given.theta[node]
        for j in np.unique(node):
            theta[node == j] += errors[node == j] @ self.given.root[j].T
        return NodeDraws(theta, sd, self.at, node, int(rng.integers(1 << 62)))

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        if self.at.noise.is_reweighted:
            return approximately(self.at, self._reweighted_forecast)
        return partial(from_the_past, self._leave_out)

    def _is_unsure(self, log_weights: Array) -> Array:
        """Without such a row, the scales may lie where there are no nodes."""
        return np.asarray((np.exp(log_weights).max(axis=1) > 0.9) & (self.weights.max() < 0.5))

    @np.errstate(all="ignore")  # rows with no answer are set to NaN at the end
    def _leave_out(self, held: HeldOut, with_cdf: bool) -> tuple[list[Array], int]:
        """Exact at each node, with the nodes reweighted as if the row had not been seen."""
        means, variances = self._by_node(held.query)
        noise = NoiseLaw.of(self.at, held.query).squares
        share = np.ones((len(means), 1)) if held.share is None else held.share[:, None]
        mass = share / noise
        slack = 1 - mass * variances
        residual = held.y[:, None] - means
        is_defined = (slack @ self.weights > LEVERAGE_ONE) & (self.df > share[:, 0])
        slack = np.maximum(slack, 1e-300)
        error = residual / slack
        df = self.df - share
        variance = self.sds**2
        taken = mass * residual * error
        if self.df == math.inf:
            misfit = -taken / variance - share * np.log(variance)
        else:
            squares = np.maximum(self.given.squares - taken, EPS * self.given.squares)
            misfit = df * np.log(squares / self.given.squares) - share * np.log(self.given.squares)
            variance = squares / df
        logs = np.log(self.weights) - (misfit + np.log(slack) - share * np.log(noise)) / 2
        logs -= log_sum_exp(logs)[:, None]
        square = variance / mass * (1 / slack + (share - 1))
        forecast = Forecast(logs, error, square, df if self.df < math.inf else math.inf)
        scores = [np.where(is_defined, values, np.nan) for values in forecast.scores(with_cdf)]
        return scores, int(np.sum(self._is_unsure(logs) & is_defined))

    @np.errstate(all="ignore")
    def _reweighted_forecast(self, held: HeldOut) -> tuple[Forecast, Array]:
        """Each node's weight is divided by the density that it gives to the row."""
        means, variances = self._by_node(held.query)
        residuals = held.y[:, None] - means
        node = np.arange(self.size)
        forecast, slack = cavities(self.at, held, residuals, variances, self.sds, node)
        share = 1.0 if held.share is None else held.share[:, None]
        logs = np.log(self.weights) - share * forecast.log_densities
        logs -= log_sum_exp(logs)[:, None]
        moved = np.abs(forecast.residual - residuals) / (self.sds * np.sqrt(variances))
        is_far = (slack @ self.weights < 0.5) & (moved @ self.weights > _LONG_STEP)
        return replace(forecast, log_weights=logs), is_far | self._is_unsure(logs)

    @property
    def saved_as(self) -> str:
        return "nodes"

    def to_arrays(self) -> dict[str, Any]:
        """Statistics of one pass give each node's solution again, which may be large."""
        arrays = nodes_to_arrays(self.at)
        arrays |= {"sds": self.sds, "df": self.df, "has_edge": self.has_edge}
        arrays |= prefixed("drift_", vars(self.drift) if self.drift else {})
        if isinstance(self.at.source, Kept):
            arrays |= prefixed("given_", vars(self.given))
        return arrays


def nodes_to_arrays(nodes: Nodes) -> dict[str, Any]:
    arrays = {"points": nodes.points, "weights": nodes.weights, "usual": nodes.usual}
    arrays |= nodes.marginal.to_arrays()
    if isinstance(nodes.source, Kept):
        arrays |= prefixed("kept_", nodes.source.to_arrays())
    return arrays
