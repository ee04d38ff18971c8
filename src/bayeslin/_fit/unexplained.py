"""What is left to chance in a row once the parameters are given: its noise, and fresh effects.

A logged response needs it. If that part is normal with variance v, then E exp(r·y) is
exp(r·μ + r²·v/2). A sandwich doubts the noise's shape, and heavy tails have no such mean. There
the residuals' own mean of exp(r·e) stands in for the noise's part (Duan 1983).
"""

from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.logarithm import Logarithm
from bayeslin._design.rows import Rows
from bayeslin._engines.integrated.linear import Prepared
from bayeslin._engines.integrated.noise_law import NoiseLaw
from bayeslin._engines.query import Query
from bayeslin._fit.queries import plain_query
from bayeslin._fit.recipe import Model
from bayeslin._stats.shapes import ResidualShape

_MOST_INFLATION = 3.0  # of a t's variance over its squared scale, which is that of 3 df
_LEAST_SHARE = 0.1  # of the noise's variance, that a residual is taken to keep


def noise_sd_of(model: Model[Any]) -> float:
    """The one that its intervals rest on."""
    known = model.recipe.noise.sd
    return known if isinstance(known, float) else float(model.solved.noise_sd)


def sampling_weight(model: Model[Any]) -> float:
    """The σ² that the groups' sds are measured by, over that of a row."""
    sandwich = model.solved.sandwich
    return float(sandwich.plain.mean_weight) if sandwich else 1.0


@dataclass(frozen=True, eq=False)
class Unexplained:
    """Variances over σ², with a row for each row and a column for each node of the scales."""

    noise: Array
    fresh: Array
    weights: Array  # of the nodes

    @staticmethod
    def of(model: Model[Any], query: Query) -> "Unexplained":
        nodes = model.solved.nodes
        weights = nodes.weights if nodes else np.ones(1)
        noise, fresh = np.zeros((2, len(query.x), len(weights)))
        if query.noise is not None and nodes:
            law = NoiseLaw.of(nodes, query)
            noise += law.squares * np.minimum(law.inflation(weights), _MOST_INFLATION)
        elif query.noise is not None:
            noise += query.noise[:, None]
        if query.groups is not None and model.priors.pools:
            for k, Z in Prepared(nodes, replace(query, series=None)).fresh.items():
                covariances = nodes.roots[:, k] @ nodes.roots[:, k].transpose(0, 2, 1)
                fresh += np.einsum("ia,jab,ib->ij", Z, covariances, Z, optimize=True)
        return Unexplained(noise, fresh * sampling_weight(model), weights)

    def typical(self, variances: Array) -> Array:
        """The square of the mean sd. It lies near the median, however long the upper tail is."""
        return np.asarray((np.sqrt(np.maximum(variances, 0)) @ self.weights) ** 2)


def log_means(model: Model[Any], rate: float, query: Query, offset: float | Array) -> Array:
    """The posterior median of log E exp(rate·y), for each row."""
    left = Unexplained.of(model, query)
    scale = rate * noise_sd_of(model)
    logs: Array = rate * (offset + model.solved.mean(query))
    if model.residuals is None or query.noise is None:
        return np.asarray(logs + scale**2 * left.typical(left.noise + left.fresh) / 2)
    logs += model.residuals.cumulant(scale * np.sqrt(left.typical(left.noise)))
    return np.asarray(logs + scale**2 * left.typical(left.fresh) / 2)


def residual_shape(model: Model[Any], rows: Rows) -> ResidualShape | None:
    """None unless `log_means` will need it. A censored row has no residual to give."""
    noise = model.recipe.noise
    is_wanted = (noise.sandwich or noise.size._likelihood) and not noise.censoring
    if not (is_wanted and Logarithm.of(model.stats._design) and noise_sd_of(model) > 0):
        return None
    rows = rows if rows.design is model.stats._design else rows.in_design(model.stats._design)
    return rows.blocks.map(partial(_block_shape, model)).reduce(add)


def _block_shape(model: Model[Any], block: Block) -> ResidualShape:
    solved = model.solved
    ones = np.ones(len(block.y))
    shares = ones if block.counts is None else block.counts
    weights = ones if block.weights is None else block.weights
    if model.recipe.noise.takes_sampling_weights:
        shares = shares * weights
        weights = ones
    query = plain_query(model.stats, model.priors, solved.coordinates, block)
    query = replace(query, noise=1 / weights)
    left = Unexplained.of(model, query)
    variances = left.typical(left.noise)
    if model.priors.pools:  # a level's fitted effect has taken some of its rows' noise
        taken = Prepared(solved.nodes, query)[int(np.argmax(left.weights))].variance
        variances = np.maximum(variances - taken * sampling_weight(model), _LEAST_SHARE * variances)
    residuals = block.y - solved.coordinates.centre[-1] - solved.mean(query)
    return ResidualShape.of(residuals / (noise_sd_of(model) * np.sqrt(variances)), shares)
