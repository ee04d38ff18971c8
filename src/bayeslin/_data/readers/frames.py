"""Tables in memory: dicts of columns, pandas, and whatever speaks the Arrow stream protocol."""

import numbers
import re
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import spans
from bayeslin._data.checks.alignment import check_alignment
from bayeslin._data.checks.totals import MOST_ROWS, WORDS, check_totals
from bayeslin._data.table import Piece, Table

_CHUNK_ROWS = 65_536
_LONG, _NARROW = 12, 16  # chunks, and columns
_LAST_ROWS = 5  # of a pandas frame, which are searched for a total
_STREAMED: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


class ModelRows(dict[str, Any]):
    """Columns made from a model's own values, whose times are therefore in UTC already."""


def is_pandas_frame(data: object) -> bool:
    """Or a Dask frame, which mimics one."""
    return hasattr(data, "iloc") and hasattr(data, "columns") and data.ndim == 2  # type: ignore[attr-defined]


def is_frame(data: object) -> bool:
    has_columns = not hasattr(data, "shape") or len(data.shape) == 2  # a series streams too
    is_stream = hasattr(data, "__arrow_c_stream__") and has_columns
    return isinstance(data, Mapping) or is_pandas_frame(data) or is_stream


def as_frame(data: Any) -> Any:
    """A named series, a list of dicts or an array with named fields, as a table. Else, as it is."""
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return _columns_of(data)
    if fields := getattr(data.dtype, "names", None) if isinstance(data, np.ndarray) else None:
        return {name: data[name] for name in fields}
    if len(getattr(data, "shape", ())) == 1 and isinstance(getattr(data, "name", None), str):
        return data.to_frame() if hasattr(data, "iloc") else {data.name: data}
    return data


def _columns_of(rows: Sequence[Any]) -> dict[Any, list[Any]]:
    """A key that a row lacks is a missing value."""
    for i, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise BayeslinError(f"Row {i + 1} of the data is {type(row).__name__}, and not a dict.")
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def streamed(data: Any) -> Any:
    """An Arrow stream as a table. One that can be read only once is kept as long as it lives."""
    if isinstance(data, Mapping) or is_pandas_frame(data) or hasattr(data, "get_columns"):
        return data
    import pyarrow as pa

    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(data) if isinstance(data, pa.RecordBatch) else data
    earlier = None
    with suppress(TypeError):  # it cannot be referred to weakly
        earlier = _STREAMED.get(data)
    if earlier is not None:
        return earlier
    table = pa.table(data)
    if isinstance(data, pa.RecordBatchReader) or _is_spent(data):
        with suppress(TypeError):
            _STREAMED[data] = table
    return table


def _is_spent(stream: Any) -> bool:
    import pyarrow as pa

    try:
        return not any(batch.num_rows for batch in pa.RecordBatchReader.from_stream(stream))
    except Exception:  # each producer has its own way to say so
        return True


def pandas_types(schema: Any) -> dict[str, str]:
    """The types that columns had in pandas, if that is where they came from."""
    return {
        c.get("field_name") or c["name"]: "category"
        if c["pandas_type"] == "categorical"
        else str(c["numpy_type"])
        for c in (schema.pandas_metadata or {}).get("columns", ())
    }


def index_columns(schema: Any) -> list[str]:
    """The columns that were the index in pandas."""
    stored = (schema.pandas_metadata or {}).get("index_columns", ())
    return [name for name in stored if isinstance(name, str)]


def index_ranges(schema: Any, n_rows: int) -> dict[str, range]:
    """A named index that counts in even steps, such as years, of which pandas stores only the ends.

    It is lost if rows have been added or removed since.
    """
    ranges = {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and isinstance(index["name"], str)
    }
    return {
        name: values
        for name, values in ranges.items()
        if name not in schema.names and len(values) == n_rows
    }


def chosen_orders(schema: Any, names: Sequence[str]) -> set[int]:
    """The columns that were categories of text in pandas, factors in R, or Enums in Polars."""
    import pyarrow as pa

    types = pandas_types(schema)
    is_from_r = b"r" in (schema.metadata or {})
    listed = {field.name: field for field in schema if pa.types.is_dictionary(field.type)}
    return {
        i
        for i, name in enumerate(names)
        if name in listed
        and (is_from_r or types.get(name) == "category" or "ENUM" in str(listed[name].metadata))
    }


