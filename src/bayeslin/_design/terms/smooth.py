"""A smooth in a formula: a penalised spline along each of its sides. A curve has one side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._design.expressions import Learnt, Node, Scope
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.penalised_spline import N_UNSEEN, PenalisedSpline, unseen_ramps


@dataclass(frozen=True)
class Side:
    """One column that a smooth follows, and the spline along it."""

    node: Learnt
    spline: PenalisedSpline
    variable: str  # as it was written

    @property
    def text(self) -> str:
        """The key of its state."""
        return self.node.text

    @property
    def argument(self) -> Node:
        return self.node.argument

    def size(self, states: Mapping[str, Any]) -> int:
        """The k that it was given or grew to, or its number of values if that is less."""
        return len(states[self.text]["pieces"]) + 1

    def numbers(self, states: Mapping[str, Any]) -> list[int]:
        """Of its columns. Ramps below the knots count down, so that none changes as more come."""
        if not (state := states.get(self.text)):
            return list(self.spline.fields)
        above, below = state["ramps"]
        return [*range(1, len(state["pieces"]) + above + 1), *range(-1, -below - 1, -1)]


@dataclass(frozen=True)
class Smooth(Factor):
    """A curve. It is reduced to its bends if another smooth has its straight line."""

    sides: tuple[Side, ...]

    @property
    def by(self) -> Factor | None:
        return self.sides[0].spline.by

    @property
    def is_open(self) -> bool:
        """Whether it has ends, as a cycle has not."""
        return self.sides[0].spline.period is None

    @property
    def variables(self) -> str:
        return ", ".join(side.variable for side in self.sides)

    def values(self, scope: Scope) -> list[Array]:
        """Where some rows lie along each side."""
        return [side.argument.evaluate(scope) for side in self.sides]

    def column_names(self, states: Mapping[str, Any], reduced: bool) -> list[str]:
        return [f"{self.name}[{number}]" for number in self.sides[0].numbers(states)[reduced:]]

    def columns(self, scope: Scope, reduced: bool) -> Array:
        with np.errstate(all="ignore"):  # the result is checked, with its row named
            return self.columns_at(self.values(scope), scope.states, reduced)

    def columns_at(
        self, values: Sequence[Array], states: Mapping[str, Any], reduced: bool
    ) -> Array:
        """(columns, places)."""
        return self.sides[0].spline.apply(values[0], states[self.text]).T[int(reduced) :]

    def roughness(self, states: Mapping[str, Any], reduced: bool) -> Array:
        """(sides, columns): the penalty on each squared coefficient for bending along a side."""
        penalties = np.ones((1, len(self.sides[0].numbers(states))))
        penalties[0, 0] = not self.is_open  # a straight line does not bend
        return penalties[:, int(reduced) :]

    def unseen_at(self, values: Sequence[Array], states: Mapping[str, Any]) -> Array:
        """(places, columns): the ways in which it may bend where no fitted row has reached."""
        return unseen_ramps(values[0], states[self.text])

    def unseen_roughness(self, states: Mapping[str, Any]) -> Array:
        """`roughness`, for those columns."""
        return np.ones((1, N_UNSEEN))

    def usage(self, states: Mapping[str, Any], freedom: Array) -> list[float]:
        """The share of each side's knots that a fit uses, given its columns' degrees of freedom."""
        return [float(freedom.mean())]


@dataclass(frozen=True, eq=False)
class Curve:
    """A smooth at one level of its `by`. With two sides it is a surface."""

    name: str
    smooth: Smooth
    columns: Array  # among the coefficients
    is_reduced: bool  # it lacks its straight line, which another curve has
    states: Mapping[str, Any]

    @property
    def level(self) -> str:
        """Of its `by`; empty if it has none."""
        return self.name.removeprefix(self.smooth.name)[1:-1]

    @cached_property
    def _roughness(self) -> Array:
        return self.smooth.roughness(self.states, self.is_reduced)

    @property
    def bends(self) -> Array:
        """The columns that are penalised."""
        return np.asarray(self.columns[self._roughness.any(axis=0)])

    @property
    def roughness(self) -> Array:
        """(sides, bends)."""
        return np.asarray(self._roughness[:, self._roughness.any(axis=0)])

    @property
    def unseen_roughness(self) -> Array:
        """(sides, its bends beyond the knots)."""
        if not (self.smooth.is_open and len(self.bends)):
            return np.zeros((len(self.smooth.sides), 0))
        return self.smooth.unseen_roughness(self.states)
