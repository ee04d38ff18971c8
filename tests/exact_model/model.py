"""The density of the scales, and the coefficients given them."""

import numpy as np
from scipy import special

from exact_model.parts import Part, above


class LogSigma(Part):
    """p(σ) ∝ 1/σ is flat in log σ."""

    size = 1


def cholesky(matrices):
    """NaN where a wild proposal has lost its rank to rounding. It is then refused."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return np.array(list(map(cholesky, matrices))) if matrices.ndim > 2 else matrices * np.nan


class Model:
    """`names` are those of the first columns, whose coefficients are reported.

    `positive` names one whose prior is cut off below 0.
    """

    def __init__(self, y, terms, noise, names, positive=None):
        self.positive = None if positive is None else names.index(positive)
        self.terms = terms
        self.noise = noise
        self.names = names
        self.rows = np.column_stack([*(term.columns for term in terms), y])
        self.is_proper = np.concatenate([np.full(term.width, not term.is_flat) for term in terms])
        self.parts = [LogSigma(), noise, *terms]
        self.size = sum(part.size for part in self.parts)
        self.scales_of = _spans(self.parts, [part.size for part in self.parts])
        self.columns_of = _spans(terms, [term.width for term in terms])

    def sigma(self, scales):
        return np.exp(scales[:, :1])

    def root(self, scales):
        """The terms' T along a diagonal, and then a 1 that leaves y as it is."""
        width = self.rows.shape[1]
        T = np.zeros((len(scales), width, width))
        T[:, -1, -1] = 1
        for term, columns in self.columns_of.items():
            T[:, columns, columns] = term.root(scales[:, self.scales_of[term]], self.sigma(scales))
        return T

    def products(self, scales, latent):
        """The cross-products of W[D y], and log|W|. Only the noise changes them."""
        noise_scales = scales[:, self.scales_of[self.noise]]
        rows, log_determinant = self.noise.whitened(self.rows, noise_scales, latent)
        return rows.mT @ rows, log_determinant

    def factor(self, scales, products):
        """The Cholesky factor of [[A, b], [bᵀ, zᵀz]]."""
        T = self.root(scales) / self.sigma(scales)[:, :, None]
        return cholesky(T.mT @ products[0] @ T + np.diag(np.append(self.is_proper, 0)))

    def log_density(self, scales, products):
        """The posterior density of the scales, given the latent variables."""
        F = self.factor(scales, products)
        pivots = F.diagonal(axis1=1, axis2=2)
        noise = products[1] - len(self.rows) * scales[:, 0]
        likelihood = noise - np.log(pivots[:, :-1]).sum(axis=1) - pivots[:, -1] ** 2 / 2
        prior = sum(part.log_prior(scales[:, span]) for part, span in self.scales_of.items())
        if self.positive is not None:
            likelihood += special.log_ndtr(-self._bound(scales, F)[1])
        return likelihood + prior

    def _loadings(self, scales, F):
        """The reported coefficients are (F's last row + standard normals) times these."""
        reported = self.root(scales)[:, : len(self.names), :-1]
        return np.linalg.solve(F[:, :-1, :-1], reported.mT)

    def _bound(self, scales, F):
        """The direction in which those normals are bounded, and their least value along it."""
        direction = self._loadings(scales, F)[:, :, self.positive]
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        return direction, -(F[:, -1, :-1] * direction).sum(axis=1)

    def moments(self, scales, products):
        """The means and variances of the reported coefficients, given all but the coefficients."""
        F = self.factor(scales, products)
        loadings = self._loadings(scales, F)
        means, variances = (F[:, -1:, :-1] @ loadings)[:, 0], (loadings**2).sum(axis=1)
        if self.positive is None:
            return means, variances
        direction, least = self._bound(scales, F)
        along, least = (direction[:, None] @ loadings)[:, 0], least[:, None]
        mills = np.sqrt(2 / np.pi) / special.erfcx(least / np.sqrt(2))
        return means + along * mills, variances - along**2 * mills * (mills - least)

    def drawn_errors(self, scales, products, rng):
        """e = (y − Dw)/σ, at a draw of the coefficients given all else."""
        F = self.factor(scales, products)
        normals = rng.normal(size=F[:, -1, :-1].shape)
        if self.positive is not None:
            direction, least = self._bound(scales, F)
            normals += direction * (above(least, rng) - (direction * normals).sum(axis=1))[:, None]
        shifted = F[:, -1, :-1] + normals
        u = np.linalg.solve(F[:, :-1, :-1].mT, shifted[:, :, None])
        w = (self.root(scales)[:, :-1, :-1] @ u)[:, :, 0]
        return (self.rows[:, -1] - w @ self.rows[:, :-1].T) / self.sigma(scales)

    def named(self, scales, latent):
        sigma = self.sigma(scales)
        found = {"noise_sd": sigma[:, 0]}
        for term in self.terms:
            found |= term.named(scales[:, self.scales_of[term]], sigma)
        return found | self.noise.named(scales[:, self.scales_of[self.noise]], latent)


def _spans(owners, sizes):
    ends = np.cumsum(sizes)
    return {o: slice(end - size, end) for o, size, end in zip(owners, sizes, ends, strict=True)}
