"""The labels of a grouping. There may be millions, so they stay in Arrow: integers, or text."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.values import Array
from bayeslin._data.batch import Labels, UnreadableCell, label
from bayeslin._data.parsing.kinds import is_text, tidy

_JOINT = "\x1f"  # between the parts of a:b, which may hold colons themselves
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_AS_SPELT = r"^(0|-?[1-9]\d*|[A-Za-z][!-~]*\d[!-~]*)$"  # `label` keeps the likes of 12 and id12


def read_labels(values: Any, is_from_text: bool) -> Labels:
    """Spelt as a category's levels are, but without a Python call for each usual one."""
    if isinstance(values, np.ndarray):
        values = pa.array(values, from_pandas=True)
    try:
        encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    except pa.ArrowNotImplementedError:
        raise UnreadableCell(0, values[0].as_py(), "cannot be used as a label.") from None
    words, codes = encoded.dictionary, encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    if pa.types.is_integer(words.type):
        with suppress(pa.ArrowInvalid):
            return Labels(codes, words.cast(pa.int64()))
    words = _spelt(tidy(words) if is_from_text else words).dictionary_encode()
    codes = np.append(words.indices.fill_null(-1).to_numpy(), -1)[codes]
    is_whole = pc.all(pc.match_substring_regex(words.dictionary, _INTEGER), min_count=0).as_py()
    return Labels(codes, words.dictionary.cast(pa.int64() if is_whole else pa.large_string()))


def _spelt(words: Any) -> Any:
    def by_python(values: Any) -> Any:
        plain = values.to_numpy(False) if pa.types.is_floating(values.type) else values.to_pylist()
        texts = [None if v is None or v != v else label(v) or None for v in plain]
        return pa.array(texts, pa.string())

    if pa.types.is_floating(words.type):
        with suppress(pa.ArrowInvalid):  # whole numbers, which a gap has turned into floats
            return words.cast(pa.int64()).cast(pa.string())
    if not is_text(words):
        return by_python(words)
    words = words.cast(pa.string())
    is_odd = pc.invert(pc.match_substring_regex(words, _AS_SPELT)).fill_null(False)
    return pc.replace_with_mask(words, is_odd, by_python(words.filter(is_odd)))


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
