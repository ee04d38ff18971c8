"""`s(a, b)`: a tensor product of two penalised splines, with a smoothness along each.

The penalty for bending along a is that of a curve, averaged over the range of b; and the reverse.
Each side has the columns 1, a line, and its bends, which are orthogonal over its range. Column
[i, j] of the surface is column i of the first side times column j of the second, less its mean
over the rows. By the orthogonality the penalty is diagonal, and [i, j] has the prior precision

    (i is a bend) · size_j² / τ_a²  +  (j is a bend) · size_i² / τ_b²,

where a column's size is its root mean square over the range. That leaves a, b and a·b flat.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, whole
from bayeslin._design.expressions import Learnt, Node, Scope, Together
from bayeslin._design.terms.factor import Factor, Learner
from bayeslin._design.terms.penalised_spline import (
    PenalisedSpline,
    ramp_sizes,
    unseen_ramps,
    unseen_sizes,
)
from bayeslin._design.terms.smooth import Side, Smooth
from bayeslin._design.terms.summaries import Histogram

CELLS = 50  # along each side of the grid that records where the rows lie
Cells = frozenset[tuple[int, int]]

_FIRST_K = 13  # of each side. With 10, the band held under 92% of a random field
_FIRST_K_BY = 6  # with a `by`, whose levels multiply the columns
_FEWEST_VALUES = 3  # with two, a side could only be a line
_N_STRAIGHT = 2  # the constant and the line, with which each side's columns begin
_FARTHEST_CELL = 1 << 20
_PIECE_ROWS = 1 << 15


@dataclass(frozen=True)
class _SideSpline(PenalisedSpline):
    @property
    def first_k(self) -> int:
        return _FIRST_K_BY if self.by else _FIRST_K

    def state(self, summary: Histogram, grown_k: int | None = None) -> Any:
        if len(summary.counts) < _FEWEST_VALUES:
            raise BayeslinError(
                f"a side of a surface needs at least {_FEWEST_VALUES} distinct values, and this "
                f"has {len(summary.counts)}. For a curve along x at each value of z, write "
                "s(x, by=C(z))."
            )
        state = super().state(summary, grown_k)
        places, shares = _over_range(np.array(state["breaks"]))
        over_range = self.apply(state["origin"] + state["width"] * places, state)
        over_rows = self.apply(summary.middles, state)
        return state | {
            "sizes": np.sqrt(shares @ over_range**2).tolist(),
            "means": np.average(over_rows, axis=0, weights=summary.counts).tolist(),
        }

    def _measure(self, x: Array, shares: Array, breaks: Array) -> tuple[Array, Array]:
        """Over the rows alone, the surface would be free to swing wherever they are sparse."""
        return _over_range(breaks)


def _over_range(breaks: Array) -> tuple[Array, Array]:
    """Places and weights of Gauss's rule on each piece, which is exact for a product of cubics.

    Half the weight is even over the range. The other half is even over the pieces, so that a few
    far values cannot leave the bulk of the rows with none.
    """
    nodes, weights = np.polynomial.legendre.leggauss(4)
    lengths = np.diff(breaks)[:, None]
    shares = (lengths + 1 / len(lengths)) / 2
    return (breaks[:-1, None] + lengths * (1 + nodes) / 2).ravel(), (shares * weights / 2).ravel()


@dataclass(frozen=True, eq=False)
class _Sums:
    """Over some rows. Each side's columns begin with the constant."""

    products: Array  # (the first side's columns, the second's)
    cells: Cells

    def __add__(self, other: _Sums) -> _Sums:
        return _Sums(self.products + other.products, self.cells | other.cells)


