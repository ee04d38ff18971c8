"""The compiled search for the quantiles of many mixtures, with the cdf from a table."""

import math
from functools import lru_cache

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array
from bayeslin._linalg.student import t_cdf_and_slopes

_REACH = 32
_STEPS = 256  # to the unit: a cubic from the nearest entry is then good to 1e-12


@lru_cache(maxsize=4)
def cdf_table(df: float) -> Array:
    """For each z, the coefficients of the cdf's Taylor series."""
    z = np.arange(-_REACH * _STEPS, _REACH * _STEPS + 1) / _STEPS
    cdf, first, second = t_cdf_and_slopes(df, z)
    third = first * (1 + 1 / df) * (z * z * (1 + 2 / df) - 1) / (1 + z * z / df) ** 2
    return np.column_stack([cdf, first, second / 2, third / 6])


@compiled(fastmath={"contract", "reassoc"})
def halley(
    x: Array,
    sign: Array,
    tail: Array,
    shift: Array,
    square: Array,
    weights: Array,
    table: Array,
    near: float,
) -> Array:
    """Move each x to where the mixture, mirrored by `sign`, has `tail` below it.

    A row is done by a step that is short, from within `near` of its tail: what is left is of the
    order of the fourth power of that. Returns the rows that are not done.
    """
    is_left = np.ones(len(x), np.bool_)
    inverse, z = np.empty((2, len(weights)))
    nearest = np.empty(len(weights), np.uint32)
    flat = table.ravel()
    for i in range(len(x)):
        at = x[i]
        shifts = shift[i]
        steepness = 0.0
        for j in range(len(weights)):
            inverse[j] = 1 / math.sqrt(square[i, j])
            steepness += weights[j] * inverse[j] ** 3
        for _ in range(5):
            cdf, slope, bend, twist, lost = 0.0, 0.0, 0.0, 0.0, 0.0
            for j in range(len(weights)):  # with no branch, this loop is vectorised
                exact = (at - sign[i] * shifts[j]) * inverse[j]
                inside = min(exact, _REACH) if exact > -_REACH else -_REACH
                lost += weights[j] * (0 if exact == inside else flat[0] if exact == exact else 1)
                place = np.int32(inside * _STEPS + (_REACH * _STEPS + 0.5))
                nearest[j] = 4 * place
                z[j] = inside - (place / _STEPS - _REACH)
            for j in range(len(weights)):
                k = nearest[j]
                h = z[j]
                scaled = weights[j] * inverse[j]
                first = flat[k + 1]
                second = flat[k + 2]
                third = h * flat[k + 3]
                cdf += weights[j] * (flat[k] + h * (first + h * (second + third)))
                slope += scaled * (first + h * (2 * second + 3 * third))
                bend += scaled * inverse[j] * (second + 3 * third)
                twist += scaled * inverse[j] ** 2 * flat[k + 3]
            excess = cdf - tail[i]
            step = excess / (slope - excess * bend / slope)
            if abs(excess) < near * tail[i] and abs(step) ** 3 * steepness < near**3 / 4:
                at -= excess / (slope - step * (bend - step * twist))  # one order more exact
                if lost < 1e-10 * tail[i] and math.isfinite(at):
                    x[i] = at
                    is_left[i] = False
                break
            at -= step
    return is_left
