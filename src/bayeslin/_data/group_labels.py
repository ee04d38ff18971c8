"""Sets of labels, and how they meet. There may be millions, so they stay in Arrow."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._data.identity import JOINT, as_text, identities, joined, parts_of, plainly, twins
from bayeslin._data.numbering import numbered
from bayeslin._data.table import MISSING_LABELS


def combined(parts: Sequence[Labels]) -> Labels:
    """One label for each combination that occurs. A row that lacks any part has none."""
    total = parts[0]
    for part in parts[1:]:
        size = max(len(part.levels), 1)
        is_missing = (total.codes < 0) | (part.codes < 0)
        cells = pa.array(total.codes.astype(np.int64) * size + part.codes, mask=is_missing)
        codes, distinct = numbered(cells)
        outer, inner = np.divmod(distinct.to_numpy(), size)
        levels = joined([total.levels.take(outer), part.levels.take(inner)])
        total = Labels(codes.astype(np.int64), levels)
    return total


def _alike(sets: Sequence[Any]) -> Sequence[Any]:
    are_integers = all(getattr(levels, "type", None) == pa.int64() for levels in sets)
    return sets if are_integers else [as_text(levels) for levels in sets]


def union(sets: Sequence[Any]) -> tuple[Any, list[Array]]:
    """All the levels, and where each set's own stand among them. The first keep their places.

    Labels with one identity become one level, under its first spelling. But if a single set holds
    two spellings, such as 07 and 7, the data tell them apart, and so none are merged.
    """
    codes, levels = numbered(pa.concat_arrays(_alike(sets)))
    places = np.split(codes, np.cumsum([len(one) for one in sets])[:-1])
    if levels.type == pa.int64() or len(levels) == max(map(len, sets)):
        return levels, places
    meanings = identities(levels)
    if meanings.equals(levels):
        return levels, places
    merged = meanings.dictionary_encode()
    if len(merged.dictionary) == len(levels):
        return levels, places
    codes = merged.indices.to_numpy()
    merged_places = [codes[positions] for positions in places]
    if any(len(np.unique(positions)) < len(positions) for positions in merged_places):
        return levels, places
    return levels.take(np.unique(codes, return_index=True)[1]), merged_places


def positions_among(labels: Labels, known: Any) -> Array:
    """Each row's position among the known levels, or -1."""
    return np.asarray(level_positions(labels.levels, known)[labels.codes])


def level_positions(levels: Any, known: Any) -> Array:
    """Each level's position among the known ones, or -1.

    That is of its own spelling, or else of the only known level that has its identity.
    """
    levels, known = _alike([levels, known])
    found = _only_positions(levels, known)
    unknown = np.flatnonzero(found < 0)
    if not len(unknown) or levels.type == pa.int64():
        return found
    spellings = pa.concat_arrays([levels.take(unknown), known])
    meanings = identities(spellings)
    if not meanings.equals(spellings):
        wanted = meanings[: len(unknown)].dictionary_encode()
        positions = _only_positions(wanted.dictionary, meanings[len(unknown) :])
        found[unknown] = positions[wanted.indices.to_numpy()]
    return found


def _only_positions(distinct: Any, among: Any) -> Array:
    """Where each value stands, or -1 if that is nowhere or in several places."""
    reverse = pc.index_in(among, distinct).fill_null(-1).to_numpy()  # so only the few are hashed
    matched = np.flatnonzero(reverse >= 0)
    found = np.full(len(distinct), -1)
    found[reverse[matched]] = matched
    found[np.bincount(reverse[matched], minlength=len(distinct)) > 1] = -1
    return found


def words_to_keep(levels: Any) -> dict[int, frozenset[str]]:
    """By part, the levels that reading would lose: as missing values, or by merging them."""
    if levels.type == pa.int64():
        return {}
    found = {}
    for i, part in enumerate(parts_of(levels)):
        words = set(part.filter(pc.is_in(part, as_text(MISSING_LABELS))).unique().to_pylist())
        is_typeset = pc.invert(pc.string_is_ascii(part))
        if is_typeset.true_count:
            typeset = part.filter(is_typeset).unique().to_pylist()
            plain = part.filter(pc.is_in(part, as_text(map(plainly, typeset)))).unique()
            words |= twins([*typeset, *plain.to_pylist()])
        if words:
            found[i] = frozenset(words)
    return found


def label_texts(levels: Any) -> list[str]:
    return list(pc.replace_substring(as_text(levels), JOINT, ":").to_pylist())


def label_order(levels: Any) -> Array:
    """The positions that sort the levels, part by part: as numbers or dates, where all are."""
    keys = []
    for part in parts_of(levels):
        meanings = identities(part)
        for kind in pa.float64(), pa.timestamp("us"):
            with suppress(pa.ArrowInvalid):
                keys.append(meanings.cast(kind))
                break
        keys.append(part)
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
