"""A table's chunk → a batch, with each column read as the kind that was asked for."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._base.values import Array
from bayeslin._data.batch import Batch, KeptWords, Request, UnreadableCell, UnreadableValue
from bayeslin._data.candidates import read_candidates
from bayeslin._data.table import Piece, Table, missing_option


def read_batch(
    table: Table,
    chunk: Any,
    requests: Sequence[Request],
    everything: bool = False,
    kept_words: KeptWords | None = None,
) -> Batch:
    positions = table.needs(requests, everything)
    numeric = [table.position(name) for name, kind in requests if kind == "number"]
    as_text = {table.position(name) for name, kind in requests if kind != "number"}
    sided = {table.position(name) for name, kind in requests if kind == "side"}
    piece = _load(table, chunk, positions, () if everything else set(numeric) - as_text)
    zones: set[tuple[str, bool]] = set()
    columns = {
        request: _column(table, piece, request, numeric, sided, zones, kept_words or {})
        for request in requests
    }
    if not table.decimal and "," in table.decimals.copy().values():
        _check_commas(table, frozenset(numeric))
    original = None
    if everything:
        import pyarrow as pa

        original = pa.table([piece.columns[i] for i in positions], names=table.names)
    known = frozenset(() if table.is_utc else zones)
    candidates = partial(read_candidates, table, piece) if table.candidates else dict
    batch = Batch(piece.n, columns, piece.place, original, known, candidates)
    if zoned := {name: piece.columns[table.position(name)] for name, is_zoned in zones if is_zoned}:
        return replace(batch, utc_offsets=partial(_utc_offsets, zoned))
    return batch


def _utc_offsets(zoned: dict[str, Any], name: str) -> Array | float:
    from bayeslin._data.parsing.dates import utc_offsets

    return utc_offsets(zoned[name]) if name in zoned else 0.0


def _load(table: Table, chunk: Any, positions: Collection[int], numeric: Collection[int]) -> Piece:
    if table.candidates:
        with suppress(BayeslinError):  # a fault in the columns that were asked for comes again
            return table.load(chunk, sorted({*positions, *table.candidates}), numeric)
    return table.load(chunk, positions, numeric)


def _column(
    table: Table,
    piece: Piece,
    request: Request,
    numeric: Collection[int],
    sided: Collection[int],
    zones: set[tuple[str, bool]],
    kept_words: KeptWords,
) -> Any:
    """A date column adds to `zones`."""
    name, kind = request
    position = table.position(name)
    values = piece.columns[position]
    if kind in ("number", "flag") and isinstance(values, np.ndarray):
        return values.astype(float, copy=False)
    if kind == "side" and isinstance(values, np.ndarray):
        return np.zeros(piece.n)
    from bayeslin._data.labelling import read_category, read_grouping
    from bayeslin._data.parsing.convert import convert
    from bayeslin._data.parsing.sides import read_sides, without_sides

    try:
        if kind == "label":
            return read_category(values, table, position, kept_words.get(name, ()))
        if kind == "group":
            return read_grouping(values, table, position, kept_words.get(name, ()))
        values = piece.numbers.get(position, values)
        if kind == "side":
            return read_sides(values)
        if position in sided:
            values = without_sides(values)
        numbers, found = convert(values, kind, table, position, numeric)
    except UnreadableCell as cell:
        way = "use None"
        if table.is_file:
            way = f"leave it empty, or say {missing_option(*table.named_missing, cell.value)}"
        remedy = f"If it stands for a missing value, {way}."
        problem = cell.problem.replace("{missing}", remedy).replace("{column}", backticked(name))
        raise UnreadableValue(
            f"{piece.place(cell.row)}, column {name!r}: {cell.value!r} {problem}"
        ) from None
    if found and not np.isnan(numbers).all():
        zones.update((name, is_zoned) for is_zoned in found)
    for word in table.missing or () if kind == "number" else ():
        with suppress(ValueError):  # -999 stands for -999.0 too, and for a typed number
            numbers = np.where(numbers == float(word), np.nan, numbers)
    return numbers


def _check_commas(table: Table, numeric: frozenset[int]) -> None:
    from bayeslin._data.checks.marks import check_commas

    # What is known of the columns grows as rows are read, and each such state is checked once.
    state = len(table.decimals), len(table.read_plainly), numeric
    if state not in table.checked_states:
        for position in sorted(numeric):
            if table.decimals.get(position) == ",":
                check_commas(table, position, sorted(numeric))
        table.checked_states.add(state)
