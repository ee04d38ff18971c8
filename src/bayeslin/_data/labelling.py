"""A stored column of any type → the labels of a category."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from bayeslin._data.batch import Labels, UnreadableCell, label
from bayeslin._data.parsing.kinds import is_text, tidy
from bayeslin._data.table import Table
from bayeslin._data.typed import is_period, periods

_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}


def read_labels(values: Any, table: Table, position: int) -> Labels:
    if isinstance(values, np.ndarray):
        values = pa.array(values, from_pandas=True)
    elif is_period(values):
        values = pa.array(periods(values).strftime(None), from_pandas=True)
    ranked = values.type.ordered if pa.types.is_dictionary(values.type) else None
    try:
        encoded = values.dictionary_encode() if ranked is None else values
    except pa.ArrowNotImplementedError:
        raise UnreadableCell(0, values[0].as_py(), "cannot be used as a category.") from None
    words = encoded.dictionary
    missing = table.missing_words if table.is_text or table.missing else ()  # else NA is meant
    if table.is_text and is_text(words):
        words = tidy(words, ())
    mark = table.decimal or table.decimals.get(position) or ("." if table.plain_is_point else "")
    zeros = re.compile(rf"(?<=\d)[{mark}]0+$|[.,]0{{4,}}$" if mark else r"[.,]0{4,}$")
    levels: dict[str, int] = {}
    codes: list[int] = []
    markers = set()
    stored = encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    for value in words.to_numpy(False) if pa.types.is_floating(words.type) else words.to_pylist():
        text = "" if value is None or value != value else label(value)
        if text.endswith("000") and (whole := zeros.sub("", text)).lstrip("-").isdecimal():
            text = label(whole)
        if not text or text in missing or value in missing:
            markers.add(text)
            text = ""
        elif text in _ERRORS and table.is_text:
            raise UnreadableCell(
                int(np.argmax(stored == len(codes))),
                text,
                f"is a spreadsheet's error. Correct it, or drop such rows with --missing '{text}' "
                "(in Python, bl.Files(path, missing=...)).",
            )
        codes.append(levels.setdefault(text, len(levels)) if text else -1)
    # Polars and Arrow list a category's levels as the rows first show them, which means nothing.
    ordered = ranked is not None and (ranked or position in table.pandas_categories)
    return Labels(np.array([*codes, -1])[stored], list(levels), ordered, ranked, frozenset(markers))
