"""Each coefficient as a row of the report: in the reader's units, for a step of a fair size."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass

from bayeslin._base.values import Array
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Apply, Column
from bayeslin._design.logarithm import RATES
from bayeslin._design.terms.factor import PART, Factor, Meaning, slope_meaning
from bayeslin._present.labels import coefficient_labels
from bayeslin._present.meaning import entangled
from bayeslin._report.units import LEVEL, Units, readable, written_out
from bayeslin.plot._columns import Fit, strongest_slopes, typical_steps

_ENTANGLED = Meaning("includes the effect of a column that it cannot be told from")
_TINY, _HUGE = 0.1, 50  # changes, as they are shown, for which a step of 1 is the wrong size
_YEAR = 365.25


@dataclass(frozen=True)
class Row:
    position: int
    name: str
    meaning: Meaning
    estimate: str
    interval: str  # empty if there is none
    direction: str  # "higher", "lower", "unclear", "assumed" if a bound sets it, or empty


def coefficient_rows(fit: Fit) -> list[Row]:
    """The slopes, strongest first, and then the intercept."""
    design = fit._stats._design
    figures = fit._figures(LEVEL)
    units = Units.of(fit)
    meanings = _meanings(design)
    names = coefficient_labels(design)
    sds = typical_steps(fit)
    rows = []
    is_entangled = entangled(fit._stats, fit._solution[0])
    bounds = fit._model.priors.bounds
    for i in [*strongest_slopes(fit), *([0] if design.intercept else [])]:
        value, _, lower, upper = figures[i]
        if math.isnan(value):
            meaning = Meaning("constant, or repeats other columns")
            rows.append(Row(i, names[i], meaning, "none", "", ""))
            continue
        direction = ""
        if lower < upper and i >= design.intercept:
            direction = "higher" if lower > 0 else "lower" if upper < 0 else "unclear"
            if bounds and i in bounds.columns[bounds.sets_sign]:
                direction = "assumed"
        meaning, factor = (_ENTANGLED, None) if is_entangled[i] else meanings[i]
        meaning, step = _stepped(meaning, factor, units, value, sds[i])
        shown = units if meaning.clause else Units(units.name, None)
        if units.rate and not meaning.clause:
            meaning = Meaning(f"{meaning.brief}, on the log scale")
        estimate, interval = _texts(shown, step * figures[i])
        rows.append(Row(i, names[i], meaning, estimate, interval, direction))
    return rows


def _texts(units: Units, figures: Array) -> tuple[str, str]:
    value, _, lower, upper = map(units.change, figures)
    precision = 2.5 * (upper - lower)  # about two digits of the sd
    estimate, low, high = (readable(v, precision) + units.sign for v in (value, lower, upper))
    return estimate, "" if math.isnan(lower) else f"{low} to {high}"


def _stepped(
    meaning: Meaning, factor: Factor | None, units: Units, value: float, sd: float
) -> tuple[Meaning, float]:
    """The step of a number is 1, unless the reader could not picture the change that it gives."""
    if factor is None:
        return meaning, 1.0
    change = abs(units.change(value))
    if meaning == slope_meaning(factor.name, "date") and change < _TINY and sd > _YEAR / 4:
        clause = f"for each year that {factor.name} is later"
        return Meaning("for each year later", clause), _YEAR
    if meaning != slope_meaning(factor.name, "number"):
        return meaning, 1.0
    if isinstance(factor.node, Apply) and factor.node.function in RATES.keys() - {"log1p"}:
        clause = f"for each 10% more {factor.name.partition('(')[2][:-1].replace('`', '')}"
        return Meaning(clause, clause), math.log(1.1) / RATES[factor.node.function]
    if (change < _TINY and sd >= 10) or (units.rate and change > _HUGE and sd < 0.5):
        step = 10.0 ** math.floor(math.log10(sd))
        brief = f"for each increase of {written_out(f'{step:,.15g}')}"
        return Meaning(brief, f"{brief} in {factor.name}"), step
    return meaning, 1.0


def _meanings(design: Design) -> list[tuple[Meaning, Factor | None]]:
    """What each coefficient measures, and of which factor. Few can be read alone once a column
    enters twice."""
    start = Meaning("the start, to which the others add" if design.slopes else "the average")
    meanings: list[tuple[Meaning, Factor | None]] = [(start, None)] if design.intercept else []
    if not isinstance(design, FormulaDesign):
        columns_of_x = (Factor(name, Column(name)) for name in design.slopes)
        return meanings + [(slope_meaning(f.name, "number"), f) for f in columns_of_x]
    factors = {
        term: [design.factors[text] for text in dict(itertools.chain(*products))]
        for term, products in design.terms.items()
    }
    columns = {
        term: {name for factor in its_factors for name, _ in design.needs(factor)}
        for term, its_factors in factors.items()
    }
    uses = Counter(name for names in columns.values() for name in names)
    for term, positions in design.term_columns.items():
        is_alone = len(factors[term]) == 1 and all(uses[name] == 1 for name in columns[term])
        width = len(positions)
        if is_alone:
            (factor,) = factors[term]
            meanings += [(m, factor) for m in factor.meanings(design.kinds, design.states, width)]
        else:
            meanings += [(PART, None)] * width
    return meanings
