"""A design and its rows, ready to be read as blocks any number of times."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, holding_warnings
from bayeslin._base.parts import Parts
from bayeslin._base.threads import spans
from bayeslin._data.arrays import as_matrix, is_dask, is_sparse
from bayeslin._data.batch import Batch, Request
from bayeslin._data.checks.zones import with_zones_checked
from bayeslin._data.partitions import Partitions
from bayeslin._data.readers.frames import as_frame, is_frame, streamed
from bayeslin._data.readers.lazy import are_frames, realised
from bayeslin._data.source import Source, is_files, open_source
from bayeslin._design.array_rows import cut_up, partition_blocks, whole_block
from bayeslin._design.blocks import BLOCK_VALUES, Block, encode, usable_rows
from bayeslin._design.designs import INTERCEPT, ArrayDesign, Design, FormulaDesign, zones_of
from bayeslin._design.kept_words import kept_words
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.spread import learn_array_spread, with_spread


@dataclass(frozen=True)
class Rows:
    design: Design
    blocks: Parts[Block]  # each small enough to copy
    whole: Block | None = None  # arrays in one piece, for routines that cut them up themselves
    source: Source | None = None
    metadata: RowMetadata | None = None  # beside a source

    @property
    def is_in_memory(self) -> bool:
        """Such rows can be sorted, and so may come in any order."""
        tables = self.source.tables if self.source else ()
        return self.blocks.is_local and not any(table.is_file for table in tables)

    def in_design(self, design: Design) -> "Rows":
        """The same rows of a table, to be fitted in other columns."""
        assert self.source is not None
        assert self.metadata is not None
        with holding_warnings():  # these rows have had theirs
            return source_rows(design, self.source, self.metadata, fitting=True)

    def with_spread(self, design: Design, fitting: bool) -> "Rows":
        if design.spread is None:
            return self
        return replace(
            self, design=design, blocks=self.blocks.map(partial(with_spread, design, fitting))
        )

    def with_default_weight(self, weight: float) -> "Rows":
        """Rows that were given no weight get this one."""
        if weight == 1:
            return self
        fill = partial(_with_weight, weight)
        return replace(self, blocks=self.blocks.map(fill), whole=self.whole and fill(self.whole))


def _with_weight(weight: float, block: Block) -> Block:
    if block.weights is not None:
        return block
    return replace(block, weights=np.full(block.X.shape[0], weight))


@dataclass(frozen=True)
class NamedMatrix:
    """An X with names for its columns. Unlike a frame it may be sparse, and is not copied."""

    values: Any
    names: tuple[str, ...]


def requests_of(design: Design, fitting: bool) -> list[Request]:
    if fitting and isinstance(design, FormulaDesign) and design.response:
        return [*(need for y in design.responses for need in design.needs(y)), *design.requests()]
    return design.requests()


def source_rows(
    design: Design, source: Source, metadata: RowMetadata, fitting: bool, everything: bool = False
) -> Rows:
    if fitting:
        metadata.recall(design.roles, source)
        metadata.find_response(design)
    metadata.kept_words = kept_words(design)
    batches = metadata.batches(source, requests_of(design, fitting), everything)
    if any(kind == "date" for _, kind in requests_of(design, fitting)):
        batches = batches.map(partial(with_zones_checked, zones_of(design)))
    width = len(design.names) + (len(design.spread.slopes) if design.spread else 0)
    if fitting and width**2 > limits.FACTOR_ENTRIES:
        _check_size(batches.map(_count_usable).reduce(add), width)
    if width > 2 * len(design.requests()) + 32:  # levels and bases can outgrow a batch by far
        least = min(2 * width, limits.FACTOR_ENTRIES // width) if fitting else 1
        batches = batches.flat_map(partial(_cut, max(4 * BLOCK_VALUES // width, least)))
    blocks = batches.map(partial(encode, design, fitting))
    return Rows(design, blocks, None, source, metadata).with_spread(design, fitting)


def _count_usable(batch: Batch) -> int:
    kept = usable_rows(batch)[0]
    return batch.n if kept is None else len(kept)


def _check_size(n: int, width: int) -> None:
    """Before any row is spread over the columns, which takes as much memory as the statistics."""
    if n * width > limits.FACTOR_ENTRIES:
        raise BayeslinError(
            f"The statistics of {n:,} rows and {width:,} columns would hold over "
            f"{limits.FACTOR_ENTRIES:,} numbers, which is the limit. Use fewer columns: drop an "
            "interaction, or group rare levels."
        )


def _cut(size: int, batch: Batch) -> Iterator[Batch]:
    for span in spans(batch.n, size):
        yield batch.take(np.arange(span.start, span.stop))


def _array_rows(design: Design, X: Any, metadata: RowMetadata, fitting: bool) -> Rows:
    if metadata.columns:
        raise BayeslinError(
            f"X has no named columns, so there is no column {metadata.columns[0]!r}."
        )
    if is_dask(X):
        partitions = Partitions.of_array(X)
        blocks = partitions.parts(
            partial(partition_blocks, fitting), metadata.shared_out(partitions)
        )
        return Rows(design, blocks)
    whole = whole_block(X, metadata)
    return Rows(design, cut_up(whole, fitting), whole)


def open_rows(
    design: Design, data: Any, metadata: RowMetadata, *, fitting: bool, everything: bool = False
) -> Rows:
    """Rows for a design that is already known. They have a response only if `fitting`."""
    metadata.check_order(data)
    if hasattr(data, "iloc") and data.ndim == 1 and not is_dask(data):
        is_row = any(name in data.index for name, _ in design.requests())
        data = data.to_dict() if is_row else data
    data = _with_fields(data)
    if _is_table(data) and not are_frames(data):
        data = streamed(data)
    has_y = "y" in metadata.arrays or "y" in metadata.named
    if fitting and has_y != (design.formula is None):
        raise BayeslinError(
            "This model was fitted with a formula: pass one table that includes the response."
            if has_y
            else "This model was fitted to arrays: pass both X and y."
        )
    if (
        design.formula is None
        and not isinstance(data, np.ndarray)
        and (_is_table(data) or is_files(data))
    ):
        source = open_source(data, design.slopes)
        # A model of unnamed columns takes a frame's columns by position.
        by_position = design.slopes == _numbered(len(source.names)) and not is_files(data)
        if not by_position or set(source.names) & set(design.slopes) or isinstance(data, Mapping):
            return source_rows(design, source, metadata, fitting, everything)
    if design.formula is None:
        if fitting:
            metadata.recall(design.roles, None)
        X = as_matrix(data, len(design.slopes))
        return _array_rows(design, X, metadata, fitting).with_spread(design, fitting)
    source = open_source(data, [name for name, _ in requests_of(design, fitting)])
    return source_rows(design, source, metadata, fitting, everything)


def _is_table(data: object) -> bool:
    is_one = is_frame(data) and not is_sparse(data)  # SciPy's DOK format is a dict too
    return is_one or are_frames(data)


def _with_fields(X: Any) -> Any:
    """An array with named fields is a table, and so is a list of dicts."""
    X = realised(X)
    return as_frame(X) if isinstance(X, np.ndarray | list | tuple) else X


def _numbered(width: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(width))


def matrix_rows(X: Any, metadata: RowMetadata, intercept: bool, spread: str | None = None) -> Rows:
    """Rows and a new design from `X, y`."""
    metadata.check_order(X := _with_fields(X))
    if isinstance(X, NamedMatrix):
        rows = _array_rows(ArrayDesign(X.names, intercept), X.values, metadata, fitting=True)
    elif _is_table(X):
        source = open_source(X, ())
        metadata.locate(source)
        design = ArrayDesign(
            tuple(n for n in source.names if n not in metadata.columns), intercept, metadata.roles
        )
        rows = source_rows(design, source, metadata, fitting=True)
    else:
        X = as_matrix(X)
        rows = _array_rows(ArrayDesign(_numbered(X.shape[1]), intercept), X, metadata, fitting=True)
    if intercept and INTERCEPT in rows.design.slopes:
        raise BayeslinError("X has a column named 'Intercept'. Pass intercept=False, or rename it.")
    if not rows.design.names:
        raise BayeslinError("There is nothing to fit: X has no columns, and there is no intercept.")
    if spread is not None and isinstance(rows.design, ArrayDesign):
        return rows.with_spread(learn_array_spread(spread, rows.design, rows.blocks), fitting=True)
    return rows
