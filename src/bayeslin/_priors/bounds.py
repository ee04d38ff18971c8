"""Bounds on coefficients, which truncate their priors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.values import Array, floats, frozen
from bayeslin._priors.base import Prior


class Boundable(Prior):
    """A prior that may be cut off. It states `lower` and `upper` last, so that they print last."""

    if TYPE_CHECKING:
        lower: ArrayLike | None = field(default=None, kw_only=True)
        upper: ArrayLike | None = field(default=None, kw_only=True)

    def _keep_bounds(self) -> None:
        self._keep_bound("lower")
        self._keep_bound("upper")
        lower, upper = self._ends
        kind = type(self).__name__
        if lower.ndim and upper.ndim and len(lower) != len(upper):
            raise BayeslinError(
                f"{kind}'s lower has length {len(lower)}, and its upper has length {len(upper)}. "
                "Give one number, or one for each coefficient."
            )
        if not (lower < upper).all():
            raise BayeslinError(
                f"{kind}'s lower must be below its upper, and it is not in {self!r}. To hold a "
                "coefficient at one value, write an offset, as in offset(2 * x)."
            )

    def _keep_bound(self, side: str) -> None:
        if (given := getattr(self, side)) is None:
            return
        what = f"{type(self).__name__}'s {side}"
        values = floats(given, what).copy()
        if values.ndim > 1 or not values.size or np.isnan(values).any():
            raise BayeslinError(
                f"{what} must be a number, or one for each coefficient, not {given!r}. Among "
                "several, -inf or inf leaves a side open."
            )
        object.__setattr__(self, side, frozen(values) if values.ndim else float(values))

    @property
    def _ends(self) -> tuple[Array, Array]:
        """An open side is infinite."""
        lower = -np.inf if self.lower is None else self.lower
        upper = np.inf if self.upper is None else self.upper
        return np.asarray(lower), np.asarray(upper)

    @property
    def _is_bounded(self) -> bool:
        return any(np.isfinite(side).any() for side in self._ends)


@dataclass(frozen=True, eq=False)
class Bounds:
    """The columns that have a bound. An open side is infinite."""

    columns: Array
    lower: Array
    upper: Array

    @staticmethod
    def of(covered: Sequence[tuple[Prior, list[int]]], names: Sequence[str]) -> Bounds | None:
        """`covered` has each prior that was given, with its columns."""
        lower = np.full(len(names), -np.inf)
        upper = np.full(len(names), np.inf)
        for prior, columns in covered:
            if isinstance(prior, Boundable) and prior._is_bounded:
                _check_cover(prior, len(columns))
                lower[columns], upper[columns] = prior._ends
        bounded = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
        return Bounds(bounded, lower[bounded], upper[bounded]) if len(bounded) else None

    def among(self, columns: Array) -> Bounds | None:
        is_kept = np.isin(self.columns, columns)
        if not is_kept.any():
            return None
        return Bounds(self.columns[is_kept], self.lower[is_kept], self.upper[is_kept])

    def on(self, columns: Array) -> tuple[Array, Array]:
        """The lower and upper ends of these columns, which need not all have a bound."""
        places = np.minimum(np.searchsorted(self.columns, columns), len(self.columns) - 1)
        has_bound = self.columns[places] == columns
        lower = np.where(has_bound, self.lower[places], -np.inf)
        upper = np.where(has_bound, self.upper[places], np.inf)
        return lower, upper

    @property
    def sets_sign(self) -> Array:
        """For each column, whether zero lies at a bound or beyond it."""
        return np.asarray((self.lower >= 0) | (self.upper <= 0))

    def hold(self, coef: Array) -> Array:
        """Whether all the coefficients, along the last axis, are within them."""
        w = coef[..., self.columns]
        return np.asarray(((self.lower <= w) & (w <= self.upper)).all(axis=-1))


def _check_cover(prior: Boundable, n: int) -> None:
    if not n:
        raise BayeslinError(
            f"The bounds of {prior!r} cover nothing: a single prior is for the slopes, and there "
            "are none without a prior of their own. A smooth takes no bounds. For the intercept, "
            f"write prior={{'Intercept': bl.{prior!r}}}."
        )
    for side, values in zip(["lower", "upper"], prior._ends, strict=True):
        if values.ndim and len(values) != n:
            raise BayeslinError(
                f"The prior's {side} has length {len(values)}, but it covers "
                f"{counted(n, 'coefficient')}."
            )
