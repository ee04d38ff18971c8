"""How many rows were left out for missing values, in which columns, and how those were written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeslin._data.batch import Batch, Labels

_MOST_COLUMNS = 5


@dataclass(frozen=True)
class Dropped:
    """Tallies add. A row with several gaps counts once in `n`, and in each of its columns."""

    n: int = 0
    columns: Mapping[str, int] = field(default_factory=dict)
    markers: frozenset[tuple[str, str]] = frozenset()  # a category's name, and a word for missing

    @staticmethod
    def of(n: int, batch: Batch, wanted: Any = True) -> Dropped:
        """`wanted` is false for rows that count for nothing anyway."""
        columns = {}
        markers = set()
        for (name, _), column in batch.columns.items():
            is_gap = column.codes < 0 if isinstance(column, Labels) else np.isnan(column)
            is_role = name.startswith("\0")  # counts and the like, which repeat a named column
            if not is_role and (count := int(np.sum(is_gap & wanted))):
                columns[name] = count
                markers |= {(name, word) for word in getattr(column, "markers", ())}
        return Dropped(n, columns, frozenset(markers))

    def __add__(self, other: Dropped) -> Dropped:
        if not (self.n and other.n):
            return self if self.n else other
        columns = Counter(self.columns) + Counter(other.columns)
        return Dropped(self.n + other.n, columns, self.markers | other.markers)

    def __str__(self) -> str:
        """Such as `11 in sex (NA), 2 in mass`."""
        parts = []
        for name, n in sorted(self.columns.items(), key=lambda item: (-item[1], item[0])):
            words = sorted(word or "empty" for column, word in self.markers if column == name)
            parts.append(f"{n:,} in {name}" + (f" ({' or '.join(words)})" if words else ""))
        more = len(parts) - _MOST_COLUMNS
        return ", ".join(parts[:_MOST_COLUMNS]) + (f", and in {more:,} more" if more > 0 else "")

    def to_json(self) -> dict[str, Any]:
        return {"columns": dict(self.columns), "markers": sorted(self.markers)}

    @staticmethod
    def from_json(n: int, saved: Mapping[str, Any]) -> Dropped:
        columns = {str(name): int(count) for name, count in saved["columns"].items()}
        markers = frozenset((str(name), str(word)) for name, word in saved["markers"])
        return Dropped(n, columns, markers)
