"""Point estimates: the likelihood's maximum, and the posterior's mode."""

from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import scale
from bayeslin._inference.priors import LearntPrior
from bayeslin._models.estimate import Estimate
from bayeslin._models.estimators import Recipe, solve
from bayeslin._models.prior_spec import PriorSpec, checked_prior, plan_for
from bayeslin._models.reading import gather


def mle(
    model: Any, data: Any = None, *, intercept: bool = True, counts: Any = None, weights: Any = None
) -> Estimate:
    """Maximum likelihood: argmin ‖y − Xw‖², with classical standard errors.

    The arguments are those of `fit`. Ill-conditioned rows are read again to refine the answer.
    """
    rows, stats = gather(model, data, intercept, counts, weights)
    return Estimate(stats, Recipe("mle"), solve(stats, Recipe("mle"), rows))._announced()


def map_estimate(
    model: Any,
    data: Any = None,
    *,
    prior: PriorSpec = None,
    noise: float | None = None,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> Estimate:
    """The posterior's mode: argmin ‖y − Xw‖²/(2σ²) − log prior(w).

    Args:
        prior: `Flat`, `Normal` or `Laplace`, or a dict of them, as in `fit`.
        noise: The known noise sd σ, which sets how much the prior counts against the data.
    """
    recipe = Recipe(
        "map", checked_prior(prior), None if noise is None else scale(noise, "The noise sd")
    )
    rows, stats = gather(model, data, intercept, counts, weights)
    plan = plan_for(recipe.prior, stats._design)
    if learnt := plan.of(LearntPrior):
        raise BayeslinError(
            f"{learnt[0][0]!r} learns its scale, and has no useful mode. Use fit()."
        )
    if plan.groups and noise is None:
        raise BayeslinError(
            "The mode depends on the noise sd: pass it as noise= (--noise), or use fit(), which "
            "learns it."
        )
    return Estimate(stats, recipe, solve(stats, recipe, rows))._announced()
