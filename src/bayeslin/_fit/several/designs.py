"""The design of a shared pass → the one that each response would have had alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Learnt, walk
from bayeslin._design.terms.factor import Factor


def own_designs(joint: Design, formulas: Sequence[Any]) -> list[Design]:
    if not isinstance(joint, FormulaDesign):
        return [joint] * len(formulas)
    designs: list[Design] = []
    of_responses = _mentions(joint.responses) - _mentions(joint.factors.values())
    for response, formula in zip(joint.responses, formulas, strict=True):
        others = of_responses - _mentions([response])
        learnt: dict[str, Any] = {
            name: {key: value for key, value in getattr(joint, name).items() if key not in others}
            for name in ("kinds", "states", "zones")
        }
        designs.append(replace(joint, formula=formula, response=response, beside=(), **learnt))
    return designs


def _mentions(factors: Iterable[Factor]) -> set[str]:
    """Their columns and transforms."""
    nodes = (node for factor in factors for node in walk(factor.node))
    return {node.text if isinstance(node, Learnt) else getattr(node, "name", "") for node in nodes}
