"""The coefficients at each of many penalties."""

from dataclasses import dataclass

import numpy as np

from bayeslin._base.errors import BayeslinError, warn
from bayeslin._base.figures import figure
from bayeslin._base.values import Array, floats, frozen
from bayeslin._fit.naming import shown_names
from bayeslin._fit.penalising import penalty_problem
from bayeslin._fit.pipeline import bound_priors, solve, with_enough_knots
from bayeslin._fit.reading import Data, gather
from bayeslin._fit.recipe import Problem, Recipe
from bayeslin._fit.refusals import check_combination
from bayeslin._present import notes
from bayeslin._present.display import Shown, Summary
from bayeslin._present.tables import method_name, penalty_target

_ROWS_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class PenaltyPath(Shown):
    """The coefficients at each of m penalties. Made by `lasso_path` and `ridge_path`.

    Attributes:
        penalties: Shape (m,).
        coefs: Shape (m, k): a row for each penalty, laid out like an estimate's `coef`.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> path = bl.ridge_path("y ~ x", rows, penalties=[100, 10, 1])
    >>> path.names, path.coefs[-1].round(2)
    (['Intercept', 'x'], array([1.43, 1.89]))
    """

    penalties: Array
    coefs: Array
    _names: tuple[str, ...]
    _shown: list[str]
    _intercept: bool
    _recipe: Recipe

    @property
    def names(self) -> list[str]:
        """The coefficients' names. An intercept comes first."""
        return list(self._names)

    def _summary(self) -> Summary:
        m = len(self.penalties)
        slopes = np.nan_to_num(self.coefs[:, int(self._intercept) :])
        shown = np.linspace(0, m - 1, min(m, _ROWS_SHOWN)).round().astype(int)
        rows = [
            [
                f"{self.penalties[i]:.6g}",
                str(np.count_nonzero(slopes[i])),
                figure(np.abs(slopes[i]).sum()),
            ]
            for i in shown
        ]
        return Summary(
            f"{method_name(self._recipe)} path",
            {
                "Penalties": f"{m:,} {penalty_target(self._recipe)}",
                "Slopes": f"{slopes.shape[1]:,}",
            },
            ["penalty", "non-zero", "Σ|slope|"],
            rows,
            [f"{len(shown)} penalties are shown; coefs has them all."] if len(shown) < m else [],
        )


def checked_penalties(penalties: object) -> Array | None:
    """A private copy of the argument."""
    if penalties is None:
        return None
    values = np.array(floats(penalties, "penalties"), ndmin=1)
    if values.ndim > 1 or not len(values) or not np.all(np.isfinite(values) & (values >= 0)):
        raise BayeslinError(
            "penalties must be a list of finite numbers, each zero or positive, or None for the "
            "default path."
        )
    return values


def trace_path(data: Data, recipe: Recipe, penalties: Array | None) -> PenaltyPath:
    read = gather(data, recipe.noise)
    stats, rows = with_enough_knots(recipe, read.stats, read.rows)
    priors = bound_priors(recipe, stats)
    check_combination(recipe, priors)
    problem = penalty_problem(Problem(recipe, stats, priors, rows))
    if penalties is None:
        penalties = problem.default_penalties()
    coefs = np.empty((len(penalties), len(stats.names)))
    is_positive = penalties > 0
    theta = problem.theta(problem.slopes(penalties[is_positive]))
    coefs[is_positive] = problem.coordinates.natural(theta)
    if not is_positive.all():
        least_squares = solve(Recipe("mle", noise=recipe.noise), stats, rows).solved
        coefs[~is_positive] = least_squares.coef
        for message in notes.dependent_columns(stats, least_squares.coordinates):
            warn(message)
    names = tuple(stats.names), shown_names(stats._design)
    return PenaltyPath(frozen(penalties), frozen(coefs), *names, priors.intercept, recipe)
