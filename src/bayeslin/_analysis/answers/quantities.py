"""The posterior of some answers: exact where they are linear, and drawn where they are relative."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, tails
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import GroupRows, Query
from bayeslin._fit.recipe import Model
from bayeslin._linalg.student import t_quantile
from bayeslin._results.distribution import Distribution
from bayeslin._results.estimate import joint_of
from bayeslin._results.targets import Targets

_DRAWS = 10_000
_SCORES = np.linspace(-4, 4, 81)


@dataclass(frozen=True, eq=False)
class Linear:
    """offset + x·θ. Predictions are for the average group, which cancels in their differences."""

    model: Model[Any]
    joint: JointPosterior | None
    x: Array
    offset: Array
    is_prediction: bool

    @staticmethod
    def of(model: Model[Any], rows: Array, are_slopes: bool = False) -> Linear:
        """From average rows of the design, or their slopes. The last column is the offset."""
        coordinates, X, offset = model.solved.coordinates, rows[:, :-1], rows[:, -1]
        if are_slopes:
            x = np.pad(X, ((0, 0), (int(coordinates.intercept), 0)))
        else:
            x, offset = coordinates.rows(X), offset + coordinates.centre[-1]
        return Linear(model, joint_of(model), x, offset, not are_slopes)

    def take(self, rows: Array) -> Linear:
        return replace(self, x=self.x[rows], offset=self.offset[rows])

    def differences(self, left: Array, right: Array) -> Linear:
        x, offset = self.x[left] - self.x[right], self.offset[left] - self.offset[right]
        return Linear(self.model, self.joint, x, offset, False)

    @cached_property
    def query(self) -> Query:
        if not (self.is_prediction and self.model.priors.absorbs):
            return Query(self.x)
        shape = len(self.x), len(self.model.priors.groups)
        average = GroupRows(np.full(shape, -1), np.zeros((*shape, 1)), np.full(shape, "", object))
        return Query(self.x, groups=average)

    @cached_property
    def mean(self) -> Array:
        solved = self.model.solved
        is_unknown = solved.undetermined(Query(self.x))
        return np.where(is_unknown, np.nan, self.offset + solved.mean(self.query))

    @cached_property
    def _law(self) -> Distribution | None:
        """Of x·θ alone."""
        targets = Parts.of([Targets(len(self.x), self.query)])
        return None if self.joint is None else Distribution(self.joint, targets)

    def quantiles(self, q: Array) -> Array:
        """(len(q), m)."""
        found = self._law.quantile(q[:, None]) if self._law else np.nan * q[:, None]
        return np.asarray(found + self.offset + 0 * self.mean)

    @property
    def positive(self) -> Array:
        return np.asarray(
            1 - (self._law.cdf(-self.offset) if self._law else np.nan) + 0 * self.mean
        )

    @property
    def sd(self) -> Array:
        """For least squares, the standard error: the scale of its t, which is below the t's sd."""
        solved = self.model.solved
        if self._law is None or self.joint is solved or solved.sandwich or self._is_normal:
            return np.asarray((self._law.sd if self._law else np.nan) + 0 * self.mean)
        lower, upper = self.quantiles(np.array(tails(0.5)))
        return np.asarray((upper - lower) / 2 / t_quantile(np.nanmax(solved.dof), 0.75))

    @property
    def _is_normal(self) -> bool:
        return bool(self.model.recipe.noise._sd) or self.model.priors.pools

    def draws(self) -> Array:
        """(m, draws), each time from the same draws of θ. Their ranks are given the exact law's
        values, which spares most of the error of drawing, and keeps a sandwich's own df."""
        if self.joint is None:
            return np.full((len(self.x), 1), np.nan)
        drawn = self.joint.draw(_DRAWS, np.random.default_rng(0)).expected(self.query)
        scores = ndtri((drawn.argsort().argsort() + 0.5) / _DRAWS)
        exact = self.quantiles(ndtr(_SCORES)).T
        return np.array([np.interp(z, _SCORES, own) for z, own in zip(scores, exact, strict=True)])


@dataclass(frozen=True, eq=False)
class Drawn:
    """A ratio has no mean, so `mean` is its value at the posterior mean."""

    mean: Array
    values: Array  # (m, draws)

    @staticmethod
    def ratio(change: Linear, base: Linear) -> Drawn:
        with np.errstate(all="ignore"):
            return Drawn(change.mean / np.abs(base.mean), change.draws() / np.abs(base.draws()))

    @staticmethod
    def growth(change: Linear, rate: float) -> Drawn:
        """For a change in log(y)/rate."""
        with np.errstate(all="ignore"):
            return Drawn(np.expm1(rate * change.mean), np.expm1(rate * change.draws()))

    def differences(self, left: Array, right: Array) -> Drawn:
        return Drawn(self.mean[left] - self.mean[right], self.values[left] - self.values[right])

    def quantiles(self, q: Array) -> Array:
        return np.asarray(np.quantile(self.values, q, axis=1, method="hazen"))

    @property
    def positive(self) -> Array:
        return np.asarray(np.heaviside(self.values, 0).mean(axis=1))

    @property
    def sd(self) -> Array:
        return np.asarray(self.values.std(axis=1))
