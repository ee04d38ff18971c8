"""The population's coefficients, once the group effects are integrated out.

Cross-products would square the columns' condition number. So they are taken of an orthonormal
basis C of [1 X y], and their factor is multiplied by the matrix that gives the columns back.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._base.values import Array
from bayeslin._engines.grouped.effects import Effects
from bayeslin._engines.grouped.layout import EffectLayout
from bayeslin._linalg.elimination import eliminate, orthogonalise
from bayeslin._linalg.gaussian import joined
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.groups import GroupMoments
from bayeslin._stats.moments import Moments, column_squares, upper

_EXPLAINED = 1e-8  # of a column's length, left once the absorbed levels are taken out


@dataclass(frozen=True, eq=False)
class Given:
    """At each of J nodes: θ = theta + σ·root·ε; and the terms of the log density of the data."""

    theta: Array  # (J, k)
    root: Array  # (J, k, estimated)
    squares: Array  # the least penalised sum of squares
    half_log_V: Array
    half_log_X: Array  # ½ log |XᵀV⁻¹X + the prior's precision|, less ½ log |that precision|


class GroupedSystem:
    def __init__(self, moments: Moments, groups: GroupMoments, priors: PriorBlocks) -> None:
        self.moments, self.priors = moments, priors
        is_absorbed = [group.is_absorbed for group in priors.groups]
        self.absorbs = priors.absorbs
        ones = int(priors.intercept or self.absorbs)  # absorbed levels stand for an intercept
        plain = System.of(moments, bool(ones), priors.has_flat_intercept or self.absorbs)
        kept, basis, inverse = orthogonalise(plain, np.arange(plain.matrix.shape[1]))
        to_basis = np.zeros((plain.matrix.shape[1], len(kept)))
        to_basis[kept] = inverse
        self.layout = EffectLayout(groups, [group.name for group in priors.groups])
        self.effects = Effects(
            self.layout, is_absorbed, plain.coordinates.centre, to_basis[0] * ones, to_basis[ones:]
        )
        self.columns = np.triu(basis @ plain.matrix)[:, int(self.absorbs) :]  # [1 X y] = C·columns
        self._live, self._live_columns = np.arange(len(kept)), self.columns
        system = (
            self._without_absorbed(plain, kept[-1] == len(to_basis) - 1) if self.absorbs else plain
        )
        self.shrunk = joined([part for _, part in priors.learnt(moments)])
        parts = [part.columns for part in (priors.gaussian, self.shrunk) if part is not None]
        flat = eliminate(system, np.concatenate(parts) if parts else None)
        self.coordinates, self.estimated = (
            flat.coordinates,
            np.sort(np.concatenate([flat.kept, *parts])),
        )
        self.dof = moments.n - len(flat.kept) - self.effects.rank

    def _without_absorbed(self, plain: System, has_residual: bool) -> System:
        """A Cholesky factorisation that passes over what the absorbed levels explain."""
        nothing = self.effects.nothing[None]
        (gram,), _ = self.effects.grams(nothing)
        floor = np.full(len(gram), _EXPLAINED**2)
        floor[-1] *= 1e-10 if has_residual else 1
        floor += 1e-11 * self.effects.first_grams(nothing)[0][0].diagonal()
        factor = np.zeros(gram.shape)
        for j in range(1, len(gram)):
            row = gram[j, j:] - factor[:j, j] @ factor[:j, j:]
            if row[0] > floor[j]:
                factor[j, j:] = row / math.sqrt(row[0])
        self._live = live = np.flatnonzero(factor.diagonal())
        matrix = factor[live] @ self.columns
        self._live_columns = (
            solve_triangular(factor[np.ix_(live, live)], matrix) if len(live) else matrix
        )
        tolerance = plain.tolerance[1:] + _EXPLAINED * np.sqrt(column_squares(self.columns))
        return System(
            matrix, tolerance, len(live), plain.weight, replace(plain.coordinates, intercept=False)
        )

    @np.errstate(all="ignore")  # far out in the tails, rounding gives NaN, which is no mass
    def given(self, roots: Array, noise_sd: Array, shrinkage: Array) -> Given:
        """Each has one entry for each node. σ matters only beside a prior in natural units."""
        grams, half_log_V = self.effects.grams(roots)
        J, k, used = len(roots), self.priors.k, np.append(self.estimated, self.priors.k)
        lower = _cholesky(grams[:, self._live[:, None], self._live])
        rows, half_log_X = [lower.transpose(0, 2, 1) @ self._live_columns[:, used]], np.zeros(J)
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

    @property
    def cost(self) -> float:
        """Roughly, the nanoseconds that one more node takes."""
        layout, r = self.layout, len(self.columns)
        own = 4_000 + 3 * r**3 + layout.n_nested * (30 + r * r / 8)
        if len(layout.sizes) == 1:
            return own
        pairs = np.diff(layout.nested_part[0][3]).astype(float) ** 2
        return float(
            own
            + 1e5
            + layout.n_effects * 10 * r
            + pairs.sum()
            + layout.n_crossed**2 * (5 + layout.n_crossed / 100)
        )


def _cholesky(grams: Array) -> Array:
    """NaN for any that is not positive definite."""
    try:
        return np.linalg.cholesky(grams)
    except np.linalg.LinAlgError:
        half = len(grams) // 2
        return (
            np.concatenate([_cholesky(grams[:half]), _cholesky(grams[half:])])
            if half
            else grams * np.nan
        )
