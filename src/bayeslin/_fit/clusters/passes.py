"""Read the rows again for a sandwich, in the way that its kind and its size call for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import add
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts, add_each
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._engines.sandwich.errors import Errors, directions
from bayeslin._engines.sandwich.least_squares import LeastSquares, Whitener
from bayeslin._engines.sandwich.meat import HC1, HC2, Meat, PlainMeat
from bayeslin._engines.sandwich.satterthwaite import KEPT_VALUES, MANY_COLUMNS
from bayeslin._fit.clusters.adjusted import Adjustment
from bayeslin._fit.clusters.tallies import Cells, Homes, PairSums, Sums, check_size
from bayeslin._fit.clusters.whitening import Labelled, WhiteRows, compact
from bayeslin._stats.moments import Moments

# If no cluster gives more of any coefficient's variance, each has over a dozen df.
_SLIGHT_SHARE = 0.07
_FEW_COLUMNS = 32  # every cluster's sums are then held at once, with no pass to count the rows
_MOST_COLUMNS = 2_000  # absorbed levels stay columns up to this many, if HC2 is asked for by name


@dataclass(frozen=True, eq=False)
class _Census:
    rows: Sequence[Sums]  # for each clustering, the number of rows in each cluster
    nested: Sequence[list[int]]  # and the absorbed groupings of which each level lies in just one


@dataclass(frozen=True, eq=False)
class Passes:
    blocks: Parts[Block]
    names: Sequence[str | None]  # of each clustering
    levels: Sequence[Any]  # the labels of each absorbed grouping
    plain: LeastSquares
    moments: Moments
    # For each clustering that is itself an absorbed grouping, the groupings that lie within it.
    known_nested: Mapping[int, list[int]] = field(default_factory=dict)

    def errors(self, kind: str | None) -> Errors:
        if kind != "HC1" and len(self.names) < 2:
            meat, labels = self._hc2(0, _MOST_COLUMNS if kind else MANY_COLUMNS)
            if self.names:
                self._check_clusters(0, labels)
            return Errors(np.array([meat.n_clusters]), None, [meat])
        meats, set_aside = self._hc1()
        sizes = np.array([meat.n_clusters for meat in meats], float)
        signs = np.array([1, 1, -1])[: len(meats)]
        factors = signs * sizes / (sizes - 1) * self._rows_over_residuals(set_aside)
        matrix = np.tensordot(factors, [meat.matrix for meat in meats], 1)
        if max(meat.largest_share for meat in meats) < _SLIGHT_SHARE:
            return Errors(sizes[:2], matrix, [])
        return Errors(sizes[:2], matrix, [self._hc2(i)[0] for i in range(len(sizes[:2]))])

    @cached_property
    def _census(self) -> _Census:
        tallies = self.blocks.map(partial(_count, self.levels)).reduce(add_each)
        rows = tallies[: len(self.names)]
        homes = iter(tallies[len(self.names) :])
        groupings = range(len(self.levels))
        return _Census(
            rows, [[k for k in groupings if next(homes).clusters is not None] for _ in rows]
        )

    def _nested(self, clustering: int) -> list[int]:
        if clustering in self.known_nested:
            return self.known_nested[clustering]
        return self._census.nested[clustering] if self.names and self.levels else []

    def _check_clusters(self, clustering: int, labels: Any) -> None:
        from bayeslin._data.checks.levels import check_labels

        name = self.names[clustering]
        check_labels(name, labels)
        if len(labels) < 2:
            raise BayeslinError(
                f"All the rows are in one cluster{f' of {name!r}' * (name is not None)}, and "
                "standard errors come from how clusters differ. Use smaller clusters, or "
                "Sandwich() if the rows are independent."
            )

    def _hc1(self) -> tuple[list[PlainMeat], Sequence[Cells]]:
        """For each clustering, and the cells in which two meet; and the rows set aside."""
        hc1 = HC1(directions(self.plain.contrasts))
        tally = partial(_plain_sums, hc1, self.plain.whitener(), self.levels)
        totals = self.blocks.map(tally).reduce(add_each)
        n_meats = len(totals) - len(self.levels)
        totals, set_aside = totals[:n_meats], totals[n_meats:]
        if not self.names:
            return list(totals), set_aside
        for clustering, total in enumerate(totals[:2]):
            self._check_clusters(clustering, total.labels)
        return [hc1.of_clusters(total.sums) for total in totals], set_aside

    def _rows_over_residuals(self, set_aside: Sequence[Cells]) -> float:
        """HC1's (n − 1)/(n − p), without the rows that were set aside and the levels they took.

        Levels that are nested in the clusters count in p only as one intercept, as in fixest.
        """
        nested = sorted({k for i in range(len(self.names)) for k in self._nested(i)})
        n = self.moments.n
        residuals = n - self.plain.n_columns(nested)
        if set_aside:
            n -= set_aside[0].sums[:, 0].sum()
        level_weights = self.plain.whitener().level_weights
        for k in self.plain.finest(nested):
            lost_weights = set_aside[k].sums[:, 1]
            residuals -= np.isclose(lost_weights, level_weights[k][set_aside[k].keys], atol=0).sum()
        return float((n - 1) / residuals)

    def _hc2(self, clustering: int, most_columns: int = MANY_COLUMNS) -> tuple[Meat, Any]:
        """And the clusters' labels. Levels that cut across them become columns, if affordable."""
        nested = self._nested(clustering)
        p = self.plain.n_columns(nested)
        census = self._census.rows[clustering] if self.names and p > _FEW_COLUMNS else None
        held_rows = np.minimum(census.sums, p).sum() if census else self.moments.rows
        if p <= most_columns or held_rows * p <= KEPT_VALUES:
            whiten = self.plain.whitener(nested)
            crossed = []
        else:
            whiten = self.plain.whitener()
            crossed = [k for k in self.plain.finest(range(len(self.levels))) if k not in nested]
        hc2 = HC2(directions(self.plain.contrasts), whiten.matrix.shape[1] - 1)
        mean_weight = self.plain.mean_weight
        adjustment = Adjustment(hc2, whiten, self.levels, crossed, clustering, mean_weight)
        if not self.names:
            return self.blocks.map(adjustment.of_rows).reduce(add).finished(), None
        meat, labels = adjustment.of_clusters(self.blocks, census)
        return meat.finished(), labels


