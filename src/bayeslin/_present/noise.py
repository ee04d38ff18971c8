"""A fit's noise, in the printed table."""

from typing import Any

import numpy as np

from bayeslin._base.errors import counted
from bayeslin._base.figures import figure
from bayeslin._base.values import Array
from bayeslin._engines.integrated.peak import PeakPosterior
from bayeslin._engines.sources.kept import DISCOUNTED, Kept
from bayeslin._fit.recipe import Model
from bayeslin._noise.base import Serial

_MOST_TERMS, _MOST_ROWS = 10, 8
_LEAST_NODES = 100


def noise_parameters(model: Model[Any], level: float) -> dict[str, Array]:
    """Name → mean, sd, lower and upper; or the estimate alone."""
    rows = model.solved.nodes.noise_table(level) if model.solved.nodes else {}
    return {name: np.delete(row, 2) if len(row) > 1 else row for name, row in rows.items()}


def discounted_rows(model: Model[Any]) -> tuple[dict[int, float], int]:
    """Position → weight for the rows that count least; and how many count so little."""
    source = model.solved.nodes and model.solved.nodes.source
    if not isinstance(source, Kept):
        return {}, 0
    return {int(row): weight for row, weight in source.discounted.tolist()}, source.n_discounted


def modelled_noise(model: Model[Any], level: float) -> dict[str, str]:
    """The lines for a noise that has a spread, tails, a correlation or censoring."""
    noise = model.solved.nodes.noise
    rows = noise_parameters(model, level)
    size = figure(model.solved.noise_sd)
    if model.recipe.noise.is_known:
        size += ", as given," if noise.correlation else ", as given"
    has_visits = model.recipe.noise.has_visits
    if has_visits:
        sds = (f"{figure(row[0])} at {name[3:-1]}" for name, row in _taken(rows, "sd(").items())
        size = ", ".join(sds)
    elif noise.correlation:
        size += " added at each step"
    if noise.spread:
        size += ", at an average row" if noise.correlation else " at an average row"
    words = [f"sd {size}"]
    if noise.likelihood:
        shapes = {
            name: rows.pop(name) for name in noise.likelihood.named(noise.likelihood.start[None])
        }
        title = noise.likelihood.title.format(**{name: f"{v[0]:.3g}" for name, v in shapes.items()})
        for values in shapes.values():
            title += ", learnt" + (
                " ({2:.3g} to {3:.3g})".format(*values) if len(values) > 1 else ""
            )
        words = [title, f"scale {size}"]
    if has_visits:
        correlations = [row[0] for row in _taken(rows, "cor(").values()]
        span = " to ".join(dict.fromkeys(f"{f(correlations):.2f}" for f in (min, max)))
        words.append(f"correlation{'s' * (len(correlations) > 1)} {span}")
    elif noise.correlation:
        for name in noise.correlation.named(noise.correlation.start[None]):
            words.append(f"{name} {_with_interval(rows.pop(name))}")
    facts = {"Noise": "; ".join(words)}
    if noise.spread:
        facts["Spread"] = _spread(rows, noise.spread.grouping)
    return facts | (_censoring(model) if noise.is_censored else {})


def _censoring(model: Model[Any]) -> dict[str, str]:
    """There is no R² for such rows, so a likelihood that is exact takes its place."""
    nodes, limits = model.solved.nodes, model.recipe.noise.censoring
    assert limits is not None
    counts = nodes.source.n_censored
    sides = zip(counts, ["below", "above"], [limits.lower, limits.upper], strict=True)
    parts = [
        f"{counted(n, 'row')} at or {side} {_limit(limit)}"
        for n, side, limit in sides
        if n or limit is not None
    ]
    text = f"{' and '.join(parts) or 'no row'} ({counts.sum() / model.stats.n:.0%})"
    facts = {"Censored": f"{text}. Predictions are of the uncensored response"}
    is_exact = not (model.priors.groups or model.priors.bends or nodes.noise.is_pooled)
    if (
        is_exact
        and isinstance(joint := model.solved.joint, PeakPosterior)
        and not model.recipe.reml
    ):
        facts["Log lik."] = f"{joint.log_likelihood:.3f}"
    return facts


def _taken(rows: dict[str, Array], start: str) -> dict[str, Array]:
    """Remove and return those whose names begin so."""
    return {name: rows.pop(name) for name in list(rows) if name.startswith(start)}


def _limit(limit: float | str | None) -> str:
    return f"{limit:g}" if isinstance(limit, float) else limit or "the limits in their cells"


