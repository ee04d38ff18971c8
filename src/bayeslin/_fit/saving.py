"""A solved model ↔ what its file holds. docs/limits.md gives the format."""

from collections.abc import Mapping
from typing import Any

from bayeslin._base import archive
from bayeslin._base.atomic import PathLike
from bayeslin._base.errors import BayeslinError
from bayeslin._base.settings import Setting
from bayeslin._base.values import Array, shaped
from bayeslin._engines.exact.solve import restore_exact
from bayeslin._engines.integrated.restoring import restored_peak, restored_posterior
from bayeslin._engines.joint import Sampling
from bayeslin._engines.sampled.posterior import SampledPosterior
from bayeslin._fit.binding import checked_prior
from bayeslin._fit.correcting import restored_sandwich
from bayeslin._fit.cross_validation import CrossValidation
from bayeslin._fit.estimators import Solution, peak_estimate, sandwich_estimate
from bayeslin._fit.penalising import held_at, with_stand_in
from bayeslin._fit.pipeline import bound_priors
from bayeslin._fit.recipe import Alarm, Mending, Model, Problem, Recipe
from bayeslin._fit.solving import solved as solution_of
from bayeslin._fit.sourcing import source_of
from bayeslin._fit.statistics import SufficientStats
from bayeslin._fit.upgrading.gaussian import SavedGaussian
from bayeslin._noise.parts import checked_noise
from bayeslin._stats.shapes import N_BINS, ResidualShape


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
        "noise": recipe.noise.to_json(),
        "sampling": vars(recipe.sampling),
    }
    metadata["alarms"] = [vars(alarm) for alarm in model.alarms]
    metadata["mending"] = model.mending and vars(model.mending)
    arrays |= model.solved.to_arrays()
    if model.residuals:
        arrays["residual_shape"] = model.residuals.sums
    if model.cv:
        arrays |= model.cv._contents()
    return metadata, arrays


def restore_model(
    metadata: dict[str, Any], arrays: dict[str, Array], stats: SufficientStats
) -> Model[Any]:
    saved = metadata["recipe"]
    settings = {
        "prior": checked_prior(setting_from_json(saved["prior"])),
        "noise": checked_noise([setting_from_json(part) for part in saved["noise"]]),
        "sampling": Sampling.checked(**saved["sampling"]),
    }
    recipe = Recipe(**saved | settings)
    problem = Problem(recipe, stats, bound_priors(recipe, stats))
    solved = _restored_solution(metadata["solution"], problem, arrays)
    model = Model(recipe, stats, problem.priors, solved, CrossValidation._restore(arrays))
    model.alarms = [Alarm(**saved) for saved in metadata.get("alarms", ())]
    model.mending = Mending(**saved) if (saved := metadata.get("mending")) else None
    if "residual_shape" in arrays:
        model.residuals = ResidualShape(shaped(arrays["residual_shape"], 3, N_BINS))
    return model


def _restored_solution(tag: str, problem: Problem, arrays: Mapping[str, Array]) -> Any:
    """The tags are those of `Solved.saved_as`."""
    recipe = problem.recipe
    stats = problem.stats
    priors = problem.priors
    match tag:
        case "statistics":
            return solution_of(problem)
        case "sandwich":
            joint = restored_sandwich(problem, arrays)
            return joint if recipe.method == "bayes" else sandwich_estimate(joint)
        case "point":
            return Solution.from_arrays(arrays, priors)
        case "spectrum":
            return restore_exact(stats._moments, priors, recipe.noise.sd, arrays)
        case "nodes":
            return restored_posterior(arrays, source_of(problem))
        case "peak":
            return peak_estimate(restored_peak(arrays, source_of(problem)))
        case "held":
            source = source_of(problem if recipe.method == "map" else with_stand_in(problem))
            return held_at(restored_posterior(arrays, source), shaped(arrays["estimate"], priors.k))
        case "reweighted":
            return SavedGaussian(arrays, source_of(problem))
        case "draws":
            return SampledPosterior.from_arrays(arrays, source_of(problem), recipe.sampling)
        case "subsets":
            from bayeslin._engines.sampled.sparse_draws import SubsetPosterior  # needs scipy.sparse

            return SubsetPosterior.from_arrays(arrays, source_of(problem), recipe.sampling)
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
