"""Which series each row is in, and the rows in the order that a filter must take them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._fit.series.calendars import positions_of
from bayeslin._fit.series.ends import Ends, series_of, series_union, times_of
from bayeslin._stats.gaps import ENDLESS

NOT_AS_FITTED = (
    "These rows do not follow each other as the fitted ones did: their order, times or series "
    "differ. Pass the same table."
)


def continuing(ends: Ends, rows: Rows) -> Rows:
    """New rows. If they have no times, they go on from the fitted rows of their series."""
    if ends.time_role:
        return rows
    return replace(rows, blocks=Parts(partial(_timed, ends, rows.blocks)))


def _timed(ends: Ends, blocks: Parts[Block]) -> Iterator[Block]:
    labels, lengths = ends.labels, ends.lengths
    for block in blocks:
        series, block_labels = series_of(block)
        _, times, added = times_of(block)
        labels, (_, codes) = series_union([labels, block_labels])
        lengths = np.pad(lengths, (0, max(0, codes.max(initial=0) + 1 - len(lengths))))
        yield replace(block, keys=block.keys | {"time": times + lengths[codes[series]]})
        lengths[codes] += added


@dataclass(frozen=True, eq=False)
class Subjects:
    """The fitted series, in their order."""

    labels: Any  # in Arrow; None for a single one

    def __len__(self) -> int:
        return 1 if self.labels is None else len(self.labels)

    @cached_property
    def _known(self) -> Any:
        from bayeslin._data.checks.levels import KnownLabels

        return KnownLabels(self.labels)

    def check_spelling(self, others: Any, name: str) -> None:
        """Warn where one of these other labels may be a known series, spelt anew."""
        self._known.check(name, others)

    def find(self, block: Block, name: Any = None) -> tuple[Array, Array]:
        """Each row's position, or -1; and a number for its series, fitted or not.

        `name` is that of the series, if the spelling of new ones is to be checked.
        """
        codes, labels = series_of(block)
        if labels is None:
            return codes, codes
        from bayeslin._data.group_labels import label_texts, positions_among

        found = positions_among(Labels(np.arange(len(labels)), labels), self.labels)
        paths = found.copy()
        fresh = np.flatnonzero(found < 0)
        if name is not None:
            self.check_spelling(labels.take(fresh), name)
        texts = label_texts(labels.take(fresh))
        digests = (hashlib.blake2b(text.encode(), digest_size=6).digest() for text in texts)
        paths[fresh] = [-1 - int.from_bytes(digest) for digest in digests]
        return found[codes], paths[codes]


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some blocks. Their rows, end to end and then taken in `order`, run by series and by time."""

    blocks: list[Block]
    order: Array
    series: Array  # positions among the ends; one more stands for any that was not fitted
    gaps: Array  # as in `SeriesRows`
    times: Array

    def previous(self, values: Array, carried: Array) -> Array:
        """For values in order, that of the row before in its series.

        `carried` has each series' last value before this stretch, and is brought up to date.
        """
        is_first = np.diff(self.series, prepend=-1) != 0
        before = np.where(is_first, carried[self.series], np.roll(values, 1))
        is_last = np.roll(is_first, -1)
        carried[self.series[is_last]] = values[is_last]
        return before

    def by_block(self, values: Any) -> list[Any]:
        """Values in order → each block's, in its own order."""
        places = np.empty(len(self.order), np.int64)
        places[self.order] = np.arange(len(places))
        cuts = np.cumsum([len(block.y) for block in self.blocks])[:-1]
        return [values[some] for some in np.split(places, cuts)]


def stretches(ends: Ends, subjects: Subjects, rows: Rows) -> Iterator[Stretch]:
    """Of the fitted rows. Those in memory may be in any order, and so make one stretch."""
    blocks = continuing(replace(ends, lengths=0 * ends.lengths), rows).blocks
    last_times = np.full(len(ends.series) + 1, np.nan)
    for some in [list(blocks)] if rows.is_in_memory else ([block] for block in blocks):
        series = np.concatenate([subjects.find(block)[0] for block in some])
        series[series < 0] = len(ends.series)
        times = positions_of(np.concatenate([times_of(block)[1] for block in some]), ends.calendar)
        order = np.lexsort([times, series])
        stretch = Stretch(some, order, series[order], times[order], times[order])
        gaps = times[order] - stretch.previous(times[order], last_times)
        if (gaps[stretch.series < len(ends.series)] <= 0).any():
            raise BayeslinError(NOT_AS_FITTED)
        # As in the statistics, gaps that differ only by rounding are one.
        gaps = gaps.astype(np.float32).astype(float)
        yield replace(stretch, gaps=np.where(gaps > 0, gaps, ENDLESS))


def moving_groupings(subjects: Subjects, rows: Rows, labels: tuple[Any, ...]) -> tuple[int, ...]:
    """Those whose level changes within some series. `labels` are each one's levels."""
    from bayeslin._data.group_labels import positions_among

    homes = np.full((len(labels), len(subjects)), -1)
    moving = set()
    for block in rows.blocks:
        series = subjects.find(block)[0]
        for k, (row_labels, _) in enumerate(block.groups):
            assert row_labels is not None
            levels = positions_among(row_labels, labels[k])
            is_new = homes[k, series] < 0
            homes[k, series[is_new]] = levels[is_new]
            if (homes[k, series] != levels).any():
                moving.add(k)
    return tuple(sorted(moving))
