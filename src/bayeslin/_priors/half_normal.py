"""A light-tailed prior on an sd."""

import numpy as np

from bayeslin._base.values import Array
from bayeslin._priors.base import ScalePrior


class HalfNormal(ScalePrior):
    """σ ~ |N(0, scale²)|, in the response's units. For the noise, or for a group's sd.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> round(bl.fit("y ~ x", rows, noise=bl.HalfNormal(0.5)).noise_sd, 2)
    0.29
    """

    _tail = np.inf

    def _log_density(self, sd: Array) -> Array:
        result: Array = 0.5 * np.log(2 / np.pi) - np.log(self.scale) - 0.5 * (sd / self.scale) ** 2
        return result
