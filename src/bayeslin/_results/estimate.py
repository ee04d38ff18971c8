"""A point estimate of a linear model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, frozen, tails
from bayeslin._engines.exact.closed_form import ClosedForm
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.joint import JointPosterior
from bayeslin._fit.cross_validation import CrossValidation
from bayeslin._fit.estimators import Solution
from bayeslin._linalg.student import Df, t_cdf, t_quantile
from bayeslin._present.display import Summary
from bayeslin._present.notes import estimate_warnings
from bayeslin._present.tables import estimate_summary
from bayeslin._results.classical import joint_of
from bayeslin._results.distribution import Distribution
from bayeslin._results.fitted import Fitted
from bayeslin._results.original_scale import in_original_units
from bayeslin._results.predictions import Predictions
from bayeslin._results.tidy import Table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Fitted[Solution]):
    """One value for each of k coefficients, from `mle`, `map_estimate`, `ridge` or `lasso`.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> fit = bl.mle("y ~ x", rows)
    >>> fit.table().loc["x", ["estimate", "lower", "upper"]].round(2).to_dict()
    {'estimate': 1.99, 'lower': 1.85, 'upper': 2.14}
    """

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
        """√(residual sum of squares / residual degrees of freedom); NaN if there are none.

        Beside group terms it is the likelihood's own, and so the sd that was given, if one was.
        """
        return self._model.solved.noise_sd

    @property
    def penalty(self) -> float | None:
        """The penalty λ that was used, if there is one."""
        return self._model.recipe.penalty

    @property
    def cv(self) -> CrossValidation | None:
        """The curve that chose the penalty. None if it was given, and after `update`."""
        return self._model.cv

    def predictive(
        self, new: Any, plug_in: bool = False, *, weights: Any = None, original_scale: bool = False
    ) -> Distribution:
        """The distribution of the response at each row of `new`.

        From `mle` it is the classical one, whose intervals allow for the estimates' own errors.

        Args:
            plug_in: Take the estimates for the truth: N(prediction, σ²), where σ is the noise sd
                that was given, or else `noise_sd`. A penalised estimate has only this law.
            weights, original_scale: As in `Posterior.predictive`.
        """
        joint = self._plug_in() if plug_in else self._joint
        if joint is None:
            raise BayeslinError(self._why_no_law())
        result = Predictions.of(self._model, new, noise=True, weights=weights).distribution(joint)
        return in_original_units(result, self._model) if original_scale else result

    @cached_property
    def _joint(self) -> JointPosterior | None:
        """An estimate of pooled groups knows too little of its errors to give a row's interval."""
        return None if self._model.priors.pools else joint_of(self._model)

    def _plug_in(self) -> JointPosterior | None:
        sd = known if isinstance(known := self._model.recipe.noise.sd, float) else self.noise_sd
        if self._model.priors.groups or np.isnan(sd):
            return None
        if isinstance(joint := self._model.solved.joint, NodePosterior):
            return NodePosterior(joint.nodes, joint.given, joint.sds, np.inf).held_at(joint.theta)
        return ClosedForm.certain(self._model.solved, sd)

    def _why_no_law(self) -> str:
        if self._model.priors.groups:
            return (
                "An estimate has no plug-in law with group terms, and no classical one with pooled "
                "groups. Use fit(), whose predictive allows for the groups."
            )
        if self._plug_in() is None:
            return "No degrees of freedom are left for the noise. Add rows, or give noise=."
        return (
            "A penalised estimate has no classical intervals. Pass plug_in=True for a law that "
            "ignores the coefficients' errors, or use fit(), whose predictive allows for them."
        )

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """A frame of each coefficient's estimate and stderr; and under `Sandwich`, df.

        From `mle`, lower, upper and the two-sided p follow.
        """
        return self._tidy(level).frame()

    def _tidy(self, level: float) -> Table:
        _, stderr, lower, upper = self._figures(level).T
        columns = {"estimate": self.coef, "stderr": stderr} | self._sandwich_df
        if self.stderr is None:
            return self._tabled(columns)
        with np.errstate(all="ignore"):  # an exact fit has no error
            p = 2 * t_cdf(self._df, -np.abs(self.coef / stderr))
        return self._tabled(columns | {"lower": lower, "upper": upper, "p": p})

    @property
    def _df(self) -> Df:
        solved = self._model.solved
        return np.inf if self._model.recipe.noise.sd and not solved.sandwich else solved.dof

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
