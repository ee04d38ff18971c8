"""The arguments of a verb → statistics, and the rows behind them while they are at hand."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add, attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from scipy.linalg import blas

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, holding_warnings, warn
from bayeslin._base.parts import Parts, add_by_name, add_each
from bayeslin._base.values import Array, Seed, number
from bayeslin._data.batch import UnreadableValue
from bayeslin._data.dropped import Dropped
from bayeslin._data.source import rereadable
from bayeslin._data.table import grouping_columns
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign, without_spread
from bayeslin._design.extending import reaching_all
from bayeslin._design.formula.expansion import Formula
from bayeslin._design.passes import formula_rows
from bayeslin._design.recoding import recoding_matrix
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, matrix_rows, open_rows
from bayeslin._fit.cautions import (
    design_cautions,
    grouping_cautions,
    has_hasty_kinds,
    loss_cautions,
    marker_cautions,
)
from bayeslin._fit.folds import reduce_by_fold
from bayeslin._fit.group_statistics import GroupStats, pending
from bayeslin._fit.margins import without_spanned_margins
from bayeslin._fit.refusals import why_rows_are_needed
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
_PLAIN = NoiseParts()


def explain_range(rows: Rows | None) -> BayeslinError:
    """The error for `OutOfRange`. Arrays are searched for the cause only once there is one."""
    if rows is not None:
        rows.blocks.map(attrgetter("n")).reduce(add)  # raises at a value that is not finite
    return BayeslinError(
        f"Some values are too large or too small to square: sizes must lie between "
        f"{1 / limits.MAGNITUDE:g} and {limits.MAGNITUDE:g}. Change the units."
    )


@dataclass(frozen=True, eq=False)
class Data:
    """A verb's arguments that say which rows to fit."""

    model: Any  # a formula, X, or statistics
    data: Any = None  # a table, or y
    intercept: bool = True
    counts: Any = None
    weights: Any = None
    folds: Any = None
    seed: Seed = 0
    beside: tuple[str, ...] = ()  # a formula's further responses, which share its pass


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


