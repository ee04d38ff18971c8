"""The average row of the design, with some columns set or moved. It is a map and a reduce."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._analysis.answers.settings import (
    MOST_ANSWERS,
    MOST_PASSES,
    Setting,
    check_count,
    stacked,
)
from bayeslin._analysis.answers.slopes import Extent, Slopes, numbers_of, offset_of
from bayeslin._analysis.answers.tilting import Tilt
from bayeslin._base.errors import BayeslinError, holding_warnings, warn
from bayeslin._base.parts import add_by_name, add_each
from bayeslin._base.values import Array
from bayeslin._data.batch import Batch, Labels, check_finite
from bayeslin._data.group_labels import label_texts, level_positions, union
from bayeslin._data.identity import as_text
from bayeslin._data.source import rereadable
from bayeslin._design.blocks import Block, joint_column
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, open_rows, source_rows
from bayeslin._fit.reach import far_columns
from bayeslin._fit.recipe import Model
from bayeslin._results.targets import Gaps
from bayeslin._stats.moments import Moments

BY = "series"  # the role that carries `by` beside each block
_SAME = 1e-9  # of a column's size: two of its means differ only by rounding
_MOST_SUMS = 50_000_000  # labels × columns
_FEWER_LEVELS = "Give `by` a column with fewer levels."


class Question(NamedTuple):
    """Each row's prediction, or its slope, with some columns set."""

    setting: Setting
    slopes: Slopes | None = None


class Cell(NamedTuple):
    """Rows that are summed together."""

    by: int  # the position of their label
    question: int
    levels: tuple[int | str, ...]  # in each grouping that counts: a fitted position, or a new label


@dataclass(frozen=True)
class Totals:
    labels: Any  # the levels of `by`, in Arrow
    sums: dict[Cell, Array]  # the rows' weighted sums of what `_encoded` gives
    n: float  # the rows, or the sum of their counts
    gaps: Gaps

    def __add__(self, other: Totals) -> Totals:
        labels, (_, places) = union([self.labels, other.labels])
        check_count(len(labels), _FEWER_LEVELS)
        added = {cell._replace(by=int(places[cell.by])): v for cell, v in other.sums.items()}
        sums = add_by_name(self.sums, added)
        return Totals(labels, sums, self.n + other.n, self.gaps + other.gaps)


def rows_to_average(predictors: Predictors, data: Any, counts: Any, by: Any = None) -> Rows:
    """Counts that are given here stand in for the fit's counts and sampling weights alike."""
    data = data if predictors.model.sampling_weights is None else rereadable(data)
    metadata = RowMetadata(counts=None if counts is False else counts, keys={BY: by})
    rows = open_rows(predictors.reading, data, metadata, fitting=False)
    if counts is not None:
        return rows
    roles = {role: name for role, name in rows.design.roles.items() if role == "counts"}
    if weights := sampling_weights(predictors.model, rows):
        roles["weights"] = weights
    elif weighted := _as_fitted(predictors, data, by, roles):
        return weighted
    elif _has_sampling_weights(predictors.model):
        name = rows.design.roles.get("weights")
        where = f"the column {name!r}, which these rows lack" if name else "an array, not a column"
        warn(
            f"The fit's sampling weights came from {where}, so this average is not weighted. "
            "Pass these rows' weights as counts=, or counts=False if they are all alike."
        )
    if not roles or rows.source is None:
        return rows
    metadata.recall(roles, rows.source)
    return source_rows(rows.design, rows.source, metadata, fitting=False)


def _as_fitted(predictors: Predictors, data: Any, by: Any, roles: dict[str, str]) -> Rows | None:
    """With the fit's array of sampling weights, if these are the fitted rows in their order."""
    if (weights := predictors.model.sampling_weights) is None:
        return None
    metadata = RowMetadata(counts=roles.get("counts"), weights=weights, keys={BY: by})
    try:
        with holding_warnings():
            rows = open_rows(predictors.reading, data, metadata, fitting=False)
            total, sums = rows.blocks.map(_weighted_sums).reduce(add_each)
    except BayeslinError:  # there are more rows than weights, or fewer
        return None
    fitted = predictors.model.stats._moments
    gaps = np.abs(sums - total * fitted.mean[:-1])
    return rows if (gaps <= _SAME * total * fitted.scales(centred=False)[:-1]).all() else None


