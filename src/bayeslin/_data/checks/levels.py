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
from bayeslin._data.identity import are_dates, as_text, identities, joined, parts_of, rewritten
from bayeslin._data.parsing.kinds import MONTH
from bayeslin._data.table import missing_option

# Digits, after no word or after one that goes with an amount or a period. "Site 3" is a name.
_QUANTITY = re.compile(
    rf"(\W*|[A-Z]{{0,3}}[^\w\s.#/:-] ?|[A-Z]{{3}} |Rs\.? ?|kr\.? ?|PT?(?=\d+[DHMS])"
    rf"|[^\W\d]{{1,3}} ?(?=\d+[.,:]\d\d)|(?i:{MONTH})\W*|(?:[QH]\d\W|FY ?)(?=\d\d))-?\d[^_]*"
)
_BAND = re.compile(r"\W*(\d[\d.]*)\D{0,3}(?:[-–]|\bto\b|, )\W*(\d[\d.]*)\D*")
_PLACEHOLDERS = [".", "..", "...", ":", "?"]
_PLAIN = re.compile(r"0|[1-9]\d*|[A-Za-z][\w-]*( [A-Za-z]+)*", re.ASCII)
_CODE = r"^[A-Za-z][\w-]*$"  # such labels can differ only in case
_LONGEST_CASED = 2  # a and A, or Aa and AA, are often meant to differ
_PUNCTUATED_NUMBER = r"\d{1,3}(,\d{3})+|-?\d+\.\d+0"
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
    if _are_plain(levels) if isinstance(levels, list) else levels.type == pa.int64():
        return
    levels = as_text(levels)
    if pair := _alike_pair(levels, likenesses(levels, of_decimals=of_decimals)):
        yield _two_spellings(name, pair) + remedy
    if found := _placeholders(levels):
        yield (
            f"{_subject(name)} has the level {min(found)!r}. If that stands for a missing value, "
            f"empty it; or, for a file, say {missing_option(min(found))}.{remedy}"
        )


def _are_plain(levels: list[str]) -> bool:
    """Words or whole numbers that differ by more than case. Arrow would slow a small fit."""
    is_plain = all(map(_PLAIN.fullmatch, levels))
    return is_plain and len({level.lower() for level in levels}) == len(levels)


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
        for numbers, others in (levels, self._levels), (self._levels, levels):
            if numbers.type == pa.int64() and len(numbers) and len(others) and are_dates(others):
                warn(
                    f"The levels of {name!r} are dates such as {others[0].as_py()!r} in some rows, "
                    f"and numbers such as {numbers[0].as_py()} in others. None of them match. "
                    "Write all of them as dates."
                )
        levels = as_text(levels)
        alike = likenesses(levels)
        # Matching labels takes longer than ruling them out, and nearly always all are ruled out.
        has_cautions = bool(_alike_pair(levels, alike) or _placeholders(levels))
        if has_cautions or self._lookalike(levels, alike):
            is_fresh = level_positions(levels, self._levels) < 0
            check_labels(name, levels.filter(is_fresh))
            if pair := self._lookalike(levels.filter(is_fresh), alike.filter(is_fresh)):
                warn(_two_spellings(name, pair))

    def _lookalike(self, levels: Any, alike: Any) -> list[str]:
        """A known label, and one of these that is like it but spelt in another way."""
        others = levels.take(pc.index_in(self._likenesses, alike))
        row = pc.index(pc.not_equal(others, as_text(self._levels)), True).as_py()
        if row < 0:
            return []
        return label_texts(self._levels.slice(row, 1)) + label_texts(others.slice(row, 1))


def _placeholders(levels: Any) -> list[str]:
    words = as_text(_PLACEHOLDERS)
    found = (part.filter(pc.is_in(part, words)).unique() for part in parts_of(levels))
    return [word for some in found for word in some.to_pylist()]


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
        if pc.match_substring_regex(part, _CODE).false_count == 0:
            meanings = part
        else:
            meanings = _all_tidied(part, of_decimals)
        is_long = pc.greater(pc.utf8_length(meanings), _LONGEST_CASED)
        folded.append(pc.if_else(is_long, pc.ascii_lower(meanings), meanings))
    return joined(folded)


def _all_tidied(texts: Any, of_decimals: bool) -> Any:
    meanings = identities(texts, usual_order="dmy")
    meanings = rewritten(meanings, pc.match_substring_regex(meanings, _UNTIDY), _tidied)
    if of_decimals:
        return meanings
    return pc.if_else(pc.match_substring_regex(texts, r"^\d+\.\d+$"), texts, meanings)


def _tidied(level: str) -> str:
    if re.fullmatch(_PUNCTUATED_NUMBER, level):
        return f"{float(level.replace(',', '')):.15g}"
    if len(level) <= _LONGEST_CASED:
        return level
    plain = unicodedata.normalize("NFKC", re.sub(r"(?<=[^\W\d])[.,;]$", "", level))
    return " ".join(plain.casefold().split())


def has_country_codes(levels: Sequence[str]) -> bool:
    """Or any short codes in capitals, such as EMEA, among which NA may be one more."""
    return len(levels) > 1 and all(re.fullmatch("[A-Z]{2,5}", level) for level in levels)
