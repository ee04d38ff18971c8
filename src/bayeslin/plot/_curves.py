"""The response along one column: the fitted curve and its bands, or draws of the curve."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import date2num
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.figures import digits_for, percent
from bayeslin._base.values import Array, Seed, tails, whole
from bayeslin._data.batch import Kind
from bayeslin._results.posterior import Posterior
from bayeslin.plot._canvas import (
    BLUE,
    INK,
    PALETTE,
    canvas,
    date_ticks,
    dots,
    legend,
    literal,
    note,
    require,
    sized_by,
)
from bayeslin.plot._columns import Fit, response_name
from bayeslin.plot._section import Basis, Section, as_given, cut_section, read_sample

_BANDS = (True, 0.13, "new rows"), (False, 0.35, "the average")  # with noise?, opacity, of what


def curve(
    fit: Fit,
    data: Any = None,
    y: Any = None,
    *,
    along: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    grid: Any = None,
    basis: Basis | None = None,
    level: float = 0.95,
    counts: Any = None,
    weights: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The expected response along one column, in a credible band and a wider one for new rows.

    The other columns are held still, and each dot is moved to those values with its own residual.
    An `Estimate` has no bands. Group effects are taken out of the dots, and left out of the bands.
    The axis says when the dots have been moved. They are sized by their weights and counts.

    Args:
        data, y, counts, weights: Rows, as for `update`. At most 2,000 are drawn, chosen at random.
            The band for new rows is at their median weight.
        along: The column on the horizontal axis, if there is a choice. It may be a category.
        by: A column with a few values, each of which gets a curve.
        at: Where to hold other columns. By default, at the median or the commonest label.
        grid: The values of `along` to draw at. By default, the range of the rows.
        basis: For a model fitted to `basis(x), y`. `data` and `grid` then hold x itself.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2, 3, 10, 15, 27, 35, 50, 63]}
    >>> ax = bl.plot.curve(bl.fit("y ~ poly(x, 2)", rows), rows)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['95% for the average', '95% for new rows']
    """
    require(fit, Fit, "a Posterior or an Estimate")
    tails(level)
    sample = read_sample(fit, data, y, basis, counts, weights)
    return draw_curve(cut_section(fit, sample, along, by, at, grid, basis), level, ax)


def draw_curve(section: Section, level: float, ax: Axes | None) -> Axes:
    fit, by = section.fit, section.by
    groups = [None] if by is None else section.levels(by)
    if len(groups) > len(PALETTE):
        raise BayeslinError(
            f"{by!r} has {len(groups):,} values, and by= can tell {len(PALETTE)} apart. "
            "Choose one with at=, or draw along it."
        )
    spans = [section.span(group) for group in groups]
    ax = canvas(ax)
    handles = []
    for i, (group, x, colour) in enumerate(zip(groups, spans, PALETTE, strict=False)):
        rows = section.rows(x, group)
        width = 0.6 / len(groups)
        shift = (i - (len(groups) - 1) / 2) * width  # groups stand side by side in a category
        place = _place(section, x, shift)
        if section.is_categorical:  # a short level stretch for each, with gaps between
            place = (place[:, None] + 0.45 * width * np.array([-1, 1, np.nan])).ravel()
        repeats = len(place) // len(x)
        if isinstance(fit, Posterior):
            for include_noise, alpha, what in _BANDS:
                ends = fit.predictive(rows, include_noise, section.weight, groups="none").interval(
                    level
                )
                ends = ends.repeat(repeats, axis=0)
                ax.fill_between(place, *ends.T, color=colour, alpha=alpha, linewidth=0, gid=what)
        name = "fit" if by is None else value_text(group, section.kinds[by])
        mean = fit.predict(rows, groups="none").repeat(repeats)
        handles += ax.plot(place, mean, color=colour, linewidth=1.8, label=literal(name))
        _scatter(ax, section, group, INK if by is None else colour, shift, width)
    if isinstance(fit, Posterior):
        shade = BLUE if by is None else INK
        if by is None:  # a lone curve needs no entry
            handles = []
        handles += [
            Patch(color=shade, alpha=alpha, linewidth=0, label=f"{percent(level)} for {what}")
            for _, alpha, what in _BANDS[::-1]
        ]
    if section.is_categorical:  # room for the legend, which has no empty corner to go to
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + (high - low) * 0.09 * math.ceil(len(handles) / 2))
        legend(ax, handles, loc="upper center", ncols=2)
    else:
        legend(ax, handles)
    return _labelled(ax, section)


