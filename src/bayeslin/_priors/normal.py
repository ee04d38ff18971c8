"""A Gaussian prior that the user states."""

from dataclasses import field

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.values import Array
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._priors.base import StatedPrior
from bayeslin._priors.bounds import Boundable


class Normal(StatedPrior, Boundable):
    """A Gaussian prior in the coefficients' own units, independent of σ.

    Args:
        mean: One number, or one for each coefficient covered.
        sd: One number, or one for each coefficient covered.
        cov: Their covariance matrix, in place of `sd`.
        lower, upper: Bounds, at which it is cut off, as for `Flat`.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> bl.fit("y ~ x", rows, prior={"x": bl.Normal(1.5, sd=0.2)}, noise=1).coef.round(2)
    array([2.07, 1.7 ])
    """

    mean: ArrayLike = 0.0
    sd: ArrayLike | None = None
    cov: ArrayLike | None = None
    lower: ArrayLike | None = field(default=None, kw_only=True)
    upper: ArrayLike | None = field(default=None, kw_only=True)

    _family = "normal"

    def __post_init__(self) -> None:
        if (self.sd is None) == (self.cov is None):
            raise BayeslinError("Normal needs either sd= or cov=, and not both.")
        self._keep("mean")
        if self.cov is None:
            self._keep("sd", above_zero=True)
        else:
            self._keep("cov", ndim=2)
            self._cholesky()
        self._keep_bounds()

    def _check(self, n: int, noun: str, has_intercept: bool) -> None:
        if self.cov is not None and not np.ndim(self.cov) and n > 1:
            raise BayeslinError(f"The prior's cov has length 1, but it covers {counted(n, noun)}.")
        super()._check(n, noun, has_intercept)

    def _bind(self, columns: Array) -> GaussianPrior:
        root = np.full(len(columns), self.sd) if self.cov is None else self._cholesky()
        return GaussianPrior(columns, np.full(len(columns), self.mean), root)

    def _log_density(self, bound: GaussianPrior, w: Array, noise_sd: Array) -> Array:
        each = -(bound.standard(w) ** 2 + np.log(2 * np.pi)) / 2
        return np.asarray(each.sum(axis=-1) - bound.log_determinant)

    def _log_mass(self, bound: GaussianPrior) -> float:
        """Of what its bounds leave of it."""
        from bayeslin._linalg.truncation import truncated  # which needs Numba

        root = bound.times_root(np.eye(len(bound.columns)))
        lower, upper = (np.full(len(root), side) for side in self._ends)
        return truncated(bound.mean, root @ root.T, lower, upper).log_mass

    def _cholesky(self) -> Array:
        cov = np.atleast_2d(np.asarray(self.cov, float))
        try:
            root = np.linalg.cholesky(cov)
            sd = np.sqrt(cov.diagonal())
            if np.all(np.abs(cov - cov.T) <= 1e-8 * np.outer(sd, sd)):
                return root
        except np.linalg.LinAlgError:
            pass
        raise BayeslinError("Normal's cov must be a square, symmetric, positive definite matrix.")
