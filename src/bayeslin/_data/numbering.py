"""Values → the distinct ones in the order in which they first stand, and each value's code."""

from typing import Any

import numpy as np
import pyarrow as pa

from bayeslin._base.values import Array

_MANY = 4096
_MOST_SPREAD = 4  # times the number of values


def numbered(values: Any) -> tuple[Array, Any]:
    """The codes, with -1 for a null; and the distinct values, in Arrow."""
    if values.type == pa.int64() and len(values) >= _MANY and not values.null_count:
        numbers = values.to_numpy()
        least = int(numbers.min())
        if (size := int(numbers.max()) - least + 1) <= _MOST_SPREAD * len(values):
            codes, firsts = _by_table(numbers - least, size)
            return codes, values.take(firsts)
    encoded = values.dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def _by_table(numbers: Array, size: int) -> tuple[Array, Array]:
    """Ids usually lie close together. They can then index a table, which is quicker than a hash."""
    rows = np.arange(len(numbers), dtype=np.int32)
    table = np.empty(size, np.int32)
    table[numbers[::-1]] = rows[::-1]  # where an index repeats, NumPy keeps the last value
    firsts = np.flatnonzero(table.take(numbers) == rows)
    table[numbers.take(firsts)] = rows[: len(firsts)]
    return table.take(numbers), firsts
