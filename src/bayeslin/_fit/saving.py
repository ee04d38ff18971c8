"""A solved model ↔ what its file holds. docs/limits.md gives the format."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayeslin._base import archive
from bayeslin._base.atomic import PathLike
from bayeslin._base.settings import Setting
from bayeslin._base.values import Array
from bayeslin._engines.exact.solve import restore_exact
from bayeslin._engines.gibbs.posterior import SampledPosterior
from bayeslin._engines.joint import Sampling
from bayeslin._fit.binding import checked_prior
from bayeslin._fit.cross_validation import CrossValidation
from bayeslin._fit.estimators import Solution
from bayeslin._fit.pipeline import bound_priors, solve
from bayeslin._fit.recipe import Model, Recipe
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.constant import checked_noise


def save_model(model: Model[Any], path: PathLike, origin: archive.Origin | None = None) -> None:
    (metadata, arrays), recipe = model.stats._contents(), model.recipe
    versions = [prior._version for prior, _ in model.priors.blocks]
    metadata["version"] = max(metadata.get("version", 1), recipe.noise._version, *versions)
    settings = {"prior": setting_to_json(recipe.prior), "noise": recipe.noise._to_json()}
    arrays |= model.solved.to_arrays() | (model.cv._contents() if model.cv else {})
    if recipe.method == "bayes":
        settings["sampling"] = vars(recipe.sampling)
        archive.write(path, "posterior", metadata | settings, arrays, origin)
    else:
        own = {name: value for name, value in vars(recipe).items() if name != "sampling"}
        own = own if model.priors.groups else {name: own[name] for name in own if name != "reml"}
        archive.write(path, "estimate", metadata | {"recipe": own | settings}, arrays, origin)


def restore_model(
    metadata: dict[str, Any], arrays: dict[str, Array], stats: SufficientStats
) -> Model[Any]:
    if metadata["kind"] == "estimate":
        saved = metadata["recipe"]
    else:
        saved = {"method": "bayes", "sampling": Sampling.checked(**metadata["sampling"])}
        saved |= {name: metadata[name] for name in ("prior", "noise")}
    saved["prior"] = checked_prior(setting_from_json(saved["prior"]))
    saved["noise"] = checked_noise(setting_from_json(saved["noise"]))
    recipe = Recipe(**saved)
    priors = bound_priors(recipe, stats)
    if priors.groups or "meat" in arrays:
        return solve(recipe, stats, priors=priors, saved=arrays)
    if recipe.method != "bayes":
        cv = CrossValidation._restore(arrays)
        solved = Solution.from_arrays(arrays, priors)
        if solved.stderr is not None and recipe.noise._sd:  # 0.1.0 saved those of unknown noise
            solved = replace(solved, stderr=solve(recipe, stats, priors=priors).solved.stderr)
        return Model(recipe, stats, priors, solved, cv)
    joint = recipe.noise._restore(arrays, priors, stats._design)
    if "spectrum_V" in arrays:
        joint = restore_exact(stats._moments, priors, recipe.noise._sd, arrays)
    if "inclusion" in arrays:
        from bayeslin._engines.subsets.posterior import SubsetPosterior  # which needs scipy.sparse

        joint = SubsetPosterior.from_arrays(arrays, priors, recipe.sampling)
    if joint is None and "theta" in arrays:
        joint = SampledPosterior.from_arrays(arrays, priors, recipe.sampling)
    return Model(recipe, stats, priors, joint) if joint else solve(recipe, stats, priors=priors)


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
