"""The law of some rows' noise at each node. It is normal, or is taken for a Student-t."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.query import Query
from bayeslin._linalg.student import Df

_MOST_DF = 1e6


@dataclass(frozen=True, eq=False)
class NoiseLaw:
    """Arrays have a column for each node, or one for all. Variances are over σ²."""

    sizes: Array  # the variance from the weight and the spread
    state: Array  # what the correlation multiplies that by, for the part that carries on
    own: Array  # and for the part that does not
    tails: Array  # what the squared scale of the t is beyond those
    df: Df

    @staticmethod
    def of(nodes: Nodes, query: Query, levels: tuple[Array, Array] | None = None) -> NoiseLaw:
        """`levels` takes the place of what `level_laws` gives."""
        assert query.noise is not None
        noise, points = nodes.noise, nodes.points
        sizes = query.noise[:, None] * noise.row_sds(query.spread, len(query.x), points) ** 2
        state = np.zeros((1, 1))
        own = np.ones((1, 1))
        if correlation := noise.correlation:
            state = correlation.unforeseen(query.series, points[:, noise.of_correlation])
            own = correlation.own(points[:, noise.of_correlation])[None]
        if not (noise.likelihood or noise.is_pooled):
            return NoiseLaw(sizes, state, own, np.ones((1, 1)), math.inf)
        tails = np.ones((1, 1))
        inverse_df = np.zeros((1, 1))
        if noise.likelihood:
            scale, df = noise.likelihood.as_student(points[:, noise.of_likelihood])
            tails = scale[None] ** 2
            inverse_df = 1 / df[None]
        if noise.is_pooled:
            squares, df = levels or level_laws(nodes, query)
            tails = tails * squares
            inverse_df = inverse_df + 1 / df
        return NoiseLaw(sizes, state, own, tails, 1 / np.maximum(inverse_df, 1 / _MOST_DF))

    @property
    def whitened(self) -> Array:
        """What a row's squared residual is divided by, before the likelihood applies."""
        return np.asarray(self.sizes * (self.state + self.own))

    @property
    def squares(self) -> Array:
        return np.asarray(self.whitened * self.tails)

    def inflation(self, weights: Array) -> Array:
        """For each row, the variance over the squared scale, as one column.

        Strictly, any chance that a learnt df is under 2 makes this infinite. It is taken at the
        geometric mean of the df instead.
        """
        if not isinstance(self.df, np.ndarray):
            return np.ones((1, 1))
        df = np.exp(np.log(self.df) @ weights)[:, None]
        infinite = np.full(df.shape, np.inf)
        return np.asarray(np.divide(df, df - 2, out=infinite, where=df > 2 + 1e-9))

    def beside(self, variances: Array, nodes: Array | slice = slice(None)) -> tuple[Array, Df]:
        """Plus a Gaussian, as one t whose tails thin out as the Gaussian takes over.

        `nodes` has the node of each column of `variances`.
        """
        squares = _at(self.squares, nodes)
        total = variances + squares
        if not isinstance(self.df, np.ndarray):
            return total, self.df
        return total, np.minimum(_at(self.df, nodes) * total / squares, _MOST_DF)


def _at(values: Array, nodes: Array | slice) -> Array:
    return values if values.shape[1] == 1 else values[:, nodes]


def level_laws(nodes: Nodes, query: Query) -> tuple[Array, Array]:
    """(rows, nodes): the squared scale and the df that each row's level gives to its noise."""
    levels = np.full(1, -1) if query.noise_levels is None else query.noise_levels
    squares, df = zip(*(law.as_student(levels) for law in nodes.level_noises if law), strict=True)
    return np.column_stack(squares), np.column_stack(df)


def shared_noise(nodes: Nodes, query: Query) -> Iterator[Array | float]:
    """At each node, the covariance over σ² of different rows' noise."""
    rows, correlation = query.series, nodes.noise.correlation
    if rows is None or query.noise is None or correlation is None:
        yield from [0.0] * len(nodes)
        return
    law = NoiseLaw.of(nodes, query)
    shape = (len(query.x), len(nodes))
    sds = np.broadcast_to(np.sqrt(law.sizes * law.tails * law.inflation(nodes.weights)), shape)
    covariances = correlation.shared(rows, nodes.points[:, nodes.noise.of_correlation])
    for shared, sd in zip(covariances, sds.T, strict=True):
        yield shared * np.outer(sd, sd)
