"""A light-tailed prior on an sd."""

import numpy as np

from bayeslin._base.values import Array
from bayeslin._priors.base import ScalePrior


class HalfNormal(ScalePrior):
    """σ ~ |N(0, scale²)|, in the response's units."""

    _tail = np.inf

    def _log_density(self, sd: Array) -> Array:
        result: Array = 0.5 * np.log(2 / np.pi) - np.log(self.scale) - 0.5 * (sd / self.scale) ** 2
        return result
