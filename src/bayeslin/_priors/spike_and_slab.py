"""A prior that asks which columns matter."""

import math
from dataclasses import replace

from bayeslin._base.values import Array, positive
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._priors.base import LearntPrior


class SpikeAndSlab(LearntPrior):
    """Each slope is exactly zero or is not, and `fit.inclusion` says how probably not.

    On its d columns of unit sd, wⱼ is 0 with probability 1 − π, and otherwise N(0, σ²τ²), with
    π ~ Beta(1, d/expected − 1) and τ ~ half-Cauchy(0, 1).

    Args:
        expected: How many of the slopes you expect not to be zero. Default: min(5, d/2).

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 6))
    >>> y = 3 * X[:, 0] + 2 * X[:, 4] + rng.normal(size=100)
    >>> fit = bl.fit(X, y, prior=bl.SpikeAndSlab())
    >>> fit.inclusion[1:].round()
    array([1., 0., 0., 0., 1., 0.])
    """

    expected: float | None = None

    _family = "spike"

    def __post_init__(self) -> None:
        if self.expected is not None:
            object.__setattr__(self, "expected", positive(self.expected, "SpikeAndSlab's expected"))

    def _bind(self, columns: Array, scales: Array, d: int, n: float) -> GaussianPrior:
        """The slab, which has no 1/d."""
        unit = super()._bind(columns, scales, d, n)
        return replace(unit, root=unit.root * math.sqrt(d))
