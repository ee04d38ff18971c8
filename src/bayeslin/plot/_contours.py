"""The joint posterior of two coefficients, as it narrows."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bayeslin._base.errors import BayeslinError, counted, listing
from bayeslin._base.figures import percent
from bayeslin._base.values import Array, floats, tails
from bayeslin._fit.naming import shortened
from bayeslin._results.posterior import Posterior
from bayeslin.plot._canvas import BESIDE, RED, canvas, legend, literal, note, require
from bayeslin.plot._columns import positions

_DRAWS, _DRAWS_AT_ONCE = 20_000, 2000
_MOST_LABELS = 8


def contours(
    fits: Posterior | Sequence[Posterior] | Mapping[str, Posterior],
    names: Sequence[str] | None = None,
    *,
    level: float = 0.95,
    truth: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """For each posterior, an ellipse that holds two coefficients with probability `level`.

    Args:
        fits: Posteriors in order, labelled by their numbers of rows; or a dict of them by label.
            One fitted to no rows is the prior.
        names: The two coefficients, if the model has more.
        truth: Their true values, to mark.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> fit = bl.fit("y ~ x", rows)
    >>> ax = bl.plot.contours([fit, fit.update({"x": [7, 8], "y": [15.2, 16.9]})])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['6 rows', '8 rows']
    """
    tails(level)
    listed = list(fits.values()) if isinstance(fits, Mapping) else fits
    listed = list(listed) if isinstance(listed, Sequence) else [listed]
    for fit in listed:
        require(fit, Posterior, "posteriors, from fit() or update()")
    if not listed:
        raise BayeslinError("There are no posteriors to draw. Pass at least one.")
    names = listed[0].names if names is None else names
    if isinstance(names, str) or len(names) != 2 or names[0] == names[1]:
        raise BayeslinError(f"Pass names= with two of the coefficients {listing(listed[0].names)}.")
    if truth is not None and floats(truth, "truth").shape != (2,):
        raise BayeslinError(f"truth must be two numbers, for {listing(names)}.")
    outlines = [_ellipse(fit, names, level) for fit in listed]
    labels = [counted(fit.n, "row") if fit.n else "prior" for fit in listed]
    labels = [literal(key) for key in fits] if isinstance(fits, Mapping) else labels

    ax = canvas(ax)
    shades = colormaps["Blues"](np.linspace(0.95, 0.4, len(listed))[::-1])
    labelled = np.linspace(0, len(listed) - 1, _MOST_LABELS).round()
    for i, (outline, label, shade) in enumerate(zip(outlines, labels, shades, strict=True)):
        ax.fill(*outline.T, color=shade, alpha=min(0.15, 0.8 / len(listed)), linewidth=0)
        mark = {} if np.ptp(outline, axis=0).any() else {"marker": "o"}
        ax.plot(*outline.T, color=shade, label=label if i in labelled else None, **mark)
    if truth is not None:
        ax.plot(*floats(truth, "truth"), "+", color=RED, markersize=9, mew=1.6, label="truth")
    across, up = map(literal, shortened(listed[0]._stats._design, names))
    ax.set(xlabel=across, ylabel=up)
    note(ax, f"{percent(level)} regions")
    legend(ax, None, **BESIDE)
    return ax


def _ellipse(fit: Posterior, names: Sequence[str], level: float) -> Array:
    """Its outline, shape (m, 2). Draws set its size, so it is right for heavy tails too."""
    pair = positions(names, fit)
    rng = np.random.default_rng(0)
    centre = fit.coef[pair]
    if np.isnan(centre).any():
        raise BayeslinError(
            f"One of {listing(names)} has no estimate, since its column depends on others. "
            "Choose another pair, or give a Normal prior."
        )
    if not fit.sd[pair].all():  # an exact fit
        return centre[None]
    batches = [fit.sample(_DRAWS_AT_ONCE, rng)[:, pair] for _ in range(_DRAWS // _DRAWS_AT_ONCE)]
    gaps = np.concatenate(batches) - centre
    root = np.eye(2)
    for _ in range(25):  # Tyler's estimate of shape, which exists even where variances do not
        distance = np.linalg.norm(np.linalg.solve(root.T, gaps.T), axis=0)
        root = np.linalg.qr(gaps / distance[:, None], mode="r") * np.sqrt(2 / _DRAWS)
    radius = np.quantile(np.linalg.norm(np.linalg.solve(root.T, gaps.T), axis=0), level)
    angle = np.linspace(0, 2 * np.pi, 241)
    return np.asarray(centre + radius * np.column_stack([np.cos(angle), np.sin(angle)]) @ root)
