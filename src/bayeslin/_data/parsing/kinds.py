"""Text cells: which are missing, and what they seem to hold."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._data.batch import Kind

FLAGS = {"yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\d\d?[- ]{MONTH}[- ](?:\d{{4}}|\d\d)|{MONTH} \d\d?,? \d{{4}})(?:[T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
# Generous on purpose: "12%" should get an error as a number, not pass as a category.
_NUMBER = re.compile(
    r"[-+−($€£¥ ]*(?:[.,]?\d[\d.,'’\s]*(?:e[-+]?\d+)?|inf(?:inity)?)[%$€£¥) ]*", re.IGNORECASE
)
# A few values such as "2 rooms" are a category. Many such as "39.1 kg" are numbers gone wrong.
_MEASURE = re.compile(r"[-+]?\d[\d.,]*\s*([^\d\s.,]\D{0,9})")
_MOST_SIZES = 10


def is_text(values: Any) -> bool:
    kind = getattr(values, "type", None)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def tidy(values: Any, missing: Collection[str]) -> Any:
    """Trim the padding, and turn the words for a missing value into nulls."""
    trimmed = pc.utf8_trim_whitespace(values.cast(pa.string()))
    if pc.starts_with(trimmed, '"').true_count:  # a quote after padding was taken for text
        trimmed = pc.replace_substring_regex(trimmed, r'^"\s*([^"]*?)\s*"$', r"\1")
    return pc.if_else(pc.is_in(trimmed, pa.array(missing, pa.string())), None, trimmed)


def kind_of_cells(counts: Mapping[str, int]) -> Kind:
    """A column of nearly all numbers, or of nearly all yes and no, is one with strays in it."""

    def share(fits: Callable[[str], object]) -> float:
        return float(sum(n for word, n in counts.items() if fits(word)) / sum(counts.values()))

    if share(lambda word: word.casefold() in FLAGS) > 0.995:
        return "flag"
    kind = kind_of_words(counts)
    return "number" if kind == "label" and share(_NUMBER.fullmatch) > 0.8 else kind


def is_word(cell: str) -> bool:
    """Whether no number of such cells could make their column anything but a category."""
    return cell.casefold() not in FLAGS and not (
        _NUMBER.fullmatch(cell) or _DATE.fullmatch(cell) or _MEASURE.fullmatch(cell)
    )


def kind_of_words(words: Collection[str]) -> Kind:
    """Judge by distinct values, so that one word repeated does not outvote many numbers."""
    if all(word.casefold() in FLAGS for word in words):
        return "flag"
    if 2 * sum(bool(_DATE.fullmatch(word)) for word in words) >= len(words):
        return "date"
    if 2 * sum(bool(_NUMBER.fullmatch(word)) for word in words) >= len(words):
        return "number"
    units = Counter(found[1] for word in words if (found := _MEASURE.fullmatch(word)))
    commonest = max(units.values(), default=0)
    return "number" if commonest > max(_MOST_SIZES, len(words) / 2) else "label"
