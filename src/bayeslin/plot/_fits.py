"""Many fits around the truth."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bayeslin._analysis.bias_variance_learners import finite_vector
from bayeslin._analysis.decomposition import BiasVariance
from bayeslin._base.errors import BayeslinError
from bayeslin._base.figures import figure
from bayeslin.plot._canvas import BLUE, GREY, INK, RED, canvas, dots, legend, literal, note, require


def fits(result: BiasVariance, x: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Up to 20 fits, the average of all of them, and the truth.

    The fits' spread is the variance, and their average's distance from the truth is the bias.

    Args:
        result: From `simulate_bias_variance`; or from `bootstrap_bias_variance`, whose test
            responses stand in for the truth.
        x: The horizontal axis, with a value for each row of `X_test`. By default, the inputs' one
            column. With several columns, the fits are dots against the truth.

    >>> result = bl.simulate_bias_variance(  # a line, fitted to a parabola
    ...     bl.mle, lambda n, rng: rng.uniform(-2, 2, (n, 1)), lambda X: X[:, 0] ** 2,
    ...     noise=1, n=20, repeats=50,
    ... )
    >>> ax = bl.plot.fits(result)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['20 fits', 'average fit', 'truth']
    """
    require(result, BiasVariance, "a BiasVariance")
    if (kept := result._fits) is None:
        raise BayeslinError(
            "This result comes from a formula, and has no fits to draw. Use plot.bias_variance, or "
            "run simulate_bias_variance with the learner lambda X, y: ridge(X, y, penalty=1)."
        )
    along = kept.x if x is None else finite_vector(x, "x", len(kept.truth))
    truth = "test responses" if kept.is_noisy else "truth"
    is_curve = along is not None
    along = kept.truth if along is None else along
    order = np.argsort(along)
    style = {} if is_curve else {"linestyle": "", "marker": ".", "markersize": 2}

    ax = canvas(ax)
    lines = ax.plot(along[order], kept.some.T[order], color=BLUE, alpha=0.3, linewidth=0.8, **style)
    lines[0].set_label(f"{len(lines)} fits")
    ax.plot(along[order], kept.mean[order], color=RED, linewidth=2, label="average fit", **style)
    if kept.is_noisy and is_curve:
        ax.scatter(along, kept.truth, color=GREY, label=truth, **dots(len(along)))
    else:
        ax.plot(along[order], kept.truth[order], color=INK, linestyle="--", label=truth)
    name = kept.name if x is None else getattr(x, "name", None)
    ax.set(xlabel=literal(name or "x") if is_curve else truth.capitalize(), ylabel="Prediction")
    terms = (f"{result.labels[t]} {figure(getattr(result, t))}" for t in ("bias2", "variance"))
    note(ax, ", ".join(terms))
    legend(ax)
    return ax
