"""Some rows of each pooled grouping, kept from the one pass, for `scatter.py` to look at.

They are those of the levels with the least hashes, and so a random sample that merges. Where
those levels have too many rows, the rows are thinned in the same way.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array
from bayeslin._data.batch import Batch, Labels, Request
from bayeslin._data.candidates import scattered
from bayeslin._data.group_labels import union
from bayeslin._design.blocks import Block, encode
from bayeslin._design.rows import Rows

_MOST_LEVELS, _MOST_ROWS = 400, 8_000
_MOST_BATCHES = 32  # that wait to be cut down together


@dataclass(frozen=True, eq=False)
class GroupSample:
    batches: list[Batch]
    levels: list[Array]  # for each batch, the hash of each row's level
    draws: list[Array]  # and a number from 0 to 1 for each row
    thinning: float = 1.0  # the share of a level's rows that are kept

    @staticmethod
    def of_block(block: Block, grouping: int) -> GroupSample:
        labels = block.groups[grouping][0]
        batch = block.batch
        assert labels is not None
        assert batch is not None
        hashes = _hashes(labels.levels)
        hashes[np.bincount(labels.codes, minlength=len(hashes)) == 0] = np.inf
        rows = np.flatnonzero((hashes <= _least(hashes, _MOST_LEVELS))[labels.codes])
        draws = scattered(rows + block.y[:1].view(np.int64).sum())
        thinning = min(_least(draws, _MOST_ROWS), 1.0)
        rows = rows[draws <= thinning]
        draws = draws[draws <= thinning]
        taken = _taken(batch, rows if block.kept is None else block.kept[rows])
        return GroupSample([taken], [hashes[labels.codes[rows]]], [draws], thinning)

    def __add__(self, other: GroupSample) -> GroupSample:
        parts = self.batches + other.batches, self.levels + other.levels, self.draws + other.draws
        total = GroupSample(*parts, min(self.thinning, other.thinning))
        return total.cut() if sum(map(len, total.draws)) > _MOST_BATCHES * _MOST_ROWS else total

    def cut(self) -> GroupSample:
        levels, draws = np.concatenate(self.levels), np.concatenate(self.draws)
        last_level = _least(np.unique(levels), _MOST_LEVELS)
        thinning = min(_least(draws[levels <= last_level], _MOST_ROWS), self.thinning)
        total = GroupSample([], [], [], thinning)
        for batch, levels, draws in zip(self.batches, self.levels, self.draws, strict=True):
            if len(rows := np.flatnonzero((levels <= last_level) & (draws <= thinning))):
                total.batches.append(_taken(batch, rows))
                total.levels.append(levels[rows])
                total.draws.append(draws[rows])
        return total

    def rows(self, design: Any) -> Rows:
        """In one block, so that its labels are looked up among all the fitted ones only once."""
        blocks = Parts.of([_joined(self.batches)], is_light=True).map(partial(encode, design, True))
        return Rows(design, blocks).with_spread(design, fitting=True)


def _least(values: Array, count: int) -> float:
    """The greatest of the least few."""
    return float(np.partition(values, count - 1)[count - 1]) if len(values) > count else np.inf


def _taken(batch: Batch, rows: Array) -> Batch:
    """With nothing that would keep the other rows or their labels alive."""
    columns = {}
    for request, column in batch.columns.items():
        column = column[rows]
        if isinstance(column, Labels) and not isinstance(column.levels, list):
            used, codes = np.unique(column.codes, return_inverse=True)
            column = replace(column, codes=codes, levels=column.levels.take(used))
        columns[request] = column
    return Batch(len(rows), columns, str, zones=batch.zones)


def _joined(batches: list[Batch]) -> Batch:
    columns: dict[Request, Any] = {}
    for request, first in batches[0].columns.items():
        parts = [batch.columns[request] for batch in batches]
        if not isinstance(first, Labels):
            columns[request] = np.concatenate(parts)
            continue
        levels, places = union([part.levels for part in parts])
        codes = [where[part.codes] for where, part in zip(places, parts, strict=True)]
        levels = levels.to_pylist() if isinstance(first.levels, list) else levels
        columns[request] = replace(first, codes=np.concatenate(codes), levels=levels)
    return Batch(sum(batch.n for batch in batches), columns, str, zones=batches[0].zones)


def _hashes(levels: Any) -> Array:
    import pyarrow as pa

    if pa.types.is_integer(levels.type):
        return scattered(levels.to_numpy())
    text = levels.cast(pa.large_string())
    _, offsets, letters = text.buffers()
    starts = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    numbers = np.zeros(len(text), np.int64)
    _fold(starts, np.frombuffer(letters or b"", np.uint8), numbers)
    return scattered(numbers)


@compiled
def _fold(starts: Array, letters: Array, numbers: Array) -> None:
    """Make each text a number. A library's hash of every level would cost a tenth of the fit."""
    for i in range(len(numbers)):
        for j in range(starts[i], starts[i + 1]):
            numbers[i] = numbers[i] * 1_000_003 + letters[j]
