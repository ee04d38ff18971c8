"""The parameters that are not coefficients, such as the groups' sds, by name."""

from typing import Any

import numpy as np

from bayeslin._base.errors import warn
from bayeslin._base.values import Array
from bayeslin._engines.integrated.marginal import Estimates
from bayeslin._engines.integrated.scales import NOISE_SD
from bayeslin._engines.query import Draws
from bayeslin._fit.pipeline import solve
from bayeslin._fit.recipe import Model, Recipe
from bayeslin._fit.refusals import why_rows_are_needed
from bayeslin._fit.unexplained import noise_sd_of, sampling_weight


def _names(model: Model[Any]) -> list[str]:
    nodes = model.solved.nodes
    return list(nodes.scales.named(nodes.points[:1])) if nodes else [NOISE_SD]


def scale_names(model: Model[Any]) -> list[str]:
    """As in `Posterior.draws`, where a coefficient has the first claim to a name."""
    taken = model.stats._design.names
    return [f"{name}_" if name in taken else name for name in _names(model)]


def scale_estimate(model: Model[Any], position: int) -> float:
    name = _names(model)[position]
    nodes = model.solved.nodes
    if name == NOISE_SD:
        return noise_sd_of(model)
    is_arbitrary = (
        model.recipe.method != "bayes" and nodes.groups and name in nodes.confounded.scales
    )
    return np.nan if is_arbitrary else float(nodes.marginal.row(name, 0.5)[0])


def scale_draws(model: Model[Any], parameters: Draws | None) -> list[Array]:
    """In the order of `scale_names`, and drawn jointly with these draws of the coefficients.

    `mle` and `Sandwich` hold the scales at their peak. Their uncertainty is then that of the
    posterior without a sandwich, where the statistics are enough to find it.
    """
    names = _names(model)
    nodes = model.solved.nodes
    unknown = [np.full(1, np.nan)] * len(names)
    if parameters is None:
        return unknown
    if not (nodes and nodes.scales.size and isinstance(nodes.marginal, Estimates)):
        drawn = parameters.others
        return [drawn[name] for name in names]
    noise = model.recipe.noise.without_sandwich
    if why_rows_are_needed(noise, model.stats):
        warn(
            "This fit holds its sds and correlations at their peak, so what depends on them has no "
            "interval. For one, use fit() with no Sandwich."
        )
        return unknown
    posterior = solve(Recipe("bayes", model.recipe.prior, noise), model.stats).solved
    drawn = posterior.draw(len(parameters.noise_sd), np.random.default_rng(1)).others
    drawn[NOISE_SD] = drawn[NOISE_SD] / np.sqrt(sampling_weight(model))
    return [drawn[name] for name in names]
