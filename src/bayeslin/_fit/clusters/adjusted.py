"""HC2 of one clustering, at any size.

A cluster is summarised by its cross-products, or by its rows where those are fewer numbers. If
all the summaries would not fit in memory, the rows are read once for each batch of clusters.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from bayeslin._base.parts import Parts, add_each
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import Block
from bayeslin._engines.sandwich.least_squares import Whitener
from bayeslin._engines.sandwich.meat import HC2, Meat
from bayeslin._fit.clusters.tallies import Cells, Sums, check_size
from bayeslin._fit.clusters.whitening import Labelled, WhiteRows, compact

_BATCH_VALUES = 1 << 25
_UNEVEN = 2  # clusters are alike in size unless the largest weighs this many times the median


@dataclass(frozen=True, eq=False)
class _Batch:
    labels: Any  # of its clusters
    keeps_rows: bool


@dataclass(frozen=True, eq=False)
class Adjustment:
    hc2: HC2
    whiten: Whitener
    levels: Sequence[Any]  # the labels of each absorbed grouping
    crossed: Sequence[int]  # the groupings that cut across the clusters, and are not columns
    clustering: int
    mean_weight: float

    def of_rows(self, block: Block) -> Meat:
        """Each row is a cluster. Its levels' leverages combine as in a balanced panel."""
        rows = WhiteRows.of(self.whiten, block, Labelled.of(block, self.levels))
        labelled = rows.labelled
        slack = np.ones(len(rows.white))
        for k in self.crossed:
            slack *= 1 - labelled.copy_mass / self.whiten.level_weights[k][labelled.levels[k]]
        weights = None
        if block.weights is not None:
            relative = labelled.weights / self.mean_weight
            weights = np.column_stack([relative, relative**2])
        return self.hc2.of_rows(rows.white, labelled.counts, weights, 1 - slack)

    def of_clusters(self, blocks: Parts[Block], census: Sums | None) -> tuple[Meat, Any]:
        """And their labels. With no census of their rows, all are summed at once."""
        from bayeslin._data.group_labels import union

        batches: Sequence[_Batch | None] = list(self._batches(census)) if census else [None]
        meats, labels = [], []
        for batch in batches:
            weights, *tallies = blocks.map(partial(self._tally, batch)).reduce(add_each)
            labels.append(weights.labels)
            if not len(weights.labels):  # all their rows were set aside
                continue
            totals = weights.sums[:, 0]
            is_uneven = len(batches) > 1 or totals.max() > _UNEVEN * np.median(totals)
            meats.append(self._meat(batch, weights, is_uneven, *tallies))
        return reduce(add, meats), union(labels)[0]

    def _batches(self, census: Sums) -> Iterator[_Batch]:
        row_values = census.sums[:, 0] * (self.hc2.p + 1)
        keeps_rows = (row_values < self.hc2.width) & (not self.crossed)
        values = np.where(keeps_rows, row_values, self.hc2.width)
        for k in self.crossed:
            values += np.minimum(row_values, len(self.levels[k]) * (self.hc2.p + 1))
        for is_kept in True, False:
            clusters = np.flatnonzero(keeps_rows == is_kept)
            numbers = np.cumsum(values[clusters]) // _BATCH_VALUES
            for number in np.unique(numbers):
                yield _Batch(census.labels.take(clusters[numbers == number]), is_kept)

    def _tally(self, batch: _Batch | None, block: Block) -> tuple[Any, ...]:
        """Each cluster's Σw and Σw²; then its rows, or its sums and those of its cells."""
        from bayeslin._data.group_labels import positions_among

        labelled = Labelled.of(block, self.levels)
        chosen = None
        if batch:
            places = positions_among(labelled.clusters[self.clustering], batch.labels)
            labelled.clusters[self.clustering] = Labels(places, batch.labels)
            chosen = np.flatnonzero(places >= 0)
        rows = WhiteRows.of(self.whiten, block, labelled, chosen)
        labelled, white = rows.labelled, rows.counted
        places = labelled.clusters[self.clustering].codes
        clusters = compact(labelled.clusters[self.clustering])
        size = len(clusters.levels)
        relative = labelled.weights / self.mean_weight
        powers = [np.bincount(clusters.codes, labelled.counts * relative**n, size) for n in (1, 2)]
        weights = Sums(clusters.levels, np.column_stack(powers))
        if batch and batch.keeps_rows:
            return weights, [(places, white)]
        check_size(size, self.hc2.width)
        cells = []
        for k in self.crossed:
            positions = labelled.levels[k]
            shares = np.sqrt(labelled.mass / self.whiten.level_weights[k][positions])
            cells.append(
                Cells.of(places * len(self.levels[k]) + positions, white * shares[:, None])
            )
        return weights, Sums(clusters.levels, self.hc2.sums(white, clusters.codes, size)), *cells

    def _meat(
        self, batch: _Batch | None, weights: Sums, is_uneven: bool, summary: Any, *cells: Cells
    ) -> Meat:
        sizes = weights.sums if is_uneven else None
        if batch is None:
            return self.hc2.of_sums(summary.sums, sizes, None)
        from bayeslin._data.group_labels import positions_among

        # The tallies list the clusters in the order in which they came, and not in the batch's.
        codes = positions_among(Labels(np.arange(len(batch.labels)), batch.labels), weights.labels)
        if batch.keeps_rows:
            places, white = map(np.concatenate, zip(*summary, strict=True))
            return self.hc2.of_members(white, codes[places], sizes)
        of_levels: Array | None = None
        for k, by_cell in zip(self.crossed, cells, strict=True):
            clusters = codes[by_cell.keys // len(self.levels[k])]
            sums = self.hc2.sums(by_cell.sums, clusters, len(weights.labels))
            of_levels = sums if of_levels is None else of_levels + sums
        return self.hc2.of_sums(summary.sums, sizes, of_levels)
