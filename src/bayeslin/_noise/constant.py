"""Gaussian noise with one sd: what `noise=` means by None, a number or a prior on an sd."""

from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._base.settings import Setting
from bayeslin._noise.base import Size
from bayeslin._priors.flat import Flat
from bayeslin._priors.noise_sd import NoiseSd


class ConstantNoise(Size):
    sd: NoiseSd = None

    def __post_init__(self) -> None:
        if isinstance(self.sd, Flat) and self.sd._is_bounded:
            raise BayeslinError(
                f"Bounds are for coefficients, so the noise cannot be {self.sd!r}. To say how "
                "large its sd may be, use noise=HalfNormal(scale)."
            )

    @property
    def _sd(self) -> NoiseSd:
        return self.sd

    def _to_json(self) -> Any:
        return self.sd._to_json() if isinstance(self.sd, Setting) else self.sd

    def __repr__(self) -> str:
        return repr(self.sd)
