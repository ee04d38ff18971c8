"""A fit's numbers, in words for a reader who is not a statistician."""

import numpy as np

from bayeslin._base.errors import counted
from bayeslin._base.figures import percent
from bayeslin._present.noise import dependence
from bayeslin._present.tables import share_explained
from bayeslin._report.assessment import Assessment
from bayeslin._report.coefficients import Row
from bayeslin._report.units import LEVEL, Units, readable
from bayeslin.plot._columns import Fit, strongest_columns

_MOST_NAMED, _WIDE = 3, 6


def headlines(
    fit: Fit, rows: list[Row], checks: Assessment | None, answer: list[str]
) -> list[tuple[str, str]]:
    """The whole report in a few lines, each with a label. An answer takes the findings' place."""
    lines = [("Answer", "\n".join(answer)), ("Data", _data(fit))]
    if not answer:
        lines.append(
            (
                "Findings",
                "\n".join(filter(None, [_strongest(fit), _curves(fit), _findings(fit, rows)])),
            )
        )
    if mending := fit._model.mending:
        steps = f"The first model was mended in {counted(len(mending.steps), 'step')}, given below."
        lines.append(
            ("Mending", steps if mending.steps else "Nothing was added to the first model.")
        )
    lines += [("Accuracy", _accuracy(fit, checks)), ("Checks", _verdict(checks))]
    return [(label, text) for label, text in lines if text]


def _data(fit: Fit) -> str:
    text = f"The model rests on {counted(fit.n, 'row')}."
    if groups := fit._model.priors.groups:
        text += f" It allows for their being grouped by {' and '.join(g.name for g in groups)}."
    if fit.n_dropped:
        text += f" It leaves out {counted(fit.n_dropped, 'row')} with missing values."
    return f"{text} It assumes {dependence(fit._model)}."


def _strongest(fit: Fit) -> str:
    if len(columns := strongest_columns(fit)) <= _MOST_NAMED:
        return ""
    return f"The predictions vary most with {', then '.join(columns[:_MOST_NAMED])}."


def _curves(fit: Fit) -> str:
    smooths = [curve.smooth for curve in fit._stats._design.curves]
    along = dict.fromkeys(s.variables for s in smooths if len(s.sides) == 1)
    over = dict.fromkeys(
        " and ".join(side.variable for side in s.sides) for s in smooths if len(s.sides) > 1
    )
    shapes = [f"a curve along {' and '.join(along)}"] if along else []
    shapes += [f"a surface over {sides}" for sides in over]
    return f"{Units.of(fit).name} follows {', and '.join(shapes)}, drawn below." if shapes else ""


def _average(fit: Fit, units: Units) -> str:
    """For a model with no slopes."""
    figures = fit._figures(LEVEL)[0]
    value, _, lower, upper = np.exp(units.rate * figures) if units.rate else figures
    estimate, low, high = (readable(v, 2.5 * (upper - lower)) for v in (value, lower, upper))
    plausible = "" if np.isnan(lower) else f", plausibly {low} to {high}"
    centre = "typical" if units.rate else "average"
    return f"The {centre} {units.name} is about {estimate}{plausible}."


def _findings(fit: Fit, rows: list[Row]) -> str:
    units = Units.of(fit)
    response = units.name
    slopes = rows[: len(rows) - fit._stats._design.intercept]
    if not fit._stats._design.slopes:
        return _average(fit, units)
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
        clear = [row for row in clear if lower[row.position] > 0 or upper[row.position] < 0]
        count += " With so many, some can look clear by chance; "
        count += f"allowing for that leaves {len(clear):,}."
    # The levels of a wide category, such as the years, are seldom what the reader came for.
    terms = fit._stats._design.term_columns.values()
    wide = {i for positions in terms if len(positions) > _WIDE for i in positions}
    clear = [row for row in clear if row.position not in wide] or clear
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
    units = Units.of(fit)
    moments = fit._stats._moments
    design = fit._stats._design
    response = units.name
    if checks is None:
        share = float(share_explained(fit._model, centred=True) or -1)
        if not (share >= 0 and design.slopes and design.intercept):
            return ""
        return (
            f"The model accounts for {percent(round(share, 3))} of the variation in {response} "
            "among its own rows. It may do worse on new ones."
        )
    miss = units.spread(checks.loo.rmse)
    rows = "the next row of a series" if fit._stats._series else "a row it has not seen"
    text = f"For {rows}, the model typically misses {response} by about {miss}."
    if design.slopes and moments.weight == moments.n > 1:
        # The same leave-one-out error, for a model that is only a mean.
        plain = float(moments.scales(True)[-1]) * moments.n / (moments.n - 1)
        text += f" Always guessing the average would miss by {units.spread(plain)}."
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
