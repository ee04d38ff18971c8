"""Noise whose size varies: log sd = log σ + γ·z, plus an effect b of the row's level.

z is the spread's columns, centred and made uncorrelated, so σ is the sd of an average row. Each
level's b is N(0, κ²), and is integrated out level by level, as its peak is biased in small levels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.noise.likelihood import LOG_ROOT_TWO_PI
from bayeslin._engines.noise.part import Part
from bayeslin._linalg.quadrature import log_sum_exp
from bayeslin._stats.moments import Moments

_SLOPE_SD = 5.0  # the prior sd of the change in log sd, for one sd of a column
_INDICATOR_SD = 2.5  # the same from 0 to 1, in a column of those
_LEVEL_NODES = 11
_LARGEST_LOG = 300  # beyond it, a square would overflow


@dataclass(frozen=True, eq=False)
class Spread(Part):
    """Its scales are γ; and then log κ, if it has a grouping. κ is half-normal(0, 1)."""

    names: Sequence[str]
    centre: Array
    to_standard: Array  # z = (columns − centre)·to_standard
    prior_sds: Array  # of the columns' slopes, in their own units
    grouping: str | None = None

    @staticmethod
    def of(moments: Moments, names: Sequence[str], grouping: str | None) -> Spread:
        """`moments` are of its columns, beside any response."""
        centre = moments.mean[:-1]
        sds = moments.scales(centred=True)[:-1]
        if not sds.all():
            raise BayeslinError(
                f"{names[int(np.argmin(sds))]!r} is constant, so the spread cannot depend on it."
            )
        is_indicator = np.isclose(sds**2, centre * (1 - centre), 1e-9, 0)
        prior_sds = np.where(is_indicator, _INDICATOR_SD, _SLOPE_SD / sds)
        # This is γ's precision over that of log σ. The prior keeps it invertible.
        unit = moments.factor[:, :-1] / sds
        precision = (unit.T @ unit + np.diag((prior_sds * sds) ** -2) / 2) / moments.n
        values, vectors = np.linalg.eigh(precision)
        to_standard = vectors / np.sqrt(values) @ vectors.T / sds[:, None]
        return Spread(names, centre, to_standard, prior_sds, grouping)

    @property
    def start(self) -> Array:
        return np.append(np.zeros(len(self.names)), [-1.0] if self.grouping else [])

    def standard(self, columns: Array | None, n_rows: int) -> Array:
        """z. Rows whose columns are not known are average ones."""
        if columns is None:
            return np.zeros((n_rows, len(self.names)))
        return np.asarray((columns - self.centre) @ self.to_standard)

    def log_sds(self, z: Array, points: Array) -> Array:
        """(rows, points): γ·z."""
        logs = np.dot(z, points[:, : len(self.names)].T)  # for one column, far quicker than `@`
        return np.asarray(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG))

    def _slopes(self, points: Array) -> Array:
        return np.asarray(points[:, : len(self.names)] @ self.to_standard.T)

    def log_sd_at_zero(self, points: Array) -> Array:
        """Over σ, where every column is 0."""
        return np.asarray(-self._slopes(points) @ self.centre)

    @cached_property
    def _log_constant(self) -> float:
        stretch = np.linalg.slogdet(self.to_standard / self.prior_sds[:, None])[1]
        return float(stretch - len(self.names) * LOG_ROOT_TWO_PI)

    def log_prior(self, points: Array) -> Array:
        total = self._log_constant - ((self._slopes(points) / self.prior_sds) ** 2).sum(axis=1) / 2
        if self.grouping:
            log_kappa = points[:, -1]
            total += math.log(2) - LOG_ROOT_TWO_PI + log_kappa - np.exp(2 * log_kappa) / 2
        return np.asarray(total)

    def named(self, points: Array) -> dict[str, Array]:
        slopes = zip(self.names, self._slopes(points).T, strict=True)
        named = {f"log_sd:{name}": values for name, values in slopes}
        if self.grouping:
            named[f"log_sd:sd({self.grouping})"] = np.exp(points[:, -1])
        return named


@dataclass(frozen=True, eq=False)
class LevelNoise:
    """What each level's rows say of its b. One more level, the last, is a new one."""

    mean: Array
    variance: Array
    precision: Array  # the mean of e^(−2b), which multiplies its rows' precisions
    share: Array  # of that curvature, which is left once b is allowed to follow the residuals

    @staticmethod
    def of(squares: Array, counts: Array, kappa: float) -> tuple[LevelNoise, float]:
        """From each level's sum of squared residuals S, and its n rows.

        A level's b has the log density −S·e^(−2b)/2 − n·b − b²/2κ². The second result is what
        their integrals add to the log likelihood of the rows, once those are scaled by `precision`.
        """
        squares = np.append(squares, 0) + 1e-300
        counts = np.append(counts, 0)
        prior_variance = kappa**2
        # The peak solves x·eˣ = 2Sκ²·e^(2nκ²), where x = 2(b + nκ²).
        x = special.wrightomega(np.log(2 * squares * prior_variance) + 2 * counts * prior_variance)
        sd = kappa / np.sqrt(1 + x)
        z, weights = hermegauss(_LEVEL_NODES)
        b = (x / 2 - counts * prior_variance)[:, None] + sd[:, None] * z
        factors = np.exp(-2 * b)
        logs = -squares[:, None] * factors / 2 - counts[:, None] * b - b * b / (2 * prior_variance)
        logs += np.log(weights * sd[:, None] / kappa) + z * z / 2 - LOG_ROOT_TWO_PI
        log_integrals = log_sum_exp(logs)
        chances = np.exp(logs - log_integrals[:, None])
        mean = (chances * b).sum(axis=1)
        variance = (chances * (b - mean[:, None]) ** 2).sum(axis=1)
        precision = (chances * factors).sum(axis=1)
        scatter = (chances * (factors - precision[:, None]) ** 2).sum(axis=1)
        share = 1 - np.minimum(scatter * squares / (precision * np.maximum(counts, 1)), 0.5)
        constant = float(np.sum(log_integrals + precision * squares / 2))
        return LevelNoise(mean, variance, precision, share), constant

    def as_student(self, levels: Array) -> tuple[Array, Array]:
        """The squared scale and the df of the t whose log scale has b's mean and variance."""
        half_df = 1 / (4 * self.variance[levels] + 1e-12) + 0.5  # about the inverse of trigamma
        squares = np.exp(2 * self.mean[levels] + special.digamma(half_df)) / half_df
        return squares, 2 * half_df