def _place(label: str, start: int, row: int) -> str:
    return f"Row {start + row + 1} of {label}"


@dataclass(frozen=True)
class _IndexLevel:
    """A level of a pandas index, which becomes a column only if it is asked for."""

    index: Any
    name: str


class Frame(Table):
    """Only the columns that are asked for are ever converted."""

    def __init__(self, data: Any, label: str = "the data") -> None:
        self.label = label
        self._loaded: dict[int, Any] = {}
        self.pandas_categories: set[int] = set()
        self.untyped: set[int] = set()
        if isinstance(data, Mapping):
            names = list(data)
            self._columns = [_sized(column) for column in data.values()]
            self.n = _common_length(dict(zip(names, self._columns, strict=True)))
            self.is_utc = isinstance(data, ModelRows)
            check_alignment({f"column {name!r}": column for name, column in data.items()})
        elif is_pandas_frame(data):
            names = list(data.columns)
            self._columns = [column for _, column in data.items()]
            self.n = len(data)
            if self.n > 2 and names:
                _check_last_rows(self._columns[0], label)
            self.index_names = [
                n for n in data.index.names if isinstance(n, str) and n not in names
            ]
            names += self.index_names
            self._columns += [_IndexLevel(data.index, name) for name in self.index_names]
        elif hasattr(data, "get_columns"):  # Polars: some of its types have no Arrow form
            names = data.columns
            self._columns = data.get_columns()
            self.n = len(data)
        else:
            table = streamed(data)
            self.pandas_categories = chosen_orders(table.schema, table.column_names)
            names = table.column_names
            self._columns = table.columns
            self.n = table.num_rows
            ranges = index_ranges(table.schema, self.n)
            self.index_names = [*index_columns(table.schema), *ranges]
            names += ranges
            self._columns += ranges.values()
        self.names = [str(name) for name in names]

    def _column(self, position: int) -> Any:
        if position not in self._loaded:
            column = self._columns[position]
            if isinstance(column, _IndexLevel):
                column = column.index.get_level_values(column.name).to_series()
            if hasattr(getattr(column, "dtype", None), "ordered"):
                self.pandas_categories.add(position)
            stored = _stored(column, self.n, self.names[position])
            if isinstance(stored, list):
                stored = self._as_text(stored, position)
            self._loaded[position] = stored
        return self._loaded[position]

    def _as_text(self, values: list[Any], position: int) -> Any:
        """Values that have no one type in Arrow get the same reading and errors as a file's."""
        import pyarrow as pa

        texts = [_text(value) for value in values]
        present = (value for value, text in zip(values, texts, strict=True) if text is not None)
        if all(isinstance(value, numbers.Number) for value in present):
            self.untyped.add(position)  # so whole ones are numbers too, and not codes
        return pa.array(texts, pa.string())

    def chunks(self, positions: Collection[int]) -> Iterable[slice]:
        for position in positions:  # now, so that the threads that load chunks do not each convert
            self._column(position)
        # Each chunk's levels must be merged with the others', so long narrow tables take more rows.
        is_long = self.n >= _LONG * _CHUNK_ROWS and len(positions) <= _NARROW
        return spans(self.n, 2 * _CHUNK_ROWS if is_long else _CHUNK_ROWS)

    def load(
        self, chunk: slice, positions: Collection[int], numeric: Collection[int] = ()
    ) -> Piece:
        columns = {position: contiguous(self._column(position)[chunk]) for position in positions}
        return Piece(chunk.stop - chunk.start, columns, partial(_place, self.label, chunk.start))


def _check_last_rows(first: Any, label: str) -> None:
    """`pivot_table` and `df.loc["Total"] = ...` put a total in the index or the first column."""
    for values in first.index, first.array:
        if values.dtype.kind in "OU":
            words = [cell for cell in values[-_LAST_ROWS:] if isinstance(cell, str)]
            if re.search(WORDS, " ".join(words).lower()):
                check_totals(([str(cell)] for cell in values[-MOST_ROWS:]), label, words[-1:])


