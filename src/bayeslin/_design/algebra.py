"""The algebra of terms, as in R and formulaic. It sees only aliases, and runs nothing."""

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

_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 2, ":": 3, "**": 4, "^": 4}


def multiplied_out(text: str, swept: list[str], names: Mapping[str, str]) -> list[Term]:
    """`.` stands for the aliases `swept`. `names` says what each alias is called in a message."""
    text = re.sub(r"\b0\b", "- 1", f"1 + {text}")
    text = re.sub(r"[-+][-+\s]+", lambda signs: "- " if signs[0].count("-") % 2 else "+ ", text)
    parser = _Parser(re.findall(r"\w+|%in%|\*\*|\S", text), swept, names)
    try:
        return list(parser.until("").values())
    except RecursionError:
        raise Unreadable("Its brackets are nested too deeply") from None


class _Parser:
    def __init__(self, words: list[str], swept: list[str], names: Mapping[str, str]) -> None:
        self._words, self._swept, self._names = ["", *reversed(words)], swept, names

    def until(self, closing: str) -> _Terms:
        terms = self._expression(1)
        if (word := self._words.pop()) == closing:
            return terms
        if word in ("", ")"):
            raise Unreadable("Its brackets do not match")
        raise Unreadable(f"An operator is missing before `{word}`")

    def _expression(self, least: int) -> _Terms:
        """Up to an operator that binds less tightly than this."""
        first, terms = self._words[-1], self._operand(least)
        while (binding := _BINDING.get(self._words[-1], 0)) >= least:
            operator = self._words.pop()
            if operator in ("**", "^"):
                terms = self._power(terms, self._names.get(first, "x"))
            else:
                terms = _combined(operator, terms, self._expression(binding + 1))
        return terms

    def _operand(self, least: int) -> _Terms:
        word = self._words.pop()
        if word in ("+", "-") and least == 1:
            terms = self._expression(2)
            return terms if word == "+" else {}
        if word == "(":
            return self.until(")")
        if word == ".":
            return _distinct((alias,) for alias in self._swept)
        if not word.isalnum():
            raise Unreadable("A term is missing")
        return _distinct([() if word == "1" else (word,)])

    def _power(self, terms: _Terms, x: str) -> _Terms:
        power = self._words.pop() if self._words[-1].isdecimal() else ""
        if len(terms) == 1 or not power or int(power) < 1 or self._words[-1] in ("**", "^"):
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


def _combined(operator: str, left: _Terms, right: _Terms) -> _Terms:
    """`left` may be changed, so that a long sum is not copied at each term."""
    if operator == ":":
        return _interactions(left, right)
    if operator == "-":
        for key in right:
            left.pop(key, None)
        return left
    if operator == "%in%":
        left, right = right, left
    added = [*right.items()]
    if operator == "*":
        added += _interactions(left, right).items()
    elif operator != "+":  # nested in all of the left's factors
        added = [*_interactions(_distinct([sum(left.values(), ())]), right).items()]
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
        choices = ([[(f, True)], []] if f in categorical else [[(f, False)]] for f in term)
        parts = [tuple(itertools.chain(*choice)) for choice in itertools.product(*choices)]
        products.append(_joined([part for part in parts if frozenset(part) not in seen]))
        seen.update(map(frozenset, parts))
    return products


def _joined(parts: list[Product]) -> list[Product]:
    """Parts that differ by one reduced category are one product, with all of that category."""
    kept: list[Product] = []
    for part in sorted(parts, key=len):
        for other in kept:
            extra = set(part) - set(other)
            if len(part) == len(other) + 1 and len(extra) == 1 and extra.pop()[1]:
                whole = tuple((f, is_reduced and (f, True) in other) for f, is_reduced in part)
                kept = _joined([*(own for own in kept if own != other), whole])
                break
        else:
            kept.append(part)
    return kept
