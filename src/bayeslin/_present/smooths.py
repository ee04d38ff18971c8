"""A fit's smooths, each as one line in place of its columns."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._design.designs import Design
from bayeslin._design.terms.smooth import Curve
from bayeslin._design.terms.surface import Surface
from bayeslin._engines.joint import JointPosterior
from bayeslin._fit.naming import shortened
from bayeslin._fit.recipe import Model
from bayeslin._present.display import Summary

_NEARLY_ALL = 0.9
_FEWEST_KNOTS = 3  # whoever states this k asks for a parabola


def curve_freedoms(model: Model[Any]) -> dict[str, float]:
    """Each curve's effective degrees of freedom. A straight line has 1."""
    curves, freedom = model.stats._design.curves, model.solved.freedom
    names = shortened(model.stats._design, (curve.name for curve in curves))
    return {name: float(freedom[c.columns].sum()) for name, c in zip(names, curves, strict=True)}


def outside_curves(design: Design) -> Array:
    """For each coefficient, whether it can be read by itself."""
    is_own = np.ones(len(design.names), bool)
    for curve in design.curves:
        is_own[curve.columns] = False
    return is_own


def with_curves(model: Model[Any], summary: Summary) -> Summary:
    if not (freedoms := curve_freedoms(model)):
        return summary
    blank = [""] * (len(summary.header) - 1)
    rows = [
        [*row, ""] for row in itertools.compress(summary.rows, outside_curves(model.stats._design))
    ]
    rows += [[name, *blank, f"{edf:.1f}"] for name, edf in freedoms.items()]
    last_rows = [[*row, ""] for row in summary.last_rows]
    return replace(summary, header=[*summary.header, "edf"], rows=rows, last_rows=last_rows)


def smooth_warnings(model: Model[JointPosterior]) -> list[str]:
    messages = []
    curves = model.stats._design.curves
    for curve, (name, edf) in zip(curves, curve_freedoms(model).items(), strict=True):
        if isinstance(curve.smooth, Surface):
            messages += _stiff_sides(model, curve, name)
            continue
        k = curve.smooth.sides[0].spline.k
        # With no stated k it has grown as needed, and with fewer columns it has every value.
        if k and len(curve.columns) == k - 1 >= _FEWEST_KNOTS and edf > _NEARLY_ALL * (k - 1):
            messages.append(
                f"{name} uses {edf:.1f} of its {k - 1} degrees of freedom, so the curve may be "
                f"stiffer than the truth, and its band too narrow. Try k={2 * k}."
            )
    if (
        curves
        and not model.solved.groups
        and not model.recipe.noise.is_modelled
        and model.solved.is_rough
    ):
        messages.append(
            "The smoothness could be integrated only roughly: the curves may be explained in two "
            "ways, or stand in for each other. Try fewer smooths, or a lower k."
        )
    return messages


def _stiff_sides(model: Model[Any], curve: Curve, name: str) -> list[str]:
    """A warning, if a surface uses nearly all the knots that were stated for one of its sides."""
    sides = curve.smooth.sides
    usages = curve.smooth.usage(curve.states, model.solved.freedom[curve.columns])
    stiff = [
        side
        for side, usage in zip(sides, usages, strict=True)
        if side.spline.k == side.size(curve.states) > _FEWEST_KNOTS and usage > _NEARLY_ALL
    ]
    if not stiff:
        return []
    return [
        f"{name} uses nearly all its knots along {' and '.join(s.variable for s in stiff)}, so the "
        "surface may be stiffer than the truth, and its band too narrow. Raise k, or leave it out."
    ]
