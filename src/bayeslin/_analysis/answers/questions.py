"""From a question about a column to the rows that are averaged, and on to its answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse

from bayeslin._analysis.answers import averages, settings, splitting
from bayeslin._analysis.answers.assembly import assembled, cell_weights
from bayeslin._analysis.answers.averages import Question, Totals, rows_to_average
from bayeslin._analysis.answers.heading import facts_of, response_of, scale_of
from bayeslin._analysis.answers.nesting import existing_combinations
from bayeslin._analysis.answers.original_scale import TiltedCells
from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._analysis.answers.relative import Response, refuse_logged_zeros
from bayeslin._analysis.answers.settings import MOST_PASSES, Setting
from bayeslin._analysis.answers.slopes import Extent, Slopes, logged_column
from bayeslin._base.errors import BayeslinError, listing, warn
from bayeslin._base.values import Array
from bayeslin._data.source import rereadable
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.logarithm import Logarithm
from bayeslin._design.rows import Rows
from bayeslin._fit.margins import flat_coordinates
from bayeslin._fit.recipe import Model
from bayeslin._results.answers.effects import Effects
from bayeslin._results.answers.quantities import Drawn, Linear

Values = TypeVar("Values", bound=Linear | Drawn)


class NoSlope(BayeslinError):
    """The column enters the model only in steps."""


@dataclass(frozen=True)
class _Averages:
    """One answer for each level of `by` and each question, of which the latter varies faster."""

    linear: Linear  # on the model's scale
    undone: Callable[[], Drawn] | None  # gives them on the original scale, if that was asked for
    totals: Totals
    exists: Array  # for each question, whether any row has its combination of levels
    is_nested: bool = False

    @cached_property
    def values(self) -> Linear | Drawn:
        return self.undone() if self.undone else self.linear


def average_predictions(
    model: Model[Any],
    data: Any,
    columns: list[str],
    at: Mapping[str, Any],
    counts: Any,
    original_scale: bool = False,
) -> Effects:
    logarithm = Logarithm.to_undo(model.stats._design) if original_scale else None
    predictors = replace(Predictors.given(model, [*columns, *at]), logarithm=logarithm)
    numbers = [name for name in columns if name not in at and _is_number(predictors, name)]
    rows = rows_to_average(predictors, data, counts)
    binary = [name for name in numbers if _is_binary(model, name, averages.extent(rows, name))]
    grid = settings.grid(predictors, columns, at, binary)
    found = _where_rows_exist(predictors, rows, grid, (), lambda values: values)
    shown = np.arange(len(grid))
    if len(grid[0].columns) > 1 and found.exists.any():  # a site is listed in its own region only
        shown = shown[found.exists]
    title = f"Mean of {response_of(predictors)}"
    if columns:
        title += f" by {' and '.join(columns)}"
    names = [grid[i].name or "all" for i in shown]
    facts = facts_of(predictors, rows, found.totals, found.is_nested, counts)
    facts |= scale_of(predictors, None)
    axes = _axes([grid[i] for i in shown])
    values = found.values.take(shown)
    return Effects(names, values, model, title, facts, _is_change=False, _axes=axes)._announced()


def average_effects(
    model: Model[Any],
    data: Any,
    asked: str,
    by: Any,
    relative: bool,
    counts: Any,
    at: Mapping[str, Any] | None = None,
    original_scale: bool = False,
) -> Effects:
    design = model.stats._design
    at = dict(at or {})
    column, unit = logged_column(design, asked)
    logarithm = Logarithm.to_undo(design) if original_scale else None
    needs_base = relative or logarithm is not None  # so that the groups' intercepts matter
    data, held = _held_by(model, data, column, by, needs_base)
    predictors = _predictors_of_effect(model, column, [*held, *at], needs_base, at)
    predictors = replace(predictors, logarithm=logarithm)
    rows = rows_to_average(predictors, data, counts, by)
    response = Response.of(design) if relative and not logarithm else None
    if response:
        refuse_logged_zeros(design, rows.source)
    response_name = response.name if response else response_of(predictors)

    levels, slopes = _levels_or_slopes(predictors, rows, column, at)
    places = settings.grid(predictors, [], {n: at[n] for n in at if slopes or n != column}, ())
    if slopes is None:
        compared = settings.settings_of(predictors, column, levels)
        levels = [setting.name for setting in compared]
        grid = [place + level for place in places for level in compared]
        wanted = partial(_changes, n_settings=len(compared))
        found = _where_rows_exist(predictors, rows, grid, held, wanted)
        changes = _changes(found.values, len(compared))
        bases = _bases(found.values, len(compared))
        answers = [
            replace(level, name=f"{level.name} - {levels[0]}") + place
            for place in places
            for level in compared[1:]
        ]
        title = f"effect of {column} on {response_name}"
    else:
        found, changes, bases = _slopes(
            predictors, rows, replace(slopes, unit=unit), places, needs_base
        )
        answers = places
        is_date = any(kind == "date" for _, kind in predictors.requests(column))
        step = "day" if is_date else "increase of 1"
        title = f"effect on {response_name} of each {step} in {asked}"

    if by is not None:
        order, texts = splitting.in_order(predictors, by, found.totals.labels)
        positions = (order[:, None] * len(answers) + np.arange(len(answers))).ravel()
        changes, bases = changes.take(positions), bases.take(positions)
        by_name = by if isinstance(by, str) and by != column and by not in at else "label"
        labels = [Setting(text, texts={by_name: text}) for text in texts]
        answers = [answer + label for label in labels for answer in answers]
        if isinstance(by, str):
            title += f", by {by}"
    title = f"{'Relative' if relative else 'Average'} {title}"
    facts = facts_of(predictors, rows, found.totals, found.is_nested, counts)
    facts |= scale_of(predictors, response)
    names = [answer.name or asked for answer in answers]
    axes = _axes(answers)
    if levels:
        axes[column] = axes.pop(column)
    result = Effects(names, changes, model, title, facts, _levels=levels, _axes=axes)
    result._announced(_infinite_slope(column, found.totals))
    return _relative(result, response, changes, bases) if relative else result


def _axes(answers: Sequence[Setting]) -> dict[str, list[str]]:
    return {column: [answer.texts[column] for answer in answers] for column in answers[0].texts}


def _held_by(
    model: Model[Any], data: Any, column: str, by: Any, needs_base: bool
) -> tuple[Any, list[str]]:
    """The data, and the columns that `by` names or whose groups it splits."""
    design = model.stats._design
    if isinstance(by, list | tuple) and {*map(str, by)} <= dict(design.requests()).keys():
        raise BayeslinError("by takes one column's name. For several, join them into one column.")
    columns = splitting.named_columns(by)
    if by is not None and (unnamed := _groupings_at_stake(model, column, columns, needs_base)):
        data = rereadable(data)
        for k in unnamed:
            grouped = Predictors(model, (k,))
            if splitting.splits_groups(grouped, data, by, _modifiers(grouped, column)):
                columns += design.groupings[k].columns
    return data, columns


def _slopes(
    predictors: Predictors, rows: Rows, slopes: Slopes, places: list[Setting], needs_base: bool
) -> tuple[_Averages, Linear | Drawn, Linear | Drawn]:
    """With the slope at each place; and the prediction there, if it is needed."""
    kinds = [None, slopes] if needs_base else [slopes]
    questions = [Question(place, kind) for place in places for kind in kinds]
    found = _averaged(predictors, rows, [[(1, question)] for question in questions])
    sums = (sums for cell, sums in found.totals.sums.items() if questions[cell.question].slopes)
    if not any(values[1:].any() for values in sums):
        raise _no_slope(slopes.column)
    first = len(kinds) * np.arange(len(found.totals.labels) * len(places))
    return found, found.values.take(first + len(kinds) - 1), found.values.take(first)


def _groupings_at_stake(
    model: Model[Any], column: str, by_columns: list[str], needs_base: bool
) -> list[int]:
    """Those that `by` does not name, although their own effects would change the answer."""
    named = Predictors.given(model, by_columns).own
    others = [k for k in range(len(model.priors.groups)) if k not in named]
    return [k for k in others if needs_base or Predictors(model, (k,)).moved_by(column).own]


def _modifiers(grouped: Predictors, column: str) -> set[str]:
    """The columns whose terms explain what would otherwise be left to a grouping's own effects.

    For a slope that varies by group, those are its interactions. Otherwise only the baseline of a
    relative effect is at stake, which any term moves.
    """
    is_varying = bool(grouped.moved_by(column).own)
    return grouped.beside(column if is_varying else None) - {column}


def _predictors_of_effect(
    model: Model[Any], column: str, by_columns: list[str], needs_base: bool, at: Mapping[str, Any]
) -> Predictors:
    predictors = Predictors.given(model, [column, *by_columns])
    predictors.requests(column)
    if not predictors.levels(column):  # a slope moves a number, and leaves a row in its group
        predictors = Predictors.given(model, by_columns)
    is_group_set = any(set(g.columns) & at.keys() for g in model.stats._design.groupings)
    return predictors if needs_base or is_group_set else predictors.moved_by(column)


def _levels_or_slopes(
    predictors: Predictors, rows: Rows, column: str, at: Mapping[str, Any]
) -> tuple[list[Any], Slopes | None]:
    """The levels to compare, with the baseline first; or none, and the question of its slope."""
    levels = predictors.baseline_first(column)
    if len(levels) > 1:
        if column in at and np.size(at[column]) < 2:
            raise BayeslinError(
                f"at needs two levels of {column!r} or more, with the baseline first."
            )
        levels = list(at.get(column, levels))
        settings.check_count(len(levels) - 1, "Choose some with at=.", MOST_PASSES)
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
    slopes = list(model.stats._design.slopes)
    moments = model.stats._moments
    if column not in slopes:
        return False
    j = slopes.index(column)
    mean = moments.mean[j]
    squares = np.sum(moments.factor[:, j] ** 2)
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


def _later(values: Linear | Drawn, n_settings: int) -> Array:
    """The answers come in runs of `n_settings`, each of which opens with its baseline."""
    n_answers = values.weights.shape[0] if isinstance(values, Linear) else len(values.mean)
    return np.flatnonzero(np.arange(n_answers) % n_settings)


def _changes(values: Values, n_settings: int) -> Values:
    later = _later(values, n_settings)
    return cast(Values, values.differences(later, later - later % n_settings))


def _bases(values: Linear | Drawn, n_settings: int) -> Linear | Drawn:
    later = _later(values, n_settings)
    return values.take(later - later % n_settings)


@np.errstate(all="ignore")
def _relative(absolute: Effects, response: Response | None, changes: Any, bases: Any) -> Effects:
    """With no `response` to undo, the changes and their bases are on the original scale."""
    if response is None:
        values = Drawn.about(
            changes.mean / np.abs(bases.mean), changes.values / np.abs(bases.values)
        )
        return replace(absolute, _quantities=values, _is_relative=True)
    values, is_doubtful = response.relative(changes, bases)
    if (is_doubtful := is_doubtful & ~np.isnan(changes.mean)).any():
        warn(
            f"The baseline of {listing(np.array(absolute.names)[is_doubtful])} could be zero, or "
            "is not determined, so a relative effect means little. Ask for the absolute one."
        )
    return replace(absolute, _quantities=values, _is_relative=True)


def _averaged(
    predictors: Predictors, rows: Rows, mixtures: Sequence[Sequence[tuple[float, Question]]]
) -> _Averages:
    """Each answer is a mixture of questions. One with none is NaN."""
    exists = np.array([bool(mixture) for mixture in mixtures])
    filled = [mixture or [(1, Question(Setting()))] for mixture in mixtures]
    shares = [share for mixture in filled for share, _ in mixture]
    questions = [question for mixture in filled for _, question in mixture]
    answers = np.repeat(np.arange(len(filled)), [len(mixture) for mixture in filled])
    mixing = sparse.csr_array((shares, (answers, np.arange(len(questions)))), dtype=float)
    totals = averages.totals(predictors, rows, questions)
    is_slope = np.array([question.slopes is not None for question in questions])
    weights = cell_weights(totals, mixing)
    is_void = ~exists[answers]
    if predictors.logarithm is None:
        return _Averages(
            assembled(predictors, totals, is_slope, is_void, weights), None, totals, exists
        )
    tilted = TiltedCells.of(predictors.model, totals, is_slope)
    each = sparse.eye_array(weights.shape[1], format="csr")
    cells = assembled(predictors, tilted.totals, is_slope, is_void, each)
    undone = partial(tilted.averaged, predictors.logarithm, cells, weights)
    return _Averages(replace(cells, weights=weights @ cells.weights), undone, tilted.totals, exists)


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
    unmixed = [[(1.0, Question(setting))] for setting in grid]
    if not labelling.intersection(grid[0].columns):
        plain = _averaged(predictors, rows, unmixed)
        if not _is_undetermined(predictors, wanted(plain.linear)):
            return plain
    if mixtures := existing_combinations(predictors, rows, grid, held):
        asked = [[(share, Question(moved)) for share, moved in mixture] for mixture in mixtures]
        return replace(_averaged(predictors, rows, asked), is_nested=True)
    return plain or _averaged(predictors, rows, unmixed)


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
