"""All that is asked of formulaic. It would run a term as Python, so it only ever sees aliases."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array

Term: TypeAlias = tuple[str, ...]  # its factors; the intercept is ()
Product: TypeAlias = tuple[tuple[str, bool], ...]  # each factor, and whether it is reduced


class Unreadable(Exception):
    """formulaic's reason, which may mention aliases."""


def tokens(text: str) -> Iterator[tuple[str, str, int]]:
    """The kind, the text and the position of each."""
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos import tokenize

    try:
        for token in tokenize(text):
            yield token.kind.value, str(token.token), token.source_start
    except FormulaicError as error:
        raise Unreadable(error) from None


def multiplied_out(text: str, swept: list[str], names: Mapping[str, str]) -> list[Term]:
    """`.` stands for the aliases `swept`. `names` says what each alias is called in a message."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    context, parser = {"__formulaic_variables_available__": swept}, DefaultFormulaParser()
    try:
        _check_size(parser.get_ast(text, context=context), len(swept), names)
        parsed = parser.get_terms(text, context=context).root
    except (FormulaicError, RecursionError, StopIteration, TypeError) as error:
        raise Unreadable(str(error) or "A term is missing") from None
    return [tuple(factor.expr for factor in term.factors if factor.expr != "1") for term in parsed]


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


def full_rank_products(terms: Sequence[Term], categorical: Collection[str]) -> list[list[Product]]:
    """For each term, the products that it adds to the terms before it, without redundancy."""
    products: dict[Term, list[Product]] = {t: [tuple((f, False) for f in t)] for t in terms}

    def numeric_part(term: Term) -> frozenset[str]:
        return frozenset(text for text in term if text not in categorical)

    # Only terms that share their numeric part with a categorical one can overlap.
    shared = {numeric_part(term) for term in terms if len(numeric_part(term)) < len(term)}
    if involved := [term for term in terms if numeric_part(term) in shared]:
        import pandas as pd
        from formulaic import model_matrix

        texts = list(dict.fromkeys(text for term in involved for text in term))
        alias = {text: f"f{i}" for i, text in enumerate(texts)}
        sample = {
            alias[t]: pd.Categorical([0, 1]) if t in categorical else [0.0, 1.0] for t in texts
        }
        spelt = [":".join(alias[text] for text in term) or "1" for term in involved]
        spec = model_matrix(spelt, pd.DataFrame(sample), output="numpy", context={}).model_spec
        for term, entry in zip(involved, spec.structure, strict=True):
            products[term] = [
                tuple((texts[int(f.factor.expr[1:])], f.reduced) for f in scoped.factors)
                for scoped in entry.scoped_terms
            ]
    return list(products.values())


def coding_matrix(name: str, levels: Sequence[str]) -> tuple[Array, list[str]]:
    """A contrast's (levels − 1) × levels matrix, and its rows' names."""
    from formulaic.transforms import ContrastsRegistry

    contrast = getattr(ContrastsRegistry, name.lower().replace("sas", "SAS"))()
    matrix = contrast.get_coding_matrix(list(levels), reduced_rank=True)
    pattern = contrast.get_factor_format(levels, reduced_rank=True)
    names = [pattern.format(name="", field=field)[1:-1] for field in matrix.columns]
    return matrix.to_numpy(float).T, names
