"""Answers along an axis of their own, such as visits, doses or the time since an event."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayeslin._base.values import Array
from bayeslin.plot._canvas import GREY, INK, PALETTE, date_ticks, legend, literal

_MOST_MARKED = 30  # places on a line that each get a dot
_DODGE = 0.5  # of a step, which is shared among the series that stand side by side


def as_places(texts: Sequence[str]) -> Array | None:
    """Numbers or dates, if that is what all the texts are."""
    for kind in float, "datetime64[s]":
        with suppress(ValueError):
            places = np.array(texts).astype(kind)
            return places if np.isfinite(places).all() else None
    return None


def draw_lines(ax: Axes, texts: Sequence[str], series: Sequence[str], figures: Array) -> None:
    """`figures` has each answer's centre, lower and upper end. Each series is a line in a band."""
    x = _placed(ax, texts)
    names = list(dict.fromkeys(series))
    for name, colour in zip(names, PALETTE, strict=False):
        rows = np.flatnonzero(np.array(series) == name)
        rows = rows[np.argsort(x[rows], kind="stable")]
        centre, lower, upper = figures[rows].T
        ax.fill_between(x[rows], lower, upper, color=colour, alpha=0.18, linewidth=0)
        marker = "o" if len(rows) <= _MOST_MARKED else ""
        ax.plot(x[rows], centre, marker=marker, markersize=4.5, color=colour, label=literal(name))
    if any(names):
        legend(ax)


def draw_against_baseline(
    ax: Axes, texts: Sequence[str], series: Sequence[str], figures: Array, baseline: str | None
) -> None:
    """Each level is a dot on its interval. The baseline is zero by definition, and is marked."""
    x = _placed(ax, [*texts, *filter(None, [baseline])])
    names = list(dict.fromkeys(series))
    step = np.diff(np.unique(x)).min() * _DODGE / len(names)
    for i, (name, colour) in enumerate(zip(names, PALETTE, strict=False)):
        rows = np.flatnonzero(np.array(series) == name)
        places = x[rows] + (i - (len(names) - 1) / 2) * step
        centre, lower, upper = figures[rows].T
        ax.vlines(places, lower, upper, color=colour, linewidth=1.4)
        ax.plot(places, centre, "o", color=colour, markersize=5, label=literal(name))
    if baseline is not None:
        ax.axvline(x[-1], color=GREY, linewidth=0.8, linestyle="--")
        ax.plot(x[-1:], [0], "o", color=INK, markerfacecolor="white", label="baseline", zorder=3)
    if baseline is not None or any(names):
        legend(ax)


def _placed(ax: Axes, texts: Sequence[str]) -> Array:
    """Their positions on the horizontal axis, which gets its ticks."""
    distinct = list(dict.fromkeys(texts))
    if (places := as_places(texts)) is None:
        labels = [literal(text, 20) for text in distinct]
        tilt = {"rotation": 45, "ha": "right"} if sum(map(len, labels)) > 50 else {}
        ax.set_xticks(range(len(distinct)), labels, **tilt)
        return np.array([distinct.index(text) for text in texts], float)
    if places.dtype.kind == "M":
        return date_ticks(ax, places)
    if (places % 1 == 0).all():
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return places
