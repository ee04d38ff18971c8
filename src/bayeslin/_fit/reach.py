"""Whether new rows lie far outside the fitted ones, judged by what a fit keeps anyway.

A value is far if it is 20 sds from its column's mean. A long tail has a few of those among many
rows, so they count only if they alone bring the rows' root mean square distance to 10 sds.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Apply, Column, Learnt, Node, Together, columns_in
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.penalised_spline import PenalisedSpline, extent
from bayeslin._design.terms.poly import Poly
from bayeslin._design.terms.rbf import Bumps
from bayeslin._design.terms.splines import BSpline, CyclicSpline, NaturalSpline
from bayeslin._stats.moments import Moments, column_squares

_SDS, _SHARE = 20, (10 / 20) ** 2
# Too large a unit moves values only as far as 0. That shows in a column that keeps clear of it.
_CLEAR_OF_ZERO, _TIMES_TOO_SMALL = 4, 50
_LEAST_ROWS = 5
_LOG_BASES = {"log": math.e, "log1p": math.e, "log2": 2, "log10": 10}


@dataclass(frozen=True, eq=False)
class _Watched:
    name: str
    values: Array
    mean: float
    sd: float
    node: Node | None = None  # if the values are those of one expression
    lowest: float = 0.0  # of the fitted values, if that is known

    def farthest(self) -> int | None:
        """The row, if there are enough far values to report."""
        reach = _SDS * self.sd
        size = np.abs(self.values)
        if isinstance(self.node, Apply) and (base := _LOG_BASES.get(self.node.function)):
            reach = min(reach, max(math.log(100, base), 5 * self.sd))  # a unit is a fixed step
        if self.sd**2 >= 0.999 * self.mean * (1 - self.mean) > 0:  # it may mark a rare level
            reach = max(reach, 1)
        distance = np.abs(self.values - self.mean) / reach
        usual = abs(self.mean) if abs(self.mean) > _CLEAR_OF_ZERO * self.sd else self.lowest
        if not isinstance(self.node, Apply):
            is_small = (size > 0) & (size < usual / _TIMES_TOO_SMALL)
            distance = np.maximum(distance, is_small)
        is_far = np.sum(distance[distance >= 1] ** 2) >= _SHARE * len(distance)
        return int(np.argmax(distance)) if is_far else None


def far_columns(
    design: Design, moments: Moments, block: Block, centred: Array | None
) -> dict[str, str]:
    """Each column that is far out, and its farthest value as text.

    `centred` ends with the columns of X less their means, if those are at hand.
    """
    m, width = block.X.shape
    # In a sparse column, any value that is not 0 is many sds out.
    if moments.rows < _LEAST_ROWS or not m or not width or moments.is_sparse:
        return {}
    # Uneven weights narrow the sd, by about the root of their mean over their geometric mean.
    scale = math.exp(-moments.log_weight / moments.n) / moments.n
    mean = moments.origin[:-1]
    squares = column_squares(moments.factor)[:-1]
    new = _squares(block.X - mean if centred is None else centred)[-width:]
    least = (_CLEAR_OF_ZERO - 0.1) ** 2 * max(1, _SHARE * m)  # what either kind of fault brings
    watched = list(_of_curves(design, block)) if isinstance(design, FormulaDesign) else []
    for j in (new > least * scale * squares).nonzero()[0].tolist():
        if (sd := math.sqrt(scale * squares[j])) > 1e-14 * abs(mean[j]):
            watched += _of_column(design, j, block.X[:, j], mean[j], sd, moments.n)
    found = ((column, column.farthest()) for column in watched)
    return dict(_example(design, block, column, row) for column, row in found if row is not None)


def _squares(x: Array) -> Array:
    """By column. Short rows are first joined end to end, which is several times as fast."""
    if len(x) < 1024 or not x.flags.c_contiguous:
        return column_squares(x)
    cut = len(x) // 32 * 32
    joined = column_squares(x[:cut].reshape(cut // 32, -1))
    return np.asarray(joined.reshape(32, -1).sum(axis=0) + column_squares(x[cut:]))


def _of_column(
    design: Design, j: int, values: Array, mean: float, sd: float, n: float
) -> Iterator[_Watched]:
    """Not the columns of a category or a basis; nor a product, where its parts can be judged."""
    if not isinstance(design, FormulaDesign):
        yield _Watched(design.slopes[j], values, mean, sd)
        return
    term = next(
        t for t, positions in design.term_columns.items() if j + design.intercept in positions
    )
    factors = [design.factors[text] for text in dict(itertools.chain(*design.terms[term]))]
    numbers = [factor for factor in factors if not isinstance(factor, Category)]
    if not numbers or any(map(_is_curve, numbers)):
        return
    direct = [
        f for f in design.factors.values() if _is_curve(f) or (f.is_bare and f.name in design.terms)
    ]
    judged = {name for f in direct if not isinstance(f, Category) for name in columns_in(f.node)}
    is_bare = len(factors) == 1 and factors[0].is_bare
    if not is_bare and judged >= {name for f in numbers for name in columns_in(f.node)}:
        return
    if len(numbers) < len(factors):  # within a rare level, a fitted row can be √n sds out
        sd *= max(1, 3 * math.sqrt(n) / _SDS)
    node = factors[0].node if len(factors) == 1 else None
    yield _Watched(":".join(factor.name for factor in numbers), values, mean, sd, node)


def _is_curve(factor: Factor) -> bool:
    return bool(_bases(factor))


def _bases(factor: Factor) -> list[Learnt]:
    """A curve has one, and a surface one for each side."""
    nodes = factor.node.arguments if isinstance(factor.node, Together) else [factor.node]
    return [n for n in nodes if isinstance(n, Learnt) and n.transform.fields and n.transform.learns]


def _of_curves(design: FormulaDesign, block: Block) -> Iterator[_Watched]:
    for factor in design.factors.values():
        for node in _bases(factor):
            batch = block.usable_batch()
            fitted = _extent(node, design.states[node.text])
            if batch and fitted:
                values = node.argument.evaluate(design.scope(batch))
                yield _Watched(factor.name, values, *fitted[:2], node.argument, fitted[2])


def _extent(node: Learnt, state: Any) -> tuple[float, float, float] | None:
    """The middle, sd and lowest value of a curve's argument. For an sd, range/4 will do."""
    match node.transform:
        case Poly():
            return state["origin"] + state["a"][0], state["b"][0], 0
        case PenalisedSpline(period=None):
            low, high = extent(state)
        case Bumps():
            low, high = state["ends"]
        case BSpline() | NaturalSpline() if not isinstance(node.transform, CyclicSpline):
            low, *_, high = state["knots"]
        case _:
            return None
    return (low + high) / 2, (high - low) / 4, low


def _example(design: Design, block: Block, watched: _Watched, row: int) -> tuple[str, str]:
    """As the user wrote it, if it comes from one column."""
    name = watched.name
    value = watched.values[row]
    batch = block.usable_batch()
    names = set(columns_in(watched.node)) if watched.node else ()
    if isinstance(design, FormulaDesign) and batch and len(names) == 1:
        (name,) = names
        if name in design.kinds:
            value = Column(name).evaluate(design.scope(batch))[row]
        if design.kinds.get(name) == "date":
            return name, str(np.datetime64(math.floor(value), "D"))
    return name, f"{value:.6g}"
