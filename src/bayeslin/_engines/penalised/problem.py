"""Ridge, the lasso and the elastic net on the slopes of some statistics, at many penalties."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.penalised.lasso import Lasso
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._linalg.spectrum import Spectrum, decompose
from bayeslin._linalg.system import Coordinates, System
from bayeslin._stats.moments import Moments, column_squares

PATH_LENGTH = 100


@dataclass(frozen=True, eq=False)
class Penalised:
    """½‖y − Xw‖² + λ Σ (a·|sⱼwⱼ| + (1 − a)(sⱼwⱼ)²/2), with a = `l1_ratio`; 0 is ridge."""

    moments: Moments
    intercept: bool
    standardize: bool
    l1_ratio: float

    @cached_property
    def _spread(self) -> Array:
        return self.moments.scales(self.intercept)

    @cached_property
    def scales(self) -> Array:
        """s: what each slope is multiplied by before it is penalised."""
        if not self.standardize:
            return np.ones(len(self.moments.origin) - 1)
        spread = self.moments.prior_scales(self.intercept)
        return np.where(spread > 0, spread, 1)

    @cached_property
    def _lasso(self) -> Lasso:
        root = self.moments.root(self.intercept)
        lengths = self._spread * math.sqrt(self.moments.n)
        z = root[:, -1] * (lengths[-1] > 0)
        return Lasso(root[:, :-1], z, lengths[:-1], self.scales, self.l1_ratio)

    @cached_property
    def spectrum(self) -> Spectrum:
        d = len(self.scales)
        prior = GaussianPrior(np.arange(d) + self.intercept, np.zeros(d), 1 / self.scales)
        system = System.of(self.moments, self.intercept, self.intercept)
        return decompose(eliminate(system, prior.columns), prior)

    def default_penalties(self) -> Array:
        """Log-spaced and falling. Where no penalty changes anything, they start at 1."""
        if self.l1_ratio:
            top = self._lasso.largest_penalty or 1.0
            is_tall = self.moments.rows > len(self.scales)
            return np.geomspace(top, top * (1e-4 if is_tall else 1e-2), PATH_LENGTH)
        # Ridge keeps s²/(s² + λ) of each direction: from under 0.1% of any, to over 99.9% of all.
        s = self.spectrum.s
        top, bottom = (1e3 * s.max() ** 2, 1e-3 * s.min() ** 2) if len(s) else (1.0, 1e-4)
        return np.geomspace(top, bottom, PATH_LENGTH)

    def slopes(self, penalties: Array) -> Array:
        """A row for each positive penalty, in natural units."""
        if self.l1_ratio:
            return self._lasso.path(penalties)
        s = self.spectrum.s
        b = self.spectrum.b
        V = self.spectrum.V
        return np.asarray((V @ (s * b / (s * s + penalties[:, None])).T).T / self.scales)

    @property
    def coordinates(self) -> Coordinates:
        origin = self.moments.origin
        return Coordinates(self.intercept, origin if self.intercept else np.zeros(len(origin)))

    def theta(self, slopes: Array) -> Array:
        """Rows of slopes, with the intercept that goes with each, in `coordinates`."""
        if not self.intercept:
            return slopes
        offset = self.moments.offset
        return np.column_stack([offset[-1] - slopes @ offset[:-1], slopes])

    def effective_slopes(self, slopes: Array, penalty: float) -> float:
        """The degrees of freedom spent. For the lasso, it is the number of non-zero slopes."""
        active = np.flatnonzero(slopes)
        if self.l1_ratio == 1:
            return len(active)
        ridge = math.sqrt(penalty * (1 - self.l1_ratio))
        return hat_trace(self._lasso.A[:, active] / (self.scales[active] * ridge))

    def squared_errors(self, slopes: Array, other: Moments) -> Array:
        """For each row of slopes, the weighted residual sum of squares on other rows."""
        gap = self.moments.gap_to(other) if self.intercept else other.mean
        vectors = np.vstack([slopes.T, np.full(len(slopes), -1.0)])
        return np.asarray(
            column_squares(other.times(vectors)) + other.weight * (gap @ vectors) ** 2
        )


def hat_trace(columns: Array) -> float:
    """The effective number of coefficients of these columns, under a ridge penalty of 1."""
    squares = np.linalg.svd(columns, compute_uv=False) ** 2
    return float(np.sum(squares / (1 + squares)))
