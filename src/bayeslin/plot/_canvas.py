"""The look that the figures share. It is set on each axes, never in Matplotlib's settings."""

from collections.abc import Iterable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from bayeslin._base.errors import BayeslinError, given
from bayeslin._base.values import Array

# Okabe and Ito's colours, which colour-blind readers can tell apart, and one more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4e9c")
BLUE, RED = PALETTE[:2]
INK, GREY = "#30343a", "#8a9099"
BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}  # for a legend that would hide lines
SIZE = (6.4, 4.2)  # inches


def canvas(ax: Axes | None, height: float = SIZE[1]) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt  # only here, so that callers with axes need no backend

        ax = plt.subplots(figsize=(SIZE[0], height), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise BayeslinError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelsize="small")
    return ax


def literal(text: object, most: int = 44) -> str:
    """A user's text, as Matplotlib must be given it to draw it unchanged. Long text is cut."""
    shown = " ".join(str(text).split())
    if len(shown) > most:  # in the middle, since related names differ at the end
        shown = f"{shown[: most // 2]}…{shown[-((most - 1) // 2) :]}"
    if matplotlib.rcParams["text.parse_math"]:
        shown = shown.replace("$", r"\$")
    if shown.startswith("_"):  # a legend skips such labels
        return "\u200b" + shown
    return shown


def legend(ax: Axes, handles: Iterable[Any] | None = None, **options: Any) -> None:
    style = {"fontsize": "small", "title_fontsize": "small", "edgecolor": "none", "framealpha": 0.8}
    ax.legend(handles=handles, **style | options)


def note(ax: Axes, text: str) -> None:
    """Small print above the axes, on the right, which leaves the title to the caller."""
    ax.set_title(text, loc="right", fontsize="small", color="#666c75")


def dots(n: int) -> dict[str, float]:
    """Smaller and fainter as they crowd."""
    size, alpha = (26, 0.9) if n <= 50 else (13, 0.6) if n <= 500 else (7, 0.4)
    return {"s": size, "alpha": alpha, "linewidths": 0}


def sized_by(weights: Array, size: float) -> Array:
    """Areas in proportion to the weights, about `size`, but none lost and none a blot."""
    return np.asarray(size * np.clip(weights / weights.mean(), 0.15, 12))


def date_ticks(ax: Axes, dates: Array) -> Array:
    """Give the horizontal axis a calendar's ticks, and return the dates' positions on it."""
    ax.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=8))
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return np.asarray(date2num(dates))


def require(value: object, kind: Any, what: str) -> None:
    if not isinstance(value, kind):
        raise BayeslinError(f"This plot needs {what}, not {given(value)}.")
