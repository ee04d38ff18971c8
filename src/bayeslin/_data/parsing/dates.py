"""Dates as people write them, as days since 1970-01-01."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.errors import warn
from bayeslin._base.values import Array
from bayeslin._data.batch import UnreadableCell

_YEAR_LAST = r"^(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.](?:\d{4}|\d\d)\b"
_ALL_SHORT = r"^\d\d-\d\d-\d\d\b"  # here the year, too, may come first
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_SPELT = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y"]
_ORDERED = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}
_PER_DAY = {"s": 86400.0, "ms": 86400e3, "us": 86400e6, "ns": 86400e9}


def days(values: Any) -> Array:
    """Arrow dates, timestamps or durations, in days."""
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"))
    ticks = values.cast(pa.int64()).cast(pa.float64(), safe=False)
    return np.asarray(ticks.to_numpy(zero_copy_only=False) / _PER_DAY[values.type.unit])


def find_date_order(columns: Iterable[Any]) -> str | None:
    """Whether the day or the month comes first, from the first date with a part over 12."""
    for cells in columns:
        parts = pc.extract_regex(
            cells.filter(pc.invert(pc.match_substring_regex(cells, _ALL_SHORT))), _YEAR_LAST
        ).drop_null()
        for field, order in ("a", "dmy"), ("b", "mdy"):
            if (pc.max(parts.field(field).cast(pa.int8())).as_py() or 0) > 12:
                return order
    return None


def parse_dates(cells: Any, order: Callable[[], str | None]) -> Array:
    """Tidy text → days. `order` may read a whole file, so it is asked only where it matters."""
    for iso in pa.timestamp("us"), pa.timestamp("us", "UTC"):
        with suppress(pa.ArrowInvalid):
            return days(cells.cast(iso))
    encoded = cells.dictionary_encode()
    values = []
    for word in encoded.dictionary.to_pylist():
        try:
            values.append(_parse(word, order))
        except ValueError as error:
            raise UnreadableCell(pc.index(cells, word).as_py(), word, str(error)) from None
    return np.asarray(np.array([*values, np.nan])[encoded.indices.fill_null(-1).to_numpy()])


def _parse(word: str, order: Callable[[], str | None]) -> float:
    with suppress(ValueError):
        return _since_epoch(datetime.fromisoformat(word))
    formats = _SPELT
    if parts := re.match(_YEAR_LAST, word):
        is_either = int(parts["a"]) == int(parts["b"]) and not re.match(_ALL_SHORT, word)
        known = "dmy" if is_either else order()
        if known is None:
            raise ValueError(
                "is ambiguous: the day or the month may come first. Say which with --date-order "
                "dmy, mdy or ymd (in Python, bl.Files(path, date_order=...))."
            )
        formats = _ORDERED[known]
    spaced = re.sub(r"[-/., ]+", " ", word)
    for layout in (date + time for time in _TIMES for date in formats):
        with suppress(ValueError):
            moment = datetime.strptime(spaced, layout)
            if "%y" in layout and moment.year >= 2030:
                moment = moment.replace(year=moment.year - 100 * (moment.year >= 2050))
                warn(
                    "Dates have two-digit years, which are read as 1950 to 2049. Write four "
                    "digits to be sure."
                )
            return _since_epoch(moment)
    raise ValueError("is not a date. Write it as 2026-04-03, or leave it empty if it is missing.")


def _since_epoch(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _PER_DAY["s"]
