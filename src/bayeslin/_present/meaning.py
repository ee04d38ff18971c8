"""What a coefficient's name leaves unsaid: its baseline, and what it carries for other columns."""

import itertools

import numpy as np

from bayeslin._base.values import Array
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Column
from bayeslin._fit.naming import shortened
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.system import Coordinates

MARK = "*"
_SHARE = 1e-6  # of a dependent column; a smaller part in it is rounding


def baselines(design: Design) -> dict[str, str]:
    """A line for the table's head, with the level that each category's others are set against."""
    found = []
    for part in design, design.spread:
        if not isinstance(part, FormulaDesign):
            continue
        products = itertools.chain(*part.terms.values())
        reduced = {text for product in products for text, is_reduced in product if is_reduced}
        for factor in part.categories:
            if factor.text in reduced and factor.contrast in ("Treatment", "SAS"):
                level = factor.base or part.states[factor.text][-(factor.contrast == "SAS")]
                name = factor.node.name if isinstance(factor.node, Column) else factor.name
                found.append(f"{name} = {level}")
    return {"Baseline": ", ".join(dict.fromkeys(shortened(design, found)))} if found else {}


def entangled(stats: SufficientStats, coordinates: Coordinates) -> Array:
    """For each coefficient, whether it also carries the effect of a column that was left out."""
    result = np.zeros(len(stats._design.names), bool)
    if coordinates.null_space is None or coordinates.dropped is None:
        return result
    first = int(coordinates.intercept)
    moments = stats._moments
    if not isinstance(coordinates.null_space, np.ndarray):  # sparse, and so all are constant
        result[:first] = coordinates.centre[coordinates.dropped - first].any()
        return result
    # A dropped column is the sum of the others, each times minus its entry in the null space.
    slopes = coordinates.null_space[first:]
    scales = moments.scales(coordinates.intercept)[:-1]
    dropped_scales = scales[coordinates.dropped - first]
    result[first:] = (
        (np.abs(slopes) * scales[:, None] > _SHARE * dropped_scales) & (dropped_scales > 0)
    ).any(axis=1)
    if first:
        centre = coordinates.centre[:-1]
        constant = coordinates.null_space[0] - centre @ slopes
        result[0] = (
            np.abs(constant) > _SHARE * dropped_scales + 1e-9 * np.abs(centre) @ np.abs(slopes)
        ).any()
    result[coordinates.dropped] = False
    return result


def marked_names(stats: SufficientStats, coordinates: Coordinates) -> list[str]:
    names = zip(shortened(stats._design, stats.names), entangled(stats, coordinates), strict=True)
    return [f"{name} {MARK}" if is_marked else name for name, is_marked in names]
