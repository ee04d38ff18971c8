"""The posterior of some answers: exact where they are linear, and otherwise drawn."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, tails
from bayeslin._engines.integrated.peak import PeakPosterior
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Draws, GroupRows, Marginals, Query
from bayeslin._engines.sampled.posterior import Empirical
from bayeslin._fit.recipe import Model
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import matching_t, t_quantile
from bayeslin._results.distribution import Distribution, broadcast_shape
from bayeslin._results.targets import Targets

_DRAWS, _LEAST_DRAWS = 10_000, 2000
_DRAWN_VALUES = 20_000_000
_SCORES = np.linspace(-4, 4, 81)
_MOST_ROWS = 3000  # whose covariance is formed
_ROUNDS, _DRAWS_A_ROUND = 20, 100  # for the sd of a sum over more, which is then good to 1.6%
_NORMAL_DF = 1e9


@dataclass(frozen=True, eq=False)
class Linear:
    """Each answer is a weighted sum of some rows, each of which is offset + x·θ + group effects."""

    model: Model[Any]
    joint: JointPosterior | None
    rows: Query
    offsets: Array  # NaN for a row that has no value
    is_prediction: Array  # for each row: 1, or 0 for a slope or a contrast
    weights: Any  # a sparse matrix, (answers, rows)
    # A coefficient stands as the table has it, even where it carries a dependent column's effect.
    is_as_tabled: bool = False

    has_mean = True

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
        levels = groups.levels[leading]
        labels = groups.labels[leading]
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
        solved = self.model.solved
        query = self._asked[0]
        if self.is_as_tabled:
            return np.asarray(self.offset + solved.mean(query))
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

    def evaluate(self, method: str, argument: Array) -> Array:
        """One of the `Marginals` methods, at every element of the broadcast argument."""
        gaps = np.broadcast_to(0 * self.mean, broadcast_shape(argument, len(self.mean)))
        if self._law is None:
            return np.full(gaps.shape, np.nan)
        offset = np.nan_to_num(self.offset)
        if method == "quantile":
            return np.asarray(self._law._evaluate(method, argument) + offset + gaps)
        return np.asarray(self._law._evaluate(method, argument - offset) + gaps)

    def quantiles(self, q: Array) -> Array:
        """(len(q), m)."""
        return self.evaluate("quantile", q[:, None])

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

    @np.errstate(all="ignore")
    def correlations(self) -> Array:
        query, weights = self._asked
        if self.joint is None:
            return np.full((len(self.mean),) * 2, np.nan)
        if len(query.x) > _MOST_ROWS:
            return np.atleast_2d(np.corrcoef(self.sample(_LEAST_DRAWS, np.random.default_rng(0))))
        covariance = self.joint.covariance(query)
        if weights is not None:
            covariance = weights @ (weights @ covariance).T
        sds = np.sqrt(covariance.diagonal())
        return np.asarray(covariance / np.outer(sds, sds))

    @np.errstate(all="ignore")
    def degrees_of_freedom(self) -> Array:
        """Of the Student-t that each answer is most like."""
        return matching_t(lambda q: self.evaluate("quantile", np.asarray(q)))[2]

    @np.errstate(all="ignore")
    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """(m, size) joint draws."""
        if self.joint is None:
            return np.full((len(self.mean), size), np.nan)
        drawn = self._summed(self.joint.draw(size, rng).expected(self._asked[0]))
        drawn += (self.offset + 0 * self.mean)[:, None]
        if not isinstance(self.joint, PeakPosterior):
            return drawn
        # At a likelihood's peak the draws are normal, and each answer has a t of its own.
        scores = np.nan_to_num((drawn.T - self.mean) / self.sd)
        return np.asarray((self.mean + self.sd * t_quantile(self._df, ndtr(scores))).T)

    @property
    def _df(self) -> Array:
        return np.nan_to_num(self.degrees_of_freedom(), nan=np.inf, posinf=np.inf)

    def parameters(self, size: int = _DRAWS) -> Draws | None:
        """The fixed draws of the model's parameters, from which other functions are worked out."""
        n_rows = max(len(self._asked[0].x), len(self.mean))
        if n_rows * _LEAST_DRAWS > _DRAWN_VALUES:
            raise BayeslinError(
                f"This answer is drawn, which serves up to {_DRAWN_VALUES // _LEAST_DRAWS:,} "
                "levels. Ask about fewer, or on the model's own scale."
            )
        size = min(size, max(_DRAWN_VALUES // max(n_rows, self.x.shape[1]), _LEAST_DRAWS))
        return self.joint.draw(size, np.random.default_rng(0)) if self.joint else None

    def draws(self, parameters: Draws | None) -> Array:
        """(m, draws). Their ranks are given the exact law's values, which spares most of the
        error of drawing, and keeps each answer's own df."""
        if parameters is None:
            return np.full((len(self.x), 1), np.nan)
        drawn = self._summed(parameters.expected(self._asked[0]))
        if "spike" in self.model.priors.families:  # interpolation would blur the spike
            return np.asarray(drawn + (self.offset + 0 * self.mean)[:, None])
        size = drawn.shape[1]
        scores = ndtri((np.arange(size) + 0.5) / size)
        for row, exact in zip(drawn, self.quantiles(ndtr(_SCORES)).T, strict=True):
            row[np.argsort(row)] = np.interp(scores, _SCORES, exact)
        return drawn


def _each(marginals: Marginals, m: int, method: str, argument: Array) -> Array:
    """`Marginals` take one value for each of their m rows at a time."""
    shape = broadcast_shape(argument, m)
    table = np.broadcast_to(argument, shape).reshape(-1, m)
    return np.reshape([getattr(marginals, method)(values) for values in table], shape)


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

    def _evaluate(self, method: str, argument: Array) -> Array:
        law = Mixture.single(self.mean, self.scale**2, np.minimum(self.df, _NORMAL_DF)[:, None])
        return _each(law, len(self.mean), method, argument)


@dataclass(frozen=True, eq=False)
class Drawn:
    """Answers that are not linear in the coefficients. `mean` is whatever centre suits them."""

    mean: Array
    sd: Array
    values: Array  # (m, draws)
    has_mean: bool = True  # if not, `mean` is the median

    @staticmethod
    @np.errstate(invalid="ignore")
    def about(centre: Array, values: Array) -> Drawn:
        return Drawn(centre, values.std(axis=1), values)

    def take(self, answers: Array) -> Drawn:
        return Drawn(self.mean[answers], self.sd[answers], self.values[answers], self.has_mean)

    def differences(self, left: Array, right: Array) -> Drawn:
        values = self.values[left] - self.values[right]
        if self.has_mean:
            return Drawn.about(self.mean[left] - self.mean[right], values)
        return Drawn(np.median(values, axis=1), np.full(len(left), np.inf), values, False)

    @cached_property
    def _empirical(self) -> Empirical:
        """A row with an undefined draw has a centre of NaN."""
        return Empirical(np.where(np.isnan(self.values).any(axis=1), np.nan, 0), self.values)

    def evaluate(self, method: str, argument: Array) -> Array:
        m, size = self.values.shape
        if method == "quantile":  # each draw stands in the middle of its share of the mass
            argument = np.clip((argument * size - 0.5) / max(size - 1, 1), 0, 1)
        return np.asarray(_each(self._empirical, m, method, argument) + self._empirical.centre)

    @np.errstate(all="ignore")
    def correlations(self) -> Array:
        return np.atleast_2d(np.corrcoef(self.values))

    def scores(self) -> Drawn:
        """The normal scores of the draws' ranks."""
        ranks = self.values.argsort().argsort()
        return Drawn.about(0 * self.mean, ndtri((ranks + 0.5) / self.values.shape[1]))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        kept = self.values.shape[1]
        return self.values[:, rng.choice(kept, size, replace=size > kept)]
