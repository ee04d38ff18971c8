"""The algebra of terms, as in R. It sees only aliases, and runs nothing."""

import functools
import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._design.tokens import Unreadable

Term: TypeAlias = tuple[str, ...]  # its factors; the intercept is ()
Product: TypeAlias = tuple[tuple[str, bool], ...]  # each factor, and whether it is reduced
_Terms: TypeAlias = dict[frozenset[str], Term]  # in order; a:b is b:a

_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 3, ":": 4, "**": 5, "^": 5}
_SIGN_BINDING = _BINDING["^"]  # a leading + or - binds more tightly than all but a power


def multiplied_out(text: str, swept: list[str], names: Mapping[str, str]) -> list[Term]:
    """`.` stands for the aliases `swept`. `names` says what each alias is called in a message."""
    parser = _Parser(re.findall(r"\w+|%in%|\*\*|\S", text), swept, names)
    try:
        terms = list(parser.until("").values())
    except RecursionError:
        raise Unreadable("Its brackets are nested too deeply") from None
    return [(), *terms] if parser.has_intercept else terms


class _Parser:
    """0 and 1 are not terms. Wherever they stand they switch the intercept, and the last wins."""

    def __init__(self, words: list[str], swept: list[str], names: Mapping[str, str]) -> None:
        self._words = ["", *reversed(words)]
        self._swept = swept
        self._names = names
        self._is_removing = False  # under an odd number of minus signs
        self.has_intercept = True

    def until(self, closing: str) -> _Terms:
        terms = self._expression(1)
        if (word := self._words.pop()) == closing:
            return terms
        if word in ("", ")"):
            raise Unreadable("Its brackets do not match")
        raise Unreadable(f"An operator is missing before `{word}`")

    def _expression(self, least: int) -> _Terms:
        """Up to an operator that binds less tightly than this."""
        first = self._words[-1]
        terms = self._operand()
        while (binding := _BINDING.get(self._words[-1], 0)) >= least:
            operator = self._words.pop()
            if operator in ("**", "^"):
                terms = self._power(terms, self._names.get(first, "x"))
            else:
                terms = _combined(operator, terms, self._after(operator, binding + 1))
        return terms

    def _after(self, operator: str, least: int) -> _Terms:
        """The expression on the right of an operator."""
        was_removing = self._is_removing
        if operator == "-":
            self._is_removing = not was_removing
        terms = self._expression(least)
        self._is_removing = was_removing
        return terms

    def _operand(self) -> _Terms:
        word = self._words.pop()
        if word in ("+", "-"):
            return _combined(word, {}, self._after(word, _SIGN_BINDING))
        if word in ("0", "1"):
            self.has_intercept = (word == "1") != self._is_removing
            if (word, self._words[-1]) == ("1", "/"):  # R would lose the x of 1/x altogether
                self._words.pop()
                return self._operand()
            return {}
        if word == "(":
            return self.until(")")
        if word == ".":
            return _distinct((alias,) for alias in self._swept)
        if not word.isalnum():
            raise Unreadable("A term is missing")
        return _distinct([(word,)])

    def _power(self, terms: _Terms, x: str) -> _Terms:
        power = self._words.pop() if self._words[-1].isdecimal() else ""
        if len(terms) < 2 or not power or int(power) < 1 or self._words[-1] in ("**", "^"):
            raise BayeslinError(
                f"In a formula, ** and ^ do not raise to a power. Write I({x}**{power or 2}). "
                "(a + b + c)**2 gives the interactions of up to two factors."
            )
        _check_size(len(terms) ** int(power))
        return functools.reduce(_interactions, [terms] * int(power))


def _distinct(terms: Iterable[Term]) -> _Terms:
    found: _Terms = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return found


def _check_size(size: int) -> None:
    if size > limits.TERMS:
        raise BayeslinError(f"The formula expands to more than {limits.TERMS:,} terms.")


def _interactions(left: _Terms, right: _Terms) -> _Terms:
    _check_size(len(left) * len(right))
    return _distinct(a + b for a in left.values() for b in right.values())


def _all_factors(terms: _Terms) -> _Terms:
    """The one term that holds every factor of these, which is what others are nested in."""
    return _distinct([sum(terms.values(), ())])


def _combined(operator: str, left: _Terms, right: _Terms) -> _Terms:
    """`left` may be changed, so that a long sum is not copied at each term."""
    if operator == ":":
        return _interactions(left, right)
    if operator == "-":
        for key in right:
            left.pop(key, None)
        return left
    if operator == "%in%":
        return _interactions(_all_factors(right), left)
    if operator in ("*", "/") and not left:
        return {}
    added = [*right.items()]
    if operator == "*":
        added += _interactions(left, right).items()
    elif operator == "/":
        added = [*_interactions(_all_factors(left), right).items()]
    for key, term in added:
        left.setdefault(key, term)
    _check_size(len(left))
    return left


def full_rank_products(terms: Sequence[Term], categorical: Collection[str]) -> list[list[Product]]:
    """For each term, the products that it adds to the terms before it, without redundancy.

    A whole category is its reduced columns and a constant. So a term is a sum of parts, in which
    each of its categories is reduced or absent. Those that earlier terms have are left out.
    """
    seen: set[frozenset[tuple[str, bool]]] = set()
    products = []
    for term in terms:
        parts = parts_of(tuple((factor, False) for factor in term), categorical)
        products.append(joined([part for part in parts if frozenset(part) not in seen]))
        seen.update(map(frozenset, parts))
    return products


def coded_terms(
    terms: Sequence[Term], categorical: Collection[str], yes_no: Collection[str]
) -> dict[Term, list[Product]]:
    """`full_rank_products`, by term. The factors in `yes_no` are among the categorical ones.

    Where either a category or a yes/no factor must be whole, as in `0 + smoker + g`, it is the
    category. The span is the same, and the yes/no factor keeps its name.
    """
    in_turn = sorted(terms, key=lambda term: (len(term), any(f in yes_no for f in term)))
    products = dict(zip(in_turn, full_rank_products(in_turn, categorical), strict=True))
    return {term: products[term] for term in terms}


def parts_of(product: Product, categorical: Collection[str]) -> list[Product]:
    """The products that span the same, with each whole category either reduced or absent."""
    choices = (
        [[(factor, True)], []]
        if factor in categorical and not is_reduced
        else [[(factor, is_reduced)]]
        for factor, is_reduced in product
    )
    return [tuple(itertools.chain(*choice)) for choice in itertools.product(*choices)]


def joined(parts: list[Product]) -> list[Product]:
    """Parts that differ by one reduced category are one product, with all of that category."""
    kept: list[Product] = []
    for part in sorted(parts, key=len):
        for other in kept:
            extra = set(part) - set(other)
            if len(part) == len(other) + 1 and len(extra) == 1 and extra.pop()[1]:
                whole = tuple((f, is_reduced and (f, True) in other) for f, is_reduced in part)
                kept = joined([*(member for member in kept if member != other), whole])
                break
        else:
            kept.append(part)
    return kept
