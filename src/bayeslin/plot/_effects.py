"""Means or effects with their intervals."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayeslin._analysis.answers.effects import Effects
from bayeslin.plot._canvas import GREY, canvas, literal, note, require
from bayeslin.plot._coefficients import draw_intervals, height_for

_MOST = 60


def effects(result: Effects, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """A dot for each answer of `means` or `effects`, on a 50% interval and one at `level`.

    >>> rows = {"arm": list("aaabbbccc"), "y": [4, 5, 6, 8, 9, 7, 5, 7, 6]}
    >>> ax = bl.plot.effects(bl.means(bl.fit("y ~ arm", rows), rows, "arm"))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['a', 'b', 'c']
    """
    require(result, Effects, "the result of means() or effects()")
    names = result.names[:_MOST]
    outer, inner = result.interval(level)[:_MOST], result.interval(0.5)[:_MOST]
    ax = canvas(ax, height_for(len(names)))
    if result._is_change:
        ax.axvline(0, color=GREY, linewidth=0.8)
    remarks = [f"the first {_MOST} of {len(result.names):,}"] * (len(result.names) > _MOST)
    remarks += draw_intervals(ax, names, np.asarray(result.mean[:_MOST]), outer, inner, level)
    note(ax, "; ".join(remarks))
    if result._is_relative:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel(textwrap.fill(literal(result._title, 110), 56))
    return ax
