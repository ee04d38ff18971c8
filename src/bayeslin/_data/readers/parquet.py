"""Parquet files, a batch of rows at a time."""

import copy
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bayeslin._base.errors import BayeslinError
from bayeslin._data.readers.frames import chosen_orders, index_columns, index_ranges, pandas_types
from bayeslin._data.table import Piece, Table
from bayeslin._data.typed import let_arrow_use_pandas

_CHUNK_VALUES = 1 << 20
_SHARE_ROWS = 500_000
_PANDAS_TEXT = ("object", "str", "string")


class Parquet(Table):
    is_file = True
    _has_periods = False

    def __init__(self, path: str, label: str, constants: Mapping[str, str | None]) -> None:
        """`constants` are further columns, from the names of the file's folders."""
        self.path, self.label = path, label
        with self._file() as file:
            schema, layout = file.schema_arrow, file.metadata
            self._sizes = [layout.row_group(i).num_rows for i in range(layout.num_row_groups)]
        # pandas stores an unnamed index as a column.
        self._stored = [name for name in schema.names if not name.startswith("__index_level_")]
        self.names = [name.strip() for name in self._stored]
        self.index_names = [name.strip() for name in index_columns(schema)]
        self._constants = [value for name, value in constants.items() if name not in self.names]
        self.names += [name for name in constants if name not in self.names]
        self._groups = range(len(self._sizes))
        types = pandas_types(schema)
        written = [
            types.get(name, "") for name in (*self._stored, *self.names[len(self._stored) :])
        ]
        # Parquet itself keeps only categories of text, and a folder's name has no type at all.
        self._categories = {i for i, kind in enumerate(written) if kind == "category"}
        self._has_periods = any(kind.startswith("period") for kind in written)
        self.pandas_categories = chosen_orders(schema, self._stored)
        self.untyped = [
            i for i in range(len(self._stored), len(written)) if written[i] not in _PANDAS_TEXT
        ]
        self._ranges: dict[int, range] = {}
        for name, values in index_ranges(schema, sum(self._sizes)).items():
            if name not in self.names:
                self._ranges[len(self.names)] = values
                self.names.append(name)
                self.index_names.append(name)

    @contextmanager
    def _file(self) -> Iterator[Any]:
        if self._has_periods:
            let_arrow_use_pandas()
        try:
            with pyarrow.parquet.ParquetFile(
                self.path, pre_buffer=False, buffer_size=1 << 18
            ) as file:
                yield file
        except (OSError, pa.ArrowException) as error:
            raise BayeslinError(f"Cannot read {self.label} as Parquet: {error}") from error

    def chunks(self, positions: Collection[int]) -> Iterator[tuple[int, Any]]:
        columns = [self._stored[i] for i in positions if i < len(self._stored)] or self._stored[:1]
        start = sum(self._sizes[: self._groups.start])
        size = min(65_536, max(1024, _CHUNK_VALUES // len(columns)))
        with self._file() as file:
            if not any(self._sizes[group] for group in self._groups):
                yield start, file.schema_arrow.empty_table().select(columns)
            for group in self._groups:
                for batch in file.iter_batches(size, [group], columns):
                    yield start, pa.table(batch)
                    start += batch.num_rows

    def load(
        self, chunk: tuple[int, Any], positions: Collection[int], numeric: Collection[int] = ()
    ) -> Piece:
        start, table = chunk
        columns = {i: self._column(table, start, i) for i in positions}
        return Piece(table.num_rows, columns, partial(self._place, start))

    def _column(self, table: Any, start: int, position: int) -> Any:
        if position in self._ranges:
            index = self._ranges[position]
            return pa.array(index.start + index.step * np.arange(start, start + table.num_rows))
        if position < len(self._stored):
            values = table[self._stored[position]].combine_chunks()
        else:
            constant = self._constants[position - len(self._stored)]
            values = pa.repeat(pa.scalar(constant, pa.string()), table.num_rows)
        if position in self._categories and not pa.types.is_dictionary(values.type):
            with suppress(pa.ArrowNotImplementedError):
                return values.dictionary_encode()
        return values

    def _place(self, start: int, row: int) -> str:
        return f"{self.label}, row {start + row + 1}"

    def fraction(self, chunk: tuple[int, Any]) -> float:
        return chunk[0] / max(1, sum(self._sizes))

    def shares(self) -> list[Table]:
        step = max(1, _SHARE_ROWS // max([1, *self._sizes]))
        shares: list[Table] = []
        for first in self._groups[::step]:
            share = copy.copy(self)
            share._groups = self._groups[first : first + step]
            shares.append(share)
        return shares or [self]
