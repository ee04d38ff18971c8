"""The step of a chain that draws the bounded coefficients.

Given σ, the node and the variances of the other sampled coefficients, those are integrated out, and
the bounded ones are a Gaussian in a box. One coefficient at a time would mix badly among correlated
columns. So the step also moves along directions in which that truncated Gaussian is uncorrelated.
They are learnt in the warm-up. Any fixed directions leave the posterior exact.

The chain's other kernel then sees a response from which the bounded columns have been taken.
"""

from collections.abc import Sequence

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.bounded import BoundedBlock
from bayeslin._engines.sampled.bounded_kernel import advance
from bayeslin._linalg.elimination import without_ridge
from bayeslin._linalg.truncation import Truncated, truncated
from bayeslin._stats.moments import upper

_LOOK_EVERY = 20  # steps, between two looks at the shape of the truncated Gaussian
_LEARNING = 180  # steps; every warm-up is longer
_MEMORY = 0.7  # the share of the earlier looks in the covariance that sets the directions


def truncated_at(block: BoundedBlock, rows: Array) -> Truncated:
    """For the density exp(−‖rows·[w, −1]‖²/2), within the bounds."""
    d = len(block.columns)
    triangle = upper(rows)[:d]
    root = np.linalg.inv(triangle[:, :d])
    return truncated(root @ triangle[:, d], root @ root.T, block.lower, block.upper)


class BoundedStep:
    def __init__(self, block: BoundedBlock, rng: np.random.Generator) -> None:
        self._block = block
        self._rng = rng
        self.draws: list[Array] = []
        self.free: list[Array] = []  # at each look, the means and sds with each one's bounds lifted

    def response(self, rest: Array, others: Array, sd: float) -> Array:
        """Make a draw, and return y less its part.

        `rest` is [bounded columns, y]. The columns of `others` have coefficients N(0, σ²).
        """
        block = self._block
        rows = np.vstack([without_ridge(others, rest)[0] / sd, block.prior_rows])
        if len(self.draws) % _LOOK_EVERY == 0:
            self._look(truncated_at(block, rows))
        advance(self._rng, rows, block.lower, block.upper, self._directions, self.w)
        self.draws.append(self.w.copy())
        return np.asarray(rest[:, -1] - rest[:, :-1] @ self.w)

    def _look(self, shape: Truncated) -> None:
        if len(self.draws) > _LEARNING:
            self.free.append(np.array([shape.free_means, shape.free_sds]))
            return
        if not self.draws:
            self.w = np.clip(shape.mean, self._block.lower, self._block.upper)
            self._covariance = shape.covariance
        self._covariance = _MEMORY * self._covariance + (1 - _MEMORY) * shape.covariance
        # The symmetric root keeps each direction near its own axis, and so parallel to most walls.
        sds = np.sqrt(self._covariance.diagonal())
        values, vectors = np.linalg.eigh(self._covariance / np.outer(sds, sds))
        root = vectors * np.sqrt(np.abs(values)) @ vectors.T
        self._directions = np.vstack([root * sds, np.diag(sds)])


def gathered(steps: Sequence[BoundedStep | None], draws: int) -> tuple[Array | None, Array | None]:
    """The chains' last draws end to end, and the average of their `free`."""
    if not (present := [step for step in steps if step]):
        return None, None
    looks = [look for step in present for look in step.free]
    return np.vstack([step.draws[-draws:] for step in present]), np.mean(looks, axis=0)
