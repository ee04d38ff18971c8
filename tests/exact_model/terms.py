"""Columns, and the priors of their coefficients."""

import numpy as np
from scipy import linalg, special
from scipy.interpolate import BSpline

from exact_model.parts import Part, diagonal, indicators, log_half_cauchy


class Term(Part):
    """Columns, and the prior of their coefficients."""

    is_flat = False

    def __init__(self, columns):
        self.columns = np.asarray(columns, float)
        self.width = self.columns.shape[1]

    def sds(self, scales, sigma):
        """The coefficients' prior sds, where they are independent. σ has the shape (chains, 1)."""
        raise NotImplementedError

    def root(self, scales, sigma):
        """T, of shape (chains, width, width)."""
        return diagonal(np.broadcast_to(self.sds(scales, sigma), (len(scales), self.width)))

    def named(self, scales, sigma):
        """The quantities to report, by name."""
        return {}


class Flat(Term):
    """An intercept, absorbed levels, or slopes with no prior."""

    is_flat = True

    def sds(self, scales, sigma):
        return 1.0


class Normal(Term):
    """wⱼ ~ N(0, sd²), in natural units."""

    def __init__(self, columns, sd):
        super().__init__(columns)
        self.sd = sd

    def sds(self, scales, sigma):
        return self.sd


class Laplace(Term):
    """wⱼ ~ Laplace(0, b), which is N(0, 2b²vⱼ) with vⱼ exponential. The scales are log vⱼ."""

    def __init__(self, columns, b):
        super().__init__(columns)
        self.b = b
        self.size = self.width

    def log_prior(self, scales):
        return (scales - np.exp(scales)).sum(axis=1)

    def sds(self, scales, sigma):
        return self.b * np.sqrt(2 * np.exp(scales))


class Shrink(Term):
    """On d columns of unit sd, wⱼ ~ N(0, σ²τ²/d) with τ half-Cauchy. The scale is log τ."""

    size = 1

    def log_prior(self, scales):
        return log_half_cauchy(scales[:, 0])

    def sds(self, scales, sigma):
        return sigma * np.exp(scales) / np.sqrt(self.width) / self.columns.std(axis=0)


class Horseshoe(Term):
    """On d columns of unit sd, wⱼ ~ N(0, σ²τ²κⱼ²/d). The scales are log τ and each log κⱼ."""

    def __init__(self, columns):
        super().__init__(columns)
        self.size = 1 + self.width

    def log_prior(self, scales):
        return log_half_cauchy(scales).sum(axis=1)

    def sds(self, scales, sigma):
        tau = np.exp(scales[:, :1])
        kappa = np.exp(scales[:, 1:])
        return sigma * tau * kappa / np.sqrt(self.width) / self.columns.std(axis=0)


class SpikeAndSlab(Term):
    """On d columns of unit sd, wⱼ is N(0, σ²τ²) with probability π, and otherwise 0.

    τ is half-Cauchy, and π ~ Beta(1, d/expected − 1). Each column has a uniform variable, and is in
    if that is under π. The scales are log τ, the logit of π, and the logits of those variables.
    """

    def __init__(self, columns):
        super().__init__(columns)
        self.size = 2 + self.width
        self.expected = min(5, self.width / 2)

    def log_prior(self, scales):
        def log_beta(logit, b):
            return special.log_expit(logit) + b * special.log_expit(-logit)

        share = log_beta(scales[:, 1], self.width / self.expected - 1)
        uniforms = log_beta(scales[:, 2:], 1).sum(axis=1)
        return log_half_cauchy(scales[:, 0]) + share + uniforms

    def sds(self, scales, sigma):
        is_in = scales[:, 2:] < scales[:, 1:2]
        return is_in * sigma * np.exp(scales[:, :1]) / self.columns.std(axis=0)


