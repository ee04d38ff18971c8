"""The few combinations that have no fit, each with its reason and the nearest one that has."""

from bayeslin._base.errors import BayeslinError
from bayeslin._engines.noise.markov import Markov
from bayeslin._fit.recipe import Recipe
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.parts import NoiseParts
from bayeslin._priors.blocks import PriorBlocks


def why_rows_are_needed(noise: NoiseParts, stats: SufficientStats | None = None) -> str:
    """Words to follow "it", or none if one pass is enough. `stats` may tell of more reasons."""
    if noise.varies or noise.censoring:
        return "weighs each row by its residual, which new rows change for all the old rows"
    if noise.sandwich:
        return "sums the residuals, which new rows change for all the old rows"
    if noise.has_visits:
        return "sets each row beside all the others of its subject"
    if noise.correlation is None or stats is None or stats._series is None:
        return ""
    if stats._groups and not stats._series.by_series:
        return "whitens the groups' own columns anew for each value of the correlation"
    correlation = noise.correlation._correlation(stats._series.clock)
    if isinstance(correlation, Markov) and correlation.has_own:
        return (
            "has a nugget (as irregular times do, unless nugget=False), and so forecasts each row "
            "from all those before it"
        )
    return ""


def check_visits(noise: NoiseParts, stats: SufficientStats, priors: PriorBlocks) -> None:
    """Refuse the parts that an unstructured covariance already holds."""
    series, spread = stats._series, stats._design.spread
    assert series is not None
    for k, group in enumerate(priors.groups):
        assert stats._groups is not None
        is_subject = k not in series.moving and len(stats._groups.labels[k]) == len(series.subjects)
        if is_subject and (group.is_absorbed or any(0 in term.columns for term in group.terms)):
            raise BayeslinError(
                f"Unstructured already allows for the level of each {group.name!r}, and for any "
                "trend over the visits, so a group term cannot be told from it. Leave the group "
                "term out; or keep it, with AR1 in place of Unstructured."
            )
    if spread and {name for name, _ in spread.requests()} == {noise.keys["visit"]}:
        raise BayeslinError(
            "Unstructured already gives each visit its own sd. Leave the spread out."
        )


def _named(priors: PriorBlocks) -> str:
    return " and ".join(dict.fromkeys(repr(prior) for prior, _ in priors.blocks)) or "Flat()"


def check_combination(recipe: Recipe, priors: PriorBlocks) -> None:
    noise = recipe.noise
    if noise.sandwich and (priors.is_sampled or recipe.method in ("map", "ridge", "lasso")):
        given = _named(priors) if recipe.method == "bayes" else "a penalty"
        given = "bounds" if priors.bounds else given
        raise BayeslinError(
            f"There is no Sandwich beside {given}, as it corrects only a fit that is linear in the "
            "response. Use fit() with prior=Shrink() or Normal, or allow for the clusters with a "
            "group term, (1 | g)."
        )
    if "spike" in priors.families and priors.families & {"laplace", "horseshoe", "lasso"}:
        raise BayeslinError(
            f"There is no posterior for {_named(priors)}, as they need different samplers. "
            "Beside SpikeAndSlab, use Flat, Normal or Shrink."
        )
    if recipe.method in ("ridge", "lasso") and noise.sd is not None:
        raise BayeslinError(
            "A penalty is already measured against the noise, so it takes no noise sd. For a prior "
            "beside a known sd, use map_estimate()."
        )
    if recipe.method == "mle" and not (noise.sd is None or noise.is_known):
        raise BayeslinError(
            f"A likelihood has no prior, and so no mode with {noise!r}. Give a known noise sd "
            "(noise=, or --noise), or none. Or use fit(), which learns every scale."
        )
    if recipe.method != "map":
        return
    if priors.families - {"normal", "laplace", "smooth"}:
        raise BayeslinError(
            f"There is no mode for {_named(priors)}, which learns its own scale. Use Normal or "
            "Laplace. Or use fit(), which learns every scale."
        )
    if not noise.is_known and (priors.blocks or noise.sd is not None):
        raise BayeslinError(
            f"There is no mode for {_named(priors)} with {noise!r}. It needs a known noise sd "
            "(noise=, or --noise), which says how much the prior counts against the rows. Or use "
            "fit(), which learns every scale."
        )
