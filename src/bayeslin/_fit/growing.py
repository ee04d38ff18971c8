"""Whether a curve with no stated k has too few knots, and how many it needs.

Its degrees of freedom alone cannot tell, since a basis that is far too coarse for a wave fits a
line. So it grows for either of two reasons: the residuals show a wave, or it uses nearly all the
columns that it has.
"""

from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import warn
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._design.terms.smooth import FIRST_K, Smooth
from bayeslin._design.terms.summaries import Histogram
from bayeslin._fit.misfit import Misfit, misfits
from bayeslin._fit.recipe import Model

_KNOTS_PER_PAIR = 4  # a wave shows most in pairs of about its own length, and needs as many knots
_NEARLY_ALL = 0.85  # of a curve's columns, as effective degrees of freedom
_MOST_OVERDISPERSION = 1.5  # beyond it, a finer curve would only follow each value's own error
_MANY_ROWS = 100_000  # with fewer, trying a finer curve costs little
_A_SIGN = 0.15  # as a p-value
_NO_NOISE = 1e-5  # of the response's sd. Without noise, no number of knots would be enough
_LEAST_GAIN = 1.0  # in the log evidence
_LEAST_GROWTH = 1.25  # in k, for another fit to be worth its time
# Of the whole model. Its solve takes their cube for each node, and several curves need many nodes.
_MOST_COLUMNS = {"one curve": 800, "several": 400}


def can_grow(design: Design) -> bool:
    return bool(_growing(design))


def with_more_knots(model: Model[Any], rows: Rows) -> FormulaDesign | None:
    """The model's design, with more knots for the curves that need them. None if none does."""
    design = model.stats._design
    if not isinstance(design, FormulaDesign) or not (smooths := _growing(design)):
        return None
    most_columns = _MOST_COLUMNS["several" if len(model.priors.bends) > 1 else "one curve"]
    is_cheap = model.stats._moments.rows < _MANY_ROWS
    grown = design
    for smooth, misfit in zip(smooths, misfits(model, rows, smooths), strict=True):
        if not (wanted := _wanted_k(model, smooth, misfit, on_trial=is_cheap)):
            continue
        room = (most_columns - len(grown.names)) // len(misfit.scores)
        most = min(limits.SPLINE_COLUMNS, misfit.k + room)
        if most < max(_LEAST_GROWTH * misfit.k, wanted / 2):
            if _wanted_k(model, smooth, misfit, on_trial=False):
                warn(_too_stiff(smooth, wanted))
            continue
        values = rows.blocks.map(partial(_histogram, design, smooth)).reduce(add)
        if len(values.counts) > misfit.k:
            state = smooth.spline.state(values, min(wanted, most))
            grown = replace(grown, states=grown.states | {smooth.text: state})
    return None if grown is design else grown


def is_better(grown: Model[Any], model: Model[Any]) -> bool:
    """The two have the same flat coefficients, so their evidence compares."""
    gain = grown.solved.nodes.marginal.log_integral - model.solved.nodes.marginal.log_integral
    return bool(gain > _LEAST_GAIN)


def check_knots_suffice(updated: Model[Any], added: Rows) -> None:
    """Knots cannot be put between the old ones without the old rows, which are gone."""
    if not (smooths := _growing(updated.stats._design)):
        return
    for smooth, misfit in zip(smooths, misfits(updated, added, smooths), strict=True):
        if misfit.wave() and misfit.n_values > misfit.k:
            warn(
                f"The new rows follow {smooth.variable} more finely than the knots of "
                f"{smooth.name} allow, so it is too stiff and its band too narrow. An update "
                "cannot add knots among the old rows. Fit again on all the rows."
            )


def _growing(design: Design) -> list[Smooth]:
    """One that started below the usual k has a knot at every value already."""
    if not isinstance(design, FormulaDesign):
        return []
    smooths = dict.fromkeys(curve.smooth for curve in design.curves)
    return [s for s in smooths if s.spline.k is None and s.size(design.states) >= FIRST_K]


def _wanted_k(model: Model[Any], smooth: Smooth, misfit: Misfit, on_trial: bool) -> int | None:
    """`on_trial`, a curve that uses nearly all its columns needs no sign from the residuals.

    It may miss by too little to show there, and yet by enough for its band to cover too seldom.
    """
    if misfit.noise_variance < (_NO_NOISE * model.stats._moments.scales(centred=True)[-1]) ** 2:
        return None
    if pairs := misfit.wave():
        return max(2 * misfit.k, _KNOTS_PER_PAIR * pairs)
    curves = [curve for curve in model.stats._design.curves if curve.smooth == smooth]
    if max(model.solved.freedom[curve.columns].mean() for curve in curves) < _NEARLY_ALL:
        return None
    has_few_values = misfit.k < misfit.n_values <= 2 * misfit.k
    is_tried = on_trial and (has_few_values or misfit.overdispersion < _MOST_OVERDISPERSION)
    return 2 * misfit.k if is_tried or misfit.chance_near_knots < _A_SIGN else None


def _too_stiff(smooth: Smooth, wanted: int) -> str:
    return (
        f"The residuals still follow {smooth.variable} more finely than {smooth.name} can grow to, "
        "so its band is too narrow. For a season, add a curve with period=. For noise that carries "
        f"on, add AR1. Otherwise state k={min(wanted, limits.SPLINE_COLUMNS)}, which is slow."
    )


def _histogram(design: FormulaDesign, smooth: Smooth, block: Block) -> Histogram:
    batch = block.usable_batch()
    assert batch is not None
    counts = np.ones(batch.n) if block.counts is None else block.counts
    summary: Histogram = smooth.node.summarise(design.scope(batch), counts)
    return summary
