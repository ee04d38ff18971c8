"""The population's columns, once the group effects are integrated out of them."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._base.values import Array
from bayeslin._engines.basis import Basis, with_response
from bayeslin._engines.levels.effects import Conditional, Effects
from bayeslin._engines.levels.layout import EffectLayout
from bayeslin._engines.levels.products import PlainProducts, Products
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.groups import GroupMoments
from bayeslin._stats.moments import Moments, column_squares

_EXPLAINED = 1e-8  # of a column's length, left once the absorbed levels are taken out
_LEAST_RESIDUAL = (
    1e-13  # of the last column's squares, which rounding could otherwise make negative
)


class GroupedRows:
    """`system` is the plain rows, less what the absorbed levels explain."""

    def __init__(
        self,
        moments: Moments,
        groups: GroupMoments,
        priors: PriorBlocks,
        moving: Sequence[int] = (),
    ) -> None:
        self.absorbs = priors.absorbs
        ones = int(priors.intercept or self.absorbs)  # absorbed levels stand for an intercept
        plain = System.of(moments, bool(ones), priors.has_flat_intercept or self.absorbs)
        self.basis = basis = Basis.of(plain)
        self.layout = EffectLayout(groups, [group.name for group in priors.groups], moving)
        centre = plain.coordinates.centre
        products = PlainProducts(self.layout, centre, basis.matrix[0] * ones, basis.matrix[ones:])
        self.effects = Effects(products, [group.is_absorbed for group in priors.groups])
        self.columns = basis.columns[:, int(self.absorbs) :]  # [X y] = C·columns
        self._live, self._live_columns = np.arange(len(self.columns)), self.columns
        self._slack = 0.0
        self.system = self._without_absorbed(plain) if self.absorbs else plain

    def _without_absorbed(self, plain: System) -> System:
        """A Cholesky factorisation that passes over what the absorbed levels explain."""
        nothing = self.effects.nothing[None]
        (gram,), _ = self.effects.grams(nothing)
        floor = np.full(len(gram), _EXPLAINED**2)
        floor[-1] *= 1e-10 if self.basis.has_residual else 1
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

    def whitened(self, products: Products, theta: Array) -> GroupedRows:
        """The same model of other rows, whose C is the basis of X and then y − X·theta."""
        rank = self.basis.rank
        is_of_x = self._live < rank
        rows = copy.copy(self)
        rows.effects = self.effects.of(products)
        rows.columns = with_response(self.columns[:rank, :-1], theta)
        rows._live = np.append(self._live[is_of_x], rank)
        rows._live_columns = with_response(self._live_columns[is_of_x, :-1], theta)
        rows._slack = _LEAST_RESIDUAL
        return rows

    @np.errstate(all="ignore")
    def factors(self, roots: Array) -> tuple[Array, Array]:
        """A factor of [X y]ᵀV⁻¹[X y], and ½ log |V|, for each node's Λ."""
        grams, half_log_V = self.effects.grams(roots)
        grams[:, -1, -1] *= 1 + self._slack
        lower = _cholesky(grams[:, self._live[:, None], self._live])
        half_log_V = half_log_V - self.layout.overpaid(roots) / 2
        return lower.transpose(0, 2, 1) @ self._live_columns, half_log_V

    def half_log_pooled(self, roots: Array) -> Array:
        """½ log |V| of the pooled effects alone, as if no level were absorbed."""
        half_log_V = self.effects.grams(roots, absorbs=False)[1]
        return np.asarray(half_log_V - self.layout.overpaid(roots) / 2)

    def conditional(self, roots: Array) -> Conditional:
        """The effects at one node's Λ. Their regression is on [X y]."""
        return self.effects.conditional(roots, self.columns)

    def forget(self) -> None:
        self.effects.forget()

    @property
    def cost(self) -> float:
        """Roughly, the nanoseconds that one more node takes."""
        layout = self.layout
        r = len(self.columns)
        first = 4_000 + 3 * r**3 + layout.n_nested * (30 + r * r / 8)
        if len(layout.sizes) == len(layout.nested) == 1:
            return first
        pairs = np.diff(layout.nested_part[0][3]).astype(float) ** 2
        dense = layout.n_crossed**2 * (5 + layout.n_crossed / 100)
        return float(first + 1e5 + layout.n_effects * 10 * r + pairs.sum() + dense)


def _cholesky(grams: Array) -> Array:
    """NaN for any that is not positive definite."""
    try:
        return np.linalg.cholesky(grams)
    except np.linalg.LinAlgError:
        if not (half := len(grams) // 2):
            return grams * np.nan
        return np.concatenate([_cholesky(grams[:half]), _cholesky(grams[half:])])
