"""Ridge, the lasso and a prior's mode, on the slopes of any model.

Beside groups, curves or a noise model, the scales are held at their peak, and the penalty acts on
the reduced system. `Shrink` stands in for the penalty while that peak is found, so the scales are
the same at every penalty.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import add_by_name
from bayeslin._base.progress import progress
from bayeslin._base.reuse import reused
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.integrated.solve import at_peak
from bayeslin._engines.penalised.problem import Penalised
from bayeslin._engines.penalised.reduced import ReducedPenalised
from bayeslin._fit.binding import bind
from bayeslin._fit.cross_validation import CrossValidation, curve_of, penalised
from bayeslin._fit.estimators import JointSolution, Solution, gaussian_mode, shrunk
from bayeslin._fit.folds import check_fold_sizes
from bayeslin._fit.recipe import Problem, require_rows
from bayeslin._fit.sourcing import row_source, source_of
from bayeslin._linalg.gaussian import GaussianPrior, joined
from bayeslin._priors.normal import Normal
from bayeslin._priors.shrink import Shrink


def penalised_columns(design: Design) -> Array:
    """The slopes, but for those of curves, which learn their own prior."""
    of_curves = [column for curve in design.curves for column in curve.columns]
    return np.setdiff1d(np.arange(int(design.intercept), len(design.names)), of_curves)


def with_stand_in(problem: Problem) -> Problem:
    if not len(penalised_columns(design := problem.stats._design)):
        raise BayeslinError("There are no slopes to penalise. Use mle() or fit().")
    return replace(problem, priors=bind(Shrink(), design))


def penalty_problem(problem: Problem) -> Penalised:
    stats, recipe = problem.stats, problem.recipe
    require_rows(stats)
    if problem.is_plain:
        return penalised(
            stats._moments, problem.priors.intercept, recipe.standardize, recipe.l1_ratio
        )
    joint = at_peak(source_of(with_stand_in(problem)))
    return ReducedPenalised.of(joint, _penalty(problem, joint), recipe.l1_ratio)


def _penalty(problem: Problem, joint: NodePosterior) -> GaussianPrior:
    """A column that is constant has no estimate here, and so no penalty."""
    priors = problem.priors
    columns = np.intersect1d(penalised_columns(problem.stats._design), joint.system.estimated)
    sizes = np.ones(len(columns))
    if problem.recipe.standardize:
        scales = problem.stats._moments.prior_scales(priors.intercept or priors.absorbs)
        sizes = scales[columns - priors.intercept]
    return GaussianPrior(columns, np.zeros(len(columns)), 1 / np.where(sizes > 0, sizes, 1))


def penalised_solution(problem: Problem) -> Solution:
    stats, recipe = problem.stats, problem.recipe
    penalty = recipe.penalty or 0.0
    found = penalty_problem(problem)
    if problem.is_plain and not recipe.l1_ratio and not stats._moments.is_sparse:
        # A ridge penalty is a Gaussian prior with σ = 1, which one update can solve quickly.
        sd = 1 / (found.scales * math.sqrt(penalty))
        priors = reused("ridge", lambda: bind(Normal(sd=sd), stats._design), sd, stats._design)
        return gaussian_mode(replace(problem, priors=priors))
    slopes = found.slopes(np.array([penalty]))
    if isinstance(found, ReducedPenalised):
        return held_at(found.joint, found.theta(slopes)[0])
    effective = found.intercept + found.effective_slopes(slopes[0], penalty)
    return shrunk(stats, found.coordinates, found.theta(slopes)[0], effective)


def posterior_mode(problem: Problem) -> Solution:
    """Of a model that is not plain. Laplace priors are a lasso, whose penalty is σ²."""
    joint = at_peak(source_of(problem))
    if (laplace := joined([part for _, part in problem.priors.stated("laplace")])) is None:
        return held_at(joint, joint.theta)
    found = ReducedPenalised.of(joint, laplace, l1_ratio=1)
    return held_at(joint, found.theta(found.slopes(joint.sds**2))[0])


def held_at(joint: NodePosterior, theta: Array) -> JointSolution:
    """The groups' effects and the forecasts are then those that go with this θ."""
    coordinates = joint.coordinates
    sd = float(joint.sds[0])
    coef = coordinates.natural(theta)
    return JointSolution(coordinates, theta, coef, sd, math.nan, at_peak=joint.held_at(theta))


def cross_validated(problem: Problem, asked: object) -> CrossValidation:
    """Of a model that is not plain. `asked` is the verb's `folds`.

    A fold's error is what its rows add to the others' whitened sum of squares. So each is predicted
    with the help of its own groups' and series' other rows.
    """
    assert problem.rows is not None
    tallies = problem.rows.blocks.map(_tally).reduce(add_by_name)
    labels = sorted(tallies)
    sizes, weights = np.transpose([tallies[label] for label in labels])
    check_fold_sizes(sizes.astype(int).tolist(), asked)
    source = row_source(with_stand_in(problem), partial(_fold_of, np.array(labels)))
    joint = at_peak(source)
    penalty = _penalty(problem, joint)
    l1_ratio = problem.recipe.l1_ratio
    whole = ReducedPenalised.of(joint, penalty, l1_ratio)
    penalties = whole.default_penalties()
    errors = []
    with progress("Cross-validating", len(labels)) as advance:
        for fold, (size, weight) in enumerate(zip(sizes, weights, strict=True)):
            others = source.at(joint.nodes.usual, left_out=fold)
            training = ReducedPenalised.of(joint, penalty, l1_ratio, others)
            slopes = training.slopes(penalties * (1 - size / sizes.sum()))  # equal penalty per row
            errors.append((whole.squares(slopes) - training.squares(slopes)) / weight)
            advance(1)
    return curve_of(penalties, np.array(errors), weights / weights.sum())


def _tally(block: Block) -> dict[Any, Array]:
    """Each fold's rows, and their weight."""
    labels, codes = np.unique(np.asarray(block.folds), return_inverse=True)
    mass = np.ones(len(codes))
    for factor in block.counts, block.weights:
        mass = mass if factor is None else mass * factor
    totals = np.column_stack([np.bincount(codes), np.bincount(codes, mass)])
    return dict(zip(labels.tolist(), totals, strict=True))


def _fold_of(labels: Array, block: Block) -> Array:
    return np.asarray(np.searchsorted(labels, np.asarray(block.folds)))
