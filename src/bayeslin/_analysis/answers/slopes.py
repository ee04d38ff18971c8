"""How each row of a design changes with one column, by finite differences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayeslin._base.values import Array
from bayeslin._data.batch import Batch, Request
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Apply, Node, columns_in
from bayeslin._design.logarithm import RATES

Encoder = Callable[[Batch], Array]

_STEP = 1e-6
_FINEST = 1e-14  # of a value; a smaller step is lost in its rounding
_NARROWING = 100
_NARROWINGS = 3
_DISAGREEMENT = 1e-3  # between the slopes on the two sides of a row
_GROWTH = 1.01  # of a slope, as its step narrows. That of x**0.99 at 0 grows by 1.05
_ROUNDING = 1e-11  # of a value; a smaller change in it says nothing of its slope


@dataclass(frozen=True)
class Extent:
    low: float = np.inf
    high: float = -np.inf
    is_binary: bool = True

    @staticmethod
    def of(x: Array) -> "Extent":
        return Extent(x.min(), x.max(), bool(np.isin(x, (0, 1)).all())) if len(x) else Extent()

    def __add__(self, other: "Extent") -> "Extent":
        is_binary = self.is_binary and other.is_binary
        return Extent(min(self.low, other.low), max(self.high, other.high), is_binary)


@dataclass(frozen=True)
class Slopes:
    """The question of each row's slope in a column of numbers."""

    column: str
    span: Extent
    unit: Encoder | None = None  # a function of the column, such as its log, to measure it by

    @np.errstate(all="ignore")
    def of(self, encode: Encoder, batch: Batch) -> Array:
        """(rows, columns). A slope is infinite if it keeps growing as its step narrows."""
        slopes = self._in_column(encode, batch)
        return slopes / self._in_column(self.unit, batch) if self.unit else slopes

    def _in_column(self, encode: Encoder, batch: Batch) -> Array:
        x = numbers_of(batch, self.column)
        width = self.span.high - self.span.low or abs(self.span.high) or 1
        reach = np.abs(x) + (self.span.low <= 0) * 1e-3 * width  # so that log(x) stays clear of 0
        step = np.maximum(_STEP * np.minimum(reach, width), 1e-10 * np.abs(x))
        sides, _ = self._differences(encode, batch, step)
        slopes = _median(sides)
        left, _, right = sides
        is_rough = ~(np.abs(left - right) <= _DISAGREEMENT * np.abs(left))
        if len(rows := np.flatnonzero(is_rough.any(axis=1))):
            finer = self._narrowed(encode, batch.take(rows), step[rows], sides[:, rows])
            slopes[rows] = np.where(is_rough[rows], finer, slopes[rows])
        return slopes

    def _narrowed(self, encode: Encoder, batch: Batch, step: Array, sides: Array) -> Array:
        """For rows at a kink, a step or the end of a domain, where a slope may not have settled."""
        slopes = _median(sides)
        finest = _FINEST * np.abs(numbers_of(batch, self.column))
        is_open = np.ones(slopes.shape, bool)
        is_growing = np.zeros(slopes.shape, bool)
        for _ in range(_NARROWINGS):
            step = step / _NARROWING
            finer, sizes = self._differences(encode, batch, step)
            is_open &= _steepest(finer) * step[:, None] > _ROUNDING * sizes
            is_open &= (step > finest)[:, None]
            has_grown = _steepest(finer) > _GROWTH * _steepest(sides)
            slopes = np.where(is_open & (has_grown | is_growing), _median(finer), slopes)
            is_growing = np.where(is_open, has_grown, is_growing)
            is_open &= has_grown
            sides = finer
        return np.where(is_growing, np.inf, slopes)

    def _differences(self, encode: Encoder, batch: Batch, step: Array) -> tuple[Array, Array]:
        """The slopes just below, at and just above each row; and the sizes of its values."""
        x = numbers_of(batch, self.column)
        places = x + np.outer([-3, -1, 1, 3], step)
        requests = [request for request in batch.columns if _is_number(request, self.column)]
        encoded = []
        for place in places:
            moved = {request: batch.columns[request] - x + place for request in requests}
            encoded.append(encode(replace(batch, columns=batch.columns | moved)))
        sizes = np.fmax(np.abs(encoded[1]), np.abs(encoded[2]))
        return np.diff(encoded, axis=0) / np.diff(places, axis=0)[:, :, None], sizes


def _median(sides: Array) -> Array:
    """The central slope, unless a step lies in it. At the end of a domain only one side exists."""
    left, central, right = sides
    median = np.clip(central, np.minimum(left, right), np.maximum(left, right))
    return np.asarray(np.where(np.isnan(left), right, np.where(np.isnan(right), left, median)))


def _steepest(sides: Array) -> Array:
    return np.asarray(np.fmax(np.abs(sides[0]), np.abs(sides[2])))


def _is_number(request: Request, column: str) -> bool:
    return request[0] == column and request[1] not in ("label", "group")


def numbers_of(batch: Batch, column: str) -> Array:
    return np.asarray(next(v for r, v in batch.columns.items() if _is_number(r, column)))


def offset_of(design: FormulaDesign, batch: Batch) -> Array:
    """It is not checked, since a slope may step beyond the end of its domain."""
    offsets = (factor.node.evaluate(design.scope(batch)) for factor in design.offsets.values())
    return sum(offsets, np.zeros(batch.n))


def logged_column(design: Design, asked: str) -> tuple[str, Encoder | None]:
    """The column that is asked about; and its logarithm, if that factor was named instead.

    The slope of a logged response in such a factor is an elasticity.
    """
    if not isinstance(design, FormulaDesign) or asked in dict(design.requests()):
        return asked, None
    for factor in design.factors.values():
        is_logarithm = isinstance(factor.node, Apply) and factor.node.function in RATES
        if is_logarithm and factor.name.replace(" ", "") == asked.replace(" ", ""):
            return columns_in(factor.node)[0], partial(_values_of, design, factor.node)
    return asked, None


def _values_of(design: FormulaDesign, node: Node, batch: Batch) -> Array:
    return np.asarray(node.evaluate(design.scope(batch))[:, None])
