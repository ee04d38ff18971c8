"""What is asked of ArviZ, whose 1.x series shares no calls with the 0.x series."""

import importlib
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayeslin._base.errors import import_extra
from bayeslin._base.values import Array

_DIMENSIONS = ["chain", "draw"]


def _is_old(arviz: Any) -> bool:
    return bool(arviz.__version__.startswith("0."))


def smoothed_weights(log_likelihood: Array, efficiency: float) -> tuple[Array, Array]:
    """From (rows, draws): normalised log weights that leave each row out, and its Pareto shape."""
    if _is_old(arviz := import_extra("arviz", "arviz")):
        weights, shapes = arviz.psislw(-log_likelihood, efficiency)
        return weights, np.asarray(shapes)
    smooth = importlib.import_module("arviz_stats.base").array_stats.psislw
    # 0.x rounds the tail's length, 3√(draws / efficiency), up, and 1.x rounds it down. Ask for
    # the same length, so that a model's scores do not depend on which is installed.
    size = log_likelihood.shape[1]
    efficiency = 9 * size / (math.ceil(3 * math.sqrt(size / efficiency)) + 0.5) ** 2
    weights = -log_likelihood - logsumexp(-log_likelihood, axis=1, keepdims=True)
    shapes = np.full(len(weights), np.inf)
    for i, row in enumerate(log_likelihood):
        with suppress(ValueError):  # a tail too short or too flat to fit: as in 0.x, it is left
            weights[i], shapes[i] = smooth(row, r_eff=efficiency)
    return weights, np.where(np.isnan(shapes), np.inf, shapes)


def posterior_data(draws: Mapping[str, Array]) -> Any:
    """`InferenceData`, or a `DataTree`, which takes / in a name for a path."""
    is_old = _is_old(arviz := import_extra("arviz", "arviz"))
    named: dict[str, Array] = {}
    for given, values in draws.items():
        name = given if is_old else given.replace("/", "\N{DIVISION SLASH}")
        while name in _DIMENSIONS or name in named or (name != given and name in draws):
            name += "_"
        named[name] = values
    if is_old:
        return arviz.from_dict(posterior=named)
    return arviz.from_dict({"posterior": named}, sample_dims=_DIMENSIONS)