def _with_interval(row: Array) -> str:
    if len(row) == 1:
        return figure(row[0])
    mean, low, high = (figure(value, 10 * row[1]) for value in np.delete(row, 1))
    return f"{mean} ({low} to {high})"


def _spread(rows: dict[str, Array], grouping: str | None) -> str:
    names = [name.removeprefix("log_sd:") for name in rows]
    values = [
        f"({figure(row[0], 10 * row[1])} ± {figure(row[1], 10 * row[1])})"
        if len(row) > 1
        else figure(row[0])
        for row in rows.values()
    ]
    last = [f"an effect of {grouping}, with sd {values.pop()}"] if grouping else []
    terms = [f"{value} {name}" for value, name in zip(values[1:], names[1:], strict=False)]
    if len(terms) > _MOST_TERMS:
        terms[_MOST_TERMS:] = ["..."]
    return "log sd = " + " + ".join([values[0], *terms, *last])


def dependence(model: Model[Any]) -> str:
    """What the fit assumes of how rows depend on each other, to follow the word "Assumes"."""
    noise = model.recipe.noise
    groupings = [group.name for group in model.priors.groups]
    given = f", given the effects of {' and '.join(groupings)}" if groupings else ""
    modelled = f"independent rows{given}"
    if serial := noise.correlation:
        modelled = _serial(serial, model) + (given if groupings != [serial.by] else "")
    if noise.sandwich is None:
        return modelled
    kind, sizes = model.solved.sandwich.kind, model.solved.sandwich.sizes
    if not noise.sandwich._names:
        return f"independent rows, of any spread ({kind})"
    clusters = (
        counted(size, "cluster") + (f" of {name}" if name is not None else "")
        for name, size in zip(noise.sandwich._names, sizes, strict=True)
    )
    assumed = f"dependence only within {' or '.join(clusters)} ({kind})"
    return f"{assumed}. The estimates also allow for {modelled}" if serial else assumed


def _serial(serial: Serial, model: Model[Any]) -> str:
    assert model.stats._series is not None
    if model.recipe.noise.has_visits:
        n = len(model.stats._series.subjects)
        return (
            f"{serial._title} noise across {serial.time}; the {n:,} subjects of {serial.by} are "
            "independent, and miss visits only for reasons that their other rows show"
        )
    clock = model.stats._series.clock
    along = f"{serial.time}, in steps of {clock}" if serial.time else "the rows' order"
    apart = f"; the series of {serial.by} are independent" if serial.by else ""
    return f"{serial._title} noise along {along}{apart}"


def noise_remarks(model: Model[Any]) -> list[str]:
    nodes = model.solved.nodes
    remarks = []
    if nodes and nodes.noise.likelihood:
        weights, n = discounted_rows(model)
        shown = list(weights.items())[:_MOST_ROWS]
        rows = ", ".join(f"{row + 1} ({weight:.2g})" for row, weight in shown)
        if n > _MOST_ROWS:
            rows += f", and {n - _MOST_ROWS:,} more"
        which = f"{counted(n, 'row')}. Counting from 1, with weights: {rows}" if n else "no row"
        remarks.append(f"Discounted to under {DISCOUNTED} of a usual row's weight: {which}.")
    is_integrated = model.recipe.method == "bayes" and not model.solved.sandwich
    if nodes and nodes.noise.is_reweighted and is_integrated:
        remarks.append(
            "This posterior is approximate: a Gaussian stands in for each row's likelihood. The "
            "noise model's uncertainty is included."
        )
    if model.solved.joint and model.solved.joint.has_no_level:
        remarks.append(
            "The data leave room for rho near 1, where the series has no fixed level. So the level "
            "has an interval, but no finite sd."
        )
    return remarks


def noise_warnings(model: Model[Any]) -> list[str]:
    """Beside groups, the groups' own warnings say the same."""
    nodes = model.solved.nodes
    messages = []
    if not model.recipe.noise.is_modelled or model.solved.groups:
        return []
    if nodes.has_rival:
        messages.append(
            "The likelihood has a second peak, nearly as high, and the standard errors allow for "
            "only one. Check whether a trend or a season is missing, or use fit()."
        )
    if (size := nodes.effective_nodes) < _LEAST_NODES:
        remedy = (
            "Use fewer visits, or AR1."
            if model.recipe.noise.has_visits
            else "Use a simpler spread. If it has a category of many small levels, pool them: "
            "'~ (1 | g)'."
        )
        messages.append(
            f"The integral over the noise's parameters rests on about {size:.0f} points, so the "
            f"results may be off by {size**-0.5:.1g} sd. {remedy}"
        )
    return messages