def _weighted_sums(block: Block) -> tuple[float, Array]:
    shares = shares_of(block)
    return shares.sum(), shares @ block.X


def _has_sampling_weights(model: Model[Any]) -> bool:
    """Other weights are precisions, and do not make a row count for more."""
    moments = model.stats._moments
    is_weighted = "weights" in model.stats._design.roles or moments.has_weights
    return model.recipe.noise.takes_sampling_weights and is_weighted


def sampling_weights(model: Model[Any], rows: Rows) -> str | None:
    """The fit's column of them, if it has one and so do these rows."""
    name = rows.design.roles.get("weights")
    if name is None or rows.source is None or not _has_sampling_weights(model):
        return None
    return name if all(table.find(name) for table in rows.source.tables) else None


def extent(rows: Rows, column: str) -> Extent:
    return rows.blocks.map(partial(_extent, rows.design, column)).reduce(add)


def totals(predictors: Predictors, rows: Rows, questions: Sequence[Question]) -> Totals:
    levels = _levels_set(predictors, questions)
    # Questions that differ only in the groups that they set have the same sums.
    alike: dict[object, list[int]] = {}
    for number, question in enumerate(questions):
        alike.setdefault(_apart_from_groups(question) if number in levels else number, []).append(
            number
        )
    check_count(len(alike), "Choose some of the levels with at=.", MOST_PASSES)
    copies = {numbers[0]: numbers for numbers in alike.values()}
    asked = {number: questions[number] for number in copies}
    tilt = None
    if predictors.logarithm and isinstance(predictors.reading, FormulaDesign):
        tilt = Tilt(predictors.model, predictors.reading, predictors.logarithm)
    moments, labels = predictors.model.stats._moments, predictors.fitted_labels
    sum_block = partial(_totals, predictors.design, moments, labels, asked, tilt)
    found = rows.blocks.map(sum_block).reduce(add)
    if not found.sums:
        causes = "; ".join(sorted(found.gaps.causes))
        because = f", because of {causes}" if causes else ""
        raise BayeslinError(f"There are no rows to average over{because}.")
    check_count(len(found.labels) * len(questions), _FEWER_LEVELS, 2 * MOST_ANSWERS)
    sums = {
        Cell(cell.by, number, levels.get(number, cell.levels)): values
        for cell, values in found.sums.items()
        for number in copies[cell.question]
    }
    return replace(found, sums=sums)


def _levels_set(predictors: Predictors, questions: Sequence[Question]) -> dict[int, Any]:
    """By number, the levels of each question that sets all the groupings that count."""
    groupings = predictors.design.groupings
    requests = {request for grouping in groupings for request in grouping.requests()}
    numbers = [i for i, (setting, _) in enumerate(questions) if requests <= setting.values.keys()]
    if not requests or not numbers or predictors.logarithm:  # there, a level weighs the rows too
        return {}
    batch = stacked([questions[number].setting for number in numbers], requests)
    groups = [joint_column(batch, grouping.requests()) for grouping in groupings]
    cells, codes = _cells(0, np.zeros(batch.n, int), groups, predictors.fitted_labels)
    return {number: cells[code].levels for number, code in zip(numbers, codes, strict=True)}


def _apart_from_groups(question: Question) -> object:
    values = (
        (request, (value.codes if isinstance(value, Labels) else value).item())
        for request, value in question.setting.values.items()
        if request[1] != "group"
    )
    return question.slopes is None, *values


def shares_of(block: Block) -> Array:
    """How much each row counts in an average."""
    shares = np.ones(block.X.shape[0])
    for factor in block.counts, block.weights:
        if factor is not None:
            shares = shares * factor
    return shares


