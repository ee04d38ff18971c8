"""The one pass: blocks of rows → the statistics that their model needs."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add, attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, holding_warnings
from bayeslin._base.parts import Parts, add_by_name, add_each
from bayeslin._base.values import Array
from bayeslin._data.dropped import Dropped
from bayeslin._data.table import grouping_columns
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._fit.folds import reduce_by_fold
from bayeslin._fit.group_statistics import GroupStats, pending
from bayeslin._fit.spread_statistics import SpreadStats
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.parts import NoiseParts
from bayeslin._stats.factors import OutOfRange
from bayeslin._stats.moments import Moments, check_size
from bayeslin._stats.summarise import stays_sparse, summarise

if TYPE_CHECKING:
    from bayeslin._fit.series.ends import Ends
    from bayeslin._fit.series.statistics import SeriesStats
    from bayeslin._fit.series.visits import VisitStats

    _Serial: TypeAlias = tuple[Moments, Dropped, list[GroupStats], SeriesStats]

T = TypeVar("T")


def explain_range(rows: Rows | None) -> BayeslinError:
    """The error for `OutOfRange`. Arrays are searched for the cause only once there is one."""
    if rows is not None:
        rows.blocks.map(attrgetter("n")).reduce(add)  # raises at a value that is not finite
    return BayeslinError(
        f"Some values are too large or too small to square: sizes must lie between "
        f"{1 / limits.MAGNITUDE:g} and {limits.MAGNITUDE:g}. Change the units."
    )


@dataclass(frozen=True, eq=False)
class Reading:
    """What the one pass gives."""

    rows: Rows | None  # None if only statistics were given
    stats: SufficientStats
    folds: list[Moments] = field(default_factory=list)  # if they were asked for
    samples: dict[int, Any] = field(default_factory=dict)  # of each pooled grouping, likewise


def _summarise(block: Block) -> tuple[Moments, Dropped]:
    return summarise(block.X, block.y, block.counts, block.weights), block.dropped


def summarise_grouped(block: Block) -> tuple[Moments, Dropped, list[GroupStats]]:
    return *_summarise(block), [GroupStats.of_block(block)] if block.groups else []


def merge_grouped(a: Any, b: Any) -> Any:
    return a[0] + b[0], a[1] + b[1], *map(pending, a[2:], b[2:])


def _sampled(groupings: list[int], summarise: Callable[[Block], T], block: Block) -> tuple[T, Any]:
    samples = {}
    if groupings and len(block.y):
        from bayeslin._fit.group_sample import GroupSample  # which needs Numba

        samples = {k: GroupSample.of_block(block, k) for k in groupings}
    return summarise(block), samples


def _merge_sampled(a: Any, b: Any) -> Any:
    return merge_grouped(a[0], b[0]), add_by_name(a[1], b[1])


@dataclass(eq=False)
class _GroupedPass:
    """Reduces rows by level, and keeps the samples of the last such pass."""

    rows: Rows
    sampled: list[int]  # the groupings to sample
    samples: dict[int, Any] | None = None

    def __call__(self, summarise: Callable[[Block], Any]) -> Any:
        parts = self.rows.blocks.map(partial(_sampled, self.sampled, summarise))
        total, self.samples = _in_line(parts, _merge_sampled)
        return total


def _in_line(parts: Parts[T], merge: Callable[[T, T], T]) -> T:
    """Not as a tree, which would hold every level once for each of its depths."""
    return functools.reduce(merge, parts) if parts.is_local else parts.reduce(merge)


def _summarise_serial(calendar: str, by_series: bool, block: Block) -> tuple[Any, ...]:
    from bayeslin._fit.series.statistics import SeriesStats  # which needs Numba

    return *summarise_grouped(block), [SeriesStats.of_block(block, calendar, by_series)]


def _reduce_serial(reduce: _GroupedPass, by_series: bool, earlier: Ends | None) -> _Serial:
    """Only the rows can show that their times are codes, and they are then read again."""
    calendar = earlier.calendar if earlier else ""
    reduced = _reduce_under(calendar, by_series, reduce)
    ends = reduced[-1].ends
    found = (earlier or ends.emptied()).calendar_with(
        np.append(ends.first_times, ends.last_times),
        lambda: reduce.rows.blocks.map(_distinct_times).reduce(np.union1d),
    )
    return reduced if found == calendar else _reduce_under(found, by_series, reduce)


def _distinct_times(block: Block) -> Array:
    return np.unique(np.asarray(block.keys.get("time", ())))


def _reduce_under(calendar: str, by_series: bool, reduce: _GroupedPass) -> _Serial:
    from bayeslin._fit.series.ends import OutOfOrder
    from bayeslin._fit.series.statistics import SeriesStats

    try:
        moments, dropped, groups, series = reduce(partial(_summarise_serial, calendar, by_series))
        return moments, dropped, groups, SeriesStats.merged(series)
    except OutOfOrder:
        if not reduce.rows.is_in_memory:
            raise
    moments, dropped, groups = reduce(summarise_grouped)
    return (
        moments,
        dropped,
        groups,
        SeriesStats.of_unsorted(reduce.rows.blocks, calendar, by_series),
    )


def reduce_rows(
    rows: Rows,
    noise: NoiseParts,
    by_fold: Any = None,
    earlier: Ends | None = None,
    with_samples: bool = False,
) -> tuple[Reading, int]:
    """With the number of rows dropped.

    `by_fold` is the verb's `folds`. `earlier` are the ends of the series that these rows continue.
    """
    folds: list[Moments] = []
    groups: list[GroupStats] = []
    series: SeriesStats | VisitStats | None = None
    is_own: list[bool] = []
    pooled = [k for k, grouping in enumerate(rows.design.groupings) if grouping.terms]
    by_level = _GroupedPass(rows, pooled if with_samples and not noise.sandwich else [])
    try:
        if noise.correlation and not noise.has_visits:
            columns = tuple(grouping_columns(noise.correlation.by or ""))
            groupings = rows.design.groupings
            is_own = [
                grouping.columns in (columns, (noise.correlation.by,)) for grouping in groupings
            ]
            by_series = is_own == [True] and not groupings[0].products
            moments, dropped, groups, series = _reduce_serial(by_level, by_series, earlier)
        elif rows.design.groupings:
            moments, dropped, groups = by_level(summarise_grouped)
        elif by_fold is not None:
            _check_size(rows)
            moments, folds, dropped = reduce_by_fold(
                rows, str(by_fold) if isinstance(by_fold, str) else None
            )
        elif rows.whole is not None:
            moments, dropped = _summarise(rows.whole)
        else:
            moments, dropped = rows.blocks.map(_summarise).reduce(add_each)
    except OutOfRange:
        raise explain_range(rows) from None
    levels = GroupStats.merged(groups) if groups else None
    if noise.has_visits and moments.n:
        from bayeslin._fit.series.visits import VisitStats  # which needs Numba

        series = VisitStats.of_rows(rows, noise.keys["visit"])
    if series and levels and not (is_own and all(is_own)):
        from bayeslin._fit.series.order import moving_groupings  # which needs Numba

        series = replace(series, moving=moving_groupings(series.subjects, rows, levels.labels))
    spread = SpreadStats.of_rows(rows) if rows.design.spread else None
    stats = SufficientStats(moments, rows.design, dropped, levels, series, _spread=spread)
    return Reading(rows, stats._with_kept_words(), folds, by_level.samples or {}), dropped.n


def statistics_of(rows: Rows, noise: NoiseParts) -> SufficientStats:
    """For rows that `gather` has read before, and so has warned of."""
    design = rows.design
    if isinstance(design, FormulaDesign) and design.whole_terms:
        whole = replace(design, terms=design.whole_terms, whole_terms=None)
        return statistics_of(rows.in_design(whole), noise)._recoded(design)
    return statistics_as_read(rows, noise)


def statistics_as_read(rows: Rows, noise: NoiseParts) -> SufficientStats:
    """In the rows' own columns, even if those are a recoding of others."""
    with holding_warnings():
        return reduce_rows(rows, noise)[0].stats


def _check_size(rows: Rows) -> None:
    """Each fold of a sparse X may be within the limit, and take its memory, though all are not."""
    if (whole := rows.whole) is not None and not stays_sparse(whole.X):
        used = [np.count_nonzero(v) for v in (whole.counts, whole.weights) if v is not None]
        check_size(int(min(used, default=whole.n)), whole.X.shape[1] + 1)
