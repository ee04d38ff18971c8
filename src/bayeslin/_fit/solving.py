"""One model, solved for a posterior or for a point. Plain rows take shortcuts."""

from typing import Any

from bayeslin._engines.exact.solve import solve_exact
from bayeslin._engines.integrated.solve import at_peak, integrate
from bayeslin._engines.joint import JointPosterior
from bayeslin._fit.bounding import mode_within_bounds
from bayeslin._fit.correcting import corrected
from bayeslin._fit.estimators import (
    Solution,
    gaussian_mode,
    least_squares,
    maximum_likelihood,
    sandwich_estimate,
    sparse_mode,
)
from bayeslin._fit.penalising import penalised_columns, penalised_solution, posterior_mode
from bayeslin._fit.recipe import Problem
from bayeslin._fit.refusals import check_combination
from bayeslin._fit.sourcing import source_of
from bayeslin._priors.base import ScalePrior
from bayeslin._priors.flat import Flat


def solved(problem: Problem) -> JointPosterior | Solution:
    check_combination(problem.recipe, problem.priors)
    return _posterior(problem) if problem.recipe.method == "bayes" else _estimate(problem)


def _posterior(problem: Problem) -> JointPosterior:
    priors, noise = problem.priors, problem.recipe.noise
    if noise.sandwich:
        return corrected(problem)
    if problem.recipe.is_rough and not problem.is_plain:
        return at_peak(source_of(problem))
    # One decomposition serves every value of a single scale, be it σ or τ.
    has_two_scales = "shrink" in priors.families and (
        "normal" in priors.families or isinstance(noise.sd, ScalePrior | Flat)
    )
    if priors.is_sampled or (problem.is_plain and has_two_scales):
        from bayeslin._engines.sampled.solve import sample  # which needs Numba

        return sample(source_of(problem), problem.recipe.sampling)
    return _exact(problem) if problem.is_plain else integrate(source_of(problem))


def _exact(problem: Problem) -> JointPosterior:
    moments: Any = problem.stats._moments
    given = moments, problem.priors, problem.recipe.noise.sd
    if moments.is_sparse:
        from bayeslin._engines.sparse.posterior import solve_sparse  # which needs SciPy's solvers

        return solve_sparse(*given) or solve_exact(*given)
    return solve_exact(*given)


def _estimate(problem: Problem) -> Solution:
    recipe, priors = problem.recipe, problem.priors
    if recipe.noise.sandwich:
        return sandwich_estimate(corrected(problem))
    if recipe.penalty and len(penalised_columns(problem.stats._design)):
        return penalised_solution(problem)
    if priors.bounds and (solution := mode_within_bounds(problem)):
        return solution
    if not priors.blocks:
        return least_squares(problem) if problem.is_plain else maximum_likelihood(problem)
    if not problem.is_plain:
        return posterior_mode(problem)
    return sparse_mode(problem) if "laplace" in priors.families else gaussian_mode(problem)
