"""The posterior of a grouped model: a mixture of Student-t laws over nodes of the scales."""

from __future__ import annotations

import hashlib
import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bayeslin._base.threads import spans
from bayeslin._base.values import EPS, Array
from bayeslin._engines.grouped.effects import Conditional
from bayeslin._engines.grouped.scales import GroupScales
from bayeslin._engines.grouped.system import Given, GroupedSystem
from bayeslin._engines.joint import JointPosterior, Sampling
from bayeslin._engines.query import (
    LEVERAGE_ONE,
    Draws,
    Forecast,
    GroupRows,
    HeldOut,
    LeaveOut,
    Query,
)
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.quadrature import log_sum_exp
from bayeslin._linalg.student import mean_scale
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares

_DRAWN_VALUES = 1 << 22


@dataclass(eq=False)
class GroupedPosterior(JointPosterior):
    system: GroupedSystem
    roots: Array  # each node's Λ
    given: Given
    sds: Array  # each node's σ, or the scale of it
    df: float
    weights: Array
    scales: GroupScales | dict[str, Array]  # their posterior, or their estimates
    has_rival: bool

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
    def log_evidence(self) -> float | None:
        system = self.system
        if isinstance(self.scales, dict) or system.priors.flat_slopes or system.absorbs:
            return None
        return self.scales.rule.log_integral + system.moments.log_weight / 2

    @property
    def groups(self) -> GroupedPosterior:
        return self

    @property
    def joint(self) -> GroupedPosterior:
        return self

    @property
    def nestings(self) -> list[tuple[int, int]]:
        pairs = itertools.permutations(range(len(self.system.priors.groups)), 2)
        return [pair for pair in pairs if self.system.layout.is_nested(*pair)]

    @property
    def checksum(self) -> float:
        return float(self._mean_effects @ self.system.effects.products @ self.system.columns[:, -1])

    @property
    def effective_nodes(self) -> float:
        return math.inf if isinstance(self.scales, dict) else self.scales.rule.effective_size

    def scale_table(self, level: float) -> dict[str, Array]:
        return self.scales if isinstance(self.scales, dict) else self.scales.table(level)

    @cached_property
    def _conditionals(self) -> list[Conditional]:
        """Each node's regression has the effects' mean, and then their loadings on θ's errors."""
        system, given = self.system, self.given
        X, y = system.columns[:, :-1], system.columns[:, -1]
        return [
            system.effects.conditional(roots, np.column_stack([y - X @ theta, -X @ root]))
            for roots, theta, root in zip(self.roots, given.theta, given.root, strict=True)
        ]

    @cached_property
    def _mean_effects(self) -> Array:
        means = (
            w * c.regression[:, 0] for w, c in zip(self.weights, self._conditionals, strict=True)
        )
        return np.asarray(sum(means))

    def _split(self, rows: GroupRows) -> tuple[Array, Array, Array]:
        """The fitted effects that each row uses, and their multiples; and the fresh ones' Z."""
        layout, Z = self.system.layout, np.zeros(rows.Z.shape[:2] + self.roots.shape[-1:])
        effects = np.zeros(Z.shape, np.int64)
        for k, q in enumerate(layout.q):
            own = rows.Z[:, k, :q]
            Z[:, k, :q] = own @ layout.to_standard(k)[: own.shape[1]]
            effects[:, k, :q] = (
                layout.base[k] + np.maximum(rows.levels[:, k, None], 0) * q + np.arange(q)
            )
        is_known, shape = rows.levels[:, :, None] >= 0, (len(Z), math.prod(Z.shape[1:]))
        return effects.reshape(shape), (Z * is_known).reshape(shape), Z * ~is_known

    def _averaged(self, rows: GroupRows) -> Array:
        """The variance, over σ², of the mean of all the effects, for rows that use that."""
        is_averaged = (rows.levels[:, self.system.effects.is_absorbed] < 0).any(axis=1)
        return np.asarray(is_averaged / self.system.moments.weight)

    def mean(self, query: Query) -> Array:
        if query.groups is None or (query.groups.levels < 0).all():
            return query.times(self.theta)
        effects, values, _ = self._split(query.groups)
        return np.asarray(
            query.times(self.theta) + (self._mean_effects[effects] * values).sum(axis=1)
        )

    @cached_property
    def _null_direction(self) -> tuple[Array, Array] | None:
        """A random θ and effects that leave every fitted value as it is."""
        system, null_space, rng = self.system, self.coordinates.null_space, np.random.default_rng(0)
        if null_space is None and system.effects.is_live.all():
            return None
        theta = np.zeros(len(self.theta))
        if null_space is not None:  # each is scaled to move the rows by about 1
            sizes = np.sqrt(
                column_squares(system.columns[:, :-1]) / system.moments.weight
            ) @ np.abs(null_space)
            theta = null_space @ (rng.uniform(1, 2, len(sizes)) / np.where(sizes > 0, sizes, 1))
        held = rng.uniform(1, 2, (system.layout.n_effects, 1))
        found = system.effects.conditional(
            system.effects.nothing, -system.columns[:, :-1] @ theta[:, None], held
        )
        return theta, found.regression[:, 0]

    def undetermined(self, query: Query) -> Array:
        if not self.system.absorbs or query.groups is None or self._null_direction is None:
            return super().undetermined(query)
        (theta, u), (effects, values, _) = self._null_direction, self._split(query.groups)
        return np.asarray(np.abs(query.x @ theta + (u[effects] * values).sum(axis=1)) > 1e-6)

    def _by_node(self, query: Query) -> tuple[Array, Array]:
        """(m, nodes): each row's mean, and its variance over σ², without noise."""
        means, rows = query.times(self.given.theta.T), query.groups
        variances = np.zeros(means.shape)
        if rows is not None:
            effects, values, fresh = self._split(rows)
            variances += self._averaged(rows)[:, None]
            known = sparse.csr_array(
                (values.ravel(), effects.ravel(), np.arange(len(values) + 1) * values.shape[1]),
                (len(values), self.system.layout.n_effects),
            )
            for k in np.flatnonzero(fresh.any(axis=(0, 2))):
                variances += ((fresh[:, k] @ self.roots[:, k]) ** 2).sum(axis=2).T
        has_known = rows is not None and values.any()
        for j, root in enumerate(self.given.root):
            along = query.times(root)
            if has_known:
                own = known @ self._conditionals[j].regression
                means[:, j], along = means[:, j] + own[:, 0], along + own[:, 1:]
                variances[:, j] += self._conditionals[j].variances(effects, values)
            variances[:, j] += column_squares(along.T)
        return means, variances

    def marginals(self, query: Query) -> Mixture:
        means, variances = self._by_node(query)
        if query.noise is not None:
            variances += query.noise[:, None]
        centre = means @ self.weights
        return Mixture(
            self.weights, centre, means - centre[:, None], variances * self.sds**2, self.df
        )

    def variance(self, query: Query) -> Array:
        law = self.marginals(query)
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

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        node, df = rng.choice(self.size, size, p=self.weights), self.df
        sd = self.sds[node] * (np.sqrt(df / rng.chisquare(df, size)) if df < math.inf else 1)
        errors = rng.standard_normal((size, self.given.root.shape[2])) * sd[:, None]
        theta = self.given.theta[node]
        for j in np.unique(node):
            theta[node == j] += errors[node == j] @ self.given.root[j].T
        return _GroupDraws(theta, sd, self, node, errors, int(rng.integers(1 << 62)))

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
        (means, variances), mass = self._by_node(held.query), held.mass[:, None]
        slack, residual = 1 - mass * variances, held.y[:, None] - means
        share = np.ones(mass.shape) if held.share is None else held.share[:, None]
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
        logs = np.log(self.weights) - (misfit + np.log(slack)) / 2
        logs -= log_sum_exp(logs)[:, None]
        square = variance / mass * (1 / slack + (share - 1))
        forecast = Forecast(logs, error, square, df if self.df < math.inf else math.inf)
        is_unsure = (np.exp(logs).max(axis=1) > 0.9) & (self.weights.max() < 0.5) & is_defined
        return [np.where(is_defined, v, np.nan) for v in forecast.scores(with_cdf)], int(
            is_unsure.sum()
        )