def _count(levels: Sequence[Any], block: Block) -> tuple[Any, ...]:
    labelled = Labelled.of(block, levels)
    clusters = [compact(labels) for labels in labelled.clusters]
    rows = [Sums(labels.levels, np.bincount(labels.codes)[:, None]) for labels in clusters]
    homes = [Homes.of(positions, labels) for labels in clusters for positions in labelled.levels]
    return (*rows, *homes)


def _plain_sums(hc1: HC1, whiten: Whitener, levels: Sequence[Any], block: Block) -> tuple[Any, ...]:
    """The clusters' sums; and then, by level, the count and weight of the rows set aside."""
    rows = WhiteRows.of(whiten, block, Labelled.of(block, levels))
    aside, clusters = rows.set_aside, rows.labelled.clusters
    lost = [Cells.of(keys, np.column_stack([aside.counts, aside.mass])) for keys in aside.levels]
    if not clusters:
        return (hc1.of_rows(rows.white, rows.labelled.counts), *lost)
    white = rows.counted
    width = sum(hc1.contrasts.shape)

    def summed(codes: Array, size: int) -> Array:
        check_size(size, width)
        return hc1.sums(white, codes, size)

    sums: list[Sums | PairSums] = [
        Sums(labels.levels, summed(labels.codes, len(labels.levels)))
        for labels in map(compact, clusters)
    ]
    if len(clusters) > 1:
        codes, first, second = PairSums.cells(*clusters)
        sums.append(PairSums(first, second, summed(codes, len(first.codes))))
    return (*sums, *lost)
