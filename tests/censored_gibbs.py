"""Exact sampling of y = Xw + u[g] + e with y censored below, by data augmentation.

The priors are the library's defaults: flat on w and on log σ, half-Cauchy on sd(u)/σ, and
half-normal on the sd of the levels' log noise sds. Nothing here comes from the library.
"""

import numpy as np
from scipy import special


def censored_gibbs(X, y, g, is_censored, sweeps, df=None, pools_noise=False, seed=0):
    """Draws of w, σ and sd(u), as columns. `g` numbers the groups, and `df` makes e a t."""
    rng, n_groups = np.random.default_rng(seed), g.max() + 1
    n, k = X.shape
    latent, tails = y.astype(float), np.ones(n)
    level_log_sds, log_kappa, log_ratio = np.zeros(n_groups), -1.0, 0.0
    draws = np.empty((sweeps, k + 2))

    def collapsed(log_ratio, gram, sums, totals):
        """With w, u and σ integrated out: the log density, and a factor of [X y]ᵀV⁻¹[X y]."""
        precisions = totals + np.exp(-2 * log_ratio)
        lower = np.linalg.cholesky(gram - sums.T @ (sums / precisions[:, None]))
        logs = np.log(lower.diagonal())
        density = -np.log(precisions).sum() / 2 - n_groups * log_ratio
        density -= logs[:k].sum() + (n - k) * logs[k] + np.log(np.cosh(log_ratio))
        return density, lower, precisions

    for sweep in range(-sweeps // 10, sweeps):
        weights = tails * np.exp(-2 * level_log_sds)[g]
        columns = np.column_stack([X, latent])
        sums = np.column_stack([np.bincount(g, weights * column) for column in columns.T])
        given = columns.T @ (columns * weights[:, None]), sums, np.bincount(g, weights)
        proposal = log_ratio + rng.normal() * 2.5 / np.sqrt(n_groups)
        old, new = collapsed(log_ratio, *given), collapsed(proposal, *given)
        if np.log(rng.random()) < new[0] - old[0]:
            log_ratio, old = proposal, new
        _, lower, precisions = old
        sd = lower[k, k] / np.sqrt(rng.chisquare(n - k))
        w = np.linalg.solve(lower[:k, :k].T, lower[k, :k] + sd * rng.normal(size=k))
        u = (sums[:, k] - sums[:, :k] @ w) / precisions
        u += sd * rng.normal(size=n_groups) / np.sqrt(precisions)

        fitted = X @ w + u[g]
        sds = (sd / np.sqrt(weights))[is_censored]
        log_chances = special.log_ndtr((y - fitted)[is_censored] / sds)
        z = special.ndtri_exp(log_chances + np.log(rng.random(len(sds))))
        latent[is_censored] = fitted[is_censored] + sds * z
        squares = ((latent - fitted) / sd) ** 2
        if df:
            tails = rng.chisquare(df + 1, n) / (df + squares * np.exp(-2 * level_log_sds)[g])
        if pools_noise:
            level_log_sds, log_kappa = _level_noise(
                level_log_sds, log_kappa, np.bincount(g, tails * squares), np.bincount(g), rng
            )
        draws[sweep] = *w, sd, sd * np.exp(log_ratio)  # the warm-up's are overwritten
    return draws


def _level_noise(b, log_kappa, squares, counts, rng):
    """Metropolis steps in each level's log sd b, and in the log of their sd."""

    def of_levels(b):
        return -squares * np.exp(-2 * b) / 2 - counts * b - b * b * np.exp(-2 * log_kappa) / 2

    def of_kappa(value):
        return (1 - len(b)) * value - b @ b * np.exp(-2 * value) / 2 - np.exp(2 * value) / 2

    proposal = b + rng.normal(size=len(b)) * 2 / np.sqrt(2 * counts + np.exp(-2 * log_kappa))
    b = np.where(np.log(rng.random(len(b))) < of_levels(proposal) - of_levels(b), proposal, b)
    proposal = log_kappa + rng.normal() * 1.5 / np.sqrt(len(b))
    is_taken = np.log(rng.random()) < of_kappa(proposal) - of_kappa(log_kappa)
    return b, proposal if is_taken else log_kappa
