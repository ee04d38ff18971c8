"""The compiled loop that rotates rows into their levels' triangles."""

import math

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array


@compiled(fastmath={"contract"})
def rotate_in(triangles: Array, codes: Array, rows: Array) -> np.int64:
    """Givens rotations of each row [z x y] into the (q, q + m) triangle of its level, in place.

    What is left of [x y] lies within the levels. Those rows that are not zero are moved to the top
    of `rows`, and their number is returned. Columns beyond the triangles' are only moved.
    """
    # Unsigned indices need no test for negative ones, so their loops are vectorised.
    q, width = np.uint64(triangles.shape[1]), np.uint64(triangles.shape[2])
    filled = np.uint64(0)
    for i in range(np.uint64(len(codes))):
        level = np.uint64(codes[i])
        is_spent = False
        for a in range(q):
            top = triangles[level, a, a]
            value = rows[i, a]
            if value == 0:
                continue
            length = math.sqrt(top * top + value * value)
            cos = top / length
            sin = value / length
            is_spent = top == 0
            for j in range(a, width):
                top = triangles[level, a, j]
                value = rows[i, j]
                triangles[level, a, j] = cos * top + sin * value
                rows[i, j] = cos * value - sin * top
            if is_spent:
                break
        if is_spent:
            continue
        if filled < i:
            for j in range(rows.shape[1]):
                rows[filled, j] = rows[i, j]
        filled += np.uint64(1)
    return np.int64(filled)
