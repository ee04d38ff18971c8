"""CSV and its relatives, as people save them."""

import codecs
import copy
import csv
import io
import itertools
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, counted, warn
from bayeslin._data.parsing.numbers import find_decimal
from bayeslin._data.readers.header import SEARCHED_ROWS, find_header, is_blank, unnamed_columns
from bayeslin._data.readers.records import CHUNK_BYTES, UnclosedQuote, split_records
from bayeslin._data.readers.signatures import compression_of
from bayeslin._data.readers.totals import search_text
from bayeslin._data.table import Piece, Table

_SEPARATORS = ",;\t|"
_SHARE_BYTES = 64 << 20


class Delimited(Table):
    """The layout comes from the first rows. Chunks are then parsed independently."""

    is_file = is_text = True
    _seeks_totals = True
    _content: bytes | None = None  # of a file that fits in one chunk, which is then opened once

    def __init__(
        self, path: str, label: str, expected: Collection[str], encoding: str, decimal: str | None
    ) -> None:
        self.path = path
        self.label = label
        self.encoding = encoding
        with self._stream(0) as stream:
            head = stream.read(CHUNK_BYTES)
            self._content = None if stream.read(1) else head
            lines = head.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
            text = [line.decode() for line in lines[: None if self._content else -1][:500]]
        if any("\0" in line for line in text):
            raise self._undecodable()
        readings = {separator: _first_rows(text, separator) for separator in _SEPARATORS}
        found = {mark: find_header(rows, expected) for mark, (rows, _) in readings.items()}
        self.separator = max(found, key=lambda mark: found[mark][1])
        if found[self.separator][1][:1] < [len(set(expected))]:  # R separates by a space
            readings[" "] = _first_rows(text, " ")
            found[" "] = find_header(readings[" "][0], expected)
            if found[" "][1][:1] > max([1], found[self.separator][1][:1]):
                self.separator = " "
        rows, ends = readings[self.separator]
        header = found[self.separator][0]
        if header < 0:
            raise BayeslinError(f"{label} is empty, or has no header line in its first 4 MB.")
        is_quoted = "".join(text[ends[header] :]).lstrip().startswith('"')
        before, self._after = unnamed_columns(
            len(rows[header]), rows[header + 1 :], self.separator, is_quoted
        )
        self.names = [""] * before + [name.strip() for name in rows[header]]
        if before and self.separator == "," and not is_quoted:
            warn(
                f"The header of {label} is one name short, so each row's first value is taken "
                "for the row's name. If a comma splits a number instead, put quotes around it."
            )
        if decimal and self.separator == "," and len(self.names) == 1 and not self._after:
            self.separator = ";"  # a lone column has nothing to separate: its commas are in numbers
        self._searched: set[int] = set()  # the chunks in which totals have been sought
        self._start = len(head[: len(head) - sum(map(len, lines[ends[header] :]))].rstrip(b"\r\n"))
        self._stop: int | None = None
        self._has_broken_lines = ends[-1] - ends[header] > len(rows) - 1 - header
        self.decimal, self.plain_is_point = decimal, self.separator == ","
        for position, cells in enumerate(itertools.zip_longest(*rows[header + 1 :], fillvalue="")):
            if mark := find_decimal(cell for cell in cells if "." in cell or "," in cell):
                self.decimals[position] = mark

    @contextmanager
    def _stream(self, offset: int) -> Iterator[Any]:
        """The file's bytes as UTF-8, decompressed if need be."""
        if self._content is not None:
            yield io.BytesIO(self._content[offset:])
            return
        try:
            with pa.input_stream(self.path, compression_of(self.path)) as raw:
                stream = pa.transcoding_input_stream(raw, self.encoding, "utf-8")
                if stream.seekable():
                    stream.seek(offset)
                else:
                    stream.read(offset)
                yield stream
        except UnicodeError:
            raise self._undecodable() from None
        except (OSError, pa.ArrowException) as error:
            raise BayeslinError(f"Cannot read {self.label}: {error}.") from error

    def _undecodable(self) -> BayeslinError:
        return BayeslinError(
            f"{self.label} is not {self.encoding} text. Name its encoding, such as --encoding "
            "cp1252 or --encoding utf-16 (in Python, bl.Files(path, encoding='cp1252')). A "
            "workbook is known by its name: .xlsx, .xls or .ods."
        )

    def chunks(self, positions: Collection[int]) -> Iterator[tuple[int, memoryview]]:
        try:
            with self._stream(self._start) as stream:
                yield from split_records(stream, self.separator, self._start, self._stop)
        except UnclosedQuote as error:
            shared = "" if self._stop is None else " Quoted line breaks need Parquet on a cluster."
            raise BayeslinError(
                f"{self._line(error.args[0], 1)}: a quote is opened and not closed where its cell "
                f"ends, or the row is over {limits.RECORD_BYTES >> 20} MB long.{shared}"
            ) from None

    def fraction(self, chunk: tuple[int, memoryview]) -> float:
        # Offsets count decompressed bytes, so a compressed file's bar fills early.
        return min(1.0, chunk[0] / os.path.getsize(self.path))

    def shares(self) -> list[Table]:
        self._content = None  # workers read the file themselves
        with self._stream(0) as stream:
            if not stream.seekable() or self._has_broken_lines:
                return [self]
        cuts = [self._start]
        size = os.path.getsize(self.path)
        with open(self.path, "rb") as file:
            while file.seek(cuts[-1] + _SHARE_BYTES) < size:
                line = file.readline(limits.RECORD_BYTES)
                if not line.endswith(b"\n"):
                    break
                cuts.append(file.tell() - 1 - line.endswith(b"\r\n"))
        shares: list[Table] = []
        for start, stop in itertools.pairwise([*cuts, size]):
            share = copy.copy(self)
            share._start, share._stop = start, stop
            shares.append(share)
        return shares

    def load(
        self,
        chunk: tuple[int, memoryview],
        positions: Collection[int],
        numeric: Collection[int] = (),
    ) -> Piece:
        # Arrow parses numbers far quicker than text is converted, but with one mark for all.
        usual = "." if self.plain_is_point else None
        marks = {i: self.decimal or self.decimals.get(i) or usual for i in numeric}
        table = None
        decimal = "," if "," in marks.values() else "."
        plain = {i for i, mark in marks.items() if mark == decimal}
        if positions:
            with suppress(pa.ArrowInvalid):
                table = self._parse(chunk[1], positions, plain, decimal)
        if table is None or _blank_rows(table).true_count:
            table = self._parse_carefully(chunk)
        elif decimal == ".":
            self.read_plainly.update(plain)
        if self._seeks_totals and chunk[0] not in self._searched:
            self._searched.add(chunk[0])
            self._seeks_totals &= search_text(chunk[1], self.separator, self.label)
        columns = {i: table[str(i)].combine_chunks() for i in positions}
        return Piece(table.num_rows, columns, partial(self._place, chunk))

    def _parse(
        self,
        text: memoryview,
        positions: Collection[int],
        numeric: Collection[int] = (),
        decimal: str = ".",
        on_ragged: Any = None,
    ) -> Any:
        types = {str(i): pa.float64() if i in numeric else pa.string() for i in positions}
        width = len(self.names) + self._after
        after = {str(i): pa.string() for i in range(len(self.names), width)}
        # In a lone column, an empty line between rows is a missing value.
        is_lone = width == 1
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(
                column_names=[str(i) for i in range(width)],
                use_threads=False,
                block_size=len(text) + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=not is_lone,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types | after,
                include_columns=[*types, *after],
                null_values=list(self.missing_words),
                decimal_point=decimal,
            ),
        )
        if after and _blank_rows(table.select(list(after))).false_count:
            raise pa.ArrowInvalid("a value lies beyond the header")
        return table[1:] if is_lone else table

    def _parse_carefully(self, chunk: tuple[int, memoryview]) -> Any:
        """Every column as text, less the blank rows; or an error that says what is wrong."""

        def skip_if_blank(row: Any) -> str:
            return "error" if row.text.strip(f' \t"{self.separator}') else "skip"

        try:
            str(chunk[1], "utf-8")
            table = self._parse(chunk[1], range(len(self.names)), on_ragged=skip_if_blank)
        except UnicodeError:
            raise self._undecodable() from None
        except pa.ArrowInvalid as error:
            for line, cells in self._records(chunk[1]):
                width = len(self.names)
                if len(cells) != width + self._after or not is_blank(cells[width:]):
                    ending = f", and other rows end in {self.separator!r}" if self._after else ""
                    mark = (
                        " If it is the decimal mark, name it with --decimal." if width == 1 else ""
                    )
                    raise BayeslinError(
                        f"{self._line(chunk[0], line)}: the row has {counted(len(cells), 'value')} "
                        f"but the header has {width}{ending}: "
                        f"{self.separator.join(cells)[:80]!r}. "
                        f"Complete the row, or put quotes around a value with {self.separator!r} "
                        f"in it.{mark}"
                    ) from None
            raise BayeslinError(f"Cannot read {self.label}: {error}.") from None
        return table.filter(pc.invert(_blank_rows(table))) if len(self.names) > 1 else table

    def _records(self, text: memoryview) -> Iterator[tuple[int, list[str]]]:
        """The rows that count, each with its line in the chunk. Slow, and only for messages."""
        lines = io.StringIO(str(text, "utf-8", "replace"), newline="")
        reader = csv.reader(lines, delimiter=self.separator)
        line = 1
        with suppress(csv.Error):
            for cells in reader:
                if not is_blank(cells) or (len(self.names) == 1 and line > 1):
                    yield line, cells or [""]
                line = reader.line_num + 1

    def _place(self, chunk: tuple[int, memoryview], row: int) -> str:
        line, _ = next(itertools.islice(self._records(chunk[1]), row, None), (row + 1, None))
        return self._line(chunk[0], line)

    def _line(self, offset: int, line: int) -> str:
        """Lines are counted only once there is something to report."""
        last = b""
        with self._stream(0) as stream:
            while offset and (text := stream.read(min(offset, CHUNK_BYTES))):
                line += text.count(b"\n") + text.count(b"\r") - (last + text).count(b"\r\n")
                offset = offset - len(text)
                last = text[-1:]
        return f"{self.label}, line {line}"


def _first_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Rows, and the number of lines used up after each."""
    rows, ends = [], []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # the wrong separator can make one field of a long line
        for row in itertools.islice(reader, SEARCHED_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _blank_rows(table: Any) -> Any:
    def is_empty(column: Any) -> Any:
        if column.type == pa.float64():
            return pc.is_null(column)
        return pc.equal(pc.utf8_trim_whitespace(column), "")

    if any(column.type == pa.float64() and not column.null_count for column in table.columns):
        return pa.array([], pa.bool_())
    if not pc.any(first := is_empty(table[0])).as_py():
        return first.combine_chunks()
    return reduce(pc.and_, map(is_empty, table.columns)).combine_chunks()
