"""A table's chunk → a batch, with each column read as the kind that was asked for."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._data.batch import Batch, Request, UnreadableCell
from bayeslin._data.table import Piece, Table


def read_batch(
    table: Table, chunk: Any, requests: Sequence[Request], everything: bool = False
) -> Batch:
    positions = table.needs(requests, everything)
    numeric = [table.position(name) for name, kind in requests if kind == "number"]
    as_text = {table.position(name) for name, kind in requests if kind != "number"}
    piece = table.load(chunk, positions, () if everything else set(numeric) - as_text)
    columns = {request: _column(table, piece, request, numeric) for request in requests}
    original = None
    if everything:
        import pyarrow as pa

        original = pa.table([piece.columns[i] for i in positions], names=table.names)
    return Batch(piece.n, columns, piece.place, original)


def _column(table: Table, piece: Piece, request: Request, numeric: Collection[int]) -> Any:
    name, kind = request
    position = table.position(name)
    values = piece.columns[position]
    if kind in ("number", "flag") and isinstance(values, np.ndarray):
        return values.astype(float, copy=False)
    from bayeslin._data.parsing.convert import convert

    try:
        if kind == "group":
            from bayeslin._data.group_labels import read_labels

            return read_labels(values, table.is_text)
        return convert(values, kind, table, position, numeric)
    except UnreadableCell as cell:
        problem = cell.problem.replace("{column}", backticked(name))
        raise BayeslinError(
            f"{piece.place(cell.row)}, column {name!r}: {cell.value!r} {problem}"
        ) from None
