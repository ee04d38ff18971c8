"""How wide each of several intervals must be for all of them to hold at once.

Let the quantities be a multivariate t, with correlations LLᵀ of rank d. A draw is r·Lu, where u is
uniform on the sphere and r²/d has the F law. So all lie within ±c if r²/d < c²/(d·max(Lu)²). That
chance is averaged over fixed Sobol directions. For the pairs of a balanced design it is Tukey's.
"""

import math

import numpy as np
from scipy import optimize, special
from scipy.stats import qmc

from bayeslin._base.values import Array
from bayeslin._linalg.student import t_cdf, t_quantile

_MOST_DIRECTIONS, _MOST_VALUES = 1 << 16, 1 << 23
_ROUNDING = 1e-9  # of the greatest eigenvalue
_NORMAL_DF = 1e9


def independent_level(level: float, m: int) -> float:
    """Šidák's level for each of m intervals. Under any correlations it errs wide."""
    return float(level ** (1 / m))


def level_of_each(correlations: Array, df: float, level: float) -> float:
    """The level that each interval needs, for all to hold with probability `level`."""
    m = len(correlations)
    df = min(df, _NORMAL_DF)
    values, vectors = np.linalg.eigh(correlations)
    is_kept = values > _ROUNDING * values[-1]
    root = vectors[:, is_kept] * np.sqrt(values[is_kept])
    if (rank := root.shape[1]) == 1:
        return level
    exponent = int(math.log2(min(_MOST_DIRECTIONS, _MOST_VALUES / m)))
    points = qmc.Sobol(rank, seed=0).random_base2(exponent)
    normals = special.ndtri(np.clip(points, 1e-12, 1 - 1e-12))
    reaches = np.abs(normals @ root.T).max(axis=1) / np.linalg.norm(normals, axis=1)

    def excess(c: float) -> float:
        return float(special.fdtr(rank, df, (c / reaches) ** 2 / rank).mean()) - level

    alone = float(t_quantile(df, (1 + level) / 2))
    bonferroni = float(t_quantile(df, 1 - (1 - level) / 2 / m))
    c = optimize.brentq(excess, alone / 2, 2 * bonferroni, rtol=1e-6)
    return float(2 * t_cdf(df, np.asarray(max(c, alone))) - 1)
