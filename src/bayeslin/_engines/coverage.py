"""When a customary interval must give way to one that rests on fewer approximations.

An interval that other programs give too is kept while it covers, so that answers can be compared.
"""

import numpy as np

from bayeslin._base.values import Array
from bayeslin._linalg.student import t_cdf, t_quantile

UPPER_TAIL = 0.975  # intervals are judged at the level 95%
# Between these coverages one interval passes into the other, so that no answer jumps.
_ENOUGH, _TOO_LITTLE = 0.93, 0.91


@np.errstate(all="ignore")
def shortfall(variance: Array, df: Array, better_variance: Array, better_df: Array) -> Array:
    """0 where the customary interval covers under the better law, rising to 1 where it fails."""
    reach = t_quantile(df, UPPER_TAIL) * np.sqrt(variance / better_variance)
    coverage = 2 * t_cdf(better_df, reach) - 1
    return np.asarray(np.nan_to_num(np.clip((_ENOUGH - coverage) / (_ENOUGH - _TOO_LITTLE), 0, 1)))
