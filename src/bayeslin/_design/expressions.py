"""Column expressions such as `log(x + 1)`, as trees that are evaluated without running any text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._data.batch import Batch, Kind, Labels, check_finite
from bayeslin._data.level_lists import level_codes
from bayeslin._design.dates import DATE_PARTS, rounded
from bayeslin._design.transform import Transform

_FROM_NUMPY = "log log2 log10 log1p exp exp2 expm1 sqrt abs sin cos tan tanh floor ceil"
FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in _FROM_NUMPY.split()}
FUNCTIONS |= {"I": np.positive, "exp10": lambda x: 10.0**x}
PAIR_FUNCTIONS: dict[str, Callable[..., Any]] = {"minimum": np.minimum, "maximum": np.maximum}
# Keyed by the names of Python's syntax nodes.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "Div": np.divide,
    "FloorDiv": np.floor_divide,
    "Mod": np.mod,
    "Pow": np.power,
    "USub": np.negative,
    "UAdd": np.positive,
    "Lt": np.less,
    "LtE": np.less_equal,
    "Gt": np.greater,
    "GtE": np.greater_equal,
    "Eq": np.equal,
    "NotEq": np.not_equal,
}
COMPARISONS = "Lt", "LtE", "Gt", "GtE", "Eq", "NotEq"
_ALL = FUNCTIONS | PAIR_FUNCTIONS | OPERATORS | DATE_PARTS


@dataclass(frozen=True)
class Scope:
    """What an expression is evaluated in."""

    batch: Batch
    kinds: Mapping[str, Kind]
    states: Mapping[str, Any]  # what each transform and category learnt, by its text


@dataclass(frozen=True)
class Column:
    name: str

    def evaluate(self, scope: Scope) -> Array:
        return np.asarray(scope.batch.columns[self.name, scope.kinds[self.name]])


@dataclass(frozen=True)
class Date(Column):
    """A column that must hold dates."""

    is_local: bool = True  # as the clock showed them in their own zone

    def evaluate(self, scope: Scope) -> Array:
        days = super().evaluate(scope)
        return rounded(days + scope.batch.utc_offsets(self.name) if self.is_local else days)


@dataclass(frozen=True)
class Constant:
    value: float

    def evaluate(self, scope: Scope) -> Array:
        return np.full(scope.batch.n, self.value)


PI = Constant(np.pi)


@dataclass(frozen=True)
class Apply:
    function: str
    arguments: tuple[Node, ...]

    def evaluate(self, scope: Scope) -> Array:
        values = [argument.evaluate(scope) for argument in self.arguments]
        with np.errstate(all="ignore"):  # the result is checked, with its row named
            result = np.asarray(_ALL[self.function](*values), dtype=float)
        for value in values:  # a comparison must not hide the logarithm of -1
            result[np.isnan(value)] = np.nan
        return result


@dataclass(frozen=True)
class HasLabel:
    """`column == "text"`."""

    name: str
    label: str

    def evaluate(self, scope: Scope) -> Array:
        labels: Labels = scope.batch.columns[self.name, "label"]
        if self.label in labels.levels:  # so that 1.1 does not also match a level 1.10
            matches = np.array([level == self.label for level in labels.levels], dtype=float)
        else:
            matches = np.array(level_codes([self.label], labels.levels), dtype=float) + 1
        return np.asarray(matches[labels.codes])


@dataclass(frozen=True)
class Learnt:
    """A transform that depends on all the rows, such as `center(x)` or `bs(x, df=5)`."""

    text: str
    transform: Transform
    argument: Node

    def evaluate(self, scope: Scope) -> Array:
        with np.errstate(all="ignore"):
            return self.transform.apply(self.argument.evaluate(scope), scope.states.get(self.text))

    def summarise(self, scope: Scope, counts: Array) -> Any:
        values = self.argument.evaluate(scope)
        check_finite(values, [self.text], scope.batch)
        return self.transform.summarise(values, counts)

    def state(self, summary: Any) -> Any:
        try:
            return self.transform.state(summary)
        except BayeslinError as error:
            raise BayeslinError(f"In {self.text}: {error}") from None


@dataclass(frozen=True)
class Together:
    """The expressions of a term that takes several, such as the sides of a surface."""

    arguments: tuple[Node, ...]

    def evaluate(self, scope: Scope) -> Array:
        return np.column_stack([argument.evaluate(scope) for argument in self.arguments])


Node: TypeAlias = Column | Constant | Apply | HasLabel | Learnt | Together


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Learnt):
        yield from walk(node.argument)
    elif isinstance(node, Apply | Together):
        for argument in node.arguments:
            yield from walk(argument)


def columns_in(node: Node) -> list[str]:
    return [part.name for part in walk(node) if isinstance(part, Column | HasLabel)]
