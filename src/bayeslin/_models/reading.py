"""The arguments of a verb → statistics, and the rows behind them while they are at hand."""

from collections.abc import Callable
from operator import add, attrgetter
from typing import Any, TypeVar

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import add_each
from bayeslin._base.values import Array, number
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design
from bayeslin._design.passes import formula_rows
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, matrix_rows, open_rows
from bayeslin._models.statistics import SufficientStats
from bayeslin._stats.moments import Moments
from bayeslin._stats.summarise import OutOfRange, summarise

T = TypeVar("T")


def _summarise(block: Block) -> tuple[Moments, int]:
    return summarise(block.X, block.y, block.counts, block.weights), block.n_missing


def explain_range(rows: Rows) -> BayeslinError:
    """The error for `OutOfRange`. Arrays are searched for the cause only once there is one."""
    rows.blocks.map(attrgetter("n")).reduce(add)  # raises at a value that is not finite
    return BayeslinError(
        f"Some values are too large or too small to square: sizes must lie between "
        f"{1 / limits.MAGNITUDE:g} and {limits.MAGNITUDE:g}. Change the units."
    )


def reduce_rows(rows: Rows) -> tuple[SufficientStats, int]:
    """The statistics, and the number of rows dropped."""
    try:
        if rows.whole is not None:
            moments, n_dropped = _summarise(rows.whole)
        else:
            moments, n_dropped = rows.blocks.map(_summarise).reduce(add_each)
    except OutOfRange:
        raise explain_range(rows) from None
    return SufficientStats(moments, rows.design, n_dropped), n_dropped


def read_rows(
    model: Any,
    data: Any,
    intercept: bool,
    reduce: Callable[[Rows], tuple[T, int]],
    spread: str | None = None,
    **metadata: Any,
) -> tuple[Rows, T]:
    """Open `formula, data` or `X, y`, and reduce the rows."""
    if data is None:
        raise BayeslinError("Pass a formula and data, or X and y, or sufficient statistics.")
    if not isinstance(model, str):
        rows = matrix_rows(model, RowMetadata(data, **metadata), bool(intercept), spread)
        return rows, reduce(rows)[0]
    if not intercept:
        raise BayeslinError("intercept=False is for arrays. In a formula, write '- 1'.")
    return formula_rows(model, data, RowMetadata(**metadata), reduce, spread)


def gather(
    model: Any, data: Any, intercept: bool = True, counts: Any = None, weights: Any = None
) -> tuple[Rows | None, SufficientStats]:
    if not isinstance(model, SufficientStats):
        rows, stats = read_rows(model, data, intercept, reduce_rows, counts=counts, weights=weights)
        if stats.n_dropped and not stats.n:
            causes = rows.blocks.head().map(attrgetter("causes")).only()
            raise BayeslinError(
                f"There are no complete rows: each has {' or '.join(sorted(causes))}."
            )
        return rows, stats
    if (
        data is not None
        or counts is not None
        or weights is not None
        or (model._design.intercept and not intercept)
    ):
        raise BayeslinError(
            "Statistics already hold their data, intercept, counts and weights. "
            "Pass those to sufficient_stats()."
        )
    return None, model


def statistics_like(
    design: Design, data: Any, y: Any, counts: Any, weights: Any
) -> SufficientStats:
    """The statistics of more rows, in a design that is already learnt."""
    if isinstance(data, SufficientStats):
        return gather(data, y, True, counts, weights)[1]
    return reduce_rows(open_rows(design, data, RowMetadata(y, counts, weights), fitting=True))[0]


def updated(
    stats: SufficientStats, data: Any, y: Any, discount: float, counts: Any, weights: Any
) -> SufficientStats:
    if not 0 <= (rate := number(discount, "discount")) <= 1:
        raise BayeslinError(f"discount must lie between 0 and 1, not {discount!r}.")
    design, moments = stats._design, stats._moments.discounted(rate)
    if counts is None and weights is None and (row := _plain_row(design, data, y)) is not None:
        return SufficientStats(moments + Moments.of_row(row), design, stats.n_dropped)
    added = statistics_like(design, data, y, counts, weights)
    return SufficientStats(moments, design, stats.n_dropped) + added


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
    if not isinstance(y, float | int) or design.formula is not None:
        return None
    row = np.empty(width + 1)
    row[:-1], row[-1] = x, y
    return row if np.abs(row).max() < limits.MAGNITUDE else None
