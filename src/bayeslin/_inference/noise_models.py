"""Noise whose spread varies from row to row, or whose tails are heavy."""

import math
from dataclasses import dataclass

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import number
from bayeslin._inference.priors import Setting

DF_SHAPE, DF_RATE = 2.0, 0.1  # the Gamma prior on learnt degrees of freedom, cut below at 1
SPREAD_SD = 5.0  # the prior sd of the change in log σ for one sd of a spread column
INDICATOR_SD = 2.5  # the same, from 0 to 1 in a column of those


class NoiseModel(Setting):
    spread: str | None
    df: float | None

    def __post_init__(self) -> None:
        if not isinstance(self.spread, str | None):
            raise BayeslinError(
                f"spread must be a formula such as '~ log(x)', not {self.spread!r}."
            )


@dataclass(frozen=True, eq=False, repr=False)
class Gaussian(NoiseModel):
    """Gaussian noise, with log σ linear in the terms of `spread`, such as `"~ log(x)"`."""

    spread: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "df", math.inf)


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(NoiseModel):
    """Heavy-tailed noise, σ·t(df), which discounts rows that lie far from the fit.

    Args:
        df: The degrees of freedom, at least 1. None learns them, under a Gamma(2, rate 0.1) prior.
        spread: As for `Gaussian`.
    """

    df: float | None = None
    spread: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.df is not None:
            if number(self.df, "StudentT's df") < 1:
                raise BayeslinError(f"StudentT's df must be at least 1, not {self.df!r}.")
            object.__setattr__(self, "df", float(self.df))
