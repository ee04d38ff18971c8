"""What a spread formula's columns are standardised by, and the levels of its grouping."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np

from bayeslin._base.values import Array, shaped
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._design.spread import NOISE_LEVEL
from bayeslin._engines.noise.spread import Spread
from bayeslin._stats.moments import Moments
from bayeslin._stats.summarise import summarise


@dataclass(frozen=True, eq=False)
class SpreadStats:
    moments: Moments  # of its columns, by the rows' counts alone, beside a response of 0
    labels: Any = None

    @staticmethod
    def of_rows(rows: Rows) -> SpreadStats:
        return rows.blocks.map(_of_block).reduce(add)

    def __add__(self, other: SpreadStats) -> SpreadStats:
        if self.labels is None:
            return SpreadStats(self.moments + other.moments)
        from bayeslin._data.group_labels import union

        return SpreadStats(self.moments + other.moments, union([self.labels, other.labels])[0])

    def part(self, design: FormulaDesign) -> Spread:
        grouping = design.groupings[0].name if design.groupings else None
        return Spread.of(self.moments, design.slopes, grouping)

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"spread_centre": self.moments.mean, "spread_factor": self.moments.factor}
        if self.labels is not None:
            from bayeslin._data.group_labels import labels_to_array

            arrays["spread_labels"] = labels_to_array(self.labels)
        return arrays

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], design: FormulaDesign, n: float) -> SpreadStats:
        width = len(design.slopes) + 1
        labels = None
        centre = shaped(arrays["spread_centre"], width)
        factor = shaped(arrays["spread_factor"], -1, width)
        if design.groupings:
            from bayeslin._data.group_labels import labels_from_array

            labels = labels_from_array(arrays["spread_labels"])
        return SpreadStats(Moments(n, n, 0.0, len(factor), centre, np.zeros(width), factor), labels)


def _of_block(block: Block) -> SpreadStats:
    m = len(block.y)
    moments = summarise(np.zeros((m, 0)) if block.Z is None else block.Z, np.zeros(m), block.counts)
    labels = block.keys.get(NOISE_LEVEL)
    return SpreadStats(moments, labels and labels.levels.take(np.unique(labels.codes)))
