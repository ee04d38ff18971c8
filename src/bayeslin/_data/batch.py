"""What the data stage hands on: some rows of some columns, and where they came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array

# Dates become days since 1970-01-01, and flags (yes/no, true/false) become 1 or 0.
# The side of a cell such as <0.5 is −1, that of >200 is +1, and that of any other is 0. A column
# whose sides are asked for may have such cells among its numbers.
Kind: TypeAlias = Literal["number", "date", "flag", "label", "group", "side"]
Request: TypeAlias = tuple[str, Kind]
Meaning: TypeAlias = Literal["", "code", "flag", "time", "date", "east", "north"]
Zones: TypeAlias = frozenset[tuple[str, bool]]  # a date column, and whether a time in it has a zone
KeptWords: TypeAlias = Mapping[str, frozenset[str]]  # by column, labels such as NA that are meant


@dataclass(frozen=True)
class Labels:
    """A category column: row i holds `levels[codes[i]]`, or is missing where the code is -1."""

    codes: Array
    levels: Any  # a list of text; for a grouping, an Arrow array
    ordered: bool = False  # the data gave the levels their order
    ranked: bool | None = (
        None  # whether a categorical type is an ordered one; None for no such type
    )
    markers: frozenset[str] = frozenset()  # how the missing values were written

    def __getitem__(self, rows: slice | Array) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.ordered, self.ranked, self.markers)


@dataclass(frozen=True)
class Candidate:
    """A column that could label clusters, or give the time or the place. NaN where missing."""

    keys: (
        Array | None
    )  # each label's hash, from 0 to 1 and alike in every batch; None if fractional
    values: Array | None  # if it holds numbers or dates
    meaning: Meaning = ""

    def __getitem__(self, rows: Array) -> "Candidate":
        keys, values = (None if part is None else part[rows] for part in (self.keys, self.values))
        return Candidate(keys, values, self.meaning)


@dataclass(frozen=True)
class Batch:
    """Float64 columns, NaN where missing, and `Labels`."""

    n: int
    columns: dict[Request, Any]
    place: Callable[[int], str]  # row → "sales.csv, line 12"
    original: Any = None  # every column as it was read, in an Arrow table, if asked for
    zones: Zones = frozenset()  # known only as the rows are read
    candidates: Callable[[], dict[str, Candidate]] = dict  # read on demand, if they were loaded
    # A date column → how many days each row's own clock is ahead of UTC. Read on demand.
    utc_offsets: Callable[[str], Array | float] = lambda _: 0.0

    def take(self, rows: Array) -> "Batch":
        """Some rows, by position. They remember where they came from."""
        columns = {request: column[rows] for request, column in self.columns.items()}
        original = None if self.original is None else self.original.take(rows)
        return Batch(
            len(rows),
            columns,
            lambda row: self.place(int(rows[row])),
            original,
            candidates=lambda: {
                name: candidate[rows] for name, candidate in self.candidates().items()
            },
            utc_offsets=lambda name: np.broadcast_to(self.utc_offsets(name), self.n)[rows],
        )


class UnreadableCell(Exception):
    """A value that is not of the kind asked for. Whoever knows the place reports it."""

    def __init__(self, row: int, value: object, problem: str) -> None:
        super().__init__(row, value, problem)
        self.row = row
        self.value = value
        self.problem = problem


class UnreadableValue(BayeslinError):
    """An `UnreadableCell`, with its place. Its column may have been given the wrong kind."""


def label(value: object) -> str:
    """One spelling for each level, so that 2, 2.0 and "2" are the same in any file or frame."""
    text = unicodedata.normalize("NFC", str(value).strip())
    if text.casefold() in ("true", "false"):
        return text.capitalize()
    text = re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)
    return "0" if text == "-0" else text


def check_finite(values: Array, names: Iterable[str], batch: Batch) -> None:
    """`values` has one column for each name."""
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values.reshape(batch.n, -1)))[0]
        value = values.reshape(batch.n, -1)[row, column]
        raise BayeslinError(
            f"{batch.place(row)}: {list(names)[column]} is "
            f"{'undefined' if np.isnan(value) else 'infinite'}. "
            "Correct or remove the row, or change the formula."
        )
