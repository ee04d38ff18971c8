"""Choose how a posterior is computed."""

from bayeslin._base.progress import progress
from bayeslin._inference.conjugate import solve_exact
from bayeslin._inference.elimination import rank
from bayeslin._inference.law import Law
from bayeslin._inference.plan import Plan
from bayeslin._inference.priors import Shrink
from bayeslin._inference.sampled import Sampling
from bayeslin._inference.scales import Noise
from bayeslin._inference.system import System
from bayeslin._models.statistics import SufficientStats


def needs_shrinking(stats: SufficientStats) -> bool:
    """Whether the rows fail to outnumber the design's rank, so that `Flat` has no answer."""
    design, moments = stats._design, stats._moments
    if moments.n > len(design.names) or not design.slopes or not moments.rows:
        return False
    return moments.n <= rank(System.of(moments, design.intercept, design.intercept))


def is_exact(plan: Plan, noise: Noise) -> bool:
    kinds = {type(prior) for prior, _ in plan.groups}
    return plan.is_gaussian or (kinds == {Shrink} and isinstance(noise, float | None))


def solve(stats: SufficientStats, plan: Plan, noise: Noise, sampling: Sampling) -> Law:
    if is_exact(plan, noise):
        return solve_exact(stats._moments, plan, noise)
    from bayeslin._inference.gibbs import solve_by_sampling  # only this route needs Numba

    with progress("Sampling", 1) as report:
        return solve_by_sampling(stats._moments, plan, noise, sampling, report)
