"""A penalty on some columns of any model, whose scales are held at one node."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.integrated.reduced import reduced_at
from bayeslin._engines.penalised.problem import Penalised
from bayeslin._engines.sources.base import Whitened
from bayeslin._linalg.elimination import Elimination
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._linalg.system import Coordinates
from bayeslin._stats.moments import column_squares, compressed


@dataclass(frozen=True, eq=False)
class ReducedPenalised(Penalised):
    """Its `moments` are the reduced system's. Its slopes are measured from the penalty's mean."""

    joint: NodePosterior
    penalty: GaussianPrior  # a slope is divided by its root before it is penalised
    flat: Elimination

    @staticmethod
    def of(
        joint: NodePosterior,
        penalty: GaussianPrior,
        l1_ratio: float,
        whitened: Whitened | None = None,
    ) -> ReducedPenalised:
        flat = reduced_at(joint, 0, penalty.columns, whitened)
        rest = flat.rest * (np.sqrt(column_squares(flat.rest)) > flat.tolerance())
        rest[:, -1] -= rest[:, :-1] @ penalty.mean
        zeros = np.zeros(rest.shape[1])
        moments = replace(
            joint.system.moments, origin=zeros, offset=zeros, factor=compressed(rest), fading=None
        )
        return ReducedPenalised(moments, False, False, l1_ratio, joint, penalty, flat)

    @cached_property
    def scales(self) -> Array:
        return np.asarray(1 / self.penalty.root)

    @property
    def coordinates(self) -> Coordinates:
        return self.joint.coordinates

    def theta(self, slopes: Array) -> Array:
        return self.flat.theta(self.penalty.columns, self.penalty.mean + slopes)

    def squares(self, slopes: Array) -> Array:
        """For each row of slopes, the whitened sum of squares that the rest of the model leaves."""
        return column_squares(self.moments.times(np.vstack([slopes.T, np.full(len(slopes), -1.0)])))
