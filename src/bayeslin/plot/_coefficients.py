"""Coefficients with their intervals."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from bayeslin._base.figures import percent
from bayeslin._base.values import Array, tails, whole
from bayeslin._present.labels import LevelTerm, coefficient_labels, level_terms
from bayeslin._present.meaning import MARK, entangled
from bayeslin.plot._along import as_places, draw_against_baseline
from bayeslin.plot._canvas import BLUE, GREY, canvas, literal, note, require
from bayeslin.plot._columns import Fit, positions, response_name, strongest_slopes, typical_steps

_FEWEST_LEVELS = 3


def coefficients(
    fit: Fit,
    names: str | Sequence[str] | None = None,
    *,
    level: float = 0.95,
    scaled: bool = False,
    most: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each coefficient, on a thick 50% interval and a thin one at `level`.

    Args:
        fit: A `Posterior` or an `Estimate`. Under a penalty or a prior, an estimate has dots only.
        names: The coefficients to show, or a category that has some. By default, the slopes. The
            numbered levels of one category, as in an event study, stand along their own axis.
        scaled: Multiply each slope by its column's sd, so that different units can be compared.
            Indicators of 0 and 1 are left as they are.
        most: Of more slopes than this, show those that are largest when scaled.

    >>> rows = {"arm": list("aaabbbccc"), "y": [4, 5, 6, 8, 9, 7, 5, 7, 6]}
    >>> ax = bl.plot.coefficients(bl.fit("y ~ arm", rows))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['arm = b', 'arm = c']
    """
    require(fit, Fit, "a Posterior or an Estimate")
    tails(level)
    slopes = strongest_slopes(fit)
    is_entangled = entangled(fit._stats, fit._solution[0])
    term = _along_own_axis(fit, slopes.tolist() if names is None else positions(names, fit))
    if term and not scaled:
        return _draw_levels(fit, term, level, canvas(ax))
    if names is None:
        shown = sorted(slopes[: whole(most, "most", 1)]) or [0]
    else:
        shown = positions(names, fit)
    steps = typical_steps(fit)[shown, None] if scaled else 1
    outer, inner = (fit._figures(share)[shown] * steps for share in (level, 0.5))

    ax = canvas(ax, height_for(len(shown)))
    ax.axvline(0, color=GREY, linewidth=0.8)
    words = coefficient_labels(fit._stats._design)
    labels = [f"{words[i]} {MARK}" if is_entangled[i] else words[i] for i in shown]
    remarks = draw_intervals(ax, labels, outer[:, 0], outer[:, 2:], inner[:, 2:], level)
    if names is None and len(slopes) > len(shown):
        remarks.insert(0, f"the {len(shown)} strongest of {len(slopes):,} slopes")
    terms = (t for t in level_terms(fit._stats._design) if t.baseline and t.levels.keys() & shown)
    if against := ", ".join(dict.fromkeys(f"{term.column} = {term.baseline}" for term in terms)):
        remarks.append(literal(f"against {against}", 48))
    if is_entangled[shown].any():
        remarks.append(f"{MARK} includes a dependent column's effect")
    note(ax, ("\n" if sum(map(len, remarks)) > 60 else "; ").join(remarks))
    change = f"Change in {literal(response_name(fit), 28)} for a typical step"
    ax.set_xlabel(change if scaled else "Coefficient")
    return ax


def _along_own_axis(fit: Fit, shown: list[int]) -> LevelTerm | None:
    for term in level_terms(fit._stats._design):
        is_numbered = as_places([*term.levels.values(), *filter(None, [term.baseline])]) is not None
        if is_numbered and len(shown) >= _FEWEST_LEVELS and set(shown) == term.levels.keys():
            return term
    return None


def _draw_levels(fit: Fit, term: LevelTerm, level: float, ax: Axes) -> Axes:
    figures = fit._figures(level)[list(term.levels)][:, [0, 2, 3]]
    ax.axhline(0, color=GREY, linewidth=0.8)
    draw_against_baseline(
        ax, list(term.levels.values()), [""] * len(figures), figures, term.baseline
    )
    change = f"Change in {literal(response_name(fit), 28)}"
    ax.set(xlabel=literal(term.column), ylabel=change if term.baseline else "Coefficient")
    note(ax, f"{percent(level)} intervals" if np.isfinite(figures[:, 1]).any() else "")
    return ax


def draw_intervals(
    ax: Axes, names: Sequence[str], centre: Array, outer: Array, inner: Array, level: float
) -> list[str]:
    """One row for each name. It returns what the small print should say of them."""
    rows = np.arange(len(names))
    remarks = []
    if np.isfinite(outer).any():
        ax.hlines(rows, *outer.T, color=BLUE, linewidth=1.2, label=percent(level))
        if level > 0.5:
            ax.hlines(rows, *inner.T, color=BLUE, linewidth=3.5, label="50%")
        levels = f"50% and {percent(level)}" if level > 0.5 else percent(level)
        remarks.append(f"{levels} intervals")
    ax.plot(centre, rows, "o", color=BLUE, markerfacecolor="white", markersize=5, label="estimate")
    place = np.clip(0, *ax.get_xlim())
    for row in rows[np.isnan(centre)]:
        ax.text(place, row, " no estimate", color=GREY, fontsize="small", va="center")
    ax.set_yticks(rows, [literal(name, 36) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="y", color=GREY, alpha=0.15)
    ax.set_axisbelow(True)
    return remarks


def height_for(n_rows: int) -> float:
    """In inches."""
    return max(1.2 + 0.32 * min(n_rows, 10), 1.2 + 0.2 * n_rows)
