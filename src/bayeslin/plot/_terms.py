"""One smooth by itself."""

import itertools
from operator import attrgetter

import numpy as np
from matplotlib.axes import Axes

from bayeslin._base.errors import BayeslinError, listing
from bayeslin._base.figures import percent
from bayeslin._base.values import tails
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.terms.penalised_spline import extent
from bayeslin._design.terms.smooth import Curve
from bayeslin._design.terms.surface import Surface
from bayeslin._results.posterior import Posterior
from bayeslin.plot._canvas import GREY, PALETTE, canvas, legend, literal, note, require
from bayeslin.plot._columns import response_name
from bayeslin.plot._maps import draw_maps
from bayeslin.plot._smooths import labelled, law_at


def term(
    fit: Posterior, name: str | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """A smooth's curve in its credible band, over the range that was fitted. It averages to zero.

    A surface is a map, left blank far from the rows, beside a map of its sd. The two share the
    space of `ax`, and the first is returned.

    Args:
        name: Such as "s(x)". Its options may be left out, and so may the name if there is only one.
            With `by`, each level gets a curve or two maps; one level is named as in the table.

    >>> import numpy as np
    >>> x = np.linspace(0, 6, 60)
    >>> rows = {"x": x, "y": np.sin(x) + np.random.default_rng(0).normal(0, 0.2, 60)}
    >>> ax = bl.plot.term(bl.fit("y ~ s(x)", rows), "s(x)")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('x', 'Change in y')
    """
    require(fit, Posterior, "a Posterior, from fit()")
    tails(level)
    design = fit._stats._design
    curves = _find(fit, name)
    assert isinstance(design, FormulaDesign)
    if isinstance(curves[0].smooth, Surface):
        return draw_maps(fit, design, curves, ax)
    return _draw_curves(fit, design, curves, level, canvas(ax))


def _draw_curves(
    fit: Posterior, design: FormulaDesign, curves: list[Curve], level: float, ax: Axes
) -> Axes:
    smooth = curves[0].smooth
    (side,) = smooth.sides
    x = np.linspace(*extent(design.states[side.text]), max(200, 4 * len(curves[0].columns)))
    place = labelled(ax.xaxis, design, side, x)
    ax.axhline(0, color=GREY, linewidth=0.8)
    for curve, colour in zip(curves, itertools.cycle(PALETTE), strict=False):
        law = law_at(fit, curve, [x])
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
        lambda c: f"s({c.smooth.variables})",
    ):
        found = [c for c in curves if name is None or spelling(c).replace(" ", "") == wanted]
        if len({curve.smooth.text for curve in found}) == 1:
            return found
    raise BayeslinError(
        f"Name one of the smooths {listing(dict.fromkeys(c.smooth.name for c in curves))}."
    )
