"""Whether a curve with no stated k has too few knots, and how many it needs.

Its degrees of freedom alone cannot tell, since a basis that is far too coarse for a wave fits a
line. So it grows for either of two reasons: the residuals show a wave, or it uses nearly all the
columns that it has. Each side of a surface is judged in the same way.
"""

import math
from collections.abc import Iterable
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
from bayeslin._design.terms.factor import Learner
from bayeslin._design.terms.smooth import Curve, Side, Smooth
from bayeslin._design.terms.surface import Surface
from bayeslin._fit.misfit import Misfit, misfits
from bayeslin._fit.recipe import Model

_KNOTS_PER_PAIR = 4  # a wave shows most in pairs of about its own length, and needs as many knots
_NEARLY_ALL = 0.85  # of a curve's columns, as effective degrees of freedom
_MUCH_OF_A_SIDE = 0.6  # the same for a surface, whose rows seldom fill its rectangle
_SATURATED = 0.9  # of all a surface's columns. Beyond this, its band may cover under 93%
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
    most_columns = _MOST_COLUMNS["several" if model.priors.n_smoothnesses > 1 else "one curve"]
    found = misfits(model, rows, smooths)
    grown = design
    for smooth in smooths:
        n_levels = sum(curve.smooth == smooth for curve in design.curves)
        room = (most_columns - len(grown.names)) // n_levels
        if sizes := _affordable_sizes(model, smooth, found, room):
            grown = _with_sizes(grown, smooth, sizes, rows)
    return None if grown is design else grown


def _affordable_sizes(
    model: Model[Any], smooth: Smooth, found: dict[Side, Misfit], room: int
) -> dict[Side, int]:
    """The new k of each side that grows, with at most `room` more columns for each level."""
    is_cheap = model.stats._moments.rows < _MANY_ROWS
    wishes = {side: _wanted_k(model, smooth, side, found[side], is_cheap) for side in smooth.sides}
    if not (wanted := {side: k for side, k in wishes.items() if k}):
        return {}
    most_columns = max(math.prod(found[side].k for side in smooth.sides) + room, 0)
    wanted_columns = math.prod(wanted.get(side, found[side].k) for side in smooth.sides)
    share = (most_columns / wanted_columns) ** (1 / len(wanted))  # each gives up as much
    sizes, too_stiff = {}, {}
    for side, k in wanted.items():
        most = min(limits.SPLINE_COLUMNS, math.floor(round(share * k, 6)))
        if most >= max(_LEAST_GROWTH * found[side].k, k / 2):
            sizes[side] = min(k, most)
        elif _wanted_k(model, smooth, side, found[side], on_trial=False):
            too_stiff[side] = k
    if too_stiff and not sizes:
        warn(_too_stiff(smooth, too_stiff, found))
    return sizes


def _with_sizes(
    design: FormulaDesign, smooth: Smooth, sizes: dict[Side, int], rows: Rows
) -> FormulaDesign:
    """The same design, if the sides have a knot at every value already."""
    finer = {}
    for side, k in sizes.items():
        values = _summary(design, side.node, rows)
        if len(values.counts) > side.size(design.states):
            finer[side.text] = side.spline.state(values, k)
    if not finer:
        return design
    design = replace(design, states=design.states | finer)
    if isinstance(smooth, Surface):  # its own state is learnt from its sides'
        state = smooth.state(_summary(design, smooth, rows))
        design = replace(design, states=design.states | {smooth.text: state})
    return design


def is_better(grown: Model[Any], model: Model[Any]) -> bool:
    """The two have the same flat coefficients, so their evidence compares.

    A coarse surface's band leaves out the finer waves that may be there, so a tie goes to the finer
    one. And the evidence is no judge of a surface that uses all its columns. It charges so much
    for each further one that it keeps a misfit which leaves a third of the truth outside the band.
    """
    pairs = zip(model.stats._design.curves, grown.stats._design.curves, strict=True)
    refined = [old for old, new in pairs if len(new.columns) > len(old.columns)]
    if any(_is_saturated(model, curve) for curve in refined):
        return True
    has_surface = any(isinstance(curve.smooth, Surface) for curve in refined)
    gain = grown.solved.nodes.marginal.log_integral - model.solved.nodes.marginal.log_integral
    return bool(gain > (-_LEAST_GAIN if has_surface else _LEAST_GAIN))


