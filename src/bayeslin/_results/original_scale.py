"""Predictions in the response's own units, for a model of its logarithm."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.figures import figure
from bayeslin._base.values import Array, Seed, floats
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Apply, Column, Constant
from bayeslin._present.display import Summary
from bayeslin._results.distribution import Distribution

_RATES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True)
class Logarithm:
    """The response is log(column + shift)/rate."""

    column: str
    rate: float
    shift: float

    @staticmethod
    def of(design: Design) -> Logarithm | None:
        node = (
            design.response.node if isinstance(design, FormulaDesign) and design.response else None
        )
        if not isinstance(node, Apply) or node.function not in _RATES:
            return None
        rate, shift = _RATES[node.function], float(node.function == "log1p")
        match node.arguments[0]:
            case Column(name):
                return Logarithm(name, rate, shift)
            case Apply("Add", (Column(name), Constant(value)) | (Constant(value), Column(name))):
                return Logarithm(name, rate, shift + value)
            case Apply("Sub", (Column(name), Constant(value))):
                return Logarithm(name, rate, shift - value)
        return None

    @np.errstate(over="ignore")
    def undo(self, values: Array) -> Array:
        result: Array = (
            np.expm1(self.rate * values) + (1 - self.shift)
            if self.shift
            else np.exp(self.rate * values)
        )
        return result


class OriginalScale(Distribution):
    """Quantiles carry over exactly. The centre is the median, since the mean is seldom finite."""

    def __init__(self, logs: Distribution, logarithm: Logarithm, is_light_tailed: bool) -> None:
        self._logs, self._logarithm, self._is_light_tailed = logs, logarithm, is_light_tailed

    def _moment(self, power: int) -> Array:
        """Of column + shift. The exponential of a t, or of any law with unknown σ, has none."""
        if not self._is_light_tailed:
            return self._logs.mean + np.inf
        return np.exp(self._logs._cumulant(power * self._logarithm.rate))

    @cached_property
    def mean(self) -> Array:
        """Infinite unless the noise sd is known. Use `median`."""
        return self._moment(1) - self._logarithm.shift

    @cached_property
    def sd(self) -> Array:
        return (
            np.sqrt(self._moment(2) - self._moment(1) ** 2)
            if self._is_light_tailed
            else self._moment(2)
        )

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
        logs, rate = self._log(y), self._logarithm.rate
        stretch: Array = np.where(np.isneginf(logs), 0, logs) + math.log(rate)
        return self._logs.logpdf(logs / rate) - stretch

    def sample(self, size: int, seed: Seed = None) -> Array:
        return self._logarithm.undo(self._logs.sample(size, seed))

    def _summary(self) -> Summary:
        if not isinstance(self._logs.mean, np.ndarray):
            return self._logs._summary()
        figures = np.column_stack([self.median, self.interval()])
        rows = [[str(i), *map(figure, values)] for i, values in enumerate(figures)][:20]
        more = [f"{len(figures) - 20:,} more rows are not shown."] * (len(figures) > 20)
        title = f"Distribution of {counted(len(figures), 'value')} of {self._logarithm.column}"
        return Summary(title, {}, ["", "median", "2.5%", "97.5%"], rows, more)


def in_original_units(
    predictive: Distribution, design: Design, is_noise_known: bool
) -> Distribution:
    if logarithm := Logarithm.of(design):
        return OriginalScale(predictive, logarithm, is_noise_known)
    if isinstance(design, FormulaDesign) and design.response and not design.response.is_bare:
        raise BayeslinError(
            f"original_scale cannot undo {design.response.name}. It undoes log, log2, log10 and "
            "log1p of a column, or of a column plus a constant."
        )
    return predictive
