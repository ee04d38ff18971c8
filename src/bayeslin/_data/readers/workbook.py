"""One sheet of a spreadsheet. A sheet holds about a million rows at most, so it is read whole."""

import re
import shlex
from collections.abc import Collection, Iterable
from functools import cache, partial, reduce
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.errors import BayeslinError, listing, suggestion
from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._data.checks.totals import MOST_ROWS, WORDS, check_totals
from bayeslin._data.parsing.numbers import find_decimal
from bayeslin._data.readers.header import SEARCHED_ROWS, find_header
from bayeslin._data.table import Piece, Table
from bayeslin._data.typed import days

# By the names that fastexcel reports.
_ERRORS = {"NA": "#N/A", "Div0": "#DIV/0!", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!"}
_ERRORS |= {"Ref": "#REF!"}


class Workbook(Table):
    """Cells become text, so that a sheet is read by the same rules as its CSV."""

    is_file = is_text = stores_numbers = True

    def __init__(
        self,
        path: str,
        label: str,
        expected: Collection[str],
        sheet: str | None,
        decimal: str | None,
    ) -> None:
        try:
            book = fastexcel.read_excel(path)
            sheet = sheet or _only_sheet(book, label, expected)
            if sheet not in book.sheet_names:
                hint = suggestion(sheet, book.sheet_names)
                raise BayeslinError(f"There is no sheet {sheet!r} in {label}. {hint}")
            texts = _texts(book, sheet)
            numbers = _cells(book, sheet, "float")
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
        meant = {}
        for i, spans_ in _spans(book, sheet, texts, header).items():
            columns[i], meant[i] = _shown_and_meant(columns[i], spans_)
        self.decimal = decimal
        wanted = [columns[i] for name in expected for i in self.find(name)]
        meant |= _ungrouped(book, sheet, columns, wanted, decimal)
        filled = reduce(pc.or_, (pc.not_equal(pc.utf8_trim_whitespace(c), "") for c in columns))
        self._rows = np.flatnonzero(filled.to_numpy(zero_copy_only=False))
        self._rows = self._rows[self._rows > header]
        self._columns = [column.take(self._rows) for column in columns]
        self._numbers = {i: column.take(self._rows) for i, column in meant.items()}
        self._check_totals()

    def _check_totals(self) -> None:
        has_word = (pc.match_substring_regex(c, WORDS, ignore_case=True) for c in self._columns)
        if len(found := pc.indices_nonzero(reduce(pc.or_, has_word))[-MOST_ROWS:]):
            rows = zip(*(column.take(found).to_pylist() for column in self._columns), strict=True)
            check_totals(rows, self.label, [column[-1].as_py() for column in self._columns])

    def chunks(self, positions: Collection[int]) -> Iterable[slice]:
        return spans(len(self._rows), 65_536)

    def load(
        self, chunk: slice, positions: Collection[int], numeric: Collection[int] = ()
    ) -> Piece:
        columns = {i: self._columns[i][chunk] for i in positions}
        numbers = {i: column[chunk] for i, column in self._numbers.items()}
        return Piece(chunk.stop - chunk.start, columns, partial(self._place, chunk.start), numbers)

    def _place(self, start: int, row: int) -> str:
        return f"{self.label}, row {self._rows[start + row] + 1}"


def _cells(book: Any, sheet: str, dtype: str, n_rows: int | None = None) -> list[Any]:
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=dtype)
    return list(loaded.to_arrow().columns)


def _texts(book: Any, sheet: str) -> list[Any]:
    """Each column as text. fastexcel leaves an error cell blank, and reports it on the side."""
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    table, errors = loaded.to_arrow_with_errors()
    columns = list(table.columns)
    mended: dict[int, list[str | None]] = {}
    for error in errors.errors if errors else ():
        row, i = error.offset_position
        if name := re.search(r"Error\((\w+)\)", error.detail):
            if i not in mended:
                mended[i] = columns[i].to_pylist()
            mended[i][row] = _ERRORS.get(name[1], "#VALUE!")
    return [pa.array(mended[i], pa.string()) if i in mended else c for i, c in enumerate(columns)]


def _spans(book: Any, sheet: str, texts: list[Any], header: int) -> dict[int, Array]:
    """Times of day and durations in days, and NaN for other cells, for the columns that have any.

    As text, they are dates near the sheet's first day. Only the cell's type tells them apart.
    """
    early = r"^1(899|9[0-4]\d)-\d\d-\d\d \d"
    columns = [i for i, c in enumerate(texts) if pc.match_substring_regex(c, early).true_count]
    if not columns:
        return {}
    lengths = _cells(book, sheet, "duration")
    typed = book.load_sheet(sheet, header_row=None, skip_rows=header + 1).to_arrow().schema.types
    found = {}
    for i in columns:
        is_time = pc.starts_with(texts[i], "1899-12-3")
        has_dates = pc.match_substring_regex(texts[i], r"^(19[5-9]|2\d\d)\d-").true_count
        if pa.types.is_duration(typed[i]) or (is_time.true_count and not has_dates):
            found[i] = days(lengths[i])
    return found


def _ungrouped(
    book: Any, sheet: str, columns: list[Any], wanted: list[Any], decimal: str | None
) -> dict[int, Any]:
    """Where the decimal mark is a comma, the text 1.234 is not the stored number 1.234."""

    def mark(column: Any) -> str | None:
        is_typed = pc.match_substring_regex(column, r"\d,\d|\.\d{3}\.")
        return find_decimal(column.filter(is_typed)[:SEARCHED_ROWS].to_pylist())

    found = {}
    stored = None
    usual = cache(lambda: next(filter(None, map(mark, wanted)), None))
    for i, column in enumerate(columns):
        is_grouped = pc.match_substring_regex(column, r"^[^\d.,]*[1-9]\d?\d?(\.\d{3})+[^\d.,]*$")
        if is_grouped.true_count and (decimal or mark(column) or usual()) == ",":
            stored = stored or _cells(book, sheet, "boolean")  # any number is one, and no text is
            is_text = pc.and_(is_grouped, pc.is_null(stored[i]))
            found[i] = pc.if_else(is_text, pc.replace_substring(column, ".", ""), column)
    return found


def _shown_and_meant(text: Any, spans_: Array) -> tuple[Any, Any]:
    """A column with its spans written as 36:00:00, and with them written in days."""
    shown, meant = text.to_pylist(), text.to_pylist()
    for row in np.flatnonzero(~np.isnan(spans_)):
        span = float(spans_[row])
        seconds, milliseconds = divmod(round(abs(span) * 86400e3), 1000)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        if milliseconds:
            clock += f".{milliseconds:03}"
        shown[row] = f"-{clock}" if span < 0 else clock
        meant[row] = repr(span)
    return pa.array(shown, pa.string()), pa.array(meant, pa.string())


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
            f"Choose one, as with --sheet {shlex.quote(best[0])} (in Python, "
            f"bl.Files(path, sheet={best[0]!r}))."
        )
    return best[0]
