"""Noise with heavy tails."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, number
from bayeslin._engines.noise.likelihood import Likelihood
from bayeslin._noise.base import Size

_DF_SHAPE, _DF_RATE = 2.0, 0.1  # the Gamma prior on learnt degrees of freedom, cut below at 1
_FIRST_DF = 5.0
_LARGEST_LOG_DF = 15  # beyond it the law is normal, to within rounding


class StudentT(Size):
    """Heavy-tailed noise, σ·t(df), which discounts rows that lie far from the fit.

    Args:
        df: The degrees of freedom, at least 1. None learns them, under a Gamma(2, rate 0.1) prior.
        spread: As for `Gaussian`.

    >>> import numpy as np
    >>> x = np.arange(60.0)
    >>> y = 2 * x + np.random.default_rng(0).normal(size=60) + 100 * (x == 50)  # one outlier
    >>> fit = bl.fit("y ~ x", {"x": x, "y": y}, noise=bl.StudentT(df=4))
    >>> fit.coef[1:].round(1), list(fit.discounted)
    (array([2.]), [50])
    """

    df: float | None = None
    spread: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.df is not None:
            if number(self.df, "StudentT's df") < 1:
                raise BayeslinError(f"StudentT's df must be at least 1, not {self.df!r}.")
            object.__setattr__(self, "df", float(self.df))

    @property
    def _likelihood(self) -> Likelihood:
        return _Student(self.df)


@dataclass(frozen=True)
class _Student(Likelihood):
    """Unless the df are given, its one scale is log(df − 1)."""

    df: float | None

    @property
    def start(self) -> Array:
        return np.log([_FIRST_DF - 1] if self.df is None else [])

    def _df(self, points: Array) -> Array:
        if self.df is not None:
            return np.full(len(points), self.df)
        return np.asarray(1 + np.exp(np.minimum(points[:, 0], _LARGEST_LOG_DF)))

    def log_density(self, t: Array, shape: Array) -> Array:
        df = float(self._df(shape[None])[0])
        logs = np.log1p(t * t / df)
        logs *= -(df + 1) / 2
        logs += math.log(special.poch(df / 2, 0.5)) - math.log(math.pi * df) / 2
        return np.asarray(logs)

    def log_prior(self, points: Array) -> Array:
        if self.df is not None:
            return np.zeros(len(points))
        df = self._df(points)
        return np.asarray((_DF_SHAPE - 1) * np.log(df) - _DF_RATE * df + points[:, 0])

    def named(self, points: Array) -> dict[str, Array]:
        return {"df": self._df(points)} if self.df is None else {}

    def as_student(self, points: Array) -> tuple[Array, Array]:
        return np.ones(len(points)), self._df(points)

    @property
    def title(self) -> str:
        return f"Student-t with {'{df}' if self.df is None else f'{self.df:g}'} degrees of freedom"
