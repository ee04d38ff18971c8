"""What every fitting verb ends with: one fit, or one for each response."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from bayeslin._fit.pipeline import fit_model
from bayeslin._fit.reading import Data
from bayeslin._fit.recipe import Model, Recipe
from bayeslin._fit.several.sharing import each, jobs_by_response
from bayeslin._results.several.responses import Fit, Responses


def fitted(kind: type[Fit], recipe: Recipe, data: Data) -> Fit:
    """Several responses give `Responses`. Types cannot tell, so they describe the usual case."""

    def announced(job: Callable[[], Model[Any]]) -> Fit:
        return cast(Fit, kind(job())._announced())

    if not (jobs := jobs_by_response(recipe, data)):
        return announced(partial(fit_model, recipe, data))
    return cast(Fit, Responses(each({name: partial(announced, job) for name, job in jobs.items()})))
