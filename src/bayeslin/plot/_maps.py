"""A surface as a map, beside a map of its sd."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator
from scipy.spatial import KDTree

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.terms.penalised_spline import extent
from bayeslin._design.terms.smooth import Curve
from bayeslin._design.terms.surface import CELLS, Surface
from bayeslin._results.posterior import Posterior
from bayeslin.plot._canvas import canvas, literal, note
from bayeslin.plot._columns import response_name
from bayeslin.plot._smooths import labelled, law_at

_MOST_LEVELS = 6
_WIDTH, _ROW_HEIGHT = 9.0, 3.6  # inches
_PLACES = 100  # along each side
# A place is blank if no row is within 1.5 times the usual distance from a row to its fourth
# neighbour, or else within a tenth of the range. The map of scattered rows is then in one piece.
_NEIGHBOUR, _MARGIN, _TOO_FAR = 4, 1.5, 0.1
_BANDS = 12  # of colour
# The edges of a map may be far out. Colours stop short of this share of it, to show the rest.
_OFF_THE_SCALE = 0.02


def maps_size(n_levels: int) -> tuple[float, float]:
    return _WIDTH, _ROW_HEIGHT * min(n_levels, _MOST_LEVELS)


def draw_maps(fit: Posterior, design: FormulaDesign, curves: list[Curve], ax: Axes | None) -> Axes:
    """A row of two maps for each level, on the same scales of colour."""
    surface = curves[0].smooth
    shown = curves[:_MOST_LEVELS]
    assert isinstance(surface, Surface)
    axes = _grid_of_axes(ax, len(shown))
    ticks = [np.linspace(*extent(design.states[side.text]), _PLACES) for side in surface.sides]
    places = np.array(np.meshgrid(*ticks))
    is_near = _is_near_rows(surface, design, places)
    means, sds = np.full((2, len(shown), _PLACES, _PLACES), np.nan)
    for curve, mean, sd in zip(shown, means, sds, strict=True):
        law = law_at(fit, curve, list(places[:, is_near]))
        mean[is_near] = law.mean
        sd[is_near] = law.sd

    def draw(column: Array, maps: Array, bands: Array, colours: str, label: str) -> None:
        for axis, values in zip(column, maps, strict=True):
            x = labelled(axis.xaxis, design, surface.sides[0], ticks[0])
            y = labelled(axis.yaxis, design, surface.sides[1], ticks[1])
            filled: ScalarMappable = axis.contourf(
                x, y, values, bands, cmap=colours, extend="both" if bands[0] < 0 else "max"
            )
            bar = axis.figure.colorbar(filled, ax=axis, label=label)
            bar.ax.tick_params(labelsize="small")
            bar.outline.set_visible(False)

    reach = _colour_limit(np.abs(means))
    either_way = MaxNLocator(_BANDS, symmetric=True).tick_values(-reach, reach)
    from_zero = MaxNLocator(_BANDS).tick_values(0, _colour_limit(sds))
    change = f"Change in {literal(response_name(fit), 28)}"
    draw(axes[:, 0], means, np.asarray(either_way), "RdBu_r", change)
    draw(axes[:, 1], sds, np.asarray(from_zero), "viridis", "Its sd")
    for curve, axis in zip(shown, axes[:, 0], strict=True):
        note(axis, literal(curve.name))
    more = f"; the first {len(shown)} of {len(curves)} levels" if len(curves) > len(shown) else ""
    note(axes[0, 1], f"blank far from the rows{more}")
    first: Axes = axes[0, 0]
    return first


def _colour_limit(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(np.quantile(known, 1 - _OFF_THE_SCALE) or 1.0) if len(known) else 1.0


def _is_near_rows(surface: Surface, design: FormulaDesign, places: Array) -> Array:
    """`places` is (2, ...), and the result is (...)."""
    in_cells = np.moveaxis(surface.in_cells(list(places), design.states), 0, -1)
    rows = KDTree(design.states[surface.text]["cells"])
    spacing = np.median(rows.query(rows.data, [1 + _NEIGHBOUR])[0])  # the nearest is itself
    return np.asarray(rows.query(in_cells)[0] <= min(_MARGIN * spacing, _TOO_FAR * CELLS))


def _grid_of_axes(ax: Axes | None, n_levels: int) -> Array:
    """(levels, 2), in the space that `ax` had. It becomes the first of them."""
    is_new = ax is None
    ax = canvas(ax)
    if is_new:
        ax.figure.set_size_inches(maps_size(n_levels))
    if (space := ax.get_subplotspec()) is None:
        raise BayeslinError(
            "A surface is drawn as two maps, which divide ax between them. Pass one from "
            "plt.subplots(), or leave ax out."
        )
    grid = space.subgridspec(n_levels, 2)
    ax.set_subplotspec(grid[0])
    others = [canvas(ax.figure.add_subplot(grid[i])) for i in range(1, 2 * n_levels)]
    return np.array([ax, *others], object).reshape(n_levels, 2)
