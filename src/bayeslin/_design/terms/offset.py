"""`offset(z)`: a term whose coefficient is 1. It is taken from the response, and has no column."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bayeslin._base.errors import BayeslinError
from bayeslin._design.algebra import Term
from bayeslin._design.terms.factor import Factor


@dataclass(frozen=True)
class Offset(Factor):
    """A factor that is added to the prediction as it is."""


def without_offsets(terms: list[Term], factors: Mapping[str, Factor]) -> list[Term]:
    for term in terms:
        if len(term) > 1:
            refuse_offsets((factors[text] for text in term), "an interaction")
    return [term for term in terms if not (term and isinstance(factors[term[0]], Offset))]


def refuse_offsets(factors: Iterable[Factor], place: str) -> None:
    for factor in factors:
        if isinstance(factor, Offset):
            raise BayeslinError(
                f"{factor.name} cannot stand in {place}. Add it alone, as in y ~ x + offset(z)."
            )
