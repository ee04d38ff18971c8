"""Independent Gaussian noise with one sd: what `noise=` means unless it is a noise model."""

import numbers
from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._base.figures import figure
from bayeslin._base.settings import Setting
from bayeslin._base.values import scale
from bayeslin._noise.base import Noise
from bayeslin._priors.base import ScalePrior
from bayeslin._priors.flat import Flat
from bayeslin._priors.noise_sd import NoiseSd


class ConstantNoise(Noise):
    sd: NoiseSd = None

    def __post_init__(self) -> None:
        family = "known" if isinstance(self.sd, float) else "prior" if self.sd else "unknown"
        object.__setattr__(self, "_family", family)

    @property
    def _sd(self) -> NoiseSd:
        return self.sd

    def _to_json(self) -> Any:
        return self.sd._to_json() if isinstance(self.sd, Setting) else self.sd

    def __repr__(self) -> str:
        return f"noise={self.sd!r}"

    def _facts(self, joint: Any, level: float) -> dict[str, str]:
        sources = {"known": "as given", "unknown": "learnt from the data"}
        source = sources.get(self._family, f"under the prior {self.sd!r}")
        return {"Noise": f"sd {figure(joint.noise_sd)}, {source}"}


def checked_noise(noise: object) -> Noise:
    if isinstance(noise, Noise):
        return noise._simplified()
    if noise is None or isinstance(noise, ScalePrior | Flat):
        return ConstantNoise(noise)
    if isinstance(noise, numbers.Real):
        return ConstantNoise(scale(noise, "The noise sd"))
    raise BayeslinError(
        "noise must be a known sd, a prior on it such as HalfNormal(scale), or a noise model such "
        f"as StudentT(), not {noise!r}."
    )
