"""Tables in memory: dicts of columns, pandas, and whatever speaks the Arrow stream protocol."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import spans
from bayeslin._data.table import Piece, Table

_CHUNK_ROWS = 65_536


def is_pandas_frame(data: object) -> bool:
    """Or a Dask frame, which mimics one."""
    return hasattr(data, "iloc") and hasattr(data, "columns") and data.ndim == 2  # type: ignore[attr-defined]


def is_frame(data: object) -> bool:
    has_columns = not hasattr(data, "shape") or len(data.shape) == 2  # a series streams too
    is_stream = hasattr(data, "__arrow_c_stream__") and has_columns
    return isinstance(data, Mapping) or is_pandas_frame(data) or is_stream


def _place(label: str, start: int, row: int) -> str:
    return f"Row {start + row + 1} of {label}"


class Frame(Table):
    """Only the columns that are asked for are ever converted."""

    def __init__(self, data: Any, label: str = "the data") -> None:
        self.label = label
        self._loaded: dict[int, Any] = {}
        if isinstance(data, Mapping):
            names, self._columns = list(data), list(data.values())
            self.n = _common_length(data)
        elif is_pandas_frame(data):
            names, self._columns = list(data.columns), [column for _, column in data.items()]
            self.n = len(data)
        elif hasattr(data, "get_columns"):  # Polars: some of its types have no Arrow form
            names, self._columns, self.n = data.columns, data.get_columns(), len(data)
        else:
            import pyarrow as pa

            table = pa.table(data)
            names, self._columns, self.n = table.column_names, table.columns, table.num_rows
        self.names = [str(name) for name in names]

    def _column(self, position: int) -> Any:
        if position not in self._loaded:
            self._loaded[position] = _stored(self._columns[position], self.n, self.names[position])
        return self._loaded[position]

    def chunks(self, positions: Collection[int]) -> Iterable[slice]:
        for position in positions:  # now, so that the threads that load chunks do not each convert
            self._column(position)
        return spans(self.n, _CHUNK_ROWS)

    def load(
        self, chunk: slice, positions: Collection[int], numeric: Collection[int] = ()
    ) -> Piece:
        columns = {position: contiguous(self._column(position)[chunk]) for position in positions}
        return Piece(chunk.stop - chunk.start, columns, partial(_place, self.label, chunk.start))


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
    """Plain numbers stay in NumPy, which keeps small updates quick. The rest goes to Arrow."""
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
        column = column.astype(float) if is_plain and column.dtype == object else column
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
    try:
        if hasattr(column, "__arrow_c_stream__") and not hasattr(column, "iloc"):
            return pa.chunked_array(column)
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        import pandas as pd

        # Mixed types: as text, they get the same reading and the same errors as a file.
        return pa.array([None if pd.isna(value) is True else str(value) for value in column])
