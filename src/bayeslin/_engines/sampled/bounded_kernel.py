"""The compiled loop that moves a Gaussian's draw within a box, by exact draws along lines."""

import math

import numpy as np
from numpy.random import Generator

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array

_SWEEPS = 3  # for each draw
_WIDE = 2.0  # in sds; a normal draw falls in such an interval about 0 nearly half of the time
_MOST_TRIES = 1000  # each succeeds at least one time in three, unless a number is NaN


@compiled
def _draw_excess(rng: Generator, low: float, width: float) -> float:
    """How far a standard normal lies above `low` ≥ 0, given that it is within `width` of it.

    By rejection under an exponential (Robert 1995).
    """
    gap = 2 / (low + math.sqrt(low * low + 4))
    rate = low + gap
    for _ in range(_MOST_TRIES):
        excess = -math.log1p(rng.random() * math.expm1(-rate * width)) / rate
        if rng.standard_exponential() > (excess - gap) ** 2 / 2:
            return excess
    return math.nan


@compiled
def draw_between(rng: Generator, mean: float, sd: float, low: float, high: float) -> float:
    """From a normal that is cut off at these ends."""
    width = (high - low) / sd
    if mean <= low:
        return low + sd * _draw_excess(rng, (low - mean) / sd, width)
    if mean >= high:
        return high - sd * _draw_excess(rng, (mean - high) / sd, width)
    for _ in range(_MOST_TRIES):
        if width > _WIDE:
            value = mean + sd * rng.standard_normal()
            if low < value < high:
                return value
        else:
            value = low + (high - low) * rng.random()
            if rng.standard_exponential() > ((value - mean) / sd) ** 2 / 2:
                return value
    return math.nan


@compiled
def advance(
    rng: Generator, rows: Array, lower: Array, upper: Array, directions: Array, w: Array
) -> None:
    """Move w in place, along each row of `directions`. Its density is exp(−‖rows·[w, −1]‖²/2)."""
    d = len(w)
    A = np.ascontiguousarray(rows[:, :d].T)
    images = directions @ A
    residual = rows[:, d] - w @ A
    for _ in range(_SWEEPS):
        for j in range(len(directions)):
            direction = directions[j]
            image = images[j]
            low, high = -math.inf, math.inf
            for i in range(d):
                if direction[i] != 0:
                    to_lower = (lower[i] - w[i]) / direction[i]
                    to_upper = (upper[i] - w[i]) / direction[i]
                    low = max(low, min(to_lower, to_upper))
                    high = min(high, max(to_lower, to_upper))
            precision = product = 0.0
            for i in range(len(image)):
                precision += image[i] * image[i]
                product += image[i] * residual[i]
            step = draw_between(rng, product / precision, precision**-0.5, low, high)
            for i in range(d):  # rounding must not carry it over a bound
                w[i] = min(max(w[i] + step * direction[i], lower[i]), upper[i])
            for i in range(len(image)):
                residual[i] -= step * image[i]
