"""The population's coefficients, once the group effects are integrated out.

Cross-products would square the columns' condition number. So they are taken of an orthonormal
basis C of [1 X y], and their factor is multiplied by the matrix that gives the columns back.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._base.values import Array
from bayeslin._engines.grouped.effects import Effects
from bayeslin._engines.grouped.layout import EffectLayout
from bayeslin._engines.integrated.system import ScaledSystem
from bayeslin._linalg.elimination import orthogonalise
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.groups import GroupMoments
from bayeslin._stats.moments import Moments, column_squares

_EXPLAINED = 1e-8  # of a column's length, left once the absorbed levels are taken out


class GroupedSystem(ScaledSystem):
    def __init__(self, moments: Moments, groups: GroupMoments, priors: PriorBlocks) -> None:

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
        super().__init__(moments, priors, system, self.effects.rank)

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

    @np.errstate(all="ignore")
    def whitened(self, roots: Array) -> tuple[Array, Array]:
        """A factor of [X y]ᵀV⁻¹[X y], and ½ log |V|, for each node's Λ."""
        grams, half_log_V = self.effects.grams(roots)
        lower = _cholesky(grams[:, self._live[:, None], self._live])
        return lower.transpose(0, 2, 1) @ self._live_columns, half_log_V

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
