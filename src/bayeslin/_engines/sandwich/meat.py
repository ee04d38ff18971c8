"""Whitened rows [e u] → Σ ssᵀ over the clusters, where s = Σ e·u.

A cluster may span many blocks, so a block gives `sums` for each of its clusters, which add.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from bayeslin._base.threads import ordered_map, spans
from bayeslin._base.values import Array, prefixed, shaped, unprefixed
from bayeslin._engines.sandwich.leverages import Leverages, quadratic
from bayeslin._engines.sandwich.satterthwaite import Satterthwaite
from bayeslin._engines.sandwich.sizes import UnevenSizes
from bayeslin._stats.moments import gram_of

_PIECE_VALUES = 1 << 18
_BLAS_COLUMNS, _BLAS_ROWS = 100, 8  # from here, a matrix product for each cluster beats the loop
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class PlainMeat:
    """HC1's, of whole clusters. These add."""

    matrix: Array
    n_clusters: float
    largest_share: float  # the most of a coefficient's plain variance that one cluster gives

    def __add__(self, other: PlainMeat) -> PlainMeat:
        largest = max(self.largest_share, other.largest_share)
        return PlainMeat(self.matrix + other.matrix, self.n_clusters + other.n_clusters, largest)


@dataclass(frozen=True, eq=False)
class HC1:
    contrasts: Array  # the coefficients, at length 1

    def sums(self, white: Array, codes: Array, size: int) -> Array:
        from scipy import sparse  # not at the top, as every fit imports this file

        where, shape = (codes, np.arange(len(codes) + 1, dtype=codes.dtype)), (size, len(codes))
        scores = sparse.csc_array((white[:, 0].copy(), *where), shape) @ white
        shares = white @ np.pad(self.contrasts, ((0, 0), (1, 0))).T
        shares = sparse.csc_array((np.ones(len(codes)), *where), shape) @ np.square(shares, shares)
        return np.hstack([scores[:, 1:], shares])

    def of_clusters(self, sums: Array) -> PlainMeat:
        scores, shares = np.hsplit(sums, [self.contrasts.shape[1]])
        return PlainMeat(gram_of(scores), len(sums), shares.max(initial=0))

    def of_rows(self, white: Array, copies: Array) -> PlainMeat:
        """Each copy of each row is a cluster."""
        scores = white[:, 1:] * (white[:, 0] * np.sqrt(copies))[:, None]
        shares = (white[:, 1:] @ self.contrasts.T) ** 2
        return PlainMeat(gram_of(scores), copies.sum(), shares.max(initial=0))


@dataclass(frozen=True, eq=False)
class Meat:
    """HC2's, of whole clusters, with what tells any contrast's degrees of freedom. These add."""

    matrix: Array
    n_clusters: float
    satterthwaite: Satterthwaite
    sizes: UnevenSizes | None

    def __add__(self, other: Meat) -> Meat:
        return Meat(
            self.matrix + other.matrix,
            self.n_clusters + other.n_clusters,
            self.satterthwaite + other.satterthwaite,
            self.sizes + other.sizes if self.sizes and other.sizes else None,
        )

    def finished(self) -> Meat:
        return self if self.sizes and self.sizes.matters else replace(self, sizes=None)

    def law(self, c: Array) -> tuple[Array, Array]:
        """The variance and the df of contrasts of length 1."""
        variance = quadratic(self.matrix, c)
        df = self.satterthwaite(c)
        if self.sizes is None:
            return variance, df
        factor, df = self.sizes.widened(c, df, self.n_clusters)
        return variance * factor, df

    def share_unseen(self, c: Array) -> Array:
        """Of a contrast's variance: what lies where a cluster is fitted exactly."""
        share = 1 - self.satterthwaite.share_seen(c)
        if self.sizes is None:
            return share
        return np.asarray(np.maximum(share, self.sizes.share_unseen(c, self.n_clusters)))

    def likely_variance(self, c: Array) -> Array:
        """Quickly, about the most that `law` gives."""
        variance = quadratic(self.matrix, c)
        if self.sizes is None:
            return variance
        return np.asarray(np.maximum(variance, self.sizes.modelled(c, self.n_clusters)[1]))

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"meat": self.matrix} | prefixed("leverage_", self.satterthwaite.to_arrays())
        return arrays | prefixed("size_", self.sizes.to_arrays() if self.sizes else {})

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], k: int, n_clusters: float) -> Meat:
        sizes = unprefixed("size_", arrays)
        return Meat(
            shaped(arrays["meat"], k, k),
            n_clusters,
            Satterthwaite.from_arrays(unprefixed("leverage_", arrays)),
            UnevenSizes.from_arrays(sizes, k) if sizes else None,
        )


