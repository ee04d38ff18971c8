"""The cross-products of the effects' columns Z and some other columns C, as elimination needs them.

The largest grouping enters by its levels' triangles, so that nothing is subtracted for it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._base.values import Array, shaped
from bayeslin._engines.levels.layout import EffectLayout


class Products(ABC):
    layout: EffectLayout
    triangles: Array  # of the first grouping's levels: the R of their Z, (levels, q, q)
    rows: Array  # and QᵀC, (levels, q, columns)
    within: Array  # the cross-products of what those levels leave of C

    @property
    @abstractmethod
    def with_columns(self) -> Array:
        """ZᵀC."""

    @property
    @abstractmethod
    def nested(self) -> tuple[Array, Array]:
        """ZᵀZ of the nested groupings, as the kernel's blocks A and links V."""

    @property
    @abstractmethod
    def crossed(self) -> Any:
        """ZᵀZ of the crossed effects, as a sparse matrix. Only its upper triangle need be whole."""


class PlainProducts(Products):
    """From the statistics of one pass. C is ones + ([X y] − centre)·columns."""

    def __init__(self, layout: EffectLayout, centre: Array, ones: Array, columns: Array) -> None:
        self.layout = layout
        self._centre = centre
        self._ones = ones
        self._columns = columns
        first = (layout.nested or layout.crossed)[0]
        within = layout.groups.levels[first].within @ columns
        self.triangles, self.rows = layout.triangles(first), self._level_rows(first)
        if not layout.nested:  # no grouping is taken out first
            within = np.vstack([within, self.rows.reshape(-1, len(ones))])
            self.triangles, self.rows = self.triangles[:0], self.rows[:0]
        self.within = within.T @ within

    def _level_rows(self, k: int) -> Array:
        level = self.layout.groups.levels[k]
        matrix = np.zeros((len(level.origin), len(self._ones)))
        matrix[0] = self._ones + (level.origin[level.q :] - self._centre) @ self._columns
        matrix[level.q :] = self._columns
        rows = level.triangles.reshape(-1, len(matrix)) @ matrix
        return np.asarray(rows.reshape(-1, level.q, len(self._ones)))

    @cached_property
    def with_columns(self) -> Array:
        layout = self.layout
        products = np.empty((layout.n_effects, len(self.within)))
        for k in range(len(layout.sizes)):
            rows = self.rows if [k] == layout.nested[:1] else self._level_rows(k)
            place = products[layout.span(k)].reshape(rows.shape)
            np.einsum("gab,gac->gbc", layout.triangles(k), rows, out=place)
        return products

    @property
    def nested(self) -> tuple[Array, Array]:
        return self.layout.nested_part[1:]

    @property
    def crossed(self) -> Any:
        return self.layout.crossed_part


@dataclass(frozen=True, eq=False)
class WhitenedProducts(Products):
    """Of rows that were whitened or reweighted. Their levels meet just where the plain ones do."""

    layout: EffectLayout
    triangles: Array
    rows: Array
    within: Array
    later_gram: Any = None  # the sparse ZᵀZ's columns for all but the first grouping
    later_products: Array | None = None  # and the rows of ZᵀC for those

    @cached_property
    def with_columns(self) -> Array:
        first = (self.triangles.transpose(0, 2, 1) @ self.rows).reshape(-1, len(self.within))
        return first if self.later_products is None else np.vstack([first, self.later_products])

    @property
    def _n_first(self) -> int:
        return int(self.triangles.shape[0] * self.triangles.shape[1])

    @cached_property
    def nested(self) -> tuple[Array, Array]:
        (_, start, _, first_link, linked), plain_blocks, plain_links = self.layout.nested_part
        blocks, links = np.zeros(plain_blocks.shape), np.zeros(plain_links.shape)
        n_levels, q, _ = self.triangles.shape
        blocks[:n_levels, :q, :q] = self.triangles.transpose(0, 2, 1) @ self.triangles
        is_used = np.arange(self.layout.width) < np.diff(start)[:, None]
        later = is_used[n_levels:]
        level, a, b = np.nonzero(later[:, :, None] & later[:, None])
        level += n_levels
        blocks[level, a, b] = self._entries(start[level] + a, start[level] + b)
        owner = np.repeat(np.arange(len(blocks)), np.diff(first_link))
        link, a = np.nonzero(is_used[owner])
        links[a, link] = self._entries(start[owner[link]] + a, linked[link])
        return blocks, links

    def _entries(self, rows: Array, columns: Array) -> Array:
        if not len(rows):
            return np.zeros(0)
        return np.asarray(self.later_gram[rows, columns - self._n_first]).ravel()

    @cached_property
    def crossed(self) -> Any:
        if self.later_gram is None:
            return sparse.csr_array((0, 0))
        n_nested = self.layout.n_nested
        return self.later_gram[n_nested:, n_nested - self._n_first :]

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"triangles": self.triangles, "rows": self.rows, "within": self.within}
        if self.later_products is None:
            return arrays
        gram = self.later_gram
        entries = {"values": gram.data, "places": gram.indices, "starts": gram.indptr}
        return arrays | entries | {"later": self.later_products}

    @staticmethod
    def from_arrays(
        arrays: Mapping[str, Array], layout: EffectLayout, width: int
    ) -> WhitenedProducts:
        n_levels, q = first_shape(layout)
        triangles = shaped(arrays["triangles"], n_levels, q, q)
        rows = shaped(arrays["rows"], n_levels, q, width)
        within = shaped(arrays["within"], width, width)
        if not (n_later := layout.n_effects - n_levels * q):
            return WhitenedProducts(layout, triangles, rows, within)
        entries = arrays["values"], arrays["places"], arrays["starts"]
        gram = sparse.csr_array(entries, (layout.n_effects, n_later))
        gram.check_format()
        later = shaped(arrays["later"], n_later, width)
        return WhitenedProducts(layout, triangles, rows, within, gram, later)


def first_shape(layout: EffectLayout) -> tuple[int, int]:
    """The levels of the grouping that is taken out first, and the effects of each."""
    if not layout.nested:
        return 0, 0
    return layout.sizes[layout.nested[0]], layout.q[layout.nested[0]]
