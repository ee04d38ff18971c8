"""Coefficients in the user's words: "rel = -6" for C(rel, Treatment(-1))[T.-6]."""

import itertools
from dataclasses import dataclass

from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Apply, Column
from bayeslin._design.terms import yes_no
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor
from bayeslin._fit.naming import shortened

_AGAINST_A_BASELINE = "Treatment", "SAS"


@dataclass(frozen=True)
class LevelTerm:
    """A term with one coefficient for each level of a category, but for any baseline."""

    column: str
    levels: dict[int, str]  # by the coefficient's position
    baseline: str | None


def spoken(factor: Factor) -> str:
    if isinstance(factor.node, Column):
        return factor.node.name
    text = factor.argument if isinstance(factor, Category) else factor.name
    is_wrapped = isinstance(factor.node, Apply) and factor.node.function == "I"
    return (text[2:-1] if is_wrapped and text.startswith("I(") else text).replace("`", "")


def _levels(design: FormulaDesign, factor: Factor, is_reduced: bool) -> list[str] | None:
    """Those that have columns, if each column stands for one level."""
    if isinstance(factor, yes_no.YesNo):
        return None if is_reduced else yes_no.LEVELS
    if not isinstance(factor, Category):
        return None
    levels: list[str] = design.states[factor.text]
    if not is_reduced:
        return levels
    if factor.contrast not in _AGAINST_A_BASELINE:
        return None
    baseline = factor.base or levels[-(factor.contrast == "SAS")]
    return [level for level in levels if level != baseline]


def _factor_labels(design: FormulaDesign, text: str, is_reduced: bool) -> list[str]:
    factor = design.factors[text]
    if (levels := _levels(design, factor, is_reduced)) is not None:
        return [f"{spoken(factor)} = {level}" for level in levels]
    names = factor.column_names(design.states, is_reduced)
    return [spoken(factor)] if names == [factor.name] else names


def coefficient_labels(design: Design) -> list[str]:
    if not isinstance(design, FormulaDesign):
        return list(design.names)
    labels = list(design.names[: design.intercept])
    for product in itertools.chain(*design.terms.values()):
        parts = [_factor_labels(design, *factor) for factor in product]
        labels += [" × ".join(words[::-1]) for words in itertools.product(*parts[::-1])]
    return shortened(design, labels)


def level_terms(design: Design) -> list[LevelTerm]:
    """The category may be multiplied by single columns, as in C(year):treated."""
    if not isinstance(design, FormulaDesign):
        return []
    found = []
    for term, products in design.terms.items():
        positions = design.term_columns[term]
        for text, is_reduced in products[0] if len(products) == 1 else ():
            factor = design.factors[text]
            levels = _levels(design, factor, is_reduced)
            if isinstance(factor, Category) and levels and len(levels) == len(positions):
                baseline = next((v for v in design.states[text] if v not in levels), None)
                by_position = dict(zip(positions, levels, strict=True))
                found.append(LevelTerm(spoken(factor), by_position, baseline))
    return found
