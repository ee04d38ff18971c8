"""What a correlation says of rows whose sd is otherwise σ. `points` has its scales at each node.

A row carries on a share of each of the rows in its `Past`, and adds something new. Part of what
it adds carries on to later rows, and the rest is its own.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.noise.part import Part
from bayeslin._engines.query import SeriesRows

Reached: TypeAlias = dict[int, Any]  # for each path, what earlier batches drew of it


class Correlation(Part, ABC):
    has_evidence = True  # its prior is proper

    @abstractmethod
    def fades(self, rows: SeriesRows, points: Array) -> tuple[Array, Array]:
        """1 less the shares, as (kinds of row, rows of a past, points); and each row's kind."""

    @abstractmethod
    def unforeseen(self, rows: SeriesRows | None, points: Array) -> Array:
        """(rows, points): the variance of what carries on, given the past. None is any row."""

    def own(self, points: Array) -> Array:
        """The variance of what does not carry on."""
        return np.zeros(len(points))

    @abstractmethod
    def shared(self, rows: SeriesRows, points: Array) -> Iterator[Array]:
        """At each point, the covariance of what carries on, between all these rows."""

    @abstractmethod
    def walk(
        self, rows: SeriesRows, points: Array, node: Array, errors: Array, reached: Reached
    ) -> None:
        """Standard errors, (rows, draws) → what carries on, in place. Each draw has its `node`."""

    @abstractmethod
    def turn(self, points: Array) -> float:
        """About the share by which whitened residuals differ between two points."""

    @abstractmethod
    def watched(self, points: Array) -> Array:
        """(points, any): variances that a few nodes should keep the means of."""

    def named_sds(self, points: Array) -> dict[str, Array]:
        """As `named`, for those that are multiples of σ."""
        return {}

    @property
    def n_repeats(self) -> float:
        """If the coefficients use up a notable share of what its scales are learnt from: that."""
        return math.inf

    @property
    def scans(self) -> dict[int, Array]:
        """For some of its scales, rising values among which a second peak may lie."""
        return {}

    @property
    def has_edge(self) -> bool:
        """Whether a series loses its fixed level as the first scale grows."""
        return False
