"""What a file of format 1 or 2 holds → what one of today's format would hold.

Format 2 only added to format 1, so one step serves both.
"""

import math
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.joint import Sampling

# These formats did not name their solution. The first of these arrays that is present tells it.
_TELLING_ARRAYS = {
    "meat": "sandwich",
    "coef": "point",
    "eta": "reweighted",
    "spectrum_V": "spectrum",
    "inclusion": "subsets",
    "theta": "draws",
}


def upgraded(
    metadata: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """For statistics or one fit. A file of several responses is upgraded fit by fit."""
    is_first_release = "dropped" not in metadata
    metadata = {"dropped": {"columns": {}, "markers": []}} | metadata
    metadata["design"] = _design(metadata["design"])
    metadata["fading"] = None
    metadata["whole"] = None
    metadata["is_sparse"] = "rows_data" in arrays
    metadata["is_serial"] = "ends_series" in arrays
    if metadata["is_serial"]:  # only the series could have effects, and only intercepts
        by_series = np.array(bool(metadata["design"]["groupings"]))
        arrays = arrays | {"series_by_series": by_series, "series_moving": np.zeros(0, int)}
    if "spread_scale" in arrays:
        arrays = arrays | _spread(arrays, metadata["n"])
    if metadata["kind"] == "statistics":
        return metadata, arrays

    metadata["recipe"] = _recipe(metadata)
    tags = (tag for name, tag in _TELLING_ARRAYS.items() if name in arrays)
    metadata["solution"] = next(tags, "statistics")
    if metadata["solution"] == "reweighted" and _had_flat_default(metadata, arrays):
        metadata["recipe"]["prior"] = {"kind": "Flat"}
    if metadata["solution"] == "sandwich":
        return metadata, _sandwich(arrays)
    if is_first_release and "stderr" in arrays and metadata["recipe"]["noise"][0]:
        return _with_known_noise(metadata, arrays)
    return metadata, arrays


def _design(saved: dict[str, Any]) -> dict[str, Any]:
    """These formats left out whatever was empty."""
    empty: dict[str, Any] = {"roles": {}, "zones": {}, "groupings": [], "offsets": []}
    for state in saved.get("states", {}).values():
        if isinstance(state, dict) and "pieces" in state:  # a smooth, which no update had extended
            state["ramps"] = [0, 0]
    spread = saved.get("spread")
    return empty | saved | {"spread": spread and _design(spread), "pi_is_number": "pi" in saved}


def _recipe(metadata: dict[str, Any]) -> dict[str, Any]:
    """A posterior kept its settings outside the recipe, and an estimate had no sampling.

    The noise was one setting, and AR1 never had a nugget.
    """
    if metadata["kind"] == "estimate":
        recipe = {"sampling": vars(Sampling()), "noise": None, **metadata["recipe"]}
    else:
        names = "prior", "noise", "sampling"
        recipe = {"method": "bayes"} | {name: metadata[name] for name in names}
    noise = recipe["noise"]
    return recipe | {"noise": [noise | {"nugget": False} if metadata["is_serial"] else noise]}


def _spread(arrays: dict[str, Array], n: float) -> dict[str, Array]:
    """These kept only the mean and the sd of each of a spread's columns."""
    lengths = np.append(arrays["spread_scale"] * math.sqrt(n), 0)
    return {
        "spread_centre": np.append(arrays["spread_centre"], 0),
        "spread_factor": np.diag(lengths),
    }


def _had_flat_default(metadata: dict[str, Any], arrays: dict[str, Array]) -> bool:
    """Tall data were never shrunk by default. A fit that cannot be solved again must stay so."""
    is_tall = min(metadata["n"], metadata["rows"]) > len(arrays["theta"])
    return metadata["recipe"]["prior"] is None and "dropped" in arrays and is_tall


def _sandwich(arrays: dict[str, Array]) -> dict[str, Array]:
    """These held one meat. HC2's had its leverages, with every absorbed level among the columns."""
    if "leverage_rows" not in arrays:
        return arrays | {"hc1_meat": arrays["meat"]}
    arrays = arrays | {"leverage_slack": 1 - arrays["leverage_values"]}
    moved = [name for name in arrays if name == "meat" or name.startswith("leverage_")]
    return arrays | {f"clustering0_{name}": arrays[name] for name in moved}


def _with_known_noise(
    metadata: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Release 0.1.0 took the standard errors of `mle` from the residuals, though σ was given."""
    residual_sd = float(arrays["noise_sd"])
    if not residual_sd > 0:  # nothing is left of them to scale
        return metadata | {"solution": "statistics"}, arrays
    return metadata, arrays | {
        "stderr": arrays["stderr"] * metadata["recipe"]["noise"][0] / residual_sd
    }
