"""What a model would predict for one of its rows, had it not seen that row.

At a node, the row's own Gaussian is taken out of its fitted value again. In a series, what is left
out is the row's step from the rows before it, so a first row has no score.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.integrated.noise_law import NoiseLaw, level_laws
from bayeslin._engines.joint import where_defined
from bayeslin._engines.noise.model import Sites
from bayeslin._engines.query import Forecast, HeldOut, LeaveOut, Query
from bayeslin._linalg.elimination import eliminate
from bayeslin._stats.gaps import ENDLESS
from bayeslin._stats.moments import column_squares

LEAST_SLACK = 0.02  # a row's Gaussian is only nearly the fitted one, so 1 − leverage is kept above


def from_the_past(leave_out: LeaveOut, held: HeldOut, with_cdf: bool) -> tuple[list[Array], int]:
    if held.query.series is None:
        return leave_out(held, with_cdf)
    has_past = held.query.series.gaps < ENDLESS
    found, n_unsure = leave_out(held[has_past], with_cdf)
    scores = np.full((len(found), len(has_past)), np.nan)
    scores[:, has_past] = found
    return list(scores), n_unsure


def sites_of(nodes: Nodes, node: int, query: Query, t: Array, variances: Array) -> Sites:
    """The Gaussians of some fitted rows, from their standardised residuals, (rows, any)."""
    source: Any = nodes.source
    levels = None
    if (level_noise := nodes.level_noises[node]) and query.noise_levels is not None:
        levels = level_noise, np.repeat(query.noise_levels, t.shape[1])
    variances = np.broadcast_to(variances, t.shape).ravel()
    sides = None if query.sides is None else np.repeat(query.sides, t.shape[1])
    point = nodes.points[node]
    sites = nodes.noise.sites(point, t.ravel(), variances, source.reweighting, levels, sides)
    return Sites(*(values.reshape(t.shape) for values in vars(sites).values()))


def cavities(
    nodes: Nodes, held: HeldOut, residuals: Array, variances: Array, sds: Array, node: Array
) -> tuple[Forecast, Array]:
    """Each row's forecast without itself, and 1 − its leverage, for each column.

    A column is a node or a draw, with its `node` and its σ. `variances` are over σ².
    """
    query = held.query
    law = NoiseLaw.of(nodes, held.query)
    share = 1.0 if held.share is None else held.share[:, None]
    sizes = np.broadcast_to(law.whitened, (len(held.y), len(nodes)))[:, node]
    t = residuals / (sds * np.sqrt(sizes))
    relative = variances / sizes
    pull = t.copy()
    precision = np.ones(t.shape)
    weight = np.ones(t.shape)
    # The fit took each row's Gaussian at one reference, for which the posterior mean stands.
    chances = nodes.weights[node] / np.bincount(node)[node]
    usual_t = (residuals @ chances)[:, None] / (sds * np.sqrt(sizes))
    usual_relative = (relative @ chances)[:, None]
    for j in np.unique(node) if nodes.noise.is_reweighted else ():
        columns = node == j
        sites = sites_of(nodes, j, query, usual_t[:, columns], usual_relative)
        pull[:, columns] = sites.pull + sites.precision * (t - usual_t)[:, columns]
        precision[:, columns] = sites.precision
        weight[:, columns] = sites.weight
    least = LEAST_SLACK if nodes.noise.is_reweighted else 1e-300
    slack = np.maximum(1 - share * precision * relative, least)
    errors = residuals + share * pull * relative / slack * sds * np.sqrt(sizes)
    if nodes.noise.is_pooled:  # the row leaves its level's own noise too
        firsts = np.unique(node, return_index=True)[1]
        if query.sides is not None:  # a censored row has next to no part in it
            share = share * (query.sides == 0)[:, None]
        taken = (share * weight * (t * t + relative))[:, firsts]
        squares, df = level_laws(nodes, query)
        fewer = np.maximum(df - share, 1)
        left = np.maximum(df * squares - taken, LEAST_SLACK * df * squares) / fewer
        law = NoiseLaw.of(nodes, query, (left, fewer))
    squares, dfs = law.beside(variances / slack, node)
    return Forecast(None, errors, squares * sds**2, dfs, query.sides), slack


def approximately(nodes: Nodes, forecast: Callable[[HeldOut], tuple[Forecast, Array]]) -> LeaveOut:
    """From a forecast that marks the rows it is unsure of, but does not know of leverage 1."""
    plain = nodes.source.plain
    flat = eliminate(plain.system, plain.priors.proper)
    absorbed = None
    if plain.priors.absorbs:
        absorbed = nodes.grouped.conditional(nodes.grouped.effects.nothing)
    leverages = partial(_flat_variances, nodes, flat, absorbed)
    return partial(from_the_past, partial(where_defined, forecast, leverages))


def _flat_variances(nodes: Nodes, flat: Any, absorbed: Any, query: Query) -> Array:
    """Over σ², of the rows' values as the flat coefficients and absorbed levels alone fit them."""
    x = query.x
    variances = np.zeros(len(query.x))
    if absorbed and query.groups:
        layout = nodes.grouped.layout
        effects, values, _ = layout.loads(query.groups)
        x = x - layout.sparse_loads(effects, values) @ absorbed.regression[:, :-1]
        variances = absorbed.variances(effects, values)
    return np.asarray(variances + column_squares((x[:, flat.kept] @ flat.inverse).T))
