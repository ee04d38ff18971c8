"""A triangular factor from cross-products, where that is accurate."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from bayeslin._base.values import Array
from bayeslin._stats.moments import compressed, gram_of

SMALL = 20_000  # values; below this QR costs next to nothing
# Cholesky's relative error is about 1e-16 over the least eigenvalue of the unit-scaled columns.
_LEAST_EIGENVALUE = 1e-5


class OutOfRange(ArithmeticError):
    """Some value is NaN, infinite, or too large or small to square. The caller knows which."""


def factor_of(rows: Array) -> Array:
    """A factor of the cross-products of rows that need no centring, at most square."""
    quick = (
        accurate_cholesky(gram_of(rows))
        if rows.size > SMALL and len(rows) > rows.shape[1]
        else None
    )
    return compressed(rows) if quick is None else quick


def accurate_cholesky(gram: Any) -> Array | None:
    """The factor of the cross-products, or None if it would not be accurate."""
    if not np.isfinite(gram).all():
        raise OutOfRange
    norms = np.sqrt(gram.diagonal())
    live = np.flatnonzero((norms > 0) | (gram[0] != 0))
    if not len(live):
        return np.zeros(gram.shape)
    inner = np.ix_(live, live) if len(live) < len(gram) else ...
    unit, failed = lapack.dpotrf(gram[inner] / np.outer(norms[live], norms[live]), clean=True)
    if failed:
        return None
    probe = np.cos(np.arange(len(live)) ** 2.0)
    for _ in range(3):  # inverse iteration
        probe = lapack.dpotrs(unit, probe / np.linalg.norm(probe))[0]
    if not np.linalg.norm(probe) * _LEAST_EIGENVALUE < 1:
        return None
    triangle = np.zeros(gram.shape)
    triangle[inner] = unit * norms[live]
    return triangle
