"""One-dimensional integration of a density known by its logarithm, however narrow its peaks."""

from collections.abc import Callable

import numpy as np

from bayeslin._base.values import EPS, Array

_DEPTH = 28.0  # nodes this far below the peak carry under 1e-12
_FIRST_STEP = 0.5


def log_sum_exp(logs: Array) -> Array:
    """Along the last axis."""
    top = np.nan_to_num(logs.max(axis=-1), neginf=0.0, posinf=0.0)
    with np.errstate(divide="ignore"):
        result: Array = top + np.log(np.exp(logs - top[..., None]).sum(axis=-1))
    return result


def integrate(
    log_integrands: Callable[[Array], Array], low: float, high: float
) -> tuple[Array, Array, float]:
    """Nodes, their probabilities, and the log of the integral, by the trapezoid rule.

    `log_integrands(t)` is (J, len(t)): the density first, then whatever else the nodes must
    cover, such as the density times a variance. The step is halved where there is mass until
    the integral settles; for smooth integrands the error then falls exponentially.
    """
    step = _FIRST_STEP
    index = np.arange(int((high - low) / step) + 1)
    logs = log_integrands(low + step * index)
    for _ in range(40):
        keep = _matter(logs)
        finer = np.unique(2 * index[keep, None] + np.arange(-2, 3))
        finer_logs = log_integrands(low + step / 2 * finer)
        total = log_sum_exp(logs[0, keep]) + np.log(step)
        change = abs(log_sum_exp(finer_logs[0]) + np.log(step / 2) - total)
        # At a billion rows the logarithms themselves are rounded by more than 1e-10.
        if change < 1e-10 + 8 * EPS * abs(total) and not _hidden_peaks(logs[0]).any():
            break
        index, logs, step = finer, finer_logs, step / 2
    else:
        keep = _matter(logs)
    weights = np.exp(logs[0, keep] - logs[0].max())
    return low + step * index[keep], weights / weights.sum(), float(total)


def _matter(logs: Array) -> Array:
    """Nodes with mass, and local peaks whose true top may be hiding between nodes."""
    floor = logs.max(axis=1, keepdims=True) - _DEPTH
    keep: Array = (logs > floor).any(axis=0)
    return keep | _hidden_peaks(logs[0])


def _hidden_peaks(logs: Array) -> Array:
    with np.errstate(invalid="ignore"):
        left, right = logs[1:-1] - logs[:-2], logs[1:-1] - logs[2:]
        reach = logs[1:-1] + np.maximum(left, right)
    floor = logs.max() - _DEPTH
    return np.pad((left >= 0) & (right >= 0) & (reach > floor) & (logs[1:-1] <= floor), 1)
