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
from bayeslin._data.typed import days

_YEAR_LAST = r"^(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d)\b"
_ALL_SHORT = r"^\d\d-\d\d-\d\d\b"  # here the year, too, may come first
_OFFSET = r"\d[T ]\d[\d:.,]* ?(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?[\d:]*\s*$"
_SETTLE = (
    "Say which with --date-order dmy, mdy or ymd (in Python, bl.Files(path, date_order='dmy'))."
)
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_SPELT = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y"]
# A quarter or a month, as pandas, Stata, R and statistical offices write them.
_PERIODS = [
    re.compile(r"(?P<year>\d{4})[- ]?[Qq](?P<quarter>[1-4])"),
    re.compile(r"[Qq](?P<quarter>[1-4])[- /]?(?P<year>\d{4})"),
    re.compile(r"(?P<year>\d{4})(?:-|-?[Mm])(?P<month>0?[1-9]|1[0-2])"),
]
_MONTHS = ["%b %Y", "%B %Y", "%Y %b"]
_ORDERED = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}


def find_date_order(columns: Iterable[Any]) -> str | None:
    """Whether the day or the month comes first, from the dates with a part over 12."""
    a, b, c = seen = set[int](), {0}, set[int]()
    for cells in columns:
        parts = pc.extract_regex(
            cells.filter(pc.invert(pc.match_substring_regex(cells, _ALL_SHORT))), _YEAR_LAST
        ).drop_null()
        for values, field in zip(seen, "abc", strict=True):
            values.update(parts.field(field).cast(pa.int16()).unique().to_pylist())
        if max(b) > 12 or (12 < max(a, default=0) <= 31 and not 1 <= min(c) <= max(c) <= 31):
            return "mdy" if max(b) > 12 else "dmy"
    if not 12 < max(a, default=0) <= 31 or len(a) < len(c):  # as in 24/01/05, 24/01/06
        return None
    warn(f"Dates such as 13/04/26 are read day first, but the year may come first. {_SETTLE}")
    return "dmy"


def parse_dates(cells: Any, order: Callable[[], str | None]) -> tuple[Array, set[bool]]:
    """Tidy text → days, and whether times have zones. `order` may read a whole file."""
    if pc.ends_with(cells, " UTC").true_count or pc.ends_with(cells, " GMT").true_count:
        cells = pc.replace_substring_regex(cells, " (UTC|GMT)$", "Z")
    for zone in None, "UTC":
        with suppress(pa.ArrowInvalid):
            return days(cells.cast(pa.timestamp("us", zone))), {zone is not None}
    encoded = cells.dictionary_encode()
    moments = []
    for word in encoded.dictionary.to_pylist():
        try:
            moments.append(parse_date(word, order))
        except ValueError as error:
            raise UnreadableCell(pc.index(cells, word).as_py(), word, str(error)) from None
    values = [moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400 for moment in moments]
    rows = encoded.indices.fill_null(-1).to_numpy()
    return np.array([*values, np.nan])[rows], {moment.tzinfo is not None for moment in moments}


def utc_offsets(values: Any) -> Array:
    """In days, for times that have been read: typed ones with a zone, or text."""
    if isinstance(values, np.ndarray):
        values = pa.array(values, from_pandas=True)
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_timestamp(values.type):
        if not (zone := values.type.tz).startswith(("+", "-")):
            return days(
                pc.subtract(pc.local_timestamp(values), values.cast(pa.timestamp(values.type.unit)))
            )
        values = pa.repeat(f"0T0{zone}", len(values))  # older Arrows know only named zones
    parts = pc.extract_regex(values.cast(pa.string()), _OFFSET)
    sign, hours, minutes = (pc.struct_field(parts, i).fill_null("") for i in range(3))
    hours, minutes = (pc.utf8_lpad(v, 1, "0").cast(pa.int64()).to_numpy() for v in (hours, minutes))
    return np.asarray(np.where(pc.equal(sign, "-"), -1, 1) * (hours * 60 + minutes) / 1440)


def period_start(word: str) -> datetime | None:
    """The first day of a quarter, a month or an ISO week; or None for any other text."""
    for pattern in _PERIODS:
        if found := pattern.fullmatch(word):
            parts = found.groupdict()
            month = int(parts["month"]) if "month" in parts else 3 * int(parts["quarter"]) - 2
            with suppress(ValueError):  # there is no year 0
                return datetime(int(parts["year"]), month, 1)
    for layout in _MONTHS:
        with suppress(ValueError):
            return datetime.strptime(word.replace("-", " "), layout)
    with suppress(ValueError):
        return datetime.fromisoformat(word) if "W" in word else None
    return None


def parse_date(word: str, order: Callable[[], str | None]) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(word)
    formats = _SPELT
    if parts := re.match(_YEAR_LAST, word):
        is_either = int(parts["a"]) == int(parts["b"]) and not re.match(_ALL_SHORT, word)
        if (known := order() or ("dmy" if is_either else None)) is None:
            raise ValueError(f"is ambiguous: the day, month or year may come first. {_SETTLE}")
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
            return moment
    if start := period_start(word):
        return start
    raise ValueError("is not a date. Write it as 2026-04-03 or 2026-04-03 14:30+02:00. {missing}")
