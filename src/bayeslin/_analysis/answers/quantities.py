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
from bayeslin._linalg.student import matching_t, t_cdf, t_quantile
from bayeslin._results.distribution import Distribution
from bayeslin._results.targets import Targets

_DRAWS = 10_000
_SCORES = np.linspace(-4, 4, 81)
_MOST_ROWS = 3000  # whose covariance is formed
_ROUNDS, _DRAWS_A_ROUND = 20, 100  # for the sd of a sum over more, which is then good to 1.6%


@dataclass(frozen=True, eq=False)
class Linear:
    """Each answer is a weighted sum of some rows, each of which is offset + x·θ + group effects."""

    model: Model[Any]
    joint: JointPosterior | None
    rows: Query
    offsets: Array  # NaN for a row that has no value
    is_prediction: Array  # for each row: 1, or 0 for a slope or a contrast
    weights: Any  # a sparse matrix, (answers, rows)

    def take(self, answers: Array) -> Linear:
        return replace(self, weights=self.weights[answers])

    def differences(self, left: Array, right: Array) -> Linear:
        return replace(self, weights=self.weights[left] - self.weights[right])

    @cached_property
    def x(self) -> Array:
        return np.asarray(self.weights @ self.rows.x)

    @cached_property
    def offset(self) -> Array:
        return np.asarray(self.weights @ self.offsets)

    @cached_property
    def _asked(self) -> tuple[Query, Any]:
        """A query, and the weights of its rows; or None for them if its rows are the answers.

        A query's row has one level of each grouping. So only answers that have too are single rows.
        """
        groups, weights = self.rows.groups, self.weights
        bends = None if self.rows.bends is None else weights @ self.rows.bends
        if groups is None:
            return Query(self.x, bends=bends), None
        answers, used = weights.nonzero()
        leading = np.zeros(weights.shape[0], int)
        leading[answers] = used
        levels, labels = groups.levels[leading], groups.labels[leading]
        if (groups.levels[used] != levels[answers]).any() or (
            groups.labels[used] != labels[answers]
        ).any():
            return self.rows[np.unique(used)], weights[:, np.unique(used)]
        Z = (weights @ groups.Z.reshape(len(groups.Z), -1)).reshape(-1, *groups.Z.shape[1:])
        is_absorbed = np.array([group.is_absorbed for group in self.model.priors.groups])
        is_average = (levels < 0) & is_absorbed
        # The average absorbed level has an error of its own, which cancels in a difference.
        has_cancelled = np.abs(weights @ self.is_prediction) < 0.5
        if not Z.any() and (has_cancelled.all() or not is_average.any()):
            return Query(self.x, bends=bends), None
        levels[is_average & has_cancelled[:, None]] = 0
        return Query(self.x, groups=GroupRows(levels, Z, labels), bends=bends), None

    @property
    def has_own_effects(self) -> bool:
        """Whether any answer holds the effect of some particular level."""
        groups = self._asked[0].groups
        return groups is not None and bool(groups.Z.any())

    def _summed(self, values: Array) -> Array:
        """Values for the rows of the query that is asked → values for the answers."""
        weights = self._asked[1]
        return values if weights is None else np.asarray(weights @ values)

    @cached_property
    def mean(self) -> Array:
        solved, query = self.model.solved, self._asked[0]
        is_unknown = solved.undetermined(query if self.has_own_effects else Query(query.x))
        return self.offset + self._summed(np.where(is_unknown, np.nan, solved.mean(query)))

    @cached_property
    def _law(self) -> Distribution | _MatchedT | None:
        """Without the offset."""
        if self.joint is None:
            return None
        query, weights = self._asked
        law = Distribution(self.joint, Parts.of([Targets(len(query.x), query)]))
        return law if weights is None else _MatchedT.of(self.joint, query, law, weights)

    def quantiles(self, q: Array) -> Array:
        """(len(q), m)."""
        found = self._law.quantile(q[:, None]) if self._law else np.nan * q[:, None]
        return np.asarray(found + self.offset + 0 * self.mean)

    @property
    def positive(self) -> Array:
        return np.asarray(
            1
            - (self._law.cdf(-np.nan_to_num(self.offset)) if self._law else np.nan)
            + 0 * self.mean
        )

    @property
    def sd(self) -> Array:
        """For least squares, the standard error: the scale of its t, which is below the t's sd."""
        solved = self.model.solved
        if self._law is None or self.joint is solved or self._has_standard_errors:
            return np.asarray((self._law.sd if self._law else np.nan) + 0 * self.mean)
        lower, upper = self.quantiles(np.array(tails(0.5)))
        return np.asarray((upper - lower) / 2 / t_quantile(np.nanmax(solved.dof), 0.75))

    @property
    def _has_standard_errors(self) -> bool:
        """Whether an estimate's joint law gives them as its sds."""
        model = self.model
        return bool(model.solved.sandwich or model.recipe.noise.sd or model.priors.pools)

    def draws(self) -> Array:
        """(m, draws), each time from the same draws of θ. Their ranks are given the exact law's
        values, which spares most of the error of drawing, and keeps a sandwich's own df."""
        if self.joint is None:
            return np.full((len(self.x), 1), np.nan)
        parameters = self.joint.draw(_DRAWS, np.random.default_rng(0))
        drawn = self._summed(parameters.expected(self._asked[0]))
        scores = ndtri((drawn.argsort().argsort() + 0.5) / _DRAWS)
        exact = self.quantiles(ndtr(_SCORES)).T
        return np.array([np.interp(z, _SCORES, own) for z, own in zip(scores, exact, strict=True)])


