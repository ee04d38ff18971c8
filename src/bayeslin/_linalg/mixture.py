"""One finite mixture of Student-t (or normal) laws for each of m rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.values import Array
from bayeslin._linalg.quadrature import log_sum_exp
from bayeslin._linalg.student import Df, t_cdf, t_cdf_and_slopes, t_logpdf, t_quantile

_WORTH_COMPILING = 30_000  # rows × components


@dataclass(frozen=True, eq=False)
class Mixture:
    """Row i is centre[i] + shift[i, k] + √square[i, k] · t(df), with probability weights[k].

    The shifts average to zero. `df` is one number, or is shaped like `shift`.
    """

    weights: Array
    centre: Array
    shift: Array
    square: Array
    df: Df
    tolerance: float = 1e-6  # the error in a quantile, in sds, up to which one t may stand in

    @staticmethod
    def single(centre: Array, square: Array, df: Df) -> Mixture:
        return Mixture(np.ones(1), centre, np.zeros((len(centre), 1)), square[:, None], df)

    @cached_property
    def _scale(self) -> Array:
        return np.asarray(np.sqrt(self.square))

    def _standardised(self, y: Array) -> Array:
        with np.errstate(all="ignore"):
            gap = (y - self.centre)[:, None] - self.shift
            return np.where((gap == 0) & (self.square == 0), np.inf, gap / self._scale)

    def cdf(self, y: Array) -> Array:
        return np.asarray(np.minimum(t_cdf(self.df, self._standardised(y)) @ self.weights, 1))

    def logpdf(self, y: Array) -> Array:
        with np.errstate(all="ignore"):
            logs = t_logpdf(self.df, self._standardised(y)) + np.log(self.weights / self._scale)
            result = log_sum_exp(logs)
        is_point = ~self.square.any(axis=1) & ~np.isnan(y)
        return np.where(is_point, np.where(y == self.centre, np.inf, -np.inf), result)

    def cumulant(self, t: Array) -> Array:
        """For normal components."""
        t = t.reshape(-1, 1)
        logs = np.log(self.weights) + t * self.shift + t * t * self.square / 2
        return np.asarray(t[:, 0] * self.centre + log_sum_exp(logs))

    def quantile(self, q: Array) -> Array:
        """`q` is one probability, or one for each row; strictly between 0 and 1."""
        df = self.df
        z = t_quantile(np.exp(np.log(df) @ self.weights) if isinstance(df, np.ndarray) else df, q)
        if len(self.weights) == 1:
            return np.asarray(self.centre + z * self._scale[:, 0])
        scale, skew, spread, cubic = self._matched
        offset = z * scale
        error = skew * (1 + z * z) + (spread + cubic) * np.abs(z) * (1 + z * z)
        rows = np.flatnonzero(~(2 * error < self.tolerance) & (scale > 0) | (np.ndim(self.df) > 0))
        if len(rows):
            rows = self._solve_quickly(rows, q, offset)
        if len(rows):
            offset[rows] = self._solve(rows, q if q.ndim == 0 else q[rows], offset[rows])
        return np.asarray(self.centre + offset)

    @cached_property
    def _matched(self) -> tuple[Array, Array, Array, Array]:
        """The scale of one t with the mixture's variance, and the terms of that t's error.

        With δ a component's shift and ε the relative change in its squared scale, a Taylor
        expansion of the cdf leaves (Eδ³/6 + Eδε/2)(z² − 1) and terms in Eε², Eδ⁴ and Eδ²/df.
        """
        df = float(np.min(self.df, initial=np.inf))
        average = self.weights
        shift2, usual = self.shift * self.shift, self.square @ average
        between = shift2 @ average
        total = usual + between * max(0.0, 1 - 2 / df)
        change = self.square - usual[:, None]
        with np.errstate(all="ignore"):
            skew = (
                np.abs((shift2 * self.shift) @ average) / 6
                + np.abs((self.shift * change) @ average) / 2
            )
            spread = ((change * change) @ average + (shift2 * shift2) @ average) / 2
            return np.sqrt(total), skew / total**1.5, spread / total**2, 2 * between / total / df

    def _solve_quickly(self, rows: Array, q: Array, offset: Array) -> Array:
        """Most of many rows, in place. Returns those that need more care."""
        if len(rows) * len(self.weights) < _WORTH_COMPILING or isinstance(self.df, np.ndarray):
            return rows
        from bayeslin._linalg.quantiles import cdf_table, halley  # which needs Numba

        pending = slice(None) if len(rows) == len(offset) else rows
        q = np.broadcast_to(q, len(offset))[pending]
        sign = np.where(q > 0.5, -1.0, 1.0)
        near = self.tolerance ** (1 / 3)
        shift, square = (
            np.ascontiguousarray(values[pending]) for values in (self.shift, self.square)
        )
        x = offset[pending] * sign
        tail = np.minimum(q, 1 - q)
        table = cdf_table(self.df)
        is_left = halley(x, sign, tail, shift, square, self.weights, table, near)
        offset[pending] = x * sign
        return rows[is_left]

    def _solve(self, rows: Array, q: Array, start: Array) -> Array:
        """Halley's method inside a bracket. The upper tail is mirrored, to keep its precision."""
        sign = np.where(q > 0.5, -1.0, 1.0)
        tail = np.minimum(q, 1 - q)
        shift = self.shift[rows] * np.reshape(sign, (-1, 1))
        scale = self._scale[rows] + 1e-300
        df = self.df[rows] if isinstance(self.df, np.ndarray) else self.df
        low, high = (
            pick(shift + scale * t_quantile(float(pick(df)), np.reshape(tail, (-1, 1))), axis=1)
            for pick in (np.min, np.max)
        )
        x = np.clip(start * sign, low, high)
        tail = np.broadcast_to(tail, len(rows))
        live = np.arange(len(rows))
        for _ in range(200):
            with np.errstate(all="ignore"):
                cdf, first, second = t_cdf_and_slopes(df, (x[live, None] - shift) / scale)
                excess = cdf @ self.weights - tail[live]
                slope = (first / scale) @ self.weights
                curvature = (second / scale**2) @ self.weights
                step = excess / (slope - excess * curvature / (2 * slope))
            low[live] = np.where(excess < 0, x[live], low[live])
            high[live] = np.where(excess > 0, x[live], high[live])
            moved = x[live] - step
            is_inside = (moved >= low[live]) & (moved <= high[live])
            is_inside &= np.abs(step) <= 0.75 * (high[live] - low[live])  # or it could cycle
            x[live] = np.where(is_inside, moved, (low[live] + high[live]) / 2)
            # The error after a step is of the order of the cube of the error before it.
            go_on = ~(is_inside & (np.abs(excess) < 1e-4 * tail[live])) & (high[live] > low[live])
            if not go_on.any():
                break
            live = live[go_on]
            shift = shift[go_on]
            scale = scale[go_on]
            df = df[go_on] if isinstance(df, np.ndarray) else df
        return np.asarray(x * sign)
