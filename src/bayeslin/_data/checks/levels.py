"""Labels that read two ways, and levels that are likely not meant as a category."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.errors import listing, warn
from bayeslin._data.group_labels import label_texts, level_positions
from bayeslin._data.identity import as_text, identities, joined, parts_of, rewritten
from bayeslin._data.parsing.kinds import MONTH
from bayeslin._data.table import missing_option

# Digits, after no word or after one that goes with an amount or a period. "Site 3" is a name.
_QUANTITY = re.compile(
    rf"(\W*|[A-Z]{{0,3}}[^\w\s.#/:-] ?|[A-Z]{{3}} |Rs\.? ?|kr\.? ?|PT?(?=\d+[DHMS])"
    rf"|[^\W\d]{{1,3}} ?(?=\d+[.,:]\d\d)|(?i:{MONTH})\W*|(?:[QH]\d\W|FY ?)(?=\d\d))-?\d[^_]*"
)
_BAND = re.compile(r"\W*(\d[\d.]*)\D{0,3}(?:[-–]|\bto\b|, )\W*(\d[\d.]*)\D*")
_PLACEHOLDERS = [".", "..", "...", ":", "?"]
_LONGEST_CASED = 2  # a and A, or Aa and AA, are often meant to differ
_PUNCTUATED_NUMBER = r"\d{1,3}(,\d{3})+|\d+\.\d0"
_UNTIDY = rf"[^ -~]|  |[.,;]$|^({_PUNCTUATED_NUMBER})$"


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


def check_labels(name: str | None, levels: Any) -> None:
    """Warn of whatever reads two ways among all the labels of a column, or of an array."""
    for message in label_cautions(name, levels):
        warn(message)


def label_cautions(
    name: str | None, levels: Any, remedy: str = "", *, of_decimals: bool = True
) -> Iterator[str]:
    """The same for every role. `remedy` is a further way to say that the levels are meant.

    Without `of_decimals`, 1.10 is known to be no spelling of 1.1.
    """
    if getattr(levels, "type", None) == pa.int64():
        return
    levels = as_text(levels)
    if pair := _alike_pair(levels, likenesses(levels, of_decimals=of_decimals)):
        yield _two_spellings(name, pair) + remedy
    for part in parts_of(levels):
        if found := part.filter(pc.is_in(part, as_text(_PLACEHOLDERS))).to_pylist():
            yield (
                f"{_subject(name)} has the level {min(found)!r}. If that stands for a missing "
                f"value, empty it; or, for a file, say {missing_option(min(found))}.{remedy}"
            )


class KnownLabels:
    """The fitted labels of a grouping or a series, against which new ones are checked."""

    def __init__(self, levels: Any) -> None:
        self._levels = levels

    @cached_property
    def _likenesses(self) -> Any:
        return likenesses(self._levels)

    def check(self, name: str, levels: Any) -> None:
        """Warn where one of these labels is new, but looks like a known one."""
        if levels.type == self._levels.type == pa.int64():
            return
        fresh = levels.filter(level_positions(levels, self._levels) < 0)
        if not len(fresh):
            return
        check_labels(name, fresh)
        matches = pc.index_in(self._likenesses, likenesses(fresh))
        if (row := pc.index(pc.is_valid(matches), True).as_py()) >= 0:
            known = label_texts(self._levels.slice(row, 1))
            warn(_two_spellings(name, known + label_texts(fresh.slice(matches[row].as_py(), 1))))


def _subject(name: str | None) -> str:
    return "An array of labels" if name is None else f"Column {name!r}"


def _two_spellings(name: str | None, pair: Sequence[str]) -> str:
    return (
        f"{_subject(name)} has the levels {listing(pair)}, which may be one level in two "
        "spellings. They are kept apart. If they are one, spell it one way."
    )


def _alike_pair(levels: Any, alike: Any) -> list[str]:
    if alike.equals(levels) or pc.count_distinct(alike).as_py() == len(alike):
        return []
    # Codes count up from 0 as values first appear, so the first repeat is the first out of step.
    codes = alike.dictionary_encode().indices.to_numpy()
    second = int(np.argmax(codes != np.arange(len(codes))))
    return label_texts(levels.take([int(codes[second]), second]))


def likenesses(levels: Any, *, of_decimals: bool = True) -> Any:
    """Text that is equal for labels that differ only in case, width, spacing or a last stop.

    So it is for labels that are the same as numbers or as dates.
    """
    folded = []
    for part in parts_of(levels):
        meanings = identities(part, usual_order="dmy")
        meanings = rewritten(meanings, pc.match_substring_regex(meanings, _UNTIDY), _tidied)
        if not of_decimals:
            meanings = pc.if_else(pc.match_substring_regex(part, r"^\d+\.\d+$"), part, meanings)
        is_long = pc.greater(pc.utf8_length(meanings), _LONGEST_CASED)
        folded.append(pc.if_else(is_long, pc.ascii_lower(meanings), meanings))
    return joined(folded)


def _tidied(level: str) -> str:
    if re.fullmatch(_PUNCTUATED_NUMBER, level):
        return f"{float(level.replace(',', '')):.15g}"
    if len(level) <= _LONGEST_CASED:
        return level
    plain = unicodedata.normalize("NFKC", re.sub(r"(?<=[^\W\d])[.,;]$", "", level))
    return " ".join(plain.casefold().split())


def has_country_codes(levels: Sequence[str]) -> bool:
    """Or any codes of two capitals, among which NA may be one more."""
    return len(levels) > 1 and all(re.fullmatch("[A-Z]{2}", level) for level in levels)
