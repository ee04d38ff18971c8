"""Some rows at one node, as a linear function of the coefficients.

A row is x·θ plus its groups' effects. In a series it also carries on a share c of each row in its
past:

    y = x·θ + Zu + Σ c·(y_past − x_past·θ − Z_past·u) + noise.

Given θ the effects u are Gaussian, with a mean that is linear in θ. So each row is too.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.query import Query, alike


class Prepared:
    """What does not depend on the node."""

    def __init__(self, nodes: Nodes, query: Query) -> None:
        self.nodes, self.query = nodes, query
        m = len(query.x)
        self.effects, self.values = np.zeros((m, 0), np.int64), np.zeros((m, 0))
        self.fresh: dict[int, Array] = {}  # for some groupings, the Z of effects that are new
        self.is_averaged = np.zeros(m, bool)
        if query.groups is not None:
            self.effects, self.values, fresh = nodes.grouped.layout.loads(query.groups)
            self.fresh = {int(k): fresh[:, k] for k in np.flatnonzero(fresh.any(axis=(0, 2)))}
            self.is_averaged = nodes.is_averaged(query.groups)
        if query.series and (correlation := nodes.noise.correlation):
            points = nodes.points[:, nodes.noise.of_correlation]
            self.fades, self.kinds = correlation.fades(query.series, points)
            self.effects = np.hstack([self.effects, query.series.past.effects])
            self.less_past = query.x - query.series.ratio[:, None] * query.series.past.x.sum(axis=1)

    def __getitem__(self, node: int) -> Linear:
        return Linear(self, node)

    def __iter__(self) -> Iterator[Linear]:
        return (Linear(self, node) for node in range(len(self.nodes)))

    @cached_property
    def are_alike(self) -> dict[int, Array]:
        """Which pairs of rows share each grouping's fresh effects."""
        assert self.query.groups is not None
        return {k: alike(self.query.groups.labels[:, k]) for k in self.fresh}


class Linear:
    """Each row, without noise, is x·θ + offset + σ·e, where e is N(0, variance)."""

    def __init__(self, rows: Prepared, node: int) -> None:
        self._rows = rows
        self._nodes = rows.nodes
        self._node = node
        x = rows.query.x
        offset = np.zeros(len(rows.query.x))
        values = rows.values
        if before := rows.query.series:  # in this order, as the fade may be tiny
            past = before.past
            ratio = before.ratio[:, None]
            faded = ratio * rows.fades[rows.kinds, :, node]
            x = rows.less_past + np.einsum("ij,ijk->ik", faded, past.x)
            offset = np.einsum("ij,ij->i", ratio - faded, past.y)
            values = np.hstack([values, np.einsum("ij,ijk->ik", faded - ratio, past.values)])
        self._values = values
        self.loads: Any = None  # the multiples of the fitted effects, if any row has one
        if values.any():
            self.loads = self._nodes.grouped.layout.sparse_loads(rows.effects, values)
            regression = self.loads @ self._nodes.conditionals[node].regression
            x, offset = x - regression[:, :-1], offset + regression[:, -1]
        if rows.is_averaged.any():
            average = np.outer(rows.is_averaged, self._nodes.averages[0][node])
            x, offset = x - average[:, :-1], offset + average[:, -1]
        self.query = Query(x)
        self.offset = offset

    @property
    def average_sds(self) -> Array:
        """Over σ: the error of the average absorbed level, in the rows that use it."""
        if not self._rows.is_averaged.any():
            return np.zeros(len(self.offset))
        return np.asarray(self._rows.is_averaged * np.sqrt(self._nodes.averages[1][self._node]))

    def _fresh(self, k: int) -> Array:
        return np.asarray(self._rows.fresh[k] @ self._nodes.roots[self._node, k])

    def _bends(self) -> Array:
        return np.asarray(self._rows.query.bends * self._nodes.unseen_sds[self._node])

    @property
    def variance(self) -> Array:
        variance: Array = self.average_sds**2
        if self.loads is not None:
            given = self._nodes.conditionals[self._node]
            variance += given.variances(self._rows.effects, self._values)
        for k in self._rows.fresh:
            variance += (self._fresh(k) ** 2).sum(axis=1)
        if self._rows.query.bends is not None:
            variance += (self._bends() ** 2).sum(axis=1)
        return variance

    @property
    def covariance(self) -> Array:
        covariance = np.outer(self.average_sds, self.average_sds)
        if self.loads is not None:
            covariance += self._nodes.conditionals[self._node].covariance(self.loads)
        for k in self._rows.fresh:
            covariance += self._fresh(k) @ self._fresh(k).T * self._rows.are_alike[k]
        if self._rows.query.bends is not None:
            covariance += self._bends() @ self._bends().T
        return covariance


def mean_of(nodes: Nodes, theta: Array, query: Query) -> Array:
    """Each row's posterior mean. `theta` is the mean over the nodes."""
    if query.series and query.series.ratio.any():
        by_node = zip(Prepared(nodes, query), nodes.thetas, nodes.weights, strict=True)
        return np.asarray(sum(w * (at.query.times(mean) + at.offset) for at, mean, w in by_node))
    if query.groups is None:
        return query.times(theta)
    return np.asarray(query.times(theta) + nodes.mean_effects(query.groups))
