"""What a file of format 1 or 2 holds → what one of today's format would hold.

Nothing else in the package knows of older formats. Format 2 only added to format 1, so one step
serves both.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from bayeslin._base.values import Array, prefixed, shaped
from bayeslin._engines.integrated.density import scales_of
from bayeslin._engines.integrated.marginal import SCORES
from bayeslin._engines.integrated.scales import Scales, in_units
from bayeslin._engines.joint import Sampling
from bayeslin._engines.sources.base import Source
from bayeslin._engines.system import Given

# These formats did not name their solution. The first of these arrays that is present tells it.
_TELLING_ARRAYS = {
    "meat": "sandwich",
    "coef": "point",
    "eta": "reweighted",
    "spectrum_V": "spectrum",
    "inclusion": "subsets",
    "theta": "draws",
}
_NODES_LOG2, _FINE_LOG2 = 7, 16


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


def gaussian_as_nodes(arrays: Mapping[str, Array], source: Source) -> dict[str, Array]:
    """A spread or heavy tails were saved as one Gaussian over θ and the noise's parameters.

    Those were log σ, the slopes of the spread's columns at unit sd, and log(df − 1) if it was
    learnt. Nodes are spread over that Gaussian, and at each θ has its conditional law. Its sd then
    changes with the noise as the saved sensitivity says.
    """
    scales, k = scales_of(source, None, is_free=False), source.plain.priors.k
    theta, eta = shaped(arrays["theta"], k), shaped(arrays["eta"], -1)
    root = shaped(arrays["root"], k + len(eta), -1)
    axes, triangle = np.linalg.qr(root[k:].T)
    regression = root[:k] @ axes
    z = _even_normals(len(eta), _NODES_LOG2)
    etas, covariance = eta + z @ triangle, triangle.T @ triangle
    sds = np.exp(etas[:, 0])
    stretches = _stretches(arrays, etas - eta, covariance, k)
    roots = stretches @ (root[:k] - regression @ axes.T) / sds[:, None, None]
    zeros = np.zeros(len(z))
    thetas = theta + z @ regression.T
    given = Given(thetas, roots, zeros + 1, np.ones(thetas.shape), 0 * thetas, zeros, zeros)
    points = _points(scales, arrays, etas)
    fine = eta + _even_normals(len(eta), _FINE_LOG2) @ triangle
    summaries = []
    for values, unit in scales.named(_points(scales, arrays, fine)).values():
        values = in_units(values, unit, np.exp(fine[:, 0]))
        summaries.append([values.mean(), values.std(), *np.quantile(values, special.ndtr(SCORES))])
    kept = {name: arrays[name] for name in ("theta", "discounted", "n_discounted")}
    kept |= {"etas": points[:, scales.of_noise], "reweighting": np.array([0.15, 1, 5])}
    return {
        "points": points,
        "weights": zeros + 1 / len(z),
        "usual": points[:, scales.of_noise].mean(axis=0),
        "sds": sds,
        "df": np.array(np.inf),
        "has_edge": np.array(False),
        "summaries": np.array(summaries),
        "integral": np.array([np.nan, np.inf]),
        **prefixed("given_", vars(given)),
        **prefixed("kept_", kept),
    }


def _even_normals(d: int, log2: int) -> Array:
    """Points with exactly the mean and the covariance of a standard normal."""
    from scipy.stats import qmc

    half = special.ndtri(qmc.Sobol(d, seed=0).random_base2(max(log2 - 1, d.bit_length() + 1)))
    values, vectors = np.linalg.eigh(half.T @ half / len(half))
    return np.asarray(np.vstack([half, -half]) @ (vectors / np.sqrt(values) @ vectors.T))


def _stretches(arrays: Mapping[str, Array], moves: Array, covariance: Array, k: int) -> Array:
    """What multiplies θ's errors at each node.

    Those had the tails of a Student-t, whose variance is larger by a second term, as here.
    """
    if "sensitivity_root" not in arrays:
        return np.asarray(np.exp(moves[:, 0] + covariance[0, 0])[:, None, None] * np.eye(k))
    root = shaped(arrays["sensitivity_root"], k, -1)
    slopes = shaped(arrays["sensitivity_slopes"], -1, root.shape[1], root.shape[1])
    q = len(slopes)
    second = np.einsum("ab,aij,bjk->ik", covariance[:q, :q], slopes, slopes, optimize=True)
    values, vectors = np.linalg.eigh(np.tensordot(moves[:, :q], slopes, 1) + second)
    turns = vectors * np.exp(values)[:, None] @ vectors.transpose(0, 2, 1)
    return np.asarray(root @ turns @ np.linalg.pinv(root))


def _points(scales: Scales, arrays: Mapping[str, Array], etas: Array) -> Array:
    noise, points = scales.noise, np.zeros((len(etas), scales.size))
    q = len(arrays["spread_scale"])
    if noise.spread:
        slopes = etas[:, 1 : 1 + q] / arrays["spread_scale"]
        points[:, noise.of_spread] = slopes @ np.linalg.inv(noise.spread.to_standard).T
    points[:, noise.of_likelihood] = etas[:, 1 + q :]
    if scales.has_sd:
        points[:, scales.of_sd] = etas[:, 0]
    return points