@dataclass(frozen=True, eq=False)
class _MatchedT:
    """Sums over several levels: their exact mean and sd, with the tails of their heaviest row.

    That is their exact law wherever all rows are one kind of t, as with absorbed levels.
    """

    mean: Array
    sd: Array
    scale: Array
    df: Array

    @staticmethod
    @np.errstate(all="ignore")
    def of(joint: JointPosterior, rows: Query, law: Distribution, weights: Any) -> _MatchedT:
        if len(rows.x) > _MOST_ROWS:
            return _MatchedT._drawn(joint, rows, weights)
        covariance = joint.covariance(rows)
        variance = weights.multiply(weights @ covariance).sum(axis=1)
        sd = np.sqrt(np.maximum(variance, 0))
        _, scales, df = matching_t(law.quantile)
        heaviness = 1 + np.nan_to_num(1 / df)
        heaviest = (weights != 0).multiply(heaviness).tocsr().argmax(axis=1).reshape(-1)
        scale_per_sd = np.where(scales == 0, 1, scales / np.sqrt(covariance.diagonal()))
        return _MatchedT(weights @ law.mean, sd, sd * scale_per_sd[heaviest], df[heaviest])

    @staticmethod
    def _drawn(joint: JointPosterior, rows: Query, weights: Any) -> _MatchedT:
        """So many levels fix the scales closely, and their sum is normal."""
        rng = np.random.default_rng(0)
        sums = [weights @ joint.draw(_DRAWS_A_ROUND, rng).expected(rows) for _ in range(_ROUNDS)]
        sd = np.hstack(sums).std(axis=1)
        return _MatchedT(weights @ joint.mean(rows), sd, sd, np.full(len(sd), np.inf))

    def quantile(self, q: Array) -> Array:
        return np.asarray(self.mean + self.scale * t_quantile(self.df, q))

    @np.errstate(all="ignore")
    def cdf(self, y: Array) -> Array:
        return t_cdf(self.df, (y - self.mean) / self.scale)


@dataclass(frozen=True, eq=False)
class Drawn:
    """A ratio has no mean, so `mean` is its value at the posterior mean."""

    mean: Array
    values: Array  # (m, draws)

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
