"""From a question about a column to the rows that are averaged, and on to its answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._analysis.answers import averages, settings, splitting
from bayeslin._analysis.answers.assembly import assembled
from bayeslin._analysis.answers.averages import Question, Totals, rows_to_average
from bayeslin._analysis.answers.effects import Effects
from bayeslin._analysis.answers.nesting import existing_combinations
from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._analysis.answers.quantities import Linear
from bayeslin._analysis.answers.relative import NoRelativeEffect, Response, refuse_logged_zeros
from bayeslin._analysis.answers.settings import Setting
from bayeslin._analysis.answers.slopes import Extent, Slopes
from bayeslin._base.errors import BayeslinError, counted, listing, warn
from bayeslin._base.values import Array
from bayeslin._data.source import rereadable
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._engines.query import Query
from bayeslin._fit.margins import flat_coordinates
from bayeslin._fit.recipe import Model
from bayeslin._results.contrasts import linear_form
from bayeslin._results.estimate import joint_of


class NoSlope(BayeslinError):
    """The column enters the model only in steps."""


@dataclass(frozen=True)
class _Averages:
    """One answer for each level of `by` and each question, of which the latter varies faster."""

    values: Linear
    totals: Totals
    exists: Array  # for each question, whether any row has its combination of levels
    is_nested: bool = False


def average_predictions(
    model: Model[Any], data: Any, columns: list[str], at: Mapping[str, Any], counts: Any
) -> Effects:
    predictors = Predictors.given(model, [*columns, *at])
    numbers = [name for name in columns if name not in at and _is_number(predictors, name)]
    rows = rows_to_average(predictors, data, counts)
    binary = [name for name in numbers if _is_binary(model, name, averages.extent(rows, name))]
    grid = settings.grid(predictors, columns, at, binary)
    found = _where_rows_exist(predictors, rows, grid, (), lambda values: values)
    shown = np.arange(len(grid))
    if len(grid[0].columns) > 1 and found.exists.any():  # a site is listed in its own region only
        shown = shown[found.exists]
    design = model.stats._design
    title = f"Mean of {_response(design)}" + f" by {' and '.join(columns)}" * bool(columns)
    names = [grid[i].name or "all" for i in shown]
    facts = _facts(predictors, rows, found, counts) | _scale(design, None)
    return Effects(names, found.values.take(shown), model, title, facts, False)._announced()


def average_effects(
    model: Model[Any], data: Any, column: str, by: Any, relative: bool, counts: Any
) -> Effects:
    design = model.stats._design
    if isinstance(by, list | tuple) and {*map(str, by)} <= dict(design.requests()).keys():
        raise BayeslinError("by takes one column's name. For several, join them into one column.")
    by_columns = splitting.named_columns(by)
    if by is not None and (unnamed := _groupings_at_stake(model, column, by_columns, relative)):
        data = rereadable(data)
        for k in unnamed:
            grouped = Predictors(model, (k,))
            if splitting.splits_groups(grouped, data, by, _modifiers(grouped, column)):
                by_columns += design.groupings[k].columns
    predictors = _predictors_of_effect(model, column, by_columns, relative)
    kinds = {kind for _, kind in predictors.requests(column)}
    rows = rows_to_average(predictors, data, counts, by)
    response = Response.of(design) if relative else None
    if relative:
        refuse_logged_zeros(design, rows.source)
    response_name = response.name if response else _response(design)

    levels, slopes = _levels_or_slopes(predictors, rows, column)
    if slopes is None:
        grid = settings.settings_of(predictors, column, levels)
        found = _where_rows_exist(
            predictors, rows, grid, by_columns, lambda values: _against_first(values, len(grid))[0]
        )
        changes, bases = _against_first(found.values, len(grid))
        names = [f"{level} - {levels[0]}" for level in levels[1:]]
        title = f"effect of {column} on {response_name}"
    else:
        found = _averaged(predictors, rows, [[(1, Setting())], [(1, slopes)]])
        if not any(sums[1:].any() for cell, sums in found.totals.sums.items() if cell.question):
            raise _no_slope(column)
        first = 2 * np.arange(len(found.totals.labels))
        changes, bases = found.values.take(first + 1), found.values.take(first)
        names = [column]
        step = "day" if "date" in kinds else "increase of 1"
        title = f"effect on {response_name} of each {step} in {column}"

    if by is not None:
        order, groups = splitting.in_order(predictors, by, found.totals.labels)
        answers = (order[:, None] * len(names) + np.arange(len(names))).ravel()
        changes, bases = changes.take(answers), bases.take(answers)
        names = [f"{name}, {group}" if levels else group for group in groups for name in names]
        title += f", by {by}" * isinstance(by, str)
    title = f"{'Relative' if relative else 'Average'} {title}"
    facts = _facts(predictors, rows, found, counts) | _scale(design, response)
    result = Effects(names, changes, model, title, facts, _levels=levels)
    result._announced(_infinite_slope(column, found.totals))
    return _relative(result, response, changes, bases) if response else result


def combination(model: Model[Any], expression: str) -> Effects:
    """A contrast of any fit's coefficients."""
    form = linear_form(expression, model.stats._design)
    if not form[:-1].any() or not np.isfinite(form).all():
        raise BayeslinError("The expression must be finite, and depend on a coefficient.")
    x, constant = model.solved.coordinates.combination(form[:-1])
    offsets, itself = constant + form[-1:], sparse.eye_array(1, format="csr")
    values = Linear(model, joint_of(model), Query(x[None]), offsets, np.zeros(1), itself)
    return Effects([expression], values, model, "Contrast", {})._announced()


