"""Array types, and checks on the plain values that callers pass."""

import math
import numbers
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | None

EPS = float(np.finfo(float).eps)


def number(value: object, name: str) -> float:
    """A finite real number."""
    if (
        isinstance(value, bool)
        or not isinstance(value, (float, numbers.Real))
        or not math.isfinite(value)
    ):
        raise BayeslinError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def positive(value: object, name: str, *, or_zero: bool = False) -> float:
    result = number(value, name)
    if result < 0 or (result == 0 and not or_zero):
        allowed = "zero or positive" if or_zero else "positive"
        raise BayeslinError(f"{name} must be {allowed}, not {value!r}.")
    return result


def scale(value: object, name: str) -> float:
    """A positive number that can be squared."""
    result = positive(value, name)
    if not 1 / limits.MAGNITUDE < result < limits.MAGNITUDE:
        raise BayeslinError(
            f"{name} must lie between {1 / limits.MAGNITUDE:g} and {limits.MAGNITUDE:g}."
        )
    return result


def whole(value: object, name: str, least: int = 0, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise BayeslinError(f"{name} must be a whole number, not {value!r}.")
    if not least <= int(value) <= most:
        bound = f"at least {least:,}" if int(value) < least else f"at most {most:,}"
        raise BayeslinError(f"{name} must be {bound}, not {value!r}.")
    return int(value)


def check_length(name: str, length: int, n: int) -> None:
    if length != n:
        raise BayeslinError(f"The lengths differ: there are {n} rows, but {name} has {length}.")


def tails(level: float) -> tuple[float, float]:
    """The probabilities at the two ends of a central interval."""
    if not 0 < number(level, "level") < 1:
        raise BayeslinError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2, (1 + level) / 2


def floats(values: object, name: str) -> Array:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise BayeslinError(f"{name} must be numbers: {error}.") from None


def generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise BayeslinError(
            f"seed must be a whole number of 0 or more, or a NumPy Generator, not {seed!r}."
        ) from None


def frozen(array: Array) -> Array:
    """Results are values: a caller who writes into one gets an error, not a changed model."""
    array.flags.writeable = False
    return array


def shaped(array: Array, *shape: int) -> Array:
    """A saved array of finite floats, with the shape that it must have; -1 is any length."""
    matches = all(want in (-1, have) for want, have in zip(shape, array.shape, strict=True))
    if not matches or array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError("An array does not fit the model.")
    return array.astype(float, copy=False)


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays of one part of a model, named so that they can be saved beside the others."""
    return {prefix + name: array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Those that `prefixed` named, under their own names again."""
    return {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }
