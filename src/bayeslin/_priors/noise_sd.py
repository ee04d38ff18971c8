"""What may be said of one noise sd."""

from typing import TypeAlias

import numpy as np

from bayeslin._base.values import Array
from bayeslin._priors.base import ScalePrior
from bayeslin._priors.flat import Flat

# Known; or with a prior, where None is p(σ) ∝ 1/σ.
NoiseSd: TypeAlias = float | ScalePrior | Flat | None


def log_noise_prior(noise: NoiseSd, log_sd: Array) -> Array:
    """As a density of log σ."""
    if isinstance(noise, ScalePrior):
        return np.asarray(log_sd + noise._log_density(np.exp(log_sd)))
    return log_sd if isinstance(noise, Flat) else np.zeros(len(log_sd))
