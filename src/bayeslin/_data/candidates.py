"""Columns that could label clusters, or give the time or the place, used by a formula or not.

Nobody asked for these columns, so one that cannot be read is passed over, and a gap drops no row.
"""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, holding_warnings
from bayeslin._base.values import Array
from bayeslin._data.batch import Candidate, Kind, Labels, Meaning, UnreadableCell
from bayeslin._data.survey import judge
from bayeslin._data.table import Piece, Table

_MOST_SURVEYED, _MOST_CANDIDATES = 500, 50
# Arrow's errors derive from the built-in ones.
_UNREADABLE = BayeslinError, UnreadableCell, ValueError, TypeError, NotImplementedError
_WORDS: dict[Meaning, str] = {
    "time": r"t|yr|qtr|(?:time|timestamp|date|year|quarter|month|week|day|hour|minute|period|wave"
    r"|visit|session|step|round|occasion)s?",
    "east": r"^x$|lon|lng|long|longitude|east|easting|x.?coord\w*",
    "north": r"^y$|lat|latitude|north|northing|y.?coord\w*",
    "flag": r"cens\w*|\w*detect\w*|flag|lod|bql",
    "code": r"\w*id|code|no|nr|key|subject|patient|person|family|household|firm|school|site"
    r"|county|state|district|region|zip|fips|city|cluster|psu|store|hospital|clinic|class|group",
}


def find_candidates(table: Table) -> dict[int, Kind]:
    """By position: text, dates, whole numbers, times and places, as far as the first rows show."""
    named = enumerate(table.names[:_MOST_SURVEYED])
    positions = [i for i, name in named if name and table.find(name) == [i]]
    found: dict[int, Kind] = {}
    for piece in _first_pieces(table, positions):
        for i in set(positions) & piece.columns.keys():
            with suppress(*_UNREADABLE):
                kind = judge(table, piece, i)[0] or "label"
                if kind != "flag" and (kind != "number" or _read(table, piece, i, kind)):
                    found[i] = kind
    return dict(sorted(found.items())[:_MOST_CANDIDATES])


def _first_pieces(table: Table, positions: list[int]) -> list[Piece]:
    """Of all these columns together, or else of those that can be loaded."""
    try:
        return [table.load(next(iter(table.chunks(positions))), positions)] if positions else []
    except _UNREADABLE:
        half = len(positions) // 2
        halves = (positions[:half], positions[half:]) if half else ()
        return [piece for some in halves for piece in _first_pieces(table, some)]


def read_candidates(table: Table, piece: Piece) -> dict[str, Candidate]:
    found = {}
    for position, kind in (table.candidates or {}).items():
        with suppress(*_UNREADABLE), holding_warnings():
            if position in piece.columns and (read := _read(table, piece, position, kind)):
                found[table.names[position]] = read
    return found


def _read(table: Table, piece: Piece, position: int, kind: Kind) -> Candidate | None:
    values = piece.columns[position]
    meaning = _meaning(table.names[position])
    if isinstance(values, np.ndarray):
        return _numeric(values, meaning)
    import pyarrow as pa

    from bayeslin._data.parsing.convert import convert
    from bayeslin._data.parsing.kinds import is_text, tidy

    if kind == "date":
        days = convert(piece.numbers.get(position, values), kind, table, position, ())[0]
        seconds = _numeric(np.round(days * 86_400), "date")
        return seconds and Candidate(seconds.keys, days, "date")
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    levels = encoded.dictionary
    codes = encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    if is_text(levels):
        levels = tidy(levels, table.missing_words if table.is_text or table.missing else ("",))
    for numeric in pa.int64(), pa.float64():
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            found = _numeric(levels.cast(numeric).to_numpy(zero_copy_only=False), meaning)
            if found is None and kind == "number":
                return None
            if found is not None and found.values is not None:
                keys = None if found.keys is None else _each(found.keys, codes)
                return Candidate(keys, _each(found.values, codes), meaning)
    return Candidate(_each(_text_keys(levels), codes), None, meaning)


def _meaning(name: str) -> Meaning:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    patterns = _WORDS.items()
    return next(
        (m for m, p in patterns if re.search(f"(?:^|[^a-z])(?:{p})(?:$|[^a-z])", words)), ""
    )


def _numeric(values: Array, meaning: Meaning) -> Candidate | None:
    if values.dtype.kind in "iu":
        return Candidate(scattered(values), values.astype(float), meaning)
    is_given = np.abs(values) < np.float64(2.0**62)
    given = np.where(is_given, values, 0)
    gaps = np.where(is_given, 0, np.nan)
    if (given != np.round(given)).any():
        return None if meaning in ("", "code", "flag") else Candidate(None, given + gaps, meaning)
    return Candidate(scattered(given.astype(np.int64)) + gaps, given + gaps, meaning)


def _each(by_level: Array, codes: Array) -> Array:
    return np.asarray(np.append(by_level, np.nan)[codes])


def _text_keys(levels: Any) -> Array:
    import pyarrow as pa
    from pandas.util import hash_array

    words = levels.cast(pa.large_string())
    keys = scattered(hash_array(words.fill_null("").to_numpy(False), categorize=False))
    return np.where(words.is_valid().to_numpy(False), keys, np.nan)


def label_keys(labels: Labels) -> Array:
    """A grouping's labels as a candidate's keys."""
    import pyarrow as pa

    is_whole = pa.types.is_integer(labels.levels.type)
    keys = scattered(labels.levels.to_numpy()) if is_whole else _text_keys(labels.levels)
    return _each(keys, labels.codes)


def scattered(integers: Array) -> Array:
    """A hash, SplitMix64, as a number between 0 and 1."""
    mixed = integers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    return np.asarray(((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53)