class Bends(Term):
    """What a cubic spline of k coefficients adds to a straight line.

    Its slope is a random walk, made orthogonal to a line over the rows. Its prior variance averages
    σ²τ², and √τ is half-Cauchy. The scale is log √τ, which has its peak where log τ does.
    """

    size = 1

    def __init__(self, x, k):
        knots = np.pad(np.quantile(np.unique(x), np.linspace(0, 1, k - 2)), 3, "edge")
        places = (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
        lengths = (places[2:] - places[:-2]) / 2
        hinges = np.maximum(places[:, None] - places[1:-1], 0) * np.sqrt(lengths)
        bends = BSpline(knots, hinges, 3)(x)
        line = np.column_stack([np.ones(len(x)), x])
        bends -= line @ np.linalg.lstsq(line, bends)[0]
        super().__init__(bends / np.sqrt((bends**2).sum(axis=1).mean()))

    def log_prior(self, scales):
        return log_half_cauchy(scales[:, 0])

    def sds(self, scales, sigma):
        return sigma * np.exp(2 * scales)


def b_splines(x, n, k):
    """With knots from the first n of x: their values, their penalty and their Gram matrix."""
    breaks = np.quantile(x[:n], np.linspace(0, 1, k - 2))
    knots = np.pad(breaks, 3, "edge")
    basis, places = BSpline(knots, np.eye(k), 3), (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
    slopes = np.diff(np.eye(k), axis=0) / np.diff(places)[:, None]
    second = np.diff(slopes, axis=0) / np.sqrt(places[2:] - places[:-2])[:, None]
    even = (np.arange(6000) + 0.5) / 6000
    by_range = breaks[0] + even * np.ptp(breaks)
    by_piece = np.interp(even, np.linspace(0, 1, k - 2), breaks)
    on_grid = basis(np.append(by_range, by_piece))
    gram, penalty = on_grid.T @ on_grid / len(on_grid), second.T @ second
    # It is scaled so that the bends' variance averages 1.
    root = np.linalg.cholesky(gram)
    white = np.linalg.solve(root, np.linalg.solve(root, penalty).T)
    return basis(x), penalty * np.sum(1 / np.linalg.eigvalsh(white)[2:]), gram


class Surface(Term):
    """What a tensor product of two splines adds to a, b and a·b, with a τ for each direction."""

    size = 2

    def __init__(self, a, b, k):
        (A, S_a, M_a), (B, S_b, M_b) = (b_splines(x, len(x), k) for x in (a, b))
        penalties = np.kron(S_a, M_b), np.kron(M_a, S_b)
        bends = linalg.eigh(penalties[0] + np.pi * penalties[1], np.kron(M_a, M_b))[1][:, 4:]
        columns = (A[:, :, None] * B[:, None, :]).reshape(len(a), -1) @ bends
        along = np.array([np.diag(bends.T @ S @ bends) for S in penalties])
        along[along < 1e-9 * along.max()] = 0
        self.precisions = along * np.sum(columns.var(axis=0) / along.sum(axis=0))
        super().__init__(columns - columns.mean(axis=0))

    def log_prior(self, scales):
        return log_half_cauchy(scales).sum(axis=1)

    def sds(self, scales, sigma):
        return sigma / np.sqrt(np.exp(-4 * scales) @ self.precisions)


class Pooled(Term):
    """Effects for each level of a grouping."""


class Intercepts(Pooled):
    """Each level's intercept is N(0, σ²s²) with s half-Cauchy. The scale is log s."""

    size = 1

    def __init__(self, labels, name):
        super().__init__(indicators(labels))
        self.name = name

    def log_prior(self, scales):
        return log_half_cauchy(scales[:, 0])

    def sds(self, scales, sigma):
        return sigma * np.exp(scales)

    def named(self, scales, sigma):
        return {f"sd(Intercept | {self.name})": self.sds(scales, sigma)[:, 0]}


class InterceptsAndSlopes(Pooled):
    """With x centred and at unit sd, each level's intercept and slope are N(0, σ²LLᵀ).

    The scales are the logs of two half-Cauchy sds, and atanh of a correlation that is LKJ(2).
    """

    size = 3

    def __init__(self, labels, name, x):
        levels = indicators(labels)
        standard = (x - x.mean()) / x.std()
        super().__init__(np.hstack([levels, levels * standard[:, None]]))
        self.name = name
        self.at_zero = np.array([1, -x.mean() / x.std()])

    def log_prior(self, scales):
        # LKJ(2) is proportional to 1 − r², and so is the derivative of r = tanh(scale).
        correlation = -4 * np.log(np.cosh(scales[:, 2]))
        return log_half_cauchy(scales[:, :2]).sum(axis=1) + correlation

    def _level_root(self, scales, sigma):
        L = np.zeros((len(scales), 2, 2))
        L[:, 0, 0] = np.exp(scales[:, 0])
        L[:, 1, 0] = np.exp(scales[:, 1]) * np.tanh(scales[:, 2])
        L[:, 1, 1] = np.exp(scales[:, 1]) / np.cosh(scales[:, 2])
        return sigma[:, :, None] * L

    def root(self, scales, sigma):
        return np.kron(self._level_root(scales, sigma), np.eye(self.width // 2))

    def named(self, scales, sigma):
        """The intercept that is reported is the one at x = 0."""
        sd = np.linalg.norm(self.at_zero @ self._level_root(scales, sigma), axis=1)
        return {f"sd(Intercept | {self.name})": sd}
