"""Numbers as people write them: decimal commas, grouped thousands, currency signs."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._data.batch import UnreadableCell
from bayeslin._data.parsing.sides import SIDED_CELL, SIGNS

_SPACERS = " '’\u00a0\u202f\u2009"


def _pattern(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}{_SPACERS}]"
    grouped = rf"[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    digits = rf"({grouped}|\d+)([{decimal}]\d*)?|[{decimal}]\d+"
    return rf"(?i)^[-+]?(({digits})(e[-+]?\d+)?|inf|infinity)$"


_READINGS = re.compile(_pattern(".")), re.compile(_pattern(","))


def _bare(cells: Any) -> Any:
    cells = pc.replace_substring(cells, "−", "-")
    cells = pc.replace_substring_regex(cells, r"^\((.+)\)$", r"-\1")  # an accountant's minus
    return pc.replace_substring_regex(cells, r"^(-?)[$€£¥]\s*|[\s\x{a0}]*[$€£¥]$", r"\1")


def _fits(bare: Any, decimal: str) -> Any:
    return pc.match_substring_regex(bare, _pattern(decimal))


def find_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark, from the first value that can be read only one way."""
    for cell in cells:
        digits = cell.strip(f"-−()$€£¥ \u00a0{SIGNS}")
        point, comma = (pattern.match(digits) for pattern in _READINGS)
        if bool(point) != bool(comma):
            return "." if point else ","
    return None


def parse_numbers(cells: Any, decimal: str | None) -> Any:
    """Tidy text → Arrow floats. With no known mark, a value that depends on it is refused."""
    bare = _bare(cells)
    mark = decimal or "."
    if (row := pc.index(_fits(bare, mark), False).as_py()) >= 0:
        if _fits(bare.slice(row, 1), "," if mark == "." else ".")[0].as_py():
            problem = (
                f"is not a number where the decimal mark is {mark!r}. "
                "Correct it, or name the mark with --decimal."
            )
        elif pc.match_substring_regex(cells.slice(row, 1), SIDED_CELL)[0].as_py():
            problem = (
                "is a limit, and not a number. If this column is the response, fit with "
                "noise=bl.Censored() (--noise censored); leaving such rows out would bias the fit. "
                "If the column holds categories, write C({column})."
            )
        else:
            problem = (
                "is not a number. Correct it. {missing} "
                "If the column holds categories, write C({column})."
            )
        raise UnreadableCell(row, cells[row].as_py(), problem)
    if (
        decimal is None
        and (row := pc.index(pc.match_substring_regex(bare, "[.,]"), True).as_py()) >= 0
    ):
        raise UnreadableCell(
            row,
            cells[row].as_py(),
            "is ambiguous: its mark may separate thousands or decimals. Name the decimal mark "
            "with --decimal . or --decimal , (in Python, bl.Files(path, decimal=',')).",
        )
    plain = pc.replace_substring_regex(bare, f"[{',' if mark == '.' else '.'}{_SPACERS}]", "")
    return pc.replace_substring(plain, ",", ".").cast(pa.float64())
