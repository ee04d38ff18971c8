"""A stored column of any type → the numbers or labels that a formula asked for."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.values import Array
from bayeslin._data.batch import Kind, Labels, UnreadableCell, label
from bayeslin._data.parsing.dates import days, parse_dates
from bayeslin._data.parsing.kinds import FLAGS, is_text, tidy
from bayeslin._data.parsing.notation import date_order, decimal_mark
from bayeslin._data.parsing.numbers import parse_numbers
from bayeslin._data.table import Table


def convert(
    values: Any, kind: Kind, table: Table, position: int, numeric: Collection[int]
) -> Array | Labels:
    """`numeric` are the columns that are read as numbers along with this one."""
    if isinstance(values, np.ndarray):
        values = pa.array(values, from_pandas=True)
    if kind == "label":
        return _labels(values, table)
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if is_text(values):
        cells = tidy(values)
        if kind == "date":
            return parse_dates(cells, lambda: date_order(table, position))
        values = _flags(cells) if kind == "flag" else _numbers(cells, table, position, numeric)
    elif kind == "date" and is_date(values):
        return days(values)
    elif kind == "date" or is_date(values):
        if (row := pc.index(pc.is_valid(values), True).as_py()) >= 0:
            raise UnreadableCell(row, values[row].as_py(), f"is not a {kind}.")
        return np.full(len(values), np.nan)
    if pa.types.is_duration(values.type):
        return days(values)
    try:
        numbers: Array = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise UnreadableCell(0, values[0].as_py(), "is not a number.") from None
    return numbers


def is_date(values: Any) -> bool:
    return bool(pa.types.is_date(values.type) or pa.types.is_timestamp(values.type))


def _labels(values: Any, table: Table) -> Labels:
    ordered = pa.types.is_dictionary(values.type)
    try:
        encoded = values if ordered else values.dictionary_encode()
    except pa.ArrowNotImplementedError:
        raise UnreadableCell(0, values[0].as_py(), "cannot be used as a category.") from None
    levels: dict[str, int] = {}
    codes = []
    words = encoded.dictionary
    if table.is_text:  # in a frame, "NA" was written on purpose
        words = tidy(words)
    for value in words.to_numpy(False) if pa.types.is_floating(words.type) else words.to_pylist():
        text = "" if value is None or value != value else label(value)
        codes.append(levels.setdefault(text, len(levels)) if text else -1)
    stored = encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return Labels(np.array([*codes, -1])[stored], list(levels), ordered)


def _flags(cells: Any) -> Any:
    words = {**FLAGS, "1": 1.0, "0": 0.0}
    found = pc.index_in(pc.utf8_lower(cells), pa.array(words))
    if (row := pc.index(pc.and_(pc.is_null(found), pc.is_valid(cells)), True).as_py()) >= 0:
        raise UnreadableCell(
            row,
            cells[row].as_py(),
            "is not yes, no, true or false. If it is a category too, write C({column}).",
        )
    return pa.array(words.values()).take(found)


def _numbers(cells: Any, table: Table, position: int, numeric: Collection[int]) -> Any:
    def holds(pattern: str) -> Any:
        return pc.match_substring_regex(cells, pattern)

    known = table.decimal or table.decimals.get(position)
    with suppress(pa.ArrowInvalid):
        if known == "." or table.stores_numbers or (known is None and table.plain_is_point):
            return cells.cast(pa.float64())
    if not table.stores_numbers:
        return parse_numbers(
            cells, decimal_mark(table, position, numeric) if holds("[.,]").true_count else "."
        )
    # Only a cell with a comma in it was typed as text, and has a notation to be found.
    is_typed = holds(",")
    mark = decimal_mark(table, position, numeric) if is_typed.true_count else "."
    typed, stored = pc.if_else(is_typed, cells, None), pc.if_else(is_typed, None, cells)
    return pc.coalesce(parse_numbers(stored, "."), parse_numbers(typed, mark))
