"""A block's rows as a sandwich takes them: whitened, weighted, and beside their labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import Block
from bayeslin._engines.sandwich.least_squares import Whitener
from bayeslin._noise.sandwich import ROLES

_NO_RESIDUAL = 1e-6  # of σ; only rows that are fitted this closely have their leverage looked up
_EXACT = 1 - 1e-7


@dataclass(frozen=True, eq=False)
class Labelled:
    """What is known of some rows besides their columns."""

    clusters: list[Labels]  # in each clustering
    levels: list[Array]  # their positions in each absorbed grouping
    counts: Array
    weights: Array

    @staticmethod
    def of(block: Block, known_levels: Sequence[Any]) -> Labelled:
        clusters: list[Any] = [block.keys[role] for role in ROLES if role in block.keys]
        levels = []
        if known_levels:
            from bayeslin._data.group_labels import positions_among  # which needs Arrow

            pairs = zip(block.groups, known_levels, strict=True)
            levels = [positions_among(labels, known) for (labels, _), known in pairs if labels]
        counts, weights = (
            np.ones(len(block.y)) if given is None else given.astype(float, copy=False)
            for given in (block.counts, block.weights)
        )
        return Labelled(clusters, levels, counts, weights)

    def __getitem__(self, rows: Array) -> Labelled:
        return Labelled(
            [Labels(labels.codes[rows], labels.levels) for labels in self.clusters],
            [positions[rows] for positions in self.levels],
            self.counts[rows],
            self.weights[rows],
        )

    @property
    def mass(self) -> Array:
        return np.asarray(self.counts * self.weights)

    @property
    def copy_mass(self) -> Array:
        """Of one copy of each row, or all of a smaller count."""
        return np.asarray(np.minimum(self.counts, 1) * self.weights)


@dataclass(frozen=True, eq=False)
class WhiteRows:
    """Rows that the absorbed levels fit exactly, such as a level's only row, are set aside."""

    white: Array  # [e u], times √weight
    labelled: Labelled
    set_aside: Labelled

    @staticmethod
    def of(
        whiten: Whitener, block: Block, labelled: Labelled, rows: Array | None = None
    ) -> WhiteRows:
        """`rows` chooses some of the block's."""
        X, y = block.X, block.y
        if rows is not None:
            X = X[rows]
            y = y[rows]
            labelled = labelled[rows]
        white = whiten(X, y, labelled.levels)
        if block.weights is not None:
            white *= np.sqrt(labelled.weights)[:, None]
        exact = np.zeros(0, int)
        if whiten.level_variances:
            exact = np.flatnonzero(np.abs(white[:, 0]) < _NO_RESIDUAL)
            # Among many rows, some residual is that small by chance, but its columns are not.
            exact = exact[(np.abs(white[exact, : whiten.n_within]) < _NO_RESIDUAL).all(axis=1)]
            close = labelled[exact]
            if len(exact):
                exact = exact[close.copy_mass * whiten.level_variances(close.levels) > _EXACT]
        if not len(exact):
            return WhiteRows(white, labelled, labelled[exact])
        kept = np.delete(np.arange(len(white)), exact)
        return WhiteRows(white[kept], labelled[kept], labelled[exact])

    @property
    def counted(self) -> Array:
        """Times √count too, so that cross-products are sums over every copy."""
        counts = self.labelled.counts
        return self.white if (counts == 1).all() else self.white * np.sqrt(counts)[:, None]


def compact(labels: Labels) -> Labels:
    """Without the levels that no row has."""
    is_used = np.bincount(labels.codes, minlength=len(labels.levels)) > 0
    if is_used.all():
        return labels
    return Labels((np.cumsum(is_used) - 1)[labels.codes], labels.levels.filter(is_used))
