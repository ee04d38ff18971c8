"""The tails of T² = error² / Σ tᵍ², where the error and the terms t are jointly normal.

Turn the terms so that Σ t² = Σ λξ² + a constant, for independent standard ξ. The error is Σ βξ, and
a further normal of variance r. T² exceeds q² when a quadratic form is positive, whose cumulant
generating function, at u/2q², is

    K(u) = −½ Σ log(1 + uλ) − u·constant/2 − ½ log(1 − g/q²),    g = u·(r + Σ β²/(1 + uλ)).

Each u is the saddlepoint of one q, for which Barndorff-Nielsen's formula gives the tail.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._base.values import Array

# With Σ t² at mean 1, these saddlepoints span tails from about a third to under a hundredth.
_SADDLEPOINTS = np.geomspace(0.25, 2e4, 40)
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class RatioTails:
    """For each of m ratios, P(|T| > q) at some rising values of q. Both are logarithms."""

    log_q: Array
    log_tails: Array

    @staticmethod
    def of(gamma: Array, constant: Array, with_error: Array, error_variance: Array) -> "RatioTails":
        """From the terms' covariance, (m, terms, terms), and their covariances with the error."""
        lambdas, axes = np.linalg.eigh(gamma)
        mean = lambdas.sum(axis=1) + constant
        is_real = lambdas > _ROUNDING * mean[:, None]
        along = np.einsum("mg,mgj->mj", with_error, axes) * is_real
        betas = along**2 / np.where(is_real, lambdas, 1) / error_variance[:, None]  # squared
        r = np.maximum(1 - betas.sum(axis=1), 0)[:, None]
        lambdas = (lambdas * is_real / mean[:, None])[:, None]
        constant = (constant / mean)[:, None]

        u = _SADDLEPOINTS
        damping = 1 / (1 + u[:, None] * lambdas)
        damped = lambdas * damping
        slope = damped.sum(axis=2) + constant  # of −2K, without its last term
        parts = betas[:, None] * damping
        g = u * (r + parts.sum(axis=2))
        g_slope = r + (parts * damping).sum(axis=2)
        g_curve = -2 * (parts * damping * damped).sum(axis=2)
        gap = g_slope / slope  # q² − g, where K′ = 0
        height = (np.log(damping).sum(axis=2) - u * constant + np.log1p(g / gap)) / 2
        curve = ((damped**2).sum(axis=2) + g_curve / gap + slope**2) / 2
        w = np.sqrt(-2 * height)
        z = w + np.log(u * np.sqrt(curve) / w) / w
        log_q = np.log((g + gap) * (error_variance / mean)[:, None]) / 2
        return RatioTails(log_q, special.log_ndtr(-z))

    def beyond(self, q: Array) -> Array:
        return np.asarray(np.exp(_interpolated(np.log(q), self.log_q, self.log_tails)))

    def quantile(self, tail: float) -> Array:
        wanted = np.full(len(self.log_q), -np.log(tail))
        return np.asarray(np.exp(_interpolated(wanted, -self.log_tails, self.log_q)))


def _interpolated(x: Array, xs: Array, ys: Array) -> Array:
    """Row by row, and held at the ends."""
    rows = np.arange(len(x))
    right = np.clip((xs < x[:, None]).sum(axis=1), 1, xs.shape[1] - 1)
    share = np.clip((x - xs[rows, right - 1]) / (xs[rows, right] - xs[rows, right - 1]), 0, 1)
    return np.asarray((1 - share) * ys[rows, right - 1] + share * ys[rows, right])
