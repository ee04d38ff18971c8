"""A heavy-tailed prior on an sd."""

import numpy as np

from bayeslin._base.values import Array
from bayeslin._priors.base import ScalePrior


class HalfCauchy(ScalePrior):
    """σ ~ |Cauchy(0, scale)|, in the response's units. For the noise, or for a group's sd.

    >>> rows = {"g": list("aaabbbccc"), "y": [4, 5, 6, 8, 9, 7, 1, 3, 2]}
    >>> fit = bl.fit("y ~ (1 | g)", rows, prior={"sd(Intercept | g)": bl.HalfCauchy(2)})
    >>> print(fit.group_table()["median"].round(1).to_dict())
    {'sd(Intercept | g)': 3.0}
    """

    _tail = 2.0

    def _log_density(self, sd: Array) -> Array:
        return np.asarray(np.log(2 / (np.pi * self.scale)) - np.log1p((sd / self.scale) ** 2))
