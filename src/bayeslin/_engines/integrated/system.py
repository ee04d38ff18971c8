"""The coefficients at given scales, once the rows are whitened by the noise's covariance V."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayeslin._base.values import Array
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, upper

_BATCHED = 16  # columns; beyond this, a call for each node is quicker, as it knows of the zeros


@dataclass(frozen=True, eq=False)
class Given:
    """At each of J nodes: θ = theta + σ·root·ε; and the terms of the log density of the data."""

    theta: Array  # (J, k)
    root: Array  # (J, k, estimated)
    squares: Array  # the least penalised sum of squares
    freedom: Array  # (J, k): how far the data, and not a learnt prior, fix each coefficient
    penalty: Array  # (J, k): σ over the sd of each coefficient's learnt prior, or 0
    half_log_V: Array
    half_log_X: Array  # ½ log |XᵀV⁻¹X + the prior's precision|, less ½ log |that precision|


class ScaledSystem:
    def __init__(
        self, moments: Moments, priors: PriorBlocks, rows: System, absorbed: int = 0
    ) -> None:
        """`rows` decide which flat columns are dependent. Whitening cannot change that."""
        self.moments, self.priors = moments, priors
        # Each has a scale τ of its own. The smooths come first.
        self.learnt = priors.smooth(moments) + [part for _, part in priors.learnt(moments)]
        parts = [part.columns for part in (priors.gaussian, *self.learnt) if part is not None]
        flat = eliminate(rows, np.concatenate(parts) if parts else None)
        self.coordinates = flat.coordinates
        self.estimated = np.sort(np.concatenate([flat.kept, *parts]))
        self.dof = moments.degrees_of_freedom(len(flat.kept) + absorbed)
        self.is_exact = bool(np.linalg.norm(flat.rest[:, -1]) <= flat.tolerance()[-1])

    @np.errstate(all="ignore")  # far out in the tails, rounding gives NaN, which is no mass
    def solved(
        self, whitened: Array, half_log_V: Array, noise_sd: Array, shrinkage: Array
    ) -> Given:
        """Each has one entry for each node. `whitened` is a factor of [X y]ᵀV⁻¹[X y].

        σ matters only beside a prior in natural units. `shrinkage` has each learnt prior's τ.
        """
        J, k, used = len(whitened), self.priors.k, np.append(self.estimated, self.priors.k)
        rows = whitened if len(used) > k else whitened[:, :, used]
        penalty, half_log_X = np.zeros((J, k + 1)), np.zeros(J)
        if (stated := self.priors.gaussian) is not None:
            rows = np.hstack([stated.as_rows(k)[:, used] * noise_sd[:, None, None], rows])
            half_log_X += stated.log_determinant - len(stated.columns) * np.log(noise_sd)
        for prior, scale in zip(self.learnt, shrinkage.T, strict=True):
            penalty[:, prior.columns] = 1 / (scale[:, None] * prior.sd)
            half_log_X += prior.log_determinant + len(prior.columns) * np.log(scale)
        factor, root = _factored(rows, penalty[:, used]), np.zeros((J, k, len(used) - 1))
        pivots = factor.diagonal(axis1=1, axis2=2)
        is_lost = ~np.isfinite(pivots).all(axis=1) | ~pivots[:, :-1].all(axis=1)
        factor[is_lost] = np.eye(len(used))
        root[:, self.estimated] = _inverses(factor[:, :-1, :-1])
        theta = np.einsum("jab,jb->ja", root, factor[:, :-1, -1])
        freedom = (
            np.isin(np.arange(k), used) - np.einsum("jab,jab->ja", root, root) * penalty[:, :k] ** 2
        )
        half_log_X += np.log(pivots[:, :-1]).sum(axis=1)
        half_log_V = np.where(is_lost, np.nan, half_log_V)
        return Given(
            theta, root, pivots[:, -1] ** 2, freedom, penalty[:, :k], half_log_V, half_log_X
        )


def _factored(rows: Array, diagonals: Array) -> Array:
    """For each node, the triangle of these rows beneath this diagonal, with no negative pivot."""
    width = diagonals.shape[1]
    factor = diagonals[:, :, None] * np.eye(width)
    if width <= _BATCHED:
        factor = upper(np.hstack([rows, factor]))
    else:
        is_triangle = rows.shape[1] == width and not np.tril(rows[0], -1).any()
        for own, more in zip(factor, rows, strict=True):
            own[:] = lapack.dtpqrt(width * is_triangle, 16, own, more)[0]
    factor *= np.where(factor.diagonal(axis1=1, axis2=2) < 0, -1, 1)[:, :, None]
    return factor


def _inverses(triangles: Array) -> Array:
    if triangles.shape[1] <= _BATCHED:
        return np.linalg.inv(triangles)
    return np.array([lapack.dtrtri(triangle)[0] for triangle in triangles])
