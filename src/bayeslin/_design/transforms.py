"""Transforms that learn from all the rows. Each one's state is plain JSON."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, number, whole
from bayeslin._design.summaries import Histogram, Rule


class Transform(ABC):
    """Its fields are the arguments that a formula may give it, after the column."""

    @property
    def spans_intercept(self) -> bool:
        """Whether its columns sum to one, so that an intercept makes the first redundant."""
        return False

    @property
    def fields(self) -> range | None:
        """The numbers in its columns' names, or None if it gives a single column."""
        return None

    @property
    def learns(self) -> bool:
        return True

    @abstractmethod
    def summarise(self, x: Array, counts: Array) -> Any:
        """A summary of some rows. Summaries add."""

    @abstractmethod
    def state(self, summary: Any) -> Any: ...

    @abstractmethod
    def apply(self, x: Array, state: Any) -> Array: ...


@dataclass(frozen=True)
class Center(Transform):
    def summarise(self, x: Array, counts: Array) -> Rule:
        return Rule.of(x, counts, 1)

    def state(self, summary: Rule) -> Any:
        return {"origin": summary.origin, "offset": summary.recurrence()[0][0], "sd": 1.0}

    def apply(self, x: Array, state: Any) -> Array:
        result: Array = (x - state["origin"] - state["offset"]) / state["sd"]
        return result


@dataclass(frozen=True)
class Scale(Center):
    ddof: int = 1

    def __post_init__(self) -> None:
        whole(self.ddof, "ddof", 0, 1)

    def summarise(self, x: Array, counts: Array) -> Rule:
        return Rule.of(x, counts, 2)

    def state(self, summary: Rule) -> Any:
        n, spread = float(summary.weights.sum()), summary.recurrence()[1]
        if not spread or n <= self.ddof:
            raise BayeslinError("the column does not vary, so it cannot be scaled.")
        return super().state(summary) | {"sd": spread[0] * (n / (n - self.ddof)) ** 0.5}


@dataclass(frozen=True)
class Poly(Transform):
    """Polynomials that are orthonormal over the rows, as in R; or, if `raw`, plain powers."""

    degree: int = 1
    raw: bool = False

    def __post_init__(self) -> None:
        whole(self.degree, "The degree", 1, limits.DEGREE)

    @property
    def fields(self) -> range:
        return range(1, self.degree + 1)

    @property
    def learns(self) -> bool:
        return not self.raw

    def summarise(self, x: Array, counts: Array) -> Rule:
        return Rule.of(x, counts, self.degree + 1)

    def state(self, summary: Rule) -> Any:
        a, b = summary.recurrence()
        if len(b) < self.degree:
            raise BayeslinError(f"the column has only {len(a)} distinct values. Lower the degree.")
        return {"origin": summary.origin, "n": float(summary.weights.sum()), "a": a, "b": b}

    def apply(self, x: Array, state: Any) -> Array:
        if self.raw:
            return np.column_stack([x**power for power in self.fields])
        x, a, b = x - state["origin"], state["a"], state["b"]
        p = [np.zeros_like(x), np.full_like(x, state["n"] ** -0.5)]
        for k in range(self.degree):
            p.append(((x - a[k]) * p[-1] - b[k - 1] * p[-2]) / b[k])
        return np.column_stack(p[2:])


class _Spline(Transform):
    """The knots are learnt here, from every row. formulaic evaluates the basis."""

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
        high = float(summary.high if self.upper_bound is None else self.upper_bound)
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

    def apply(self, x: Array, state: Any) -> Array:
        low, *inner, high = (state or self.state(Histogram.of(x[:0], x[:0])))["knots"]
        columns = self._basis(x, knots=inner, lower_bound=low, upper_bound=high, _state={})
        return np.column_stack([np.broadcast_to(columns[i], x.shape) for i in self.fields])

    @abstractmethod
    def _basis(self, x: Array, **knots: Any) -> Any: ...


@dataclass(frozen=True)
class BSpline(_Spline):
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

    def _basis(self, x: Array, **knots: Any) -> Any:
        from formulaic.transforms import basis_spline

        return basis_spline(
            x, degree=self.degree, include_intercept=True, extrapolation="extend", **knots
        )


@dataclass(frozen=True)
class NaturalSpline(_Spline):
    df: int | None = None
    knots: tuple[float, ...] | None = None
    lower_bound: float | None = None
    upper_bound: float | None = None
    _spare = 2
    spans_intercept = True

    def _basis(self, x: Array, **knots: Any) -> Any:
        from formulaic.transforms import natural_cubic_spline

        return natural_cubic_spline(x, **knots)


@dataclass(frozen=True)
class CyclicSpline(NaturalSpline):
    _spare = 1

    def _basis(self, x: Array, **knots: Any) -> Any:
        from formulaic.transforms import cyclic_cubic_spline

        return cyclic_cubic_spline(x, **knots)


TRANSFORMS: dict[str, type[Transform]] = {
    "center": Center,
    "scale": Scale,
    "poly": Poly,
    "bs": BSpline,
    "cr": NaturalSpline,
    "cs": NaturalSpline,
    "cc": CyclicSpline,
}
