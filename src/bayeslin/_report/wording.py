"""A fit's numbers, in words for a reader who is not a statistician."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass

from bayeslin._base.errors import counted
from bayeslin._base.figures import figure, percent
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.terms.factor import PART, Meaning, slope_meaning
from bayeslin._fit.naming import shown_names
from bayeslin._present.meaning import entangled
from bayeslin._present.noise import dependence
from bayeslin._present.tables import share_explained
from bayeslin._report.assessment import Assessment
from bayeslin.plot._columns import Fit, response_name, strongest_slopes

LEVEL = 0.95
_MOST_NAMED, _WIDE = 3, 6
_ENTANGLED = Meaning("includes the effect of a column that it cannot be told from")


@dataclass(frozen=True)
class Row:
    name: str
    meaning: Meaning
    estimate: str
    interval: str  # empty if there is none
    direction: str  # "higher", "lower", "unclear", "assumed" if a bound sets it, or empty


def readable(value: float, precision: float | None = None) -> str:
    text = figure(value, precision)
    if text.lstrip("-").isdecimal():
        text = f"{int(text):,}"
    return text.replace("-", "−")


def coefficient_rows(fit: Fit) -> list[Row]:
    """The slopes, strongest first, and then the intercept."""
    design, figures = fit._stats._design, fit._figures(LEVEL)
    meanings, names, rows = _meanings(design), shown_names(design), []
    is_entangled = entangled(fit._stats, fit._solution[0])
    bounds = fit._model.priors.bounds
    for i in [*strongest_slopes(fit), *[0] * design.intercept]:
        value, _, lower, upper = figures[i]
        name, interval, direction = names[i], "", ""
        precision = 2.5 * (upper - lower)  # about two digits of the sd
        if math.isnan(value):
            rows.append(Row(name, Meaning("constant, or repeats other columns"), "none", "", ""))
            continue
        if not math.isnan(lower):
            interval = f"{readable(lower, precision)} to {readable(upper, precision)}"
            if lower < upper and i >= design.intercept:
                direction = "higher" if lower > 0 else "lower" if upper < 0 else "unclear"
                if bounds and i in bounds.columns[bounds.sets_sign]:
                    direction = "assumed"
        meaning = _ENTANGLED if is_entangled[i] else meanings[i]
        rows.append(Row(name, meaning, readable(value, precision), interval, direction))
    return rows


def _meanings(design: Design) -> list[Meaning]:
    """What each coefficient measures. Few can be read alone once a column enters twice."""
    start = Meaning("the start, to which the others add" if design.slopes else "the average")
    meanings = [start] * design.intercept
    if not isinstance(design, FormulaDesign):
        return meanings + [slope_meaning(name, "number") for name in design.slopes]
    factors = {
        term: [design.factors[text] for text in dict(itertools.chain(*products))]
        for term, products in design.terms.items()
    }
    columns = {
        term: {name for factor in own for name, _ in design.needs(factor)}
        for term, own in factors.items()
    }
    uses = Counter(name for names in columns.values() for name in names)
    for term, positions in design.term_columns.items():
        is_alone = len(factors[term]) == 1 and all(uses[name] == 1 for name in columns[term])
        width = len(positions)
        meanings += (
            factors[term][0].meanings(design.kinds, design.states, width)
            if is_alone
            else [PART] * width
        )
    return meanings


def headlines(
    fit: Fit, rows: list[Row], checks: Assessment | None, answer: list[str]
) -> list[tuple[str, str]]:
    """The whole report in a few lines, each with a label. An answer takes the findings' place."""
    lines = [("Answer", "\n".join(answer)), ("Data", _data(fit))]
    if not answer:
        lines.append(("Findings", "\n".join(filter(None, [_curves(fit), _findings(fit, rows)]))))
    lines += [("Accuracy", _accuracy(fit, checks)), ("Checks", _verdict(checks))]
    return [(label, text) for label, text in lines if text]


