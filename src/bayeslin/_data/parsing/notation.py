"""How a column writes its numbers and dates. Only columns read as numbers give evidence."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow.compute as pc

from bayeslin._data.parsing.dates import find_date_order
from bayeslin._data.parsing.kinds import is_text, tidy
from bayeslin._data.parsing.numbers import find_decimal
from bayeslin._data.table import Table


def _column(table: Table, position: int) -> Iterator[Any]:
    for chunk in table.chunks([position]):
        values = table.load(chunk, [position]).columns[position]
        if is_text(values):
            yield tidy(values, table.missing_words)


def marked_cells(table: Table, position: int) -> Iterator[str]:
    for cells in _column(table, position):
        marked = pc.match_substring_regex(cells, "," if table.stores_numbers else "[.,]")
        yield from cells.filter(marked).unique().to_pylist()


def own_mark(table: Table, position: int) -> str | None:
    """From the column's first value that reads only one way."""
    if position not in table.decimals:
        table.decimals[position] = find_decimal(marked_cells(table, position))
    return table.decimals[position]


def decimal_mark(table: Table, position: int, numeric: Collection[int]) -> str | None:
    """The one given, or the column's own, or that of the other `numeric`."""
    marks = (own_mark(table, column) for column in (position, *numeric))
    if table.decimal == "," and table.plain_is_point and not table.stores_numbers:
        return next(marks) or ","  # between commas, a column of 1.25 may stand beside "1,25"
    return table.decimal or next(filter(None, marks), None)


def date_order(table: Table, position: int) -> str | None:
    """One order holds for a whole table."""
    table.date_order = table.date_order or find_date_order(_column(table, position))
    return table.date_order
