"""Whitened rows → the cross-products that elimination needs, piece by piece."""

import numpy as np
from scipy import sparse

from bayeslin._base.values import Array
from bayeslin._engines.levels.layout import EffectLayout
from bayeslin._engines.levels.products import WhitenedProducts, first_shape
from bayeslin._stats.moments import gram_of
from bayeslin._stats.rotations import rotate_in


class Gathering:
    def __init__(self, layout: EffectLayout, width: int) -> None:
        """`width` is the number of the columns C."""
        self._layout, self._width = layout, width
        n_levels, self._q = first_shape(layout)
        self._n_first = n_levels * self._q
        n_later = layout.n_effects - self._n_first
        self._triangles = np.zeros((n_levels, self._q, self._q + width))
        self._within = np.zeros((width, width))
        self._later_products = np.zeros((n_later, width))
        self._later_gram = sparse.csr_array((layout.n_effects, n_later)) if n_later else None

    def add(self, effects: Array, columns: Array) -> None:
        """`columns` are the multiples of the effects, and then C. They are overwritten."""
        q = self._q
        n_loads = effects.shape[1]
        if n_loads > q:
            values, others = columns[:, :n_loads], columns[:, n_loads : n_loads + self._width]
            loads = self._layout.sparse_loads(effects.copy(), values.copy())
            loads.eliminate_zeros()
            later = loads[:, self._n_first :]
            self._later_gram += (loads.T @ later).tocsr()
            self._later_products += later.T @ others
            columns = np.hstack([values[:, :q], others])
        if q:
            columns = columns[: rotate_in(self._triangles, effects[:, 0] // q, columns)]
        rest = columns[:, q : q + self._width]
        self._within += gram_of(rest)

    def products(self) -> WhitenedProducts:
        triangles, rows = map(np.ascontiguousarray, np.split(self._triangles, [self._q], axis=2))
        if self._later_gram is None:
            return WhitenedProducts(self._layout, triangles, rows, self._within)
        self._later_gram.sort_indices()
        later = self._later_gram, self._later_products
        return WhitenedProducts(self._layout, triangles, rows, self._within, *later)
