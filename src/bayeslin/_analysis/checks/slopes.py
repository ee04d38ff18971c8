"""Do the levels of a label differ in a slope? An F test of each level's own line."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._analysis.checks.samples import LevelSums
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.editing import slope_terms
from bayeslin._results.posterior import Posterior

_MOST_COLUMNS, _MOST_FOR_A_TERM = 8, 2
_LEAST_LEVELS = 5  # fewer are seldom a sample, and call for an interaction
_LEAST_DF = 5
_VARIES = 1e-9  # of a column's squares, for it to vary within a level


def slope_columns(fit: Posterior, block: Block) -> list[tuple[str, Array]]:
    """The first few columns whose slopes might vary, each with its term. They are near 0."""
    design = fit._stats._design
    batch = block.usable_batch()
    if not isinstance(design, FormulaDesign) or batch is None:
        return []
    lines = slope_terms(design, _MOST_FOR_A_TERM)
    for curve in design.curves:
        if len(curve.smooth.sides) == 1 and curve.smooth.is_open and not curve.smooth.by:
            lines |= {j: curve.smooth.variables for j in curve.columns if j not in curve.bends}
    centre = fit._stats._moments.mean
    first = int(design.intercept)
    chosen = sorted(lines)[:_MOST_COLUMNS]
    return [(lines[j], block.X[:, j - first] - centre[j - first]) for j in chosen]


def slope_sums(columns: list[tuple[str, Array]], z: Array, weights: Array | None) -> list[Array]:
    """What `Slopes` needs summed. z is NaN where a row has no score."""
    is_scored = ~np.isnan(z)
    z = np.nan_to_num(z)
    ones = is_scored * (1.0 if weights is None else np.sqrt(weights))
    terms = [is_scored * 1.0, z * z, ones * ones, ones * z]
    for _, values in columns:
        x = ones * values
        terms += [ones * x, x * x, x * z, (x * z) ** 2]
    return terms


@dataclass(frozen=True)
class Slopes:
    """For one label and one column."""

    term: str
    n_levels: int
    df: float
    scatter: float  # the variance of the levels' slopes, over what their noise explains
    unevenness: float  # how much of that would come from noise that is larger at the extremes
    excess: float  # what the scatter adds to the variance of Σ x·z
    within: float  # Σ x², about each level's mean
    total: float  # and about the overall mean

    @staticmethod
    def each(found: LevelSums, terms: list[str]) -> list[Slopes]:
        sums = found.sums[:, found.sums[0] > 0]
        n, squares, weight, first = sums[:4]
        about_means = (squares - first**2 / weight).sum()
        tested = []
        for term, (x, xx, xz, fourth) in zip(
            terms, sums[4:].reshape(len(terms), 4, -1), strict=True
        ):
            spreads, scores = xx - x * x / weight, xz - x * first / weight
            varies = spreads > _VARIES * xx
            spreads = spreads[varies]
            scores = scores[varies]
            size = int(varies.sum())
            df = n.sum() - len(n) - size
            left = about_means - (scores**2 / spreads).sum()
            if size < _LEAST_LEVELS or df < _LEAST_DF or left <= 0:
                continue
            scores -= spreads * scores.sum() / spreads.sum()
            scatter = (scores**2 / spreads).sum() / (size - 1) / (left / df)
            excess = scores @ scores / (1 - spreads @ spreads / spreads.sum() ** 2)
            excess -= left / df * spreads.sum()
            unevenness = max(fourth.sum() / xx.sum() / (squares.sum() / n.sum()), 1)
            figures = scatter, unevenness, excess, spreads.sum(), xx.sum()
            tested.append(Slopes(term, size, df, *map(float, figures)))
        return tested

    def chance(self, is_known_label: bool) -> float:
        """A label that is not known to matter must stand out from uneven noise too."""
        scatter = self.scatter if is_known_label else self.scatter / self.unevenness
        return float(special.fdtrc(self.n_levels - 1, self.df, scatter))

    def ratio(self, has_means: bool) -> float:
        """How many times as wide the slope's interval should be."""
        return float(np.sqrt(1 + max(self.excess, 0) / (self.within if has_means else self.total)))
