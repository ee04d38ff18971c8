"""Relative effects, which are of the response's column itself, however the formula transforms it.

With g the transform, b the baseline's mean and c the change, both on the model's scale:

    relative effect = (g⁻¹(b + c) − g⁻¹(b)) / |g⁻¹(b)|

For a plain response that is c / |b|. For a logged one it is exp(c) − 1, whatever b is.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import add_each
from bayeslin._base.values import Array
from bayeslin._data.batch import Batch
from bayeslin._data.source import Source
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import (
    Apply,
    Column,
    Constant,
    HasLabel,
    Learnt,
    Node,
    Scope,
    columns_in,
    walk,
)
from bayeslin._design.logarithm import RATES
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.terms.scale import Center
from bayeslin._results.answers.quantities import Drawn, Linear

# What undoes one function: an operation of `_OPERATIONS`, and its constant.
Step: TypeAlias = tuple[str, float]

_EXPONENTIALS = {"exp": 1.0, "exp2": math.log(2), "exp10": math.log(10)}
_OPERATIONS: dict[str, Callable[[Array, float], Array]] = {
    "add": np.add,
    "multiply": np.multiply,
    "power": lambda values, power: np.maximum(values, 0) ** power,
    "exp": lambda values, rate: np.exp(rate * values),
    "log": lambda values, rate: np.log(values) / rate,
}
_SIGNS = {"Add": "+", "Sub": "-", "Mult": "*", "Div": "/", "Pow": "**", "FloorDiv": "//"}
_SIGNS |= {"Mod": "%", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">=", "Eq": "==", "NotEq": "!="}
# A share p of zeros takes about p off the effect, as a fraction of it, and more in small units.
_MOST_ZEROS = 0.01


class NoRelativeEffect(BayeslinError):
    """The model says nothing of the column's own change in percent."""


@dataclass(frozen=True)
class Response:
    """What a response is a transform of, and the steps that lead back to that."""

    name: str
    steps: tuple[Step, ...] = ()

    @staticmethod
    def of(design: Design) -> Response:
        if not isinstance(design, FormulaDesign) or design.response is None:
            return Response("y")
        node = design.response.node
        steps: list[Step] = []
        while (peeled := _peeled(node, design.states)) is not None:
            node = peeled[0]
            steps += peeled[1]
        if any(isinstance(part, Apply) and part.function in RATES for part in walk(node)):
            raise NoRelativeEffect(
                f"The logarithm in {design.response.name} cannot be undone, so there is no "
                "relative effect. Make the whole response one logarithm, as in log(y / n)."
            )
        return Response(_spelt(node), tuple(steps))

    @property
    def log_rate(self) -> float | None:
        """r, if the column is proportional to exp(r × response). The baseline then cancels."""
        rate = 1.0
        for position, (operation, constant) in enumerate(self.steps):
            if operation == "exp":
                is_proportional = all(
                    later == "multiply" for later, _ in self.steps[position + 1 :]
                )
                return rate * constant if is_proportional else None
            if operation == "multiply":
                rate *= constant
            elif operation != "add":
                break
        return None

    @np.errstate(all="ignore")
    def undo(self, values: Array) -> Array:
        for operation, constant in self.steps:
            values = _OPERATIONS[operation](values, constant)
        return values

    @np.errstate(all="ignore")
    def relative(self, change: Linear, base: Linear) -> tuple[Drawn, Array]:
        """The relative effects, and whether each one's baseline could be zero or is unknown."""
        if (rate := self.log_rate) is not None:
            growth = np.expm1(rate * change.draws(change.parameters()))
            return Drawn.about(np.expm1(rate * change.mean), growth), np.zeros(len(growth), bool)

        def ratio(changes: Array, bases: Array) -> Array:
            before = self.undo(bases)
            difference = self.undo(bases + changes) - before if self.steps else changes
            return np.asarray(difference / np.abs(before))

        parameters = change.parameters()
        drawn_bases = base.draws(parameters)
        positive = np.heaviside(self.undo(drawn_bases), 0).mean(axis=1)
        is_doubtful = (np.abs(positive - 0.5) < 0.499) | np.isnan(base.mean)
        ratios = ratio(change.draws(parameters), drawn_bases)
        return Drawn.about(ratio(change.mean, base.mean), ratios), is_doubtful


