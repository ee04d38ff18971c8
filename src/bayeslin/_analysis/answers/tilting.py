"""The sums from which an average on the original scale is worked out.

With w a row's expected value, which is exp(r·x·θ) times a factor, the log of the average w moves
with θ as r times the average of x, weighted by w. So one pass over rows tilted by w is enough.
The slope of w is w·b, where b is that of log w. With s the slope of x, it moves as r·w·(s + b·x).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._analysis.answers.slopes import Slopes, offset_of
from bayeslin._base.values import Array
from bayeslin._data.batch import Batch
from bayeslin._design.blocks import Block, joint_column
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.logarithm import Logarithm
from bayeslin._engines.query import Query
from bayeslin._fit.queries import plain_query
from bayeslin._fit.recipe import Model
from bayeslin._fit.unexplained import Unexplained, log_means


@dataclass(frozen=True, eq=False)
class Tilt:
    model: Model[Any]
    design: FormulaDesign
    logarithm: Logarithm

    def _query(self, batch: Batch) -> tuple[Query, Array]:
        """Of rows of average weight, and their offsets. A slope's step may leave them undefined."""
        model, design = self.model, self.design
        groups = tuple(
            (joint_column(batch, g.requests()) if g.is_labelled else None, design.matrix(batch, g))
            for g in design.groupings
        )
        Z = design.spread.matrix(batch) if design.spread else None
        block = Block(batch.n, design.matrix(batch), Z=Z, groups=groups)
        is_sampled = model.recipe.noise.takes_sampling_weights
        noise = np.full(batch.n, 1 if is_sampled else 1 / model.stats._moments.mean_weight)
        query = plain_query(model.stats, model.priors, model.solved.coordinates, block)
        return replace(query, noise=noise), model.solved.coordinates.centre[-1] + offset_of(
            design, batch
        )

    def _logs(self, batch: Batch) -> Array:
        return log_means(self.model, self.logarithm.rate, *self._query(batch))[:, None]

    def weighted(self, batch: Batch, x: Array, slopes: Slopes | None, s: Array | None) -> Array:
        """w times: x, 1, and the variances of the noise and the fresh effects at each node.

        For a slope, s + b·x and b take the place of the first two.
        """
        query, offset = self._query(batch)
        w = np.exp(log_means(self.model, self.logarithm.rate, query, offset))
        left = Unexplained.of(self.model, query)
        b = np.ones((batch.n, 1))
        if slopes and s is not None:
            b = slopes.of(self._logs, batch)
            x = s + b * x
        return np.asarray(w[:, None] * np.hstack([x, b, left.noise, left.fresh]))
