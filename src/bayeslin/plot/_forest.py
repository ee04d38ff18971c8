"""The forest plot of a meta-analysis: the studies, their pooled effect, and a new study's."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from bayeslin._base.figures import percent
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, tails
from bayeslin._data.group_labels import label_texts
from bayeslin._engines.query import GroupRows, Query
from bayeslin._fit.unexplained import noise_sd_of
from bayeslin._results.distribution import Distribution
from bayeslin._results.targets import Targets
from bayeslin.plot._canvas import BLUE, GREY, INK, RED, canvas, legend, literal, note, sized_by
from bayeslin.plot._coefficients import height_for
from bayeslin.plot._columns import Fit, response_name

MOST_STUDIES = 80


def is_meta_analysis(fit: Fit) -> bool:
    """A known noise, and nothing in the model but a pooled level for each study."""
    model, groups = fit._model, fit._stats._groups
    is_plain = model.recipe.noise.is_known and not model.recipe.noise.is_modelled
    if not (is_plain and groups and fit.names == ["Intercept"] and len(groups.labels) == 1):
        return False
    return groups.moments.levels[0].q == 1 and len(groups.labels[0]) <= MOST_STUDIES


def draw_forest(fit: Fit, level: float, ax: Axes | None) -> Axes:
    groups = fit._stats._groups
    assert groups is not None
    studies = groups.moments.levels[0]
    observed = studies.origin[-1] + studies.triangles[:, 0, -1] / studies.triangles[:, 0, 0]
    errors = noise_sd_of(fit._model) / np.sqrt(studies.weights)
    reach = errors * ndtri(tails(level)[1])
    order = np.argsort(observed)
    m = len(observed)
    shares = 1 / (errors**2 + fit.group_table().iloc[0, 0] ** 2)  # in the pooled effect
    rows = np.arange(m)
    centre, _, lower, upper = fit._figures(level)[0]

    ax = canvas(ax, height_for(m + 3) + 0.3)
    ax.axvline(centre, color=GREY, linewidth=0.8, linestyle="--")
    ax.hlines(rows, (observed - reach)[order], (observed + reach)[order], color=INK, linewidth=1)
    sizes = sized_by(shares, 40)[order]
    label = "observed, sized by weight"
    ax.scatter(observed[order], rows, s=sizes, c=INK, marker="s", label=label, zorder=3)
    shrunk = _means(fit, order).mean
    ax.plot(shrunk, rows + 0.3, "^", color=BLUE, markersize=4, label="pooled with the others")
    corners = [lower, centre, upper, centre], m + 0.5 + np.array([0, 0.35, 0, -0.35])
    ax.fill(*corners, color=BLUE, gid="pooled")
    ax.hlines(
        m + 1.5, *_means(fit, np.full(1, -1)).interval(level)[0], RED, lw=2.5, gid="predicted"
    )
    if ax.get_xlim()[0] < 0 < ax.get_xlim()[1]:
        ax.axvline(0, color=GREY, linewidth=0.8)

    names = [literal(name, 30) for name in label_texts(groups.labels[0].take(order))]
    ax.set_yticks([*rows, m + 0.5, m + 1.5], [*names, "Pooled", "A new study"])
    ax.set_ylim(m + 2.2, -0.8)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel(literal(response_name(fit)))
    legend(ax, loc="lower left", bbox_to_anchor=(0, 1), ncols=1, borderaxespad=0)
    note(ax, f"{percent(level)} intervals")
    return ax


def _means(fit: Fit, levels: Array) -> Distribution:
    """The true effect in each of these studies, where −1 is a new one."""
    solved = fit._model.solved
    m = len(levels)
    groups = GroupRows(levels[:, None], np.ones((m, 1, 1)), np.full((m, 1), "", object))
    targets = Targets(m, Query(np.ones((m, 1)), groups=groups), solved.coordinates.centre[-1])
    assert solved.joint is not None
    return Distribution(solved.joint, Parts.of([targets]))
