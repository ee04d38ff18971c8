"""What a formula multiplies together. A plain factor is a number, or a basis of one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bayeslin._base.values import Array
from bayeslin._data.batch import Kind, Request
from bayeslin._design.expressions import Column, HasLabel, Learnt, Node, Scope, walk


class Learner(Protocol):
    """The part of a factor that depends on all the rows."""

    @property
    def text(self) -> str: ...

    def summarise(self, scope: Scope, counts: Array) -> Any:
        """A summary of some rows. Summaries add."""

    def state(self, summary: Any) -> Any:
        """What is kept under `text`, as plain JSON."""


@dataclass(frozen=True)
class Meaning:
    """What a coefficient measures, for a reader who is not a statistician."""

    brief: str  # for a table
    clause: str = ""  # ends "y is 3 higher ..."; empty if the coefficient cannot be read alone


PART = Meaning("together with the related coefficients")


@dataclass(frozen=True)
class Factor:
    text: str  # parses back to this factor
    node: Node

    @property
    def name(self) -> str:
        return self.text[1:-1] if self.is_bare else self.text

    @property
    def is_bare(self) -> bool:
        return isinstance(self.node, Column) and self.text == f"`{self.node.name}`"

    @property
    def spans_intercept(self) -> bool:
        return isinstance(self.node, Learnt) and self.node.transform.spans_intercept

    def needs(self, kinds: Mapping[str, Kind]) -> Iterator[Request]:
        for node in walk(self.node):
            if isinstance(node, Column | HasLabel):
                yield node.name, kinds[node.name] if isinstance(node, Column) else "label"

    def unlearnt(self, states: Mapping[str, Any]) -> list[Learner]:
        """Its learners that still need rows, less those that must wait for one inside them."""
        waiting = _waiting(self.node, states)
        return [node for node in waiting if not _waiting(node.argument, states)]

    def column_names(self, states: Mapping[str, Any], reduced: bool) -> list[str]:
        if isinstance(self.node, Learnt) and (numbers := self.node.transform.fields):
            return [f"{self.name}[{number}]" for number in numbers[reduced:]]
        return [self.name]

    def columns(self, scope: Scope, reduced: bool) -> Array:
        """One row of the result for each column of the design. `reduced` leaves one out."""
        return np.atleast_2d(self.node.evaluate(scope).T)[int(reduced) :]

    def meanings(
        self, kinds: Mapping[str, Kind], states: Mapping[str, Any], width: int
    ) -> list[Meaning]:
        """Of its coefficients, where it is the only factor that uses its columns."""
        kind = kinds[self.name] if self.is_bare else "number"
        return [slope_meaning(self.name, kind)] if width == 1 else [PART] * width


def slope_meaning(name: str, kind: str) -> Meaning:
    if kind == "flag":
        return Meaning("yes compared with no", f"where {name} is yes rather than no")
    if kind == "date":
        return Meaning("for each day later", f"for each day that {name} is later")
    return Meaning("for each increase of 1", f"for each increase of 1 in {name}")


def _waiting(root: Node, states: Mapping[str, Any]) -> list[Learnt]:
    nodes = (node for node in walk(root) if isinstance(node, Learnt) and node.transform.learns)
    return [node for node in nodes if node.text not in states]
