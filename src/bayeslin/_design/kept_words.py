"""Labels that a model knows, but that reading would lose: above all NA, in a file of text."""

from collections.abc import Iterator

from bayeslin._data.batch import KeptWords
from bayeslin._data.table import MISSING_LABELS
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Column, HasLabel, walk


def kept_words(design: Design) -> KeptWords:
    """Those that the formula names, and those that were fitted as levels."""
    found: dict[str, frozenset[str]] = {}
    for formula in design, design.spread:
        if isinstance(formula, FormulaDesign):
            for column, words in _kept_by_column(formula):
                if words:
                    found[column] = found.get(column, frozenset()) | words
    return found


def _kept_by_column(design: FormulaDesign) -> Iterator[tuple[str, frozenset[str]]]:
    for factor in design.categories:
        if isinstance(factor.node, Column):
            from bayeslin._data.identity import twins  # which needs Arrow

            levels = design.states.get(factor.text, ())
            named = MISSING_LABELS.intersection([*levels, factor.base])
            yield factor.node.name, named | twins(levels)
    for term in design.all_factors:
        for node in walk(term.node):
            if isinstance(node, HasLabel):
                yield node.name, MISSING_LABELS & {node.label}
    yield from design.kept_words.items()
