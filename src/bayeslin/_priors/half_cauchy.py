"""A heavy-tailed prior on an sd."""

import numpy as np

from bayeslin._base.values import Array
from bayeslin._priors.base import ScalePrior


class HalfCauchy(ScalePrior):
    """σ ~ |Cauchy(0, scale)|, in the response's units."""

    _tail = 2.0

    def _log_density(self, sd: Array) -> Array:
        return np.asarray(np.log(2 / (np.pi * self.scale)) - np.log1p((sd / self.scale) ** 2))
