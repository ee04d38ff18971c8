"""What a noise model must say about itself. It describes one part of the model, and no more."""

from __future__ import annotations

from typing import Any, ClassVar

from bayeslin._base.errors import BayeslinError
from bayeslin._base.settings import Setting
from bayeslin._engines.noise.correlation import Correlation
from bayeslin._engines.noise.likelihood import Likelihood
from bayeslin._priors.noise_sd import NoiseSd


class Noise(Setting):
    _part: ClassVar[str]  # the field of `NoiseParts` that it fills

    @property
    def _keys(self) -> dict[str, Any]:
        """Role → a column's name, or a value for each row: what it needs as each block's `keys`."""
        return {}


class Size(Noise):
    """The size and the tails of each row's noise. A field named `spread` is its spread formula."""

    _part = "size"

    def __post_init__(self) -> None:
        if not isinstance(self._spread, str | None):
            raise BayeslinError(
                f"spread must be a formula such as '~ log(x)', not {self._spread!r}."
            )

    @property
    def _sd(self) -> NoiseSd:
        """What the user said of the overall sd."""
        return None

    @property
    def _spread(self) -> str | None:
        return getattr(self, "spread", None)

    @property
    def _likelihood(self) -> Likelihood | None:
        """None is the normal law."""
        return None


class Serial(Noise):
    """Noise that carries on along `time`, within each series of `by`."""

    time: str | None = None
    by: str | None = None

    _part = "correlation"
    _title: ClassVar[str]  # as in "AR(1) noise along day"

    def __post_init__(self) -> None:
        for name in "time", "by":
            if not isinstance(value := getattr(self, name), str | None):
                raise BayeslinError(
                    f"{type(self).__name__}'s {name} must be a column's name, not "
                    f"{type(value).__name__}."
                )
        if self.time is not None and self.time == self.by:
            raise BayeslinError(f"{self.by!r} cannot be both the time and the series.")

    @property
    def _keys(self) -> dict[str, Any]:
        named = {"time": self.time, "series": self.by}
        return {role: name for role, name in named.items() if name is not None}

    def _correlation(self, clock: Any) -> Correlation:
        """`clock` is what the rows showed of their times: a `Clock`, or a `Schedule` of visits."""
        raise NotImplementedError
