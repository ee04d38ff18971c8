"""The standard Student-t law. Infinite `df` is the normal law."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from bayeslin._base.values import Array

_TABLE_REACH = 32
_TABLE_STEPS = 256  # to the unit: a cubic from the nearest entry is then good to 1e-12
_WORTH_A_TABLE = 20_000
Df = float | Array


def _is_normal(df: Df) -> bool:
    return np.ndim(df) == 0 and bool(df == np.inf)


def t_cdf(df: Df, z: Array) -> Array:
    return np.asarray(special.ndtr(z) if _is_normal(df) else special.stdtr(df, z))


def t_quantile(df: Df, q: float | Array) -> Array:
    return np.asarray(special.ndtri(q) if _is_normal(df) else special.stdtrit(df, q))


def matching_t(quantile: Callable[[float], Array]) -> tuple[Array, Array, Array]:
    """The centre, scale and df of the t whose central 50% and 95% are as wide as these laws'."""
    inner, outer = ((quantile(q) - quantile(1 - q)) / 2 for q in (0.75, 0.975))
    grid = np.linspace(1e-9, 1, 1001)  # of 1/df
    ratios = t_quantile(1 / grid, 0.975) / t_quantile(1 / grid, 0.75)
    df = 1 / np.interp(outer / inner, ratios, grid)
    return quantile(0.5), outer / t_quantile(df, 0.975), np.where(df > 1e6, np.inf, df)


def mean_scale(df: float) -> float:
    """E √(df/χ²): the mean of σ over its estimate."""
    return 1.0 if df == math.inf else math.sqrt(df / 2) / float(special.poch((df - 1) / 2, 0.5))


def t_logpdf(df: Df, z: Array) -> Array:
    if _is_normal(df):
        return np.asarray(-0.5 * (z * z + math.log(2 * math.pi)))
    constant = np.log(special.poch(df / 2, 0.5)) - 0.5 * np.log(np.pi * df)
    return np.asarray(constant - (df + 1) / 2 * np.log1p(z * z / df))


def t_cdf_and_slopes(df: Df, z: Array) -> tuple[Array, Array, Array]:
    """The cdf and its first two derivatives. Many values go by a table, which is far quicker."""
    if z.size < _WORTH_A_TABLE or isinstance(df, np.ndarray) or _is_normal(df):
        return _cdf_and_slopes(df, z)
    nearest = np.rint(np.clip(z, -_TABLE_REACH, _TABLE_REACH) * _TABLE_STEPS)
    index, h = nearest.astype(np.intp) + _TABLE_REACH * _TABLE_STEPS, z - nearest / _TABLE_STEPS
    cdf, first, second, third = (column.take(index, mode="clip") for column in _table(df))
    third *= h
    cdf += h * (first + h * (second / 2 + third / 6))
    first += h * (second + third / 2)
    second += third
    if (outside := ~(np.abs(z) < _TABLE_REACH)).any():
        cdf[outside], first[outside], second[outside] = _cdf_and_slopes(df, z[outside])
    return cdf, first, second


def _cdf_and_slopes(df: Df, z: Array) -> tuple[Array, Array, Array]:
    density = np.exp(t_logpdf(df, z))
    return t_cdf(df, z), density, -density * z * (1 + 1 / df) / (1 + z * z / df)


@lru_cache(maxsize=4)
def _table(df: float) -> tuple[Array, ...]:
    z = np.arange(-_TABLE_REACH * _TABLE_STEPS, _TABLE_REACH * _TABLE_STEPS + 1) / _TABLE_STEPS
    cdf, first, second = _cdf_and_slopes(df, z)
    third = first * (1 + 1 / df) * (z * z * (1 + 2 / df) - 1) / (1 + z * z / df) ** 2
    return cdf, first, second, third


def log_half_cauchy(log_scale: Array) -> Array:
    """A half-Cauchy(0, 1) scale's log density, as one of its logarithm."""
    return np.asarray(-np.log(np.pi * np.cosh(log_scale)))
