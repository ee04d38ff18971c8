"""A model on standard output, as a table or as JSON."""

import json
import math
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._present.noise import dependence, noise_parameters
from bayeslin._present.smooths import curve_freedoms
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior


def as_json(result: dict[str, Any]) -> str:
    return json.dumps(_defined(result), indent=2)


def _defined(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _defined(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_defined(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def render(model: Estimate | Posterior, level: float, is_json: bool) -> str:
    if not is_json:
        return model._summary(level).text()
    keys = "estimate", "sd", "lower", "upper"
    result: dict[str, Any] = {
        "method": model._model.recipe.method,
        "n": int(model.n) if model.n == round(model.n) else model.n,
        "n_dropped": model.n_dropped,
        "noise_sd": model.noise_sd,
        "assumes": dependence(model._model),
        "coefficients": [
            {"name": name, **dict(zip(keys, values, strict=True))}
            for name, values in zip(model.names, model._figures(level), strict=True)
        ],
    }
    if model._model.recipe.noise.censoring:
        below, above = model._model.solved.nodes.source.n_censored.tolist()
        result["censored"] = {"below": below, "above": above}
    if sandwich := model._model.solved.sandwich:
        result["sandwich"] = {"kind": sandwich.kind, "clusters": [*map(round, sandwich.sizes)]}
        for entry, df in zip(result["coefficients"], sandwich.coefficient_df, strict=True):
            entry["df"] = df
    if isinstance(model, Posterior) and model.inclusion is not None:
        for entry, chance in zip(result["coefficients"], model.inclusion, strict=True):
            entry["inclusion"] = chance
    if freedoms := curve_freedoms(model._model):
        result["smooths"] = [{"name": name, "edf": edf} for name, edf in freedoms.items()]
    noise = noise_parameters(model._model, level)
    by_name = {name: dict(zip(keys, _four(values), strict=True)) for name, values in noise.items()}
    if "rho" in by_name:
        result["rho"] = by_name["rho"]
    if by_name:
        result["noise"] = [{"name": name, **values} for name, values in by_name.items()]
    if groups := model._model.solved.groups:
        result["groups"] = [
            {"name": name, **dict(zip(keys, _four(values), strict=True))}
            for name, values in groups.scale_table(level).items()
        ]
    if mending := model._model.mending:
        result["mending"] = vars(mending)
    return as_json(result)


def _four(values: Array) -> Array:
    """The centre, the sd and the interval of a scale, from a row of its table."""
    return values[[0, 1, -2, -1]] if len(values) > 1 else np.append(values, [np.nan] * 3)