def batch_of(design: Design, block: Block) -> Batch:
    if (batch := block.usable_batch()) is not None:
        return batch
    return Batch(
        len(block.X), dict(zip(design.requests(), block.X.T, strict=True)), "row {}".format
    )


def _encoded(design: Design, batch: Batch) -> Array:
    """The slopes' columns, the offset, the columns that vary by each grouping, and unseen bends."""
    if not isinstance(design, FormulaDesign):
        return np.column_stack([design.matrix(batch), np.zeros(batch.n)])
    offset = offset_of(design, batch)
    varying = [design.matrix(batch, grouping) for grouping in design.groupings]
    return np.column_stack([design.matrix(batch), offset, *varying, design.unseen_bends(batch)])


def _encoded_names(design: Design) -> Iterator[str]:
    yield from design.slopes
    if isinstance(design, FormulaDesign):
        yield " + ".join(design.offsets)
        for grouping in design.groupings:
            yield from design.varying(grouping.products)
        for curve in design.open_curves:
            yield from [curve.name] * curve.unseen_roughness.shape[1]


def _extent(design: Design, column: str, block: Block) -> Extent:
    return Extent.of(numbers_of(batch_of(design, block), column))


def _totals(
    design: Design,
    fitted: Moments,
    fitted_labels: list[Any],
    questions: Mapping[int, Question],
    tilt: Tilt | None,
    block: Block,
) -> Totals:
    """Each sum opens with that of the rows' shares."""
    batch = batch_of(design, block)
    gaps = Gaps(block.n_missing, block.causes)
    if not batch.n:
        return Totals(as_text([]), {}, 0, gaps)
    labels = as_text([""])
    by = np.zeros(batch.n, int)
    if isinstance(given := block.keys.get(BY), Labels):
        used, by = np.unique(given.codes, return_inverse=True)
        check_count(
            len(used), _FEWER_LEVELS, min(MOST_ANSWERS, _MOST_SUMS // (1 + len(design.names)))
        )
        labels = given.levels.take(used)
    shares = shares_of(block)
    sums: dict[Cell, Array] = {}
    for number, (setting, slopes) in questions.items():
        asked = setting.applied(batch)
        encoded = _encoded(design, asked)
        check_finite(encoded, _encoded_names(design), batch)
        X = encoded[:, : len(design.slopes)]
        gaps += Gaps(far=far_columns(design, fitted, Block(batch.n, X, batch=asked), None))
        changes = slopes.of(partial(_encoded, design), asked) if slopes else None
        if changes is not None:
            check_finite(np.where(np.isinf(changes), 0, changes), _encoded_names(design), batch)
        if tilt:
            encoded = tilt.weighted(asked, encoded, slopes, changes)
        elif changes is not None:
            encoded = changes
        groups = [joint_column(asked, grouping.requests()) for grouping in design.groupings]
        cells, codes = _cells(number, by, groups, fitted_labels)
        members = sparse.csr_array((shares, (codes, np.arange(batch.n))))
        sums |= zip(cells, np.column_stack([members.sum(axis=1), members @ encoded]), strict=True)
    return Totals(labels, sums, batch.n if block.counts is None else block.counts.sum(), gaps)


def _cells(
    question: int, by: Array, groups: list[Any], fitted_labels: list[Any]
) -> tuple[list[Cell], Array]:
    """The cells that these rows fall in, and each row's position among them."""
    if not groups:
        return [Cell(label, question, ()) for label in range(by.max() + 1)], by
    keys = np.column_stack([by, *(labels.codes for labels in groups)])
    distinct, codes = np.unique(keys, axis=0, return_inverse=True)
    levels = []
    for labels, known, own_codes in zip(groups, fitted_labels, distinct.T[1:], strict=True):
        positions = level_positions(labels.levels, known)[own_codes].tolist()
        texts = label_texts(labels.levels.take(own_codes))
        levels.append([p if p >= 0 else text for p, text in zip(positions, texts, strict=True)])
    by_cell = zip(distinct[:, 0].tolist(), zip(*levels, strict=True), strict=True)
    return [Cell(label, question, cell_rows) for label, cell_rows in by_cell], codes.reshape(-1)
