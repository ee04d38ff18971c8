"""From a question about a column to the rows that are averaged, and on to its answers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._analysis.answers import averages, settings
from bayeslin._analysis.answers.averages import Slopes, rows_to_average
from bayeslin._analysis.answers.effects import Effects
from bayeslin._analysis.answers.quantities import Drawn, Linear
from bayeslin._analysis.answers.settings import Setting
from bayeslin._base.errors import BayeslinError, counted, listing, warn
from bayeslin._base.values import Array
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._fit.recipe import Model
from bayeslin._results.contrasts import linear_form
from bayeslin._results.estimate import joint_of
from bayeslin._results.original_scale import Logarithm


class NoSlope(BayeslinError):
    """The column enters the model only in steps."""


def average_predictions(
    model: Model[Any], data: Any, columns: list[str], at: Mapping[str, Any], counts: Any
) -> Effects:
    design = model.stats._design
    grid = settings.grid(design, columns, at)
    rows = rows_to_average(design, data, counts)
    _, found, facts = _averaged(model, rows, grid)
    title = f"Mean of {_response(design)}" + f" by {' and '.join(columns)}" * bool(columns)
    names = [setting.name or "all" for setting in grid]
    facts |= _scale(design, False)
    return Effects(names, Linear.of(model, found[0]), model, title, facts, False)._announced()


def average_effects(
    model: Model[Any], data: Any, column: str, by: Any, relative: bool, counts: Any
) -> Effects:
    design = model.stats._design
    if isinstance(by, list | tuple) and {*map(str, by)} <= dict(design.requests()).keys():
        raise BayeslinError("by takes one column's name. For several, join them into one column.")
    logarithm = Logarithm.of(design) if relative else None
    response = logarithm.column if logarithm else _response(design)
    kinds = {kind for _, kind in settings.requests_for(design, column)}
    rows, levels = (
        rows_to_average(design, data, counts, by),
        settings.baseline_first(design, column),
    )
    if not levels and "label" not in kinds:
        span = averages.extent(rows, column)
        is_binary = span.is_binary and (span.low < span.high or _was_binary(model, column))
        levels = ["0", "1"] if is_binary else []
    elif len(levels) < 2:
        raise _no_slope(column)
    questions: Sequence[Setting | Slopes]  # the baseline, then each thing compared with it
    if levels:
        questions = settings.settings_of(design, column, levels)
        names = [f"{level} - {levels[0]}" for level in levels[1:]]
        title = f"effect of {column} on {response}"
    else:
        questions, names = [Setting(), Slopes(column, span)], [column]
        step = "day" if "date" in kinds else "increase of 1"
        title = f"effect on {response} of each {step} in {column}"
    groups, found, facts = _averaged(model, rows, questions, by)
    if not levels and not found[:, 1].any():
        raise _no_slope(column)
    both = Linear.of(model, np.concatenate(list(found)))
    own = np.flatnonzero(np.arange(len(both.x)) % len(questions))
    base = own - own % len(questions)
    change = both.differences(own, base) if levels else Linear.of(model, found[:, 1], True)
    if by is not None:
        names = [f"{name}, {group}" if levels else group for group in groups for name in names]
        title += f", by {by}" * isinstance(by, str)
    title = f"{'Relative' if relative else 'Average'} {title}"
    facts |= _scale(design, relative)
    result = Effects(names, change, model, title, facts, _levels=levels)._announced()
    if logarithm:
        return replace(result, _values=Drawn.growth(change, logarithm.rate))
    return _relative(result, change, both.take(base)) if relative else result


def combination(model: Model[Any], expression: str) -> Effects:
    """A contrast of any fit's coefficients."""
    form = linear_form(expression, model.stats._design)
    if not form[:-1].any() or not np.isfinite(form).all():
        raise BayeslinError("The expression must be finite, and depend on a coefficient.")
    x, constant = model.solved.coordinates.combination(form[:-1])
    values = Linear(model, joint_of(model), x[None], constant + form[-1:], False)
    return Effects([expression], values, model, "Contrast", {})._announced()


def _was_binary(model: Model[Any], column: str) -> bool:
    """Whether it held 0 and 1 in the fit, so that its mean square is its mean."""
    slopes, moments = list(model.stats._design.slopes), model.stats._moments
    if column not in slopes:
        return False
    j = slopes.index(column)
    mean, squares = moments.mean[j], np.sum(moments.factor[:, j] ** 2)
    return bool(squares > 0 and np.isclose(squares, moments.weight * mean * (1 - mean), 1e-9, 0))


def _no_slope(column: str) -> NoSlope:
    return NoSlope(
        f"The model has neither levels nor a slope for {column!r} in these rows. Compare two of "
        f"its values: means(fit, data, at={{{column!r}: [first, second]}}).pairs()."
    )


def _relative(absolute: Effects, change: Linear, base: Linear) -> Effects:
    is_doubtful = (np.abs(base.positive - 0.5) < 0.499) | np.isnan(base.mean)
    if (is_doubtful := is_doubtful & ~np.isnan(change.mean)).any():
        warn(
            f"The baseline of {listing(np.array(absolute.names)[is_doubtful])} could be zero, or "
            "is not determined, so a relative effect means little. Ask for the absolute one."
        )
    return replace(absolute, _values=Drawn.ratio(change, base))


def _averaged(
    model: Model[Any], rows: Rows, questions: Sequence[Setting | Slopes], by: Any = None
) -> tuple[list[str], Array, dict[str, str]]:
    """The levels of `by`; their average rows, (levels, questions, columns); and lines on them."""
    found = averages.totals(rows, model.stats._moments, questions)
    replace(found.gaps, n=0).report()  # only of values far from the fitted ones
    groups = sorted(found.sums)
    with suppress(ValueError):
        groups = sorted(groups, key=float)
    known = settings.levels_of(rows.design, by) if isinstance(by, str) else []
    groups.sort(key=lambda group: known.index(group) if group in known else len(known))
    facts = {"Over": counted(sum(found.counts.values()), "row")}
    if gaps := found.gaps.n:
        why = f"{counted(gaps, 'row')} with {'; '.join(sorted(found.gaps.causes))}"
        facts["Over"] += f", leaving out {why}"
        if gaps > model.stats.n_dropped:
            warn(f"The average leaves out {why}.")
    if groupings := [group.name for group in model.priors.groups]:
        facts["Groups"] = f"an average {' and '.join(groupings)}"
    return groups, np.array([found.sums[group] / found.counts[group] for group in groups]), facts


def _response(design: Design) -> str:
    return design.response.name if isinstance(design, FormulaDesign) and design.response else "y"


def _scale(design: Design, relative: bool) -> dict[str, str]:
    if not isinstance(design, FormulaDesign) or not design.response or design.response.is_bare:
        return {}
    if not (logarithm := Logarithm.of(design)):
        return {"Scale": design.response.name}
    if relative:
        shift = f" + {logarithm.shift:g}" * bool(logarithm.shift)
        return {"Scale": f"the change in {logarithm.column}{shift} itself, in its geometric mean"}
    return {
        "Scale": f"{design.response.name}, not {logarithm.column}. A relative effect is in percent "
        f"of {logarithm.column}."
    }
