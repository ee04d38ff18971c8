"""The lasso's prior, with a learnt penalty."""

import math
from dataclasses import replace

from bayeslin._base.values import Array, positive
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._priors.base import LearntPrior


class BayesianLasso(LearntPrior):
    """Park and Casella's prior: on columns of unit length, wⱼ ~ Laplace(0, σ/ℓ), ℓ² ~ Gamma.

    Args:
        shape: The Gamma's shape.
        rate: The Gamma's rate. Default: the number of rows over 100, so that the prior on effects
            does not tighten as rows arrive.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 6))
    >>> y = 3 * X[:, 0] + 2 * X[:, 4] + rng.normal(size=100)
    >>> fit = bl.fit(X, y, prior=bl.BayesianLasso())
    >>> abs(fit.coef[1:]).round()
    array([3., 0., 0., 0., 2., 0.])
    """

    shape: float = 1.0
    rate: float | None = None

    _family = "lasso"

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", positive(self.shape, "BayesianLasso's shape"))
        if self.rate is not None:
            object.__setattr__(self, "rate", positive(self.rate, "BayesianLasso's rate"))

    def _bind(self, columns: Array, scales: Array, d: int, n: float) -> GaussianPrior:
        """Columns of unit length, and no 1/d."""
        unit = super()._bind(columns, scales, d, n)
        return replace(unit, root=unit.root * math.sqrt(d / n))
