"""The coefficients at given scales, once the rows are whitened by the noise's covariance V."""

from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.gaussian import joined
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, upper


@dataclass(frozen=True, eq=False)
class Given:
    """At each of J nodes: θ = theta + σ·root·ε; and the terms of the log density of the data."""

    theta: Array  # (J, k)
    root: Array  # (J, k, estimated)
    squares: Array  # the least penalised sum of squares
    half_log_V: Array
    half_log_X: Array  # ½ log |XᵀV⁻¹X + the prior's precision|, less ½ log |that precision|


class ScaledSystem:
    def __init__(
        self, moments: Moments, priors: PriorBlocks, rows: System, absorbed: int = 0
    ) -> None:
        """`rows` decide which flat columns are dependent. Whitening cannot change that."""
        self.moments, self.priors = moments, priors
        self.shrunk = joined([part for _, part in priors.learnt(moments)])
        parts = [part.columns for part in (priors.gaussian, self.shrunk) if part is not None]
        flat = eliminate(rows, np.concatenate(parts) if parts else None)
        self.coordinates = flat.coordinates
        self.estimated = np.sort(np.concatenate([flat.kept, *parts]))
        self.dof = moments.n - len(flat.kept) - absorbed
        self.is_exact = bool(np.linalg.norm(flat.rest[:, -1]) <= flat.tolerance()[-1])

    @np.errstate(all="ignore")  # far out in the tails, rounding gives NaN, which is no mass
    def solved(
        self, whitened: Array, half_log_V: Array, noise_sd: Array, shrinkage: Array
    ) -> Given:
        """Each has one entry for each node. `whitened` is a factor of [X y]ᵀV⁻¹[X y].

        σ matters only beside a prior in natural units.
        """
        J, k, used = len(whitened), self.priors.k, np.append(self.estimated, self.priors.k)
        rows, half_log_X = [whitened[:, :, used]], np.zeros(J)
        for prior, scale in (self.priors.gaussian, noise_sd), (self.shrunk, 1 / shrinkage):
            if prior is not None:
                rows.append(prior.as_rows(k)[:, used] * scale[:, None, None])
                half_log_X += prior.log_determinant - len(prior.columns) * np.log(scale)
        rows.append(
            np.zeros((J, max(0, len(used) - sum(part.shape[1] for part in rows)), len(used)))
        )
        stack = np.concatenate(rows, axis=1)
        is_lost = ~np.isfinite(stack).all(axis=(1, 2))
        stack[is_lost] = np.eye(*stack.shape[1:])
        factor = upper(stack)
        factor *= np.where(factor.diagonal(axis1=1, axis2=2) < 0, -1, 1)[:, :, None]
        is_lost |= ~factor.diagonal(axis1=1, axis2=2)[:, :-1].all(axis=1)
        factor[is_lost] = np.eye(len(used))
        root, pivots = np.zeros((J, k, len(used) - 1)), factor.diagonal(axis1=1, axis2=2)
        root[:, self.estimated] = np.linalg.inv(factor[:, :-1, :-1])
        theta = np.einsum("jab,jb->ja", root, factor[:, :-1, -1])
        half_log_X += np.log(pivots[:, :-1]).sum(axis=1)
        return Given(
            theta, root, pivots[:, -1] ** 2, np.where(is_lost, np.nan, half_log_V), half_log_X
        )
