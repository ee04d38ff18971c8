"""A block of rows → the question that a solved model is asked about them."""

from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._engines.query import GroupRows, Query
from bayeslin._fit.recipe import Model


def query_of(model: Model[Any], block: Block, noise: Array | None, are_new: bool = False) -> Query:
    """With `are_new`, each pooled level gets a fresh effect even if it was fitted."""
    x, stats = model.solved.coordinates.rows(block.X), model.stats
    series = None
    if stats._series and block.keys.keys() & {"time", "date", "past"}:
        from bayeslin._fit.series.past import series_rows  # which needs Numba

        # A grouping checks the spelling of its own labels.
        name = None if stats._groups else model.recipe.noise._keys.get("series")
        series = series_rows(stats._series.ends, model.solved.coordinates, block, name)
    bends = _unseen_bends(stats._design, block)
    if stats._groups is None:
        return Query(x, noise, block.Z, series=series, bends=bends)
    from bayeslin._data.group_labels import label_texts, positions_among

    shape, width = (len(x), len(block.groups)), 1 + max(Z.shape[1] for _, Z in block.groups)
    rows = GroupRows(np.full(shape, -1), np.zeros((*shape, width)), np.full(shape, "", object))
    for k, (labels, slopes) in enumerate(block.groups):
        rows.Z[:, k, 0], rows.Z[:, k, 1 : 1 + slopes.shape[1]] = 1, slopes
        if labels is None:
            continue
        if model.priors.groups[k].is_absorbed or not are_new:
            rows.levels[:, k] = positions_among(labels, stats._groups.labels[k])
        if (is_fresh := rows.levels[:, k] < 0).any():
            fresh, codes = np.unique(labels.codes[is_fresh], return_inverse=True)
            stats._groups.check_spelling(k, labels.levels.take(fresh), model.priors.groups[k].name)
            rows.labels[is_fresh, k] = np.array(label_texts(labels.levels.take(fresh)), object)[
                codes
            ]
    return Query(x, noise, block.Z, rows, series, bends)


def _unseen_bends(design: Design, block: Block) -> Array | None:
    """None unless some row lies beyond the knots of a curve."""
    if not isinstance(design, FormulaDesign) or not design.open_curves:
        return None
    batch = block.usable_batch()
    if batch is None or not any(beyond.any() for beyond in design.beyond_knots(batch).values()):
        return None
    return design.unseen_bends(batch)
