"""Point estimates: maximum likelihood, and the posterior's mode under a penalty or a prior."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.values import Array, shaped
from bayeslin._engines.exact.solve import check_rows, solve_by_spectrum, solve_exact
from bayeslin._engines.integrated.peak import PeakPosterior, maximise
from bayeslin._engines.joint import JointPosterior, SandwichErrors, Solved
from bayeslin._engines.penalised.laplace_mode import laplace_mode
from bayeslin._engines.query import Query
from bayeslin._engines.sandwich.posterior import SandwichPosterior
from bayeslin._fit.recipe import Problem, require_rows
from bayeslin._fit.refinement import is_worthwhile, refine
from bayeslin._fit.sourcing import source_of
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.system import Coordinates, System, residual_squares
from bayeslin._priors.blocks import PriorBlocks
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
        fields = {name: value for name, value in vars(self).items() if name != "coordinates"}
        return fields | self.coordinates.to_arrays()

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
    def joint(self) -> JointPosterior:
        return self.at_peak

    @property
    def nodes(self) -> Any:
        return self.at_peak.nodes

    @property
    def freedom(self) -> Array:
        return self.at_peak.freedom

    @property
    def sandwich(self) -> SandwichErrors | None:
        return self.at_peak.sandwich

    @property
    def saved_as(self) -> str:
        return self.at_peak.saved_as if self.stderr is not None else "held"

    def to_arrays(self) -> dict[str, Any]:
        return self.at_peak.to_arrays() | {"estimate": self.theta}


def check_degrees_of_freedom(moments: Moments, rank: int) -> None:
    if moments.degrees_of_freedom(rank) < -1e-9:
        raise BayeslinError(
            f"The counts add up to {moments.n:g}, which leaves no degrees of freedom for "
            f"{counted(rank, 'coefficient')}. For relative precisions, use weights=."
        )


def noise_estimate(rss: float, dof: float) -> float:
    return math.sqrt(rss / dof) if dof > 1e-9 else math.nan


def _known_sd(problem: Problem) -> float:
    sd = problem.recipe.noise.sd
    return sd if isinstance(sd, float) else 1.0


def gaussian_mode(problem: Problem) -> Solution:
    moments = problem.stats._moments
    priors = problem.priors
    noise_sd = _known_sd(problem)
    joint = solve_exact(moments, priors, noise_sd)
    design_rows = System.of(moments, priors.intercept, priors.has_flat_intercept).matrix[:, :-1]
    hat_trace = float(joint.variance(Query(design_rows)).sum()) / noise_sd**2
    return shrunk(problem.stats, joint.coordinates, joint.theta, hat_trace)


def sparse_mode(problem: Problem) -> Solution:
    stats = problem.stats
    if problem.priors.n_flat:
        require_rows(stats)
    return shrunk(stats, *laplace_mode(stats._moments, problem.priors, _known_sd(problem)))


def shrunk(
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
    coordinates = joint.coordinates
    theta = joint.theta
    rss = joint.scales.spectrum.rss
    dof = joint.scales.dof
    coef = coordinates.natural(theta)
    check_degrees_of_freedom(stats._moments, joint.basis.shape[1])
    if rows is not None and is_worthwhile(stats._moments, joint):
        refined, theta, refined_rss = refine(rows, joint)
        coef = np.where(np.isnan(coef), np.nan, refined)
        rss = refined_rss if rss else 0.0
    loadings = coordinates.loadings(joint.basis)
    noise_sd = noise_estimate(rss, dof)
    known = problem.recipe.noise.sd
    stderr = (known if isinstance(known, float) else noise_sd) * np.linalg.norm(
        loadings, axis=0
    ) + 0 * coef  # NaN where coef is
    return Solution(coordinates, theta, coef, noise_sd, dof, stderr)


def maximum_likelihood(problem: Problem) -> Solution:
    return peak_estimate(maximise(source_of(problem), problem.recipe.reml))


def peak_estimate(joint: PeakPosterior) -> Solution:
    coordinates = joint.coordinates
    coef = joint.coordinates.natural(joint.theta)
    stderr = joint.noise_sd * np.linalg.norm(coordinates.loadings(joint.given.root[0]), axis=0)
    x = np.array([coordinates.combination(weights)[0] for weights in np.eye(len(coef))])
    dof = np.ravel(joint.marginals(Query(x.reshape(len(coef), len(coef)))).df)
    is_confounded = joint.groups and joint.groups.confounded.has_noise
    noise_sd = math.nan if is_confounded else joint.noise_sd
    return JointSolution(coordinates, joint.theta, coef, noise_sd, dof, stderr, at_peak=joint)


def sandwich_estimate(joint: SandwichPosterior) -> Solution:
    coordinates = joint.coordinates
    theta = joint.theta
    df = joint.coefficient_df
    coef = coordinates.natural(theta)
    return JointSolution(
        coordinates, theta, coef, joint.plain.row_sd, df, joint.stderr, at_peak=joint
    )
