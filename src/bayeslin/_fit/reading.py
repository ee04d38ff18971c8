"""The arguments of a verb → statistics, and the rows behind them while they are at hand."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

from bayeslin._base.errors import BayeslinError, warn
from bayeslin._base.values import Seed
from bayeslin._data.batch import UnreadableValue
from bayeslin._data.dropped import Dropped
from bayeslin._data.source import rereadable
from bayeslin._design.formula.expansion import Formula
from bayeslin._design.passes import formula_rows
from bayeslin._design.recoding import recoding_matrix
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, matrix_rows
from bayeslin._fit.cautions import (
    design_cautions,
    grouping_cautions,
    has_hasty_kinds,
    loss_cautions,
    marker_cautions,
)
from bayeslin._fit.margins import without_spanned_margins
from bayeslin._fit.reducing import Reading, reduce_rows
from bayeslin._fit.refusals import why_rows_are_needed
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.parts import NoiseParts

T = TypeVar("T")
PLAIN_NOISE = NoiseParts()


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


def gather(given: Data, noise: NoiseParts = PLAIN_NOISE, with_samples: bool = False) -> Reading:
    if isinstance(given.model, SufficientStats):
        return Reading(None, without_spanned_margins(given_statistics(given, noise)))
    if given.data is None:
        raise BayeslinError("Pass a formula and data, or X and y, or sufficient statistics.")
    is_formula = isinstance(given.model, str)
    reduce = partial(reduce_rows, noise=noise, by_fold=given.folds, with_samples=with_samples)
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
        losses(rows, stats),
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
    formula = Formula(given.model, beside=given.beside)
    data = rereadable(given.data)
    with suppress(UnreadableValue):
        rows, result = formula_rows(formula, data, metadata, reduce, spread)
        if not has_hasty_kinds(rows):
            return rows, result
    return formula_rows(formula, data, metadata, reduce, spread, is_thorough=True)


def losses(rows: Rows, stats: SufficientStats, earlier: Dropped | None = None) -> Iterator[str]:
    """A word for missing that an earlier fit met has had its warning."""
    yield from marker_cautions(rows, stats._dropped.markers - (earlier or Dropped()).markers)
    yield from loss_cautions(stats._dropped, stats._moments.rows, rows.source)


def given_statistics(given: Data, noise: NoiseParts) -> SufficientStats:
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