@dataclass(frozen=True, eq=False)
class HC2:
    """Each s becomes (I − H)^−½·s, where H = Σ uuᵀ. The columns of X come first among u's p.

    `weights` are each cluster's Σw and Σw², with w at mean 1; or None if the clusters are alike.
    """

    contrasts: Array  # the coefficients, at length 1
    p: int

    @property
    def width(self) -> int:
        """The sums for each cluster."""
        return (self.p + 1) * (self.p + 2) // 2

    def sums(self, white: Array, codes: Array, size: int) -> Array:
        """For each cluster, the lower triangle of Σ row·rowᵀ."""
        if white.shape[1] < _BLAS_COLUMNS or len(codes) < _BLAS_ROWS * size:
            from bayeslin._engines.sandwich.kernel import cross_products  # only this needs Numba

            return cross_products(np.ascontiguousarray(white), codes.astype(np.int64), size)
        lower = np.tril_indices(white.shape[1])
        members = np.split(np.argsort(codes), np.cumsum(np.bincount(codes, minlength=size))[:-1])
        return np.array([gram_of(rows)[lower] for rows in (white[some] for some in members)])

    def of_sums(self, sums: Array, weights: Array | None, of_levels: Array | None) -> Meat:
        """`of_levels` are like `sums`, and give uᵀPu, where P projects on the absorbed levels."""
        pieces = spans(len(sums), _PIECE_VALUES // self.width)
        return reduce(add, ordered_map(partial(self._of_sums, sums, weights, of_levels), pieces))

    def _of_sums(
        self, sums: Array, weights: Array | None, of_levels: Array | None, span: slice
    ) -> Meat:
        products = self._lower_triangles(sums[span])
        values, vectors = np.linalg.eigh(products[:, 1:, 1:])
        vectors = vectors.transpose(0, 2, 1)
        lengths = np.sqrt(np.maximum(values, _TINY))
        residuals = np.einsum("gij,gj->gi", vectors, products[:, 1:, 0]) / lengths
        level_shares: Array | float = 0.0
        if of_levels is not None:
            lower = self._lower_triangles(of_levels[span])[:, 1:, 1:]
            projected = lower + np.tril(lower, -1).transpose(0, 2, 1)
            shares = ((vectors @ projected) * vectors).sum(axis=2)
            level_shares = np.clip(shares, 0, lengths**2) / lengths**2
        rows = vectors * lengths[:, :, None]
        clusters = Leverages.of(rows, values, level_shares, np.ones(len(rows)))
        return self._meat(rows, clusters, residuals, None if weights is None else weights[span])

    def _lower_triangles(self, sums: Array) -> Array:
        products = np.zeros((len(sums), self.p + 1, self.p + 1))
        products[:, *np.tril_indices(self.p + 1)] = sums
        return products

    def of_members(self, white: Array, codes: Array, weights: Array | None) -> Meat:
        """From all the rows of some clusters, which is cheaper where those are fewer than p."""
        order = np.argsort(codes)
        counts = np.bincount(codes)
        starts = np.cumsum(counts) - counts

        def pieces() -> Iterator[Array]:
            for count in np.unique(counts):
                alike = np.flatnonzero(counts == count)
                step = _PIECE_VALUES // (count * (self.p + 1))
                yield from (alike[span] for span in spans(len(alike), step))

        def of_piece(some: Array) -> Meat:
            members = white[order[starts[some, None] + np.arange(counts[some[0]])]]
            u = members[:, :, 1:]
            values, vectors = np.linalg.eigh(u @ u.transpose(0, 2, 1))
            turned = vectors.transpose(0, 2, 1) @ members
            residuals, rows = turned[:, :, 0], turned[:, :, 1:]
            clusters = Leverages.of(rows, values, 0.0, np.ones(len(some)))
            return self._meat(rows, clusters, residuals, None if weights is None else weights[some])

        return reduce(add, ordered_map(of_piece, pieces()))

    def of_rows(
        self, white: Array, copies: Array, weights: Array | None, level_shares: Array
    ) -> Meat:
        """Each copy of each row is a cluster."""
        u = white[:, 1:]
        values = np.einsum("ij,ij->i", u, u) * np.minimum(copies, 1)
        clusters = Leverages.of(u[:, None], values[:, None], level_shares[:, None], copies)
        return self._meat(u[:, None], clusters, white[:, :1], weights)

    def _meat(
        self, rows: Array, clusters: Leverages, residuals: Array, weights: Array | None
    ) -> Meat:
        """`residuals` lie along the `rows`, of which `clusters` keep those that have slack."""
        inflated = residuals * np.sqrt(clusters.copies[:, None] / clusters.slack)
        scores = np.einsum("gi,gij->gj", inflated, clusters.rows[:, :, : self.contrasts.shape[1]])
        sizes = None if weights is None else UnevenSizes.of(rows, clusters, scores, *weights.T)
        satterthwaite = Satterthwaite.of(clusters, self.contrasts)
        return Meat(gram_of(scores), clusters.copies.sum(), satterthwaite, sizes)
