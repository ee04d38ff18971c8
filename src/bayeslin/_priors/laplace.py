"""The prior whose mode is the lasso."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._priors.base import StatedPrior


class Laplace(StatedPrior):
    """The density exp(−|w − mean|/scale), in the coefficients' own units, independent of σ.

    Its mode is the lasso with penalty σ²/scale. Each argument is one number, or one for each
    coefficient covered.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> bl.map_estimate(X, y, prior=bl.Laplace(scale=1), noise=1).coef.round(2).tolist()
    [1.13, 2.06, 0.0]
    """

    mean: ArrayLike = 0.0
    scale: ArrayLike | None = None

    _family = "laplace"

    def __post_init__(self) -> None:
        if self.scale is None:
            raise BayeslinError("Laplace needs scale=. To learn the scale, use BayesianLasso().")
        self._keep("mean")
        self._keep("scale", above_zero=True)

    def _bind(self, columns: Array) -> GaussianPrior:
        return GaussianPrior(
            columns, np.full(len(columns), self.mean), np.full(len(columns), self.scale)
        )

    def _reach(self, tail: float) -> tuple[float, float]:
        return math.sqrt(2), -math.log(2 * tail)

    def _log_density(self, bound: GaussianPrior, w: Array, noise_sd: Array) -> Array:
        each = -np.abs(bound.standard(w)) - math.log(2)
        return np.asarray(each.sum(axis=-1) - bound.log_determinant)
