"""The posterior of a linear model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, Seed, frozen, generator, tails, whole
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Marginals, Query
from bayeslin._engines.sampled.arviz_adapter import posterior_data
from bayeslin._noise.parts import NoiseParts
from bayeslin._present.display import Summary
from bayeslin._present.noise import discounted_rows
from bayeslin._present.notes import posterior_warnings
from bayeslin._present.tables import posterior_summary
from bayeslin._results.answers.arithmetic import probability
from bayeslin._results.distribution import Distribution, standard_deviation
from bayeslin._results.fitted import Fitted
from bayeslin._results.original_scale import in_original_units
from bayeslin._results.predictions import Predictions
from bayeslin._results.targets import Targets
from bayeslin._results.tidy import Table

if TYPE_CHECKING:
    import pandas as pd

_FEW = 32  # coefficients


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fitted[JointPosterior]):
    """What the data and the prior say about k coefficients and the noise. Made by `fit`.

    >>> rows = {"arm": list("aaabbbccc"), "y": [4, 5, 6, 8, 9, 7, 5, 7, 6]}
    >>> fit = bl.fit("y ~ arm", rows)
    >>> round(fit.prob("arm[T.b] > 2"), 2)
    0.87
    >>> fit.update({"arm": ["b"], "y": [12]}).coef.round(1)
    array([5., 4., 1.])
    """

    @property
    def _joint(self) -> JointPosterior:
        return self._model.solved

    @property
    def _noise(self) -> NoiseParts:
        return self._model.recipe.noise

    @cached_property
    def coef(self) -> Array:
        """The posterior mean, shape (k,). NaN for a dependent column under a flat prior."""
        return frozen(self._joint.coordinates.natural(self._joint.theta))

    def _unit_rows(self, count: int) -> tuple[Array, Array]:
        """x and offsets for the first `count` coefficients. Only the intercept differs from θ."""
        x, offset = np.eye(count, len(self.coef)), np.zeros(count)
        x[0], offset[0] = self._joint.coordinates.combination(x[0])
        return x, offset

    def _coefficient_targets(self) -> list[Targets]:
        """The slopes go by position, which spares a wide model its k × k identity."""
        first = int(self._joint.coordinates.intercept)
        k = len(self.coef)
        kept = np.flatnonzero(~np.isnan(self.coef[first:]))
        slopes = Targets(k - first, Query(kept + first), kept=kept)
        if not first:
            return [slopes]
        x, offset = self._unit_rows(1)
        return [Targets(1, Query(x), offset[0]), slopes]

    @cached_property
    def _coefficients(self) -> Distribution:
        return Distribution(self._joint, Parts.of(self._coefficient_targets(), is_light=True))

    @cached_property
    def _few(self) -> tuple[Query, Array] | None:
        """Few coefficients are quickest to ask about in one query, with an offset for each."""
        if len(self.coef) > _FEW:
            return None
        x, offset = self._unit_rows(len(self.coef))
        return Query(x), offset + 0 * self.coef

    @cached_property
    def _few_marginals(self) -> Marginals:
        assert self._few is not None
        return self._joint.marginals(self._few[0])

    @cached_property
    def sd(self) -> Array:
        """The posterior standard deviation, shape (k,). Under `Sandwich`, its standard error."""
        if self._few:
            return frozen(np.sqrt(self._joint.variance(self._few[0])) + 0 * self.coef)
        parts = [
            t.spread_out(standard_deviation(self._joint, t.query))
            for t in self._coefficient_targets()
        ]
        return frozen(np.concatenate(parts))

    @cached_property
    def cov(self) -> Array:
        """The posterior covariance, shape (k, k)."""
        cov = self._joint.covariance(Query(self._unit_rows(len(self.coef))[0]))
        cov[np.isnan(self.coef)] = cov[:, np.isnan(self.coef)] = np.nan
        return frozen(cov)

    def interval(self, level: float = 0.95) -> Array:
        """The central credible interval of each coefficient, shape (k, 2)."""
        if not self._few:
            return self._coefficients.interval(level)
        ends = [self._few_marginals.quantile(np.asarray(q)) for q in tails(level)]
        return np.asarray(self._few[1] + ends).T

    @property
    def noise_sd(self) -> float:
        """The posterior mean of σ: the noise of a row of weight 1, or under `Sandwich` of any."""
        return self._joint.noise_sd

    @property
    def steps(self) -> list[str]:
        """What `mend` added and why, in order. Empty if it added nothing, or was not called."""
        return list(self._model.mending.steps) if self._model.mending else []

    @property
    def log_evidence(self) -> float | None:
        """log p(y), counting a flat intercept and p(σ) ∝ 1/σ with density constant 1.

        None where a slope has a flat prior, or the posterior is sampled or approximate.
        """
        return self._joint.log_evidence

    @cached_property
    def inclusion(self) -> Array | None:
        """Under `SpikeAndSlab`, the probability that each coefficient is not zero, shape (k,).

        It is 1 under a flat prior beside it, and NaN where `coef` is. None for other priors.
        """
        by_chain = self._joint.inclusion
        return None if by_chain is None else frozen(by_chain.mean(axis=0))

    def predictive(
        self,
        new: Any,
        include_noise: bool = True,
        weights: Any = None,
        *,
        original_scale: bool = False,
        groups: str = "known",
    ) -> Distribution:
        """The distribution of the response at each row of `new`.

        Args:
            new: Rows in any form that `fit` accepts, without the response.
            include_noise: If false, the distribution of the expected response. Under `AR1` that
                leaves out the residual that carries on.
            weights: A new row's noise variance is σ²/weight. A number, an array or a column name.
                None is the fitted rows' average weight. Under `Sandwich` they play no part.
            original_scale: For a response such as `log(price)`, the distribution of `price`. Its
                `mean` is the expected price, which adds up to totals, and lies above its `median`.
            groups: As in `predict`. A new level gets a fresh effect, which its rows share.
        """
        predictions = Predictions.of(
            self._model,
            new,
            noise=bool(include_noise),
            weights=weights,
            groups=groups,
            carries=bool(include_noise),
        )
        result = predictions.distribution(self._joint)
        return in_original_units(result, self._model) if original_scale else result

    def prob(self, comparison: str) -> float:
        """The posterior probability of `"a > b"`, `"-5 < a < 5"` or `"abs(a) > 1 or b > 0"`.

        Each side is as in `contrast`. The answer is exact if it concerns one linear quantity.
        Otherwise it is a share of joint draws, from a fixed seed, and good to about 0.003.
        """
        return probability(self._model, comparison)

    def sample(self, size: int, seed: Seed = None) -> Array:
        """Draws of the coefficients, shape (size, k)."""
        draws = self._joint.draw(whole(size, "size"), generator(seed))
        return self._joint.natural_draws(draws.dense)

    @property
    def draws(self) -> dict[str, Array]:
        """Name → (chains, draws), for each coefficient, `noise_sd` and any other parameter.

        Unless the prior is sampled, these are independent draws from the posterior.
        """
        theta, others = self._joint.chains(self._model.recipe.sampling)
        coefficients = np.moveaxis(self._joint.natural_draws(theta), 2, 0)
        result = dict(zip(self.names, coefficients, strict=True))
        for name, values in others.items():
            result[f"{name}_" if name in result else name] = values
        return {name: frozen(values) for name, values in result.items()}

    def to_arviz(self) -> Any:
        """The draws for ArviZ: a `DataTree`, or `InferenceData` before 1.0. Needs that extra.

        In a `DataTree`, a `/` in a name becomes `∕`. A coefficient named `chain` or `draw` gets
        `_` added.
        """
        return posterior_data(self.draws)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """A frame of mean, sd, lower, upper and prob_positive.

        If sampled, it has r_hat and ess too; under `SpikeAndSlab`, inclusion; and under
        `Sandwich`, df. A smooth has one row in place of its columns, with only edf, its effective
        degrees of freedom.
        """
        return self._tidy(level).frame()

    def _tidy(self, level: float) -> Table:
        columns = dict(zip(["mean", "sd", "lower", "upper"], self._figures(level).T, strict=True))
        columns["prob_positive"] = self._positive
        if self.inclusion is not None:
            columns["inclusion"] = self.inclusion
        if found := self._joint.convergence:
            k = len(self.coef)
            columns |= {"r_hat": found.r_hat[:k], "ess": found.effective_size[:k]}
        return self._tabled(columns | self._sandwich_df)

    @property
    def discounted(self) -> dict[int, float]:
        """Under `StudentT`, position → weight for the rows that count less than a quarter.

        Positions count the rows of the data from 0. The lowest weights come first, 1,000 at most.
        """
        return discounted_rows(self._model)[0]

    @property
    def _positive(self) -> Array:
        return 1 - (
            self._few_marginals.cdf(-self._few[1]) if self._few else self._coefficients.cdf(0)
        )

    @cached_property
    def _warnings(self) -> list[str]:
        return posterior_warnings(self._model)

    def _figures(self, level: float) -> Array:
        """Each coefficient's mean, sd and interval."""
        return np.column_stack([self.coef, self.sd, self.interval(level)])

    def _table(self, level: float) -> Summary:
        return posterior_summary(self._model, self._figures(level), self._positive, level)
