"""Labels such as NA, which a file of text would lose as missing, but which a model knows."""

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
            for column, word in _known_labels(formula):
                if word in MISSING_LABELS:
                    found[column] = found.get(column, frozenset()) | {word}
    return found


def _known_labels(design: FormulaDesign) -> Iterator[tuple[str, str | None]]:
    for factor in design.categories:
        if isinstance(factor.node, Column):
            yield factor.node.name, factor.base
            for level in MISSING_LABELS.intersection(design.states.get(factor.text, ())):
                yield factor.node.name, level
    for term in design.all_factors:
        for node in walk(term.node):
            if isinstance(node, HasLabel):
                yield node.name, node.label
    for column, words in design.kept_words.items():
        for word in words:
            yield column, word
