"""Point estimates: maximum likelihood, and the posterior's mode under a penalty or a prior."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._base.wording import counted
from bayeslin._design.rows import Rows
from bayeslin._inference.conjugate import solve_exact
from bayeslin._inference.laplace_mode import laplace_mode
from bayeslin._inference.law import Query
from bayeslin._inference.penalised import Penalised
from bayeslin._inference.plan import Plan
from bayeslin._inference.priors import Laplace, Normal
from bayeslin._inference.system import Coordinates, System
from bayeslin._models.fitted import residual_squares
from bayeslin._models.prior_spec import PriorSpec, plan_for, setting_from_json, setting_to_json
from bayeslin._models.refinement import is_worthwhile, refine
from bayeslin._models.statistics import SufficientStats


@dataclass(frozen=True)
class Recipe:
    """What was asked for: enough to fit again when rows are added."""

    method: Literal["mle", "map", "ridge", "lasso"]
    prior: PriorSpec = None
    noise: float | None = None
    penalty: float | None = None
    standardize: bool = False
    l1_ratio: float = 0.0  # the share of the penalty that is on absolute values

    @property
    def title(self) -> str:
        if self.l1_ratio:
            return "Lasso" if self.l1_ratio == 1 else "Elastic net"
        titles = {"mle": "Least squares", "map": "Posterior mode"}
        return titles.get(self.method, "Ridge regression")

    @property
    def target(self) -> str:
        """What the penalty applies to, in words."""
        slopes = "standardised slopes" if self.standardize else "slopes"
        mix = f", with l1_ratio {self.l1_ratio:g}" if 0 < self.l1_ratio < 1 else ""
        return f"on the {slopes}{mix}"

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"prior": setting_to_json(self.prior)}

    @staticmethod
    def from_json(saved: dict[str, Any]) -> Recipe:
        return Recipe(**saved | {"prior": setting_from_json(saved["prior"])})

    def plan(self, stats: SufficientStats) -> Plan:
        """The prior whose mode is the estimate. A ridge penalty is a prior with σ = 1."""
        design = stats._design
        if not self.penalty or not design.slopes:
            return plan_for(self.prior, design)
        scales = self.penalised(stats).scales
        return plan_for(Normal(sd=1 / (scales * math.sqrt(self.penalty))), design)

    def penalised(self, stats: SufficientStats) -> Penalised:
        _require_rows(stats)
        return Penalised(stats._moments, stats._design.intercept, self.standardize, self.l1_ratio)


def _require_rows(stats: SufficientStats) -> None:
    if not stats._moments.rows:
        raise BayeslinError("There are no rows to fit.")


@dataclass(frozen=True, eq=False)
class Solution:
    coordinates: Coordinates
    theta: Array
    coef: Array  # θ in natural coordinates; kept apart, as refinement knows it to more digits
    noise_sd: float
    dof: float  # the rows less the effective number of coefficients
    stderr: Array | None = None


def check_degrees_of_freedom(n: float, rank: int) -> None:
    if n - rank < -1e-9:
        raise BayeslinError(
            f"The counts add up to {n:g}, which leaves no degrees of freedom for "
            f"{counted(rank, 'coefficient')}. For relative precisions, use weights=."
        )


def noise_estimate(rss: float, dof: float) -> float:
    return math.sqrt(rss / dof) if dof > 1e-9 else math.nan


def solve(stats: SufficientStats, recipe: Recipe, rows: Rows | None = None) -> Solution:
    if recipe.penalty and recipe.l1_ratio:
        problem = recipe.penalised(stats)
        slopes = problem.slopes(np.array([recipe.penalty]))
        effective = problem.intercept + problem.effective_slopes(slopes[0], recipe.penalty)
        return _shrunk(stats, problem.coordinates, problem.theta(slopes)[0], effective)
    plan, moments, noise_sd = recipe.plan(stats), stats._moments, recipe.noise or 1.0
    if not plan.groups:
        return _least_squares(stats, plan, rows)
    if plan.of(Laplace):
        if plan.n_flat:
            _require_rows(stats)
        return _shrunk(stats, *laplace_mode(moments, plan, noise_sd))
    law = solve_exact(moments, plan, noise_sd)
    design_rows = System.of(moments, plan.intercept, plan.has_flat_intercept).matrix[:, :-1]
    hat_trace = float(law.variance(Query(design_rows)).sum()) / noise_sd**2
    return _shrunk(stats, law.coordinates, law.theta, hat_trace)


def _shrunk(
    stats: SufficientStats, coordinates: Coordinates, theta: Array, effective: float
) -> Solution:
    dof, rss = stats.n - effective, residual_squares(stats._moments, coordinates, theta)
    return Solution(coordinates, theta, coordinates.natural(theta), noise_estimate(rss, dof), dof)


def _least_squares(stats: SufficientStats, plan: Plan, rows: Rows | None) -> Solution:
    _require_rows(stats)
    law = solve_exact(stats._moments, plan, 1.0)
    coordinates, theta, rss = law.coordinates, law.theta, law.scales.spectrum.rss
    dof, coef = law.scales.dof, coordinates.natural(theta)
    check_degrees_of_freedom(stats.n, law.basis.shape[1])
    if rows is not None and is_worthwhile(stats._moments, law):
        refined, theta, refined_rss = refine(rows, law)
        coef, rss = np.where(np.isnan(coef), np.nan, refined), refined_rss if rss else 0.0
    directions = replace(coordinates, centre=np.append(coordinates.centre[:-1], 0))
    loadings = directions.natural(law.basis.T)
    noise_sd = noise_estimate(rss, dof)
    stderr = noise_sd * np.linalg.norm(loadings, axis=0) + 0 * coef  # NaN where coef is
    return Solution(coordinates, theta, coef, noise_sd, dof, stderr)
