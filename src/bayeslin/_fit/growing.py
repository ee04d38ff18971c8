"""Whether a curve with no stated k has too few knots, and how many it needs.

Its degrees of freedom cannot tell: a basis that is far too coarse for a wave fits a line. The
residuals can. They are summed in bins along the curve, and neighbouring bins are compared at each
width (Haar's contrasts). Under a right model each contrast is an independent standard normal.
"""

import math
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np
from scipy import special

from bayeslin._base import limits
from bayeslin._base.errors import warn
from bayeslin._base.parts import add_each
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._design.terms.smooth import FIRST_K, Smooth
from bayeslin._design.terms.summaries import Histogram
from bayeslin._fit.queries import query_of
from bayeslin._fit.recipe import Model

_PAIRS = FIRST_K // 2 * 2 ** np.arange(7)  # of bins, at each width
_BINS = 2 * int(_PAIRS[-1])
_KNOTS_PER_PAIR = 4  # a wave shows most in pairs of about its own length, and needs as many knots
_FALSE_ALARM = 0.01  # for each smooth. It costs only the time of one more fit
_NEARLY_ALL = 0.85  # of a curve's columns, as effective degrees of freedom
_MANY_ROWS = 100_000
_A_SIGN = 0.15  # as a p-value
_LEAST_GROWTH = 1.25  # in k, for another fit to be worth its time
_LEAST_GAIN = 0.5  # in the log evidence
_MOST_COLUMNS = 800  # of the whole model, whose solve takes their cube


def with_more_knots(model: Model[Any], rows: Rows) -> FormulaDesign | None:
    """The model's design, with more knots for the curves that need them. None if none does."""
    design = model.stats._design
    if not isinstance(design, FormulaDesign) or not (smooths := _growing(design)):
        return None
    states: dict[str, Any] = {}
    for smooth, sums in zip(smooths, _binned_residuals(model, rows, smooths), strict=True):
        if not (wanted := _wanted_k(model, smooth, sums)):
            continue
        k, so_far = _k(design, smooth), replace(design, states=design.states | states)
        if _is_at_limit(so_far, smooth):
            warn(
                f"{smooth.name} has stopped growing at k={k}, and the residuals still follow "
                f"{smooth.variable}, so its band is too narrow. For a season, add a curve with "
                "period=. For noise that carries on, add AR1."
            )
            continue
        values = rows.blocks.map(partial(_histogram, design, smooth)).reduce(add)
        if len(values.counts) > k:
            states[smooth.text] = smooth.spline.state(values, min(wanted, _most_k(so_far, smooth)))
    return replace(design, states=design.states | states) if states else None


def is_better(grown: Model[Any], model: Model[Any]) -> bool:
    """The two have the same flat coefficients, so their evidence compares.

    A curve that got fewer knots than it wanted may gain nothing yet, and is kept to be warned of.
    """
    design: Any = grown.stats._design
    gain = grown.solved.scales.rule.log_integral - model.solved.scales.rule.log_integral
    return bool(gain > _LEAST_GAIN) or any(_is_at_limit(design, s) for s in _growing(design))


def _most_k(design: FormulaDesign, smooth: Smooth) -> int:
    n_curves = sum(curve.smooth == smooth for curve in design.curves)
    room = (_MOST_COLUMNS - len(design.names)) // n_curves
    return min(limits.SPLINE_COLUMNS, _k(design, smooth) + room)


def _is_at_limit(design: FormulaDesign, smooth: Smooth) -> bool:
    return _most_k(design, smooth) < _LEAST_GROWTH * _k(design, smooth)


def _k(design: FormulaDesign, smooth: Smooth) -> int:
    return len(design.states[smooth.text]["pieces"]) + 1


def _growing(design: FormulaDesign) -> list[Smooth]:
    """One that started below the usual k has a knot at every value already."""
    smooths = dict.fromkeys(curve.smooth for curve in design.curves)
    return [s for s in smooths if s.spline.k is None and _k(design, s) >= FIRST_K]


def _histogram(design: FormulaDesign, smooth: Smooth, block: Block) -> Histogram:
    batch = block.usable_batch()
    assert batch is not None
    counts = np.ones(batch.n) if block.counts is None else block.counts
    summary: Histogram = smooth.node.summarise(design.scope(batch), counts)
    return summary


