"""Cells such as <0.5 and >200, which give a limit and the side of it on which the value lies."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.values import Array
from bayeslin._data.parsing.kinds import is_text

_BELOW, _ABOVE = "<≤＜", ">≥＞"
SIGNS = _BELOW + _ABOVE + "="
# A sign counts only before a number, so that a word such as <NA> keeps its meaning.
_CELL = r"""^([\s"]*)[{}]=?[\s\x{{a0}}]*([-+−$€£¥]*[.,]?\d)"""
SIDED_CELL = _CELL.format(_BELOW + _ABOVE)


def _texts(values: Any) -> Any:
    """None for a column that does not hold text."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    return values.cast(pa.string()) if is_text(values) else None


def read_sides(values: Any) -> Array:
    if (cells := _texts(values)) is None:
        return np.zeros(len(values))
    below, above = (
        pc.match_substring_regex(cells, _CELL.format(signs)).fill_null(False).cast(pa.float64())
        for signs in (_BELOW, _ABOVE)
    )
    return np.asarray(pc.subtract(above, below).to_numpy(zero_copy_only=False))


def without_sides(values: Any) -> Any:
    cells = _texts(values)
    return values if cells is None else pc.replace_substring_regex(cells, SIDED_CELL, r"\1\2")
