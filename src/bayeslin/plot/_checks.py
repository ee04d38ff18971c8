"""Leave-one-out predictions against what was observed."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.stats import binom

from bayeslin._analysis.loo import LeaveOneOut
from bayeslin._base.errors import BayeslinError
from bayeslin._base.figures import percent
from bayeslin._base.values import Array, tails
from bayeslin.plot._canvas import BLUE, GREY, INK, RED, canvas, dots, legend, note, require

_MOST_DOTS, _MOST_COUNTED = 3000, 20_000
_LEAST_PER_BIN, _MOST_BINS = 20, 12


def calibration(loo: LeaveOneOut, *, ax: Axes | None = None) -> Axes:
    """How often the intervals held a left-out row, against how often they claim to.

    Args:
        loo: From `loo`. At most 20,000 evenly spread rows are counted, each once.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> ax = bl.plot.calibration(bl.loo(bl.fit("y ~ x", rows), rows))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('Share that the interval claims to hold', 'Share of rows that it held')
    """
    reach = np.sort(np.abs(2 * _rows(loo, _MOST_COUNTED)["pit"] - 1))
    n = len(reach)
    claimed = np.linspace(0, 1, 101)
    held = np.searchsorted(reach, claimed, side="right") / n
    ax = canvas(ax)
    ax.plot(claimed, held, color=BLUE, linewidth=1.8, label="this model", zorder=3)
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="ideal")
    chance = binom.ppf([[0.025], [0.975]], n, claimed) / n
    ax.fill_between(claimed, *chance, color=GREY, alpha=0.2, lw=0, label="95% range of chance")
    ax.set(xlim=(0, 1), ylim=(0, 1.005))
    ax.set(xlabel="Share that the interval claims to hold", ylabel="Share of rows that it held")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    ax.text(0.97, 0.04, "below: overconfident", color=GREY, fontsize="small", ha="right")
    note(ax, f"{n:,} rows, each left out in turn")
    legend(ax, loc="upper left")
    return ax


def residuals(loo: LeaveOneOut, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Each left-out row's error against its prediction. A bend or a funnel is a flaw.

    Args:
        loo: From `loo`. At most 3,000 evenly spread rows are drawn.
        level: Rows outside their interval of this level are marked.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2, 3, 10, 15, 27, 35, 50, 63]}
    >>> ax = bl.plot.residuals(bl.loo(bl.fit("y ~ x", rows), rows))  # they bend
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('Prediction, with the row left out', 'Observed − predicted')
    """
    low, high = tails(level)
    rows = _rows(loo, _MOST_DOTS)
    mean, residual = rows["mean"], rows["residual"]
    missed = (rows["pit"] < low) | (rows["pit"] > high)
    ax = canvas(ax)
    style = dots(len(mean))
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.scatter(mean[~missed], residual[~missed], color=BLUE, **style)
    label = f"outside its {percent(level)} interval ({missed.mean():.1%})"
    ax.scatter(mean[missed], residual[missed], color=RED, label=label, **style | {"alpha": 0.85})
    if (n_bins := min(len(mean) // _LEAST_PER_BIN, _MOST_BINS)) >= 3:
        # Not quantiles: they would split a category, in which predictions fall as y rises.
        bins = np.searchsorted(np.linspace(mean.min(), mean.max(), n_bins + 1)[1:-1], mean)
        filled = np.flatnonzero(np.bincount(bins) >= _LEAST_PER_BIN // 2)
        averages = [[v[bins == i].mean() for i in filled] for v in (mean, residual)]
        ax.plot(*averages, color=INK, linewidth=1.3, label="local average")
    ax.set(xlabel="Prediction, with the row left out", ylabel="Observed − predicted")
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.1 * (top - bottom))  # room for the legend
    note(ax, f"{len(mean):,} rows")
    legend(ax, loc="upper left", ncols=2, columnspacing=1, handletextpad=0.4, handlelength=1.2)
    return ax


def _rows(loo: LeaveOneOut, most: int) -> dict[str, Array]:
    require(loo, LeaveOneOut, "the result of loo(fit, data)")
    rows = loo._thinned(most)
    if not len(rows["pit"]):
        raise BayeslinError(
            "No row can be predicted from the others. Add rows, or give a proper prior."
        )
    return rows
