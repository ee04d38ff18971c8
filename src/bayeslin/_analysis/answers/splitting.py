"""The labels that `by` splits the rows by: which groups they hold, and their order.

Labels that hold different groups differ by those groups' own effects. But where the formula says
how the labels differ, as `week * arm` does, the question is about an average group of each.
"""

from collections import Counter
from functools import partial
from operator import add
from typing import Any, TypeAlias

import numpy as np
from scipy.special import chdtrc

from bayeslin._analysis.answers.averages import BY, batch_of
from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels, Request
from bayeslin._data.checks.levels import check_labels
from bayeslin._data.group_labels import combined, label_order, label_texts, level_positions
from bayeslin._data.source import open_source
from bayeslin._data.table import grouping_columns
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, open_rows

_CHANCE = 1e-3  # a p-value, below which the labels' mixes of groups truly differ
_Cells: TypeAlias = Counter[tuple[str, Any]]  # the rows with each label of `by` and each value


def named_columns(by: Any) -> list[str]:
    return [by, *grouping_columns(by)] if isinstance(by, str) else []


def splits_groups(predictors: Predictors, data: Any, by: Any, modifiers: set[str]) -> bool:
    """Whether `by` calls for the own effects of the one grouping that `predictors` have.

    `modifiers` are the columns by which the formula already lets the answer differ.
    """
    design = predictors.design
    names = [name for name, _ in design.requests()]
    if not all(table.find(name) for table in open_source(data, ()).tables for name in names):
        return False
    rows = open_rows(design, data, RowMetadata(keys={BY: by}), fitting=False)
    cells = rows.blocks.map(_cells_of_groups).reduce(add)
    n_labels, n_levels = _sizes(cells)
    if min(n_labels, n_levels) < 2:
        return False
    if len(cells) == n_labels:  # each label tells its level, as a shop's name tells its id
        return True
    is_nested = len(cells) == n_levels
    if modifiers.intersection(named_columns(by)) or not (is_nested or _are_associated(cells)):
        return False
    requests = (request for request in design.requests() if request[0] in modifiers)
    return not any(_is_renamed(rows, request) for request in requests)


def _cells_of_groups(block: Block) -> _Cells:
    ((levels, _),) = block.groups
    assert levels is not None
    labels: Any = block.keys[BY]
    codes = combined([labels, levels]).codes
    _, rows, counts = np.unique(codes, return_index=True, return_counts=True)
    texts = (label_texts(each.levels.take(each.codes[rows])) for each in (labels, levels))
    return Counter(dict(zip(zip(*texts, strict=True), counts.tolist(), strict=True)))


def _sizes(cells: _Cells) -> tuple[int, int]:
    return len({label for label, _ in cells}), len({value for _, value in cells})


def _are_associated(cells: _Cells) -> bool:
    """By Pearson's test of the table of labels against levels."""
    counts = np.array(list(cells.values()), float)
    labels, levels = (np.unique(side, return_inverse=True)[1] for side in zip(*cells, strict=True))
    totals = np.bincount(labels, counts)[labels] * np.bincount(levels, counts)[levels]
    chi_squared = counts.sum() * (np.sum(counts**2 / totals) - 1)
    return bool(chdtrc(labels.max() * levels.max(), chi_squared) < _CHANCE)


def _is_renamed(rows: Rows, request: Request) -> bool:
    """Whether `by` is this column of the model, passed as an array or under another name."""
    cells = rows.blocks.map(partial(_cells_of_column, rows.design, request)).reduce(add)
    return _sizes(cells) == (len(cells), len(cells))


def _cells_of_column(design: Design, request: Request, block: Block) -> _Cells:
    labels: Any = block.keys[BY]
    column = batch_of(design, block).columns[request]
    values = np.array(column.levels)[column.codes] if isinstance(column, Labels) else column
    texts = np.array(label_texts(labels.levels))[labels.codes]
    return Counter(zip(texts.tolist(), values.tolist(), strict=True))


def in_order(predictors: Predictors, by: Any, labels: Any) -> tuple[Array, list[str]]:
    """The positions that sort the labels, as the model has them if it does; and their texts."""
    name = by if isinstance(by, str) else None
    check_labels(name, labels)
    order = label_order(labels)
    if name and predictors.category(name):
        known = predictors.levels(name)
        positions = level_positions(labels, known)[order]
        order = order[np.argsort(np.where(positions < 0, len(known), positions), kind="stable")]
    return order, label_texts(labels.take(order))
