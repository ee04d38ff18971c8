"""What every part of the noise says about the scales that it learns."""

import numpy as np

from bayeslin._base.values import Array


class Part:
    """Its scales range over all the real numbers. `points` has a row of them for each node.

    The defaults are those of a part that learns nothing.
    """

    @property
    def start(self) -> Array:
        """Where the search for the scales begins."""
        return np.zeros(0)

    def log_prior(self, points: Array) -> Array:
        """As a density of the scales themselves."""
        return np.zeros(len(points))

    def named(self, points: Array) -> dict[str, Array]:
        """The parameters that `noise_table` shows."""
        return {}
