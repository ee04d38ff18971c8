"""Levels that are likely not what their author meant by a category."""

import re
import unicodedata
from collections.abc import Sequence

from bayeslin._data.parsing.kinds import MONTH

# Digits, after no word or after one that goes with an amount or a period. "Site 3" is a name.
_QUANTITY = re.compile(
    rf"(\W*|[A-Z]{{0,3}}[^\w\s.#/:-] ?|[A-Z]{{3}} |Rs\.? ?|kr\.? ?|PT?(?=\d+[DHMS])"
    rf"|[^\W\d]{{1,3}} ?(?=\d+[.,:]\d\d)|(?i:{MONTH})\W*|(?:[QH]\d\W|FY ?)(?=\d\d))-?\d[^_]*"
)
_BAND = re.compile(r"\W*(\d[\d.]*)\D{0,3}(?:[-–]|\bto\b|, )\W*(\d[\d.]*)\D*")
PLACEHOLDERS = {".", "..", "...", ":", "?"}


def _is_band(level: str) -> bool:
    """Such as 18-24, which is rightly a category; but not the month 2024-01."""
    ends = _BAND.fullmatch(re.sub(r",(?=\d{3})", "", level))
    return bool(ends and int(ends[1].split(".")[0]) <= int(ends[2].split(".")[0]))


def quantities(levels: Sequence[str]) -> list[str]:
    """The levels that look like amounts, times or measures, if most do and share their words."""
    found = [level for level in levels if _QUANTITY.fullmatch(level) and not _is_band(level)]
    wordings = {re.sub(rf"{MONTH}|[\W\d]+|s\b", "", level.casefold()) for level in found}
    is_most = len(found) > max(2, len(levels) / 2)
    return found if is_most and len(wordings) <= (len(found) + 1) / 2 else []


def respellings(levels: Sequence[str], *, of_numbers: bool) -> list[str]:
    """Two levels that differ only in case, width, spacing or a last stop, or as numbers or days."""
    seen: dict[object, str] = {}
    for level in levels:
        key: object = level  # a and A, or Aa and AA, are often meant to differ
        if of_numbers and re.fullmatch(r"[-+]?[\d,]*\.?\d+(?:[eE][-+]?\d)?", level):
            key = float(re.sub(r",(?=\d{3}\b)", "", level).replace(",", ".", level.count(".") == 0))
        elif len(level) > 2:
            plain = unicodedata.normalize(
                "NFKC", re.sub(r"[T ]00:00:00$|(?<=[^\W\d])[.,;]$", "", level)
            )
            key = " ".join(plain.casefold().split())
        if seen.setdefault(key, level) != level:
            return [seen[key], level]
    return []


def has_country_codes(levels: Sequence[str]) -> bool:
    """Or any codes of two capitals, among which NA may be one more."""
    return len(levels) > 1 and all(re.fullmatch("[A-Z]{2}", level) for level in levels)
