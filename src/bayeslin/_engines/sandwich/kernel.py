"""The compiled loop that adds each row's cross-products to its cluster's."""

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array


@compiled(fastmath={"contract"})
def cross_products(rows: Array, codes: Array, size: int) -> Array:
    """For each of `size` clusters, the lower triangle of Σ row·rowᵀ, row by row."""
    width = rows.shape[1]
    sums = np.zeros((size, width * (width + 1) // 2))
    for i in range(len(rows)):
        cluster_sums = sums[codes[i]]
        row = rows[i]
        start = np.uint64(0)
        for a in range(np.uint64(width)):  # unsigned indices need no test, so this is vectorised
            value = row[a]
            stop = a + np.uint64(1)
            for b in range(stop):
                cluster_sums[start + b] += value * row[b]
            start += stop
    return sums
