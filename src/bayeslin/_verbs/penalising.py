"""Ridge and the lasso: at one penalty, at the one that cross-validation picks, or along a path."""

import numbers
from dataclasses import replace
from typing import Any, Literal

from numpy.typing import ArrayLike

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Seed, number, positive
from bayeslin._data.arrays import n_dimensions
from bayeslin._fit.reading import Data
from bayeslin._fit.recipe import Recipe
from bayeslin._noise.parts import NoiseSpec, checked_noise
from bayeslin._results.estimate import Estimate
from bayeslin._results.penalty_path import PenaltyPath, checked_penalties, trace_path
from bayeslin._verbs.responding import fitted


def ridge(
    model: Any,
    data: Any = None,
    *,
    penalty: float | Literal["cv"] = "cv",
    standardize: bool = False,
    folds: int | str | ArrayLike = 10,
    seed: Seed = 0,
    noise: NoiseSpec = None,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> Estimate:
    """argmin ½‖y − Xw‖² + (λ/2) Σ wⱼ², over the slopes. The intercept is never penalised.

    The arguments are those of `lasso`. Several responses give `Responses`.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> bl.ridge(X, y, penalty=5).coef.round(2)
    array([ 2.59,  1.64, -0.03])
    """
    recipe = Recipe("ridge", noise=checked_noise(noise), standardize=bool(standardize))
    return _estimate(recipe, penalty, Data(model, data, intercept, counts, weights, folds, seed))


def lasso(
    model: Any,
    data: Any = None,
    *,
    penalty: float | Literal["cv"] = "cv",
    standardize: bool = False,
    folds: int | str | ArrayLike = 10,
    seed: Seed = 0,
    l1_ratio: float = 1.0,
    noise: NoiseSpec = None,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> Estimate:
    """argmin ½‖y − Xw‖² + λ Σ |wⱼ|, over the slopes. The intercept is never penalised.

    Several responses give `Responses`. The other arguments are those of `fit`.

    Args:
        penalty: λ, or "cv" for the one on the default path with the least held-out error. The
            result's `cv` then holds the curve.
        standardize: Penalise the slopes of columns scaled to unit sd. They still come back in
            natural units.
        folds: For "cv": a number of random folds, a label for each row, or a column of labels.
        seed: For the random folds.
        l1_ratio: The a of the elastic net, whose penalty is λ Σ (a|wⱼ| + (1 − a)wⱼ²/2).
        noise: A spread, heavy tails or a correlation, as in `fit`. Beside those, group terms or
            curves, the squares are of the whitened rows, and only the other slopes are penalised.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> bl.lasso(X, y, penalty=5).coef.round(2).tolist()
    [1.93, 1.83, 0.0]
    """
    recipe = _lasso_recipe(standardize, l1_ratio, noise)
    return _estimate(recipe, penalty, Data(model, data, intercept, counts, weights, folds, seed))


def ridge_path(
    model: Any,
    data: Any = None,
    *,
    penalties: ArrayLike | None = None,
    standardize: bool = False,
    noise: NoiseSpec = None,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> PenaltyPath:
    """`ridge` at each penalty, in the order given, from one decomposition.

    The default is 100 log-spaced penalties, from almost total shrinkage down to almost none.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> bl.ridge_path(X, y, penalties=[100, 10, 1]).coefs[:, 1].round(2)
    array([0.31, 1.34, 2.  ])
    """
    recipe = Recipe("ridge", noise=checked_noise(noise), standardize=bool(standardize))
    chosen = checked_penalties(penalties)
    return trace_path(Data(model, data, intercept, counts, weights), recipe, chosen)


def lasso_path(
    model: Any,
    data: Any = None,
    *,
    penalties: ArrayLike | None = None,
    standardize: bool = False,
    l1_ratio: float = 1.0,
    noise: NoiseSpec = None,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> PenaltyPath:
    """`lasso` at each penalty, in the order given.

    The default is 100 log-spaced penalties, from the smallest that zeroes every slope down to
    1e-4 of it, or to 1e-2 of it where rows do not outnumber slopes.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> path = bl.lasso_path(X, y, penalties=[100, 5, 0.01])
    >>> (path.coefs[:, 1:] != 0).sum(axis=1)  # how many slopes are in
    array([0, 1, 2])
    """
    recipe = _lasso_recipe(standardize, l1_ratio, noise)
    chosen = checked_penalties(penalties)
    return trace_path(Data(model, data, intercept, counts, weights), recipe, chosen)


def _lasso_recipe(standardize: bool, l1_ratio: float, noise: NoiseSpec) -> Recipe:
    if not 0 <= number(l1_ratio, "l1_ratio") <= 1:
        raise BayeslinError(f"l1_ratio must lie between 0 (ridge) and 1 (lasso), not {l1_ratio!r}.")
    return Recipe(
        "lasso", noise=checked_noise(noise), standardize=bool(standardize), l1_ratio=float(l1_ratio)
    )


def _estimate(recipe: Recipe, penalty: object, data: Data) -> Estimate:
    if not isinstance(penalty, str):
        recipe = replace(recipe, penalty=positive(penalty, "penalty", or_zero=True))
        data = replace(data, folds=None)
    elif penalty != "cv":
        raise BayeslinError(f"penalty must be a number or 'cv', not {penalty!r}.")
    elif not isinstance(data.folds, str | numbers.Number) and n_dimensions(data.folds) != 1:
        raise BayeslinError("folds must be a number, a column name, or one label for each row.")
    return fitted(Estimate, recipe, data)
