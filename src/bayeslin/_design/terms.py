"""The algebra of a formula. formulaic does it, and only ever sees aliases of checked factors."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._design.expressions import columns_in
from bayeslin._design.factors import Factor
from bayeslin._design.syntax import parse_factor

Term: TypeAlias = tuple[str, ...]  # factors by their text; the intercept is ()
Product: TypeAlias = tuple[tuple[str, bool], ...]  # each factor, and whether it is reduced


class Formula:
    """A formula whose text has passed the guards. `.` is not yet expanded."""

    def __init__(self, text: str, *, with_response: bool = True) -> None:
        from formulaic.errors import FormulaicError
        from formulaic.parser.algos import tokenize

        if len(text) > limits.FORMULA_CHARACTERS:
            raise BayeslinError(
                f"The formula is over {limits.FORMULA_CHARACTERS:,} characters long."
            )
        self.text = text
        self.factors: dict[str, Factor] = {}
        self._aliases: dict[str, str] = {}
        try:
            words = [self._word(token) for token in tokenize(text)]
        except FormulaicError as error:
            raise self._unreadable(error) from None
        left, tilde, self._right = " ".join(words).partition("~")
        left_words = left.split()
        if (
            not tilde
            or "~" in self._right
            or not self._right.strip()
            or bool(left_words) != with_response
        ):
            shape = "y ~ x + z" if with_response else "~ x + z"
            raise BayeslinError(f"A formula looks like '{shape}', not {text[:80]!r}.")
        self.response = self._response(left_words) if with_response else None

    @property
    def has_dot(self) -> bool:
        return "." in self._right.split()

    @property
    def columns(self) -> list[str]:
        """Every column that the text mentions."""
        names = (name for factor in self.factors.values() for name in columns_in(factor.node))
        return list(dict.fromkeys(names))

    def _word(self, token: Any) -> str:
        kind, text = token.kind.value, str(token.token)
        if text == "." and self.text[token.source_start] != "`":
            return text
        if kind in ("name", "python"):
            return self._alias(parse_factor(f"`{text}`" if kind == "name" else text))
        if "|" in text:
            raise BayeslinError(
                "'|' is not supported in a formula. For a fixed effect, write + C(g)."
            )
        if (kind == "value" and not (text.isdecimal() and len(text) < 4)) or text in "[]":
            raise BayeslinError(
                f"{text} cannot stand alone in a formula. Put arithmetic inside I(), "
                "and an unusual column name inside backticks."
            )
        if kind == "operator" and text != "in" and text.strip("~+-*/:^"):
            raise BayeslinError(f"{text!r} is not allowed in a formula. Put arithmetic inside I().")
        return "%in%" if text == "in" else text

    def _alias(self, factor: Factor) -> str:
        self.factors[factor.text] = factor
        return self._aliases.setdefault(factor.text, f"f{len(self._aliases)}")

    def _response(self, words: list[str]) -> Factor:
        factor = next(iter(self.factors.values()), None)
        if (
            words != ["f0"]
            or factor is None
            or factor.coding
            or len(factor.column_names([], False)) > 1
        ):
            raise BayeslinError(
                "The left of ~ must be one numeric response. Fit several responses one at a time, "
                "put arithmetic inside I(), and a name with spaces inside backticks."
            )
        return factor

    def _unreadable(self, error: Exception) -> BayeslinError:
        reason = str(error).splitlines()[0]
        for text, alias in self._aliases.items():
            reason = reason.replace(f"`{alias}`", repr(self.factors[text].name))
        return BayeslinError(
            f"Cannot read the formula {self.text[:80]!r}. {reason.rstrip('.')}. "
            "Terms are joined by +, and a name with spaces goes inside backticks."
        )

    def expand(self, others: Iterable[str]) -> list[Term]:
        """The terms on the right, lowest order first. `.` stands for the columns `others`."""
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        others = others if self.has_dot else []
        swept = [self._alias(parse_factor(f"`{name}`")) for name in others]
        context = {"__formulaic_variables_available__": swept}
        parser = DefaultFormulaParser()
        try:
            names = {alias: self.factors[text].name for text, alias in self._aliases.items()}
            _check_size(parser.get_ast(self._right, context=context), len(swept), names)
            parsed = parser.get_terms(self._right, context=context).root
        except (FormulaicError, RecursionError, StopIteration, TypeError) as error:
            raise self._unreadable(ValueError(str(error) or "A term is missing")) from None
        texts = {alias: text for text, alias in self._aliases.items()}
        terms = []
        for term in parsed:
            aliases = [factor.expr for factor in term.factors if factor.expr != "1"]
            if not set(aliases) <= set(texts):
                raise BayeslinError("Put arithmetic in a formula inside I(), as in I(2*x).")
            if len(aliases) > limits.INTERACTION_ORDER:
                raise BayeslinError(
                    f"An interaction may have at most {limits.INTERACTION_ORDER} factors."
                )
            terms.append(tuple(texts[alias] for alias in aliases))
        if self.response and (self.response.text,) in terms:
            raise BayeslinError(f"{self.response.name} is on both sides of the formula.")
        return sorted(dict.fromkeys(terms), key=len)


def _check_size(tree: Any, swept: int, names: Mapping[str, str]) -> None:
    """Bound the number of terms before they are multiplied out."""
    nodes = [tree]
    sizes: dict[int, int] = {}
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    for node in reversed(nodes):
        symbol = node.operator.symbol if hasattr(node, "args") else ""
        parts = [sizes[id(argument)] for argument in getattr(node, "args", ())]
        size = {"": 1, ".": swept, ":": math.prod(parts)}.get(symbol, sum(parts))
        if symbol == "*":
            size += math.prod(parts)
        elif symbol in ("**", "^"):
            power = getattr(node.args[1], "token", "")
            if parts[0] == 1 or not power.isdecimal() or int(power) < 1:
                x = names.get(getattr(node.args[0], "token", ""), "x")
                raise BayeslinError(
                    "In a formula, ** and ^ do not raise to a power. Write "
                    f"I({x}**{power if power.isdecimal() else 2}). "
                    "(a + b + c)**2 gives the interactions of up to two factors."
                )
            size = parts[0] ** int(power)
        if size > limits.TERMS:
            raise BayeslinError(f"The formula expands to more than {limits.TERMS:,} terms.")
        sizes[id(node)] = size


def full_rank_products(terms: Sequence[Term], factors: Mapping[str, Factor]) -> list[list[Product]]:
    """For each term, the products that it adds to the terms before it, without redundancy."""
    products: dict[Term, list[Product]] = {t: [tuple((f, False) for f in t)] for t in terms}

    def numeric_part(term: Term) -> frozenset[str]:
        return frozenset(text for text in term if not factors[text].spans_intercept)

    # Only terms that share their numeric part with a categorical one can overlap.
    shared = {numeric_part(term) for term in terms if len(numeric_part(term)) < len(term)}
    if involved := [term for term in terms if numeric_part(term) in shared]:
        import pandas as pd
        from formulaic import model_matrix

        texts = list(dict.fromkeys(text for term in involved for text in term))
        alias = {text: f"f{i}" for i, text in enumerate(texts)}
        sample = {
            alias[t]: pd.Categorical([0, 1]) if factors[t].spans_intercept else [0.0, 1.0]
            for t in texts
        }
        spelt = [":".join(alias[text] for text in term) or "1" for term in involved]
        spec = model_matrix(spelt, pd.DataFrame(sample), output="numpy", context={}).model_spec
        for term, entry in zip(involved, spec.structure, strict=True):
            products[term] = [
                tuple((texts[int(f.factor.expr[1:])], f.reduced) for f in scoped.factors)
                for scoped in entry.scoped_terms
            ]
    return list(products.values())