def _groupings_at_stake(
    model: Model[Any], column: str, by_columns: list[str], relative: bool
) -> list[int]:
    """Those that `by` does not name, although their own effects would change the answer."""
    named = Predictors.given(model, by_columns).own
    others = [k for k in range(len(model.priors.groups)) if k not in named]
    return [k for k in others if relative or Predictors(model, (k,)).moved_by(column).own]


def _modifiers(grouped: Predictors, column: str) -> set[str]:
    """The columns whose terms explain what would otherwise be left to a grouping's own effects.

    For a slope that varies by group, those are its interactions. Otherwise only the baseline of a
    relative effect is at stake, which any term moves.
    """
    is_varying = bool(grouped.moved_by(column).own)
    return grouped.beside(column if is_varying else None) - {column}


def _predictors_of_effect(
    model: Model[Any], column: str, by_columns: list[str], relative: bool
) -> Predictors:
    predictors = Predictors.given(model, [column, *by_columns])
    predictors.requests(column)
    if not predictors.levels(column):  # a slope moves a number, and leaves a row in its group
        predictors = Predictors.given(model, by_columns)
    return predictors if relative else predictors.moved_by(column)


def _levels_or_slopes(
    predictors: Predictors, rows: Rows, column: str
) -> tuple[list[str], Slopes | None]:
    """The levels to compare, with the baseline first; or none, and the question of its slope."""
    levels = predictors.baseline_first(column)
    if len(levels) > 1:
        settings.check_count(len(levels) - 1, "Choose some with means(at=...).pairs().")
        return levels, None
    if not _is_number(predictors, column):
        raise _no_slope(column)
    span = averages.extent(rows, column)
    if _is_binary(predictors.model, column, span):
        return settings.ZERO_AND_ONE, None
    return [], Slopes(column, span)


def _is_number(predictors: Predictors, column: str) -> bool:
    return (column, "label") not in predictors.requests(column) and not predictors.levels(column)


def _is_binary(model: Model[Any], column: str, span: Extent) -> bool:
    return span.is_binary and (span.low < span.high or _was_binary(model, column))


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


def _infinite_slope(column: str, totals: Totals) -> str | None:
    if all(np.isfinite(sums).all() for sums in totals.sums.values()):
        return None
    return (
        f"the slope in {column!r} is infinite at some rows, as that of a square root is at 0. "
        f"Compare two values instead: means(fit, data, at={{{column!r}: [first, second]}}).pairs()"
    )


def _against_first(values: Linear, n_settings: int) -> tuple[Linear, Linear]:
    """In each level of `by`: the later settings less the first, and that first one for each."""
    later = np.flatnonzero(np.arange(len(values.offset)) % n_settings)
    first = later - later % n_settings
    return values.differences(later, first), values.take(first)


def _relative(absolute: Effects, response: Response, changes: Linear, bases: Linear) -> Effects:
    values, is_doubtful = response.relative(changes, bases)
    if (is_doubtful := is_doubtful & ~np.isnan(changes.mean)).any():
        warn(
            f"The baseline of {listing(np.array(absolute.names)[is_doubtful])} could be zero, or "
            "is not determined, so a relative effect means little. Ask for the absolute one."
        )
    return replace(absolute, _values=values)


