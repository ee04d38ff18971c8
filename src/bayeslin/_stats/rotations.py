"""The compiled loop that rotates rows into their levels' triangles."""

import math

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array


@compiled(fastmath={"contract"})
def rotate_in(triangles: Array, codes: Array, rows: Array) -> int:
    """Givens rotations of each row [z x y] into the (q, q + m) triangle of its level, in place.

    What is left of [x y] lies within the levels. Those rows that are not zero are moved to the top
    of `rows`, and their number is returned. Columns beyond the triangles' are only moved.
    """
    filled = 0
    for i in range(len(codes)):
        is_spent = False
        for a in range(triangles.shape[1]):
            # Loops from 0 over views need no test for negative indices, so they are vectorised.
            kept, row = triangles[codes[i], a, a:], rows[i, a:]
            top, own = kept[0], row[0]
            if own == 0:
                continue
            length = math.sqrt(top * top + own * own)
            cos, sin, is_spent = top / length, own / length, top == 0
            for j in range(len(kept)):
                top, own = kept[j], row[j]
                kept[j], row[j] = cos * top + sin * own, cos * own - sin * top
            if is_spent:
                break
        for j in range(rows.shape[1]):
            rows[filled, j] = rows[i, j]
        filled += not is_spent
    return filled
