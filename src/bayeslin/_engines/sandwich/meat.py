"""Whitened rows [e u] → Σ ssᵀ over the clusters, where s = Σ e·u.

A cluster may span many blocks, so a block gives `sums` for each of its clusters, which add.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from bayeslin._base.threads import ordered_map, spans
from bayeslin._base.values import Array
from bayeslin._engines.query import LEVERAGE_ONE
from bayeslin._engines.sandwich.satterthwaite import Leverages, Satterthwaite

_PIECE_VALUES = 1 << 18
_NO_LEVERAGE = 1e-14


@dataclass(frozen=True, eq=False)
class Meat:
    """Of whole clusters. These add."""

    matrix: Array
    n_clusters: float
    largest: Array  # for HC1, the most of each coefficient's plain variance that one cluster gives
    satterthwaite: Satterthwaite | None = None

    def __add__(self, other: Meat) -> Meat:
        a, b = self.satterthwaite, other.satterthwaite
        sums = self.matrix + other.matrix, self.n_clusters + other.n_clusters
        return Meat(*sums, np.maximum(self.largest, other.largest), a + b if a and b else None)


@dataclass(frozen=True, eq=False)
class HC1:
    contrasts: Array  # the coefficients, at length 1
    p: int  # the columns of u

    @property
    def width(self) -> int:
        """The sums for each cluster."""
        return self.p + len(self.contrasts)

    def sums(self, white: Array, codes: Array, size: int) -> Array:
        from scipy import sparse  # not at the top, as every fit imports this file

        where, shape = (codes, np.arange(len(codes) + 1, dtype=codes.dtype)), (size, len(codes))
        scores = sparse.csc_array((white[:, 0].copy(), *where), shape) @ white
        shares = white @ np.pad(self.contrasts, ((0, 0), (1, 0))).T
        shares = sparse.csc_array((np.ones(len(codes)), *where), shape) @ np.square(shares, shares)
        return np.hstack([scores[:, 1:], shares])

    def of_clusters(self, sums: Array) -> Meat:
        scores = sums[:, : self.p]
        return Meat(scores.T @ scores, len(sums), sums[:, self.p :].max(axis=0, initial=0))

    def of_rows(self, white: Array, copies: Array) -> Meat:
        """Each copy of each row is a cluster."""
        scores = white[:, 1:] * (white[:, 0] * np.sqrt(copies))[:, None]
        shares = (white[:, 1:] @ self.contrasts.T) ** 2
        return Meat(scores.T @ scores, copies.sum(), shares.max(axis=0, initial=0))


class HC2(HC1):
    """Each s becomes (I − H)^−½·s, where H = Σ uuᵀ. The columns of X come first among u's."""

    @property
    def width(self) -> int:
        return (self.p + 1) * (self.p + 2) // 2

    def sums(self, white: Array, codes: Array, size: int) -> Array:
        from bayeslin._engines.sandwich.kernel import cross_products  # only this needs Numba

        return cross_products(np.ascontiguousarray(white), codes.astype(np.int64), size)

    def of_clusters(self, sums: Array) -> Meat:
        pieces = (sums[span] for span in spans(len(sums), _PIECE_VALUES // self.width))
        return reduce(add, ordered_map(self._of_some, pieces))

    def _of_some(self, sums: Array) -> Meat:
        products = np.zeros((len(sums), self.p + 1, self.p + 1))
        products[:, *np.tril_indices(self.p + 1)] = sums
        values, vectors = np.linalg.eigh(products[:, 1:, 1:])
        is_used = (values > _NO_LEVERAGE) & (1 - values > LEVERAGE_ONE)
        values, vectors = values * is_used, vectors.transpose(0, 2, 1)
        along = np.einsum("gij,gj->gi", vectors, products[:, 1:, 0])
        scores = np.einsum("gi,gij->gj", along * is_used / np.sqrt(1 - values), vectors)
        rows = vectors * np.sqrt(values)[:, :, None]
        return self._meat(scores, Leverages(rows, values, np.ones(len(sums))))

    def of_rows(self, white: Array, copies: Array) -> Meat:
        u = white[:, 1:]
        values = np.einsum("ij,ij->i", u, u) * np.minimum(copies, 1)
        is_used = 1 - values > LEVERAGE_ONE
        u, values = u * is_used[:, None], values * is_used
        scores = u * (white[:, 0] * np.sqrt(copies / (1 - values)))[:, None]
        return self._meat(scores, Leverages(u[:, None], values[:, None], copies))

    def _meat(self, scores: Array, clusters: Leverages) -> Meat:
        k, rank = self.contrasts.shape
        own = scores[:, :rank]
        return Meat(own.T @ own, clusters.copies.sum(), np.zeros(k), Satterthwaite.of(clusters))
