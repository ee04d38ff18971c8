"""What terms and noises share."""

import numpy as np
from scipy import special


def log_half_cauchy(log_scale):
    """The density of the logarithm of a half-Cauchy(0, 1) variable, up to a constant."""
    return -np.log(np.cosh(log_scale))


def diagonal(values):
    return values[:, :, None] * np.eye(values.shape[1])


def indicators(labels):
    return (labels[:, None] == np.unique(labels)).astype(float)


class Part:
    """A part of a model, with `size` unknown scales. Each scale ranges over the whole line."""

    size = 0

    def log_prior(self, scales):
        """The density of the scales, up to a constant."""
        return np.zeros(len(scales))


def accepts(log_ratio, rng):
    return -rng.exponential(size=len(log_ratio)) < log_ratio


def above(limit, rng):
    """Standard normal draws, each given that it is above its limit."""
    return -special.ndtri_exp(special.log_ndtr(-limit) - rng.exponential(size=limit.shape))