def _data(fit: Fit) -> str:
    text = f"The model rests on {counted(fit.n, 'row')}."
    if groups := fit._model.priors.groups:
        text += f" It allows for their being grouped by {' and '.join(g.name for g in groups)}."
    if fit.n_dropped:
        text += f" It leaves out {counted(fit.n_dropped, 'row')} with missing values."
    return f"{text} It assumes {dependence(fit._model)}."


def _curves(fit: Fit) -> str:
    smooths = [curve.smooth for curve in fit._stats._design.curves]
    along = dict.fromkeys(s.variables for s in smooths if len(s.sides) == 1)
    over = dict.fromkeys(
        " and ".join(side.variable for side in s.sides) for s in smooths if len(s.sides) > 1
    )
    shapes = [f"a curve along {' and '.join(along)}"] if along else []
    shapes += [f"a surface over {sides}" for sides in over]
    return f"{response_name(fit)} follows {', and '.join(shapes)}, drawn below." if shapes else ""


def _findings(fit: Fit, rows: list[Row]) -> str:
    response = response_name(fit)
    slopes = rows[: len(rows) - fit._stats._design.intercept]
    if not fit._stats._design.slopes:
        plausible = f", plausibly {rows[0].interval}" if rows[0].interval else ""
        return f"The average {response} is about {rows[0].estimate}{plausible}."
    n_slopes = len(slopes)
    slopes = [row for row in slopes if row.direction != "assumed"]
    if not any(row.direction for row in slopes):
        return ""
    clear = [row for row in slopes if row.direction in ("higher", "lower")]
    if not clear:
        return f"No coefficient is clearly above or below zero, given {percent(LEVEL)} ranges."
    count = (
        f"{len(clear):,} of {counted(len(slopes), 'coefficient')} "
        f"{'is' if len(clear) == 1 else 'are'} clearly above or below zero."
    )
    if len(slopes) * (1 - LEVEL) >= 1:
        # Naming the largest of many would often name noise, so the range widens with their number.
        lower, upper = fit._figures(1 - (1 - LEVEL) / len(slopes))[:, 2:].T
        is_firm = dict(zip(shown_names(fit._stats._design), (lower > 0) | (upper < 0), strict=True))
        clear = [row for row in clear if is_firm[row.name]]
        count += " With so many, some can look clear by chance; "
        count += f"allowing for that leaves {len(clear):,}."
    # The levels of a wide category, such as the years, are seldom what the reader came for.
    design, names = fit._stats._design, shown_names(fit._stats._design)
    wide = {names[i] for own in design.term_columns.values() if len(own) > _WIDE for i in own}
    clear = [row for row in clear if row.name not in wide] or clear
    plain = [
        f"• about {row.estimate.lstrip('−')} {row.direction} {row.meaning.clause}"
        for row in clear
        if row.meaning.clause
    ]
    if plain:
        proviso = "Other things being equal, " if n_slopes > 1 else ""
        count += f" {proviso}{response} is:"
    return "\n".join([count, *plain[:_MOST_NAMED]])


def _accuracy(fit: Fit, checks: Assessment | None) -> str:
    response, moments, design = response_name(fit), fit._stats._moments, fit._stats._design
    if checks is None:
        share = float(share_explained(fit._model, centred=True) or -1)
        if not (share >= 0 and design.slopes and design.intercept):
            return ""
        return (
            f"The model accounts for {percent(share)} of the variation in {response} among its "
            "own rows. It may do worse on new ones."
        )
    miss = readable(checks.loo.rmse, checks.loo.rmse)
    text = f"For a row it has not seen, the model typically misses {response} by about {miss}."
    if design.slopes and moments.weight == moments.n > 1:
        # The same leave-one-out error, for a model that is only a mean.
        plain = float(moments.scales(True)[-1]) * moments.n / (moments.n - 1)
        text += f" Always guessing the average would miss by {readable(plain, plain)}."
    return text


def _verdict(checks: Assessment | None) -> str:
    if checks is None:
        return "This model's predictions have not been checked. The reason is given below."
    check = checks.check
    found = f"The checks found {counted(len(check.findings), 'problem')}, described below."
    return (
        f"Ranges meant to hold {percent(check.level)} of unseen rows held {check.coverage:.0%}. "
        + (found if check.findings else "The checks found nothing amiss.")
    )
