"""One smooth by itself."""

import itertools
from operator import attrgetter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from bayeslin._base.errors import BayeslinError, listing
from bayeslin._base.figures import percent
from bayeslin._base.parts import Parts
from bayeslin._base.values import tails
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.expressions import Column
from bayeslin._design.terms.smooth import Curve, extent
from bayeslin._engines.query import Query
from bayeslin._results.distribution import Distribution
from bayeslin._results.posterior import Posterior
from bayeslin._results.targets import Targets
from bayeslin.plot._canvas import GREY, PALETTE, canvas, legend, literal, note, require
from bayeslin.plot._columns import response_name
from bayeslin.plot._section import as_given


def term(
    fit: Posterior, name: str | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """A smooth's curve in its credible band, over the range that was fitted. It averages to zero.

    Args:
        name: Such as "s(x)". Its options may be left out, and so may the name if there is only one.
            With `by`, each level gets a curve; one level is named as in the table.

    >>> import numpy as np
    >>> x = np.linspace(0, 6, 60)
    >>> rows = {"x": x, "y": np.sin(x) + np.random.default_rng(0).normal(0, 0.2, 60)}
    >>> ax = bl.plot.term(bl.fit("y ~ s(x)", rows), "s(x)")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('x', 'Change in y')
    """
    require(fit, Posterior, "a Posterior, from fit()")
    tails(level)
    design, curves = fit._stats._design, _find(fit, name)
    assert isinstance(design, FormulaDesign)
    smooth, state = curves[0].smooth, design.states[curves[0].smooth.text]
    x = np.linspace(*extent(state), max(200, 4 * len(curves[0].columns)))
    argument, values = smooth.node.argument, smooth.spline.apply(x, state)
    is_date = isinstance(argument, Column) and design.kinds[argument.name] == "date"
    place = as_given(x, "date") if is_date and not smooth.spline.period else x
    ax = canvas(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    for curve, colour in zip(curves, itertools.cycle(PALETTE), strict=False):
        rows = np.zeros((len(x), len(fit.coef)))
        rows[:, curve.columns] = values[:, int(curve.is_reduced) :]
        law = Distribution(fit._joint, Parts.of([Targets(len(x), Query(rows))]))
        ax.fill_between(
            place, *law.interval(level).T, color=colour, alpha=0.3 / len(curves) ** 0.5, linewidth=0
        )
        ax.plot(
            place,
            law.mean,
            color=colour,
            linewidth=1.8,
            label=literal(curve.level),
        )
    if 1 < len(curves) <= len(PALETTE):
        legend(ax)
    if place is not x:
        ax.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=8))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    ax.set_xlabel(literal(smooth.variable))
    ax.set_ylabel(f"Change in {literal(response_name(fit), 28)}")
    note(ax, f"{literal(smooth.name)}, with its {percent(level)} band")
    return ax


def _find(fit: Posterior, name: str | None) -> list[Curve]:
    curves = list(fit._stats._design.curves)
    if not curves:
        raise BayeslinError("This fit has no smooth. For any other term, use plot.curve.")
    wanted = str(name).replace(" ", "")
    for spelling in (
        attrgetter("name"),
        attrgetter("smooth.name"),
        lambda c: f"s({c.smooth.variable})",
    ):
        found = [c for c in curves if name is None or spelling(c).replace(" ", "") == wanted]
        if len({curve.smooth.text for curve in found}) == 1:
            return found
    raise BayeslinError(
        f"Name one of the smooths {listing(dict.fromkeys(c.smooth.name for c in curves))}."
    )
