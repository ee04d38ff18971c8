"""The posterior of a grouped model, with the effects of its levels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._engines.grouped.density import GroupedDensity
from bayeslin._engines.grouped.effects import Conditional
from bayeslin._engines.grouped.identification import confounded_scales
from bayeslin._engines.grouped.system import GroupedSystem
from bayeslin._engines.integrated.posterior import NodeDraws, NodePosterior
from bayeslin._engines.joint import Confounded
from bayeslin._engines.query import (
    Draws,
    GroupRows,
    Query,
    alike,
)
from bayeslin._stats.moments import column_squares

_DRAWN_VALUES = 1 << 22


@dataclass(eq=False)
class GroupedPosterior(NodePosterior):
    system: GroupedSystem
    roots: Array  # each node's Λ
    density: GroupedDensity
    _per_node = "sds", "roots"

    @cached_property
    def confounded(self) -> Confounded:
        return confounded_scales(self.density)

    @property
    def groups(self) -> GroupedPosterior:
        return self

    @property
    def joint(self) -> GroupedPosterior:
        return self

    @property
    def nestings(self) -> list[tuple[int, int]]:
        pairs = itertools.permutations(range(len(self.system.priors.groups)), 2)
        return [pair for pair in pairs if self.system.layout.groups.is_nested(*pair)]

    @property
    def overpaid(self) -> float:
        return float(self.weights @ self.system.layout.overpaid(self.roots))

    @property
    def checksum(self) -> float:
        return float(self._mean_effects @ self.system.effects.products @ self.system.columns[:, -1])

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

    def _loads(self, effects: Array, values: Array) -> Any:
        return sparse.csr_array(
            (values.ravel(), effects.ravel(), np.arange(len(values) + 1) * values.shape[1]),
            (len(values), self.system.layout.n_effects),
        )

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

        means, rows = query.times(self.given.theta.T), query.groups
        variances = np.zeros(means.shape)
        if rows is not None:
            effects, values, fresh = self._split(rows)
            variances += self._averaged(rows)[:, None]
            known = self._loads(effects, values)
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

    def _shared_by_node(self, query: Query) -> Iterator[Array]:
        if query.groups is None:
            yield from super()._shared_by_node(query)
            return
        known = self._loads(*self._split(query.groups)[:2])
        for j, own in enumerate(self.effect_covariances(query.groups)):
            along = (
                query.times(self.given.root[j]) + known @ self._conditionals[j].regression[:, 1:]
            )
            yield own + along @ along.T

    def effect_covariances(self, rows: GroupRows) -> Iterator[Array]:
        """At each node: of the rows' group effects given θ, over σ²."""
        (effects, values, fresh), averaged = self._split(rows), np.sqrt(self._averaged(rows))
        is_same = {k: alike(rows.labels[:, k]) for k in np.flatnonzero(fresh.any(axis=(0, 2)))}
        for roots, given in zip(self.roots, self._conditionals, strict=True):
            total = given.covariance(self._loads(effects, values)) + np.outer(averaged, averaged)
            for k, mask in is_same.items():
                along = fresh[:, k] @ roots[k]
                total += along @ along.T * mask
            yield total

    def _with_effects(self, draws: NodeDraws) -> Draws:
        return _GroupDraws(**vars(draws), joint=self)


@dataclass(frozen=True, eq=False)
class _GroupDraws(NodeDraws):
    joint: GroupedPosterior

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
