"""The compiled loop that weighs a chain's coefficients at every node of the scales."""

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array


@compiled(fastmath={"reassoc", "contract"})
def residual_squares(rests: Array, columns: Array, w: Array, bounded_w: Array) -> Array:
    """‖rest·[w, bounded_w, −1]‖² at each node, where w belongs to these columns.

    `rests` is (columns and y, nodes, rows), and the bounded columns come last before y.
    """
    width, n_nodes, n_rows = rests.shape
    first_bounded = width - 1 - len(bounded_w)
    squares, residual = np.empty(n_nodes), np.empty(n_rows)
    for node in range(n_nodes):
        for i in range(n_rows):
            residual[i] = rests[width - 1, node, i]
        for j in range(len(w)):
            for i in range(n_rows):
                residual[i] -= w[j] * rests[columns[j], node, i]
        for j in range(len(bounded_w)):
            for i in range(n_rows):
                residual[i] -= bounded_w[j] * rests[first_bounded + j, node, i]
        total = 0.0
        for i in range(n_rows):
            total += residual[i] * residual[i]
        squares[node] = total
    return squares
