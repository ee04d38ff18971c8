"""What `means` and `effects` return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._analysis.answers.quantities import Drawn, Linear
from bayeslin._analysis.answers.settings import check_count
from bayeslin._base.errors import BayeslinError, listing, warn
from bayeslin._base.figures import figure, percent, probability
from bayeslin._base.values import Array, frozen, tails
from bayeslin._engines.joint import JointPosterior
from bayeslin._fit.recipe import Model
from bayeslin._present.display import Shown, Summary
from bayeslin._present.sandwich import sandwich_warnings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Shown):
    """m answers in the response's units, with their joint posterior. From `means` or `effects`.

    Attributes:
        names: What each answer is of.

    >>> rows = {"arm": list("aaabbbccc"), "y": [4, 5, 6, 8, 9, 7, 5, 7, 6]}
    >>> pairs = bl.means(bl.fit("y ~ arm", rows), rows, "arm").pairs()
    >>> pairs.names, pairs.mean.round(1)
    (['b - a', 'c - a', 'c - b'], array([ 3.,  1., -2.]))
    """

    names: list[str]
    _values: Linear | Drawn
    _model: Model[Any]
    _title: str
    _facts: dict[str, str]
    _is_change: bool = True  # so that zero means no effect
    _levels: Sequence[str] = ()  # that are compared, with the baseline first

    @cached_property
    def mean(self) -> Array:
        """Shape (m,). NaN where the data do not determine it."""
        return frozen(self._values.mean)

    @cached_property
    def sd(self) -> Array:
        """Shape (m,). For `mle` and `Sandwich`, the standard error. NaN for a shrunk fit."""
        return frozen(self._values.sd)

    def interval(self, level: float = 0.95) -> Array:
        """The central interval of each answer, shape (m, 2)."""
        return self._values.quantiles(np.array(tails(level))).T

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """A frame of mean, sd, lower and upper; for a posterior's changes, prob_positive too."""
        import pandas as pd

        return pd.DataFrame(self._columns(level), index=pd.Index(self.names, name="name"))

    def pairs(self) -> Effects:
        """Each answer less each earlier one. The intervals are not widened for their number."""
        if (m := len(self.names)) < 2:
            raise BayeslinError("There is only one answer, so there are no pairs to compare.")
        check_count(m * (m - 1) // 2, "Ask for fewer before comparing them in pairs.")
        right, left = np.triu_indices(m, 1)
        own = [f"({name})" if " - " in name or ", " in name else name for name in self.names]
        return replace(
            self,
            names=[f"{own[i]} - {own[j]}" for i, j in zip(left, right, strict=True)],
            _values=self._values.differences(left, right),
            _title=f"{self._title}: differences",
            _is_change=True,
        )._announced()

    @property
    def _is_relative(self) -> bool:
        return isinstance(self._values, Drawn)

    def _columns(self, level: float) -> dict[str, Array]:
        lower, upper = self.interval(level).T
        columns = {"mean": self.mean, "sd": self.sd, "lower": lower, "upper": upper}
        if self._is_change and isinstance(self._model.solved, JointPosterior):
            columns["prob_positive"] = self._values.positive
        return columns

    def _announced(self, cause: str | None = None) -> Effects:
        """`cause` says why some answers are NaN, where it is not that the data leave them open."""
        if (is_unknown := np.isnan(self.mean)).any():
            cause = cause or (
                "the data do not determine it. A combination of levels has no rows, or a column "
                "repeats others or is absorbed"
            )
            warn(f"The answer is NaN for {listing(np.array(self.names)[is_unknown])}: {cause}.")
        if isinstance(self._values, Linear) and not self._values.has_own_effects:
            x = self._values.x
            is_estimated = ~is_unknown & x.any(axis=1)  # a baseline's effect is exactly 0
            for message in sandwich_warnings(self._model, x[is_estimated], "an answer"):
                warn(message)
        return self

    def _summary(self, level: float = 0.95) -> Summary:
        scale, unit = (100, "%") if self._is_relative else (1, "")
        columns, rows = self._columns(level), []
        for name, mean, sd, lower, upper, *positive in zip(
            self.names, *columns.values(), strict=True
        ):
            figures = (
                figure(scale * value, scale * sd) + unit * bool(np.isfinite(value))
                for value in (mean, sd, lower, upper)
            )
            rows.append([name, *figures, *map(probability, positive)])
        header = ["", "mean", "sd", *map(percent, tails(level)), "P(>0)"][: 1 + len(columns)]
        return Summary(self._title, self._facts, header, rows)
