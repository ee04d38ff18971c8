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
            yield tidy(values)


def _marked_cells(table: Table, position: int) -> Iterator[str]:
    for cells in _column(table, position):
        marked = pc.match_substring_regex(cells, "," if table.stores_numbers else "[.,]")
        yield from cells.filter(marked).unique().to_pylist()


def decimal_mark(table: Table, position: int, numeric: Collection[int]) -> str | None:
    """From the column's first value that reads only one way; else from the other `numeric`."""
    if table.decimal:
        return table.decimal
    for column in position, *numeric:
        if column not in table.decimals:
            table.decimals[column] = find_decimal(_marked_cells(table, column))
        if table.decimals[column]:
            return table.decimals[column]
    return None


def date_order(table: Table, position: int) -> str | None:
    """One order holds for a whole table."""
    table.date_order = table.date_order or find_date_order(_column(table, position))
    return table.date_order
