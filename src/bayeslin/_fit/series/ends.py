"""Where rows stand in their series, and which comes before which."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import Block, role_key
from bayeslin._fit.series.calendars import CALENDARS, calendar_of, may_be_coded, positions_of
from bayeslin._stats.gaps import ENDLESS
from bayeslin._stats.lags import places, predecessors

ROW_ARRAYS = "first", "last", "first_times", "last_times", "counts"
_GLANCE = 20  # times that are enough to rule out most calendars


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
    calendar: str = ""  # the name of the one that the times are codes of, if any

    @staticmethod
    def of_block(block: Block, calendar: str) -> Ends:
        if block.counts is not None and (block.counts != 1).any():
            raise BayeslinError(
                "AR1 takes no counts, as a series has one row at each time. If a row is the mean "
                "of several, pass their number as weights=."
            )
        n = len(block.X)
        series, labels = series_of(block)
        role, times, lengths = times_of(block)
        rows = np.empty((n, block.X.shape[1] + 2))
        rows[:, 0] = 1 if block.weights is None else np.sqrt(block.weights)
        rows[:, 1:-1], rows[:, -1] = block.X, block.y
        return Ends(series, labels, role, rows, rows, times, times, np.ones(n), lengths, calendar)

    @staticmethod
    def chained(parts: Sequence[Ends]) -> tuple[Ends, list[Array]]:
        """End to end; and each part's series' new codes."""
        if len({part.time_role for part in parts if len(part.series)}) > 1:
            raise BayeslinError("Some of the times are dates, and others are numbers.")
        labels, codes = series_union([part.labels for part in parts])
        lengths = np.zeros(1 if labels is None else len(labels))
        moved = []
        for its_codes, part in zip(codes, parts, strict=True):
            series = its_codes[part.series].astype(np.int64)
            first, last = part.first_times + lengths[series], part.last_times + lengths[series]
            moved.append(replace(part, series=series, first_times=first, last_times=last))
            lengths[its_codes] += part.lengths
        arrays = {
            name: np.concatenate([getattr(part, name) for part in moved])
            for name in ("series", *ROW_ARRAYS)
        }
        role = max(parts, key=lambda part: len(part.series)).time_role
        calendar = max(part.calendar for part in parts)  # those that have one share it
        return Ends(
            labels=labels, time_role=role, lengths=lengths, calendar=calendar, **arrays
        ), codes

    @property
    def are_days(self) -> bool:
        """Whether the gaps between the times are in days."""
        return CALENDARS[self.calendar].is_in_days if self.calendar else self.time_role == "date"

    def calendar_with(self, times: Array, read_all: Callable[[], Array] | None = None) -> str:
        """The calendar for these stretches together with some later times.

        `read_all` gives all the later times, if `times` are only a few of them.
        """
        if self.calendar or self.time_role != "time":
            return self.calendar
        known = np.append(self.first_times, self.last_times)
        if not (may_be_coded(known[:_GLANCE]) and may_be_coded(times[:_GLANCE])):
            return ""
        name = calendar_of(np.union1d(known, read_all() if read_all else times))
        lengths = positions_of(self.last_times, name) - positions_of(self.first_times, name)
        # Gaps that were counted as plain numbers cannot be counted again.
        return name if np.allclose(lengths, self.last_times - self.first_times, 0, 1e-3) else ""

    def emptied(self) -> Ends:
        """With no rows."""
        return replace(self, **{name: getattr(self, name)[:0] for name in ("series", *ROW_ARRAYS)})

    def linked(self, *, sort: bool = False) -> tuple[Array, Array, Ends]:
        """The stretch before each, or -1; the gap since then; and each series as one stretch."""
        if sort:
            order = np.argsort(self.first_times, kind="stable")
            found, last = predecessors(self.series[order], len(self.lengths))
            order, before = np.append(order, -1), np.empty(len(order), np.int64)
            before[order[:-1]], last = order[found], order[last]
        else:
            before, last = predecessors(self.series, len(self.lengths))
        starts = positions_of(self.first_times, self.calendar)
        gaps = starts - positions_of(self.last_times, self.calendar)[before]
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
                series,
                self.labels,
                self.time_role,
                *rows,
                *times,
                self.counts[first],
                self.lengths,
                self.calendar,
            ),
        )

    def _disorder(self, row: int, before: int) -> BayeslinError:
        time, other = (
            _written(t, self.time_role) for t in (self.first_times[row], self.last_times[before])
        )
        where, remedy = "", " If the rows hold several series, name their column with by= (--by)."
        if self.labels is not None:
            from bayeslin._data.group_labels import label_texts

            where = f" in the series {label_texts(self.labels.slice(self.series[row], 1))[0]!r}"
            remedy = ""
        if self.first_times[row] == self.last_times[before]:
            return BayeslinError(
                f"Two rows have the time {time}{where}, and AR1 needs one row at each time."
                f"{remedy or ' Remove the repeat: an update takes only later times.'}"
            )
        return OutOfOrder(
            f"The time {time} comes after {other}{where}. Rows from files, Dask or an update must "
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
        return f"{time:.15g}"
    return str(datetime(1970, 1, 1) + timedelta(seconds=round(time * 86400, 3))).removesuffix(
        " 00:00:00"
    )
