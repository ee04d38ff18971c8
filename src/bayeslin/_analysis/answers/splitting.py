"""The labels that `by` splits the rows by: which columns of the model they are, and their order."""

from typing import Any, TypeAlias

import numpy as np

from bayeslin._analysis.answers.averages import BY
from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._base.values import Array
from bayeslin._data.checks.levels import check_labels
from bayeslin._data.group_labels import combined, label_order, label_texts, level_positions
from bayeslin._data.source import open_source
from bayeslin._data.table import grouping_columns
from bayeslin._design.blocks import Block
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import open_rows
from bayeslin._fit.recipe import Model

# For each label of `by`, the one level that its rows have; or None once some label has two.
_Levels: TypeAlias = dict[str, str] | None


def named_columns(by: Any) -> list[str]:
    return [by, *grouping_columns(by)] if isinstance(by, str) else []


def groupings_behind(model: Model[Any], data: Any, by: Any, groupings: list[int]) -> list[str]:
    """The columns of the groupings whose level each label tells, as a shop's name tells its id."""
    found: list[str] = []
    for k in groupings:
        design = Predictors(model, (k,)).design
        names = [name for name, _ in design.requests()]
        if not all(table.find(name) for table in open_source(data, ()).tables for name in names):
            continue
        blocks = open_rows(design, data, RowMetadata(keys={BY: by}), fitting=False).blocks
        pairs = blocks.map(_levels_by_label)
        if pairs.head().only() is not None and len(set((pairs.reduce(_merge) or {}).values())) > 1:
            found += design.groupings[0].columns
    return found


def _levels_by_label(block: Block) -> _Levels:
    labels: Any = block.keys[BY]
    ((levels, _),) = block.groups
    assert levels is not None
    _, rows = np.unique(combined([labels, levels]).codes, return_index=True)
    if len(np.unique(labels.codes[rows])) < len(rows):
        return None
    texts = (label_texts(each.levels.take(each.codes[rows])) for each in (labels, levels))
    return dict(zip(*texts, strict=True))


def _merge(first: _Levels, second: _Levels) -> _Levels:
    if first is None or second is None or any(first.get(k, v) != v for k, v in second.items()):
        return None
    return first | second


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
