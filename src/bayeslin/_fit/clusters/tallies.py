"""What a block says of its clusters. These merge by label, so a cluster may span blocks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels


@dataclass(frozen=True, eq=False)
class Sums:
    labels: Any
    sums: Array

    def __add__(self, other: Sums) -> Sums:
        from bayeslin._data.group_labels import union

        labels, (_, places) = union([self.labels, other.labels])
        return Sums(labels, _added(self.sums, other.sums, places, len(labels)))


@dataclass(frozen=True, eq=False)
class PairSums:
    """For each cell in which two clusterings meet. Numbers merge far faster than joined labels."""

    first: Labels
    second: Labels
    sums: Array

    @staticmethod
    def cells(first: Labels, second: Labels) -> tuple[Array, Labels, Labels]:
        """Each row's cell, and the two clusters of each cell."""
        import pyarrow as pa

        size = max(len(second.levels), 1)
        encoded = pa.array(first.codes.astype(np.int64) * size + second.codes).dictionary_encode()
        left, right = np.divmod(encoded.dictionary.to_numpy(), size)
        return encoded.indices.to_numpy(), Labels(left, first.levels), Labels(right, second.levels)

    def __add__(self, other: PairSums) -> PairSums:
        codes, first, second = self.cells(
            _end_to_end(self.first, other.first), _end_to_end(self.second, other.second)
        )
        sums = _added(self.sums, other.sums, codes[len(self.sums) :], len(first.codes))
        return PairSums(first, second, sums)


def _end_to_end(first: Labels, second: Labels) -> Labels:
    from bayeslin._data.group_labels import union

    levels, places = union([first.levels, second.levels])
    return Labels(np.append(places[0][first.codes], places[1][second.codes]), levels)


def _added(first: Array, second: Array, places: Array, size: int) -> Array:
    """The first sums keep their places among `size`, and the second go to `places`."""
    check_size(size, first.shape[1])
    sums = np.zeros((size, first.shape[1]))
    sums[places] = second
    sums[: len(first)] += first
    return sums


@dataclass(frozen=True, eq=False)
class Homes:
    """Some absorbed levels, and the cluster of each: None once any level has been seen in two."""

    levels: Array
    clusters: Any

    @staticmethod
    def of(levels: Array, clusters: Labels) -> Homes:
        home = np.full(levels.max(initial=0) + 1, -1)
        home[levels] = clusters.codes
        if (home[levels] != clusters.codes).any():
            return Homes(levels[:0], None)
        seen = np.flatnonzero(home >= 0)
        return Homes(seen, clusters.levels.take(home[seen]))

    def __add__(self, other: Homes) -> Homes:
        from bayeslin._data.group_labels import union

        if self.clusters is None or other.clusters is None:
            return Homes(self.levels[:0], None)
        labels, codes = union([self.clusters, other.clusters])
        levels = np.append(self.levels, other.levels)
        return Homes.of(levels, Labels(np.concatenate(codes), labels))


@dataclass(frozen=True, eq=False)
class Cells:
    """Sums by a whole number, such as one that stands for a cluster and an absorbed level."""

    keys: Array
    sums: Array

    @staticmethod
    def of(keys: Array, rows: Array) -> Cells:
        from scipy import sparse  # not at the top, as every fit imports this file

        distinct, codes = np.unique(keys, return_inverse=True)
        entries = np.ones(len(keys)), codes, np.arange(len(keys) + 1)
        return Cells(distinct, sparse.csc_array(entries, (len(distinct), len(keys))) @ rows)

    def __add__(self, other: Cells) -> Cells:
        return Cells.of(np.append(self.keys, other.keys), np.vstack([self.sums, other.sums]))


def check_size(n_clusters: int, width: int) -> None:
    if n_clusters * width > limits.FACTOR_ENTRIES:
        raise BayeslinError(
            f"The sums of {n_clusters:,} clusters would hold over {limits.FACTOR_ENTRIES:,} "
            "numbers, which is the limit. Use larger clusters, or fewer columns. With so many, "
            "kind='HC1' is as good as HC2, and needs far fewer sums."
        )
