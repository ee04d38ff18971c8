"""Arrow tables → CSV that a spreadsheet cannot mistake for formulas."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.errors import BayeslinError
from bayeslin._data.typed import is_period

_FORMULA_START = r"^\s*[-+=@]|^[\t\r]"
_HARMLESS = r"(?i)^\s*[-+](inf|[$€£]?[\d.,' ]*(e[-+]?\d+)?%?)\s*$"


def _are_numbers(text: Any) -> bool:
    """Plain ones, which need no guard. This is far quicker than the patterns."""
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    if any(
        bytes(chunk.buffers()[2] or b"").translate(None, b"0123456789.-+eE") for chunk in chunks
    ):
        return False
    try:
        text.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _as_pandas_writes(column: Any) -> Any:
    values = column.to_pandas()
    return pa.array(values.map(str).astype(object), pa.string(), mask=values.isna().to_numpy())


def _cells(column: Any, name: str) -> Any:
    if is_period(column) or pa.types.is_duration(column.type):  # Arrow would write bare counts
        column = _as_pandas_writes(column)
    try:
        text = column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise BayeslinError(
            f"Column {name!r} ({column.type}) cannot be written as CSV. Use -o NAME.parquet."
        ) from None
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or _are_numbers(text):
        return text
    is_formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA_START), pc.match_substring_regex(text, _HARMLESS)
    )
    if pc.any(is_formula).as_py():
        text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    # Semicolons and tabs too: a spreadsheet may split there, and find a formula after them.
    needs_quotes = pc.match_substring_regex(text, '[,;\t"\r\n]')
    if pc.any(needs_quotes).as_py():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(needs_quotes, quoted, text)
    return text


def csv_rows(table: Any) -> bytes:
    *cells, last = map(_cells, table.columns, table.column_names)
    lines = pc.binary_join_element_wise(*cells, pc.binary_join_element_wise(last, "\n", ""), ",")
    whole = pa.ListArray.from_arrays([0, len(lines)], lines.combine_chunks())
    return bytes(pc.binary_join(whole, "")[0].as_buffer())


def csv_header(names: list[str]) -> bytes:
    return csv_rows(pa.table([[name] for name in names], names=names))
