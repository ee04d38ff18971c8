"""What an estimator has learnt. It is solved on first use, and is finite where a verb gives NaN."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from bayeslin._base.errors import BayeslinError, counted, listing, warn
from bayeslin._base.values import Array
from bayeslin._fit.several.sharing import each
from bayeslin._fit.statistics import SufficientStats
from bayeslin._results.fitted import Fitted, silent_on_dependent_columns
from bayeslin._results.predictions import Predictions
from bayeslin.sklearn._wording import in_own_words


class NoAnswer(BayeslinError, NotFittedError):  # type: ignore[misc]
    """Also an `AttributeError`, since `dir` and `hasattr` reach the properties that raise it."""


@dataclass
class Answer:
    """Each response's statistics so far, and the verb that turns them into a model."""

    stats: Mapping[str, SufficientStats]
    verb: Callable[..., Any]
    words: Mapping[str, str]  # for `in_own_words`
    solved: Mapping[str, Any] | None = None

    @property
    def models(self) -> Mapping[str, Any]:
        if self.solved is None:
            try:
                with in_own_words(self.words):
                    self.solved = each(
                        {
                            name: partial(_only, self.verb, stats)
                            for name, stats in self.stats.items()
                        }
                    )
            except BayeslinError as error:
                n = next(iter(self.stats.values())).n
                raise NoAnswer(
                    f"There is no answer from the {counted(n, 'row')} so far. {error}"
                ) from None
        return self.solved


def _only(verb: Callable[..., Any], stats: SufficientStats) -> Any:
    return call_verb(verb, stats)["y"]


def call_verb(verb: Callable[..., Any], *data: Any, **options: Any) -> Mapping[str, Any]:
    """Each response's model, with the warning about dependent columns in an estimator's terms."""
    with silent_on_dependent_columns():
        result = verb(*data, **options)
    models = result if isinstance(result, Mapping) else {"y": result}
    model = next(iter(models.values()))
    design = model._stats._design
    dropped = model._solution[0].dropped
    varies = model._stats._moments.scales(design.intercept) > 0
    # A constant column is routine in a fold, and 0 is what any penalty would give it.
    names = [
        design.names[column]
        for column in ([] if dropped is None else dropped)
        if varies[column - design.intercept]
    ]
    if names:
        warn(
            f"These columns depend on earlier ones, so they are left out and have 0 in coef_: "
            f"{listing(names)}. Their effect is included in the columns that they depend on. "
            "Remove the repetition, as OneHotEncoder(drop='first') does, or use a penalty or a "
            "prior."
        )
    return models


def finite_coef(coef: Array) -> Array:
    """The coefficients of the model without the columns that the data do not determine."""
    return np.where(np.isnan(coef), 0.0, coef)


def finite_predictions(model: Fitted[Any], X: Any, noise: bool) -> Predictions:
    """That model's predictions: one for every row of X."""
    return Predictions.of(model._model, X, noise=noise, finite=True)
