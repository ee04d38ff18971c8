"""Decide what kind each column is, from its type or, for text, from its values.

A `survey` looks at the first values, and is nearly always right. A `census` counts them all, so
that the order of rows and files cannot matter.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from bayeslin._base import limits
from bayeslin._data.batch import Kind
from bayeslin._data.table import Piece, Table

Verdict: TypeAlias = tuple[Kind | None, bool]  # the kind, if any rows tell; and whether it is final

_SAMPLE = 2000  # values from which a survey judges


def survey(names: Sequence[str], table: Table) -> dict[str, Verdict]:
    """Read on only for columns that are so far empty, or all yes and no."""
    verdicts: dict[str, Verdict] = dict.fromkeys(names, (None, False))
    positions = {name: table.position(name) for name in names}
    for chunk in table.chunks(set(positions.values())):
        piece = table.load(chunk, set(positions.values()))
        for name, position in list(positions.items()):
            kind, is_final = judge(table, piece, position)
            verdicts[name] = kind or verdicts[name][0], is_final
            if is_final:
                del positions[name]
        if not positions:
            break
    return verdicts


def settle(names: Sequence[str], surveys: Iterable[dict[str, Verdict]]) -> dict[str, Kind]:
    """Combine the tables' verdicts, asking for no more of them than is needed."""
    kinds: dict[str, Kind] = dict.fromkeys(names, "number")
    unsettled = set(names)
    for verdicts in surveys:
        for name in list(unsettled):
            kind, is_final = verdicts[name]
            kinds[name] = kind or kinds[name]
            if is_final:
                unsettled.remove(name)
        if not unsettled:
            break
    return kinds


def judge(table: Table, piece: Piece, position: int) -> Verdict:
    values = piece.numbers.get(position, piece.columns[position])
    if isinstance(values, np.ndarray):
        return "flag" if values.dtype == bool else "number", True
    import pyarrow as pa

    from bayeslin._data.parsing.kinds import is_text, tidy
    from bayeslin._data.typed import is_date, is_opaque

    if pa.types.is_null(values.type):
        return None, False
    if pa.types.is_dictionary(values.type) or is_opaque(values):
        return "label", True
    if not is_text(values):
        typed: Kind = "date" if is_date(values) else "number"
        return "flag" if values.type == pa.bool_() else typed, True
    is_untyped = table.is_text or position in table.untyped
    head = tidy(values[:_SAMPLE], table.missing_words).drop_null()
    if len(head) == _SAMPLE and (plain := _kind_of_plain(head, is_untyped)):
        return plain, True  # with no need to tidy all of the chunk
    cells = tidy(values, table.missing_words).drop_null()
    if len(cells) == 0:
        return None, False
    kind = _kind_of_plain(cells[:_SAMPLE], is_untyped) or _kind_of(_counts(cells, _SAMPLE))
    return kind, kind != "flag"


def _kind_of_plain(cells: Any, is_untyped: bool) -> Kind | None:
    """For text that is all plain numbers. Whole ones that a frame keeps as text are codes."""
    import pyarrow as pa

    with suppress(pa.ArrowInvalid):
        numbers = cells.cast(pa.float64()).to_numpy()
        return "number" if is_untyped or np.any(numbers != np.round(numbers)) else "label"
    return None


def _kind_of(counts: Counter[str]) -> Kind:
    from bayeslin._data.parsing.kinds import kind_of_cells

    return kind_of_cells(counts)


def _counts(cells: Any, most: int) -> Counter[str]:
    counted = cells.value_counts()[:most]
    words, numbers = (counted.field(name).to_pylist() for name in ("values", "counts"))
    return Counter(dict(zip(words, numbers, strict=True)))


@dataclass
class Census:
    """What some rows hold in one column. Censuses add."""

    verdicts: set[Kind] = field(default_factory=set)  # of each piece on its own
    counts: Counter[str] = field(default_factory=Counter)  # of every value, as text
    has_text: bool = False  # as opposed to types that say what they are

    def __add__(self, other: "Census") -> "Census":
        if self.is_full:
            return self
        has_text = self.has_text or other.has_text
        return Census(self.verdicts | other.verdicts, self.counts + other.counts, has_text)

    @property
    def is_full(self) -> bool:
        """It has too many values for a category, so it reads as what they are, or not at all."""
        return len(self.counts) > limits.LEVELS

    @property
    def kind(self) -> Kind:
        if not self.counts or (len(self.verdicts) < 2 and not self.has_text):
            return max(self.verdicts, default="number")
        import pyarrow as pa

        words = pa.array(list(self.counts), pa.string())
        return _kind_of_plain(words, "number" in self.verdicts) or _kind_of(self.counts)


def census(names: Sequence[str], table: Table) -> tuple[Census, ...]:
    positions = [table.position(name) for name in names]
    totals = [Census() for _ in names]
    for chunk in table.chunks(set(positions)):
        piece = table.load(chunk, set(positions))
        for i, position in enumerate(positions):
            if not totals[i].is_full:
                totals[i] += _census(table, piece, position)
        if all(total.is_full for total in totals):
            break
    return tuple(totals)


def _census(table: Table, piece: Piece, position: int) -> Census:
    import pyarrow as pa

    from bayeslin._data.parsing.kinds import is_text, tidy
    from bayeslin._data.typed import days, is_date

    if (kind := judge(table, piece, position)[0]) is None:
        return Census()
    values = piece.numbers.get(position, piece.columns[position])
    values = pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
    has_text = is_text(values)
    if is_date(values):
        values = pa.array(days(values), from_pandas=True).cast(pa.int32(), safe=False)
        values = values.cast(pa.date32())
    try:
        cells = tidy(values, table.missing_words).drop_null()
    except pa.ArrowException:  # a type that has no text
        return Census({kind})
    return Census({kind}, _counts(cells, limits.LEVELS + 1), has_text)
