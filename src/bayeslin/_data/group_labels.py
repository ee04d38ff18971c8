"""The labels of a grouping. There may be millions, so they stay in Arrow: integers, or text."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._data.labelling import read_labels
from bayeslin._data.parsing.kinds import is_text
from bayeslin._data.table import Table

_JOINT = "\x1f"  # between the parts of a:b, which may hold colons themselves
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"

_NUMBER = r"^[-+]?\d{1,15}(\.\d{0,15})?$"
_MIDNIGHT, _ISO_TIME = r"^(\d{4}-\d\d-\d\d)[T ]00:00(:00(\.0+)?)?$", r"^(\d{4}-\d\d-\d\d)T"
# Most labels are spelt as they stand: whole numbers; and words that are long or hold a digit.
_AS_SPELT = r"^(0|-?[1-9]\d*|[A-Za-z]([ -~]*\d[!-~]*|[ -~]{4,}[!-~]))$"


def read_group_labels(values: Any, table: Table, position: int) -> Labels:
    """Spelt as a category's levels are, but without a Python call for each usual one."""
    if isinstance(values, np.ndarray):
        values = pa.array(values, from_pandas=True)
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        with suppress(pa.ArrowInvalid):  # a gap turns whole numbers into floats
            values = values.cast(pa.int64())
    if values.type == pa.int64() and not table.missing:
        encoded = values.dictionary_encode()
        return Labels(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary)
    if is_text(values):
        values = values.cast(pa.large_string())
        is_usual = pc.match_substring_regex(values, _AS_SPELT).fill_null(False)
        is_marker = pc.is_in(values, pa.array(table.missing_words, pa.large_string()))
        usual = pc.if_else(pc.and_not(is_usual, is_marker), values, None)
        values = pc.if_else(pc.is_valid(usual), None, values)
    else:
        usual = pa.nulls(len(values), pa.large_string())
    if values.null_count < len(values):
        odd = read_labels(values, table, position)
        words = pa.array([*odd.levels, None], pa.large_string())
        words = pc.replace_substring_regex(words, _MIDNIGHT, r"\1")  # a day, however it is typed
        words = pc.replace_substring_regex(words, _ISO_TIME, r"\1 ")
        usual = pc.coalesce(usual, words.take(odd.codes % len(words)))
    encoded = usual.dictionary_encode()
    is_whole = pc.all(pc.match_substring_regex(encoded.dictionary, _INTEGER), min_count=0).as_py()
    levels = encoded.dictionary.cast(pa.int64()) if is_whole else encoded.dictionary
    return Labels(encoded.indices.fill_null(-1).to_numpy(), levels)


def combined(parts: Sequence[Labels]) -> Labels:
    """One label for each combination that occurs in these complete rows."""
    codes, levels = np.zeros(len(parts[0].codes), np.int64), None
    for part in parts:
        size = max(len(part.levels), 1)
        encoded = pa.array(codes * size + part.codes).dictionary_encode()
        earlier, own = np.divmod(encoded.dictionary.to_numpy(), size)
        codes, words = encoded.indices.to_numpy().astype(np.int64), part.levels.take(own)
        if levels is not None:
            joint = pa.scalar(_JOINT, pa.large_string())
            words = pc.binary_join_element_wise(_text(levels.take(earlier)), _text(words), joint)
        levels = words
    return Labels(codes, levels)


def _text(levels: Any) -> Any:
    return levels.cast(pa.large_string())


def _alike(sets: Sequence[Any]) -> Sequence[Any]:
    return sets if len({levels.type for levels in sets}) == 1 else [_text(own) for own in sets]


def union(sets: Sequence[Any]) -> tuple[Any, list[Array]]:
    """All the levels, and where each set's own stand among them."""
    encoded = pa.concat_arrays(_alike(sets)).dictionary_encode()
    ends = np.cumsum([len(levels) for levels in sets])
    return encoded.dictionary, np.split(encoded.indices.to_numpy(), ends[:-1])


def positions_among(labels: Labels, known: Any) -> Array:
    """Each row's position among the known levels, or -1."""
    own, known = _alike([labels.levels, known])
    found, reverse = np.full(len(own), -1), pc.index_in(known, own).fill_null(-1).to_numpy()
    found[reverse[reverse >= 0]] = np.flatnonzero(reverse >= 0)  # so only the few are hashed
    return np.asarray(found[labels.codes])


def respelt(levels: Any, known: Any) -> tuple[str, str] | None:
    """A level that is not known, and a known one that is the same number, such as 7 and 007."""
    if levels.type == known.type == pa.int64():
        return None
    levels, known = (
        own.filter(pc.match_substring_regex(own, _NUMBER)) for own in map(_text, (levels, known))
    )
    levels = levels.filter(pc.invert(pc.is_in(levels, known)))
    found = pc.index_in(levels.cast(pa.float64()), known.cast(pa.float64()))
    row = pc.index(pc.is_valid(found), True).as_py()
    return None if row < 0 else (levels[row].as_py(), known[found[row].as_py()].as_py())


def label_texts(levels: Any) -> list[str]:
    return list(pc.replace_substring(_text(levels), _JOINT, ":").to_pylist())


def label_order(levels: Any) -> Array:
    """The positions that sort the levels, part by part, and as numbers where all are."""
    parts, keys = pc.split_pattern(_text(levels), _JOINT), []
    for i in range(len(parts[0]) if len(parts) else 1):
        keys.append(pc.list_element(parts, i))
        with suppress(pa.ArrowInvalid):
            keys.insert(-1, keys[-1].cast(pa.float64()))
    table = pa.table(keys, names=[str(i) for i in range(len(keys))])
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    return np.asarray(order, np.int64)


def labels_to_array(levels: Any) -> Array:
    """The integers; or the texts as JSON, in bytes."""
    if pa.types.is_integer(levels.type):
        return np.asarray(levels)
    return np.frombuffer(json.dumps(levels.to_pylist()).encode(), np.uint8)


def labels_from_array(saved: Array) -> Any:
    if saved.dtype == np.uint8:
        return pa.array(json.loads(saved.tobytes()), pa.large_string())
    return pa.array(saved, pa.int64())
