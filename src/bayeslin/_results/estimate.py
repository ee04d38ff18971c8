"""A point estimate of a linear model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayeslin._base.values import Array, frozen, tails
from bayeslin._fit.cross_validation import CrossValidation
from bayeslin._fit.estimators import Solution
from bayeslin._linalg.student import Df, t_cdf, t_quantile
from bayeslin._present.display import Summary
from bayeslin._present.notes import estimate_warnings
from bayeslin._present.tables import estimate_summary
from bayeslin._results.fitted import Fitted

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Fitted[Solution]):
    """One value for each of k coefficients, from `mle`, `map_estimate`, `ridge` or `lasso`."""

    @property
    def coef(self) -> Array:
        """Shape (k,), in the columns' own units. NaN for a dependent column with no penalty."""
        return frozen(self._model.solved.coef)

    @property
    def stderr(self) -> Array | None:
        """Least squares' standard errors, from the noise sd if it was given; None if shrunk."""
        return None if self._model.solved.stderr is None else frozen(self._model.solved.stderr)

    @property
    def noise_sd(self) -> float:
        """√(residual sum of squares / residual degrees of freedom); NaN if there are none."""
        return self._model.solved.noise_sd

    @property
    def penalty(self) -> float | None:
        """The penalty λ that was used, if there is one."""
        return self._model.recipe.penalty

    @property
    def cv(self) -> CrossValidation | None:
        """The curve that chose the penalty. None if it was given, and after `update`."""
        return self._model.cv

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """A frame of each coefficient's estimate and stderr; and under `Sandwich`, df.

        From `mle`, lower, upper and the two-sided p follow.
        """
        _, stderr, lower, upper = self._figures(level).T
        frame = self._frame(estimate=self.coef, stderr=stderr)
        if self.stderr is None:
            return frame
        with np.errstate(all="ignore"):  # an exact fit has no error
            p = 2 * t_cdf(self._df, -np.abs(self.coef / stderr))
        return frame.assign(lower=lower, upper=upper, p=p)

    @property
    def _df(self) -> Df:
        return np.inf if self._model.recipe.noise._sd else self._model.solved.dof

    def _figures(self, level: float) -> Array:
        """Each coefficient's estimate, standard error and classical interval, or NaN."""
        stderr = np.full(len(self.coef), np.nan) if self.stderr is None else self.stderr
        reach = stderr * t_quantile(self._df, tails(level)[1])
        return np.column_stack([self.coef, stderr, self.coef - reach, self.coef + reach])

    @cached_property
    def _warnings(self) -> list[str]:
        return estimate_warnings(self._model)

    def _table(self, level: float) -> Summary:
        return estimate_summary(self._model, self._figures(level), level)
