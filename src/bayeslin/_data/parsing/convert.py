"""A stored column of any type → the numbers that a formula asked for."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.errors import warn
from bayeslin._base.values import Array
from bayeslin._data.batch import Kind, UnreadableCell
from bayeslin._data.parsing.dates import parse_dates
from bayeslin._data.parsing.kinds import FLAGS, is_text, tidy
from bayeslin._data.parsing.notation import date_order, decimal_mark
from bayeslin._data.parsing.numbers import parse_numbers
from bayeslin._data.table import Table
from bayeslin._data.typed import days, is_date, is_period, is_span


def convert(
    values: Any, kind: Kind, table: Table, position: int, numeric: Collection[int]
) -> tuple[Array, set[bool]]:
    """The numbers, and whether any times have zones. `numeric` are read along with this column."""
    if isinstance(values, np.ndarray):
        values = pa.array(values, from_pandas=True)
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if is_text(values) and kind == "number" and not table.missing:  # most need no tidying
        plain = _plain(values, table, position)
        values = values if plain is None else plain
    if is_text(values):
        cells = tidy(values, table.missing_numbers)
        if kind == "date":
            return parse_dates(cells, cache(lambda: date_order(table, position)))
        values = _flags(cells) if kind == "flag" else _numbers(cells, table, position, numeric)
    elif kind == "date" and is_date(values):
        return days(values), {getattr(values.type, "tz", None) is not None}
    elif kind == "number" and is_period(values):
        warn(
            f"Column {table.names[position]!r} holds periods where a number is needed, so it is "
            "read as a count of them since 1970. Convert it, or fit it in a formula, as a date."
        )
    elif kind == "date" or is_date(values):
        if (row := pc.index(pc.is_valid(values), True).as_py()) >= 0:
            raise UnreadableCell(row, values[row].as_py(), f"is not a {kind}.")
        return np.full(len(values), np.nan), set()
    if is_span(values):
        return days(values), set()
    try:
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), set()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise UnreadableCell(0, values[0].as_py(), "is not a number.") from None


def _flags(cells: Any) -> Any:
    words = {**FLAGS, "1": 1.0, "0": 0.0}
    found = pc.index_in(pc.utf8_lower(cells), pa.array(words))
    if (row := pc.index(pc.and_(pc.is_null(found), pc.is_valid(cells)), True).as_py()) >= 0:
        raise UnreadableCell(
            row,
            cells[row].as_py(),
            "is not yes, no, true or false. {missing} If it is a category too, write C({column}).",
        )
    return pa.array(words.values()).take(found)


def _plain(cells: Any, table: Table, position: int) -> Any:
    """The numbers, if they are written as Arrow reads them, with a point; or None."""
    known = table.decimal or table.decimals.get(position)
    if known == "." or table.stores_numbers or (known is None and table.plain_is_point):
        with suppress(pa.ArrowInvalid):
            numbers = cells.cast(pa.float64())
            table.read_plainly.add(position)
            return numbers
    return None


def _numbers(cells: Any, table: Table, position: int, numeric: Collection[int]) -> Any:
    def holds(pattern: str) -> Any:
        return pc.match_substring_regex(cells, pattern)

    if (numbers := _plain(cells, table, position)) is not None:
        return numbers
    if not table.stores_numbers:
        return parse_numbers(
            cells, decimal_mark(table, position, numeric) if holds("[.,]").true_count else "."
        )
    # Only a cell with a comma in it was typed as text, and has a notation to be found.
    is_typed = holds(",")
    mark = decimal_mark(table, position, numeric) if is_typed.true_count else "."
    typed, stored = pc.if_else(is_typed, cells, None), pc.if_else(is_typed, None, cells)
    return pc.coalesce(parse_numbers(stored, "."), parse_numbers(typed, mark))
