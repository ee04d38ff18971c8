"""The fitted rows, read again, each beside the state that the rows before it had left."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.parts import Parts
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.noise.kalman import Filter
from bayeslin._engines.noise.markov import Markov
from bayeslin._engines.query import Past, SeriesRows
from bayeslin._fit.queries import JUMP, PAST, plain_query
from bayeslin._fit.recipe import Model
from bayeslin._fit.series.ahead import row_sds
from bayeslin._fit.series.statistics import SeriesStats
from bayeslin._stats.gaps import ENDLESS


def with_past(model: Model[Any], rows: Rows) -> Rows:
    """Rows of a model without a correlation stay as they are."""
    if model.stats._series is None:
        return rows
    scan = _scan if isinstance(model.stats._series, SeriesStats) else _scan_visits
    return replace(rows, blocks=Parts(partial(scan, model, rows)))


def _scan(model: Model[Any], rows: Rows) -> Iterator[Block]:
    nodes: Nodes = model.solved.nodes
    series, correlation = model.stats._series, nodes.noise.correlation
    assert isinstance(series, SeriesStats)
    assert isinstance(correlation, Markov)
    n_loads = nodes.grouped.layout.n_loads if nodes.groups else 0
    n_series = len(series.ends.series) + 1
    width = n_loads + model.priors.k + 1
    kalman = Filter(correlation, nodes.usual[nodes.noise.of_correlation], n_series, width)
    last_responses = np.zeros(n_series)
    for stretch in series.stretches(rows):
        parts = zip(*(_columns(model, block) for block in stretch.blocks), strict=True)
        effects, columns, sds, responses = (np.concatenate(part)[stretch.order] for part in parts)
        columns = np.ascontiguousarray(columns / sds[:, None])
        doubts = kalman.look_back(columns, stretch.series, stretch.gaps)
        has_past = stretch.gaps < ENDLESS
        past = _past(columns[:, None], effects, doubts)
        before = SeriesRows(past, sds * has_past, stretch.gaps, stretch.series, np.zeros(len(sds)))
        steps = responses - stretch.previous(responses, last_responses)
        jumps = steps**2 * (stretch.gaps * has_past)
        by_block = stretch.blocks, stretch.by_block(before), stretch.by_block(jumps)
        for block, block_before, block_jumps in zip(*by_block, strict=True):
            yield replace(block, keys=block.keys | {PAST: block_before, JUMP: block_jumps})


def _scan_visits(model: Model[Any], rows: Rows) -> Iterator[Block]:
    from bayeslin._engines.noise.histories import members
    from bayeslin._fit.series.visits import VisitStats, jumps_of

    stats = model.stats._series
    assert isinstance(stats, VisitStats)
    (stretch,) = stats.stretches(rows)
    parts = [_columns(model, block) for block in stretch.blocks]
    y = np.concatenate([block.y for block in stretch.blocks])[stretch.order]
    jumps = jumps_of(stretch.series, stretch.times, y)
    in_order = stretch.series, stretch.times, stretch.gaps, jumps
    by_block = list(zip(stretch.blocks, parts, *map(stretch.by_block, in_order), strict=True))
    table = np.zeros((len(stats.seen), len(stats.names), parts[0][1].shape[1]))
    for _, (_, columns, sds, _), subjects, visits, _, _ in by_block:
        table[subjects, visits] = columns / sds[:, None]
    for block, (effects, _, sds, _), subjects, visits, gaps, block_jumps in by_block:
        is_earlier = members(stats.seen[subjects] % (1 << visits), len(stats.names))
        past = _past(table[subjects] * is_earlier[:, :, None], effects, np.zeros(len(sds)))
        before = SeriesRows(past, sds * (gaps < ENDLESS), gaps, subjects, visits)
        yield replace(block, keys=block.keys | {PAST: before, JUMP: block_jumps})


def _past(columns: Array, effects: Array, doubts: Array) -> Past:
    """From a few rows [Z x y] for each."""
    values, x, y = np.split(columns, [effects.shape[1], -1], axis=2)
    return Past(x, y[:, :, 0], effects, values, doubts)


def _columns(model: Model[Any], block: Block) -> tuple[Array, Array, Array, Array]:
    """The rows' effects, their columns [Z x y], their sds over σ, and √weight·y."""
    nodes, coordinates = model.solved.nodes, model.solved.coordinates
    query = plain_query(model.stats, model.priors, coordinates, block)
    y = block.y - coordinates.centre[-1]
    effects, values = np.zeros((len(y), 0), np.int64), np.zeros((len(y), 0))
    if query.groups:
        layout = nodes.grouped.layout
        effects, values = layout.unmixed(*layout.loads(query.groups)[:2])
    weighted = y if block.weights is None else y * np.sqrt(block.weights)
    return effects, np.column_stack([values, query.x, y]), row_sds(nodes, block), weighted
