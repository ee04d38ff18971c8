"""A point estimate of a linear model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.values import Array, frozen, tails
from bayeslin._base.wording import figure, percent
from bayeslin._data.files import PathLike
from bayeslin._inference.student import t_quantile
from bayeslin._inference.system import Coordinates
from bayeslin._models import archive, notes
from bayeslin._models.cross_validation import CrossValidation
from bayeslin._models.display import Summary
from bayeslin._models.estimators import Recipe, Solution, solve
from bayeslin._models.fitted import Fitted
from bayeslin._models.prior_spec import describe_prior
from bayeslin._models.reading import is_batch, updated
from bayeslin._models.statistics import SufficientStats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Fitted):
    """One value for each of k coefficients, from `mle`, `map_estimate`, `ridge` or `lasso`."""

    _stats: SufficientStats
    _recipe: Recipe
    _solved: Solution
    _cv: CrossValidation | None = None

    @property
    def _solution(self) -> tuple[Coordinates, Array]:
        return self._solved.coordinates, self._solved.theta

    @property
    def coef(self) -> Array:
        """Shape (k,), in the columns' own units. NaN for a dependent column with no penalty."""
        return frozen(self._solved.coef)

    @property
    def stderr(self) -> Array | None:
        """The classical standard errors of least squares; None under a penalty or a prior."""
        return None if self._solved.stderr is None else frozen(self._solved.stderr)

    @property
    def noise_sd(self) -> float:
        """√(residual sum of squares / residual degrees of freedom); NaN if there are none."""
        return self._solved.noise_sd

    @property
    def penalty(self) -> float | None:
        """The penalty λ that was used, if there is one."""
        return self._recipe.penalty

    @property
    def cv(self) -> CrossValidation | None:
        """The curve that chose the penalty. None if it was given, and after `update`."""
        return self._cv

    def update(
        self,
        data: Any,
        y: Any = None,
        *,
        discount: float = 1.0,
        counts: Any = None,
        weights: Any = None,
    ) -> Estimate:
        """A new estimate from the old rows and these, at the same penalty, as for `Posterior`."""
        stats = updated(self._stats, data, y, discount, counts, weights)
        result = Estimate(stats, self._recipe, solve(stats, self._recipe))
        return result._announced() if is_batch(self._stats, stats, discount) else result

    def table(self) -> pd.DataFrame:
        """A frame of each coefficient's estimate and stderr."""
        return self._frame(
            estimate=self.coef, stderr=np.nan if self.stderr is None else self.stderr
        )

    def _figures(self, level: float) -> Array:
        """Each coefficient's estimate, standard error and classical interval, or NaN."""
        stderr = np.full(len(self.coef), np.nan) if self.stderr is None else self.stderr
        reach = stderr * t_quantile(self._solved.dof, tails(level)[1])
        return np.column_stack([self.coef, stderr, self.coef - reach, self.coef + reach])

    @cached_property
    def _warnings(self) -> list[str]:
        messages = notes.dependent_columns(self._stats, self._solved.coordinates)
        if self._recipe.method == "map":
            messages += notes.prior_conflicts(
                self._stats, self._recipe.plan(self._stats), self._recipe.noise
            )
        if self.cv is not None and not self._recipe.standardize:
            messages += notes.uneven_scales(self._stats)
        if self.stderr is not None and np.isnan(self.noise_sd):
            messages.append(
                "No degrees of freedom are left for the noise, so there are no standard errors."
            )
        if self.stderr is not None and self.noise_sd == 0:
            messages.append(notes.EXACT_FIT)
        return messages

    def _summary(self, level: float = 0.95) -> Summary:
        recipe, facts = self._recipe, {"Rows": self._rows_used()}
        if recipe.penalty is not None:
            facts["Penalty"] = f"{recipe.penalty:.6g} {recipe.target}"
            if self.cv is not None:
                facts["Chosen by"] = self.cv._description()
            if recipe.l1_ratio:
                slopes = np.nan_to_num(self.coef[int(self._stats._design.intercept) :])
                facts["Slopes"] = f"{np.count_nonzero(slopes):,} of {len(slopes):,} are non-zero"
        else:
            given = f", with noise sd {recipe.noise:.6g}" if recipe.noise else ""
            facts["Prior"] = describe_prior(recipe.prior, recipe.plan(self._stats)) + given
        facts["Noise"] = f"sd {figure(self.noise_sd)}, from the residuals"
        width = 1 if self.stderr is None else 4
        rows = [
            [name, *(figure(value, values[1]) for value in values[:width])]
            for name, values in zip(self.names, self._figures(level), strict=True)
        ]
        return Summary(
            self._title(recipe.title),
            facts | self._r_squared(),
            ["", "estimate", "stderr", *map(percent, tails(level))][: width + 1],
            rows,
            [f"Warning: {message}" for message in self._warnings],
        )

    def save(self, path: PathLike) -> None:
        """Write a file for `load`. An existing file is replaced only once the new one is whole."""
        metadata, arrays = self._stats._contents()
        solved = vars(self._solved) | archive.coordinates_to_arrays(self._solved.coordinates)
        del solved["coordinates"]
        if self.cv is not None:
            arrays |= self.cv._contents()
        archive.write(
            path, "estimate", metadata | {"recipe": self._recipe.to_json()}, arrays | solved
        )

    @staticmethod
    def _restore(metadata: dict[str, Any], arrays: dict[str, Array]) -> Estimate:
        stats = SufficientStats._restore(metadata, arrays)
        k, design = len(stats.names), stats._design
        solved = Solution(
            archive.coordinates_from_arrays(arrays, design),
            archive.shaped(arrays["theta"], k),
            arrays["coef"].reshape(k),
            float(arrays["noise_sd"]),
            float(arrays["dof"]),
            arrays["stderr"].reshape(k) if "stderr" in arrays else None,
        )
        recipe = Recipe.from_json(metadata["recipe"])
        return Estimate(stats, recipe, solved, CrossValidation._restore(arrays))
