"""Priors on coefficients, and on the noise sd. They are values, and hold no data."""

from __future__ import annotations

from dataclasses import dataclass, fields
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, floats, frozen, positive, scale


@dataclass(frozen=True, eq=False, repr=False)
class Setting:
    """A prior or a noise model. Subclasses register by name, which is how they are saved."""

    _kinds: ClassVar[dict[str, type[Setting]]] = {}

    def __init_subclass__(cls) -> None:
        Setting._kinds[cls.__name__] = cls

    def _to_json(self) -> dict[str, Any]:
        values = {
            field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)
        }
        return {"kind": type(self).__name__, **values}

    @staticmethod
    def _from_json(saved: dict[str, Any]) -> Setting:
        return Setting._kinds[saved["kind"]](**{k: v for k, v in saved.items() if k != "kind"})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Setting) and self._to_json() == other._to_json()

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        given = ((field.name, getattr(self, field.name)) for field in fields(self))
        shown = ", ".join(f"{name}={_brief(value)}" for name, value in given if value is not None)
        return f"{type(self).__name__}({shown})"

    def _keep(self, name: str, ndim: int = 1, *, above_zero: bool = False) -> None:
        """Check a numeric argument, and keep a private copy."""
        value, what = getattr(self, name), f"{type(self).__name__}'s {name}"
        array = floats(value, what).copy()
        if array.ndim > ndim or not array.size or not np.isfinite(array).all():
            shape = "a matrix of them" if ndim == 2 else "one for each coefficient"
            raise BayeslinError(f"{what} must be a finite number, or {shape}, not {value!r}.")
        if above_zero:
            scale(float(array.min()), what)
            scale(float(array.max()), what)
        object.__setattr__(self, name, frozen(array) if array.ndim else float(array))


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and len(value) <= 6:
            return f"[{', '.join(map(_brief, value))}]"
        return f"<{'×'.join(map(str, value.shape))}>"
    return repr(value) if isinstance(value, str) else f"{value:.6g}"


class Prior(Setting):
    """A prior on some coefficients."""


class StatedPrior(Prior):
    """A prior in the coefficients' own units."""

    def _summary(self, tail: float) -> tuple[ArrayLike, Array, Array]:
        """The mean, the sd, and the distance from the mean that has probability `tail` beyond."""
        raise NotImplementedError


class LearntPrior(Prior):
    """A prior that learns its scale from the data, and so does not depend on units."""


@dataclass(frozen=True, eq=False, repr=False)
class Flat(Prior):
    """No prior knowledge: a constant density. As `noise=`, a constant density on σ."""


@dataclass(frozen=True, eq=False, repr=False)
class Normal(StatedPrior):
    """A Gaussian prior in the coefficients' own units, independent of σ.

    Args:
        mean: One number, or one for each coefficient covered.
        sd: One number, or one for each coefficient covered.
        cov: Their covariance matrix, in place of `sd`.
    """

    mean: ArrayLike = 0.0
    sd: ArrayLike | None = None
    cov: ArrayLike | None = None

    def __post_init__(self) -> None:
        if (self.sd is None) == (self.cov is None):
            raise BayeslinError("Normal needs either sd= or cov=, and not both.")
        self._keep("mean")
        if self.cov is None:
            self._keep("sd", above_zero=True)
        else:
            self._keep("cov", ndim=2)
            self._root()

    def _summary(self, tail: float) -> tuple[ArrayLike, Array, Array]:
        sd = self._root() if self.cov is None else np.linalg.norm(self._root(), axis=1)
        return self.mean, sd, -NormalDist().inv_cdf(tail) * sd

    def _root(self) -> Array:
        """The sds, or the lower Cholesky factor of the covariance."""
        if self.cov is None:
            return np.asarray(self.sd)
        cov = np.atleast_2d(np.asarray(self.cov, float))
        try:
            root = np.linalg.cholesky(cov)
            sd = np.sqrt(cov.diagonal())
            if np.all(np.abs(cov - cov.T) <= 1e-8 * np.outer(sd, sd)):
                return root
        except np.linalg.LinAlgError:
            pass
        raise BayeslinError("Normal's cov must be a square, symmetric, positive definite matrix.")


@dataclass(frozen=True, eq=False, repr=False)
class Laplace(StatedPrior):
    """The density exp(−|w − mean|/scale), in the coefficients' own units, independent of σ.

    Its mode is the lasso with penalty σ²/scale. Each argument is one number, or one for each
    coefficient covered.
    """

    mean: ArrayLike = 0.0
    scale: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.scale is None:
            raise BayeslinError("Laplace needs scale=. To learn the scale, use BayesianLasso().")
        self._keep("mean")
        self._keep("scale", above_zero=True)

    def _summary(self, tail: float) -> tuple[ArrayLike, Array, Array]:
        size = np.asarray(self.scale, float)
        return self.mean, size * 2**0.5, -np.log(2 * tail) * size


@dataclass(frozen=True, eq=False, repr=False)
class Shrink(LearntPrior):
    """Pull the slopes towards zero, by an amount that is learnt from the data.

    With its d columns scaled to unit sd, wⱼ ~ N(0, σ²τ²/d) and τ ~ half-Cauchy(0, 1).
    """


@dataclass(frozen=True, eq=False, repr=False)
class BayesianLasso(LearntPrior):
    """Park and Casella's prior: on columns of unit length, wⱼ ~ Laplace(0, σ/ℓ), ℓ² ~ Gamma.

    Args:
        shape: The Gamma's shape.
        rate: The Gamma's rate. Default: the number of rows over 100, so that the prior on effects
            does not tighten as rows arrive.
    """

    shape: float = 1.0
    rate: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", positive(self.shape, "BayesianLasso's shape"))
        if self.rate is not None:
            object.__setattr__(self, "rate", positive(self.rate, "BayesianLasso's rate"))


@dataclass(frozen=True, eq=False, repr=False)
class Horseshoe(LearntPrior):
    """Leave strong slopes alone, and pull the others hard towards zero.

    On its d columns of unit sd, wⱼ ~ N(0, σ²τ²κⱼ²/d), with τ and each κⱼ half-Cauchy(0, 1).
    """


@dataclass(frozen=True, eq=False, repr=False)
class NoisePrior(Setting):
    """A proper prior on the noise sd."""

    scale: float
    _tail: ClassVar[float]  # the density falls as σ to the minus this

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", scale(self.scale, f"{type(self).__name__}'s scale"))

    def _log_density(self, sd: Array) -> Array:
        raise NotImplementedError


class HalfNormal(NoisePrior):
    """σ ~ |N(0, scale²)|, in the response's units."""

    _tail = np.inf

    def _log_density(self, sd: Array) -> Array:
        result: Array = 0.5 * np.log(2 / np.pi) - np.log(self.scale) - 0.5 * (sd / self.scale) ** 2
        return result


class HalfCauchy(NoisePrior):
    """σ ~ |Cauchy(0, scale)|, in the response's units."""

    _tail = 2.0

    def _log_density(self, sd: Array) -> Array:
        result: Array = np.log(2 / (np.pi * self.scale)) - np.log1p((sd / self.scale) ** 2)
        return result
