"""The coefficients at given scales, once the rows are whitened by the noise's covariance V."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from bayeslin._base.values import Array
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.gaussian import GaussianPrior, joined
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.scaled import ScaledPrior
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

    def __getitem__(self, nodes: list[int] | Array) -> "Given":
        return Given(*(values[nodes] for values in vars(self).values()))


class ScaledSystem:
    """Every prior is Gaussian here. One that is sampled has a Gaussian stand-in."""

    def __init__(
        self,
        moments: Moments,
        priors: PriorBlocks,
        rows: System,
        absorbed: int = 0,
        stand_in: GaussianPrior | None = None,
    ) -> None:
        """`rows` decide which flat columns are dependent. Whitening cannot change that.

        `stand_in` is in units of σ, and takes the place of the priors of its columns.
        """
        self.moments = moments
        self.priors = priors
        self.stand_in = stand_in
        stated = [replace(part, root=part.root * prior._sd) for prior, part in priors.stated()]
        learnt = [part for _, part in priors.learnt(moments)]
        if stand_in:
            stated = [part for part in stated if part.columns[0] not in stand_in.columns]
            learnt = [part for part in learnt if part.columns[0] not in stand_in.columns]
        self.stated = joined(stated)
        # Each has scales τ of its own. The smooths come first.
        self.learnt = priors.smooth(moments) + [ScaledPrior.of(part) for part in learnt]
        self.n_taus = sum(prior.n_scales for prior in self.learnt)
        parts = [part.columns for part in (self.stated, stand_in, *self.learnt) if part is not None]
        flat = eliminate(rows, np.concatenate(parts) if parts else None)
        self.coordinates = flat.coordinates
        self.estimated = np.sort(np.concatenate([flat.kept, *parts]))
        self.dof = moments.degrees_of_freedom(len(flat.kept) + absorbed)
        self.is_exact = bool(np.linalg.norm(flat.rest[:, -1]) <= flat.tolerance()[-1])

    def with_taus(self, shrinkage: Array) -> Iterator[tuple[ScaledPrior, Array]]:
        """Each learnt prior, and its own columns of (nodes, n_taus)."""
        start = 0
        for prior in self.learnt:
            yield prior, shrinkage[:, start : start + prior.n_scales]
            start += prior.n_scales

    @np.errstate(all="ignore")  # far out in the tails, rounding gives NaN, which is no mass
    def solved(
        self, whitened: Array, half_log_V: Array, noise_sd: Array, shrinkage: Array
    ) -> Given:
        """Each has one entry for each node. `whitened` is a factor of [X y]ᵀV⁻¹[X y].

        σ matters only beside a prior in natural units. `shrinkage` has the learnt priors' τ.
        """
        J = len(whitened)
        k = self.priors.k
        used = np.append(self.estimated, self.priors.k)
        rows = whitened if len(used) > k else whitened[:, :, used]
        penalty, half_log_X = np.zeros((J, k + 1)), np.zeros(J)
        if (stand_in := self.stand_in) is not None:
            prior_rows = stand_in.as_rows(k)[:, used]
            rows = np.hstack([np.broadcast_to(prior_rows, (J, *prior_rows.shape)), rows])
            half_log_X += stand_in.log_determinant
        if (stated := self.stated) is not None:
            rows = np.hstack([stated.as_rows(k)[:, used] * noise_sd[:, None, None], rows])
            half_log_X += stated.log_determinant - len(stated.columns) * np.log(noise_sd)
        for prior, taus in self.with_taus(shrinkage):
            precisions = prior.precisions(taus)
            penalty[:, prior.columns] = np.sqrt(precisions)
            half_log_X -= np.log(precisions).sum(axis=1) / 2
        factor = _factored(rows, penalty[:, used])
        pivots = factor.diagonal(axis1=1, axis2=2)
        is_lost = ~np.isfinite(pivots).all(axis=1) | ~pivots[:, :-1].all(axis=1)
        factor[is_lost] = np.eye(len(used))
        root = inverses = _inverses(factor[:, :-1, :-1])
        if len(self.estimated) < k:
            root = np.zeros((J, k, len(self.estimated)))
            root[:, self.estimated] = inverses
        theta = np.einsum("jab,jb->ja", root, factor[:, :-1, -1])
        freedom = (
            np.isin(np.arange(k), used) - np.einsum("jab,jab->ja", root, root) * penalty[:, :k] ** 2
        )
        half_log_X += np.log(pivots[:, :-1]).sum(axis=1)
        half_log_V = np.where(is_lost, np.nan, half_log_V)
        return Given(
            theta, root, pivots[:, -1] ** 2, freedom, penalty[:, :k], half_log_V, half_log_X
        )

    def prior_rows(self, penalty: Array, noise_sd: float) -> Array:
        """Rows [x y] with noise σ that say what the priors do at one node, but for the stand-in."""
        k = self.priors.k
        rows = np.eye(k, k + 1)[penalty > 0] * penalty[penalty > 0, None]
        return np.vstack([rows, self.stated.as_rows(k) * noise_sd]) if self.stated else rows


def _factored(rows: Array, diagonals: Array) -> Array:
    """For each node, the triangle of these rows beneath this diagonal, with no negative pivot."""
    width = diagonals.shape[1]
    factor = diagonals[:, :, None] * np.eye(width)
    if width <= _BATCHED:
        factor = upper(np.hstack([rows, factor]))
    else:
        is_triangle = rows.shape[1] == width and not np.tril(rows.any(axis=0), -1).any()
        for triangle, more in zip(factor, rows, strict=True):
            triangle[:] = lapack.dtpqrt(width * is_triangle, 16, triangle, more)[0]
    factor *= np.where(factor.diagonal(axis1=1, axis2=2) < 0, -1, 1)[:, :, None]
    return factor


def _inverses(triangles: Array) -> Array:
    if triangles.shape[1] <= _BATCHED:
        return np.linalg.inv(triangles)
    inverses = triangles.copy()
    for triangle in inverses:  # LAPACK works by column, so only the transpose needs no copy
        triangle[:] = lapack.dtrtri(triangle.T, lower=True, overwrite_c=True)[0].T
    return inverses
