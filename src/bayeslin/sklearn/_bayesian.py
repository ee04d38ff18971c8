"""The posterior as a scikit-learn regressor."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, cast

from bayeslin._design.designs import Design
from bayeslin._fit.binding import PriorSpec, bind, checked_prior
from bayeslin._fit.refusals import why_rows_are_needed
from bayeslin._noise.base import Noise
from bayeslin._noise.parts import NoiseSpec, checked_noise
from bayeslin._priors.shrink import Shrink
from bayeslin._results.posterior import Posterior
from bayeslin._verbs.fitting import fit
from bayeslin.sklearn._regressor import Regressor
from bayeslin.sklearn._wording import SHARED


class BayesianRegressor(Regressor):
    """Linear regression with the noise and the strength of shrinkage integrated out.

    Args:
        prior: As for `bayeslin.fit`, but None means `Shrink()`. A dict may use feature names.
        noise: As for `bayeslin.fit`. A noise model that needs all the rows rules out `partial_fit`.
        fit_intercept: Whether to add an intercept, which is flat unless `prior` names it.
        random_state, draws: For priors that need sampling. `draws` is for each chain.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> model = bl.sklearn.BayesianRegressor().fit(X, y)
    >>> model.coef_.round(1), model.predict_interval([[7, 1]]).round(1)
    (array([2., 0.]), array([[10.2, 18.7]]))
    """

    _words = SHARED | {"a penalty or a (Normal )?prior": "a Normal prior"}

    def __init__(
        self,
        prior: PriorSpec = None,
        noise: NoiseSpec = None,
        fit_intercept: bool = True,
        random_state: Any = 0,
        draws: int = 1000,
    ) -> None:
        self.prior = prior
        self.noise = noise
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.draws = draws

    @property
    def posterior_(self) -> Posterior:
        """The whole posterior. Unlike `coef_`, it has NaN for what the data do not determine."""
        return cast(Posterior, self._model)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones such as `prior__sd` included. No prior means `Shrink()`."""
        if params.get("prior", self.prior) is None and any(k.startswith("prior__") for k in params):
            params["prior"] = Shrink()
        return super().set_params(**params)

    def _verb(self) -> Callable[..., Posterior]:
        prior = Shrink() if self.prior is None else checked_prior(self.prior)
        checked_noise(self.noise)  # before any row is read
        return partial(fit, prior=prior, noise=self.noise, **self._sampling())

    def _check_settings(self, design: Design) -> None:
        bind(checked_prior(self.prior), design)

    def _can_stream(self) -> bool:
        is_model = isinstance(self.noise, Noise | list | tuple)
        if is_model and (reason := why_rows_are_needed(checked_noise(self.noise))):
            raise AttributeError(
                f"There is no partial_fit with {self.noise!r}: it {reason}. Call fit() on all the "
                "rows."
            )
        return True
