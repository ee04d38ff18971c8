"""Win back the digits that rounding took from least squares, by reading the rows again."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin._base.values import EPS, Array
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._inference.conjugate import solve_exact
from bayeslin._inference.exact import ExactLaw
from bayeslin._inference.plan import Plan
from bayeslin._models.statistics import SufficientStats
from bayeslin._stats.moments import Moments
from bayeslin._stats.residuals import Pair, add_pairs, residual_products

_CHEAP = 50_000  # values; refining this few costs milliseconds
_ILL_CONDITIONED = 1e3
_WORTH_POLISHING = 100


def _inflation(moments: Moments, law: ExactLaw) -> float:
    """The most by which the other columns multiply a slope's standard error."""
    intercept = law.coordinates.intercept
    lengths = moments.scales(intercept)[:-1] * moments.n**0.5
    return float(np.max(np.linalg.norm(law.basis[int(intercept) :], axis=1) * lengths, initial=0))


def _is_cheap(moments: Moments) -> bool:
    return moments.rows * len(moments.origin) <= _CHEAP


def is_worthwhile(moments: Moments, law: ExactLaw) -> bool:
    return _is_cheap(moments) or _inflation(moments, law) > _ILL_CONDITIONED


def polished(rows: Rows, stats: SufficientStats) -> SufficientStats:
    """Statistics whose response column agrees with the refined coefficients.

    A posterior is computed from statistics alone, so this is how refinement reaches it, and
    survives saving. Only small, ill-conditioned tables are read again.
    """
    moments, k = stats._moments, len(stats.names)
    if not (stats._design.intercept and moments.rows > k and _is_cheap(moments)):
        return stats
    plan = Plan(k, intercept=True)
    law = solve_exact(moments, plan, 1.0)
    coef = law.coordinates.natural(law.theta)
    # An intercept far from the rows is a small difference of large numbers.
    cancels = np.abs(coef[1:]) @ np.abs(moments.origin[:-1]) > _WORTH_POLISHING * abs(coef[0])
    if law.coordinates.dropped is not None or not (
        cancels or _inflation(moments, law) > _WORTH_POLISHING
    ):
        return stats
    refined = refine(rows, law)[0]
    factor, offset = moments.factor.copy(), moments.offset.copy()
    factor[:-1, -1] = factor[:-1, :-1] @ refined[1:]
    law = solve_exact(replace(moments, factor=factor), plan, 1.0)
    gap = refined[0] - law.coordinates.natural(law.theta)[0]
    if abs(gap) <= 8 * EPS * abs(moments.origin[-1]):  # no more than the rounding of y's mean
        offset[-1] += gap
    return replace(stats, _moments=replace(moments, factor=factor, offset=offset))


def refine(rows: Rows, law: ExactLaw) -> tuple[Array, Array, float]:
    """Solve RᵀRδ = Xᵀr with r and Xᵀr in double-double. Returns w, θ and the residual squares."""
    coordinates, theta = law.coordinates, law.theta
    coef = np.nan_to_num(coordinates.natural(theta))
    first = int(coordinates.intercept)
    centre = np.append(0, coordinates.centre[:-1])[1 - first :]
    for round_ in range(4):
        products = partial(_products, coordinates.intercept, coef, centre)
        total = np.add(*rows.blocks.map(products).reduce(add_pairs))
        explained = law.basis.T @ total[:-1]
        step = law.basis @ explained
        # At the centre the intercept is just the mean of y, which needs no refining.
        theta = np.append(theta[:first], (coef + step)[first:])
        if coordinates.intercept:
            step[0] -= step @ centre
        coef = coef + step
        if np.all(np.abs(step) <= (1e4 if round_ == 0 else 4) * EPS * np.abs(coef)):
            break
    return coef, theta, max(0.0, float(total[-1] - explained @ explained))


def _products(intercept: bool, coef: Array, centre: Array, block: Block) -> Pair:
    X = np.column_stack([np.ones(len(block.X)), block.X]) if intercept else block.X
    mass = np.ones(len(X))
    for factor in block.counts, block.weights:
        mass *= 1 if factor is None else factor
    return residual_products(X, block.y.astype(float), mass, coef, centre)
