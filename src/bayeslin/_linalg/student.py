"""The standard Student-t law. Infinite `df` is the normal law."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from bayeslin._base.values import Array

Df = float | Array

_LEAST_CDF = 1e-290
_MANY_DF = 1e5


def _is_normal(df: Df) -> bool:
    return np.ndim(df) == 0 and bool(df == np.inf)


def t_cdf(df: Df, z: Array) -> Array:
    if _is_normal(df):
        return np.asarray(special.ndtr(z))
    if np.ndim(df) or not df > _MANY_DF:
        return np.asarray(special.stdtr(df, z))
    # Wallace's (1959) transformation, which is far quicker, and here errs by under 1e-10 of z.
    with np.errstate(over="ignore"):
        size = np.sqrt(df * np.log1p(z * z / df)) * (1 - 1 / (4 * df))
    return np.asarray(special.ndtr(np.copysign(size, z)))


def t_log_cdf(df: Df, z: Array) -> Array:
    if _is_normal(df):
        return np.asarray(special.log_ndtr(z))
    cdf = special.stdtr(df, z)
    with np.errstate(all="ignore"):
        if (cdf > _LEAST_CDF).all():
            return np.asarray(np.log(cdf))
        # Where that underflows, the tail is the density over the slope of its logarithm.
        far = t_logpdf(df, z) - np.log(-z * (1 + 1 / df) / (1 + z * z / df))
        return np.asarray(np.where(cdf > _LEAST_CDF, np.log(cdf), far))


def t_quantile(df: Df, q: float | Array) -> Array:
    return np.asarray(special.ndtri(q) if _is_normal(df) else special.stdtrit(df, q))


def matching_t(
    quantile: Callable[[float], Array], df: Array | None = None
) -> tuple[Array, Array, Array]:
    """The centre, scale and df of the t whose central 95% is as wide as these laws'.

    Unless the df are given, its central 50% is too.
    """
    outer = (quantile(0.975) - quantile(0.025)) / 2
    if df is None:
        inner = (quantile(0.75) - quantile(0.25)) / 2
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
    """The cdf and its first two derivatives."""
    density = np.exp(t_logpdf(df, z))
    return t_cdf(df, z), density, -density * z * (1 + 1 / df) / (1 + z * z / df)


def log_half_cauchy(log_scale: Array) -> Array:
    """A half-Cauchy(0, 1) scale's log density, as one of its logarithm."""
    return np.asarray(-np.log(np.pi * np.cosh(log_scale)))
