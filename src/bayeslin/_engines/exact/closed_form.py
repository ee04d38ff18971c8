"""The shortcut where the posterior is one Student-t, straight from a triangular factor.

With σ known, a Gaussian prior is just more rows. That, and flat priors, are covered while the
columns are well conditioned. Everything else, and every refusal, is left to the general way.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from scipy.linalg import blas, lapack

from bayeslin._base.values import EPS, Array
from bayeslin._engines.exact.posterior import ExactPosterior
from bayeslin._engines.joint import JointPosterior, Solved
from bayeslin._engines.query import Draws, LeaveOut, Query
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import mean_scale
from bayeslin._linalg.system import Coordinates, system_rows
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.moments import Moments, column_squares, stacked

_ALWAYS_SQUARE = 200  # up to this many coefficients, a k × k factor costs nothing
_MOST_INFLATION = 1e6  # of the variances, summed over the columns; errors grow with it
_ROUNDING = (100 * EPS) ** 2 * _MOST_INFLATION


@dataclass(eq=False)
class ClosedForm(JointPosterior):
    """θ = theta + σ·basis·ε, where σ is `sd` times √(df/χ²)."""

    coordinates: Coordinates
    theta: Array
    basis: Array
    sd: float
    df: float
    in_general: Callable[[], ExactPosterior] | None  # for the questions that are seldom asked

    size = 1

    @staticmethod
    def of(
        moments: Moments,
        priors: PriorBlocks,
        noise: NoiseSd,
        in_general: Callable[[], ExactPosterior],
    ) -> ClosedForm | None:
        k = priors.k
        is_known = isinstance(noise, float)
        is_centred = priors.has_flat_intercept
        dof = moments.degrees_of_freedom(k)
        if priors.blocks:
            is_covered = is_known and priors.families == {"normal"}
            is_covered &= k <= max(_ALWAYS_SQUARE, 2 * len(moments.factor))
        else:
            is_tall = min(len(moments.factor) + priors.intercept, moments.rows) > k and dof > 2
            is_covered = is_tall and (is_known or noise is None)
        if not is_covered:
            return None
        matrix = system_rows(moments, priors.intercept, is_centred)
        failed = 0
        if priors.blocks and isinstance(noise, float):
            gram = blas.dsyrk(1.0, matrix, noise**2, priors.gaussian_gram, trans=1)
            gram[k, k] = 2 * gram[k, k] + 1  # the residual is not needed, and may be 0
            squares = gram.diagonal().copy()
            matrix, failed = lapack.dpotrf(gram, overwrite_a=True)
        else:
            squares = column_squares(matrix)
            matrix = matrix if priors.intercept else stacked(matrix[1:], matrix[:1])
        if is_centred:  # a column may be no more than the rounding of its values
            squares[1:] += moments.origin**2 * (_ROUNDING * moments.weight)
        checked = k if is_known else k + 1  # an unknown σ needs a residual too
        inverse, is_singular = lapack.dtrtri(matrix[:checked, :checked])
        inflation = blas.ddot(squares[:checked], column_squares(inverse.T))
        if failed or is_singular or not inflation < _MOST_INFLATION:
            return None
        inverse = inverse[:k, :k]
        df = math.inf if is_known else dof
        sd = noise if isinstance(noise, float) else abs(float(matrix[k, k])) / math.sqrt(df)
        # With the signs of a Cholesky factor, a seed gives the same draws however rows arrived.
        basis = inverse if priors.blocks else inverse * np.sign(inverse.diagonal())
        coordinates = Coordinates(priors.intercept, moments.origin * is_centred)
        return ClosedForm(coordinates, inverse @ matrix[:k, k], basis, sd, df, in_general)

    @staticmethod
    def certain(solved: Solved, sd: float) -> ClosedForm:
        """All the mass on one estimate, so that its predictive law is the plug-in one."""
        no_basis = np.zeros((len(solved.theta), 0))
        return ClosedForm(solved.coordinates, solved.theta, no_basis, sd, math.inf, None)

    @cached_property
    def _general(self) -> ExactPosterior:
        assert self.in_general is not None
        return self.in_general()

    @property
    def noise_sd(self) -> float:
        return self.sd * mean_scale(self.df)

    @property
    def log_evidence(self) -> float | None:
        return self._general.log_evidence

    @property
    def log_integral(self) -> float:
        return self._general.log_integral

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        return self._general.leave_one_out(moments, priors)

    def _squares(self, query: Query) -> Array:
        squares = column_squares(query.times(self.basis).T)
        return self.sd**2 * (squares if query.noise is None else squares + query.noise)

    def variance(self, query: Query) -> Array:
        return self._squares(query) / (1 - 2 / self.df)

    def covariance_root(self, x: Array) -> Array:
        return cast(Array, x @ self.basis * (self.sd / math.sqrt(1 - 2 / self.df)))

    def marginals(self, query: Query) -> Mixture:
        return Mixture.single(query.times(self.theta), self._squares(query), self.df)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        df = self.df
        sd = (
            self.sd * np.sqrt(df / rng.chisquare(df, size))
            if df < math.inf
            else np.full(size, self.sd)
        )
        errors = rng.standard_normal((size, self.basis.shape[1])) * sd[:, None]
        return Draws(self.theta + errors @ self.basis.T, sd)
