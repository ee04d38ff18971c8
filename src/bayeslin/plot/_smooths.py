"""What the figures of curves and of surfaces share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from bayeslin._base.parts import Parts
from bayeslin._base.values import Array
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.expressions import Column
from bayeslin._design.terms.smooth import Curve, Side
from bayeslin._engines.query import Query
from bayeslin._results.distribution import Distribution
from bayeslin._results.posterior import Posterior
from bayeslin._results.targets import Targets
from bayeslin.plot._canvas import literal
from bayeslin.plot._section import as_given


def law_at(fit: Posterior, curve: Curve, values: Sequence[Array]) -> Distribution:
    """The posterior of one smooth by itself, at these values of its sides."""
    rows = np.zeros((len(values[0]), len(fit.coef)))
    rows[:, curve.columns] = curve.smooth.columns_at(values, curve.states, curve.is_reduced).T
    return Distribution(fit._joint, Parts.of([Targets(len(rows), Query(rows))]))


def labelled(axis: Axis, design: FormulaDesign, side: Side, x: Array) -> Array:
    """Give an axis to a side. The result is these values of it as they are drawn."""
    axis.set_label_text(literal(side.variable))
    is_date = isinstance(side.argument, Column) and design.kinds[side.argument.name] == "date"
    if not is_date or side.spline.period:
        return x
    dates = as_given(x, "date")
    axis.update_units(dates)
    axis.set_major_locator(locator := AutoDateLocator(maxticks=8))
    axis.set_major_formatter(ConciseDateFormatter(locator))
    return dates
