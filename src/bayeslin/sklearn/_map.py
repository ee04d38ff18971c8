"""Least squares, ridge, the lasso and the elastic net as one scikit-learn regressor."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self, cast
from weakref import WeakKeyDictionary

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import number, positive
from bayeslin._design.designs import Design
from bayeslin._engines.joint import Sampling
from bayeslin._fit.binding import bind
from bayeslin._fit.penalising import penalty_problem
from bayeslin._fit.pipeline import solve
from bayeslin._fit.recipe import Problem, Recipe
from bayeslin._noise.parts import checked_noise
from bayeslin._priors.base import Prior
from bayeslin._priors.flat import Flat
from bayeslin._priors.laplace import Laplace
from bayeslin._priors.normal import Normal
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior
from bayeslin._verbs.penalising import lasso, ridge
from bayeslin.sklearn._answer import NoAnswer
from bayeslin.sklearn._parameters import fold_labels
from bayeslin.sklearn._regressor import Regressor, one_or_all
from bayeslin.sklearn._wording import PENALISED, SHARED, in_own_words

# Kept outside the estimator, which scikit-learn requires `predict` to leave unchanged.
_POSTERIORS: WeakKeyDictionary[Estimate, Posterior] = WeakKeyDictionary()


class MAPRegressor(Regressor):
    """argmin ½‖y − Xw‖² + λ Σ (a|wⱼ| + (1 − a)wⱼ²/2). The intercept is never penalised.

    Args:
        penalty: λ; 0 for least squares; or "cv" to choose it, which rules out `partial_fit`.
        l1_ratio: a, from 0 for ridge to 1 for the lasso.
        standardize: Penalise the slopes of columns scaled to unit sd.
        folds: For "cv": a number of random folds, a label for each row, or a splitter.
        fit_intercept: Whether to add an intercept.
        random_state: For random folds, and for the lasso's error bars, which are sampled.
        draws: For each chain of that sampling.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> model = bl.sklearn.MAPRegressor(penalty=5).fit(X, y)
    >>> model.coef_.round(2), model.predict([[7, 1]]).round(1)
    (array([ 1.64, -0.03]), array([14.1]))
    """

    _words = SHARED | PENALISED

    def __init__(
        self,
        penalty: float | Literal["cv"] = 1.0,
        l1_ratio: float = 0.0,
        standardize: bool = False,
        folds: Any = 10,
        fit_intercept: bool = True,
        random_state: Any = 0,
        draws: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.standardize = standardize
        self.folds = folds
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.draws = draws

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit these rows, forgetting any others. `groups` is for a splitter that needs them."""
        rows = self._first_rows(X, y, sample_weight)
        if isinstance(self.penalty, str):
            return self._fit(*rows, folds=fold_labels(self.folds, rows[0], np.asarray(y), groups))
        return self._fit(*rows)

    @property
    def estimate_(self) -> Estimate:
        """The whole estimate. Unlike `coef_`, it has NaN for what the data do not determine."""
        return cast(Estimate, self._model)

    @property
    def penalty_(self) -> Any:
        """The penalty that was used: the one given, or the one that cross-validation chose."""
        return self._stacked([estimate.penalty or 0.0 for estimate in self._models.values()])

    @property
    def posterior_(self) -> Posterior:
        """The posterior whose mode is the estimate. Error bars come from it.

        Under a penalty it takes that penalty and the estimate's `noise_sd` as known.
        """
        return cast(Posterior, one_or_all({k: self._posterior(e) for k, e in self._models.items()}))

    def _posterior(self, estimate: Estimate) -> Posterior:
        if estimate not in _POSTERIORS:
            try:
                with in_own_words(self._words):
                    _POSTERIORS[estimate] = _posterior_around(
                        estimate, Sampling.checked(chains=Sampling.chains, **self._sampling())
                    )
            except BayeslinError as error:
                raise NoAnswer(f"This estimate has no error bars. {error}") from None
        return _POSTERIORS[estimate]

    def _verb(self) -> Callable[..., Estimate]:
        verb = partial(ridge) if self.l1_ratio == 0 else partial(lasso, l1_ratio=self.l1_ratio)
        return partial(
            verb, penalty=self.penalty, standardize=self.standardize, seed=self._sampling()["seed"]
        )

    def _check_settings(self, design: Design) -> None:
        positive(self.penalty, "penalty", or_zero=True)
        if not 0 <= number(self.l1_ratio, "l1_ratio") <= 1:
            raise BayeslinError(f"l1_ratio must lie between 0 and 1, not {self.l1_ratio!r}.")

    def _can_stream(self) -> bool:
        if isinstance(self.penalty, str) and self.penalty == "cv":
            raise AttributeError(
                "There is no partial_fit with penalty='cv', which needs all the rows at once. "
                "After fit(), go on with set_params(penalty=model.penalty_)."
            )
        return True


def _posterior_around(estimate: Estimate, sampling: Sampling) -> Posterior:
    """A penalty λ is a prior N(0, σ²/λ) or Laplace(0, σ²/λ) on the scaled slopes."""
    stats = estimate._stats
    recipe = estimate._model.recipe
    noise_sd = estimate.noise_sd
    if not recipe.penalty:
        return Posterior(solve(Recipe("bayes", Flat()), stats))
    if 0 < recipe.l1_ratio < 1:
        raise BayeslinError(
            "No prior matches the elastic net. Use l1_ratio 0 or 1, or BayesianRegressor."
        )
    if not noise_sd > 0:
        raise BayeslinError("It leaves no residual to learn the noise from. Add rows.")
    scales = penalty_problem(Problem(recipe, stats, bind(None, stats._design))).scales
    prior: Prior = (
        Laplace(scale=noise_sd**2 / (recipe.penalty * scales))
        if recipe.l1_ratio
        else Normal(sd=noise_sd / (math.sqrt(recipe.penalty) * scales))
    )
    return Posterior(solve(Recipe("bayes", prior, checked_noise(noise_sd), sampling), stats))
