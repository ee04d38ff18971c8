"""Point estimates: maximum likelihood, and the posterior's mode under a penalty or a prior."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.reuse import reused
from bayeslin._base.values import Array, shaped
from bayeslin._engines.exact.solve import check_rows, solve_by_spectrum, solve_exact
from bayeslin._engines.joint import GroupEffects, JointPosterior, SandwichErrors, Solved
from bayeslin._engines.penalised.laplace_mode import laplace_mode
from bayeslin._engines.query import Query
from bayeslin._engines.sandwich.errors import Errors
from bayeslin._engines.sandwich.least_squares import LeastSquares
from bayeslin._engines.sandwich.posterior import SandwichPosterior
from bayeslin._fit.binding import bind
from bayeslin._fit.recipe import Problem, require_rows
from bayeslin._fit.refinement import is_worthwhile, refine
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.system import Coordinates, System, residual_squares
from bayeslin._noise.sandwich import Sandwich
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.normal import Normal
from bayeslin._stats.moments import Moments


@dataclass(frozen=True, eq=False)
class Solution(Solved):
    coordinates: Coordinates
    theta: Array
    coef: Array  # θ in natural coordinates; kept apart, as refinement knows it to more digits
    noise_sd: float
    dof: Any  # the rows less the effective number of coefficients; with groups, one for each
    stderr: Array | None = None

    @property
    def saved_as(self) -> str:
        return "point"

    def to_arrays(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "coordinates"}
        return own | self.coordinates.to_arrays()

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], priors: PriorBlocks) -> Solution:
        k = priors.k
        return Solution(
            Coordinates.from_arrays(arrays, k, priors.intercept),
            shaped(arrays["theta"], k),
            arrays["coef"].reshape(k),
            float(arrays["noise_sd"]),
            float(arrays["dof"]),
            arrays["stderr"].reshape(k) if "stderr" in arrays else None,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class JointSolution(Solution):
    """An estimate that a posterior, taken at its peak, predicts for."""

    at_peak: JointPosterior

    def mean(self, query: Query) -> Array:
        return self.at_peak.mean(query)

    def undetermined(self, query: Query) -> Array:
        return self.at_peak.undetermined(query)

    @property
    def groups(self) -> GroupEffects | None:
        return self.at_peak.groups

    @property
    def sandwich(self) -> SandwichErrors | None:
        return self.at_peak.sandwich

    @property
    def saved_as(self) -> str:
        return self.at_peak.saved_as

    def to_arrays(self) -> dict[str, Any]:
        return self.at_peak.to_arrays()


def check_degrees_of_freedom(moments: Moments, rank: int) -> None:
    if moments.degrees_of_freedom(rank) < -1e-9:
        raise BayeslinError(
            f"The counts add up to {moments.n:g}, which leaves no degrees of freedom for "
            f"{counted(rank, 'coefficient')}. For relative precisions, use weights=."
        )


def noise_estimate(rss: float, dof: float) -> float:
    return math.sqrt(rss / dof) if dof > 1e-9 else math.nan


def elastic_net(problem: Problem) -> Solution:
    stats, penalty = problem.stats, problem.recipe.penalty or 0.0
    penalised = problem.recipe.penalised(stats)
    slopes = penalised.slopes(np.array([penalty]))
    effective = penalised.intercept + penalised.effective_slopes(slopes[0], penalty)
    return _shrunk(stats, penalised.coordinates, penalised.theta(slopes)[0], effective)


def ridge_mode(problem: Problem) -> Solution:
    """A ridge penalty is a Gaussian prior with σ = 1."""
    stats, recipe = problem.stats, problem.recipe
    if stats._moments.is_sparse:
        return elastic_net(problem)
    sd = 1 / (recipe.penalised(stats).scales * math.sqrt(recipe.penalty or 0))
    priors = reused("ridge", lambda: bind(Normal(sd=sd), stats._design), sd, stats._design)
    return gaussian_mode(replace(problem, priors=priors))


def _known_sd(problem: Problem) -> float:
    sd = problem.recipe.noise._sd
    return sd if isinstance(sd, float) else 1.0


def gaussian_mode(problem: Problem) -> Solution:
    moments, priors, noise_sd = problem.stats._moments, problem.priors, _known_sd(problem)
    joint = solve_exact(moments, priors, noise_sd)
    design_rows = System.of(moments, priors.intercept, priors.has_flat_intercept).matrix[:, :-1]
    hat_trace = float(joint.variance(Query(design_rows)).sum()) / noise_sd**2
    return _shrunk(problem.stats, joint.coordinates, joint.theta, hat_trace)


def sparse_mode(problem: Problem) -> Solution:
    stats = problem.stats
    if problem.priors.n_flat:
        require_rows(stats)
    return _shrunk(stats, *laplace_mode(stats._moments, problem.priors, _known_sd(problem)))


def _shrunk(
    stats: SufficientStats, coordinates: Coordinates, theta: Array, effective: float
) -> Solution:
    moments = stats._moments
    dof = moments.n - effective * moments.mean_factor  # faded rows pay less for a coefficient
    rss = residual_squares(moments, coordinates, theta)
    return Solution(coordinates, theta, coordinates.natural(theta), noise_estimate(rss, dof), dof)


def least_squares(problem: Problem) -> Solution:
    stats, rows = problem.stats, problem.rows
    require_rows(stats)
    check_rows(stats._moments, problem.priors, 1.0)
    joint = solve_by_spectrum(stats._moments, problem.priors, 1.0)
    coordinates, theta, rss = joint.coordinates, joint.theta, joint.scales.spectrum.rss
    dof, coef = joint.scales.dof, coordinates.natural(theta)
    check_degrees_of_freedom(stats._moments, joint.basis.shape[1])
    if rows is not None and is_worthwhile(stats._moments, joint):
        refined, theta, refined_rss = refine(rows, joint)
        coef, rss = np.where(np.isnan(coef), np.nan, refined), refined_rss if rss else 0.0
    loadings = coordinates.loadings(joint.basis)
    noise_sd = noise_estimate(rss, dof)
    known = problem.recipe.noise._sd
    stderr = (known if isinstance(known, float) else noise_sd) * np.linalg.norm(
        loadings, axis=0
    ) + 0 * coef  # NaN where coef is
    return Solution(coordinates, theta, coef, noise_sd, dof, stderr)


def grouped_likelihood(problem: Problem) -> Solution:
    from bayeslin._engines.grouped.peak import maximise_groups

    stats, recipe = problem.stats, problem.recipe
    assert stats._groups is not None
    joint = maximise_groups(
        stats._moments, stats._groups.moments, problem.priors, recipe.noise._sd, recipe.reml
    )
    coordinates, coef = joint.coordinates, joint.coordinates.natural(joint.theta)
    stderr = joint.noise_sd * np.linalg.norm(coordinates.loadings(joint.given.root[0]), axis=0)
    x = np.array([coordinates.combination(weights)[0] for weights in np.eye(len(coef))])
    dof = np.ravel(joint.marginals(Query(x.reshape(len(coef), len(coef)))).df)
    noise_sd = math.nan if joint.confounded.has_noise else joint.noise_sd
    return JointSolution(coordinates, joint.theta, coef, noise_sd, dof, stderr, at_peak=joint)


def least_squares_of(stats: SufficientStats, priors: PriorBlocks) -> LeastSquares:
    """For flat priors, beside any absorbed levels."""
    if not stats._groups:
        return LeastSquares.of(stats._moments, priors)
    from bayeslin._engines.sandwich.absorbed import Absorbed  # which needs Numba

    return Absorbed.of_groups(stats._moments, stats._groups.moments, priors)


def sandwich_posterior(problem: Problem) -> SandwichPosterior:
    stats, priors, noise = problem.stats, problem.priors, problem.recipe.noise
    assert isinstance(noise, Sandwich)
    if pooled := [
        grouping.written
        for grouping, group in zip(stats._design.groupings, priors.groups, strict=True)
        if group.terms
    ]:
        raise BayeslinError(
            f"Sandwich takes no pooled group terms. Absorb the levels, as in y ~ x | {pooled[0]}; "
            "or leave the term out and cluster by it; or leave noise= out, as the term itself "
            "allows for the dependence."
        )
    plain = least_squares_of(stats, priors)
    if problem.saved is not None:
        return SandwichPosterior(plain, Errors.from_arrays(problem.saved, plain.rank))
    assert problem.rows is not None
    levels = stats._groups.labels if stats._groups else ()
    return noise._corrected(plain, stats._moments, problem.rows, levels)


def sandwich_estimate(problem: Problem) -> Solution:
    joint = sandwich_posterior(problem)
    coordinates, theta, df = joint.coordinates, joint.theta, joint.coefficient_df
    coef = coordinates.natural(theta)
    return JointSolution(
        coordinates, theta, coef, joint.plain.row_sd, df, joint.stderr, at_peak=joint
    )
