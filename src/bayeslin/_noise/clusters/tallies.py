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

        labels, (_, places) = union([self.labels, other.labels])  # the first keep their places
        check_size(len(labels), self.sums.shape[1])
        sums = np.zeros((len(labels), self.sums.shape[1]))
        sums[places] = other.sums
        sums[: len(self.sums)] += self.sums
        return Sums(labels, sums)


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
