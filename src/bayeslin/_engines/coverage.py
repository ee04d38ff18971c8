"""When a customary interval must give way to one that rests on fewer approximations.

An interval that other programs give too is kept while it covers, so that answers can be compared.
"""

import numpy as np
from scipy import special

from bayeslin._base.values import Array
from bayeslin._linalg.student import t_cdf, t_quantile

LEVEL = 0.95  # at which intervals are judged
# Between these coverages one interval passes into the other, so that no answer jumps.
_ENOUGH, _TOO_LITTLE = 0.925, 0.91


def reach(df: Array) -> Array:
    """Half of a t's interval, in standard errors."""
    return t_quantile(df, (1 + LEVEL) / 2)


def df_of_reach(wanted: Array) -> Array:
    return np.asarray(special.stdtridf((1 + LEVEL) / 2, wanted))


def shortfall(coverage: Array) -> Array:
    """0 where the customary interval covers, rising to 1 where it fails."""
    return np.asarray(np.nan_to_num(np.clip((_ENOUGH - coverage) / (_ENOUGH - _TOO_LITTLE), 0, 1)))


def t_coverage(df: Array, better_df: Array, variance_ratio: Array | float = 1.0) -> Array:
    """Of a t's interval, if the truth is a t with other df, and this many times the variance."""
    return np.asarray(2 * t_cdf(better_df, reach(df) / np.sqrt(variance_ratio)) - 1)
