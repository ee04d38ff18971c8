"""Any learner's bias and variance, from its errors over simulated or resampled training sets."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayeslin._analysis.bias_variance_learners import (
    count_rows,
    finite_vector,
    only_column,
    predictions,
    take_rows,
    trainer,
)
from bayeslin._analysis.decomposition import BiasVariance, Fits
from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.values import Array, Seed, generator, positive, whole

_TEST_INPUTS = 1000
_FITS_KEPT = 20
_LEAST_REPEATS = 3  # the jackknife needs a variance with one repeat left out


def simulate_bias_variance(
    learner: Any,
    draw_inputs: Callable[[int, np.random.Generator], Any],
    truth: Callable[[Any], Any],
    *,
    noise: float,
    n: int,
    repeats: int = 200,
    seed: Seed = 0,
    X_test: Any = None,
) -> BiasVariance:
    """Bias and variance of any learner, trained on fresh inputs and noise in each repeat.

    Args:
        learner: A scikit-learn regressor, which is cloned, or a function (X, y) that returns
            something with `.predict`.
        draw_inputs: (n, rng) → X with n rows.
        truth: X → the noiseless response for each row.
        noise: The sd of the Gaussian noise.
        n: The rows in each training set.
        X_test: The inputs to average over. The default is 1,000 fresh ones.

    >>> result = bl.simulate_bias_variance(  # a line, fitted to a parabola
    ...     bl.mle, lambda n, rng: rng.uniform(-2, 2, (n, 1)), lambda X: X[:, 0] ** 2,
    ...     noise=1, n=20, repeats=50,
    ... )
    >>> round(result.bias2, 1), round(result.variance, 1)
    (1.4, 0.4)
    """
    noise_sd = positive(noise, "The noise sd", or_zero=True)
    n = whole(n, "n", 1)
    repeats = whole(repeats, "repeats", _LEAST_REPEATS)
    rng = generator(seed)
    for function, name, call in (draw_inputs, "draw_inputs", "(n, rng)"), (truth, "truth", "(X)"):
        if not callable(function):
            raise BayeslinError(
                f"{name} must be a function, called as {name}{call}, not {type(function).__name__}."
            )
    train = trainer(learner, rng)
    is_drawn = X_test is None
    if is_drawn:
        X_test = draw_inputs(_TEST_INPUTS, rng)
    m = count_rows(X_test, "draw_inputs(n, rng)" if is_drawn else "X_test")
    truth_test = finite_vector(truth(X_test), "truth(X)", m)
    errors = np.empty((repeats, m))
    for repeat in range(repeats):
        X = draw_inputs(n, rng)
        if (drawn := count_rows(X, "draw_inputs(n, rng)")) != n:
            raise BayeslinError(
                f"draw_inputs was asked for {counted(n, 'row')} and returned {drawn:,}. "
                "Make it return n rows, or change n."
            )
        y = finite_vector(truth(X), "truth(X)", n) + noise_sd * rng.standard_normal(n)
        errors[repeat] = predictions(train(X, y), X_test, m) - truth_test
    fits = _kept(errors, truth_test, X_test, is_noisy=False)
    # A draw_inputs that ignores the size asked for is a fixed design, and no sample.
    bias2, variance, stderr = _split(errors, is_sample=is_drawn and m == _TEST_INPUTS)
    facts = {
        "Training sets": f"{repeats:,} simulated, of {counted(n, 'row')}",
        "Averaged over": counted(m, "test input"),
    }
    total = bias2 + variance + noise_sd**2
    title = "Bias and variance, by simulation"
    return BiasVariance(bias2, variance, noise_sd**2, total, None, title, facts, (), stderr, fits)


def bootstrap_bias_variance(
    learner: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    repeats: int = 200,
    seed: Seed = 0,
    noise: float | None = None,
) -> BiasVariance:
    """Bias and variance of any learner, trained on resamples of X and y and scored on test rows.

    Args:
        learner: As in `simulate_bias_variance`.
        noise: The noise sd, if it is known. Otherwise noise cannot be told from bias: `bias2` is
            their sum and is labelled so, and `noise_variance` is NaN.

    >>> import numpy as np
    >>> X = np.linspace(-2, 2, 40)[:, None]
    >>> y = X[:, 0] ** 2  # which a line cannot follow
    >>> result = bl.bootstrap_bias_variance(bl.mle, X[::2], y[::2], X[1::2], y[1::2], repeats=50)
    >>> round(result.bias2, 1), round(result.variance, 1)
    (1.6, 0.2)
    """
    noise_sd = None if noise is None else positive(noise, "The noise sd", or_zero=True)
    repeats = whole(repeats, "repeats", _LEAST_REPEATS)
    rng = generator(seed)
    n, m = count_rows(X, "X"), count_rows(X_test, "X_test")
    y, y_test = finite_vector(y, "y", n), finite_vector(y_test, "y_test", m)
    is_named = hasattr(X, "iloc") and hasattr(X, "columns") and hasattr(X_test, "columns")
    if is_named and set(X.columns) == set(X_test.columns):
        X_test = X_test[list(X.columns)]
    train = trainer(learner, rng)
    errors = np.empty((repeats, m))
    for repeat in range(repeats):
        rows = rng.integers(n, size=n)
        errors[repeat] = predictions(train(take_rows(X, rows), y[rows]), X_test, m) - y_test
    fits = _kept(errors, y_test, X_test, is_noisy=True)
    bias2, variance, stderr = _split(errors, is_sample=m > 1)
    total = bias2 + variance
    noise_variance = math.nan
    notes = [
        "Resamples scatter about the fit to these training rows, so that fit's own error, about "
        "as large as the variance, is counted in bias²."
    ]
    if noise_sd is None:
        notes.insert(0, "Test responses include noise. To separate it, pass its sd as noise=.")
    else:
        noise_variance = noise_sd**2
        bias2 -= noise_variance
    facts = {
        "Training sets": f"{repeats:,} resamples of {counted(n, 'row')}",
        "Averaged over": counted(m, "test row"),
    }
    title = "Bias and variance, by the bootstrap"
    return BiasVariance(
        bias2, variance, noise_variance, total, None, title, facts, tuple(notes), stderr, fits
    )


def _kept(errors: Array, truth: Array, X_test: Any, *, is_noisy: bool) -> Fits:
    some = errors[:_FITS_KEPT] + truth
    mean = errors.mean(axis=0) + truth
    return Fits(some, mean, truth, is_noisy, *only_column(X_test))


def _split(errors: Array, is_sample: bool) -> tuple[float, float, dict[str, float]]:
    """bias², variance and standard errors, from R repeats × m test rows, which are overwritten.

    The squared mean of R errors is too large by variance/R on average. Standard errors are the
    jackknife's over repeats, plus the error of a mean over test rows where those are a sample.
    """
    R, m = errors.shape
    mean = errors.mean(axis=0)
    deviations = np.subtract(errors, mean, out=errors)
    row_variance = np.einsum("ri,ri->i", deviations, deviations) / (R - 1)
    row_bias2 = mean**2 - row_variance / R

    # Each term with one repeat left out, less a constant that no spread depends on.
    squares = np.einsum("ri,ri->r", deviations, deviations) / m
    left_variance = -squares * R / ((R - 1) * (R - 2))
    left_bias2 = (squares / (R - 1) - 2 * (deviations @ mean) / m - left_variance) / (R - 1)

    def stderr(left_out: Array, by_row: Array) -> float:
        return math.sqrt((R - 1) * left_out.var() + (by_row.var(ddof=1) / m if is_sample else 0))

    return (
        float(row_bias2.mean()),
        float(row_variance.mean()),
        {
            "bias2": stderr(left_bias2, row_bias2),
            "variance": stderr(left_variance, row_variance),
            "total": stderr(left_bias2 + left_variance, row_bias2 + row_variance),
        },
    )
