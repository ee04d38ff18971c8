"""Residuals and their products with the columns, in twice the working precision.

A value is a pair (high, low) of floats whose exact sum it is (Dekker 1971; Knuth's two-sum).
"""

import numpy as np

from bayeslin._base.threads import spans
from bayeslin._base.values import Array

Pair = tuple[Array, Array]


def _two_sum(a: Array, b: Array) -> Pair:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Array) -> Pair:
    scaled = a * 134217729.0  # 2²⁷ + 1
    high = scaled - (scaled - a)
    return high, a - high


def _two_product(a: Array, b: Array) -> Pair:
    a1, a2 = _halves(a)
    b1, b2 = _halves(b)
    product = a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def add_pairs(a: Pair, b: Pair) -> Pair:
    high, error = _two_sum(a[0], b[0])
    return high, error + a[1] + b[1]


def _total(high: Array, low: Array) -> Pair:
    """The sum along the first axis, halving it each round."""
    lost = low.sum(axis=0)
    while len(high) > 1:
        half = len(high) // 2
        summed, error = _two_sum(high[:half], high[half : 2 * half])
        high = np.concatenate([summed, high[2 * half :]])
        lost = lost + error.sum(axis=0)
    return _two_sum(high.sum(axis=0), lost)


def residual_products(X: Array, y: Array, mass: Array, coef: Array, centre: Array) -> Pair:
    """Σ mass·r·[x − centre, r], where r = y − x·coef. X includes any column of ones."""
    result = np.zeros(len(coef) + 1), np.zeros(len(coef) + 1)
    for rows in spans(len(y), max(64, 16_384 // len(coef))):
        terms = _two_product(np.column_stack([X[rows], y[rows]]).T, np.append(-coef, 1)[:, None])
        r, r_low = _total(*terms)
        weighted, weighted_low = _two_product(r, mass[rows])
        weighted_low += r_low * mass[rows]
        x, x_low = _two_sum(X[rows], -centre)
        x, x_low = np.column_stack([x, r]), np.column_stack([x_low, r_low])
        high, low = _two_product(x, weighted[:, None])
        low += x * weighted_low[:, None] + x_low * weighted[:, None]
        result = add_pairs(result, _total(high, low))
    return result
