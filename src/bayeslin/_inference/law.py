"""What every posterior can answer, whichever route produced it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayeslin._base.values import Array
from bayeslin._inference.system import Coordinates


@dataclass(frozen=True, eq=False)
class Query:
    """m quantities x·θ, each plus its own noise if `noise` is given.

    `x` is (m, k); or it is m positions, to ask about single elements of θ.
    """

    x: Array
    noise: Array | None = None  # (m,) multiples of the noise variance: 1 / weight
    spread: Array | None = None  # the columns of a noise model's spread formula

    def __getitem__(self, rows: slice | Array) -> "Query":
        return Query(
            self.x[rows], *(None if v is None else v[rows] for v in (self.noise, self.spread))
        )

    def times(self, matrix: Array) -> Array:
        """x @ matrix."""
        product: Array = matrix[self.x] if self.x.ndim == 1 else self.x @ matrix
        return product


class Marginals(Protocol):
    def cdf(self, y: Array) -> Array: ...
    def logpdf(self, y: Array) -> Array: ...
    def quantile(self, q: Array) -> Array: ...
    def cumulant(self, t: Array) -> Array:
        """log E exp(t·value), for one t."""


@dataclass(frozen=True, eq=False)
class Draws:
    theta: Array  # (size, k)
    noise_sd: Array  # (size,)

    def noise(self, query: Query, rng: np.random.Generator) -> Array:
        """(size, m) errors for the query's rows."""
        assert query.noise is not None
        errors = rng.standard_normal((len(query.x), len(self.theta))).T
        result: Array = errors * self.noise_sd[:, None] * np.sqrt(query.noise)
        return result


class Predictor(Protocol):
    """The part of a `Law` that predictions and draws need."""

    coordinates: Coordinates
    theta: Array

    @property
    def size(self) -> int: ...
    def variance(self, query: Query) -> Array: ...
    def marginals(self, query: Query) -> Marginals: ...
    def draw(self, size: int, rng: np.random.Generator) -> Draws: ...


class Law(ABC):
    """The joint posterior of θ and the noise."""

    coordinates: Coordinates
    theta: Array  # the mean

    @property
    @abstractmethod
    def size(self) -> int:
        """The numbers that `marginals` holds for each row."""

    @property
    @abstractmethod
    def noise_sd(self) -> float: ...

    @property
    def log_evidence(self) -> float | None:
        return None

    @abstractmethod
    def variance(self, query: Query) -> Array: ...

    @abstractmethod
    def covariance(self, x: Array) -> Array:
        """Of the quantities x·θ."""

    @abstractmethod
    def marginals(self, query: Query) -> Marginals: ...

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Draws: ...
