"""A solved model ↔ what its file holds. docs/limits.md gives the format."""

from collections.abc import Mapping
from typing import Any

from bayeslin._base import archive
from bayeslin._base.atomic import PathLike
from bayeslin._base.errors import BayeslinError
from bayeslin._base.settings import Setting
from bayeslin._base.values import Array
from bayeslin._engines.exact.solve import restore_exact
from bayeslin._engines.gibbs.posterior import SampledPosterior
from bayeslin._engines.joint import Sampling
from bayeslin._fit.binding import checked_prior
from bayeslin._fit.cross_validation import CrossValidation
from bayeslin._fit.estimators import Solution
from bayeslin._fit.pipeline import bound_priors
from bayeslin._fit.recipe import Model, Problem, Recipe
from bayeslin._fit.routes import choose_route
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.constant import checked_noise


def save_model(model: Model[Any], path: PathLike, origin: archive.Origin | None = None) -> None:
    metadata, arrays = model_contents(model)
    archive.write(path, metadata["kind"], metadata, arrays, origin)


def model_contents(model: Model[Any]) -> tuple[dict[str, Any], dict[str, Array]]:
    metadata, arrays = model.stats._contents()
    recipe = model.recipe
    metadata["kind"] = "posterior" if recipe.method == "bayes" else "estimate"
    metadata["solution"] = model.solved.saved_as
    metadata["recipe"] = vars(recipe) | {
        "prior": setting_to_json(recipe.prior),
        "noise": recipe.noise._to_json(),
        "sampling": vars(recipe.sampling),
    }
    arrays |= model.solved.to_arrays()
    if model.cv:
        arrays |= model.cv._contents()
    return metadata, arrays


def restore_model(
    metadata: dict[str, Any], arrays: dict[str, Array], stats: SufficientStats
) -> Model[Any]:
    saved = metadata["recipe"]
    settings = {
        "prior": checked_prior(setting_from_json(saved["prior"])),
        "noise": checked_noise(setting_from_json(saved["noise"])),
        "sampling": Sampling.checked(**saved["sampling"]),
    }
    recipe = Recipe(**saved | settings)
    problem = Problem(recipe, stats, bound_priors(recipe, stats), saved=arrays)
    solved = _restored_solution(metadata["solution"], problem, arrays)
    return Model(recipe, stats, problem.priors, solved, CrossValidation._restore(arrays))


def _restored_solution(tag: str, problem: Problem, arrays: Mapping[str, Array]) -> Any:
    """The tags are those of `Solved.saved_as`."""
    recipe, stats, priors = problem.recipe, problem.stats, problem.priors
    match tag:
        case "statistics" | "sandwich":
            return choose_route(problem).engine(problem)
        case "point":
            return Solution.from_arrays(arrays, priors)
        case "spectrum":
            return restore_exact(stats._moments, priors, recipe.noise._sd, arrays)
        case "reweighted":
            return recipe.noise._restore(arrays, priors, stats._design)
        case "draws":
            return SampledPosterior.from_arrays(arrays, priors, recipe.sampling)
        case "subsets":
            from bayeslin._engines.subsets.posterior import SubsetPosterior  # needs scipy.sparse

            return SubsetPosterior.from_arrays(arrays, priors, recipe.sampling)
    raise BayeslinError(f"it holds an unknown kind of solution, {tag!r}.")


def setting_to_json(value: Any) -> Any:
    """For a prior, a dict of priors or None."""
    if isinstance(value, Mapping):
        return [[key, prior._to_json()] for key, prior in value.items()]
    return value._to_json() if isinstance(value, Setting) else value


def setting_from_json(saved: Any) -> Any:
    if isinstance(saved, list):
        return {
            key if isinstance(key, str) else tuple(key): Setting._from_json(p) for key, p in saved
        }
    return Setting._from_json(saved) if isinstance(saved, dict) else saved
