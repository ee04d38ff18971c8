"""The `noise=` argument: at most one each of a size, a correlation, censoring and a sandwich."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import scale
from bayeslin._noise.base import Noise, Serial, Size
from bayeslin._noise.censored import Censored
from bayeslin._noise.constant import ConstantNoise
from bayeslin._noise.sandwich import Sandwich
from bayeslin._priors.base import ScalePrior
from bayeslin._priors.flat import Flat
from bayeslin._priors.noise_sd import NoiseSd

NoiseSpec: TypeAlias = NoiseSd | Noise | list[NoiseSd | Noise]

_ONE_OF = {
    "size": "describe the noise's size or tails. Keep one, which may be StudentT(spread=...)",
    "correlation": "give a correlation. Keep one",
    "censoring": "give limits. Write one Censored(lower=..., upper=...)",
    "sandwich": "are sandwiches. For two clusterings, write Sandwich([a, b])",
}


@dataclass(frozen=True)
class NoiseParts:
    size: Size = field(default_factory=ConstantNoise)
    correlation: Serial | None = None
    sandwich: Sandwich | None = None
    censoring: Censored | None = None

    @property
    def sd(self) -> NoiseSd:
        return self.size._sd

    @property
    def is_known(self) -> bool:
        return isinstance(self.sd, float)

    @property
    def varies(self) -> bool:
        """Whether it has a spread or heavy tails."""
        return not isinstance(self.size, ConstantNoise)

    @property
    def is_modelled(self) -> bool:
        """Whether the rows must be whitened or reweighted."""
        return self.varies or self.correlation is not None or self.censoring is not None

    @property
    def has_visits(self) -> bool:
        return self.correlation is not None and "visit" in self.correlation._keys

    @property
    def is_plain(self) -> bool:
        return not self.is_modelled and self.sandwich is None

    @property
    def takes_sampling_weights(self) -> bool:
        """A weight then says how many people a row stands for, and nothing of that row's noise."""
        return self.sandwich is not None and not self.is_modelled and not self.is_known

    @property
    def without_sandwich(self) -> NoiseParts:
        return replace(self, sandwich=None)

    @property
    def _given(self) -> list[Noise]:
        size = self.size if self.varies or self.sd is not None else None
        parts = size, self.correlation, self.censoring, self.sandwich
        return [part for part in parts if part is not None]

    @property
    def keys(self) -> dict[str, Any]:
        return {role: value for part in self._given for role, value in part._keys.items()}

    def to_json(self) -> list[Any]:
        return [part._to_json() for part in self._given]

    def __repr__(self) -> str:
        given = self._given
        if self.is_plain:
            return f"noise={self.sd!r}"
        return repr(given if len(given) > 1 else given[0])


def checked_noise(noise: object) -> NoiseParts:
    parts: dict[str, Any] = {}
    for given in noise if isinstance(noise, list | tuple) else [noise]:
        if (part := _checked_part(given)) is None:
            continue
        if part._part in parts:
            raise BayeslinError(f"{parts[part._part]!r} and {part!r} both {_ONE_OF[part._part]}.")
        parts[part._part] = part
    if "censoring" in parts and "correlation" in parts:
        raise BayeslinError(
            f"There is no Censored beside {parts['correlation']!r}: a correlation is taken out by "
            "way of the other rows' residuals, and a censored row has none. Allow for the "
            "dependence with a group term, such as (1 + t | g), or with Sandwich(g)."
        )
    return NoiseParts(**parts)


def _checked_part(noise: object) -> Noise | None:
    """None for what is the default anyway."""
    if isinstance(noise, Size) and not (noise._sd or noise._spread or noise._likelihood):
        return None
    if noise is None or isinstance(noise, Noise):
        return noise
    if isinstance(noise, ScalePrior | Flat):
        return ConstantNoise(noise)
    if isinstance(noise, numbers.Real):
        return ConstantNoise(scale(noise, "The noise sd"))
    raise BayeslinError(
        "noise must be a known sd, a prior on it such as HalfNormal(scale), a noise model such "
        f"as StudentT(), or a list of those, not {noise!r}."
    )
