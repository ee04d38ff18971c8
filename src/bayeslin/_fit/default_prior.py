"""Whether `fit` shrinks when no prior is given. It does only where `Flat` has no answer."""

import numpy as np

from bayeslin._design.designs import Design
from bayeslin._fit.binding import terms_with_levels
from bayeslin._fit.recipe import Recipe
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.elimination import eliminate, rank
from bayeslin._linalg.system import System
from bayeslin._stats.moments import Moments, column_squares

_CLEARLY_INDEPENDENT = 1e-6  # the share of a column that the columns before it leave unexplained
_ROUNDING = 1e-8  # a smaller part of one column in another is none
_LEAST_MIXES = 3
_LEAST_SHARE = 0.2  # of the rank


def needs_shrinking(recipe: Recipe, stats: SufficientStats) -> bool:
    design, moments = stats._design, stats._moments
    if design.curves:  # their bends are shrunk already
        n_flat = len(design.names) - sum(len(curve.bends) for curve in design.curves)
        n_others = len(design.slopes) - sum(len(curve.columns) for curve in design.curves)
        return moments.effective_n <= n_flat and n_others > 0
    if not design.slopes or not moments.rows:
        return False
    if min(moments.effective_n, moments.rows) <= len(design.names) and _is_wide(
        moments, design.intercept
    ):
        return True
    # Whoever asks for a sandwich wants errors that rest on no prior, so dependent columns are NaN.
    return recipe.noise.sandwich is None and _repeats_wide_rows(moments, design)


def _is_wide(moments: Moments, intercept: bool) -> bool:
    """Whether the rows fail to outnumber the columns that vary, or their counts the rank."""
    columns = intercept + int(np.count_nonzero(moments.scales(intercept)[:-1]))
    if (n := moments.effective_n) > columns:
        return False
    return moments.rows <= columns or n <= rank(System.of(moments, intercept, intercept))


def _repeats_wide_rows(moments: Moments, design: Design) -> bool:
    """Whether the rank is low because the distinct rows are few, however often each is repeated.

    Many columns are then each a mix of most of the others. A repeated column, a total or a full
    set of dummies makes only a few such, and leaves contrasts that should not be shrunk unasked.
    So do the empty cells of a table of levels. But one is enough if the responses repeat too, so
    that the fit is exact, and no slope is fixed by itself.
    """
    if _is_clearly_of_full_rank(moments):
        return False
    intercept = design.intercept
    flat = eliminate(System.of(moments, intercept, intercept))
    null_space, dropped = flat.coordinates.null_space, flat.coordinates.dropped
    if null_space is None or dropped is None:
        return False
    scales = np.append([0.0] if intercept else [], moments.scales(intercept)[:-1])
    kept = flat.kept[scales[flat.kept] > 0]
    of_levels = [column for term in terms_with_levels(design) for column in term.columns]
    if np.isin(kept, of_levels).sum() >= len(kept) / 2:
        return False
    parts = np.abs(null_space[kept]) * scales[kept, None]
    is_part = (parts > _ROUNDING * scales[dropped]) & (scales[dropped] > 0)
    mixes = np.sum(is_part.sum(axis=0) > max(1, len(kept) / 2))
    is_exact = np.linalg.norm(flat.rest) <= flat.tolerance()[-1]
    if is_exact and is_part.any(axis=1).all():
        return bool(mixes)
    return bool(mixes >= max(_LEAST_MIXES, _LEAST_SHARE * len(kept)))


def _is_clearly_of_full_rank(moments: Moments) -> bool:
    """A glance at the triangular factor, which spares nearly every fit the full decomposition."""
    factor = moments.factor
    if len(factor) < factor.shape[1]:
        return False
    is_independent = factor.diagonal() ** 2 > _CLEARLY_INDEPENDENT**2 * column_squares(factor)
    return bool(is_independent[:-1].all())
