"""A mixture of Student-t laws over nodes of the scales."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bayeslin._base.values import EPS, Array
from bayeslin._engines.integrated.marginal import MarginalScales
from bayeslin._engines.integrated.system import Given, ScaledSystem
from bayeslin._engines.joint import JointPosterior, Sampling
from bayeslin._engines.query import LEVERAGE_ONE, Draws, Forecast, HeldOut, LeaveOut, Query
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.quadrature import log_sum_exp
from bayeslin._linalg.student import mean_scale
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares


@dataclass(eq=False)
class NodePosterior(JointPosterior):
    system: ScaledSystem
    given: Given
    sds: Array  # each node's σ, or the scale of it
    df: float
    weights: Array
    scales: MarginalScales | dict[str, Array]  # their posterior, or their estimates
    has_rival: bool
    _per_node: ClassVar[tuple[str, ...]] = ("sds",)  # the fields beside `given` and `weights`

    def __post_init__(self) -> None:
        self.coordinates, self.theta = self.system.coordinates, self.weights @ self.given.theta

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
        system = self.system
        if isinstance(self.scales, dict) or system.priors.flat_slopes or system.priors.absorbs:
            return None
        return self.scales.rule.log_integral + system.moments.log_weight / 2

    @property
    def effective_nodes(self) -> float:
        return math.inf if isinstance(self.scales, dict) else self.scales.rule.effective_size

    @property
    def is_rough(self) -> bool:
        return self.has_rival or self.effective_nodes < 100

    def scale_table(self, level: float) -> dict[str, Array]:
        return self.scales if isinstance(self.scales, dict) else self.scales.table(level)

    def _by_node(self, query: Query) -> tuple[Array, Array]:
        """(m, nodes): each row's mean, and its variance over σ², without noise."""
        variances = [column_squares(query.times(root).T) for root in self.given.root]
        return query.times(self.given.theta.T), np.column_stack(variances)

    def _noise(self, query: Query) -> Array:
        """Each row's noise variance over σ²: one column, or one for each node."""
        assert query.noise is not None
        return query.noise[:, None]

    @property
    def _unseen_sds(self) -> Array:
        """(nodes, bends beyond the knots), over σ. No row bears on their prior sds."""
        return np.asarray(1 / self.given.penalty[:, self.system.priors.unseen_bends])

    def at_one_node(self) -> Self:
        """At the heaviest node, which is far cheaper to ask about many rows."""
        node = [int(np.argmax(self.weights))]
        given = Given(*(values[node] for values in vars(self.given).values()))
        per_node = {name: getattr(self, name)[node] for name in self._per_node}
        return replace(self, given=given, weights=np.ones(1), **per_node)

    def _with_effects(self, draws: NodeDraws) -> Draws:
        return draws

    def marginals(self, query: Query) -> Mixture:
        means, variances = self._by_node(query)
        if query.noise is not None:
            variances += self._noise(query)
        if query.bends is not None:
            variances += query.bends**2 @ self._unseen_sds.T**2
        centre = means @ self.weights
        return Mixture(
            self.weights, centre, means - centre[:, None], variances * self.sds**2, self.df
        )

    def variance(self, query: Query) -> Array:
        return self._variance(self.marginals(query))

    def _variance(self, law: Mixture) -> Array:
        if self.df <= 2:
            return np.where(law.square.any(axis=1), np.inf, 0)
        return np.asarray((law.square / (1 - 2 / self.df) + law.shift**2) @ self.weights)

    def covariance_root(self, x: Array) -> Array:
        root, inflation = (
            np.sqrt(self.weights),
            1 / math.sqrt(1 - 2 / self.df) if self.df > 2 else 0,
        )
        within = x @ self.given.root * (root * self.sds * inflation)[:, None, None]
        return np.hstack([*within, x @ (self.given.theta - self.theta).T * root])

    def _shared(self, query: Query) -> Array:
        means = self._by_node(query)[0]
        shifts = (means - (means @ self.weights)[:, None]) * np.sqrt(self.weights)
        total: Array = shifts @ shifts.T
        variances = self.weights * self.sds**2 / (1 - 2 / self.df if self.df > 2 else 1)
        for variance, shared in zip(variances, self._shared_by_node(query), strict=True):
            total += variance * shared
        if query.bends is not None:
            total += query.bends * (variances @ self._unseen_sds**2) @ query.bends.T
        return total

    def _shared_by_node(self, query: Query) -> Iterator[Array]:
        """Over σ²."""
        for root in self.given.root:
            along = query.times(root)
            yield along @ along.T

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        node, df = rng.choice(self.size, size, p=self.weights), self.df
        sd = self.sds[node] * (np.sqrt(df / rng.chisquare(df, size)) if df < math.inf else 1)
        errors = rng.standard_normal((size, self.given.root.shape[2])) * sd[:, None]
        theta = self.given.theta[node]
        for j in np.unique(node):
            theta[node == j] += errors[node == j] @ self.given.root[j].T
        seed = int(rng.integers(1 << 62))
        return self._with_effects(NodeDraws(theta, sd, node, errors, seed, self._unseen_sds))

    def chains(self, sampling: Sampling) -> tuple[Array, dict[str, Array]]:
        if isinstance(self.scales, dict) or not self.scales.rule.z.size:
            return super().chains(sampling)
        shape = sampling.chains, sampling.draws
        theta, others = self.scales.draws(math.prod(shape), np.random.default_rng(sampling.seed))
        return theta.reshape(*shape, -1), {name: v.reshape(shape) for name, v in others.items()}

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        return self._leave_out

    @np.errstate(all="ignore")  # rows with no answer are set to NaN at the end
    def _leave_out(self, held: HeldOut, with_cdf: bool) -> tuple[list[Array], int]:
        """Exact at each node, with the nodes reweighted as if the row had not been seen."""
        (means, variances), noise = self._by_node(held.query), self._noise(held.query)
        share = np.ones((len(means), 1)) if held.share is None else held.share[:, None]
        mass = share / noise
        slack, residual = 1 - mass * variances, held.y[:, None] - means
        is_defined = (slack @ self.weights > LEVERAGE_ONE) & (self.df > share[:, 0])
        slack = np.maximum(slack, 1e-300)
        error, df, variance = residual / slack, self.df - share, self.sds**2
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
        is_unsure = (np.exp(logs).max(axis=1) > 0.9) & (self.weights.max() < 0.5) & is_defined
        return [np.where(is_defined, v, np.nan) for v in forecast.scores(with_cdf)], int(
            is_unsure.sum()
        )


@dataclass(frozen=True, eq=False)
class NodeDraws(Draws):
    """Effects are drawn when asked for, from a seed, so that all batches share them."""

    node: Array
    errors: Array  # θ's, which the effects depend on
    seed: int
    unseen_sds: Array  # as in the posterior

    def expected(self, query: Query) -> Array:
        values = super().expected(query)
        if query.bends is None:
            return values
        sds = self.unseen_sds[self.node] * self.noise_sd[:, None]
        bends = self._generator("bends").standard_normal(sds.shape) * sds
        return np.asarray(values + query.bends @ bends.T)

    def _generator(self, *key: object) -> np.random.Generator:
        digest = hashlib.blake2b("\0".join(map(str, key)).encode(), digest_size=16).digest()
        return np.random.default_rng([self.seed, int.from_bytes(digest)])
