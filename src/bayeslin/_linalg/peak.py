"""The peak of a smooth function of a few variables, which is quickest to evaluate in batches."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bayeslin._base.values import Array

Objective: TypeAlias = Callable[[Array], Array]  # (J, d) points → J values, or −∞

_PROBE = 0.02  # the finite differences' step, in sds
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Peak:
    point: Array
    value: float
    covariance: Array  # the inverse of the curvature
    is_found: bool


def find_peak(objective: Objective, start: Array, tolerance: float) -> Peak:
    """Newton's method in a trust region, until a step would gain less than `tolerance`."""
    d = len(start)
    point, value, steps, radius = start, float(objective(start[None])[0]), np.full(d, 1e-3), 1.5
    covariance, (i, j) = np.eye(d), np.triu_indices(d, 1)
    for _ in range(_MOST_STEPS if d and math.isfinite(value) else 0):
        moves = np.diag(steps)
        gains = objective(point + np.vstack([moves, -moves, moves[i] + moves[j]])) - value
        if not np.isfinite(gains).all():
            break
        up, down, both = gains[:d], gains[d : 2 * d], gains[2 * d :]
        gradient, curvature = (up - down) / (2 * steps), np.diag(-(up + down) / steps**2)
        curvature[i, j] = curvature[j, i] = (up[i] + up[j] - both) / (steps[i] * steps[j])
        steps = np.clip(_PROBE / np.sqrt(np.abs(curvature.diagonal()) + 1e-12), 1e-7, _PROBE / 10)
        values, vectors = np.linalg.eigh(curvature)
        covariance = vectors / np.maximum(np.abs(values), 1e-3) @ vectors.T
        step = covariance @ gradient
        if gradient @ step < 2 * tolerance:
            if values[0] > -1e-2 * max(1, 1e-3 * values[-1]):
                return Peak(point + step, value + gradient @ step / 2, covariance, True)
            step = vectors[:, 0] * math.copysign(radius, gradient @ vectors[:, 0])  # off a saddle
        step *= min(1, radius / np.linalg.norm(step))
        for _ in range(20):
            if (reached := float(objective((point + step)[None])[0])) > value:
                break
            step /= 2
        else:  # rounding is all that is left
            return Peak(point, value, covariance, gradient @ covariance @ gradient < 0.01)
        point, value, radius = point + step, reached, max(1.5, 2 * float(np.linalg.norm(step)))
    return Peak(point, value, covariance, not d)
