"""What estimates and posteriors have in common."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from bayeslin._base.errors import warn
from bayeslin._base.values import Array
from bayeslin._data.arrays import is_dask
from bayeslin._data.partitions import Partitioned
from bayeslin._design.blocks import Block
from bayeslin._design.designs import without_spread
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import open_rows
from bayeslin._inference.system import Coordinates
from bayeslin._models import notes
from bayeslin._models.display import Shown
from bayeslin._models.statistics import SufficientStats
from bayeslin._models.targets import Gaps, end_to_end, targets_of
from bayeslin._stats.moments import Moments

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


class Fitted(Shown):
    _stats: SufficientStats

    @property
    @abstractmethod
    def _solution(self) -> tuple[Coordinates, Array]:
        """The coordinates, and the coefficients in them."""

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

    def predict(self, new: Any) -> Array:
        """The expected response for each row of `new`, shape (m,). NaN where it cannot be had.

        For a Dask collection, a lazy Dask array.
        """
        rows = open_rows(without_spread(self._stats._design), new, RowMetadata(), fitting=False)
        results = rows.blocks.map(partial(_predict, *self._solution))
        if isinstance(results, Partitioned) and is_dask(new):
            return cast(Array, results.lazily(end_to_end, ()))
        return end_to_end(results)

    def _announced(self) -> Self:
        withheld = []
        if not _ANNOUNCES_DEPENDENT.get():
            withheld = notes.dependent_columns(self._stats, self._solution[0])
        for message in self._warnings:
            if message not in withheld:
                warn(message)
        return self

    def _frame(self, **columns: Any) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(columns, index=pd.Index(self.names, name="name"))

    def _title(self, method: str) -> str:
        formula = self._stats._design.formula
        return method if formula is None else f"{method}: {' '.join(formula.split())}"

    def _rows_used(self) -> str:
        used = f"{self.n:,.0f}" if self.n == round(self.n) else f"{self.n:,.2f}"
        reason = " for missing values" if self.n_dropped else ""
        return f"{used} used, {self.n_dropped:,} dropped{reason}"

    def _r_squared(self) -> dict[str, str]:
        """About the mean; or about zero where there is no intercept."""
        moments, intercept = self._stats._moments, self._stats._design.intercept
        coordinates, theta = self._solution
        total = float(np.sum(moments.root(intercept)[:, -1] ** 2))
        if not total:
            return {}
        share = 1 - residual_squares(moments, coordinates, theta) / total
        digits = min(8, max(3, 1 - math.floor(math.log10(1 - share)))) if share < 1 - 1e-12 else 3
        return {"R²": f"{round(share, digits) + 0.0:.{digits}f}"}


def residual_squares(moments: Moments, coordinates: Coordinates, theta: Array) -> float:
    w = np.append(theta[int(coordinates.intercept) :], -1)
    level = (moments.origin - coordinates.centre + moments.offset) @ w
    if coordinates.intercept:
        level += theta[0]
    return float(np.sum((moments.factor @ w) ** 2) + moments.weight * level**2)


def _predict(coordinates: Coordinates, theta: Array, block: Block) -> tuple[Array, Gaps]:
    targets = targets_of(coordinates, 0, block)
    return targets.mean(theta), targets.gaps
