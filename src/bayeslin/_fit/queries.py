"""A block of rows → the question that a solved model is asked about them."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._design.blocks import SIDES, Block
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.spread import NOISE_LEVEL
from bayeslin._engines.query import GroupRows, Query
from bayeslin._fit.recipe import Model
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.system import Coordinates
from bayeslin._priors.blocks import PriorBlocks

PAST = "past"  # a block's key: the `SeriesRows` of rows that were fitted
JUMP = "jump"  # and another: each one's share in `LagMoments.checksum`


def query_of(model: Model[Any], block: Block, noise: Array | None, are_new: bool = False) -> Query:
    """With `are_new`, each pooled level gets a fresh effect even if it was fitted."""
    stats, solved = model.stats, model.solved
    query = plain_query(stats, model.priors, solved.coordinates, block, are_new)
    series = block.keys.get(PAST) if stats._series else None
    if series is None and stats._series and block.keys.keys() & {"time", "date", "visit"}:
        from bayeslin._fit.series.ahead import series_rows  # which needs Numba

        # A grouping checks the spelling of its own labels.
        name = model.recipe.noise.keys.get("series")
        name = None if name in [group.name for group in model.priors.groups] else name
        series = series_rows(stats._series, solved.nodes, block, query, name)
    return replace(query, noise=noise, series=series, bends=_unseen_bends(stats._design, block))


def plain_query(
    stats: SufficientStats,
    priors: PriorBlocks,
    coordinates: Coordinates,
    block: Block,
    are_new: bool = False,
) -> Query:
    """What does not depend on the solution: the columns, and the levels."""
    groups = _group_rows(stats, priors, block, are_new) if stats._groups else None
    noise_levels = None
    if (labels := block.keys.get(NOISE_LEVEL)) is not None and stats._spread and not are_new:
        from bayeslin._data.group_labels import positions_among

        noise_levels = positions_among(labels, stats._spread.labels)
    x = coordinates.rows(block.X)
    sides = block.keys.get(SIDES)
    return Query(x, None, block.Z, groups, noise_levels=noise_levels, sides=sides)


def _group_rows(
    stats: SufficientStats, priors: PriorBlocks, block: Block, are_new: bool
) -> GroupRows:
    from bayeslin._data.group_labels import label_texts, positions_among

    assert stats._groups is not None
    shape = len(block.X), len(block.groups)
    width = 1 + max(slopes.shape[1] for _, slopes in block.groups)
    rows = GroupRows(np.full(shape, -1), np.zeros((*shape, width)), np.full(shape, "", object))
    for k, (labels, slopes) in enumerate(block.groups):
        rows.Z[:, k, 0] = 1
        rows.Z[:, k, 1 : 1 + slopes.shape[1]] = slopes
        if labels is None:
            continue
        if priors.groups[k].is_absorbed or not are_new:
            rows.levels[:, k] = positions_among(labels, stats._groups.labels[k])
        if (is_fresh := rows.levels[:, k] < 0).any():
            fresh, codes = np.unique(labels.codes[is_fresh], return_inverse=True)
            stats._groups.check_spelling(k, labels.levels.take(fresh), priors.groups[k].name)
            texts = np.array(label_texts(labels.levels.take(fresh)), object)
            rows.labels[is_fresh, k] = texts[codes]
    return rows


def _unseen_bends(design: Design, block: Block) -> Array | None:
    """None unless some row lies beyond the knots of a curve."""
    if not isinstance(design, FormulaDesign) or not design.open_curves:
        return None
    batch = block.usable_batch()
    if batch is None or not any(beyond.any() for beyond in design.beyond_knots(batch).values()):
        return None
    return design.unseen_bends(batch)