def curve_draws(
    fit: Posterior,
    data: Any = None,
    y: Any = None,
    *,
    along: str | None = None,
    at: Mapping[str, Any] | None = None,
    grid: Any = None,
    basis: Basis | None = None,
    size: int = 30,
    seed: Seed = 0,
    counts: Any = None,
    weights: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """`size` curves drawn from the posterior. The other arguments are those of `curve`.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> ax = bl.plot.curve_draws(bl.fit("y ~ x", rows), rows, size=10)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('x', 'y')
    """
    require(fit, Posterior, "a Posterior, from fit()")
    sample = read_sample(fit, data, y, basis, counts, weights)
    section = cut_section(fit, sample, along, None, at, grid, basis)
    x = section.span()
    expected = fit.predictive(section.rows(x), include_noise=False, groups="none")
    draws = expected.sample(whole(size, "size", 1), seed)
    place = _place(section, x)
    ax = canvas(ax)
    lines = [np.column_stack([place, draw]) for draw in draws]
    alpha = min(0.8, max(0.03, 2 / np.sqrt(size)))
    ax.add_collection(LineCollection(lines, color=BLUE, alpha=alpha, linewidth=0.9))
    ax.autoscale_view()
    _scatter(ax, section, None, INK, 0, 0.3)
    legend(ax, [Line2D([], [], color=BLUE, linewidth=0.9, label=counted(size, "plausible fit"))])
    return _labelled(ax, section)


def _place(section: Section, x: Array, shift: float = 0) -> Array:
    """Values of `along` → positions on the axis. NaN for a category that is not shown."""
    if section.is_categorical:
        position = {value: i + shift for i, value in enumerate(section.span())}
        return np.array([position.get(value, np.nan) for value in x], float)
    if section.kinds[section.along] == "date":
        return np.asarray(date2num(as_given(x, "date")))
    return x


def _scatter(
    ax: Axes, section: Section, group: Any, colour: str, shift: float, width: float
) -> None:
    if section.sample is not None:
        x, y = section.points(group)
        place = _place(section, x, shift)
        if section.is_categorical:
            place += np.random.default_rng(0).uniform(-0.3, 0.3, len(x)) * width
        style: dict[str, Any] = dots(len(section.sample.y))
        style["s"] = sized_by(section.sample.shares, style["s"])[section.members(group)]
        ax.scatter(place, y, color=colour, zorder=3 if style["alpha"] > 0.8 else 0.9, **style)


def _labelled(ax: Axes, section: Section) -> Axes:
    kind = section.kinds[section.along]
    if section.is_categorical:
        labels = [literal(value_text(value, kind), 20) for value in section.span()]
        tilt = {"rotation": 45, "ha": "right"} if sum(map(len, labels)) > 40 else {}
        every = math.ceil(len(labels) / 16)
        ax.set_xticks(range(0, len(labels), every), labels[::every], **tilt)
        ax.set_xlim(-0.5, len(labels) - 0.5)
    elif kind == "date":
        date_ticks(ax, np.zeros(0, "datetime64[ms]"))
    ax.set_xlabel(literal(section.along))
    ax.set_ylabel(literal(response_name(section.fit), 36) + section.adjustment)
    remarks = ["in an average group"] if section.fit._model.priors.groups else []
    if section.held:
        held = held_text(section)
        typical = f"{counted(len(section.held), 'other column')} held still"
        remarks.append(literal(f"at {held}", 64) if len(held) <= 48 else typical)
    if section.sample is not None and section.sample.n_read > len(section.sample.y):
        remarks.append(f"{len(section.sample.y):,} of {section.sample.n_read:,} rows")
    note(ax, ("\n" if sum(map(len, remarks)) > 50 else "; ").join(remarks))
    return ax


def held_text(section: Section) -> str:
    pairs = section.held.items()
    return ", ".join(f"{name} = {value_text(value, section.kinds[name])}" for name, value in pairs)


def value_text(value: Any, kind: Kind) -> str:
    if kind == "date":
        return str(np.datetime_as_string(as_given(value, kind), unit="auto"))
    return f"{value:.{digits_for(value)}g}" if kind == "number" else str(as_given(value, kind))
