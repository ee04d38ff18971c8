"""The compiled loop that rotates rows into their levels' triangles."""

import math

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array


@compiled(fastmath={"contract"})
def rotate_in(triangles: Array, codes: Array, rows: Array) -> int:
    """Givens rotations of each row [z x y] into the (q, q + m) triangle of its level, in place.

    What is left of [x y] lies within the levels. Those rows that are not zero are moved to the top
    of `rows`, and their number is returned.
    """
    q, width, filled = triangles.shape[1], triangles.shape[2], 0
    for i in range(len(codes)):
        g, is_spent = codes[i], False
        for a in range(q):
            top, own = triangles[g, a, a], rows[i, a]
            if own == 0:
                continue
            length = math.sqrt(top * top + own * own)
            cos, sin, is_spent = top / length, own / length, top == 0
            for j in range(a, width):
                top, own = triangles[g, a, j], rows[i, j]
                triangles[g, a, j], rows[i, j] = cos * top + sin * own, cos * own - sin * top
            if is_spent:
                break
        if not is_spent:
            for j in range(q, width):
                rows[filled, j] = rows[i, j]
            filled += 1
    return filled