@dataclass(frozen=True, eq=False)
class _GroupDraws(Draws):
    """The effects are drawn when asked for, from a seed, so that all batches share them."""

    joint: GroupedPosterior
    node: Array
    errors: Array  # θ's, which the effects depend on
    seed: int

    def expected(self, query: Query) -> Array:
        result, joint, rows = super().expected(query), self.joint, query.groups
        if rows is None:
            return result
        (effects, values, fresh), sd = joint._split(rows), self.noise_sd
        n_effects = joint.system.layout.n_effects
        for j in np.unique(self.node) if values.any() else ():
            given, rng, own = (
                joint._conditionals[j],
                self._generator("node", j),
                np.flatnonzero(self.node == j),
            )
            for some in (own[span] for span in spans(len(own), _DRAWN_VALUES // n_effects)):
                u = given.deviations(rng.standard_normal((n_effects, len(some)))) * sd[some]
                u += given.regression[:, :1] + given.regression[:, 1:] @ self.errors[some].T
                result[:, some] += np.einsum("ij,ijk->ik", values, u[effects])
        for k in np.flatnonzero(fresh.any(axis=(0, 2))):
            chosen = np.flatnonzero(fresh[:, k].any(axis=1))
            labels, codes = np.unique(rows.labels[chosen, k].astype(str), return_inverse=True)
            normals = np.array(
                [
                    self._generator(k, label).standard_normal((len(sd), fresh.shape[2]))
                    for label in labels
                ]
            )
            u = np.einsum("sab,lsb->lsa", joint.roots[self.node, k], normals)
            result[chosen] += np.einsum("ia,isa->is", fresh[chosen, k], u[codes]) * sd
        average = self._generator("average").standard_normal(len(sd)) * sd
        return np.asarray(result + np.outer(np.sqrt(joint._averaged(rows)), average))

    def _generator(self, *key: object) -> np.random.Generator:
        digest = hashlib.blake2b("\0".join(map(str, key)).encode(), digest_size=16).digest()
        return np.random.default_rng([self.seed, int.from_bytes(digest)])