@dataclass(frozen=True)
class Surface(Smooth):
    """It learns once its sides have: its columns' means, and the cells that have rows."""

    @staticmethod
    def of(text: str, arguments: Mapping[str, Node], k: Any, by: Factor | None) -> Surface:
        """`arguments` are by how they were written. `k` is for both, or is a pair."""
        each_k = k if isinstance(k, tuple) else (k, k)
        if len(each_k) != 2:
            raise BayeslinError("k is one number for both sides, or one for each, as in k=[12, 5].")
        stated = [whole(k, "k", 3, limits.SPLINE_COLUMNS) for k in each_k if k is not None]
        if math.prod(stated) > limits.SURFACE_COLUMNS:
            raise BayeslinError(
                f"k is for each side, so this has {math.prod(stated):,} columns, and the limit is "
                f"{limits.SURFACE_COLUMNS:,}. Lower k, or leave it out."
            )
        sides = []
        for (variable, argument), side_k in zip(arguments.items(), each_k, strict=True):
            spline = _SideSpline(side_k, by)
            sides.append(
                Side(Learnt(f"{text}, along {variable}", spline, argument), spline, variable)
            )
        return Surface(text, Together(tuple(side.node for side in sides)), tuple(sides))

    @property
    def omitted_key(self) -> str:
        """Of a state that lists the sides whose own curves it leaves to other smooths."""
        return f"{self.text}, omitted"

    def unlearnt(self, states: Mapping[str, Any]) -> list[Learner]:
        return super().unlearnt(states) or ([] if self.text in states else [self])

    def summarise(self, scope: Scope, counts: Array) -> _Sums:
        values = self.values(scope)
        products = np.zeros([side.size(scope.states) for side in self.sides])
        for start in range(0, len(counts), _PIECE_ROWS):
            rows = slice(start, start + _PIECE_ROWS)
            first, second = self._of_sides([x[rows] for x in values], scope.states)
            products += (first * counts[rows]) @ second.T
        return _Sums(products, self.cells_at(values, scope.states))

    def state(self, summary: _Sums) -> Any:
        means = summary.products / summary.products[0, 0]
        return {"means": means.tolist(), "cells": listed(summary.cells)}

    def in_cells(self, values: Sequence[Array], states: Mapping[str, Any]) -> Array:
        """(2, places): each runs from 0 to CELLS over the knots."""
        knots = [states[side.text] for side in self.sides]
        pairs = zip(values, knots, strict=True)
        return np.array([(x - state["origin"]) / state["width"] * CELLS for x, state in pairs])

    def cells_at(self, values: Sequence[Array], states: Mapping[str, Any]) -> Cells:
        """The points of the grid that are nearest to some rows."""
        nearest = np.rint(self.in_cells(values, states).clip(-_FARTHEST_CELL, _FARTHEST_CELL))
        shape = (2 * _FARTHEST_CELL + 1,) * 2
        codes = np.ravel_multi_index(tuple(nearest.astype(np.int64) + _FARTHEST_CELL), shape)
        found = np.array(np.unravel_index(np.unique(codes), shape)) - _FARTHEST_CELL
        return frozenset(zip(*found.tolist(), strict=True))

    def _of_sides(self, values: Sequence[Array], states: Mapping[str, Any]) -> list[Array]:
        """For each side, (its columns, places).

        Where one side's curve is omitted, the other's columns are centred over the rows. The
        smooth that has that curve then shows the effect at the usual values of the other side.
        """
        found = []
        for position, (side, x) in enumerate(zip(self.sides, values, strict=True)):
            state = states[side.text]
            columns = np.vstack([np.ones(len(x)), side.spline.apply(x, state).T])
            if 1 - position in states.get(self.omitted_key, []):
                columns[1 : side.size(states)] -= np.array(state["means"])[:, None]
            found.append(columns)
        return found

    def _is_kept(self, states: Mapping[str, Any]) -> Array:
        """For each [i, j], whether it is a column. A side's own curve is its product with 1."""
        is_kept = np.ones([1 + len(side.numbers(states)) for side in self.sides], bool)
        omitted = states.get(self.omitted_key, [])
        is_kept[:, 0] = 0 not in omitted
        is_kept[0, :] = 1 not in omitted
        is_kept[0, 0] = False
        return is_kept

    def column_names(self, states: Mapping[str, Any], reduced: bool) -> list[str]:
        first, second = ([0, *side.numbers(states)] for side in self.sides)
        return [
            f"{self.name}[{first[i]},{second[j]}]" for i, j in np.argwhere(self._is_kept(states))
        ]

    def columns_at(
        self, values: Sequence[Array], states: Mapping[str, Any], reduced: bool
    ) -> Array:
        first, second = self._of_sides(values, states)
        is_kept = self._is_kept(states)
        means = np.zeros(is_kept.shape)  # a ramp is 0 in the rows that they were learnt from
        learnt = np.array(states[self.text]["means"])
        means[: learnt.shape[0], : learnt.shape[1]] = learnt
        columns = np.empty((is_kept.sum(), first.shape[1]))
        for column, (i, j) in zip(columns, np.argwhere(is_kept), strict=True):
            np.multiply(first[i], second[j], out=column)
            column -= means[i, j]
        return columns

    def _sizes(self, states: Mapping[str, Any]) -> list[Array]:
        """Of each side's columns."""
        of_sides = (states[side.text] for side in self.sides)
        return [np.concatenate([[1], state["sizes"], ramp_sizes(state)]) for state in of_sides]

    def roughness(self, states: Mapping[str, Any], reduced: bool) -> Array:
        first, second = self._sizes(states)
        penalties = _penalties(first, _is_bend(first), second, _is_bend(second))
        return np.asarray(penalties[:, self._is_kept(states)])

    def _across(self, along: int, states: Mapping[str, Any]) -> slice:
        """The other side's columns that multiply this side's."""
        return slice(int(along in states.get(self.omitted_key, [])), None)

    def unseen_at(self, values: Sequence[Array], states: Mapping[str, Any]) -> Array:
        """Each side's ramps times the other side's columns, so that every wave goes on drifting."""
        of_sides = self._of_sides(values, states)
        parts = []
        for along, (side, x) in enumerate(zip(self.sides, values, strict=True)):
            ramps = unseen_ramps(x, states[side.text])
            across = of_sides[1 - along][self._across(along, states)].T
            products = ramps[:, :, None] * across[:, None, :]
            parts.append(products.reshape(len(x), ramps.shape[1] * across.shape[1]))
        return np.hstack(parts)

    def unseen_roughness(self, states: Mapping[str, Any]) -> Array:
        sizes = self._sizes(states)
        parts = []
        for along, side in enumerate(self.sides):
            ramps = unseen_sizes(states[side.text])
            across = sizes[1 - along]
            penalties = _penalties(ramps, np.ones(len(ramps)), across, _is_bend(across))
            penalties = penalties[:, :, self._across(along, states)].reshape(2, -1)
            parts.append(penalties[::-1] if along else penalties)
        return np.hstack(parts)

    def usage(self, states: Mapping[str, Any], freedom: Array) -> list[float]:
        """A side's column is used as far as the freest of its products is."""
        is_kept = self._is_kept(states)
        grid = np.zeros(is_kept.shape)
        grid[is_kept] = freedom
        return [float(grid.max(axis=across)[1:].mean()) for across in (1, 0)]


def listed(cells: Cells) -> list[list[int]]:
    """As a state holds them."""
    return sorted(map(list, cells))


def _is_bend(sizes: Array) -> Array:
    return np.arange(len(sizes)) >= _N_STRAIGHT


def _penalties(sizes_a: Array, is_bend_a: Array, sizes_b: Array, is_bend_b: Array) -> Array:
    """(2, columns along a, columns along b): what multiplies 1/τ_a² and 1/τ_b² in the precision."""
    return np.array([np.outer(is_bend_a, sizes_b**2), np.outer(sizes_a**2, is_bend_b)])
