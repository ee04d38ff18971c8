"""Where rows stand in their series, and which comes before which."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import Block, role_key
from bayeslin._stats.lags import ENDLESS, places, predecessors

ROW_ARRAYS = "first", "last", "first_times", "last_times", "counts"


class OutOfOrder(BayeslinError):
    """A row is earlier than the one before it in its series."""


@dataclass(frozen=True, eq=False)
class Ends:
    """Stretches of series: the first row of each and the last, as [√weight X y], with their times.

    A row is a stretch by itself. With no time column, a row's time is its place in its series.
    """

    series: Array
    labels: Any  # of the series, in Arrow; None for a single one
    time_role: str  # "time", "date", or "" for the rows' order
    first: Array
    last: Array
    first_times: Array
    last_times: Array
    counts: Array  # of the first rows
    lengths: Array  # each series' rows, with those that were dropped; 0 if they have times

    @staticmethod
    def of_block(block: Block) -> Ends:
        if block.counts is not None and (block.counts != 1).any():
            raise BayeslinError(
                "AR1 takes no counts, as a series has one row at each time. If a row is the mean "
                "of several, pass their number as weights=."
            )
        n, (series, labels), (role, times, lengths) = (
            len(block.X),
            series_of(block),
            times_of(block),
        )
        rows = np.empty((n, block.X.shape[1] + 2))
        rows[:, 0] = 1 if block.weights is None else np.sqrt(block.weights)
        rows[:, 1:-1], rows[:, -1] = block.X, block.y
        return Ends(series, labels, role, rows, rows, times, times, np.ones(n), lengths)

    @staticmethod
    def chained(parts: Sequence[Ends]) -> tuple[Ends, list[Array]]:
        """End to end; and each part's series' new codes."""
        if len({part.time_role for part in parts if len(part.series)}) > 1:
            raise BayeslinError("Some of the times are dates, and others are numbers.")
        labels, codes = series_union([part.labels for part in parts])
        lengths, moved = np.zeros(1 if labels is None else len(labels)), []
        for own, part in zip(codes, parts, strict=True):
            series = own[part.series].astype(np.int64)
            first, last = part.first_times + lengths[series], part.last_times + lengths[series]
            moved.append(replace(part, series=series, first_times=first, last_times=last))
            lengths[own] += part.lengths
        arrays = {
            name: np.concatenate([getattr(part, name) for part in moved])
            for name in ("series", *ROW_ARRAYS)
        }
        role = max(parts, key=lambda part: len(part.series)).time_role
        return Ends(labels=labels, time_role=role, lengths=lengths, **arrays), codes

    def linked(self, *, sort: bool = False) -> tuple[Array, Array, Ends]:
        """The stretch before each, or -1; the gap since then; and each series as one stretch."""
        if sort:
            order = np.argsort(self.first_times, kind="stable")
            found, last = predecessors(self.series[order], len(self.lengths))
            order, before = np.append(order, -1), np.empty(len(order), np.int64)
            before[order[:-1]], last = order[found], order[last]
        else:
            before, last = predecessors(self.series, len(self.lengths))
        gaps = self.first_times - self.last_times[before]
        gaps[before < 0] = ENDLESS
        if (is_bad := gaps <= 0).any():
            raise self._disorder(row := int(np.argmax(is_bad)), before[row])
        first = np.flatnonzero(before < 0)
        series = self.series[first]
        rows = self.first[first], self.last[last[series]]
        times = self.first_times[first], self.last_times[last[series]]
        return (
            before,
            gaps,
            Ends(
                series, self.labels, self.time_role, *rows, *times, self.counts[first], self.lengths
            ),
        )

    def _disorder(self, row: int, before: int) -> BayeslinError:
        own, other = (
            _written(t, self.time_role) for t in (self.first_times[row], self.last_times[before])
        )
        where, remedy = "", " If the rows hold several series, name their column with by= (--by)."
        if self.labels is not None:
            where, remedy = f" in the series {str(self.labels[self.series[row]])!r}", ""
        if self.first_times[row] == self.last_times[before]:
            return BayeslinError(
                f"Two rows have the time {own}{where}, and AR1 needs one row at each time."
                f"{remedy or ' Remove the repeat: an update takes only later times.'}"
            )
        return OutOfOrder(
            f"The time {own} comes after {other}{where}. Rows from files, Dask or an update must "
            f"be in time order within each series: sort them, or fit them all in memory.{remedy}"
        )


def series_union(sets: Sequence[Any]) -> tuple[Any, list[Array]]:
    if sets[0] is None:
        return None, [np.zeros(1, np.int64)] * len(sets)
    from bayeslin._data.group_labels import union

    return union(sets)


def series_of(block: Block) -> tuple[Array, Any]:
    """Each row's code, and the labels."""
    if isinstance(labels := block.keys.get("series"), Labels):
        return labels.codes.astype(np.int64), labels.levels
    return np.zeros(len(block.X), np.int64), None


def times_of(block: Block) -> tuple[str, Any, Array]:
    """Their role; the times; and `Ends.lengths`. A row that was dropped still takes its step."""
    labels = block.batch and block.batch.columns.get(role_key("series"))
    size = len(labels.levels) if labels else 1
    for role in "time", "date":
        if role in block.keys:
            return role, block.keys[role], np.zeros(size)
    codes = labels.codes.astype(np.int64) if labels else np.zeros(block.n, np.int64)
    times, lengths = places(codes, size)
    return "", times if block.kept is None else times[block.kept], lengths


def _written(time: float, role: str) -> str:
    if role != "date":
        return f"{time:.12g}"
    return str(datetime(1970, 1, 1) + timedelta(seconds=round(time * 86400, 3))).removesuffix(
        " 00:00:00"
    )
