"""The lines above a table of means or effects, which say what was averaged."""

from dataclasses import replace
from typing import Any

from bayeslin._analysis.answers import averages
from bayeslin._analysis.answers.averages import Totals
from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._analysis.answers.relative import NoRelativeEffect, Response
from bayeslin._base.errors import counted, warn
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.rows import Rows


def facts_of(
    predictors: Predictors, rows: Rows, totals: Totals, is_nested: bool, counts: Any
) -> dict[str, str]:
    """It warns of the rows that were left out, or are far."""
    model, gaps = predictors.model, totals.gaps
    replace(gaps, n=0).report()  # only of values far from the fitted ones
    facts = {"Over": counted(totals.n, "row")}
    if counts is None and (weights := averages.sampling_weights(model, rows)):
        facts["Over"] += f", weighted by {weights}"
    elif rows.metadata and "weights" in rows.metadata.arrays:
        facts["Over"] += ", weighted as in the fit"
    if gaps.n:
        why = f"{counted(gaps.n, 'row')} with {'; '.join(sorted(gaps.causes))}"
        facts["Over"] += f", leaving out {why}"
        if gaps.n > model.stats.n_dropped:
            warn(f"The average leaves out {why}.")
    if is_nested:
        facts["Levels"] = "nested, so only the combinations that exist are averaged"
    names = [group.name for group in model.priors.groups]
    parts = []
    if asked := [names[k] for k in predictors.own]:
        parts.append(f"the own effects of each {' and '.join(asked)}")
    if others := [name for name in names if name not in asked]:
        which = "the average over every" if predictors.logarithm else "an average"
        parts.append(f"{which} {' and '.join(others)}")
    return facts | {"Groups": "; ".join(parts)} if parts else facts


def response_of(predictors: Predictors) -> str:
    if predictors.logarithm:
        return predictors.logarithm.column
    design = predictors.model.stats._design
    return design.response.name if isinstance(design, FormulaDesign) and design.response else "y"


def scale_of(predictors: Predictors, relative: Response | None) -> dict[str, str]:
    design = predictors.model.stats._design
    if predictors.logarithm:
        return {"Scale": f"{predictors.logarithm.column} itself, in its arithmetic mean"}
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
