"""Which columns matter."""

import numpy as np
from matplotlib.axes import Axes

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import whole
from bayeslin._present.labels import coefficient_labels
from bayeslin._results.posterior import Posterior
from bayeslin.plot._canvas import BLUE, GREY, canvas, literal, note, require
from bayeslin.plot._coefficients import height_for


def inclusion(fit: Posterior, *, most: int = 30, ax: Axes | None = None) -> Axes:
    """A bar for each column's probability of being in the model, from the likeliest down.

    Args:
        fit: A `Posterior` under `SpikeAndSlab`. Its flat columns are always in, and are not shown.
        most: Of more columns than this, show the likeliest.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 6))
    >>> y = 3 * X[:, 0] + 2 * X[:, 4] + rng.normal(size=100)
    >>> ax = bl.plot.inclusion(bl.fit(X, y, prior=bl.SpikeAndSlab()), most=2)
    >>> sorted(label.get_text() for label in ax.get_yticklabels())
    ['x0', 'x4']
    """
    require(fit, Posterior, "a Posterior")
    if (chances := fit.inclusion) is None:
        raise BayeslinError("This plot needs a fit with prior=SpikeAndSlab().")
    columns = fit._model.priors.blocks[0][1]
    columns = columns[~np.isnan(chances[columns])]
    shown = columns[np.argsort(-chances[columns], kind="stable")][: whole(most, "most", 1)]
    names = coefficient_labels(fit._stats._design)
    rows = np.arange(len(shown))

    ax = canvas(ax, height_for(len(shown)))
    ax.barh(rows, chances[shown], height=0.6, color=BLUE)
    ax.axvline(0.5, color=GREY, linewidth=0.8)
    ax.set_yticks(rows, [literal(names[i], 36) for i in shown])
    ax.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6), xlabel="Probability of being in the model")
    ax.tick_params(axis="y", length=0)
    if len(columns) > len(shown):
        note(ax, f"the {len(shown)} likeliest of {len(columns):,} columns")
    return ax
