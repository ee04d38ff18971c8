"""A fit's groups, in the printed table."""

from typing import Any

from bayeslin._base.errors import counted, listing
from bayeslin._base.figures import figure
from bayeslin._base.values import Array
from bayeslin._engines.joint import Confounded
from bayeslin._fit.recipe import Model

_FEW_LEVELS = 5
_LEAST_NODES = 200


def group_facts(model: Model[Any]) -> dict[str, str]:
    if (groups := model.solved.groups) is None or model.stats._groups is None:
        return {}
    priors = model.priors.groups
    words = []
    for k, (prior, labels) in enumerate(zip(priors, model.stats._groups.labels, strict=True)):
        parts = [counted(len(labels), "level"), *(["absorbed"] if prior.is_absorbed else [])]
        outer = [priors[b].name for a, b in groups.nestings if a == k]
        others = [priors[j].name for j in range(k) if not {(j, k), (k, j)} & set(groups.nestings)]
        parts += [
            f"{how} {' and '.join(names)}"
            for how, names in (("within", outer), ("crossed with", others))
            if names
        ]
        words.append(f"{prior.name} ({', '.join(parts)})")
    return {"Groups": "; ".join(words)}


def group_rows(model: Model[Any], level: float, width: int) -> list[list[str]]:
    """The sds and correlations, to stand under the coefficients in `width` columns."""
    table = model.solved.groups.scale_table(level) if model.solved.groups else {}
    rows = [[name, *_figures(values)] for name, values in table.items()]
    return [row + [""] * (width - len(row)) for row in rows]


def _figures(values: Array) -> list[str]:
    """An estimate and a sandwich take the scales at their peak, and so have one figure."""
    if len(values) == 1:
        return [figure(values[0])]
    mean, sd, _, lower, upper = values
    return [figure(value, min(sd, upper - lower)) for value in (mean, sd, lower, upper)]


def group_remarks(model: Model[Any]) -> list[str]:
    if (groups := model.solved.groups) is None or model.stats._groups is None:
        return []
    if model.recipe.method != "bayes":
        table = groups.scale_table(0.5).items()
        edge = [n for n, (v,) in table if (v == 0 if n.startswith("sd(") else abs(v) > 1 - 1e-6)]
        if not edge:
            return []
        return [
            f"The likelihood peaks at the edge for {listing(edge)}. The standard errors take that "
            "as known, and may be too small: fit() allows for other values."
        ]
    remarks = [
        f"With only {len(labels)} levels of {prior.name!r}, the intervals lean on the prior of "
        "its sd, and the posterior sds are rough."
        for prior, labels in zip(model.priors.groups, model.stats._groups.labels, strict=True)
        if prior.terms and len(labels) < _FEW_LEVELS and not model.solved.sandwich
    ]
    if groups.confounded.scales:
        remarks.append(
            f"{_confounding(groups.confounded)} Only the prior divides it among them, however many "
            "rows there are. The coefficients do not depend on that."
        )
    return remarks


def _confounding(confounded: Confounded) -> str:
    names = listing(confounded.scales)
    if confounded.has_noise:
        return (
            f"The data cannot tell {names} from the noise sd, as each level has too few rows for "
            "its effects: they fix only the variation that these make together."
        )
    return (
        f"The data cannot separate {names}, as when two groupings divide the rows alike or a "
        "slope's column is constant within levels: they fix only the variation that these make "
        "together."
    )


def group_warnings(model: Model[Any]) -> list[str]:
    if (groups := model.solved.groups) is None or model.stats._groups is None:
        return []
    messages = []
    if model.recipe.method != "bayes" and groups.confounded.scales:
        messages.append(
            f"{_confounding(groups.confounded)} So those are NaN, as are the levels' own effects. "
            "The coefficients and their errors hold. Leave out a group term, or a slope of one."
        )
    if (size := groups.effective_nodes) < _LEAST_NODES:
        remedy = "Use fewer correlations, as in (1 + x || g)."
        if model.recipe.noise.is_modelled:
            remedy = "Leave out a group term, or a part of the noise model."
        messages.append(
            f"The integral over the sds and correlations rests on about {size:.0f} points, so the "
            f"results may be off by {size**-0.5:.1g} sd. {remedy}"
        )
    if groups.has_rival:
        messages.append(
            "Two different sizes of the groups' sds explain the rows about equally well, and the "
            "errors allow for only one, though fit() would allow for both. That happens when a "
            "column's effect within groups differs from its effect between them: add its group "
            "means as a column, or absorb the groups."
        )
    return messages
