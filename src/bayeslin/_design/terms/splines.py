"""Regression splines: `bs`, `cr`, `ns` and `cc`."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, number, whole
from bayeslin._design.terms.summaries import Histogram
from bayeslin._design.transform import Transform

# A week, a year of months, a day, a year of weeks, an hour, a circle, a year and a day of minutes.
_USUAL_PERIODS = 7, 12, 24, 52, 60, 360, 365, 1440


class _Spline(Transform):
    """The knots are learnt here, from every row. SciPy evaluates the basis."""

    df: int | None
    knots: tuple[float, ...] | None
    lower_bound: float | None
    upper_bound: float | None
    _on_distinct_values = True
    _least_df = 3

    @property
    @abstractmethod
    def _spare(self) -> int:
        """Columns less inner knots."""

    def __post_init__(self) -> None:
        if self.df is not None and self.knots is not None:
            raise BayeslinError("give df or knots, not both.")
        if not isinstance(self.knots, tuple | None):
            raise BayeslinError("knots must be a list of numbers.")
        for value in (*(self.knots or ()), self.lower_bound, self.upper_bound):
            number(0 if value is None else value, "A knot or bound")
        whole(self._width, "df", max(self._spare, self._least_df), limits.SPLINE_COLUMNS)

    @property
    def _width(self) -> int:
        return len(self.knots or ()) + self._spare if self.df is None else self.df

    @property
    def fields(self) -> range:
        return range(1, self._width + 1)

    @property
    def learns(self) -> bool:
        return None in (self.lower_bound, self.upper_bound) or self.df is not None

    def summarise(self, x: Array, counts: Array) -> Histogram:
        return Histogram.of(x, counts)

    def state(self, summary: Histogram) -> Any:
        low = float(summary.low if self.lower_bound is None else self.lower_bound)
        high = float(
            self._upper_end(summary, low) if self.upper_bound is None else self.upper_bound
        )
        inner = self.knots or summary.inner_quantiles(
            self._width - self._spare, low, high, distinct=self._on_distinct_values
        )
        knots = [low, *sorted(map(float, inner)), high]
        if (np.diff(knots) <= 0).any():
            raise BayeslinError(
                f"the knots {np.round(knots, 6).tolist()} coincide or lie outside the data. "
                "Lower df, or give other knots."
            )
        return {"knots": knots}

    def _upper_end(self, summary: Histogram, low: float) -> float:
        return summary.high

    def apply(self, x: Array, state: Any) -> Array:
        knots = np.array((state or self.state(Histogram.of(x[:0], x[:0])))["knots"])
        return self._basis(x, knots)[:, -self._width :]

    @abstractmethod
    def _basis(self, x: Array, knots: Array) -> Array: ...


@dataclass(frozen=True)
class BSpline(_Spline, spelt="bs"):
    df: int | None = None
    knots: tuple[float, ...] | None = None
    degree: int = 3
    include_intercept: bool = False
    lower_bound: float | None = None
    upper_bound: float | None = None
    _on_distinct_values = False
    _least_df = 1

    @property
    def _spare(self) -> int:
        return whole(self.degree, "The degree", 0, limits.DEGREE) + self.spans_intercept

    @property
    def spans_intercept(self) -> bool:
        return bool(self.include_intercept)

    @property
    def fields(self) -> range:
        return range(1 - self.spans_intercept, self._width + 1 - self.spans_intercept)

    def _basis(self, x: Array, knots: Array) -> Array:
        from scipy import interpolate

        padded = np.pad(knots, self.degree, "edge")
        identity = np.eye(len(knots) + self.degree - 1)
        return np.asarray(interpolate.BSpline(padded, identity, self.degree)(x))


@dataclass(frozen=True)
class NaturalSpline(_Spline, spelt="cr cs"):
    df: int | None = None
    knots: tuple[float, ...] | None = None
    lower_bound: float | None = None
    upper_bound: float | None = None
    _spare = 2
    spans_intercept = True

    def _basis(self, x: Array, knots: Array) -> Array:
        """Each column is 1 at its own knot and 0 at the others, and a line beyond the ends."""
        from scipy.interpolate import CubicSpline

        spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        inside = np.clip(x, knots[0], knots[-1])
        return np.asarray(spline(inside) + (x - inside)[:, None] * spline(inside, 1))


@dataclass(frozen=True)
class AnchoredSpline(NaturalSpline, spelt="ns"):
    """R's: it is 0 at the lower bound, and its knots are quantiles of all the rows."""

    _spare = _least_df = 1
    _on_distinct_values = spans_intercept = False


@dataclass(frozen=True)
class CyclicSpline(NaturalSpline, spelt="cc"):
    _spare = 1

    def _upper_end(self, summary: Histogram, low: float) -> float:
        """Steps such as months close their cycle one step after the last: December is not January.

        But hours from 0 to 24, or degrees from -180 to 180, hold the closing point already.
        """
        high, values = summary.high, summary.values
        is_closed = high - low in _USUAL_PERIODS and low in (0, -high)
        if is_closed or len(values) < 2 or summary.dropped_bits:
            return high
        gaps = np.diff(values)
        if (values == np.round(values)).all():
            return high + math.gcd(*map(int, np.unique(gaps)))
        # Other numbers are steps only if one more completes a period, as with half hours.
        closed = high + float(gaps.min())
        return closed if np.isclose(closed - low, (1, 2 * np.pi, *_USUAL_PERIODS)).any() else high

    def _basis(self, x: Array, knots: Array) -> Array:
        from scipy.interpolate import CubicSpline

        identity = np.eye(len(knots) - 1)
        basis: Array = CubicSpline(knots, np.vstack([identity, identity[0]]), bc_type="periodic")(x)
        return basis
