"""Regression with AR(1) noise by brute force: an n × n covariance at each point of a grid."""

import itertools

import numpy as np
from scipy import special, stats

T = np.sinh(np.linspace(-1.9, 3.1, 201))  # ρ = tanh t


class Dense:
    """Rows after the first `n` are to be predicted. The columns of X have flat priors.

    Each of `parts` is a covariance over σ², times τ², where τ to the `power` is half-Cauchy.
    `stated` is a covariance in natural units.
    """

    def __init__(
        self,
        X,
        y,
        steps,
        series=None,
        weights=None,
        parts=(),
        stated=None,
        positive=False,
        t=T,
        power=1,
    ):
        n, p = len(y), X.shape[1]
        lag = np.abs(steps[:, None] - steps)
        same = 1 if series is None else series[:, None] == series
        unit = 1 if weights is None else np.outer(weights, weights) ** -0.5
        rho = special.expit(2 * t) if positive else np.tanh(t)
        log_prior = np.log(np.gradient(t) / np.pi) + (
            np.log(4 * rho * special.expit(-2 * t) / np.sqrt(1 - rho**2))
            if positive
            else -np.log(np.cosh(t))
        )
        axes = [np.arange(-9, 6, 0.5)] * len(parts) + [np.arange(-1.5, 1.5, 0.06)] * (
            stated is not None
        )
        self.df, found = n - p if stated is None else np.inf, []
        for (r, log), *logs in itertools.product(zip(rho, log_prior, strict=True), *axes):
            V = r**lag * same * unit / (1 - r * r)
            for part, s in zip(parts, logs, strict=False):
                V, log = (
                    V + np.exp(2 * s) * part,
                    log + np.log(0.5 * power / (np.pi * np.cosh(power * s))),
                )
            V = V if stated is None else np.exp(2 * logs[-1]) * V + stated
            L = np.linalg.cholesky(V[:n, :n])
            A, b, C = np.split(
                np.linalg.solve(L, np.column_stack([X[:n], y, V[:n, n:]])), [p, p + 1], 1
            )
            G = np.linalg.inv(A.T @ A)
            w = G @ A.T @ b[:, 0]
            e, D = b[:, 0] - A @ w, X[n:] - C.T @ A
            log -= np.log(L.diagonal()).sum() - np.linalg.slogdet(G)[1] / 2
            if stated is None:
                log += (
                    special.gammaln(self.df / 2) - np.log(2) - self.df / 2 * np.log(np.pi * e @ e)
                )
            else:
                log += np.log(0.06) - (e @ e + (n - p) * np.log(2 * np.pi)) / 2
            square = e @ e / self.df if stated is None else 1
            ahead = V.diagonal()[n:] - (C * C).sum(axis=0) + (D @ G * D).sum(axis=1)
            means, squares = np.append(w, X[n:] @ w + C.T @ e), np.append(G.diagonal(), ahead)
            found.append((log, r, means, squares * square))
        logs, self.rhos, self.means, self.squares = map(np.array, zip(*found, strict=True))
        self.log_evidence, self.weights = special.logsumexp(logs), special.softmax(logs)
        self.rho, self.mean = self.weights @ self.rhos, self.weights @ self.means
        self.sd = np.sqrt(
            self.weights @ (self.squares / (1 - 2 / self.df) + (self.means - self.mean) ** 2)
        )

    def cdf(self, values):
        """Of the flat coefficients, and then the predictions."""
        return self.weights @ stats.t.cdf(values, self.df, self.means, np.sqrt(self.squares))
