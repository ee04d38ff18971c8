"""Which engine serves which priors and noise. What no route serves is refused from this table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._base.progress import progress
from bayeslin._base.settings import Setting
from bayeslin._engines.exact.solve import solve_exact
from bayeslin._engines.integrated.independent import integrate_independent
from bayeslin._engines.joint import JointPosterior
from bayeslin._fit.estimators import (
    elastic_net,
    gaussian_mode,
    grouped_likelihood,
    least_squares,
    ridge_mode,
    sandwich_estimate,
    sandwich_posterior,
    sparse_mode,
)
from bayeslin._fit.recipe import Problem
from bayeslin._noise.base import Noise
from bayeslin._noise.reweighted import Reweighted
from bayeslin._priors.base import Prior


@dataclass(frozen=True)
class Route:
    is_bayes: bool  # it gives a posterior, not a point
    noises: str  # families, with spaces between
    priors: str  # any mix of these families, beside flat priors
    engine: Callable[[Problem], Any]
    polishes: bool = False  # rows that are ill conditioned are read again
    is_grouped: bool = False


def _exact(problem: Problem) -> JointPosterior:
    moments: Any = problem.stats._moments
    given = moments, problem.priors, problem.recipe.noise._sd
    if moments.is_sparse:
        from bayeslin._engines.sparse.posterior import solve_sparse  # which needs SciPy's solvers

        return solve_sparse(*given) or solve_exact(*given)
    return solve_exact(*given)


def _gibbs(problem: Problem) -> JointPosterior:
    from bayeslin._engines.gibbs.sampler import solve_by_sampling  # which needs Numba

    moments, recipe = problem.stats._moments, problem.recipe
    with progress("Sampling", 1) as report:
        return solve_by_sampling(moments, problem.priors, recipe.noise._sd, recipe.sampling, report)


def _subsets(problem: Problem) -> JointPosterior:
    from bayeslin._engines.subsets.sampler import sample_subsets  # likewise

    moments, recipe = problem.stats._moments, problem.recipe
    with progress("Sampling", 1) as report:
        return sample_subsets(moments, problem.priors, recipe.noise._sd, recipe.sampling, report)


def _smooth(problem: Problem) -> JointPosterior:
    return integrate_independent(problem.stats._moments, problem.priors, problem.recipe.noise._sd)


def _grouped(problem: Problem) -> JointPosterior:
    from bayeslin._engines.grouped.solve import integrate_groups  # likewise

    stats, noise = problem.stats, problem.recipe.noise
    assert stats._groups is not None
    return integrate_groups(stats._moments, stats._groups.moments, problem.priors, noise._sd)


def _serial(problem: Problem) -> JointPosterior:
    from bayeslin._engines.series.solve import integrate_series  # likewise

    stats, series = problem.stats, problem.stats._series
    assert series is not None
    groups = stats._groups.moments if stats._groups else None
    are_days = series.ends.are_days
    return integrate_series(
        stats._moments, groups, series.by_level(stats._groups), problem.priors, are_days
    )


def _own(problem: Problem) -> JointPosterior:
    return problem.recipe.noise._solve(problem.stats._moments, problem.priors, problem.rows)


# The first that serves is taken.
ROUTES = (
    Route(True, "unknown known prior", "", _exact, polishes=True),
    Route(True, "unknown known prior", "normal", _exact),
    Route(True, "unknown known", "shrink", _exact),
    Route(True, "unknown known prior", "normal laplace shrink horseshoe lasso", _gibbs),
    Route(True, "unknown known prior", "spike", _subsets),
    Route(True, "unknown known prior", "normal shrink smooth", _smooth),
    Route(True, "reweighted", "normal", _own),
    Route(True, "reweighted", "shrink", _own),
    Route(True, "unknown known prior", "normal shrink smooth", _grouped, is_grouped=True),
    Route(True, "ar1", "normal shrink smooth", _serial),
    Route(True, "ar1", "normal shrink smooth", _serial, is_grouped=True),
    Route(True, "sandwich", "", sandwich_posterior),
    Route(True, "sandwich", "", sandwich_posterior, is_grouped=True),
    Route(False, "sandwich", "", sandwich_estimate),
    Route(False, "sandwich", "", sandwich_estimate, is_grouped=True),
    Route(False, "unknown known", "", grouped_likelihood, is_grouped=True),
    Route(False, "unknown known", "", least_squares),
    Route(False, "known", "normal", gaussian_mode),
    Route(False, "known", "normal laplace", sparse_mode),
    Route(False, "unknown", "l2", ridge_mode),
    Route(False, "unknown", "l1", elastic_net),
)
_NOISE_WORDS = {
    "unknown": "no noise=",
    "known": "a known noise sd (noise=, or --noise)",
    "prior": "a prior on the noise sd",
}


def _routes(is_bayes: bool, is_grouped: bool) -> list[Route]:
    return [
        route for route in ROUTES if (route.is_bayes, route.is_grouped) == (is_bayes, is_grouped)
    ]


@lru_cache
def _find(is_bayes: bool, is_grouped: bool, noise: str, families: frozenset[str]) -> Route | None:
    routes = (route for route in _routes(is_bayes, is_grouped) if noise in route.noises.split())
    return next((route for route in routes if families <= set(route.priors.split())), None)


def choose_route(problem: Problem) -> Route:
    recipe, families = problem.recipe, problem.priors.families
    if recipe.penalty and (problem.priors.groups or problem.priors.bends):
        recipe.penalised(problem.stats)  # which says why not
    if recipe.penalty and problem.stats._design.slopes:
        families = frozenset(["l1" if recipe.l1_ratio else "l2"])
    if route := _find(
        recipe.method == "bayes", bool(problem.priors.groups), recipe.noise._family, families
    ):
        return route
    raise _refusal(problem)


def _named(families: str, kind: type[Prior] | type[Noise]) -> list[str]:
    kinds = (k for k in Setting._kinds.values() if issubclass(k, kind) and k is not Reweighted)
    return sorted(k.__name__ for k in kinds if getattr(k, "_family", None) in families.split())


def _refusal(problem: Problem) -> BayeslinError:
    """Name the nearest combinations that are served: other priors, other noise, or `fit`."""
    noise, families = problem.recipe.noise, problem.priors.families
    is_bayes, is_grouped = problem.recipe.method == "bayes", bool(problem.priors.groups)
    own, beside = (
        _routes(is_bayes, is_grouped),
        " and group terms" * is_grouped + " and smooths" * ("smooth" in families),
    )
    given = " and ".join(dict.fromkeys(repr(prior) for prior, _ in problem.priors.blocks))
    words = [
        f"There is no {'posterior' if is_bayes else 'mode'} for {given or 'Flat()'} with "
        f"{noise!r}{beside}."
    ]
    if (
        is_bayes
        and (usual := _find(True, is_grouped, "unknown", families))
        and usual.engine in (_gibbs, _subsets)
    ):
        words.append("Such priors are sampled from statistics that must stay fixed.")
    mixes = {
        " and ".join(["Flat", *_named(r.priors, Prior)])
        for r in own
        if noise._family in r.noises.split() and ("smooth" not in families or "smooth" in r.priors)
    }
    if widest := sorted(mix for mix in mixes if mix != "Flat") or sorted(mixes):
        words.append(f"That noise works with {', or with '.join(widest)}.")
    noises = " ".join(r.noises for r in own if families <= set(r.priors.split()))
    if options := [text for name, text in _NOISE_WORDS.items() if name in noises.split()] + _named(
        noises, Noise
    ):
        words.append(f"Those priors work with {' or '.join(options)}.")
    if not is_bayes and _find(True, is_grouped, noise._family, families):
        words.append("Or use fit(), which learns every scale.")
    if is_grouped and _find(is_bayes, False, noise._family, families):
        words.append("Or write C(g) in place of a group term, if the levels are few.")
    if "smooth" in families:
        words.append("Or write cr(x, df=4) in place of s(x), which fixes its smoothness.")
    return BayeslinError(" ".join(words))
