"""A Gaussian that is cut down to a box: its mass there, and the Gaussian most like what is left.

By expectation propagation (Cunningham, Hennig and Lacoste-Julien 2011). Each coordinate's bounds
are replaced by a factor exp(−precision·w²/2 + shift·w), which is chosen so that the coordinate has
the mean and the variance that its bounds would give it. With one coordinate that is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_FALL = 40.0  # in log density, beyond which a normal has no mass
_NARROWEST = 1e-6  # a bound leaves at least this share of a variance, or rounding would swamp it
_SETTLED = 1e-6  # in sds. The log mass is stationary there, so its error is the square of this
_MOST_SWEEPS = 100


class Truncated(NamedTuple):
    log_mass: float
    mean: Array
    covariance: Array
    precisions: Array  # of each coordinate's factor
    pulls: Array  # the slope of each factor's logarithm at the mean
    free_means: Array  # of each coordinate, if its own bounds alone were lifted
    free_sds: Array


@compiled
def _standard_moments(low: float, high: float) -> tuple[float, float, float]:
    """The log mass, the mean and the variance of a standard normal between these.

    The closed forms lose every digit far out in a tail. A quadrature from the mode loses none.
    """
    mode = min(max(low, 0.0), high)
    reach = 2 * _FALL / (math.sqrt(mode * mode + 2 * _FALL) + abs(mode))
    first = max(low - mode, -reach)
    half_width = (min(high - mode, reach) - first) / 2
    mass = total = squares = 0.0
    for i in range(len(_NODES)):
        t = first + half_width * (1 + _NODES[i])
        weight = _WEIGHTS[i] * math.exp(-t * (mode + t / 2))
        mass += weight
        total += weight * t
        squares += weight * t * t
    log_mass = math.log(mass * half_width / math.sqrt(2 * math.pi)) - mode * mode / 2
    return log_mass, mode + total / mass, squares / mass - (total / mass) ** 2


@compiled
def _set_marginal(
    mean: Array, covariance: Array, i: int, to_mean: float, to_variance: float
) -> None:
    """In place. The other coordinates keep their law given this one."""
    slopes = covariance[i] / covariance[i, i]
    loss = covariance[i, i] - to_variance
    step = to_mean - mean[i]
    for j in range(len(mean)):
        mean[j] += slopes[j] * step
        for k in range(len(mean)):
            covariance[j, k] -= slopes[j] * slopes[k] * loss
    for j in range(len(mean)):  # these would otherwise be small differences
        covariance[i, j] = covariance[j, i] = slopes[j] * to_variance


@compiled
def truncated(whole_mean: Array, whole_covariance: Array, lower: Array, upper: Array) -> Truncated:
    d = len(lower)
    origin = np.minimum(np.maximum(whole_mean, lower), upper)  # near the mass, to keep its digits
    mean = whole_mean - origin
    covariance = whole_covariance.copy()
    precisions, shifts = np.zeros(d), np.zeros(d)
    free_means, free_sds = np.zeros(d), np.zeros(d)
    log_parts = np.zeros(d)
    log_volume = 0.0  # ½ log |covariance|, less that of the whole
    for _ in range(_MOST_SWEEPS):
        moved = 0.0
        for i in range(d):
            variance = covariance[i, i]
            free_variance = 1 / (1 / variance - precisions[i])
            if not free_variance > 0:  # rounding has taken it, in nearly dependent coordinates
                continue
            free_mean = free_variance * (mean[i] / variance - shifts[i])
            free_sd = math.sqrt(free_variance)
            log_mass, z, share = _standard_moments(
                (lower[i] - origin[i] - free_mean) / free_sd,
                (upper[i] - origin[i] - free_mean) / free_sd,
            )
            share = min(max(share, _NARROWEST), 1.0)
            to_mean = free_mean + free_sd * z
            to_variance = free_variance * share
            moved = max(moved, abs(to_mean - mean[i]) / math.sqrt(to_variance))
            moved = max(moved, abs(to_variance / variance - 1))
            precisions[i] = 1 / to_variance - 1 / free_variance
            shifts[i] = to_mean / to_variance - free_mean / free_variance
            free_means[i] = origin[i] + free_mean
            free_sds[i] = free_sd
            log_volume += math.log(to_variance / variance) / 2
            _set_marginal(mean, covariance, i, to_mean, to_variance)
            log_parts[i] = log_mass + (z * z - math.log(share)) / 2
        if not moved > _SETTLED:
            break
    pulls = shifts - precisions * mean
    mean += origin
    log_mass = log_parts.sum() + log_volume - np.sum((mean - whole_mean) * pulls) / 2
    return Truncated(log_mass, mean, covariance, precisions, pulls, free_means, free_sds)


@compiled
def truncated_each(
    means: Array, covariances: Array, lower: Array, upper: Array
) -> tuple[Array, Array, Array]:
    """The log masses, the precisions and the pulls, for many Gaussians in one box."""
    log_masses = np.empty(len(means))
    precisions, pulls = np.empty(means.shape), np.empty(means.shape)
    for j in range(len(means)):
        found = truncated(means[j], covariances[j], lower, upper)
        log_masses[j] = found.log_mass
        for i in range(len(lower)):
            precisions[j, i] = found.precisions[i]
            pulls[j, i] = found.pulls[i]
    return log_masses, precisions, pulls
