"""The compiled loop that evaluates piecewise cubics, column by column."""

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array


@compiled(fastmath={"contract"})
def evaluate_pieces(x: Array, breaks: Array, starts: Array, pieces: Array) -> Array:
    """(columns, rows). `pieces[j, i]` multiply the powers of x − starts[i], up to breaks[i]."""
    found = np.zeros(len(x), np.uint32)
    gap = np.empty(len(x))
    for limit in breaks:  # with so few, counting beats a search
        for i in range(len(x)):
            found[i] += x[i] >= limit
    for i in range(len(x)):
        gap[i] = x[i] - starts[found[i]]
    values = np.empty((len(pieces), len(x)))
    for j in range(len(pieces)):
        c = pieces[j]
        curve = values[j]
        for i in range(len(x)):
            k = found[i]
            t = gap[i]
            curve[i] = c[k, 0] + t * (c[k, 1] + t * (c[k, 2] + t * c[k, 3]))
    return values
