"""What a table should say of its coefficients' bounds."""

from typing import Any

import numpy as np
from scipy import special

from bayeslin._base.errors import listing
from bayeslin._base.figures import figure
from bayeslin._fit.naming import shown_names
from bayeslin._fit.recipe import Model
from bayeslin._priors.bounds import Bounds

_BY_CHANCE = 0.025  # how often the data press hard against bounds that are only just true
_MOST_NAMED = 3


def bound_remarks(model: Model[Any]) -> list[str]:
    if (bounds := model.priors.bounds) is None:
        return []
    names = np.array(shown_names(model.stats._design), object)[bounds.columns]
    if model.recipe.method != "bayes":
        return _held(model, bounds, names)
    return _pressed(model, bounds, names) + _settled_signs(bounds, names)


def _held(model: Model[Any], bounds: Bounds, names: Any) -> list[str]:
    w = model.solved.coef[bounds.columns]
    if not len(held := names[(w == bounds.lower) | (w == bounds.upper)]):
        return []
    return [f"The data press against a bound, which sets the estimate, for {listing(held)}."]


def _pressed(model: Model[Any], bounds: Bounds, names: Any) -> list[str]:
    if (unbounded := model.solved.unbounded) is None:
        return []
    means, sds = unbounded[:, bounds.columns]
    nearest = np.clip(means, bounds.lower, bounds.upper)
    beyond = np.abs(means - nearest) / np.where(sds > 0, sds, np.inf)
    threshold = -special.ndtri(_BY_CHANCE / len(means))
    if not (hard := [i for i in np.argsort(-beyond) if beyond[i] > threshold]):
        return []
    cases = "; ".join(
        f"without its bound of {nearest[i]:g}, {names[i]!r} would be near "
        f"{figure(means[i], 10 * sds[i])}"
        for i in hard[:_MOST_NAMED]
    )
    more = f"; and {len(hard) - _MOST_NAMED} more" if len(hard) > _MOST_NAMED else ""
    return [
        f"The data press hard against a bound: {cases}{more}. Such an interval is narrow only "
        "because of the bound. Check the bound, and look for a term that is missing."
    ]


def _settled_signs(bounds: Bounds, names: Any) -> list[str]:
    if not len(signed := names[bounds.sets_sign]):
        return []
    return [
        f"Bounds set the sign of {listing(signed)}, so P(>0) there is no evidence of an effect."
    ]
