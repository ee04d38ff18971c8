"""The posterior of a linear model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.errors import BayeslinError, import_extra
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, Seed, frozen, generator, whole
from bayeslin._data.arrays import is_dask
from bayeslin._data.files import PathLike
from bayeslin._data.partitions import Partitioned
from bayeslin._design.designs import without_spread
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import open_rows
from bayeslin._inference.law import Law, Query
from bayeslin._inference.noise_law import NoiseLaw
from bayeslin._inference.plan import Plan
from bayeslin._inference.priors import Shrink
from bayeslin._inference.sampled import SampledLaw, Sampling
from bayeslin._inference.scales import Noise
from bayeslin._inference.system import Coordinates
from bayeslin._inference.triangular import Triangular
from bayeslin._models import archive, noise_report, notes, routes
from bayeslin._models.contrasts import linear_form, negative_part
from bayeslin._models.display import Summary
from bayeslin._models.distribution import Distribution, standard_deviation
from bayeslin._models.draws import named_draws, poor_convergence
from bayeslin._models.fitted import Fitted
from bayeslin._models.lazy import LazyDistribution
from bayeslin._models.original_scale import in_original_units
from bayeslin._models.posterior_table import summarise_posterior
from bayeslin._models.prior_spec import (
    PriorSpec,
    checked_noise,
    checked_prior,
    plan_for,
    setting_from_json,
    setting_to_json,
)
from bayeslin._models.reading import is_batch, updated
from bayeslin._models.saved_laws import law_from_arrays, law_to_arrays
from bayeslin._models.statistics import SufficientStats
from bayeslin._models.targets import Gaps, Targets, single_weight, targets_of

if TYPE_CHECKING:
    import pandas as pd

_FEW = 32
_DEFAULT_SAMPLING = Sampling()


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fitted):
    """What the data and the prior say about k coefficients and the noise. Made by `fit`."""

    _stats: SufficientStats
    _prior: PriorSpec
    _noise: Any  # `Noise`, or a `NoiseModel`
    _sampling: Sampling
    _plan: Plan
    _solved: Law | Triangular

    @staticmethod
    def _of(
        stats: SufficientStats,
        prior: PriorSpec,
        noise: Noise,
        sampling: Sampling = _DEFAULT_SAMPLING,
        plan: Plan | None = None,
    ) -> Posterior:
        if prior is None or plan is None:
            default = Shrink() if prior is None and routes.needs_shrinking(stats) else prior
            plan = plan_for(default, stats._design)
        return Posterior(
            stats, prior, noise, sampling, plan, routes.solve(stats, plan, noise, sampling)
        )

    @cached_property
    def _law(self) -> Law:
        """After a quick update, the general route waits until something needs it."""
        if isinstance(self._solved, Law):
            return self._solved
        return routes.solve(self._stats, self._plan, self._noise, self._sampling)

    @property
    def _solution(self) -> tuple[Coordinates, Array]:
        return self._solved.coordinates, self._solved.theta

    @cached_property
    def coef(self) -> Array:
        """The posterior mean, shape (k,). NaN for a dependent column under a flat prior."""
        return frozen(self._law.coordinates.natural(self._law.theta))

    def _unit_rows(self, count: int) -> tuple[Array, Array]:
        """x and offsets for the first `count` coefficients. Only the intercept differs from θ."""
        x, offset = np.eye(count, len(self.coef)), np.zeros(count)
        x[0], offset[0] = self._law.coordinates.combination(x[0])
        return x, offset

    def _coefficient_targets(self) -> list[Targets]:
        """The slopes go by position, which spares a wide model its k × k identity."""
        first, k = int(self._law.coordinates.intercept), len(self.coef)
        kept = np.flatnonzero(~np.isnan(self.coef[first:]))
        slopes = Targets(k - first, Query(kept + first), kept=kept)
        if not first:
            return [slopes]
        x, offset = self._unit_rows(1)
        return [Targets(1, Query(x), offset[0]), slopes]

    @cached_property
    def _coefficients(self) -> Distribution:
        return Distribution(self._law, Parts.of(self._coefficient_targets(), is_light=True))

    @cached_property
    def sd(self) -> Array:
        """The posterior standard deviation, shape (k,)."""
        if len(self.coef) <= _FEW:  # one query is quicker than two
            variance = self._law.variance(Query(self._unit_rows(len(self.coef))[0]))
            return frozen(np.where(np.isnan(self.coef), np.nan, np.sqrt(variance)))
        parts = [
            t.spread_out(standard_deviation(self._law, t.query))
            for t in self._coefficient_targets()
        ]
        return frozen(np.concatenate(parts))

    @cached_property
    def cov(self) -> Array:
        """The posterior covariance, shape (k, k)."""
        cov = self._law.covariance(self._unit_rows(len(self.coef))[0])
        cov[np.isnan(self.coef)] = cov[:, np.isnan(self.coef)] = np.nan
        return frozen(cov)

    def interval(self, level: float = 0.95) -> Array:
        """The central credible interval of each coefficient, shape (k, 2)."""
        return self._coefficients.interval(level)

    @property
    def noise_sd(self) -> float:
        """The posterior mean of σ."""
        return self._law.noise_sd

    @property
    def log_evidence(self) -> float | None:
        """log p(y), counting a flat intercept and p(σ) ∝ 1/σ with density constant 1.

        None where a slope has a flat prior, or the posterior is sampled or approximate.
        """
        return self._law.log_evidence

    def predictive(
        self,
        new: Any,
        include_noise: bool = True,
        weights: Any = 1,
        *,
        original_scale: bool = False,
    ) -> Distribution:
        """The distribution of the response at each row of `new`.

        Args:
            new: Rows in any form that `fit` accepts, without the response.
            include_noise: If false, the distribution of the expected response.
            weights: A new row's noise variance is σ²/weight. A number, an array or a column name.
            original_scale: For a response such as `log(price)`, the distribution of `price`. Its
                centre is `median`.
        """
        if original_scale:
            logs = self.predictive(new, include_noise, weights)
            return in_original_units(logs, self._stats._design, isinstance(self._noise, float))
        weight, weights = single_weight(weights)
        design = self._stats._design if include_noise else without_spread(self._stats._design)
        rows = open_rows(design, new, RowMetadata(weights=weights), fitting=False)
        targets = rows.blocks.map(
            partial(targets_of, self._solved.coordinates, bool(include_noise) / weight)
        )
        if isinstance(targets, Partitioned) and is_dask(new):
            return LazyDistribution(self._solved, targets)
        return Distribution(self._solved, targets)

    def contrast(self, expression: str) -> Distribution:
        """The distribution of a linear combination of coefficients, such as `"a - 2*b"`."""
        return self._combination(linear_form(expression, self.names))

    def prob(self, comparison: str) -> float:
        """The posterior probability of a linear comparison, such as `"a > b"`."""
        return float(self._combination(negative_part(comparison, self.names)).cdf(0)[0])

    def _combination(self, form: Array) -> Distribution:
        coordinates = self._law.coordinates
        if not form[:-1].any() or not np.isfinite(form).all():
            raise BayeslinError("The expression must be finite, and depend on a coefficient.")
        x, offset = coordinates.combination(form[:-1])
        targets = Targets(1, Query(x[None]), offset + form[-1])
        if form[:-1][np.isnan(self.coef)].any() and coordinates.undetermined(x[None])[0]:
            gaps = Gaps(1, frozenset(["a dependent column, whose coefficient has no estimate"]))
            targets = replace(targets, query=targets.query[:0], kept=np.zeros(0, int), gaps=gaps)
        return Distribution(self._law, Parts.of([targets]))

    def sample(self, size: int, seed: Seed = None) -> Array:
        """Draws of the coefficients, shape (size, k)."""
        draws = self._solved.draw(whole(size, "size"), generator(seed))
        return self._solved.coordinates.natural(draws.theta)

    @property
    def draws(self) -> dict[str, Array]:
        """Name → (chains, draws), for each coefficient, `noise_sd` and any other parameter.

        On a route without sampling, these are independent draws from the posterior.
        """
        return named_draws(self._law, self._stats._design, self._sampling)

    def to_arviz(self) -> Any:
        """The draws as ArviZ `InferenceData`. Needs the `arviz` extra."""
        return import_extra("arviz", "arviz").from_dict(posterior=self.draws)

    def update(
        self,
        data: Any,
        y: Any = None,
        *,
        discount: float = 1.0,
        counts: Any = None,
        weights: Any = None,
    ) -> Posterior:
        """A new posterior, equal to one fit on the old rows and these.

        Args:
            data: A table, X, or `SufficientStats`. Levels and transforms stay the first fit's.
            y: The response, for a model fitted to arrays.
            discount: Multiplies the old rows' counts first, to forget. The prior never decays.
            counts, weights: Of the new rows, as in `sufficient_stats`.
        """
        if isinstance(self._solved, NoiseLaw):
            raise BayeslinError(
                f"A model with {self._noise!r} cannot be updated: new rows change the weight of "
                "every old row, and the old rows are not kept. Fit again on all the rows."
            )
        stats = updated(self._stats, data, y, discount, counts, weights)
        settings = stats, self._prior, self._noise, self._sampling, self._plan
        if is_batch(self._stats, stats, discount):
            return Posterior._of(*settings)._announced()
        is_settled = self._prior is not None or stats.n > self._plan.k
        if is_settled and (quick := Triangular.of(stats._moments, self._plan, self._noise)):
            return Posterior(*settings, quick)
        return Posterior._of(*settings)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """A frame of mean, sd, lower, upper and prob_positive; if sampled, also r_hat and ess."""
        lower, upper = self.interval(level).T
        return self._frame(
            mean=self.coef,
            sd=self.sd,
            lower=lower,
            upper=upper,
            prob_positive=self._positive,
            **self._convergence,
        )

    def noise_table(self, level: float = 0.95) -> pd.DataFrame:
        """For a noise model, a frame of mean, sd, lower and upper: log σ's coefficients, and df."""
        import pandas as pd

        if not isinstance(self._solved, NoiseLaw):
            raise BayeslinError("This fit has no noise model. Its one parameter is noise_sd.")
        rows = noise_report.parameters(self._solved, self._stats._design, level)
        return pd.DataFrame.from_dict(rows, "index", columns=["mean", "sd", "lower", "upper"])

    @property
    def discounted(self) -> dict[int, float]:
        """Under `StudentT`, position → weight for the rows that count less than a quarter.

        Positions count the rows of the data from 0. The lowest weights come first, 1,000 at most.
        """
        rows = self._solved.discounted.tolist() if isinstance(self._solved, NoiseLaw) else []
        return {int(position): weight for position, weight in rows}

    @property
    def _convergence(self) -> dict[str, Array]:
        if not isinstance(self._law, SampledLaw):
            return {}
        r_hat, ess = self._law.convergence[: len(self.coef)].T
        return {"r_hat": r_hat, "ess": ess}

    @property
    def _positive(self) -> Array:
        return 1 - self._coefficients.cdf(0)

    @cached_property
    def _warnings(self) -> list[str]:
        known_sd = self._noise if isinstance(self._noise, float) else None
        return [
            *notes.dependent_columns(self._stats, self._law.coordinates),
            *([notes.EXACT_FIT] if self.noise_sd == 0 else []),
            *notes.prior_conflicts(self._stats, self._plan, known_sd),
            *poor_convergence(self._law, self.names),
            *(
                noise_report.doubts(self._law, self._stats._design)
                if isinstance(self._law, NoiseLaw)
                else []
            ),
        ]

    def _figures(self, level: float) -> Array:
        """Each coefficient's mean, sd and interval."""
        return np.column_stack([self.coef, self.sd, self.interval(level)])

    def _summary(self, level: float = 0.95) -> Summary:
        return summarise_posterior(self, level)

    def save(self, path: PathLike) -> None:
        """Write a file for `load`. An existing file is replaced only once the new one is whole."""
        metadata, arrays = self._stats._contents()
        metadata |= {"prior": setting_to_json(self._prior), "noise": setting_to_json(self._noise)}
        metadata["sampling"] = vars(self._sampling)
        archive.write(path, "posterior", metadata, arrays | law_to_arrays(self._law))

    @staticmethod
    def _restore(metadata: dict[str, Any], arrays: dict[str, Array]) -> Posterior:
        stats = SufficientStats._restore(metadata, arrays)
        prior = checked_prior(setting_from_json(metadata["prior"]))
        noise: Any = checked_noise(setting_from_json(metadata["noise"]))
        sampling = Sampling.checked(**metadata["sampling"])
        if law := law_from_arrays(arrays, stats._design, noise, sampling):
            return Posterior(stats, prior, noise, sampling, plan_for(prior, stats._design), law)
        return Posterior._of(stats, prior, noise, sampling)
