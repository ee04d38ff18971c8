"""Parquet files, a batch of rows at a time."""

import copy
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from bayeslin._base.errors import BayeslinError
from bayeslin._data.table import Piece, Table

_CHUNK_VALUES = 1 << 20
_SHARE_ROWS = 500_000


class Parquet(Table):
    is_file = True

    def __init__(self, path: str, label: str) -> None:
        self.path, self.label = path, label
        with self._file() as file:
            schema, layout = file.schema_arrow, file.metadata
            self._sizes = [layout.row_group(i).num_rows for i in range(layout.num_row_groups)]
        # pandas stores an unnamed index as a column.
        self._stored = [name for name in schema.names if not name.startswith("__index_level_")]
        self.names = [name.strip() for name in self._stored]
        self._groups = range(len(self._sizes))

    @contextmanager
    def _file(self) -> Iterator[Any]:
        try:
            with pyarrow.parquet.ParquetFile(
                self.path, pre_buffer=False, buffer_size=1 << 18
            ) as file:
                yield file
        except (OSError, pa.ArrowException) as error:
            raise BayeslinError(f"Cannot read {self.label} as Parquet: {error}") from error

    def chunks(self, positions: Collection[int]) -> Iterator[tuple[int, Any]]:
        columns = [self._stored[i] for i in positions] or self._stored[:1]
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
        columns = {i: table[self._stored[i]].combine_chunks() for i in positions}
        return Piece(table.num_rows, columns, partial(self._place, start))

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
