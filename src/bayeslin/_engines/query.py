"""The questions that a posterior is asked, and the forms of its answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias, cast

import numpy as np

from bayeslin._base.values import Array
from bayeslin._linalg.quadrature import log_sum_exp
from bayeslin._linalg.student import Df, t_cdf, t_log_cdf, t_logpdf


@dataclass(frozen=True, eq=False)
class GroupRows:
    """For each of m rows and each grouping: a level, and the columns that multiply its effects."""

    levels: Array  # -1 for a fresh effect; or, of an absorbed grouping, for the average one
    Z: Array  # (m, groupings, width), in natural units, and with the ones
    labels: Array  # which rows share a fresh effect

    def __getitem__(self, rows: slice | Array) -> GroupRows:
        return GroupRows(self.levels[rows], self.Z[rows], self.labels[rows])


@dataclass(frozen=True, eq=False)
class Past:
    """For each of m series, the few rows that say all that its fitted rows do of a later one.

    That is one for a state that fades, and one for each visit otherwise. Their noise is
    y − x·θ − Σ values·u[effects], give or take σ·√doubt, for a row whose sd is σ. `x`, `y` and
    `values` have the few rows along their second axis.
    """

    x: Array
    y: Array  # measured from the coordinates' centre
    effects: Array
    values: Array
    doubt: Array

    def __getitem__(self, rows: slice | Array) -> Past:
        return Past(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class SeriesRows:
    """For each of m rows of a series: what is known before it, and its own place."""

    past: Past
    ratio: Array  # this row's sd over σ; 0 if it has no past
    gaps: Array  # the time since then, or the set of the visits that were seen; or `ENDLESS`
    paths: Array  # rows with one number share their noise over time
    times: Array  # or the visits' numbers

    def __getitem__(self, rows: slice | Array) -> SeriesRows:
        return SeriesRows(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Query:
    """m quantities x·θ, each plus its own noise if `noise` is given.

    `x` is (m, k); or it is m positions, to ask about single elements of θ.
    """

    x: Array
    noise: Array | None = None  # (m,) multiples of the noise variance: 1 / weight
    spread: Array | None = None  # the columns of a noise model's spread formula
    groups: GroupRows | None = None  # group effects to add
    series: SeriesRows | None = None  # residuals to carry on
    bends: Array | None = None  # what multiplies the curves' bends beyond their knots
    noise_levels: Array | None = None  # in the spread's grouping; -1 for a new one
    sides: Array | None = None  # of fitted rows: −1 if censored below their y, +1 if above, else 0

    def __getitem__(self, rows: slice | Array) -> Query:
        parts: Any = (None if part is None else part[rows] for part in vars(self).values())
        return Query(*parts)

    @staticmethod
    def joined(queries: Sequence[Query]) -> Query:
        if width := max(0 if query.bends is None else query.bends.shape[1] for query in queries):
            queries = [
                replace(query, bends=np.zeros((len(query.x), width)))
                if query.bends is None
                else query
                for query in queries
            ]
        return cast(Query, end_to_end(queries))

    @property
    def has_more_than_theta(self) -> bool:
        """Whether anything but x·θ and the noise enters."""
        return not (self.groups is None and self.series is None and self.bends is None)

    def times(self, matrix: Array) -> Array:
        """x @ matrix. The matrix may be sparse."""
        return dense(matrix[self.x] if self.x.ndim == 1 else self.x @ matrix)


def dense(values: Any) -> Array:
    return cast(Array, values.toarray() if hasattr(values, "toarray") else values)


def alike(labels: Array) -> Array:
    """Whether each pair of rows has the same label."""
    codes = np.unique(labels, return_inverse=True)[1]
    return np.asarray(codes[:, None] == codes)


def end_to_end(parts: Sequence[Any]) -> Any:
    """Arrays, or dataclasses of them, as one."""
    if parts[0] is None:
        return None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    by_field = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*map(end_to_end, by_field))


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

    @property
    def is_serial(self) -> bool:
        """Whether a batch's noise depends on the batch before."""
        return False

    @property
    def dense(self) -> Array:
        """θ as an array, however it is kept."""
        return dense(self.theta)

    @property
    def others(self) -> dict[str, Array]:
        """Every parameter but θ, by name."""
        return {"noise_sd": self.noise_sd}

    def expected(self, query: Query) -> Array:
        """(m, size) values for the query's rows, without noise."""
        return query.times(self.theta.T)

    def noise(self, query: Query, rng: np.random.Generator) -> Array:
        """(size, m) errors for the query's rows."""
        assert query.noise is not None
        errors = rng.standard_normal((len(query.x), len(self.noise_sd))).T
        return cast(Array, errors * self.noise_sd[:, None] * np.sqrt(query.noise))


LEVERAGE_ONE = 1e-9  # closer to 1 than this is 1


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows of the fit. y is measured from the coordinates' centre."""

    query: Query  # its noise is 1 / weight
    y: Array
    share: Array | None  # how much of each is left out: one copy, or all of a smaller count

    def __getitem__(self, rows: slice | Array) -> HeldOut:
        return HeldOut(
            self.query[rows], self.y[rows], None if self.share is None else self.share[rows]
        )

    @property
    def mass(self) -> Array:
        """What is left out: share × weight."""
        assert self.query.noise is not None
        return (1 if self.share is None else self.share) / self.query.noise


@dataclass(frozen=True, eq=False)
class Forecast:
    """For each row, a mixture: y less each component's centre is `residual`. Columns are nodes."""

    log_weights: Array | None  # normalised; None for a single node
    residual: Array
    square: Array
    df: Df
    sides: Array | None = None  # as in `Query`

    @property
    def log_densities(self) -> Array:
        """A censored row has its log probability instead."""
        z = self.residual / np.sqrt(self.square)
        logs: Array = t_logpdf(self.df, z) - np.log(self.square) / 2
        if self.sides is not None:
            rows = np.flatnonzero(self.sides)
            df = np.broadcast_to(self.df, z.shape)[rows] if np.ndim(self.df) else self.df
            logs[rows] = t_log_cdf(df, -self.sides[rows, None] * z[rows])
        return logs

    def scores(self, with_cdf: bool) -> list[Array]:
        """The mean residual, the log density at y, and, if asked for, the cdf at y."""
        logs = self.log_densities
        averaged = [self.residual]
        if with_cdf:
            averaged.append(t_cdf(self.df, self.residual / np.sqrt(self.square)))
        if self.log_weights is None:
            residual, *cdf = (values[:, 0] for values in averaged)
            return [residual, logs[:, 0], *cdf]
        weights = np.exp(self.log_weights)
        residual, *cdf = (np.einsum("ij,ij->i", values, weights) for values in averaged)
        return [residual, log_sum_exp(logs + self.log_weights), *cdf]


# Rows, and whether their cdf is wanted → `Forecast.scores`, and how many are unreliable.
LeaveOut: TypeAlias = Callable[[HeldOut, bool], tuple[list[Array], int]]
