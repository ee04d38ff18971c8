"""Choosing a penalty by its error on held-out folds, from the folds' statistics alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.errors import counted
from bayeslin._base.progress import progress
from bayeslin._base.reuse import reusing
from bayeslin._base.threads import ordered_map
from bayeslin._base.values import Array, frozen, shaped, whole
from bayeslin._engines.penalised.problem import Penalised
from bayeslin._fit.folds import splits
from bayeslin._stats.moments import Moments

_SMALL_FACTOR = 1 << 21  # up to so many values, the dense lasso is quicker even for sparse rows


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The held-out error at each penalty. It is the `.cv` of an `Estimate`.

    Attributes:
        penalties: Falling, and on the scale of a fit to all the rows.
        error: The weighted mean squared error on held-out rows.
        stderr: Its standard error, from the spread between folds.
        n_folds: The number of folds that had rows.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> cv = bl.ridge(X, y, folds=[0, 1, 2, 0, 1, 2]).cv
    >>> round(cv.best, 2), round(cv.one_se, 2)
    (0.65, 1.49)
    """

    penalties: Array
    error: Array
    stderr: Array
    n_folds: int

    def __post_init__(self) -> None:
        for array in self.penalties, self.error, self.stderr:
            frozen(array)

    @property
    def best(self) -> float:
        """The penalty with the least error; of equals, the largest."""
        return float(self.penalties[np.argmin(self.error)])

    @property
    def one_se(self) -> float:
        """The largest penalty whose error is within one standard error of the least."""
        least = np.argmin(self.error)
        return float(self.penalties[self.error <= self.error[least] + self.stderr[least]].max())

    def __repr__(self) -> str:
        return (
            f"CrossValidation({counted(self.n_folds, 'fold')}, {len(self.penalties)} penalties; "
            f"best={self.best:.6g}, one_se={self.one_se:.6g})"
        )

    def _contents(self) -> dict[str, Any]:
        return {f"cv_{name}": value for name, value in vars(self).items()}

    @staticmethod
    def _restore(arrays: dict[str, Array]) -> CrossValidation | None:
        if "cv_penalties" not in arrays:
            return None
        size = len(arrays["cv_penalties"])
        return CrossValidation(
            shaped(arrays["cv_penalties"], size),
            shaped(arrays["cv_error"], size),
            shaped(arrays["cv_stderr"], size),
            whole(arrays["cv_n_folds"].item(), "The number of folds", 2),
        )


def penalised(moments: Any, intercept: bool, standardize: bool, l1_ratio: float) -> Penalised:
    is_small = min(moments.rows, width := len(moments.origin)) * width <= _SMALL_FACTOR
    if not moments.is_sparse or (is_small and l1_ratio):
        return Penalised(moments, intercept, standardize, l1_ratio)
    from bayeslin._engines.sparse.penalised import SparsePenalised  # which needs SciPy's solvers

    return SparsePenalised(moments, intercept, standardize, l1_ratio)


def cross_validate(
    problems: Sequence[Penalised], folds: Sequence[Moments]
) -> list[CrossValidation]:
    """Each response's problem has all the rows. The folds have a column for each response."""
    with reusing():
        grids = [problem.default_penalties() for problem in problems]
        rows = []
    with progress("Cross-validating", len(folds)) as advance:
        for row in ordered_map(partial(_held_out_errors, problems, grids), splits(folds)):
            rows.append(row)
            advance(1)
    share = np.array([fold.weight for fold in folds]) / problems[0].moments.weight
    return [
        curve_of(grid, np.array(errors), share) for grid, *errors in zip(grids, *rows, strict=True)
    ]


def curve_of(penalties: Array, errors: Array, share: Array) -> CrossValidation:
    error = share @ errors
    # These are squares already, and squaring them again could overflow.
    spread = np.hypot.reduce(np.sqrt(share)[:, None] * (errors - error), axis=0)
    return CrossValidation(penalties, error, spread / np.sqrt(len(share) - 1), len(share))


def _held_out_errors(
    problems: Sequence[Penalised], grids: Sequence[Array], split: tuple[Moments, Moments]
) -> list[Array]:
    by_response = zip(*(part.by_response(len(problems)) for part in split), strict=True)
    with reusing():
        return list(map(_held_out_error, problems, grids, by_response))


def _held_out_error(problem: Penalised, penalties: Array, split: tuple[Moments, Moments]) -> Array:
    training, held_out = split
    refit = penalised(training, problem.intercept, problem.standardize, problem.l1_ratio)
    slopes = refit.slopes(penalties * (training.n / problem.moments.n))  # equal penalty per row
    return refit.squared_errors(slopes, held_out) / held_out.weight
