"""One-dimensional integration of a density known by its logarithm, however narrow its peaks."""

import math
from collections.abc import Callable

import numpy as np

from bayeslin._base.values import EPS, Array

_DEPTH = 28.0  # nodes this far below the peak carry under 1e-12
_FIRST_STEP = 0.0625
_TAIL = 5.0  # reaches e⁵ = 148 beyond each end
_MOST_NODES = 4_000  # reached only where rounding, or a tail that barely falls, is the limit
_FURTHEST = 345  # exp(2t) must be a float


def log_sum_exp(logs: Array) -> Array:
    """Along the last axis."""
    top = np.nan_to_num(logs.max(axis=-1), neginf=0.0, posinf=0.0)
    with np.errstate(divide="ignore"):
        result: Array = top + np.log(np.exp(logs - top[..., None]).sum(axis=-1))
    return result


def integrate(
    log_integrands: Callable[[Array], Array], low: float, high: float
) -> tuple[Array, Array, float]:
    """Nodes, their log probabilities, and the log of the integral, by the trapezoid rule.

    `log_integrands(t)` is (J, len(t)): the density first, then whatever else the nodes must
    cover, such as the density times a variance. The step is halved where there is mass until
    every other node gives the same integral: for smooth integrands the error falls exponentially.

    Beyond `low` and `high` the integrands should be plain exponential tails. There the nodes
    spread out exponentially, so that a few of them cover a tail.
    """

    step = _FIRST_STEP
    index = np.arange(int((high - low + 2 * _TAIL) / step) + 1)
    for _ in range(40):
        u = low - _TAIL + step * index
        below, above = np.exp(low - u), np.exp(u - high)
        t = np.minimum(np.maximum(u - below + above, -_FURTHEST), _FURTHEST)
        logs = log_integrands(t) + np.log(1 + below + above)
        tops = logs.max(axis=1, keepdims=True)
        hidden = _hidden_peaks(logs[0])
        weights = np.exp(logs[0] - tops[0])
        keep = hidden | (logs > tops - _DEPTH).any(axis=0)
        total = weights.sum()
        # At a billion rows the logarithms themselves are rounded by more than 1e-10.
        allowed = (1e-10 + 8 * EPS * abs(tops[0, 0])) * total
        stride = 1
        while (
            stride < 4
            and abs(2 * stride * weights[index % (2 * stride) == 0].sum() - total) < allowed
        ):
            stride *= 2
        keep = (keep & (index % stride == 0)) | hidden
        log_integral = tops[0, 0] + math.log(total * step)
        if (stride > 1 and not hidden.any()) or len(index) > _MOST_NODES:
            break
        index = np.unique(2 * index[keep, None] + np.arange(-2 * stride, 2 * stride + 1))
        step /= 2
    return t[keep], logs[0, keep] - tops[0] - math.log(weights[keep].sum()), float(log_integral)


def _hidden_peaks(logs: Array) -> Array:
    """Local peaks that seem to have no mass, but whose true top may lie between nodes."""
    middle = logs[1:-1]
    floor = logs.max() - _DEPTH
    hidden = np.zeros(len(logs), bool)
    for i in np.flatnonzero((middle > logs[:-2]) & (middle >= logs[2:]) & (middle <= floor)):
        hidden[i + 1] = 2 * middle[i] - min(logs[i], logs[i + 2]) > floor
    return hidden