def _binned_residuals(model: Model[Any], rows: Rows, smooths: list[Smooth]) -> tuple[Array, ...]:
    """They are what the groups' effects leave, and under AR1 what the row before does."""
    if model.stats._series:
        from bayeslin._fit.series.past import with_past  # which needs Numba

        rows = with_past(rows, model.stats._series.ends.calendar)
    if model.stats._series or model.stats._groups:
        model = replace(model, solved=model.solved.at_one_node())
    return rows.blocks.map(partial(_sums, model, smooths)).reduce(add_each)


def _residuals(model: Model[Any], block: Block) -> Array:
    solved, centre = model.solved, model.solved.coordinates.centre
    if model.stats._series or model.stats._groups:
        return np.asarray(block.y - centre[-1] - solved.mean(query_of(model, block, None)))
    # A query would copy X to centre it, which costs more than the rest of this pass.
    level, slopes = np.split(solved.theta, [int(model.priors.intercept)])
    return np.asarray(
        block.y - centre[-1] - level.sum() - (block.X @ slopes - centre[:-1] @ slopes)
    )


def _sums(model: Model[Any], smooths: list[Smooth], block: Block) -> tuple[Array, ...]:
    """For each smooth, (3, its curves, bins): the scores, their squares, and the information."""
    design, batch = model.stats._design, block.usable_batch()
    assert isinstance(design, FormulaDesign)
    assert batch is not None
    residuals = _residuals(model, block)
    counts = 1 if block.counts is None else block.counts
    weights = 1 if block.weights is None else block.weights
    found = []
    for smooth in smooths:
        x = smooth.node.argument.evaluate(design.scope(batch))
        places = smooth.spline.place(x, design.states[smooth.text])
        bins = np.minimum((places * _BINS).astype(np.intp), _BINS - 1)
        by_curve = []
        for by in design.multipliers(smooth, batch):
            scores = weights * by * residuals
            terms = scores, scores**2, weights * by**2
            by_curve.append([np.bincount(bins, counts * term, _BINS) for term in terms])
        found.append(np.swapaxes(by_curve, 0, 1))
    return tuple(found)


def _wanted_k(model: Model[Any], smooth: Smooth, sums: Array) -> int | None:
    design: Any = model.stats._design
    k = _k(design, smooth)
    widths = _PAIRS[k // 2 <= _PAIRS]
    contrasts = [_squared_contrasts(sums, pairs) for pairs in widths]
    # A wave swells the squares that every contrast is measured by, most of all once AR1 has taken
    # it for noise. The quietest width shows by how much, among those too fine for the fit to reach.
    fine = [z2 for z2, pairs in zip(contrasts, widths, strict=True) if pairs >= 2 * k and len(z2)]
    quietest = min([1, *(z2.mean() + math.sqrt(8 / len(z2)) for z2 in fine)])
    # A misfit may be spread thinly along the curve, or lie at one narrow place.
    every = np.concatenate(contrasts)
    spread = len(widths) * min(_chance(z2 / quietest) for z2 in contrasts)
    narrow = len(every) * special.chdtrc(1, every.max()) if len(every) else 1
    if min(spread, narrow) < _FALSE_ALARM / 2:
        excess = [(z2.sum() - len(z2)) / math.sqrt(len(z2) + 1) for z2 in contrasts]
        return max(2 * k, _KNOTS_PER_PAIR * int(widths[np.argmax(excess)]))

    # A curve that uses nearly all its columns may miss by too little to show, yet by enough to
    # matter. So a finer one is simply tried, unless that is dear and there is no sign of need.
    curves = [curve for curve in design.curves if curve.smooth == smooth]
    if max(model.solved.freedom[curve.columns].mean() for curve in curves) < _NEARLY_ALL:
        return None
    is_cheap = model.stats._moments.rows < _MANY_ROWS
    return 2 * k if is_cheap or _chance(np.concatenate(contrasts[:3])) < _A_SIGN else None


def _chance(squares: Array) -> float:
    """Of so large a sum of squares, under a right model."""
    return float(special.chdtrc(len(squares), squares.sum())) if len(squares) else 1.0


def _squared_contrasts(sums: Array, pairs: int) -> Array:
    """Of the mean residuals of each pair of bins that both have rows.

    Each is measured by its own rows' squares, so uneven noise and outliers raise no alarm.
    """
    scores, squares, information = sums.reshape(3, -1, 2, _BINS // (2 * pairs)).sum(axis=3)
    is_filled = (squares > 0).all(axis=1)
    means = scores[is_filled] / information[is_filled]
    variances = squares[is_filled] / information[is_filled] ** 2
    return np.asarray((means[:, 0] - means[:, 1]) ** 2 / variances.sum(axis=1))
