"""What estimates and posteriors have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base.archive import Origin
from bayeslin._base.atomic import PathLike
from bayeslin._base.errors import warn
from bayeslin._base.values import Array
from bayeslin._fit.adding import is_batch
from bayeslin._fit.naming import shortened
from bayeslin._fit.pipeline import update_model
from bayeslin._fit.recipe import Model, SolvedT
from bayeslin._fit.saving import save_model
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.system import Coordinates
from bayeslin._present import notes
from bayeslin._present.display import Shown, Summary
from bayeslin._present.mending import with_mending
from bayeslin._present.smooths import curve_freedoms, outside_curves
from bayeslin._present.tables import explained
from bayeslin._results.answers.arithmetic import contrast
from bayeslin._results.answers.effects import Effects
from bayeslin._results.answers.hypotheses import joint_test
from bayeslin._results.densities import Points
from bayeslin._results.groups import group_effects, group_table, noise_table
from bayeslin._results.predictions import Predictions
from bayeslin._results.tidy import Table

if TYPE_CHECKING:
    import pandas as pd


_ANNOUNCES_DEPENDENT = ContextVar("announces_dependent", default=True)


@contextmanager
def silent_on_dependent_columns() -> Iterator[None]:
    """For a caller that reports them in its own words. Other threads are not affected."""
    token = _ANNOUNCES_DEPENDENT.set(False)
    try:
        yield
    finally:
        _ANNOUNCES_DEPENDENT.reset(token)


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Shown, Generic[SolvedT]):
    _model: Model[SolvedT]
    _origin: ClassVar[Origin | None] = None  # set on what was loaded, and on its updates

    @property
    def _stats(self) -> SufficientStats:
        return self._model.stats

    @property
    def _solution(self) -> tuple[Coordinates, Array]:
        """The coordinates, and the coefficients in them."""
        solved: Any = self._model.solved
        return solved.coordinates, solved.theta

    @property
    @abstractmethod
    def _warnings(self) -> list[str]: ...

    @property
    def names(self) -> list[str]:
        """The coefficients' names. An intercept comes first."""
        return self._stats.names

    @property
    def n(self) -> float:
        """The number of rows used, or the sum of their counts."""
        return self._stats.n

    @property
    def n_dropped(self) -> int:
        """The number of rows dropped for missing values."""
        return self._stats.n_dropped

    @cached_property
    def r2(self) -> float:
        """The share of the response's variation about its mean that the coefficients explain.

        Group effects get no credit. Pooled ones count as unexplained; absorbed ones are taken out
        first, which gives the "within" R². NaN if nothing varies, and under `Censored`.
        """
        return explained(self._model)

    def predict(self, new: Any, *, groups: str = "known") -> Array:
        """The expected response for each row of `new`, shape (m,). NaN where it cannot be had.

        For a Dask collection, a lazy Dask array.

        Args:
            groups: "known" adds a fitted level's own effect. "new" treats every pooled level as
                new. "none" leaves the group effects out, and needs none of their columns. Under
                `AR1`, only "known" carries a series' last residual on.
        """
        if groups == "new" and not self._model.priors.absorbs:
            groups = "none"  # a fresh effect has mean 0, whatever its label
        return Predictions.of(self._model, new, groups=groups).means(self._model.solved)

    def contrast(self, expression: Any) -> Effects:
        """Any arithmetic of the coefficients, the groups' sds and the noise's parameters.

        Args:
            expression: Text such as `"a - 2*b"` or `"(0.3 - Intercept) / conc"`, or a list of such.
                It may use `+ - * / **`, `abs`, `exp`, `log` and `sqrt`, with `noise_sd` and the
                names in `group_table` and `noise_table`. Or weights of shape (k,) or (m, k); or a
                dict, Series or frame of weights by name.
        """
        return contrast(self._model, expression)

    def test(self, contrasts: Any) -> pd.DataFrame:
        """Whether some linear contrasts are all zero: one row, with the columns of `anova`.

        Args:
            contrasts: A list such as `["a", "b - c", "d - 1"]`, or weights as for `contrast`.
        """
        return joint_test(self._model, contrasts)

    def group_table(self, level: float = 0.95) -> pd.DataFrame:
        """A frame of the groups' sds and correlations: mean, sd, median, lower and upper.

        For an estimate it has the one column `estimate`.
        """
        return group_table(self._model, level)

    def noise_table(self, level: float = 0.95) -> pd.DataFrame:
        """A frame of mean, sd, lower and upper: log σ's coefficients, df, rho or the nugget.

        For an estimate it has the one column `estimate`.
        """
        return noise_table(self._model, level)

    def group_effects(self, grouping: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """A frame of level, term, mean, sd, lower and upper: how each level departs from the rest.

        Args:
            grouping: As the formula names it, such as "school" or "school:class". It may be left
                out if there is only one.
        """
        return group_effects(self._model, grouping, level)

    def update(
        self,
        data: Any,
        y: Any = None,
        *,
        discount: float = 1.0,
        counts: Any = None,
        weights: Any = None,
    ) -> Self:
        """A new model, equal to one fit on the old rows and these. A penalty stays as it is.

        Args:
            data: A table, X, or `SufficientStats`. Levels and transforms stay the first fit's.
            y: The response, for a model fitted to arrays.
            discount: Multiplies the old rows' counts first, to forget. The prior never decays.
            counts, weights: Of the new rows, as in `sufficient_stats`.
        """
        result = type(self)(update_model(self._model, data, y, discount, counts, weights))
        if self._origin:
            self._origin.mark(result)
        return result._announced() if is_batch(self._stats, result._stats, discount) else result

    def log_likelihood(self, coef: ArrayLike, noise_sd: ArrayLike | None = None) -> Array | float:
        """log p(y | coef, σ), from the statistics. A float for one vector, and (m,) for m rows.

        Args:
            coef: Shape (k,) or (m, k), in the order of `names`.
            noise_sd: σ: one number, or one for each row. It is needed unless the fit was given it.
        """
        return _plain(Points.of(self._model, coef, noise_sd).log_likelihood())

    def log_prior(self, coef: ArrayLike, noise_sd: ArrayLike | None = None) -> Array | float:
        """log p(coef), or log p(coef, σ) if σ is unknown. The arguments are `log_likelihood`'s.

        A flat prior has density 1, the default prior on σ has 1/σ, and `Shrink` has its τ
        integrated out.
        """
        return _plain(Points.of(self._model, coef, noise_sd).log_prior())

    def log_posterior(self, coef: ArrayLike, noise_sd: ArrayLike | None = None) -> Array | float:
        """log p(coef | y), or log p(coef, σ | y) if σ is unknown. It integrates to 1."""
        return _plain(Points.of(self._model, coef, noise_sd).log_posterior())

    def save(self, path: PathLike) -> None:
        """Write a file for `load`. An existing file is replaced only once the new one is whole.

        An update of a loaded model is refused if another writer has changed that file meanwhile.
        """
        save_model(self._model, path, self._origin)

    @abstractmethod
    def _figures(self, level: float) -> Array:
        """Each coefficient's centre, sd and interval, with NaN for what there is not."""

    @abstractmethod
    def _table(self, level: float) -> Summary: ...

    def _unannotated(self, level: float) -> Summary:
        table = self._table(level)
        facts = zip(table.facts, shortened(self._stats._design, table.facts.values()), strict=True)
        return replace(table, facts=dict(facts))

    def _summary(self, level: float = 0.95) -> Summary:
        table = self._unannotated(level)
        warnings = (f"Warning: {text}" for text in self._warnings)
        return with_mending(replace(table, notes=[*warnings, *table.notes]), self._model.mending)

    def _announced(self) -> Self:
        withheld = []
        if not _ANNOUNCES_DEPENDENT.get():
            withheld = notes.dependent_columns(self._stats, self._solution[0])
        for message in self._warnings:
            if message not in withheld:
                warn(message)
        return self

    @abstractmethod
    def _tidy(self, level: float) -> Table:
        """What `table` gives."""

    def _tabled(self, columns: dict[str, Array]) -> Table:
        """Each curve has one row, with only its edf, in place of its columns."""
        if not (freedoms := curve_freedoms(self._model)):
            return Table("name", self.names, columns)
        others = np.flatnonzero(outside_curves(self._stats._design))
        blanks = np.full(len(freedoms), np.nan)
        columns = {name: np.append(values[others], blanks) for name, values in columns.items()}
        columns["edf"] = np.append(np.full(len(others), np.nan), list(freedoms.values()))
        return Table("name", [*(self.names[i] for i in others), *freedoms], columns)

    @property
    def _sandwich_df(self) -> dict[str, Array]:
        sandwich = self._model.solved.sandwich
        return {"df": sandwich.coefficient_df} if sandwich else {}


def _plain(values: Array) -> Array | float:
    return values if np.ndim(values) else float(values)
