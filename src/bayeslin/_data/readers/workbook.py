"""One sheet of a spreadsheet. A sheet holds about a million rows at most, so it is read whole."""

from collections.abc import Collection, Iterable
from functools import partial, reduce
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.errors import BayeslinError, listing, suggestion
from bayeslin._base.threads import spans
from bayeslin._data.readers.header import SEARCHED_ROWS, check_last_row, find_header
from bayeslin._data.table import Piece, Table


class Workbook(Table):
    """Cells become text, so that a sheet is read by the same rules as its CSV."""

    is_file = is_text = stores_numbers = True

    def __init__(self, path: str, label: str, expected: Collection[str], sheet: str | None) -> None:
        try:
            book = fastexcel.read_excel(path)
            sheet = sheet or _only_sheet(book, label, expected)
            if sheet not in book.sheet_names:
                hint = suggestion(sheet, book.sheet_names)
                raise BayeslinError(f"There is no sheet {sheet!r} in {label}. {hint}")
            texts, numbers = _cells(book, sheet, "string"), _cells(book, sheet, "float")
        except fastexcel.FastExcelError as error:
            reason = str(error).splitlines()[0]
            raise BayeslinError(f"Cannot read {label} as a spreadsheet: {reason}.") from error
        self.label = f"{label}, sheet {sheet!r}"
        rows = _first_rows(texts)
        header, _ = find_header(rows, expected)
        if header < 0:
            raise BayeslinError(f"{self.label} is empty.")
        self.names = [name.strip() for name in rows[header]]
        columns = list(map(_unrounded, texts, numbers))
        filled = reduce(pc.or_, (pc.not_equal(pc.utf8_trim_whitespace(c), "") for c in columns))
        self._rows = np.flatnonzero(filled.to_numpy(zero_copy_only=False))
        self._rows = self._rows[self._rows > header]
        self._columns = [column.take(self._rows) for column in columns]
        check_last_row([cell for c in self._columns for cell in c[-1:].to_pylist()], self.label)

    def chunks(self, positions: Collection[int]) -> Iterable[slice]:
        return spans(len(self._rows), 65_536)

    def load(
        self, chunk: slice, positions: Collection[int], numeric: Collection[int] = ()
    ) -> Piece:
        columns = {i: self._columns[i][chunk] for i in positions}
        return Piece(chunk.stop - chunk.start, columns, partial(self._place, chunk.start))

    def _place(self, start: int, row: int) -> str:
        return f"{self.label}, row {self._rows[start + row] + 1}"


def _cells(book: Any, sheet: str, dtype: str, n_rows: int | None = None) -> list[Any]:
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=dtype)
    return list(loaded.to_arrow().columns)


def _first_rows(columns: list[Any]) -> list[tuple[str, ...]]:
    return list(zip(*(c[:SEARCHED_ROWS].fill_null("").to_pylist() for c in columns), strict=True))


def _unrounded(text: Any, number: Any) -> Any:
    """fastexcel's text keeps nine decimals, so take the digits from the number itself."""
    is_plain = pc.match_substring_regex(text, r"^-?\d+(\.\d+)?$")
    is_rounded = pc.not_equal(pc.if_else(is_plain, text, None).cast(pa.float64()), number)
    text = pc.replace_substring_regex(text, "^1899-12-31 ", "")  # a time of day has no date
    return pc.if_else(is_rounded.fill_null(False), number.cast(pa.string()), text).fill_null("")


def _only_sheet(book: Any, label: str, expected: Collection[str]) -> str:
    """The sheet that has the formula's columns, if only one has."""
    matches: dict[str, list[int]] = {}
    for name in book.sheet_names:
        rows = _first_rows(_cells(book, name, "string", SEARCHED_ROWS))
        matches[name] = find_header(rows, expected)[1][:1]
    best = [name for name, score in matches.items() if score == max(matches.values())]
    if len(best) > 1 and max(matches.values()) > [0]:
        raise BayeslinError(
            f"{label} has these columns on several sheets: {listing(best)}. "
            "Choose one with --sheet (in Python, bl.Files(path, sheet=...))."
        )
    return best[0]
