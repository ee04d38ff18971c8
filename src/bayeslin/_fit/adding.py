"""Further rows → their statistics, in the design of those that came first."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import blas

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, warn
from bayeslin._base.values import Array, number
from bayeslin._data.source import rereadable
from bayeslin._design.designs import Design, without_spread
from bayeslin._design.extending import reaching_all
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, open_rows
from bayeslin._fit.reading import PLAIN_NOISE, Data, given_statistics, losses
from bayeslin._fit.reducing import reduce_rows
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.parts import NoiseParts
from bayeslin._stats.moments import Moments

if TYPE_CHECKING:
    from bayeslin._fit.series.ends import Ends


def statistics_like(
    first: SufficientStats, data: Any, y: Any, counts: Any, weights: Any
) -> SufficientStats:
    return _more_rows(first, data, y, counts, weights, PLAIN_NOISE, None)[0]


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
        return given_statistics(Data(data, y, True, counts, weights), noise), None
    first = first._whole or first
    metadata = RowMetadata(y, counts, weights, keys=noise.keys)
    data = rereadable(data) if first._design.curves else data
    rows = open_rows(without_spread(first._design), data, metadata, fitting=True)
    rows = reaching_all(rows).with_default_weight(first._moments.mean_weight)
    stats = reduce_rows(rows, noise, earlier=earlier)[0].stats
    for message in losses(rows, stats, first._dropped):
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
