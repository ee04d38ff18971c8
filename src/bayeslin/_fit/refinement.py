"""Win back the digits that rounding took from least squares, by reading the rows again."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin._base.values import EPS, Array
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._engines.exact.solve import GaussianPosterior, solve_exact
from bayeslin._fit.statistics import SufficientStats
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments
from bayeslin._stats.residuals import Pair, add_pairs, residual_products

_CHEAP = 50_000  # values; refining this few costs milliseconds
_ILL_CONDITIONED = 1e3
_WORTH_POLISHING = 100


def _inflation(moments: Moments, joint: GaussianPosterior) -> float:
    """The most by which the other columns multiply a slope's standard error."""
    intercept = joint.coordinates.intercept
    lengths = moments.scales(intercept)[:-1] * moments.n**0.5
    return float(np.max(np.linalg.norm(joint.basis[int(intercept) :], axis=1) * lengths, initial=0))


def _is_cheap(moments: Moments) -> bool:
    return moments.rows * len(moments.origin) <= _CHEAP


def is_worthwhile(moments: Moments, joint: GaussianPosterior) -> bool:
    return _is_cheap(moments) or _inflation(moments, joint) > _ILL_CONDITIONED


def polished(
    rows: Rows, stats: SufficientStats, joint: GaussianPosterior
) -> SufficientStats | None:
    """Statistics whose response column agrees with the refined coefficients.

    A posterior is computed from statistics alone, so this is how refinement reaches it, and
    survives saving. Only small, ill-conditioned tables are read again. `joint` has flat priors.
    """
    moments = stats._moments
    k = len(stats.names)
    if not (stats._design.intercept and moments.rows > k and _is_cheap(moments)):
        return None

    coef = joint.coordinates.natural(joint.theta)
    # An intercept far from the rows is a small difference of large numbers.
    cancels = np.abs(coef[1:]) @ np.abs(moments.origin[:-1]) > _WORTH_POLISHING * abs(coef[0])
    if joint.coordinates.dropped is not None or not (
        cancels or _inflation(moments, joint) > _WORTH_POLISHING
    ):
        return None
    refined = refine(rows, joint)[0]
    factor, offset = moments.factor.copy(), moments.offset.copy()
    factor[:-1, -1] = factor[:-1, :-1] @ refined[1:]
    joint = solve_exact(replace(moments, factor=factor), PriorBlocks(k, intercept=True), 1.0)
    gap = refined[0] - joint.coordinates.natural(joint.theta)[0]
    if abs(gap) <= 8 * EPS * abs(moments.origin[-1]):  # no more than the rounding of y's mean
        offset[-1] += gap
    return replace(stats, _moments=replace(moments, factor=factor, offset=offset))


def refine(rows: Rows, joint: GaussianPosterior) -> tuple[Array, Array, float]:
    """Solve RᵀRδ = Xᵀr with r and Xᵀr in double-double. Returns w, θ and the residual squares."""
    coordinates, theta = joint.coordinates, joint.theta
    coef = np.nan_to_num(coordinates.natural(theta))
    first = int(coordinates.intercept)
    centre = np.append(0, coordinates.centre[:-1])[1 - first :]
    for round_ in range(4):
        products = partial(_products, coordinates.intercept, coef, centre)
        total = np.add(*rows.blocks.map(products).reduce(add_pairs))
        explained = joint.basis.T @ total[:-1]
        step = joint.basis @ explained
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
