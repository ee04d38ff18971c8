"""Commas that were taken for decimal marks, where the rest of the table speaks against it."""

import re
from collections.abc import Collection

from bayeslin._base.errors import BayeslinError, backticked, warn
from bayeslin._data.parsing.notation import marked_cells, own_mark
from bayeslin._data.table import Table

_PAIR = re.compile(r"(\d\d?),([1-9]\d?)")  # as a survey writes two ticked boxes
_REMEDY = "--decimal , (in Python, bl.Files(path, decimal=','))"


def check_commas(table: Table, comma: int, numeric: Collection[int]) -> None:
    """For a column whose own values show a decimal comma. `numeric` are read along with it."""
    name = table.names[comma]
    for other in () if table.stores_numbers else numeric:
        is_thousands = (
            other in table.read_plainly
            if table.decimals.get(other)
            else table.plain_is_point and not own_mark(table, other)
        )
        if is_thousands and table.decimals[other] != ".":
            for cell in marked_cells(table, other):
                if "." in cell:
                    raise BayeslinError(
                        f"{table.label}, column {table.names[other]!r}: {cell!r} is ambiguous, "
                        f"since {name!r} has decimal commas. If its point separates thousands, "
                        f"say {_REMEDY}. Otherwise, write every number with one mark."
                    )
    points = [i for i in numeric if table.decimals.get(i) == "." and not table.stores_numbers]
    if not points and not table.plain_is_point:
        return
    pairs = {}
    for cell in marked_cells(table, comma):
        if not (pair := _PAIR.fullmatch(cell)):
            return
        pairs[cell] = int(pair[1]) < int(pair[2])
    meaning = f"a decimal or a list. If it is a category, write C({backticked(name)})"
    if points:
        raise BayeslinError(
            f"{table.label}, column {name!r}: {min(pairs)!r} is ambiguous beside the decimal "
            f"points of {table.names[points[0]]!r}: it may be {meaning}. If it is a decimal, "
            f"say {_REMEDY}."
        )
    if len(pairs) > 1 and all(pairs.values()):
        warn(
            f"{table.label}, column {name!r}: {min(pairs)!r} is read as a number, but may be "
            f"{meaning}. If it is a decimal, write it with a point, or say {_REMEDY}."
        )
