"""Noise whose spread varies from row to row."""

import math

from bayeslin._noise.base import Noise
from bayeslin._noise.constant import ConstantNoise
from bayeslin._noise.reweighted import Reweighted


class Gaussian(Reweighted):
    """Gaussian noise, with log σ linear in the terms of `spread`, such as `"~ log(x)"`."""

    spread: str | None = None
    df = math.inf

    def _simplified(self) -> Noise:
        return ConstantNoise() if self.spread is None else self
