"""A yes/no column or a comparison, which is coded as a category whose baseline is no.

Reduced, that coding is the 1 or 0 that the column holds, under its own name. So a design keeps a
`YesNo` only where some term needs a column for "no" as well, and otherwise the plain number.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._data.batch import Kind
from bayeslin._design.algebra import Product, joined, parts_of
from bayeslin._design.expressions import COMPARISONS, Apply, Column, Node, Scope
from bayeslin._design.terms.factor import Factor, Meaning
from bayeslin._design.terms.grouping import Grouping

LEVELS = ["no", "yes"]  # also its state, by which a saved design tells it from a number


@dataclass(frozen=True)
class YesNo(Factor):
    spans_intercept = True

    def column_names(self, states: Mapping[str, Any], reduced: bool) -> list[str]:
        return [self.name] if reduced else [f"{self.name}[{level}]" for level in LEVELS]

    def columns(self, scope: Scope, reduced: bool) -> Array:
        yes = self.node.evaluate(scope)
        return yes[None] if reduced else np.array([1 - yes, yes])

    def meanings(
        self, kinds: Mapping[str, Kind], states: Mapping[str, Any], width: int
    ) -> list[Meaning]:
        if width == 1:
            return super().meanings(kinds, states, width)
        return [Meaning(f"the start for {level}") for level in LEVELS]


def is_yes_no(node: Node, kinds: Mapping[str, Kind]) -> bool:
    match node:
        case Column(name):
            return kinds.get(name) == "flag"
        case Apply("I", (argument,)):
            return is_yes_no(argument, kinds)
    return isinstance(node, Apply) and node.function in COMPARISONS


def yes_no_factors(factors: Mapping[str, Factor], kinds: Mapping[str, Kind]) -> dict[str, Factor]:
    """Those of the plain factors that are yes or no. An offset or a category stays what it is."""
    return {
        text: YesNo(text, factor.node)
        for text, factor in factors.items()
        if type(factor) is Factor and is_yes_no(factor.node, kinds)
    }


def without_needless_no(
    grouping: Grouping, categorical: Collection[str], yes_no: Collection[str]
) -> Grouping:
    """Each group term is coded alone, though another may give "no" its effect: `(1 + b || g)`."""
    given: set[frozenset[tuple[str, bool]]] = set()
    if grouping.is_absorbed or any(term.intercept for term in grouping.terms):
        given.add(frozenset())
    terms = []
    for term in grouping.terms:
        products: list[Product] = []
        for product in term.products:
            parts = parts_of(product, yes_no)
            needed = [part for part in parts if frozenset(part) not in given]
            products += joined(needed) if needed else [product]  # never lose a written effect
            given.update(map(frozenset, parts_of(product, categorical)))
        terms.append(replace(term, products=tuple(products)))
    return replace(grouping, terms=tuple(terms))
