"""Ridge's bias and variance over a grid of penalties: from a known truth, or from data alone."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._analysis.bias_variance_learners import count_rows, finite_vector
from bayeslin._analysis.bias_variance_ridge import RidgeGrid
from bayeslin._analysis.decomposition import BiasVariance
from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.values import Array, positive
from bayeslin._fit.adding import statistics_like
from bayeslin._fit.binding import bind
from bayeslin._fit.penalising import penalty_problem
from bayeslin._fit.reading import Data, gather
from bayeslin._fit.recipe import Problem, Recipe
from bayeslin._fit.statistics import SufficientStats
from bayeslin._priors.shrink import Shrink
from bayeslin._results.penalty_path import checked_penalties
from bayeslin._verbs.fitting import fit


def exact_bias_variance(
    X: Any,
    truth: ArrayLike,
    *,
    noise: float,
    penalties: ArrayLike | None = None,
    X_test: Any = None,
    truth_test: ArrayLike | None = None,
) -> BiasVariance:
    """Bias and variance of `ridge` with a free intercept, over fresh noise at the fixed inputs X.

    Args:
        truth: The noiseless response for each row of X. It need not be linear.
        noise: The noise sd.
        penalties: One, several, or None for those of `ridge_path`. 0 is the limit of small ones.
        X_test: The inputs to average over, with their noiseless `truth_test`. The default is X.

    >>> X, truth = [[1], [2], [3], [4]], [2, 4, 6, 8]
    >>> result = bl.exact_bias_variance(X, truth, noise=2, penalties=[0, 1, 10])
    >>> result.bias2.round(2), result.variance.round(2)
    (array([0.  , 0.14, 2.22]), array([2.  , 1.69, 1.11]))
    """
    noise_sd = positive(noise, "The noise sd", or_zero=True)
    if (X_test is None) != (truth_test is None):
        raise BayeslinError("Pass both X_test and truth_test, or neither for the training inputs.")
    stats = gather(Data(X, _noiseless(truth, "truth", count_rows(X, "X")))).stats
    test = None
    if X_test is not None:
        values = _noiseless(truth_test, "truth_test", count_rows(X_test, "X_test"))
        try:
            test = statistics_like(stats, X_test, values, None, None)._moments
        except BayeslinError as error:
            raise BayeslinError(f"In X_test: {error}") from None
    return _grid(stats, penalties).exact(noise_sd, test)


def bias_variance(
    model: Any,
    data: Any = None,
    *,
    penalties: ArrayLike | None = None,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> BiasVariance:
    """Unbiased estimates of the bias and variance of `ridge` at its training inputs.

    The truth is taken to be linear in the columns, so what they cannot express counts as noise.
    Where least squares leaves no residuals, the noise comes from a fit under `Shrink`.

    Args:
        penalties: As in `exact_bias_variance`. The other arguments are those of `fit`.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> result = bl.bias_variance(X, y, penalties=[0.1, 1, 10])
    >>> result.bias2.round(2), result.variance.round(3)
    (array([0.  , 0.03, 1.67]), array([0.176, 0.138, 0.087]))
    """
    stats = gather(Data(model, data, intercept, counts, weights)).stats
    grid = _grid(stats, penalties)
    notes = []
    noise_variance = grid.residual_variance()
    if noise_variance is None:
        noise_variance = _shrunk_noise_sd(stats) ** 2
        notes.append(
            "Least squares fits these rows exactly, so the noise is that of a fit under Shrink(). "
            "Every term leans on that prior, and none is unbiased."
        )
    return grid.estimated(noise_variance, stats.n_dropped, notes)


def _noiseless(values: Any, name: str, n: int) -> Array:
    if callable(values):
        raise BayeslinError(f"{name} must hold a value for each row: call the function first.")
    return finite_vector(values, name, n)


def _grid(stats: SufficientStats, penalties: ArrayLike | None) -> RidgeGrid:
    if stats._groups or stats._design.curves:
        raise BayeslinError(
            "This decomposition is of plain ridge, and takes no group terms and no smooths. Write "
            "C(g) for a few levels, or cr(x, df=4) for a curve."
        )
    problem = penalty_problem(Problem(Recipe("ridge"), stats, bind(None, stats._design)))
    chosen = checked_penalties(penalties)
    if chosen is None:
        return RidgeGrid(problem, problem.default_penalties(), is_scalar=False)
    return RidgeGrid(problem, chosen, is_scalar=np.ndim(np.asarray(penalties)) == 0)


def _shrunk_noise_sd(stats: SufficientStats) -> float:
    # With a single degree of freedom, σ has no posterior mean.
    if stats.n - stats._design.intercept <= 1:
        raise BayeslinError(
            f"The noise cannot be estimated from {counted(stats.n, 'row')}. Add rows, or give "
            "exact_bias_variance a truth and a noise sd."
        )
    return fit(stats, prior=Shrink()).noise_sd
