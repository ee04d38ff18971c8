"""What a prior must say about itself."""

import math
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.settings import Setting
from bayeslin._base.values import Array, scale
from bayeslin._linalg.gaussian import GaussianPrior


class Prior(Setting):
    """A prior on some coefficients: w = mean + root·u, where its family gives the law of u."""

    _family: ClassVar[str]  # "normal" and "shrink" are Gaussian given τ; the others are sampled

    @property
    def _is_bounded(self) -> bool:
        return False

    def _check(self, n: int, noun: str, has_intercept: bool) -> None:
        """Refuse coefficients that it cannot cover."""

    def _describe(self, subject: str) -> str:
        return f"{self!r} on {subject}"

    def _log_density(self, bound: GaussianPrior, w: Array, noise_sd: Array) -> Array:
        """Of its own coefficients w, along the last axis, given σ."""
        raise BayeslinError(
            f"{self!r} has no density in closed form. Normal, Laplace and Shrink have one; "
            "log_likelihood needs none."
        )


class StatedPrior(Prior):
    """A prior in the coefficients' own units. u is standard "normal", or standard "laplace"."""

    def _bind(self, columns: Array) -> GaussianPrior:
        raise NotImplementedError

    @property
    def _sd(self) -> float:
        """Of u."""
        return self._reach(0.5)[0]

    def _reach(self, tail: float) -> tuple[float, float]:
        """The sd of u, and the value that has probability `tail` above it."""
        return 1.0, -NormalDist().inv_cdf(tail)

    def _check(self, n: int, noun: str, has_intercept: bool) -> None:
        for name, value in vars(self).items():
            is_own = name in self._kind.__dataclass_fields__  # a subclass may keep other things
            if is_own and np.ndim(value) and len(value) != n:
                raise BayeslinError(
                    f"The prior's {name} has length {len(value)}, but it covers {counted(n, noun)}."
                )


class LearntPrior(Prior):
    """A prior that learns its scale τ from the data, and so does not depend on units.

    u is στ times a standard variable: normal for the family "shrink".
    """

    def _scales(self, columns: Array, measured: Array, lent: Array) -> Array:
        """What it takes for each of the k columns' sds. `lent` has one for an empty level too."""
        return lent

    def _bind(self, columns: Array, scales: Array, d: int, n: float) -> GaussianPrior:
        """Variance 1/d at unit sd, where d columns vary in n rows. A scale of 0 is left out."""
        columns = columns[scales[columns] > 0]
        return GaussianPrior(columns, np.zeros(len(columns)), 1 / (scales[columns] * math.sqrt(d)))

    def _check(self, n: int, noun: str, has_intercept: bool) -> None:
        if has_intercept:
            raise BayeslinError(
                f"{self!r} is for slopes. Give the Intercept a Normal prior, or none."
            )

    def _describe(self, subject: str) -> str:
        return f"{self!r} on {subject}, with its strength learnt from the data"


class ScalePrior(Setting):
    """A proper prior on an sd."""

    scale: float
    _tail: ClassVar[float]  # the density falls as σ to the minus this

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", scale(self.scale, f"{type(self).__name__}'s scale"))

    def _log_density(self, sd: Array) -> Array:
        raise NotImplementedError
