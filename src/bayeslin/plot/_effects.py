"""Means or effects with their intervals."""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayeslin._base.figures import percent
from bayeslin._base.values import Array
from bayeslin._results.answers.effects import Effects
from bayeslin.plot._along import as_places, draw_against_baseline, draw_lines
from bayeslin.plot._canvas import GREY, PALETTE, canvas, literal, note, require
from bayeslin.plot._coefficients import draw_intervals, height_for

_MOST, _MOST_IN_OWN_ORDER = 60, 20
_FEWEST_PLACES = 3  # for one series to be drawn along an axis


def effects(
    result: Effects, *, level: float = 0.95, simultaneous: bool = False, ax: Axes | None = None
) -> Axes:
    """The answers of `means`, `effects` or `contrast`, with their intervals.

    Answers over visits, numbers or dates are lines in bands, with one for each arm. Numbered levels
    against a baseline, as in an event study, stand along their own axis. Otherwise each has a row.

    Args:
        simultaneous: As in `Effects.interval`.

    >>> rows = {"arm": list("aaabbbccc"), "y": [4, 5, 6, 8, 9, 7, 5, 7, 6]}
    >>> ax = bl.plot.effects(bl.means(bl.fit("y ~ arm", rows), rows, "arm"))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['a', 'b', 'c']
    """
    require(result, Effects, "the result of means() or effects()")
    outer = result.interval(level, simultaneous)
    title = literal(result._title, 110)
    if (along := axis_to_draw_along(result)) is None:
        ax, remarks = _draw_rows(result, outer, level, ax)
        axis = ax.xaxis
        width = 56
    else:
        ax = _draw_along(result, along, outer, canvas(ax))
        remarks = [f"{percent(level)} intervals"]
        axis = ax.yaxis
        width = 40
        title = title if result._is_change else title.partition(" by ")[0]
    note(ax, "; ".join(remarks + (["they hold all together"] if simultaneous else [])))
    if result._is_relative:
        axis.set_major_formatter(PercentFormatter(1))
    axis.set_label_text(textwrap.fill(title, width))
    return ax


def axis_to_draw_along(result: Effects) -> str | None:
    """A time or a number; or, for means in a table of two categories, the second."""
    model = result._model
    sizes = {name: n for name, texts in result._axes.items() if (n := len(set(texts))) > 1}
    labelling = {name for grouping in model.stats._design.groupings for name in grouping.columns}
    times = {model.recipe.noise.keys.get(role) for role in ("visit", "time")}
    ordered = [
        name
        for name in sizes
        if name in times
        or (as_places(result._axes[name]) is not None and not _is_code(result, name, labelling))
    ]
    candidates = ordered or (list(sizes) if len(sizes) > 1 and not result._is_change else [])
    if not candidates or math.prod(sizes.values()) != len(result.names):
        return None
    along = max(reversed(candidates), key=lambda name: sizes[name]) if ordered else candidates[-1]
    n_places = sizes[along] + _is_compared(result, along)
    if len(result.names) // sizes[along] > len(PALETTE) or (not ordered and n_places > _MOST):
        return None
    return along if n_places >= _FEWEST_PLACES or len(sizes) > 1 else None


def _is_code(result: Effects, name: str, labelling: set[str]) -> bool:
    """Whether its numbers only name a grouping's levels, which have no order."""
    requests = result._model.stats._design.requests()
    return name in labelling and not {(name, "number"), (name, "label")} & set(requests)


def _is_compared(result: Effects, name: str) -> bool:
    return bool(result._levels) and name == list(result._axes)[-1]


def _draw_along(result: Effects, along: str, ends: Array, ax: Axes) -> Axes:
    parts = [
        [f"{text} - {result._levels[0]}" for text in texts]
        if _is_compared(result, name)
        else [f"{name} = {text}" for text in texts]
        for name, texts in result._axes.items()
        if name != along and (len(set(texts)) > 1 or _is_compared(result, name))
    ]
    series = [", ".join(words) for words in zip(*parts, strict=True)] or [""] * len(result.names)
    figures = np.column_stack([result.mean, ends])
    if result._is_change:
        ax.axhline(0, color=GREY, linewidth=0.8)
    if _is_compared(result, along):
        draw_against_baseline(ax, result._axes[along], series, figures, result._levels[0])
    else:
        draw_lines(ax, result._axes[along], series, figures)
    ax.set_xlabel(literal(along))
    return ax


def _draw_rows(
    result: Effects, ends: Array, level: float, ax: Axes | None
) -> tuple[Axes, list[str]]:
    """Many answers go from the lowest to the highest, and are thinned evenly."""
    rows = np.arange(m := len(result.names))
    remarks = []
    if m > _MOST_IN_OWN_ORDER:
        ranks = np.linspace(0, m - 1, min(m, _MOST)).round().astype(int)
        rows = np.argsort(result.mean, kind="stable")[ranks]
        if m > _MOST:
            remarks += [f"{_MOST} of {m:,}, at even ranks"]
    ax = canvas(ax, height_for(len(rows)))
    if result._is_change:
        ax.axvline(0, color=GREY, linewidth=0.8)
    names = [result.names[i] for i in rows]
    inner = result.interval(0.5)[rows]
    return ax, remarks + draw_intervals(ax, names, result.mean[rows], ends[rows], inner, level)
