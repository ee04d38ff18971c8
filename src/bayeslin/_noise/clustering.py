"""Read the rows again for a sandwich. Only sums are kept for a cluster, and they merge by label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts, add_each
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import Block
from bayeslin._engines.sandwich.least_squares import LeastSquares, Whitener
from bayeslin._engines.sandwich.meat import HC1, HC2, Meat
from bayeslin._engines.sandwich.posterior import SandwichPosterior, directions

ROLES = "cluster", "cluster2"


@dataclass(frozen=True, eq=False)
class Clustering:
    blocks: Parts[Block]
    names: Sequence[str | None]  # of each clustering
    levels: Sequence[Any]  # the labels of each absorbed grouping

    def correct(self, plain: LeastSquares, n: float, kind: str | None) -> SandwichPosterior:
        nested = self._nested()
        p, contrasts = plain.n_columns(nested), directions(plain.contrasts)
        is_usual = len(self.names) < 2 and p <= limits.HC2_DEFAULT_COLUMNS
        if kind == "HC2" and p > limits.HC2_COLUMNS:
            raise BayeslinError(
                f"HC2 would need {p:,} columns, counting absorbed levels that are not nested in "
                f"the clusters, and the limit is {limits.HC2_COLUMNS:,}. Use kind='HC1'."
            )
        if kind == "HC2" or (kind is None and is_usual):
            whiten = plain.whitener(nested)
            (meat,) = self._meats(HC2(contrasts, whiten.matrix.shape[1] - 1), whiten)
            sizes = np.array([meat.n_clusters])
            return SandwichPosterior(plain, meat.matrix, sizes, meat.largest, meat.satterthwaite)
        meats = self._meats(HC1(contrasts, plain.rank), plain.whitener())
        sizes = np.array([meat.n_clusters for meat in meats], float)
        factors = np.array([1, 1, -1])[: len(meats)] * sizes / (sizes - 1) * (n - 1) / (n - p)
        matrix = np.tensordot(factors, [meat.matrix for meat in meats], 1)
        largest = np.max([meat.largest for meat in meats], axis=0)
        return SandwichPosterior(plain, matrix, sizes[:2], largest, None)

    def _meats(self, kind: HC1, whiten: Whitener) -> list[Meat]:
        """For each clustering; and, if there are two, for the cells in which they meet."""
        if not self.names:
            return [self.blocks.map(partial(_of_rows, kind, whiten, self.levels)).reduce(add)]
        totals = self.blocks.map(partial(_sums, kind, whiten, self.levels)).reduce(add_each)
        from bayeslin._data.checks.levels import check_labels

        for name, total in zip(self.names, totals, strict=False):
            check_labels(name, total.labels)
            if len(total.labels) < 2:
                raise BayeslinError(
                    f"All the rows are in one cluster{f' of {name!r}' * (name is not None)}, and "
                    "standard errors come from how clusters differ. Use smaller clusters, or "
                    "Sandwich() if the rows are independent."
                )
        return [kind.of_clusters(total.sums) for total in totals]

    def _nested(self) -> list[int]:
        """The absorbed groupings of which each level lies in one cluster, of either clustering."""
        if not (self.names and self.levels):
            return []
        homes = self.blocks.map(partial(_homes, self.levels)).reduce(add_each)
        size = len(self.levels)
        return sorted({i % size for i, own in enumerate(homes) if own.clusters is not None})


@dataclass(frozen=True, eq=False)
class _Sums:
    labels: Any
    sums: Array

    def __add__(self, other: _Sums) -> _Sums:
        from bayeslin._data.group_labels import union

        labels, (_, places) = union([self.labels, other.labels])  # the first keep their places
        _check_size(len(labels), self.sums.shape[1])
        sums = np.zeros((len(labels), self.sums.shape[1]))
        sums[places] = other.sums
        sums[: len(self.sums)] += self.sums
        return _Sums(labels, sums)


@dataclass(frozen=True, eq=False)
class _Homes:
    """Some absorbed levels, and the cluster of each: None once any level has been seen in two."""

    levels: Array
    clusters: Any

    @staticmethod
    def of(levels: Array, clusters: Labels) -> _Homes:
        home = np.full(levels.max(initial=0) + 1, -1)
        home[levels] = clusters.codes
        if (home[levels] != clusters.codes).any():
            return _Homes(levels[:0], None)
        seen = np.flatnonzero(home >= 0)
        return _Homes(seen, clusters.levels.take(home[seen]))

    def __add__(self, other: _Homes) -> _Homes:
        from bayeslin._data.group_labels import union

        if self.clusters is None or other.clusters is None:
            return _Homes(self.levels[:0], None)
        labels, codes = union([self.clusters, other.clusters])
        levels = np.append(self.levels, other.levels)
        return _Homes.of(levels, Labels(np.concatenate(codes), labels))


def _check_size(n_clusters: int, width: int) -> None:
    if n_clusters * width > limits.FACTOR_ENTRIES:
        raise BayeslinError(
            f"The sums of {n_clusters:,} clusters would hold over {limits.FACTOR_ENTRIES:,} "
            "numbers, which is the limit. Use kind='HC1', which needs far fewer than HC2, or fewer "
            "columns."
        )


def _clusters(block: Block) -> list[Any]:
    return [block.keys[role] for role in ROLES if role in block.keys]


def _positions(levels: Sequence[Any], block: Block) -> list[Array]:
    if not levels:
        return []
    from bayeslin._data.group_labels import positions_among

    pairs = zip(block.groups, levels, strict=True)
    return [positions_among(own, known) for (own, _), known in pairs if own]


def _homes(levels: Sequence[Any], block: Block) -> tuple[_Homes, ...]:
    positions = _positions(levels, block)
    return tuple(_Homes.of(own, clusters) for clusters in _clusters(block) for own in positions)


def _whitened(
    whiten: Whitener, levels: Sequence[Any], block: Block, *factors: Array | None
) -> Array:
    white = whiten(block.X, block.y, _positions(levels, block))
    for factor in factors:
        if factor is not None:
            white *= np.sqrt(factor, dtype=float)[:, None]
    return white


def _of_rows(kind: HC1, whiten: Whitener, levels: Sequence[Any], block: Block) -> Meat:
    copies = np.ones(len(block.y)) if block.counts is None else block.counts.astype(float)
    return kind.of_rows(_whitened(whiten, levels, block, block.weights), copies)


def _sums(kind: HC1, whiten: Whitener, levels: Sequence[Any], block: Block) -> tuple[_Sums, ...]:
    from bayeslin._data.group_labels import combined

    white, found = _whitened(whiten, levels, block, block.counts, block.weights), []
    clusters = _clusters(block)
    for own in [*clusters, combined(clusters)] if len(clusters) > 1 else clusters:
        is_used = np.bincount(own.codes, minlength=len(own.levels)) > 0
        codes = own.codes if is_used.all() else (np.cumsum(is_used) - 1)[own.codes]
        _check_size(size := int(is_used.sum()), kind.width)
        found.append(_Sums(own.levels.filter(is_used), kind.sums(white, codes, size)))
    return tuple(found)
