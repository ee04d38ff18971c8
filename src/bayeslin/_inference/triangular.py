"""The closed forms, straight from one Cholesky factor: the quick way after a one-row update.

It covers known σ with `Flat` or `Normal` priors, and `Flat` with p(σ) ∝ 1/σ, and only while the
columns are well conditioned. Everything else, and every refusal, is left to the general route.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import lapack

from bayeslin._base.values import EPS, Array
from bayeslin._inference.law import Draws, Query
from bayeslin._inference.mixture import Mixture
from bayeslin._inference.plan import Plan
from bayeslin._inference.scales import Noise
from bayeslin._inference.system import Coordinates
from bayeslin._stats.moments import Moments, column_squares

_LEAST_PIVOT = 1e-5  # of a column's squares, left once the columns before it are taken out
_MOST_COLUMNS = 300
_ONE = np.ones(1)


class Triangular:
    """θ = U⁻¹(z + σε), where [U z] is the top of the factor of the data's and the prior's rows."""

    size = 1

    def __init__(self, coordinates: Coordinates, factor: Array, sd: float, df: float) -> None:
        self.coordinates, self._sd, self._df = coordinates, sd, df
        self._inverse = lapack.dtrtri(factor[:-1, :-1])[0]
        self.theta: Array = self._inverse @ factor[:-1, -1]

    @staticmethod
    def of(moments: Moments, plan: Plan, noise: Noise) -> Triangular | None:
        k, is_known, prior = plan.k, isinstance(noise, float), plan.gaussian
        df = math.inf if is_known else moments.n - k
        is_closed = plan.is_gaussian if is_known else noise is None and not plan.groups
        if not is_closed or df < 3 or k > _MOST_COLUMNS:
            return None
        root, is_centred = math.sqrt(moments.weight), plan.has_flat_intercept
        rows = np.zeros((len(moments.factor) + 1, k + 1))
        first = int(plan.intercept)
        rows[0, 0], rows[1:, first:] = root, moments.factor
        rows[0, first:] = root * (moments.offset if is_centred else moments.origin)
        gram = rows.T @ rows
        if prior is not None and isinstance(noise, float):
            gram += plan.gaussian_gram * noise**2
        floor = gram.diagonal() * _LEAST_PIVOT
        if is_centred:  # a column may have been forgotten down to its rounding
            floor[1:] += (moments.origin * (100 * EPS * root)) ** 2
        if is_known:
            gram[k, k], floor[k] = 2 * gram[k, k] + 1, 0  # the residual is not needed, and may be 0
        factor, failed = lapack.dpotrf(gram, overwrite_a=True)
        if failed or (factor.diagonal() ** 2 <= floor).any():
            return None
        coordinates = Coordinates(
            plan.intercept, moments.origin if is_centred else 0 * moments.origin
        )
        sd = noise if isinstance(noise, float) else factor[k, k] / math.sqrt(df)
        return Triangular(coordinates, factor, sd, df)

    def _squares(self, query: Query) -> Array:
        squares = column_squares(query.times(self._inverse).T)
        return self._sd**2 * (squares if query.noise is None else squares + query.noise)

    def variance(self, query: Query) -> Array:
        return self._squares(query) / (1 - 2 / self._df)

    def marginals(self, query: Query) -> Mixture:
        squares = self._squares(query)[:, None]
        return Mixture(_ONE, query.times(self.theta), 0 * squares, squares, self._df)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        df = self._df
        if df < math.inf:
            sd = self._sd * np.sqrt(df / rng.chisquare(df, size))
        else:
            sd = _ONE.repeat(size) * self._sd
        errors = rng.standard_normal((size, len(self.theta))) * sd[:, None]
        return Draws(self.theta + errors @ self._inverse.T, sd)
