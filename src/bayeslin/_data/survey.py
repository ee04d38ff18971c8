"""Decide what kind each column is, from its type or, for text, from its first values."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from bayeslin._data.batch import Kind
from bayeslin._data.table import Table

Verdict: TypeAlias = tuple[Kind | None, bool]  # the kind, if any rows tell; and whether it is final


def survey(names: Sequence[str], table: Table) -> dict[str, Verdict]:
    """Read on only for columns that are so far empty, or all yes and no."""
    verdicts: dict[str, Verdict] = dict.fromkeys(names, (None, False))
    positions = {name: table.position(name) for name in names}
    for chunk in table.chunks(set(positions.values())):
        piece = table.load(chunk, set(positions.values()))
        for name, position in list(positions.items()):
            kind, is_final = _judge(piece.columns[position], table.is_text)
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


def _judge(values: Any, all_text: bool) -> Verdict:
    if isinstance(values, np.ndarray):
        return "flag" if values.dtype == bool else "number", True
    import pyarrow as pa

    from bayeslin._data.parsing.convert import is_date
    from bayeslin._data.parsing.kinds import SAMPLE, is_text, kind_of_cells, tidy

    if pa.types.is_null(values.type):
        return None, False
    if pa.types.is_dictionary(values.type):
        return "label", True
    if not is_text(values):
        typed: Kind = "date" if is_date(values) else "number"
        return "flag" if values.type == pa.bool_() else typed, True
    cells = tidy(values).drop_null()
    if len(cells) == 0:
        return None, False
    with suppress(pa.ArrowInvalid):
        numbers = cells[:SAMPLE].cast(pa.float64()).to_numpy()
        # Whole numbers that a frame keeps as text are codes.
        return "number" if all_text or np.any(numbers != np.round(numbers)) else "label", True
    kind = kind_of_cells(cells)
    return kind, kind != "flag"