def check_knots_suffice(updated: Model[Any], added: Rows) -> None:
    """Knots cannot be put between the old ones without the old rows, which are gone."""
    if not (smooths := _growing(updated.stats._design)):
        return
    found = misfits(updated, added, smooths)
    for smooth in smooths:
        pairs = ((side, found[side]) for side in smooth.sides if side.spline.k is None)
        if stiff := [
            side for side, misfit in pairs if misfit.wave() and misfit.n_values > misfit.k
        ]:
            warn(
                f"The new rows follow {_both(stiff)} more finely than the knots of "
                f"{smooth.name} allow, so it is too stiff and its band too narrow. An update "
                "cannot add knots among the old rows. Fit again on all the rows."
            )


def _growing(design: Design) -> list[Smooth]:
    if not isinstance(design, FormulaDesign):
        return []
    smooths = dict.fromkeys(curve.smooth for curve in design.curves)
    return [s for s in smooths if any(_may_grow(side, design) for side in s.sides)]


def _may_grow(side: Side, design: FormulaDesign) -> bool:
    """One that started below the usual k has a knot at every value already."""
    return side.spline.k is None and side.size(design.states) >= side.spline.first_k


def _wanted_k(
    model: Model[Any], smooth: Smooth, side: Side, misfit: Misfit, on_trial: bool
) -> int | None:
    """`on_trial`, a curve that uses nearly all its columns needs no sign from the residuals.

    It may miss by too little to show there, and yet by enough for its band to cover too seldom.
    """
    design: Any = model.stats._design
    if not _may_grow(side, design):
        return None
    if misfit.noise_variance < (_NO_NOISE * model.stats._moments.scales(centred=True)[-1]) ** 2:
        return None
    curves = [curve for curve in design.curves if curve.smooth == smooth]
    freedoms = (model.solved.freedom[curve.columns] for curve in curves)
    usage = max(smooth.usage(design.states, f)[smooth.sides.index(side)] for f in freedoms)
    has_few_values = misfit.k < misfit.n_values <= 2 * misfit.k
    is_tried = on_trial and (has_few_values or misfit.overdispersion < _MOST_OVERDISPERSION)
    if isinstance(smooth, Surface):
        is_saturated = any(_is_saturated(model, curve) for curve in curves)
        return _wanted_k_of_surface(misfit, usage, is_tried, is_saturated)
    if pairs := misfit.wave():
        return max(2 * misfit.k, _KNOTS_PER_PAIR * pairs)
    if usage < _NEARLY_ALL:
        return None
    return 2 * misfit.k if is_tried or misfit.chance_near_knots < _A_SIGN else None


def _wanted_k_of_surface(
    misfit: Misfit, usage: float, is_tried: bool, is_saturated: bool
) -> int | None:
    """A misfit is spread thinly over a surface, and may spoil its band long before it shows.

    So a surface that uses all its columns needs no sign, however many the rows. Their cost grows
    as the square of the columns, so it then only doubles those, and not each side's.
    """
    if misfit.wave() or (is_tried and usage >= _MUCH_OF_A_SIDE):
        return 2 * misfit.k
    has_sign = usage >= _MUCH_OF_A_SIDE and misfit.chance_near_knots < _A_SIGN / 2  # for each side
    return round(math.sqrt(2) * misfit.k) if is_saturated or has_sign else None


def _is_saturated(model: Model[Any], curve: Curve) -> bool:
    is_surface = isinstance(curve.smooth, Surface)
    return is_surface and bool(model.solved.freedom[curve.columns].mean() > _SATURATED)


def _both(sides: Iterable[Side]) -> str:
    return " and ".join(side.variable for side in sides)


def _too_stiff(smooth: Smooth, wanted: dict[Side, int], found: dict[Side, Misfit]) -> str:
    sizes = [wanted.get(side, found[side].k) for side in smooth.sides]
    if isinstance(smooth, Surface):
        remedy = f"If nearby rows share a group, add (1 | g). Otherwise state k={sizes}"
    else:
        remedy = (
            "For a season, add a curve with period=. For noise that carries on, add AR1. "
            f"Otherwise state k={min(sizes[0], limits.SPLINE_COLUMNS)}"
        )
    return (
        f"The residuals still follow {_both(wanted)} more finely than {smooth.name} can grow to, "
        f"so its band is too narrow. {remedy}, which is slow."
    )


def _summary(design: FormulaDesign, learner: Learner, rows: Rows) -> Any:
    without_columns = rows.in_design(replace(design, terms={}))  # which would be built in vain
    return without_columns.blocks.map(partial(_summarise, design, learner)).reduce(add)


def _summarise(design: FormulaDesign, learner: Learner, block: Block) -> Any:
    batch = block.usable_batch()
    assert batch is not None
    counts = np.ones(batch.n) if block.counts is None else block.counts
    return learner.summarise(design.scope(batch), counts)
