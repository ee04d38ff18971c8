"""The plain fit that a sandwich corrects, and its rows in coordinates where XᵀX = I."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._engines.exact.solve import check_rows, solve_by_spectrum
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Draws, Query
from bayeslin._linalg.system import Coordinates
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments

_PIECE_VALUES, _LEAST_ROWS = 1 << 17, 1024  # such pieces stay in the cache


@dataclass(frozen=True, eq=False)
class Whitener:
    """Rows → [e u]: the residual over σ, and columns that are orthonormal over all the rows."""

    coordinates: Coordinates
    matrix: Array
    sd: float
    tables: Sequence[Array] = ()  # for each absorbed grouping, what each level adds
    level_weights: Sequence[Array] = ()  # and each level's total weight
    # From the levels of some rows, the variance over σ² of the sum of their fitted effects.
    level_variances: Callable[[Sequence[Array]], Array] | None = None
    n_within: int = 0  # so many of [e u], from the first, have had every level taken out

    def __call__(self, X: Array, y: Array, levels: Sequence[Array]) -> Array:
        white = np.empty((len(y), self.matrix.shape[1]))
        for span in spans(len(y), max(_PIECE_VALUES // white.shape[1], _LEAST_ROWS)):
            piece = np.matmul(self.coordinates.rows(X[span]), self.matrix, out=white[span])
            piece[:, 0] += y[span] - self.coordinates.centre[-1]
            for table, positions in zip(self.tables, levels, strict=True):
                piece += table.take(positions[span], axis=0)
        white[:, 0] /= self.sd or math.inf  # an exact fit leaves only rounding
        return white


@dataclass(frozen=True, eq=False)
class LeastSquares:
    joint: JointPosterior
    root: Array  # (k, estimated), with root·rootᵀ = (XᵀX)⁻¹
    sd: float  # √(residual squares / dof)
    dof: float
    # An average row's weight, if they are sampling weights, which say nothing of a row's noise.
    sampling_weight: float | None

    @staticmethod
    def of(moments: Moments, priors: PriorBlocks) -> LeastSquares:
        check_rows(moments, priors, None)
        joint = solve_by_spectrum(moments, priors, None)
        dof = joint.scales.dof
        sd = math.sqrt(joint.scales.spectrum.rss / dof)
        return LeastSquares(joint, joint.basis, sd, dof, moments.mean_weight)

    @property
    def mean_weight(self) -> float:
        return self.sampling_weight or 1.0

    @property
    def prior(self) -> Array | None:
        """The priors' precision in the whitened coordinates, where the posterior's is I."""
        return None

    @property
    def row_sd(self) -> float:
        """The noise of any row, if the weights are sampling weights, whose scale is arbitrary."""
        return self.sd / math.sqrt(self.mean_weight)

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    @property
    def contrasts(self) -> Array:
        """Each coefficient in the whitened coordinates, (k, estimated); NaN if it is dependent."""
        return self.joint.coordinates.loadings(self.root).T

    def whitened(self, query: Query) -> Array:
        """How each quantity moves with the errors of the whitened coefficients."""
        return query.times(self.root)

    def level_variances(self, query: Query) -> Array:
        """What the groups' levels add to each quantity's variance given θ, over σ²."""
        return np.zeros(len(query.x))

    def shared(self, query: Query) -> Array | float:
        """The covariance of different rows given θ, over σ²."""
        return 0.0

    def noise(self, query: Query) -> tuple[Array, Array | float, Array | float]:
        """Each row's squared noise scale over σ², its df, and its variance over that square."""
        assert query.noise is not None
        return query.noise / self.mean_weight, self.dof, 1.0

    def draw_given_theta(self, size: int, rng: np.random.Generator) -> Draws:
        """Of σ and any levels' effects, with θ held at its estimate."""
        draws = self.joint.draw(size, rng)
        return replace(draws, theta=np.broadcast_to(self.joint.theta, draws.theta.shape))

    def n_columns(self, nested: Sequence[int]) -> int:
        """With absorbed levels, except those of the groupings that are nested in the clusters."""
        return self.rank

    def finest(self, groupings: Sequence[int]) -> list[int]:
        """Of some absorbed groupings, those whose levels are no unions of another's."""
        return []

    def whitener(self, nested: Sequence[int] | None = None) -> Whitener:
        """Given the nested groupings, the levels of the others become further columns."""
        matrix = np.column_stack([-self.joint.theta, self.root])
        return Whitener(self.joint.coordinates, matrix, self.sd)