def _averaged(
    predictors: Predictors, rows: Rows, mixtures: Sequence[Sequence[tuple[float, Question]]]
) -> _Averages:
    """Each answer is a mixture of questions. One with none is NaN."""
    exists = np.array([bool(mixture) for mixture in mixtures])
    filled = [mixture or [(1, Setting())] for mixture in mixtures]
    shares = [share for mixture in filled for share, _ in mixture]
    questions = [question for mixture in filled for _, question in mixture]
    answers = np.repeat(np.arange(len(filled)), [len(mixture) for mixture in filled])
    mixing = sparse.csr_array((shares, (answers, np.arange(len(questions)))), dtype=float)
    totals = averages.totals(predictors, rows, questions)
    is_slope = np.array([isinstance(question, Slopes) for question in questions])
    values = assembled(predictors, totals, is_slope, ~exists[answers], mixing)
    return _Averages(values, totals, exists)


def _where_rows_exist(
    predictors: Predictors,
    rows: Rows,
    grid: list[Setting],
    held: Sequence[str],
    wanted: Callable[[Linear], Linear],
) -> _Averages:
    """Every row is given each setting. Where levels are nested, it is moved to one that exists.

    A category's row stays where it is if the data determine what is `wanted` there, since the
    model then says what that one column does. A grouping's level is never apart from its outer one.
    """
    labelling = {name for grouping in predictors.design.groupings for name in grouping.columns}
    plain = None
    if not labelling.intersection(grid[0].columns):
        plain = _averaged(predictors, rows, [[(1, setting)] for setting in grid])
        if not _is_undetermined(predictors, wanted(plain.values)):
            return plain
    if mixtures := existing_combinations(predictors, rows, grid, held):
        return replace(_averaged(predictors, rows, mixtures), is_nested=True)
    return plain or _averaged(predictors, rows, [[(1, setting)] for setting in grid])


def _is_undetermined(predictors: Predictors, values: Linear) -> bool:
    """Whether the data alone leave an answer open, though a prior or a penalty may fill it in."""
    model, design = predictors.model, predictors.design
    if not isinstance(design, FormulaDesign) or not design.categories:
        return False
    if model.priors.proper is None and model.recipe.penalty is None:
        return bool(model.solved.coordinates.undetermined(values.x).any())
    if model.stats._moments.rows <= len(design.names):  # so few rows determine next to nothing
        return False
    flat = flat_coordinates(model.stats)
    x = values.x
    if flat.intercept:  # the fit's own coordinates may have another centre
        shift = model.solved.coordinates.centre[:-1] - flat.centre[:-1]
        x = x + x[:, :1] * np.append(0, shift)
    return bool(flat.undetermined(x).any())


def _facts(predictors: Predictors, rows: Rows, found: _Averages, counts: Any) -> dict[str, str]:
    """The lines that say what was averaged. It warns of the rows that were left out, or are far."""
    model, gaps = predictors.model, found.totals.gaps
    replace(gaps, n=0).report()  # only of values far from the fitted ones
    facts = {"Over": counted(found.totals.n, "row")}
    if counts is None and (weights := averages.sampling_weights(model, rows)):
        facts["Over"] += f", weighted by {weights}"
    elif rows.metadata and "weights" in rows.metadata.arrays:
        facts["Over"] += ", weighted as in the fit"
    if gaps.n:
        why = f"{counted(gaps.n, 'row')} with {'; '.join(sorted(gaps.causes))}"
        facts["Over"] += f", leaving out {why}"
        if gaps.n > model.stats.n_dropped:
            warn(f"The average leaves out {why}.")
    if found.is_nested:
        facts["Levels"] = "nested, so only the combinations that exist are averaged"
    names = [group.name for group in model.priors.groups]
    parts = []
    if own := [names[k] for k in predictors.own]:
        parts.append(f"the own effects of each {' and '.join(own)}")
    if others := [name for name in names if name not in own]:
        parts.append(f"an average {' and '.join(others)}")
    return facts | {"Groups": "; ".join(parts)} if parts else facts


def _response(design: Design) -> str:
    return design.response.name if isinstance(design, FormulaDesign) and design.response else "y"


def _scale(design: Design, relative: Response | None) -> dict[str, str]:
    if not isinstance(design, FormulaDesign) or not design.response or design.response.is_bare:
        return {}
    name = design.response.name
    try:
        response = relative or Response.of(design)
    except NoRelativeEffect:
        return {"Scale": name}
    if relative and response.steps:
        centre = "its geometric mean" if response.log_rate else f"the mean of {name}, undone"
        return {"Scale": f"the change in {response.name} itself, in {centre}"}
    if relative or not response.log_rate:
        return {"Scale": name}
    return {
        "Scale": f"{name}, not {response.name}. A relative effect is in percent of {response.name}."
    }
