"""One file or frame, read piece by piece."""

import re
import shlex
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._data.batch import Kind, Request

_WORDS = ("", "NA", "N/A", "n/a", "N/a", "#N/A", "#NA", "<NA>", "null", "NULL", "Null")
_NAN = ("NaN", "nan", "NAN")
USUAL_MISSING = _WORDS + _NAN
LONE_POINT = "."  # how Stata and SAS write a missing value
# In a file of text, these labels are missing values, unless the model knows them as levels.
MISSING_LABELS = frozenset([*USUAL_MISSING, LONE_POINT])


class MissingColumn(BayeslinError):
    """The caller may know why the column was wanted, and how to do without it."""

    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class Piece:
    """Columns as they are stored, by position: NumPy numbers, or Arrow arrays of any type."""

    n: int
    columns: dict[int, Any]
    place: Callable[[int], str]
    # Where the stored text is only how numbers are shown, as for a sheet's times: those numbers.
    numbers: dict[int, Any] = field(default_factory=dict)


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    """A header as people mean it: letter case and stray spaces do not count."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def missing_option(*words: object) -> str:
    """How to name these words for a missing value, in a shell and in Python."""
    texts = [str(word) for word in words]
    flags = " ".join(f"--missing {shlex.quote(text)}" for text in texts)
    return (
        f"{flags} (in Python, bl.Files(path, missing={texts[0] if len(texts) == 1 else texts!r}))"
    )


def grouping_columns(name: str) -> list[str]:
    """As in a formula, a:b has a level for each pair that occurs. fixest writes it a^b."""
    parts = re.findall(r"(?:`[^`]*`|[^:^])+", name) if re.search("[:^`]", name) else []
    return [part.strip().strip("`") for part in parts] or [name]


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
    missing: tuple[str, ...] | None = None  # "", and then the user's words for a missing value
    pandas_categories: Collection[int] = ()  # pandas keeps their levels in an order that was chosen
    untyped: Collection[int] = ()  # in a table that is not all text, the columns that are
    index_names: Collection[str] = ()  # of a pandas index: these count only where they are named
    is_utc = False  # its times come from a model, so they suit it with or without a zone
    candidates: dict[int, Kind] | None = None  # further columns to load, once they are sought

    @property
    def missing_words(self) -> tuple[str, ...]:
        return self.missing or USUAL_MISSING

    @property
    def named_missing(self) -> tuple[str, ...]:
        """The words for a missing value that the user gave, without the "" that leads them."""
        return (self.missing or ())[1:]

    @property
    def missing_numbers(self) -> tuple[str, ...]:
        """Naming "" keeps labels such as NA. Among numbers and dates, that is still missing."""
        keeps_labels = "" in self.named_missing
        return self.missing_words + (USUAL_MISSING if keeps_labels else ())

    @property
    def missing_labels(self) -> frozenset[str]:
        """A table with types has its own missing values, so a label NA in it is meant."""
        return MISSING_LABELS if self.is_text else frozenset()

    def columns_of(self, name: str) -> list[str]:
        """A grouping's name may join several columns, unless the table has one of that name."""
        return [name] if self.find(name) else grouping_columns(name)

    @cached_property
    def read_plainly(self) -> set[int]:
        """The columns of which some rows were read with a decimal point, for want of evidence."""
        return set()

    @cached_property
    def checked_states(self) -> set[object]:
        """The states of `decimals` and `read_plainly` that were found free of contradiction."""
        return set()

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

    def find(self, name: str) -> list[int]:
        found = self._positions.get(name, [])
        if not found and self.is_file:
            found = [i for i, header in enumerate(self.names) if folded(header) == folded(name)]
        return found

    def position(self, name: str) -> int:
        if not (found := self.find(name)):
            hint = suggestion(name, filter(None, self.names))
            raise MissingColumn(f"There is no column {name!r} in {self.label}. {hint}", name)
        if len(found) > 1:
            raise BayeslinError(
                f"There are two columns named {name!r} in {self.label}. Rename one."
            )
        return found[0]

    def needs(self, requests: Sequence[Request], everything: bool) -> Collection[int]:
        positions = {self.position(name) for name, _ in requests}
        return range(len(self.names)) if everything else sorted(positions)
