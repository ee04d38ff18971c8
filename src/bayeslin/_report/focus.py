"""What the report leads with: how the response goes with the columns that were asked about."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin import plot
from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._analysis.answers.questions import (
    NoSlope,
    average_effects,
    average_predictions,
)
from bayeslin._analysis.answers.relative import NoRelativeEffect
from bayeslin._base.errors import BayeslinError
from bayeslin._base.figures import digits_for
from bayeslin._base.values import Array
from bayeslin._data.batch import Kind
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import columns_in
from bayeslin._design.logarithm import Logarithm
from bayeslin._design.terms.factor import slope_meaning
from bayeslin._fit.naming import shown_names
from bayeslin._report.figures import FULL_WIDTH, image
from bayeslin._report.units import LEVEL, readable, written_out
from bayeslin._results.answers.effects import Effects
from bayeslin.plot._coefficients import height_for
from bayeslin.plot._columns import Fit, response_name
from bayeslin.plot._effects import axis_to_draw_along
from bayeslin.plot._sample import Sample
from bayeslin.plot._section import as_given

_MOST_SENTENCES, _MOST_SEGMENTS, _PLACES = 4, 12, 41
_LOW_MIDDLE_AND_HIGH = 0.05, 0.5, 0.95  # shares of the rows
_EXTREMES = 0, 1
_SAME_DIGITS = 6  # slopes come from differences, so later digits are rounding


@dataclass(frozen=True)
class Answer:
    title: str
    rows: list[list[str]]  # a name, its estimate and its range
    image: str | None  # none for a single row


@dataclass(frozen=True)
class Focus:
    column: str
    sentences: list[str]
    answers: list[Answer]
    is_number: bool = False  # so that its curve belongs beside it


def focus_on(fit: Fit, name: str, data: Any, counts: Any, sample: Sample) -> Focus:
    """`name` is a column; or else a smooth, one coefficient, or a term that has just one."""
    model, design = fit._model, fit._stats._design
    smooths = {
        text: c.smooth
        for c in design.curves
        for text in (c.smooth.name, f"s({c.smooth.variables})")
    }
    column = columns_in(smooths[name].node)[0] if name in smooths else name
    if column not in sample.columns and name in (*design.names, *shown_names(design)):
        return _coefficient(fit, name)
    if column not in sample.columns and len(of_term := _coefficients_of(design, name)) == 1:
        return _coefficient(fit, of_term[0])
    predictors = Predictors.given(model, [column])
    is_logged = Logarithm.of(design) is not None
    kind = predictors.requests(column)[0][1]
    if not predictors.levels(column) and kind != "label" and _may_turn(design, column):
        shares = np.linspace(0, 1, _PLACES)  # an average slope would hide the turns
        places = _places(sample, column, kind, shares)
        along = average_predictions(model, data, [], {column: places}, counts, is_logged)
        return Focus(column, [_extremes(fit, column, places, along)], [], True)
    ask = partial(average_effects, model, data, column, counts=counts)
    try:
        overall = _overall(ask, is_logged)
    except NoSlope:  # a step, such as I(day >= '2024-03-01')
        terms = [term for term, names, _ in _uses(design) if set(names) == {column}]
        if len(terms) != 1 or terms[0] not in design.names:
            raise
        return _coefficient(fit, terms[0])
    results = [overall]
    is_relative = overall._is_relative
    sentences = _sentences(fit, column, kind, overall)
    splits: dict[str, Effects | None] = {}
    for other in _partners(predictors, column):
        for split in _splits(ask, is_relative, predictors, other, sample):
            if split is None or _varies(split, overall):
                splits[other] = split
                break
    shown = [split for split in splits.values() if split is not None]
    results += shown
    if splits:
        ending = ", as shown below." if len(shown) == len(splits) else "."
        sentences.append(
            f"That is an average: the model lets it differ by {' and '.join(splits)}{ending}"
        )
    if predictors.levels(column):
        results.append(average_predictions(model, data, [column], {}, counts, is_logged))
    return Focus(column, sentences, [_answer(result) for result in results], not overall._levels)


def _overall(ask: Callable[[None, bool], Effects], is_logged: bool) -> Effects:
    """In percent for a logged response, unless its zeros leave no such answer."""
    if is_logged:
        with suppress(NoRelativeEffect):
            return ask(None, True)
    return ask(None, False)


def _coefficient(fit: Fit, name: str) -> Focus:
    _, estimate, interval = _answer(fit.contrast(f"`{name}`")).rows[0]
    plausible = f", plausibly {interval}" if interval else ""
    return Focus(name, [f"The coefficient of {name} is about {estimate}{plausible}."], [])


def _coefficients_of(design: Design, term: str) -> list[str]:
    return [design.names[j] for j in design.term_columns.get(term, ())]


def _uses(design: Design) -> Iterator[tuple[str, list[str], int]]:
    """Each term, its columns, and its number of coefficients."""
    if isinstance(design, FormulaDesign):
        for term, products in design.terms.items():
            nodes = (design.factors[text].node for text, _ in itertools.chain(*products))
            yield (
                term,
                [name for node in nodes for name in columns_in(node)],
                len(design.term_columns[term]),
            )


def _may_turn(design: Design, column: str) -> bool:
    n_coefficients = sum(width for _, names, width in _uses(design) if set(names) == {column})
    return n_coefficients > 1 or any(
        column in columns_in(curve.smooth.node) for curve in design.curves
    )


def _partners(predictors: Predictors, column: str) -> list[str]:
    """The columns that it interacts with."""
    uses = _uses(predictors.design)
    others = dict.fromkeys(n for _, names, _ in uses if column in names for n in names)
    return [other for other in others if other != column]


def _splits(
    ask: Callable[..., Effects],
    is_relative: bool,
    predictors: Predictors,
    column: str,
    sample: Sample,
) -> Iterator[Effects | None]:
    """The effect at each level of another column, or at some of its values. None if not found.

    The extremes follow the usual values, since an interaction may act on only a few rows.
    """
    kind = predictors.requests(column)[0][1]
    if (levels := predictors.levels(column)) or kind == "label":
        yield ask(column, is_relative) if 1 < len(levels) <= _MOST_SEGMENTS else None
        return
    for shares in _LOW_MIDDLE_AND_HIGH, _EXTREMES:
        places = _places(sample, column, kind, np.array(shares))
        if kind == "number":
            places = np.array([float(f"{v:.{digits_for(v, np.ptp(places))}g}") for v in places])
        try:
            split = ask(None, is_relative, at={column: places})
        except BayeslinError:  # a term such as log(a - b) is undefined for some rows there
            yield None
        else:
            yield replace(split, _title=f"{split._title}, by {column}")


def _varies(split: Effects, overall: Effects) -> bool:
    """Two columns may share a term, as in I(a + b), and yet not interact."""
    distinct = np.unique(np.round(split.mean / (np.abs(split.mean).max() or 1), _SAME_DIGITS))
    return bool(len(distinct) > len(overall.names) or np.isnan(distinct).any())


def _places(sample: Sample, column: str, kind: Kind, shares: Array) -> Array:
    """Values that the column has, at these shares of its rows."""
    return as_given(np.unique(np.quantile(sample.columns[column], shares, method="lower")), kind)


def _texts(result: Effects, signs: Array | float = 1.0) -> list[tuple[str, str]]:
    """Each answer's estimate and range. The latter is empty if there is none."""
    scale, unit = (100, "%") if result._is_relative else (1, "")
    figures = scale * signs * np.vstack([result.mean, result.interval(LEVEL).T])
    texts = []
    for value, *ends in figures.T:
        numbers = [readable(v, 2.5 * np.ptp(ends)) + unit for v in (value, *sorted(ends))]
        interval = "" if np.isnan(ends[0]) else f"{numbers[1]} to {numbers[2]}"
        texts.append(("none" if np.isnan(value) else numbers[0], interval))
    return texts


