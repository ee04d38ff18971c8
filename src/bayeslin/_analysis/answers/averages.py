"""The average row of the design, with some columns set or moved. It is a map and a reduce."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayeslin._analysis.answers.settings import Setting, check_count, population
from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import add_by_name
from bayeslin._base.values import Array
from bayeslin._data.batch import Batch, Labels, check_finite
from bayeslin._data.group_labels import label_texts
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, open_rows, source_rows
from bayeslin._fit.reach import far_columns
from bayeslin._results.targets import Gaps
from bayeslin._stats.moments import Moments

_BY = "series"  # the role that carries `by` beside each block
_STEP = 1e-6


@dataclass(frozen=True)
class Totals:
    sums: dict[str, Array]  # for each level of `by`, (questions, columns)
    counts: dict[str, float]
    gaps: Gaps

    def __add__(self, other: Totals) -> Totals:
        sums, counts = add_by_name(self.sums, other.sums), add_by_name(self.counts, other.counts)
        check_count(len(sums), "Give `by` a column with fewer levels.")
        return Totals(sums, counts, self.gaps + other.gaps)


@dataclass(frozen=True)
class Extent:
    low: float = np.inf
    high: float = -np.inf
    is_binary: bool = True

    def __add__(self, other: Extent) -> Extent:
        is_binary = self.is_binary and other.is_binary
        return Extent(min(self.low, other.low), max(self.high, other.high), is_binary)


class Slopes(NamedTuple):
    column: str
    span: Extent


def rows_to_average(design: Design, data: Any, counts: Any, by: Any = None) -> Rows:
    """A weight is a precision, and so does not make a row count for more."""
    metadata = RowMetadata(counts=None if counts is False else counts, keys={_BY: by})
    rows = open_rows(population(design), data, metadata, fitting=False)
    if counts is not None or "counts" not in design.roles or rows.source is None:
        return rows
    metadata.recall({"counts": design.roles["counts"]}, rows.source)
    return source_rows(rows.design, rows.source, metadata, fitting=False)


def extent(rows: Rows, column: str) -> Extent:
    return rows.blocks.map(partial(_extent, rows.design, column)).reduce(add)


def totals(rows: Rows, fitted: Moments, questions: Sequence[Setting | Slopes]) -> Totals:
    found = rows.blocks.map(partial(_totals, rows.design, fitted, questions)).reduce(add)
    if not found.sums:
        because = f", because of {'; '.join(sorted(found.gaps.causes))}" * bool(found.gaps.causes)
        raise BayeslinError(f"There are no rows to average over{because}.")
    return found


def _slopes(column: str, span: Extent, design: Design, batch: Batch) -> Array:
    """The median of three neighbouring differences: the central one, unless a step lies in it."""
    x = _values(batch, column)
    width = span.high - span.low or abs(span.high) or 1
    reach = np.abs(x) + (span.low <= 0) * 1e-3 * width  # so that log(x) stays clear of 0
    h = np.maximum(_STEP * np.minimum(reach, width), 1e-10 * np.abs(x))
    places, encoded = x + np.outer([-3, -1, 1, 3], h), []
    for place in places:
        moved = {r: v - x + place for r, v in batch.columns.items() if _is_number(r, column)}
        encoded.append(_encoded(design, replace(batch, columns=batch.columns | moved)))
    with np.errstate(all="ignore"):
        a, b, c = np.diff(encoded, axis=0) / np.diff(places, axis=0)[:, :, None]
    median = np.clip(b, np.minimum(a, c), np.maximum(a, c))
    # At the end of a function's domain, only one side is defined.
    return np.asarray(np.where(np.isnan(a), c, np.where(np.isnan(c), a, median)))


def _encoded(design: Design, batch: Batch) -> Array:
    """The slopes' columns, and then the offset."""
    offset = design.offset(batch) if isinstance(design, FormulaDesign) else None
    return np.column_stack([design.matrix(batch), np.zeros(batch.n) if offset is None else offset])


def _is_number(request: tuple[str, str], column: str) -> bool:
    return request[0] == column and request[1] not in ("label", "group")


def _values(batch: Batch, column: str) -> Array:
    return np.asarray(next(v for r, v in batch.columns.items() if _is_number(r, column)))


def _batch(design: Design, block: Block) -> Batch:
    if (batch := block.usable_batch()) is not None:
        return batch
    return Batch(
        len(block.X), dict(zip(design.requests(), block.X.T, strict=True)), "row {}".format
    )


def _extent(design: Design, column: str, block: Block) -> Extent:
    x = _values(_batch(design, block), column)
    return Extent(x.min(), x.max(), bool(np.isin(x, (0, 1)).all())) if len(x) else Extent()


def _totals(
    design: Design, fitted: Moments, questions: Sequence[Setting | Slopes], block: Block
) -> Totals:
    batch, gaps = _batch(design, block), Gaps(block.n_missing, block.causes)
    if not batch.n:
        return Totals({}, {}, gaps)
    names, codes = [""], np.zeros(batch.n, int)
    if isinstance(labels := block.keys.get(_BY), Labels):
        used, codes = np.unique(labels.codes, return_inverse=True)
        check_count(len(used), "Give `by` a column with fewer levels.")
        names = label_texts(labels.levels.take(used))
    counts = np.ones(batch.n) if block.counts is None else block.counts
    members, sums = sparse.csr_array((counts, (codes, np.arange(batch.n)))), []
    for question in questions:
        own = question.applied(batch) if isinstance(question, Setting) else batch
        encoded = (
            _slopes(*question, design, own)
            if isinstance(question, Slopes)
            else _encoded(design, own)
        )
        check_finite(encoded, [*design.slopes, "the offset"], batch)
        if isinstance(question, Setting):
            gaps += Gaps(
                far=far_columns(design, fitted, Block(own.n, encoded[:, :-1], batch=own), None)
            )
        sums.append(members @ encoded)
    by_level = dict(zip(names, np.stack(sums, axis=1), strict=True))
    return Totals(by_level, dict(zip(names, members.sum(axis=1), strict=True)), gaps)
