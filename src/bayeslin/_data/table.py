"""One file or frame, read piece by piece."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._data.batch import Request


@dataclass(frozen=True)
class Piece:
    """Columns as they are stored, by position: NumPy numbers, or Arrow arrays of any type."""

    n: int
    columns: dict[int, Any]
    place: Callable[[int], str]


def folded(name: str) -> str:
    """A header as people mean it: letter case and stray spaces do not count."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


class Table(ABC):
    """Subclasses say how to cut their rows into chunks, and how to load one."""

    label = "the data"
    names: list[str]
    is_file = False
    is_text = False  # every cell is text, so the content must tell a column's kind
    stores_numbers = False  # its numeric cells have been written out as text, with a point
    plain_is_point = True  # unless its column says otherwise, 1.234 is a decimal
    decimal: str | None = None  # as the user gave it
    date_order: str | None = None

    @cached_property
    def decimals(self) -> dict[int, str | None]:
        """The mark that each column's own values show, as far as they have been searched."""
        return {}

    @abstractmethod
    def chunks(self, positions: Collection[int]) -> Iterable[Any]:
        """At least one token for `load`. This part runs on one thread, so keep it light."""

    @abstractmethod
    def load(self, chunk: Any, positions: Collection[int], numeric: Collection[int] = ()) -> Piece:
        """Those at `numeric` are wanted as numbers only, and may come back so."""

    def fraction(self, chunk: Any) -> float:
        """How far through the table a chunk lies, for the progress bar."""
        return 0.0

    def shares(self) -> list["Table"]:
        """The same rows, as tables that separate machines can read."""
        return [self]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            found.setdefault(name, []).append(position)
        return found

    def position(self, name: str) -> int:
        found = self._positions.get(name, [])
        if not found and self.is_file:
            found = [i for i, header in enumerate(self.names) if folded(header) == folded(name)]
        if not found:
            hint = suggestion(name, filter(None, self.names))
            raise BayeslinError(f"There is no column {name!r} in {self.label}. {hint}")
        if len(found) > 1:
            raise BayeslinError(
                f"There are two columns named {name!r} in {self.label}. Rename one."
            )
        return found[0]

    def needs(self, requests: Sequence[Request], everything: bool) -> Collection[int]:
        positions = {self.position(name) for name, _ in requests}
        return range(len(self.names)) if everything else sorted(positions)
