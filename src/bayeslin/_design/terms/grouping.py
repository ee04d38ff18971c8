"""A grouping. Its levels never become columns: a batch is encoded as level codes, with values."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._data.batch import Request
from bayeslin._design.algebra import Product, Term, full_rank_products


@dataclass(frozen=True)
class GroupTerm:
    """Correlated effects that vary between the levels. `(1 + x || g)` is two of these."""

    intercept: bool
    products: tuple[Product, ...]


@dataclass(frozen=True)
class Grouping:
    columns: tuple[str, ...]
    is_absorbed: bool = False  # each level has an intercept with a flat prior
    terms: tuple[GroupTerm, ...] = ()
    is_labelled: bool = True  # if not, the rows need no labels, and are of one unknown level

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def written(self) -> str:
        """As a formula must name it."""
        return ":".join(map(backticked, self.columns))

    @property
    def products(self) -> list[Product]:
        return [product for term in self.terms for product in term.products]

    def requests(self) -> list[Request]:
        return [(name, "group") for name in self.columns if self.is_labelled]

    def to_json(self) -> dict[str, Any]:
        terms = [vars(term) for term in self.terms]
        return {"columns": self.columns, "is_absorbed": self.is_absorbed, "terms": terms}

    @staticmethod
    def from_json(saved: dict[str, Any]) -> Grouping:
        terms = (
            GroupTerm(bool(t["intercept"]), as_products(t["products"])) for t in saved["terms"]
        )
        return Grouping(tuple(map(str, saved["columns"])), bool(saved["is_absorbed"]), tuple(terms))


def as_products(saved: Any) -> tuple[Product, ...]:
    return tuple(tuple((text, bool(reduced)) for text, reduced in product) for product in saved)


def draft_groupings(
    bars: Sequence[tuple[tuple[str, ...], bool, Sequence[Term] | None]],
    categorical: Collection[str],
) -> tuple[Grouping, ...]:
    """From each bar's columns, whether it is correlated, and its terms: None if it absorbs."""
    found: dict[frozenset[str], Grouping] = {}
    for columns, is_correlated, terms in bars:
        grouping = found.get(frozenset(columns), Grouping(columns))
        if terms is None:
            grouping = replace(grouping, is_absorbed=True)
        elif not terms:
            raise BayeslinError(
                f"Nothing varies by {grouping.name}. Write (1 | {grouping.written})."
            )
        for together in [terms] if terms and is_correlated else [[term] for term in terms or ()]:
            products = itertools.chain(*full_rank_products(together, categorical))
            term = GroupTerm(() in together, tuple(filter(None, products)))
            grouping = replace(grouping, terms=(*grouping.terms, term))
        intercepts = grouping.is_absorbed + sum(term.intercept for term in grouping.terms)
        if intercepts > 1 or len(set(grouping.products)) < len(grouping.products):
            raise BayeslinError(
                f"The same effect varies by {grouping.name} twice. A group term has an intercept "
                f"unless it starts with 0, as in (0 + x | {grouping.written})."
            )
        found[frozenset(columns)] = grouping
    if len(found) > limits.GROUPINGS:
        raise BayeslinError(f"A formula may have at most {limits.GROUPINGS} groupings.")
    return tuple(found.values())
