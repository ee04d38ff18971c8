"""A model on standard output, as a table or as JSON."""

import json
import math
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._present.smooths import curve_freedoms
from bayeslin._present.tables import dependence
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior


def _defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def render(model: Estimate | Posterior, level: float, as_json: bool) -> str:
    if not as_json:
        return model._summary(level).text()
    keys = "estimate", "sd", "lower", "upper"
    result: dict[str, Any] = {
        "method": model._model.recipe.method,
        "n": int(model.n) if model.n == round(model.n) else model.n,
        "n_dropped": model.n_dropped,
        "noise_sd": _defined(model.noise_sd),
        "assumes": dependence(model._model),
        "coefficients": [
            {"name": name, **dict(zip(keys, map(_defined, values), strict=True))}
            for name, values in zip(model.names, model._figures(level), strict=True)
        ],
    }
    if sandwich := model._model.solved.sandwich:
        result["sandwich"] = {"kind": sandwich.kind, "clusters": [*map(round, sandwich.sizes)]}
        for entry, df in zip(result["coefficients"], sandwich.coefficient_df, strict=True):
            entry["df"] = _defined(df)
    if freedoms := curve_freedoms(model._model):
        result["smooths"] = [{"name": name, "edf": edf} for name, edf in freedoms.items()]
    if model._stats._series:
        rho = model._model.recipe.noise._parameters(model._model.solved, level)["rho"]
        result["rho"] = dict(zip(keys, map(_defined, rho), strict=True))
    if groups := model._model.solved.groups:
        result["groups"] = [
            {"name": name, **dict(zip(keys, map(_defined, _four(values)), strict=True))}
            for name, values in groups.scale_table(level).items()
        ]
    return json.dumps(result, indent=2)


def _four(values: Array) -> Array:
    """The centre, the sd and the interval of a group's sd or correlation."""
    return np.delete(values, 2) if len(values) > 1 else np.append(values, [np.nan] * 3)
