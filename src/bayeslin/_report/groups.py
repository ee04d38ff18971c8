"""The report's section on how the groups differ."""

from dataclasses import dataclass
from functools import partial

from bayeslin import plot
from bayeslin._base.errors import counted
from bayeslin._design.designs import INTERCEPT
from bayeslin._priors.groups import sd_name
from bayeslin._report.figures import image
from bayeslin._report.wording import LEVEL, readable
from bayeslin.plot._columns import Fit, response_name

_MOST_FIGURES = 4


@dataclass(frozen=True)
class GroupSection:
    sentences: list[str]
    figures: list[tuple[str, str]]  # a caption, and its image


def group_section(fit: Fit) -> GroupSection | None:
    groups, stats, response = fit._model.priors.groups, fit._stats._groups, response_name(fit)
    if stats is None:
        return None
    table, sentences, drawn = fit.group_table(LEVEL), [], []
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
            size, what = row.iloc[0], response if name == INTERCEPT else f"the slope of {name}"
            ends = [readable(row[end], size) for end in ("lower", "upper") if end in row]
            plausible = ", plausibly {} to {}".format(*ends) if ends else ""
            where = f" where {' and '.join(slopes)} is 0" if slopes and name == INTERCEPT else ""
            sentences.append(
                f"Between {levels}, {what}{where} differs with a standard deviation of "
                f"{readable(size, size)}{plausible}."
            )
            drawn.append((group.name, name))
    sentences.append(f"Beyond that, single rows scatter by {readable(fit.noise_sd, fit.noise_sd)}.")
    figures = [
        (
            f"{name} by {grouping}",
            image(partial(plot.group_effects, fit, grouping, name, level=LEVEL), (4.6, 5.0)),
        )
        for grouping, name in drawn[:_MOST_FIGURES]
    ]
    return GroupSection(sentences, figures)
