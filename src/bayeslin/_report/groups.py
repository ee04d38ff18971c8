"""The report's section on how the groups differ."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayeslin import plot
from bayeslin._base.errors import counted
from bayeslin._design.designs import INTERCEPT
from bayeslin._priors.groups import sd_name
from bayeslin._report.figures import image
from bayeslin._report.units import LEVEL, Units, readable
from bayeslin.plot._canvas import literal
from bayeslin.plot._columns import Fit
from bayeslin.plot._forest import is_meta_analysis

_MOST_FIGURES = 4


@dataclass(frozen=True)
class GroupSection:
    sentences: list[str]
    figures: list[tuple[str, str]]  # a caption, and its image


def group_section(fit: Fit) -> GroupSection | None:
    groups = fit._model.priors.groups
    stats = fit._stats._groups
    units = Units.of(fit)
    if stats is None:
        return None
    table = fit.group_table(LEVEL)
    sentences = []
    drawn = []
    for group, labels in zip(groups, stats.labels, strict=True):
        levels = f"the {counted(len(labels), 'level')} of {group.name}"
        if group.is_absorbed:
            sentences.append(
                f"Each of {levels} has a start of its own, so the coefficients compare rows "
                "within a level."
            )
        names = [name for term in group.terms for name in term.names]
        slopes = [name for name in names if name != INTERCEPT]
        for name in names:
            row = table.loc[sd_name(name, group.name)]
            size = row.iloc[0]
            what = units.name if name == INTERCEPT else f"the slope of {name}"
            shown = units.spread if name == INTERCEPT else readable
            ends = [
                shown(row[end], size)
                for end in ("lower", "upper")
                if np.isfinite(row.get(end, np.nan))
            ]
            plausible = ", plausibly {} to {}".format(*ends) if ends else ""
            where = f" where {' and '.join(slopes)} is 0" if slopes and name == INTERCEPT else ""
            sentences.append(
                f"Between {levels}, {what}{where} differs with a standard deviation of "
                f"{shown(size, size)}{plausible}."
            )
            drawn.append((group.name, name))
    sentences.append(f"Beyond that, single rows scatter by {units.spread(fit.noise_sd)}.")
    figures = [_figure(fit, units, grouping, name) for grouping, name in drawn[:_MOST_FIGURES]]
    return GroupSection(sentences, figures)


def _figure(fit: Fit, units: Units, grouping: str, name: str) -> tuple[str, str]:
    def retell(ax: Axes) -> None:
        if name == INTERCEPT:
            is_change = not is_meta_analysis(fit)
            label = literal(units.name) + (", against an average level" if is_change else "")
            units.retell(ax.xaxis, is_change, label)
        else:  # the caption names the slope
            ax.set_xlabel("Slope, less the average")

    draw = partial(plot.group_effects, fit, grouping, name, level=LEVEL)
    what = units.name if name == INTERCEPT else f"The slope of {name}"
    return f"{what} by {grouping}", image(draw, (4.6, 5.0), retell)