def _sized(column: Any) -> Any:
    """Whatever only NumPy knows how to read, as an array."""
    is_odd = isinstance(column, np.matrix) or (
        hasattr(column, "__array__") and not hasattr(column, "__len__")
    )
    return np.asarray(column) if is_odd else column


def contiguous(column: Any) -> Any:
    return column.combine_chunks() if hasattr(column, "combine_chunks") else column


def _is_single(column: Any) -> bool:
    return (
        isinstance(column, str) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0
    )


def _common_length(columns: Mapping[Any, Any]) -> int:
    """A single value stands for a whole column, so a dict of single values is one row."""
    lengths = {len(column): name for name, column in columns.items() if not _is_single(column)}
    if len(lengths) > 1:
        described = ", ".join(f"{name!r} has {n}" for n, name in lengths.items())
        raise BayeslinError(f"The columns differ in length: {described}.")
    return next(iter(lengths), 1)


def _stored(column: Any, n: int, name: str) -> Any:
    """Plain numbers stay in NumPy, which keeps small updates quick. The rest goes to Arrow.

    Mixed types, fractions and integers of over 64 bits come back as a list.
    """
    if isinstance(column, Mapping | Set | Iterator):
        raise BayeslinError(
            f"Column {name!r} is a {type(column).__name__}, and must be a list or an array. "
            "From a pandas frame, pass the frame itself, or use to_dict('list')."
        )
    if hasattr(column, "sparse") or hasattr(column, "sp_values"):
        column = np.asarray(column)
    if _is_single(column):
        column = [column.item() if isinstance(column, np.ndarray) else column] * n
    if isinstance(column, list | tuple | range):
        is_plain = all(isinstance(value, int | float | np.number) for value in column)
        column = np.array(column) if is_plain else list(column)
    if isinstance(getattr(column, "dtype", None), np.dtype):
        if column.ndim == 2 and column.shape[1] == 1:
            column = np.asanyarray(column)[:, 0]
        if column.ndim != 1 or column.dtype.kind == "c":
            raise BayeslinError(f"Column {name!r} must hold one real value for each row.")
        if column.dtype.kind in "biuf" and not np.ma.isMaskedArray(column):
            is_odd = not column.dtype.isnative or column.dtype.itemsize > 8
            return np.asarray(column, float if is_odd else None)
        if column.dtype.kind in "mM" and isinstance(column, np.ndarray):
            column = column.astype(f"{column.dtype.kind}8[us]")  # Arrow lacks days and months
    import pyarrow as pa

    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if hasattr(getattr(getattr(column, "dtype", None), "categories", None), "left"):
        column = column.map(str, na_action="ignore")  # the intervals of pandas.cut
    with suppress(pa.ArrowException, TypeError, OverflowError):
        if (kind := type(getattr(column, "dtype", None)).__name__) in ("Categorical", "Enum"):
            encoded = column.to_arrow()  # older Polars cannot stream these, and marks no order
            return pa.DictionaryArray.from_arrays(
                encoded.indices, encoded.dictionary, ordered=kind == "Enum"
            )
        if hasattr(column, "__arrow_c_stream__") and not hasattr(column, "iloc"):
            return pa.chunked_array(column)
        values = pa.array(column, from_pandas=True)
        is_typed = getattr(column, "dtype", np.dtype(object)) != np.dtype(object)
        if is_typed or not pa.types.is_temporal(values.type) or _are_alike(column):
            return values
    return list(column)


def _are_alike(times: Iterable[Any]) -> bool:
    """Arrow gives all times the type of the first, and may lose hours or a zone in doing so."""
    import pandas as pd

    kinds = {
        (
            hasattr(time, "hour"),
            getattr(time, "tzinfo", None) is None,
            isinstance(time, int | float),
        )
        for time in times
        if not pd.isna(time)
    }
    return len(kinds) < 2


def _text(value: Any) -> str | None:
    import pandas as pd

    if pd.isna(value) is True:
        return None
    is_fraction = isinstance(value, numbers.Rational) and not isinstance(value, numbers.Integral)
    return str(float(value) if is_fraction else value)
