"""What the data stage hands on: some rows of some columns, and where they came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from bayeslin._base.values import Array

# Dates become days since 1970-01-01, and flags (yes/no, true/false) become 1 or 0.
Kind: TypeAlias = Literal["number", "date", "flag", "label"]
Request: TypeAlias = tuple[str, Kind]


@dataclass(frozen=True)
class Labels:
    """A category column: row i holds `levels[codes[i]]`, or is missing where the code is -1."""

    codes: Array
    levels: list[str]
    ordered: bool = False  # the data gave the levels their order

    def __getitem__(self, rows: slice | Array) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.ordered)


@dataclass(frozen=True)
class Batch:
    """Float64 columns, NaN where missing, and `Labels`."""

    n: int
    columns: dict[Request, Any]
    place: Callable[[int], str]  # row → "sales.csv, line 12"
    original: Any = None  # every column as it was read, in an Arrow table, if asked for

    def take(self, rows: Array) -> "Batch":
        """Some rows, by position. They remember where they came from."""
        columns = {request: column[rows] for request, column in self.columns.items()}
        original = None if self.original is None else self.original.take(rows)
        return Batch(len(rows), columns, lambda row: self.place(int(rows[row])), original)


class UnreadableCell(Exception):
    """A value that is not of the kind asked for. Whoever knows the place reports it."""

    def __init__(self, row: int, value: object, problem: str) -> None:
        super().__init__(row, value, problem)
        self.row, self.value, self.problem = row, value, problem
