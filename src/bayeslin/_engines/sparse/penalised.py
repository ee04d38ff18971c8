"""Ridge, the lasso and the elastic net on sparse rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.penalised.problem import PATH_LENGTH, Penalised
from bayeslin._engines.sparse.ridge import estimated_hat_trace, largest_square, ridge_slopes
from bayeslin._engines.sparse.spectrum import sparse_spectrum
from bayeslin._linalg.spectrum import Spectrum
from bayeslin._stats.sparse import Centred, SparseMoments

_EXACT_SIDE = 2_000  # up to here ridge decomposes, and beyond it iterates


@dataclass(frozen=True, eq=False)
class SparsePenalised(Penalised):
    moments: SparseMoments

    @cached_property
    def _rows(self) -> tuple[Centred, Array]:
        """In the penalty's units."""
        A, z = self.moments.split(self.intercept)
        return A.scaled(1 / self.scales), z

    @cached_property
    def _lasso(self) -> Any:
        from bayeslin._engines.sparse.lasso import SparseLasso  # which needs Numba

        A, z = self._rows
        return SparseLasso(A, z, self.l1_ratio)

    @cached_property
    def spectrum(self) -> Spectrum:
        return sparse_spectrum(*self._rows, self.moments.rows - self.intercept) or super().spectrum

    @property
    def _iterates(self) -> bool:
        return not self.l1_ratio and min(self._rows[0].shape) > _EXACT_SIDE

    def default_penalties(self) -> Array:
        if not self._iterates:
            return super().default_penalties()
        A = self._rows[0]  # the mean square stands in for the least, which would be slow to reach
        top, mean = largest_square(A) or 1.0, A.squares.sum() / min(A.shape) or 1.0
        return np.geomspace(1e3 * top, 1e-3 * mean, PATH_LENGTH)

    def slopes(self, penalties: Array) -> Array:
        if self.l1_ratio:
            return np.asarray(self._lasso.path(penalties) / self.scales)
        if self._iterates and len(penalties):
            return ridge_slopes(*self._rows, penalties) / self.scales
        return super().slopes(penalties)

    def effective_slopes(self, slopes: Array, penalty: float) -> float:
        A = self._rows[0]
        active = np.flatnonzero(slopes)
        if self.l1_ratio == 1 or not len(active):
            return len(active)
        if self.l1_ratio:
            A = A.columns(active)
            penalty = penalty * (1 - self.l1_ratio)
        if min(A.shape) > _EXACT_SIDE:
            return estimated_hat_trace(A, penalty)
        if self.l1_ratio:
            squares = np.maximum(
                np.linalg.eigvalsh(A.outer() if A.shape[0] <= A.shape[1] else A.inner()), 0
            )
        else:
            squares = self.spectrum.s**2
        return float(np.sum(squares / (squares + penalty)))
