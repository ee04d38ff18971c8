"""Predictions in the response's own units, for a model of its logarithm."""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.figures import figure
from bayeslin._base.values import Array, Seed, floats
from bayeslin._design.logarithm import Logarithm
from bayeslin._fit.recipe import Model
from bayeslin._fit.unexplained import log_means
from bayeslin._present.display import Summary
from bayeslin._results.distribution import Distribution
from bayeslin._results.targets import Targets


class OriginalScale(Distribution):
    """Quantiles carry over exactly. The exponential of a t has no mean and no sd.

    But given the parameters, a row's expected value is finite. That is what adds up to totals, so
    its posterior median is reported as the mean.
    """

    def __init__(self, logs: Distribution, logarithm: Logarithm, model: Model[Any]) -> None:
        self._logs = logs
        self._logarithm = logarithm
        self._model = model

    def _moment(self, power: int) -> Array:
        """Of column + shift, where `has_moments`."""
        return np.exp(self._logs._cumulant(power * self._logarithm.rate))

    @cached_property
    def mean(self) -> Array:
        if has_moments(self._model):
            return self._moment(1) - self._logarithm.shift
        return self._logs._of_parts(partial(expected_values, self._model, self._logarithm))

    @cached_property
    def sd(self) -> Array:
        if has_moments(self._model):
            sd: Array = np.sqrt(self._moment(2) - self._moment(1) ** 2)
            return sd
        return self._logs.mean + np.inf

    @cached_property
    def cov(self) -> Array:
        raise BayeslinError(
            "There is no cov on the original scale. Use sample(), or the logs' cov."
        )

    def interval(self, level: float = 0.95) -> Array:
        return self._logarithm.undo(self._logs.interval(level))

    def quantile(self, q: ArrayLike) -> Array:
        return self._logarithm.undo(self._logs.quantile(q))

    def _log(self, y: ArrayLike) -> Array:
        with np.errstate(divide="ignore"):
            logs: Array = np.log(np.maximum(floats(y, "y") + self._logarithm.shift, 0))
        return logs[:, 0] if logs.shape == (self._logs.mean.shape[0], 1) else logs

    def cdf(self, y: ArrayLike) -> Array:
        return self._logs.cdf(self._log(y) / self._logarithm.rate)

    def logpdf(self, y: ArrayLike) -> Array:
        logs = self._log(y)
        rate = self._logarithm.rate
        stretch: Array = np.where(np.isneginf(logs), 0, logs) + math.log(rate)
        return self._logs.logpdf(logs / rate) - stretch

    def sample(self, size: int, seed: Seed = None) -> Array:
        return self._logarithm.undo(self._logs.sample(size, seed))

    def _summary(self) -> Summary:
        if not isinstance(self._logs.mean, np.ndarray):
            return self._logs._summary()
        figures = np.column_stack([self.mean, self.median, self.interval()])
        rows = [[str(i), *map(figure, values)] for i, values in enumerate(figures)][:20]
        more = [f"{len(figures) - 20:,} more rows are not shown."] if len(figures) > 20 else []
        title = f"Distribution of {counted(len(figures), 'value')} of {self._logarithm.column}"
        return Summary(title, {}, ["", "mean", "median", "2.5%", "97.5%"], rows, more)


def has_moments(model: Model[Any]) -> bool:
    """Whether predictions have normal tails, as they do if no scale is unknown."""
    noise = model.recipe.noise
    return noise.is_known and not (model.priors.pools or noise.sandwich)


@np.errstate(over="ignore")
def expected_values(model: Model[Any], logarithm: Logarithm, targets: Targets) -> Array:
    """For the rows of the targets' query."""
    logs = log_means(model, logarithm.rate, targets.query, targets.offset)
    return np.asarray(np.exp(logs) - logarithm.shift)


def in_original_units(predictive: Distribution, model: Model[Any]) -> Distribution:
    logarithm = Logarithm.to_undo(model.stats._design)
    return OriginalScale(predictive, logarithm, model) if logarithm else predictive
