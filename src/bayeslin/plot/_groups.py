"""The levels of a grouping, in order of their effects."""

import numpy as np
from matplotlib.axes import Axes

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.figures import percent
from bayeslin._design.designs import INTERCEPT
from bayeslin._results.groups import find_grouping
from bayeslin.plot._canvas import BLUE, GREY, SIZE, canvas, literal, note, require
from bayeslin.plot._coefficients import height_for
from bayeslin.plot._columns import Fit
from bayeslin.plot._forest import draw_forest, is_meta_analysis

_MOST_NAMED, _MOST_DRAWN = 30, 500


def group_effects(
    fit: Fit,
    grouping: str | None = None,
    term: str | None = None,
    *,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each level's effect, on its interval, from the lowest to the highest.

    A meta-analysis, which is `y ~ (1 | study)` with a known noise, gets its forest plot: each study
    as it was observed, the pooled effect, and the range for a new study's.

    Args:
        fit: A fit with group terms. Of more than 500 levels, those at evenly spaced ranks are
            drawn.
        grouping: As for `group_effects` of the fit.
        term: What varies, such as "Intercept" or "x". By default, the grouping's first.

    >>> rows = {"g": list("aaabbbcccddd"), "y": [4, 5, 6, 8, 9, 7, 1, 3, 2, 6, 7, 6]}
    >>> ax = bl.plot.group_effects(bl.fit("y ~ (1 | g)", rows))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['c', 'a', 'd', 'b']
    """
    require(fit, Fit, "a Posterior or an Estimate")
    effects = fit.group_effects(grouping, level)
    group = fit._model.priors.groups[find_grouping(fit._model, grouping)]
    terms = list(effects["term"].unique())
    if (term := term or terms[0]) not in terms:
        raise BayeslinError(f"{term!r} does not vary by {group.name}. {suggestion(term, terms)}")
    if is_meta_analysis(fit):
        return draw_forest(fit, level, ax)
    effects = effects[effects["term"] == term].sort_values("mean", kind="stable")
    size = len(effects)
    ranks = np.linspace(0, size - 1, min(size, _MOST_DRAWN)).round().astype(int)
    effects = effects.iloc[ranks]
    is_named = size <= _MOST_NAMED
    ax = canvas(ax, height_for(size) if is_named else SIZE[1])
    is_own = group.is_absorbed and term == INTERCEPT
    if not is_own:
        ax.axvline(0, color=GREY, linewidth=0.8)
    style = {"linewidth": 1.2} if is_named else {"linewidth": 0.6, "alpha": 0.35}
    ax.hlines(ranks + 1, effects["lower"], effects["upper"], color=BLUE, **style)
    ax.plot(effects["mean"], ranks + 1, "o", color=BLUE, markersize=4.5 if is_named else 1.5)
    if is_named:
        ax.set_yticks(ranks + 1, [literal(name, 24) for name in effects["level"]])
    ax.set_ylabel(literal(group.name) + ("" if is_named else ", by rank"))
    what = "Intercept" if term == INTERCEPT else f"Slope of {literal(term, 24)}"
    ax.set_xlabel(what if is_own else f"{what}, less the population's")
    shown = f"{len(ranks):,} of {size:,} levels; " if size > len(ranks) else ""
    note(ax, f"{shown}{percent(level)} intervals")
    return ax
