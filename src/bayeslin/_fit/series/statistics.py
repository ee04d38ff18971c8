"""The statistics of rows that follow each other in time. Later rows merge on, by series."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, shaped
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design
from bayeslin._design.rows import Rows
from bayeslin._engines.noise.clock import Clock
from bayeslin._fit.group_statistics import GroupStats
from bayeslin._fit.series.ends import ROW_ARRAYS, Ends
from bayeslin._fit.series.order import Stretch, Subjects, stretches
from bayeslin._stats.gaps import ENDLESS
from bayeslin._stats.lags import LagMoments
from bayeslin._stats.moments import recombined

_TIME_ROLES = "", "time", "date"


@dataclass(frozen=True, eq=False)
class SeriesStats:
    ends: Ends  # one stretch for each series
    lags: LagMoments  # of every row but the series' first
    by_series: bool  # the only effects are the series' own intercepts, so `lags` tell them apart
    moving: tuple[int, ...] = ()  # the groupings that change within a series

    @staticmethod
    def joined(stretches: Ends, by_series: bool, *, sort: bool = False) -> SeriesStats:
        before, gaps, ends = stretches.linked(sort=sort)
        at = np.flatnonzero(before >= 0)
        pairs = at, before[at], stretches.series[at] * by_series, gaps[at], stretches.counts[at]
        return SeriesStats(
            ends, LagMoments.of_pairs(stretches.first, stretches.last, *pairs), by_series
        )

    @staticmethod
    def of_block(block: Block, calendar: str, by_series: bool) -> SeriesStats:
        return SeriesStats.joined(Ends.of_block(block, calendar), by_series)

    @staticmethod
    def of_unsorted(blocks: Parts[Block], calendar: str, by_series: bool) -> SeriesStats:
        rows = Ends.chained(list(blocks.map(partial(Ends.of_block, calendar=calendar))))[0]
        return SeriesStats.joined(rows, by_series, sort=True)

    @staticmethod
    def merged(parts: Sequence[SeriesStats]) -> SeriesStats:
        """In time order."""
        if len(parts) == 1:
            return parts[0]
        stretches, codes = Ends.chained([part.ends for part in parts])
        joints = SeriesStats.joined(stretches, parts[0].by_series)
        lags = (
            part.lags.reindexed(its_codes) if part.by_series else part.lags
            for part, its_codes in zip(parts, codes, strict=True)
        )
        return replace(joints, lags=LagMoments.merged([*lags, joints.lags]))

    @property
    def size(self) -> int:
        return self.lags.size + 2 * self.ends.first.size

    @cached_property
    def clock(self) -> Clock:
        is_pair = self.lags.counts > 0
        if not is_pair.any():
            raise BayeslinError(
                "No series has two rows, so there is no autocorrelation to learn. Leave AR1 out."
            )
        gaps, codes = np.unique(self.lags.gaps[is_pair], return_inverse=True)
        return Clock.of(gaps, np.bincount(codes, self.lags.counts[is_pair]), self.ends.are_days)

    @cached_property
    def subjects(self) -> Subjects:
        """One for each stretch of `ends`."""
        labels = self.ends.labels
        return Subjects(None if labels is None else labels.take(self.ends.series))

    def stretches(self, rows: Rows) -> Iterator[Stretch]:
        return stretches(self.ends, self.subjects, rows)

    def checksum(self, centre: Array) -> float:
        return self.lags.checksum(centre)

    def discounted(self, rate: float) -> SeriesStats:
        """The last rows stay whole, as later rows are still told apart from them."""
        ends = replace(self.ends, counts=self.ends.counts * rate)
        return replace(self, ends=ends, lags=self.lags.discounted(rate))

    def widened(self, places: Array) -> SeriesStats:
        first, last = np.insert([self.ends.first, self.ends.last], 1 + places, 0, axis=2)
        ends = replace(self.ends, first=first, last=last)
        return replace(self, ends=ends, lags=self.lags.widened(places))

    def recombined(self, matrix: Array) -> SeriesStats:
        first, last = recombined(np.array([self.ends.first, self.ends.last]), matrix, 1)
        ends = replace(self.ends, first=first, last=last)
        return replace(self, ends=ends, lags=self.lags.recombined(matrix))

    def _with_first_rows(self) -> LagMoments:
        ends = self.ends
        n = len(self.ends.series)
        first = ends.first.copy()
        nothing = np.zeros((1, ends.first.shape[1]))
        first[:, 0] *= np.sqrt(ends.counts)
        pairs = (
            np.arange(n),
            np.zeros(n, np.int64),
            ends.series * self.by_series,
            np.full(n, ENDLESS),
        )
        return LagMoments.merged(
            [self.lags, LagMoments.of_pairs(first, nothing, *pairs, ends.counts)]
        )

    def by_level(self, groups: GroupStats | None) -> LagMoments:
        """Of all the rows, with each series coded as its level of the grouping."""
        if groups is None:
            return self._with_first_rows()
        from bayeslin._data.group_labels import positions_among

        labels = Labels(np.arange(len(self.ends.labels)), self.ends.labels)
        return self._with_first_rows().reindexed(positions_among(labels, groups.labels[0]))

    def to_arrays(self) -> dict[str, Array]:
        arrays = {
            f"ends_{name}": getattr(self.ends, name) for name in ("series", "lengths", *ROW_ARRAYS)
        }
        arrays["ends_time"] = np.array(_TIME_ROLES.index(self.ends.time_role))
        arrays["series_by_series"] = np.array(self.by_series)
        arrays["series_moving"] = np.array(self.moving, int)
        if self.ends.calendar:
            arrays["ends_calendar"] = np.frombuffer(self.ends.calendar.encode(), np.uint8)
        if self.ends.labels is not None:
            from bayeslin._data.group_labels import labels_to_array

            arrays["ends_labels"] = labels_to_array(self.ends.labels)
        return arrays | {f"lags_{name}": values for name, values in vars(self.lags).items()}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], design: Design) -> SeriesStats:
        labels = None
        m = len(design.slopes) + 2
        if "ends_labels" in arrays:
            from bayeslin._data.group_labels import labels_from_array

            labels = labels_from_array(arrays["ends_labels"])
        # Compiled loops check no bounds, so a damaged code must fail here.
        codes = np.arange(1 if labels is None else len(labels))
        n = len(series := codes[arrays["ends_series"]])
        c = len(cells := codes[arrays["lags_series"]])
        shapes = (n, m), (n, m), (n,), (n,), (n,)
        fields = {
            name: shaped(arrays[f"ends_{name}"], *s)
            for name, s in zip(ROW_ARRAYS, shapes, strict=True)
        }
        fields["lengths"] = shaped(arrays["ends_lengths"], len(codes))
        lags = LagMoments(
            shaped(arrays["lags_origin"], m),
            cells,
            shaped(arrays["lags_gaps"], c),
            shaped(arrays["lags_counts"], c),
            shaped(arrays["lags_triangles"], c, 2, 2 * m),
            shaped(arrays["lags_rest"], -1, 2 * m - 1),
        )
        calendar = arrays["ends_calendar"].tobytes().decode() if "ends_calendar" in arrays else ""
        ends = Ends(
            series, labels, _TIME_ROLES[int(arrays["ends_time"])], **fields, calendar=calendar
        )
        moving = np.arange(len(design.groupings))[arrays["series_moving"]].tolist()
        return SeriesStats(ends, lags, bool(arrays["series_by_series"]), tuple(moving))
