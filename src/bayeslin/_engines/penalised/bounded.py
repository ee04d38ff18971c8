"""The mode within bounds: least squares, beside any `Normal` and `Laplace` priors.

By active sets (Stark and Parker 1995). Some coefficients are held at a bound and the others are
solved for, until none of those breaks a bound and no held one would gain by leaving its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.bounded import BoundedBlock
from bayeslin._engines.penalised.lasso import Lasso
from bayeslin._linalg.elimination import Elimination
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._stats.moments import column_squares, upper

_ROUNDING = 1e-11  # of the response's length; a smaller product with a unit column is no gain
_ROUNDS_PER_COLUMN = 30


@dataclass(frozen=True, eq=False)
class _Objective:
    """½‖z − Xw − Av‖² + σ²‖v‖₁, where w has the bounds and v the Laplace priors."""

    X: Array
    A: Array
    z: Array
    noise_sd: float

    def least(self, w: Array, is_held: Array) -> tuple[Array, Array]:
        """The best w that keeps its held values, whatever the bounds; and its v."""
        free = np.count_nonzero(~is_held)
        response = self.z - self.X[:, is_held] @ w[is_held]
        triangle = upper(np.column_stack([self.X[:, ~is_held], self.A, response]))
        top, rest = triangle[:free], triangle[free:, free:]
        v = np.zeros(self.A.shape[1])
        if len(v) and len(rest):
            lengths = np.sqrt(column_squares(rest[:, :-1]))
            lasso = Lasso(rest[:, :-1], rest[:, -1], lengths, np.ones(len(v)))
            v = lasso.path(np.array([self.noise_sd**2]))[0]
        best = w.copy()
        if free:
            best[~is_held] = solve_triangular(top[:, :free], top[:, free:] @ np.append(-v, 1))
        return best, v

    def gains(self, w: Array, v: Array) -> Array:
        """How steeply it falls as each of w rises, for columns of unit length."""
        residual = self.z - self.X @ w - self.A @ v
        return np.asarray(residual @ self.X / np.sqrt(column_squares(self.X)))


def bounded_mode(
    flat: Elimination, block: BoundedBlock, laplace: GaussianPrior, noise_sd: float
) -> Array:
    """The coefficients of `flat.rest`, whose columns are `laplace`'s and then the block's."""
    p = len(laplace.columns)
    prior_rows = np.pad(block.prior_rows * noise_sd, [(0, 0), (p, 0)])
    rows = np.vstack([flat.rest, prior_rows])
    z = rows[:, -1] - rows[:, :p] @ laplace.mean
    objective = _Objective(rows[:, p:-1], rows[:, :p] * laplace.root, z, noise_sd)
    w, v = _by_active_sets(objective, block.lower, block.upper)
    return np.append(laplace.mean + laplace.root * v, w)


def _by_active_sets(objective: _Objective, lower: Array, upper: Array) -> tuple[Array, Array]:
    is_held = np.zeros(len(lower), bool)
    w = np.clip(objective.least(np.zeros(len(lower)), is_held)[0], lower, upper)
    is_held = (w == lower) | (w == upper)
    for _ in range(_ROUNDS_PER_COLUMN * len(w)):
        best, v = objective.least(w, is_held)
        allowed = np.clip(best, lower, upper)
        if len(beyond := np.flatnonzero(allowed != best)):  # go only as far as the first bound
            shares = (allowed - w)[beyond] / (best - w)[beyond]
            first = beyond[np.argmin(shares)]
            w = np.clip(w + shares.min() * (best - w), lower, upper)
            w[first] = allowed[first]
            is_held[first] = True
            continue
        w = best
        inward = objective.gains(w, v) * np.where(w == lower, 1, -1) * is_held
        size = np.linalg.norm(objective.z) + np.linalg.norm(objective.X @ w)
        if inward.max() <= _ROUNDING * size:
            return w, v
        is_held[np.argmax(inward)] = False
    raise BayeslinError(
        "The bounded estimate did not settle, as its columns are nearly dependent. Remove one of "
        "them, or give them a Normal prior with the same bounds."
    )