def _reduce(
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
        return _reduce(rows, noise)[0].stats


def gather(given: Data, noise: NoiseParts = _PLAIN, with_samples: bool = False) -> Reading:
    if isinstance(given.model, SufficientStats):
        return Reading(None, without_spanned_margins(_as_given(given, noise)))
    if given.data is None:
        raise BayeslinError("Pass a formula and data, or X and y, or sufficient statistics.")
    is_formula = isinstance(given.model, str)
    reduce = partial(_reduce, noise=noise, by_fold=given.folds, with_samples=with_samples)
    if is_formula and not given.intercept:
        raise BayeslinError("intercept=False is for arrays. In a formula, write '- 1'.")
    y = None if is_formula else given.data
    metadata = RowMetadata(y, given.counts, given.weights, given.folds, given.seed, noise.keys)
    spread = noise.size._spread
    if is_formula:
        rows, read = _settled_rows(given, metadata, reduce, spread)
    else:
        rows = matrix_rows(given.model, metadata, bool(given.intercept), spread)
        read = reduce(rows)[0]
    stats = without_spanned_margins(read.stats) if is_formula else read.stats
    if stats._whole:
        matrix = recoding_matrix(rows.design, stats._design)
        read = replace(read, folds=[fold.recombined(matrix) for fold in read.folds])
        rows = rows.in_design(stats._design)
    if stats.n_dropped and not stats.n:
        causes = rows.blocks.head().map(attrgetter("causes")).only()
        raise BayeslinError(f"There are no complete rows: each has {' or '.join(sorted(causes))}.")
    for message in itertools.chain(
        design_cautions(rows),
        grouping_cautions(rows, stats, noise.keys.get("series")),
        _losses(rows, stats),
    ):
        warn(message)
    return replace(read, rows=rows, stats=stats)


def _settled_rows(
    given: Data,
    metadata: RowMetadata,
    reduce: Callable[[Rows], tuple[T, int]],
    spread: str | None,
) -> tuple[Rows, T]:
    """Kinds are judged from the first rows; and again from all, if later rows contradict them."""
    metadata.check_order(given.data)
    formula, data = Formula(given.model, beside=given.beside), rereadable(given.data)
    with suppress(UnreadableValue):
        rows, result = formula_rows(formula, data, metadata, reduce, spread)
        if not has_hasty_kinds(rows):
            return rows, result
    return formula_rows(formula, data, metadata, reduce, spread, is_thorough=True)


def _losses(rows: Rows, stats: SufficientStats, earlier: Dropped | None = None) -> Iterator[str]:
    """A word for missing that an earlier fit met has had its warning."""
    yield from marker_cautions(rows, stats._dropped.markers - (earlier or Dropped()).markers)
    yield from loss_cautions(stats._dropped, stats._moments.rows, rows.source)


def _check_size(rows: Rows) -> None:
    """Each fold of a sparse X may be within the limit, and take its memory, though all are not."""
    if (whole := rows.whole) is not None and not stays_sparse(whole.X):
        used = [np.count_nonzero(v) for v in (whole.counts, whole.weights) if v is not None]
        check_size(int(min(used, default=whole.n)), whole.X.shape[1] + 1)


def _as_given(given: Data, noise: NoiseParts) -> SufficientStats:
    stats: SufficientStats = given.model
    reason = "sets each row beside the one before" if noise.correlation else ""
    if reason := why_rows_are_needed(noise) or reason:
        raise BayeslinError(
            f"{noise!r} needs the rows themselves, and not their statistics: it {reason}."
        )
    if given.folds is not None:
        raise BayeslinError(
            "Cross-validation needs folds, and sufficient statistics have none. Pass the rows "
            "themselves, give a number as penalty=, or use fit() with prior=Shrink() or "
            "BayesianLasso(), which learn the penalty from the statistics."
        )
    has_more = any(value is not None for value in (given.data, given.counts, given.weights))
    if has_more or (stats._design.intercept and not given.intercept):
        raise BayeslinError(
            "Statistics already hold their data, intercept, counts and weights. "
            "Pass those to sufficient_stats()."
        )
    return stats


def statistics_like(
    first: SufficientStats, data: Any, y: Any, counts: Any, weights: Any
) -> SufficientStats:
    return _more_rows(first, data, y, counts, weights, _PLAIN, None)[0]


def _more_rows(
    first: SufficientStats,
    data: Any,
    y: Any,
    counts: Any,
    weights: Any,
    noise: NoiseParts,
    earlier: Ends | None,
) -> tuple[SufficientStats, Rows | None]:
    """In the first ones' design, and by default of their mean weight."""
    if isinstance(data, SufficientStats):
        return _as_given(Data(data, y, True, counts, weights), noise), None
    first = first._whole or first
    metadata = RowMetadata(y, counts, weights, keys=noise.keys)
    data = rereadable(data) if first._design.curves else data
    rows = open_rows(without_spread(first._design), data, metadata, fitting=True)
    rows = reaching_all(rows).with_default_weight(first._moments.mean_weight)
    stats = _reduce(rows, noise, earlier=earlier)[0].stats
    for message in _losses(rows, stats, first._dropped):
        warn(message)
    return stats, rows


def checked_discount(discount: float) -> float:
    if not 0 <= (rate := number(discount, "discount")) <= 1:
        raise BayeslinError(f"discount must lie between 0 and 1, not {discount!r}.")
    return rate


def added_rows(
    stats: SufficientStats,
    noise: NoiseParts,
    data: Any,
    y: Any,
    counts: Any,
    weights: Any,
    is_continued: bool,
) -> tuple[SufficientStats, Rows | None]:
    """An update's own statistics, and its rows. Series go on only if the old rows are kept."""
    is_unweighted = counts is None and weights is None and not stats._moments.has_weights
    if is_unweighted and not stats._series:
        row = _plain_row(stats._design, data, y)
        if row is not None:
            return SufficientStats(Moments.of_row(row), stats._design), None
    earlier = stats._lagged.ends if stats._series and is_continued else None
    added, rows = _more_rows(stats, data, y, counts, weights, noise, earlier)
    if earlier and added._series and earlier.labels is not None and not stats._groups:
        stats._lagged.subjects.check_spelling(added._lagged.ends.labels, noise.keys["series"])
    return added, rows


def is_batch(before: SufficientStats, after: SufficientStats, discount: float) -> bool:
    """Whether an update added several rows. Row by row, warnings would be a flood."""
    return after._moments.rows > (before._moments.rows if discount else 0) + 1


def _plain_row(design: Design, x: Any, y: Any) -> Array | None:
    """[x y], if they are one sound row of NumPy numbers. That skips the machinery for many rows."""
    width = len(design.slopes)
    if type(x) is not np.ndarray or x.shape not in ((width,), (1, width)) or x.dtype.kind != "f":
        return None
    if type(y) is np.ndarray and y.size == 1 and y.dtype.kind == "f":
        y = y.item()
    if not isinstance(y, float | int) or design.formula is not None or design.roles:
        return None
    row = np.empty(width + 1)
    row[:-1], row[-1] = x, y
    return row if blas.dnrm2(row) < limits.MAGNITUDE else None
