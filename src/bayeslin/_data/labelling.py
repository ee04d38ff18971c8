"""A stored column of any type → labels.

This is the one reader of labels: for categories, groupings, clusters, series, folds and `by=`. It
spells what one table holds. `identity.py` says which labels of different tables are the same.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.errors import warn
from bayeslin._data.batch import Labels, UnreadableCell, label
from bayeslin._data.identity import as_text, plainly, short_time
from bayeslin._data.numbering import numbered
from bayeslin._data.parsing.kinds import is_text, tidy
from bayeslin._data.table import USUAL_MISSING, Table, missing_option
from bayeslin._data.typed import is_period, periods, python_values

_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
# Most labels are spelt as they stand: whole numbers, codes, and words that are long or hold a
# digit. Among more than a few labels, it pays to find these first and leave them in Arrow.
_AS_SPELT = r"^(-[1-9]\d*|\d[\w-]*|[A-Za-z]([ -~]*\d[!-~]*|[ -~]{4,}[!-~]))$"
_FEW = 50
_LARGEST_EXACT = 2.0**53  # beyond it, a float does not hold every whole number
_SHORTENED = re.compile(r"\d[.,]\d{1,5}E\+[1-9]\d")  # as a spreadsheet saves a long number


def read_category(values: Any, table: Table, position: int, kept: Collection[str]) -> Labels:
    """The levels are a list of text. A categorical type keeps its unused levels, and its order."""
    values = _as_arrow(values, table.names[position])
    ranked = values.type.ordered if pa.types.is_dictionary(values.type) else None
    # Polars and Arrow list a category's levels as the rows first show them, which means nothing.
    ordered = ranked is not None and (ranked or position in table.pandas_categories)
    labels = _read(values, _Speller(table, position, kept, keeps_midnight=True))
    return replace(labels, levels=labels.levels.to_pylist(), ordered=ordered, ranked=ranked)


def read_grouping(values: Any, table: Table, position: int, kept: Collection[str]) -> Labels:
    """There may be millions of levels, so they stay in Arrow: as integers, if they all are."""
    values = _as_arrow(values, table.names[position])
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        with suppress(pa.ArrowInvalid):  # a gap turns whole numbers into floats
            values = values.cast(pa.int64())
    if values.type == pa.int64() and not table.missing:
        return Labels(*numbered(values), markers=frozenset([""] if values.null_count else []))
    labels = _read(values, _Speller(table, position, kept, keeps_midnight=False))
    if _are_integers(labels.levels[:1]) and _are_integers(labels.levels):
        return replace(labels, levels=labels.levels.cast(pa.int64()))
    return labels


def _are_integers(levels: Any) -> bool:
    return bool(pc.match_substring_regex(levels, _INTEGER).false_count == 0)


def _as_arrow(values: Any, name: str) -> Any:
    if isinstance(values, np.ndarray):
        values = pa.array(values, from_pandas=True)
    if values.type == pa.float64():
        largest = pc.max(pc.abs(values)).as_py() or 0
        if _LARGEST_EXACT < largest < np.inf:
            _warn_of_rounding(name, repr(largest))
    if is_period(values):
        return pa.array(periods(values).strftime(None).tolist(), pa.string(), from_pandas=True)
    return values


def _warn_of_rounding(name: str, example: str) -> None:
    warn(
        f"Column {name!r} has labels such as {example}, whose last digits may have been rounded "
        "away, so that different ids are now one level. Keep such ids as text from the start."
    )


class _Speller:
    """Spells the values of one column, and notes the words that stood for a missing value."""

    def __init__(
        self, table: Table, position: int, kept: Collection[str], *, keeps_midnight: bool
    ) -> None:
        """`kept` are labels of the model. Only the user's own words for missing overrule them."""
        self.is_from_text = table.is_text
        self.missing = set(table.missing or table.missing_labels.difference(kept))
        self.kept = kept
        self.markers: set[str] = set()
        # Whoever names one word for a missing value may not mean to give up the usual ones.
        self._named = table.named_missing
        is_unsure = table.is_text and self._named and "" not in self._named
        self._doubtful = set(USUAL_MISSING).difference(kept) if is_unsure else set()
        self._has_shortened = False
        self._name = table.names[position]
        self._keeps_midnight = keeps_midnight
        # Three zeros may be thousands, unless the decimal mark is known.
        plain_mark = "." if table.plain_is_point else ""
        mark = table.decimal or table.decimals.get(position) or plain_mark
        self._zeros = re.compile(rf"(?<=\d)[{mark}]0+$|[.,]0{{4,}}$" if mark else r"[.,]0{4,}$")

    def spell_all(self, words: Any) -> list[str | None]:
        if self.is_from_text and is_text(words):
            words = tidy(words, ())
        return [self._spell(value) for value in python_values(words)]

    def _spell(self, value: Any) -> str | None:
        text = "" if value is None or value != value else label(value)
        if text.endswith("000") and (whole := self._zeros.sub("", text)).lstrip("-").isdecimal():
            text = label(whole)
        if not text or text in self.missing or (isinstance(value, str) and value in self.missing):
            self.markers.add(text)
            return None
        if _SHORTENED.fullmatch(text) and not self._has_shortened:
            self._has_shortened = True
            _warn_of_rounding(self._name, text)
        if text in self._doubtful:
            warn(
                f"Column {self._name!r} has the level {text!r}, since the given words for a "
                "missing value replace the usual ones. If it is missing, say "
                f"{missing_option(*self._named, text)}. If it is a level, say "
                f"{missing_option(*self._named, '')}."
            )
        return text if self._keeps_midnight else short_time(text)