def _peeled(node: Node, states: Mapping[str, Any]) -> tuple[Node, list[Step]] | None:
    """What lies inside the outermost function, and the steps that undo that; if any can."""
    match node:
        case Learnt(text, Center(), inner):
            state = states[text]
            return inner, [("multiply", state["sd"]), ("add", state["origin"] + state["offset"])]
        case Apply("I" | "UAdd", (inner,)):
            return inner, []
        case Apply("USub", (inner,)):
            return inner, [("multiply", -1)]
        case Apply("sqrt", (inner,)):
            return inner, [("power", 2)]
        case Apply("log1p", (inner,)):
            return inner, [("exp", 1), ("add", -1)]
        case Apply(function, (inner,)) if function in RATES:
            return inner, [("exp", RATES[function])]
        case Apply(function, (inner,)) if function in _EXPONENTIALS:
            return inner, [("log", _EXPONENTIALS[function])]
        case Apply("Sub", (Apply("log" | "log2" | "log10" as log, top), Apply(other, bottom))) if (
            other == log
        ):
            return Apply(log, (Apply("Div", (*top, *bottom)),)), []
        case Apply(operator, (left, right)):
            return _without_constant(operator, left, right)
    return None


def _without_constant(operator: str, left: Node, right: Node) -> tuple[Node, list[Step]] | None:
    if constant := _value_of(right):
        inner = left
        undoing = {
            "Add": [("add", -constant)],
            "Sub": [("add", constant)],
            "Mult": [("multiply", 1 / constant)],
            "Div": [("multiply", constant)],
            "Pow": [("power", 1 / constant)],
        }
    elif constant := _value_of(left):
        inner = right
        undoing = {
            "Add": [("add", -constant)],
            "Sub": [("multiply", -1), ("add", constant)],
            "Mult": [("multiply", 1 / constant)],
            "Div": [("multiply", 1 / constant), ("power", -1)],
        }
    else:
        return None
    return (inner, undoing[operator]) if operator in undoing else None


def _value_of(node: Node) -> float | None:
    """None unless it is a constant."""
    return None if columns_in(node) else float(node.evaluate(Scope(Batch(1, {}, str), {}, {}))[0])


def _spelt(node: Node, is_inner: bool = False) -> str:
    match node:
        case Column(name):
            return name
        case Constant(value):
            return f"{value:g}"
        case Learnt(text):
            return text
        case Apply(operator, (HasLabel(name, label), _)):
            return f"{name} {_SIGNS[operator]} {label!r}"
        case Apply(operator, (left, right)) if operator in _SIGNS:
            text = f"{_spelt(left, True)} {_SIGNS[operator]} {_spelt(right, True)}"
            return f"({text})" if is_inner else text
    assert isinstance(node, Apply)
    function = {"USub": "-", "UAdd": "+"}.get(node.function, node.function)
    return f"{function}({', '.join(map(_spelt, node.arguments))})"


def _padded(response: Node) -> Iterator[Node]:
    """Whatever a constant keeps clear of zero inside a logarithm, such as the y of log(y + 1)."""
    for logarithm in walk(response):
        if isinstance(logarithm, Apply) and logarithm.function in RATES:
            for part in walk(logarithm):
                match part:
                    case Apply("log1p", (inner,)):
                        yield inner
                    case Apply("Add" | "maximum", pair) if any(map(_value_of, pair)):
                        yield from filter(columns_in, pair)


def refuse_logged_zeros(design: Design, source: Source | None) -> None:
    """An effect on log(y + 1) has any size at all, by the choice of units, once y has zeros."""
    if not isinstance(design, FormulaDesign) or design.response is None or source is None:
        return
    if not (padded := list(_padded(design.response.node))):
        return
    response = design.response.name
    column = _spelt(padded[0])
    requests = list(design.needs(design.response))
    if lacking := [name for name, _ in requests if not source.tables[0].find(name)]:
        raise NoRelativeEffect(
            f"{response} gives a relative effect only if {column} is seldom 0. To show that, pass "
            f"rows that have the column {lacking[0]!r}."
        )
    batches = RowMetadata().batches(source, requests)
    n, zeros = batches.map(partial(_count_zeros, design, padded)).reduce(add_each)
    if zeros > _MOST_ZEROS * n:
        raise NoRelativeEffect(
            f"{column} is 0 in {zeros / n:.0%} of the rows, so an effect on {response} is no "
            f"percentage of {column}: it changes with the units. Fit {column} itself, with "
            "noise=Sandwich(), and ask that fit for the relative effect."
        )


def _count_zeros(design: FormulaDesign, nodes: list[Node], batch: Batch) -> tuple[int, int]:
    """The rows that have a response, and those in which one of these is zero."""
    values = np.array([node.evaluate(design.scope(batch)) for node in nodes])
    return int(np.isfinite(values).all(axis=0).sum()), int((values == 0).any(axis=0).sum())
