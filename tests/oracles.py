"""Slow, plain computations of the right answers. Nothing here imports bayeslin.

A is always the whole design matrix, with its column of ones if it has one.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats


def least_squares(A, y):
    return np.linalg.lstsq(A, y, rcond=None)[0]


def ridge(X, y, penalty):
    """The intercept and slopes that minimise ½‖y − b − Xw‖² + (λ/2)‖w‖²."""
    Z = X - X.mean(axis=0)
    w = np.linalg.solve(Z.T @ Z + penalty * np.eye(X.shape[1]), Z.T @ (y - y.mean()))
    return np.r_[y.mean() - X.mean(axis=0) @ w, w]


def gaussian(A, y, noise, precision, mean=0):
    """The posterior's mean and covariance for a known noise; flat where `precision` is 0."""
    cov = np.linalg.inv(A.T @ A / noise**2 + precision)
    return cov @ (A.T @ y / noise**2 + precision @ np.broadcast_to(mean, len(cov))), cov


@dataclass
class Mixture:
    """A posterior as a sum, over a fine grid, of normal laws (df = inf) or Student-t laws."""

    log_mass: np.ndarray  # (g,), not normalised
    centres: np.ndarray  # (g, k)
    roots: np.ndarray  # (g, k, k); root @ root.T is a law's scale matrix
    noise_scales: np.ndarray  # (g,)
    df: float
    n: int

    @property
    def log_evidence(self):
        return special.logsumexp(self.log_mass)

    @property
    def mass(self):
        return special.softmax(self.log_mass)

    @property
    def coef(self):
        return self.mass @ self.centres

    @property
    def cov(self):
        offsets = self.centres - self.coef
        within = np.tensordot(self.mass, self.roots @ self.roots.mT, 1) / (1 - 2 / self.df)
        return within + (offsets.T * self.mass) @ offsets

    @property
    def noise_sd(self):
        half = self.df / 2
        ratio = 1 if np.isinf(half) else np.sqrt(half) * special.poch(half, -0.5)
        return ratio * self.mass @ self.noise_scales

    def law(self, row, noise=1):
        """The law of rowᵀw plus `noise` times the noise's variance."""
        scales = np.sqrt(((row @ self.roots) ** 2).sum(axis=1) + noise * self.noise_scales**2)
        return Law(self.mass, self.centres @ row, scales, self.df)


@dataclass
class Law:
    mass: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    df: float

    @property
    def mean(self):
        return self.mass @ self.centres

    @property
    def sd(self):
        within = self.scales**2 / (1 - 2 / self.df)
        return np.sqrt(self.mass @ (within + (self.centres - self.mean) ** 2))

    def cdf(self, value):
        z = (value - self.centres) / self.scales
        return self.mass @ (special.ndtr(z) if np.isinf(self.df) else special.stdtr(self.df, z))

    def logpdf(self, value):
        return np.log(self.mass @ stats.t.pdf(value, self.df, self.centres, self.scales))

    def quantile(self, q):
        ends = self.mean - 100 * self.sd, self.mean + 100 * self.sd
        return optimize.brentq(lambda value: self.cdf(value) - q, *ends, xtol=1e-11 * self.sd)


def _minimise(stacked):
    """For each [B c] in a stack, with B = QR: argmin ‖c − Bw‖², R⁻¹, the minimum and log|R|."""
    R = np.linalg.qr(stacked, mode="r")
    inverse = np.linalg.inv(R[:, :-1, :-1])
    diagonal = np.abs(np.diagonal(R, axis1=1, axis2=2))
    w = (inverse @ R[:, :-1, -1:])[..., 0]
    return w, inverse, diagonal[:, -1] ** 2, np.log(diagonal[:, :-1]).sum(axis=1)


def shrink(A, y, *, flat=1, noise=None, weights=None, log_tau=(-22, 22), scales=None):
    """wⱼ ~ N(0, σ²τ²/d) on unit-sd columns and τ ~ half-Cauchy, by the trapezoid rule in log τ.

    The first `flat` columns have flat priors; if there are any, the first is the intercept.
    """
    (n, k), step = A.shape, 0.05
    d, df = k - flat, n - flat
    weights = np.ones(n) if weights is None else weights
    centre = np.average(A, axis=0, weights=weights) if flat else 0
    scales = np.sqrt(weights @ (A - centre) ** 2 / n)[flat:] if scales is None else scales
    tau = np.exp(np.arange(*log_tau, step))
    roots = np.sqrt(d) * scales / tau[:, None]

    rows = np.linalg.qr(np.column_stack([A, y]) * np.sqrt(weights)[:, None], mode="r")
    prior_rows = roots[:, :, None] * np.eye(d, k + 1, flat)
    w, inverse, S, half_logdet = _minimise(
        np.concatenate([np.broadcast_to(rows, (len(tau), *rows.shape)), prior_rows], axis=1)
    )
    log_mass = np.log(step * tau) + stats.halfcauchy.logpdf(tau) + np.log(weights).sum() / 2
    log_mass += np.log(roots).sum(axis=1) - half_logdet
    if noise is None:
        log_mass += special.gammaln(df / 2) - np.log(2) - df / 2 * np.log(np.pi * S)
        sigma = np.sqrt(S / df)
    else:
        log_mass += -df / 2 * np.log(2 * np.pi * noise**2) - S / (2 * noise**2)
        sigma, df = np.full(len(tau), noise), np.inf
    return Mixture(log_mass, w, inverse * sigma[:, None, None], sigma, df, n)


def normal(A, y, mean, cov, log_noise_prior):
    """N(mean, cov) on the last columns and flat on the rest, by the trapezoid rule in log σ."""
    (n, k), d, step = A.shape, len(cov), 0.025
    sigma = np.exp(np.arange(-20, 8, step))
    root = np.linalg.inv(np.linalg.cholesky(cov))
    prior_rows = np.column_stack([np.zeros((d, k - d)), root, root @ np.broadcast_to(mean, d)])
    rows = np.column_stack([A, y]) / sigma[:, None, None]
    w, inverse, S, half_logdet = _minimise(
        np.concatenate([rows, np.broadcast_to(prior_rows, (len(sigma), d, k + 1))], axis=1)
    )
    log_mass = np.log(step * sigma) + log_noise_prior(sigma) - n * np.log(sigma) - S / 2
    log_mass += np.log(np.diag(root)).sum() - half_logdet - (n - k + d) / 2 * np.log(2 * np.pi)
    return Mixture(log_mass, w, inverse, sigma, np.inf, n)