def _sentences(fit: Fit, column: str, kind: str, result: Effects) -> list[str]:
    logarithm = Logarithm.of(fit._stats._design)
    sentences = []
    response = logarithm.column if logarithm and result._is_relative else response_name(fit)
    signs = np.where(result.mean < 0, -1, 1)
    is_unclear = result.interval(LEVEL).prod(axis=1) < 0
    for i, (size, interval) in enumerate(_texts(result, signs)[:_MOST_SENTENCES]):
        clause = slope_meaning(column, kind).clause
        if result._levels:
            clause = f"where {column} is {result._levels[i + 1]} rather than {result._levels[0]}"
        if np.isnan(result.mean[i]):
            sentences.append(f"The data do not determine how {response} differs {clause}.")
            continue
        direction, opposite = ("higher", "lower")[:: signs[i]]
        if is_unclear[i]:
            interval = f"{interval.lstrip('−').replace(' to', f' {opposite} to')} {direction}"
            interval += ", so the direction is unclear"
        sentences.append(
            f"On average, {response} is about {size} {direction} {clause}"
            + (f", plausibly {interval}." if interval else ".")
        )
    if more := len(result.names) - len(sentences):
        sentences.append(f"The other {more:,} are below.")
    return sentences


def _extremes(fit: Fit, column: str, places: Array, along: Effects) -> str:
    if places.dtype.kind == "M":
        shown = list(np.datetime_as_string(places, "auto"))
    else:
        numbers = (f"{place:,.{digits_for(place, np.ptp(places))}g}" for place in places)
        shown = [written_out(text).replace("-", "−") for text in numbers]
    texts = _texts(along)
    order = np.argsort(along.mean)
    lowest, highest = (
        f"near {column} = {shown[i]}, at about {texts[i][0]}"
        + (f" (plausibly {texts[i][1]})" if texts[i][1] else "")
        for i in order[[0, -1]]
    )
    logarithm = Logarithm.of(fit._stats._design)
    response = logarithm.column if logarithm else response_name(fit)
    return f"On average, {response} is lowest {lowest}, and highest {highest}."


def _answer(result: Effects) -> Answer:
    rows = [[name, *texts] for name, texts in zip(result.names, _texts(result), strict=True)]
    size = FULL_WIDTH, 4.0 if axis_to_draw_along(result) else height_for(min(len(rows), 60)) - 0.2
    is_drawn = len(rows) > 1 and result._is_change
    drawn = image(partial(plot.effects, result, level=LEVEL), size) if is_drawn else None
    return Answer(result._title, rows, drawn)
