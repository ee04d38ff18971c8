"""The report's figures, as PNG data. They bypass pyplot, so they leave no window or state."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from bayeslin import plot
from bayeslin._analysis.loo import LeaveOneOut
from bayeslin._design.terms.smooth import Smooth
from bayeslin._design.terms.surface import Surface
from bayeslin._present.smooths import curve_freedoms
from bayeslin._report.units import LEVEL, Units
from bayeslin._results.estimate import Estimate
from bayeslin.plot._coefficients import height_for
from bayeslin.plot._columns import Fit, strongest_columns, strongest_slopes
from bayeslin.plot._curves import draw_curve, held_text
from bayeslin.plot._maps import maps_size
from bayeslin.plot._sample import Sample
from bayeslin.plot._section import Section, cut_section

_HALF_WIDTH, FULL_WIDTH = (4.6, 3.6), 6.4  # inches
MOST_EFFECTS = 20
_MOST_CURVES, _MOST_TRIED, _MOST_LEVELS, _MOST_HELD_NAMED = 4, 12, 16, 6


@dataclass(frozen=True)
class Curve:
    along: str
    held: str
    image: str


@dataclass(frozen=True)
class SmoothFigure:
    name: str
    freedom: str  # the effective degrees of freedom of each level
    image: str
    is_surface: bool


def image(
    draw: Callable[..., Axes],
    size: tuple[float, float] = _HALF_WIDTH,
    retell: Callable[[Axes], object] | None = None,
) -> str:
    """`retell` puts the axes that were drawn into the reader's units."""
    figure = Figure(figsize=size, layout="constrained")
    stream = io.BytesIO()
    drawn = draw(ax=figure.add_subplot())
    if retell:
        retell(drawn)
    for ax in figure.axes:
        for axis in ax.xaxis, ax.yaxis:
            if isinstance(ticks := axis.get_major_formatter(), ScalarFormatter):
                ticks.set_scientific(False)
                ticks.set_useOffset(False)
    figure.savefig(stream, format="png", dpi=180, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()


def effects(fit: Fit) -> str | None:
    names = [fit._stats._design.names[i] for i in strongest_slopes(fit)[:MOST_EFFECTS]]
    draw = partial(plot.coefficients, fit, names, level=LEVEL, scaled=True)
    size = (FULL_WIDTH, height_for(len(names)) - 0.4)
    units = Units.of(fit)
    return image(draw, size, lambda ax: units.retell(ax.xaxis, True)) if names else None


def curves(fit: Fit, sample: Sample, first: Sequence[str] = ()) -> list[Curve]:
    result = []
    names = list(dict.fromkeys([*first, *strongest_columns(fit), *sample.columns]))[:_MOST_TRIED]
    sections = (cut_section(fit, sample, name) for name in names)
    for section in islice(filter(_is_worth_drawing, sections), _MOST_CURVES):
        is_few = len(section.held) <= _MOST_HELD_NAMED
        held = held_text(section) if is_few else "typical values of the other columns"
        result.append(Curve(section.along, held, image(partial(_bare_curve, section))))
    return result


def _is_worth_drawing(section: Section) -> bool:
    is_crowded = section.is_categorical and len(section.span()) > _MOST_LEVELS
    return not is_crowded and section.is_predictable()


def _bare_curve(section: Section, ax: Axes) -> Axes:
    """The caption says what the small print would, and has room for all of it."""
    draw_curve(section, LEVEL, ax).set_title("", loc="right")
    if section.sample is not None and (reach := np.ptp(y := section.points()[1])):
        # Far from most rows, a band may grow until nothing else can be seen.
        ax.set_ylim(*np.clip(ax.get_ylim(), y.min() - reach, y.max() + reach))
    Units.of(section.fit).retell(ax.yaxis, False)
    return ax


def smooths(fit: Fit) -> list[SmoothFigure]:
    if isinstance(fit, Estimate):
        return []
    curves = fit._stats._design.curves
    freedoms = curve_freedoms(fit._model).values()
    found: dict[Smooth, list[str]] = {}
    for curve, edf in zip(curves, freedoms, strict=True):
        level = curve.level
        found.setdefault(curve.smooth, []).append(f"{edf:.1f}" + (f" for {level}" if level else ""))
    figures = []
    for smooth, edfs in found.items():
        is_surface = isinstance(smooth, Surface)
        size = maps_size(len(edfs)) if is_surface else _HALF_WIDTH
        draw = partial(plot.term, fit, smooth.name, level=LEVEL)
        drawn = image(draw, size, partial(_retell_changes, Units.of(fit)))
        figures.append(SmoothFigure(smooth.name, ", ".join(edfs), drawn, is_surface))
    return figures


def _retell_changes(units: Units, ax: Axes) -> None:
    """A curve has them on its vertical axis, and maps on their bars of colour."""
    axes = ax.figure.axes
    for each in (
        axes if len(axes) == 1 else [bar for bar in axes if bar.get_label() == "<colorbar>"]
    ):
        units.retell(each.yaxis, True)


def cross_validation(fit: Fit) -> str | None:
    if not isinstance(fit, Estimate) or fit.cv is None:
        return None
    return image(partial(plot.cross_validation, fit), (FULL_WIDTH, 3.4))


def diagnostics(loo: LeaveOneOut, units: Units) -> dict[str, str]:
    def retell(ax: Axes) -> None:
        units.retell(ax.xaxis, False)
        units.retell(ax.yaxis, True, "Observed, against predicted")

    return {
        "calibration": image(partial(plot.calibration, loo)),
        "residuals": image(partial(plot.residuals, loo), retell=retell),
    }
