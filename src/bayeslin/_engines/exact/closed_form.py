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

from bayeslin._base.values import Array
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Draws, LeaveOut, Query
from bayeslin._linalg.elimination import safe_inverse
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import mean_scale
from bayeslin._linalg.system import Coordinates, System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.moments import Moments, column_squares, stacked

_ALWAYS_SQUARE = 200  # up to this many coefficients, a k × k factor costs nothing
_WELL_CONDITIONED = 1e3  # errors grow as its square
_ONE = np.ones(1)


@dataclass(eq=False)
class ClosedForm(JointPosterior):
    """θ = theta + σ·basis·ε, where σ is `sd` times √(df/χ²)."""

    coordinates: Coordinates
    theta: Array
    basis: Array
    sd: float
    df: float
    in_general: Callable[[], JointPosterior]  # for the questions that are seldom asked

    size = 1

    @staticmethod
    def of(
        system: System,
        moments: Moments,
        priors: PriorBlocks,
        noise: NoiseSd,
        in_general: Callable[[], JointPosterior],
    ) -> ClosedForm | None:
        matrix, k, is_known = system.matrix, priors.k, isinstance(noise, float)
        if isinstance(noise, float) and priors.families == {"normal"}:
            if k > max(_ALWAYS_SQUARE, 2 * len(matrix)):
                return None
            matrix = stacked(priors.gaussian_rows * noise, matrix)
        elif (
            priors.blocks
            or not (is_known or noise is None)
            or min(len(matrix), moments.rows, moments.n - 2) <= k
        ):
            return None
        checked = matrix[:k, :k] if is_known else matrix  # an unknown σ needs a residual too
        floor = np.sqrt(column_squares(checked)) / _WELL_CONDITIONED
        if (inverse := safe_inverse(checked, floor + system.tolerance[: len(floor)])) is None:
            return None
        inverse, df = inverse[:k, :k], math.inf if is_known else moments.n - k
        sd = noise if isinstance(noise, float) else abs(float(matrix[k, k])) / math.sqrt(df)
        # With the signs of a Cholesky factor, a seed gives the same draws however rows arrived.
        basis = inverse * np.sign(inverse.diagonal())
        return ClosedForm(system.coordinates, inverse @ matrix[:k, k], basis, sd, df, in_general)

    @cached_property
    def _general(self) -> JointPosterior:
        return self.in_general()

    @property
    def noise_sd(self) -> float:
        return self.sd * mean_scale(self.df)

    @property
    def log_evidence(self) -> float | None:
        return self._general.log_evidence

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
        sd = self.sd * (
            np.sqrt(df / rng.chisquare(df, size)) if df < math.inf else _ONE.repeat(size)
        )
        errors = rng.standard_normal((size, len(self.theta))) * sd[:, None]
        return Draws(self.theta + errors @ self.basis.T, sd)