def _read(values: Any, speller: _Speller) -> Labels:
    """Each distinct value is spelt once. Those that are then alike become one level."""
    stored, words = _distinct(values)
    if len(words) <= _FEW or not is_text(words):
        is_odd = None
        odd = speller.spell_all(words)
    else:
        words = as_text(words)
        is_usual = pc.match_substring_regex(words, _AS_SPELT).fill_null(False)
        is_marker = pc.is_in(words, as_text(speller.missing))
        is_odd = pc.invert(pc.and_not(is_usual, is_marker))
        odd = speller.spell_all(words.filter(is_odd))

    def with_usual(texts: list[str | None]) -> Any:
        if is_odd is None:
            return as_text(texts)
        return pc.replace_with_mask(words, is_odd, as_text(texts))

    if not odd:
        return Labels(stored, as_text([]) if is_odd is None else words)
    spelt = with_usual(odd)
    if speller.is_from_text and (errors := _ERRORS.intersection(odd)):
        word = min(pc.index(spelt, error).as_py() for error in errors)
        problem = "is a spreadsheet's error. Correct it. {missing}"
        raise UnreadableCell(int(np.argmax(stored == word)), spelt[word].as_py(), problem)
    plain = [plainly(text) if text and text not in speller.kept else text for text in odd]
    if is_odd is None and None not in plain and len(set(plain)) == len(plain):
        return Labels(stored, spelt)
    encoded = (spelt if plain == odd else with_usual(plain)).dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy()
    distinct, firsts = np.unique(codes, return_index=True)
    levels = spelt.take(firsts[distinct >= 0])
    return Labels(np.append(codes, -1)[stored], levels, markers=frozenset(speller.markers))


def _distinct(values: Any) -> tuple[Any, Any]:
    """Each row's position among the distinct values, or -1; and those values."""
    is_extension = isinstance(values, pa.ExtensionArray)  # such as UUIDs
    try:
        encoded = (values.storage if is_extension else values).dictionary_encode()
    except pa.ArrowNotImplementedError:
        raise UnreadableCell(0, values[0].as_py(), "cannot be used as a category.") from None
    words = encoded.dictionary
    if is_extension:
        words = pa.ExtensionArray.from_storage(values.type, words)
    indices = encoded.indices
    if indices.null_count:
        indices = indices.cast(pa.int64()).fill_null(-1)
    return indices.to_numpy().astype(np.int64), words
