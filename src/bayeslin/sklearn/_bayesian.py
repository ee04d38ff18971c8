"""The posterior as a scikit-learn regressor."""

from collections.abc import Callable
from functools import partial

from bayeslin._design.designs import Design
from bayeslin._inference.noise_models import NoiseModel
from bayeslin._inference.priors import Shrink
from bayeslin._inference.scales import Noise
from bayeslin._models.posterior import Posterior
from bayeslin._models.prior_spec import PriorSpec, checked_noise, checked_prior, plan_for
from bayeslin._verbs.fitting import fit
from bayeslin.sklearn._regressor import Regressor


class BayesianRegressor(Regressor):
    """Linear regression with the noise and the strength of shrinkage integrated out.

    Args:
        prior: As for `bayeslin.fit`, but None means `Shrink()`. A dict may use feature names.
        noise: As for `bayeslin.fit`. With a noise model there is no `partial_fit`.
        fit_intercept: Whether to add an intercept, which is flat unless `prior` names it.
    """

    def __init__(
        self, prior: PriorSpec = None, noise: Noise | NoiseModel = None, fit_intercept: bool = True
    ) -> None:
        self.prior = prior
        self.noise = noise
        self.fit_intercept = fit_intercept

    @property
    def posterior_(self) -> Posterior:
        """The whole posterior. Unlike `coef_`, it has NaN for what the data do not determine."""
        posterior: Posterior = self._model
        return posterior

    def _verb(self) -> Callable[..., Posterior]:
        prior = Shrink() if self.prior is None else checked_prior(self.prior)
        return partial(fit, prior=prior, noise=checked_noise(self.noise))

    def _check_settings(self, design: Design) -> None:
        plan_for(checked_prior(self.prior), design)

    def _can_stream(self) -> bool:
        if isinstance(self.noise, NoiseModel) and checked_noise(self.noise) is not None:
            raise AttributeError(
                f"There is no partial_fit with {self.noise!r}: new rows change the weight of every "
                "old row. Call fit() on all the rows."
            )
        return True
