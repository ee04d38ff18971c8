"""Smooths reach further when more rows do. Their old columns stay, so old statistics still hold."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import or_
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._design.terms.penalised_spline import extent
from bayeslin._design.terms.smooth import Smooth
from bayeslin._design.terms.surface import Cells, Surface, listed


@dataclass(frozen=True)
class _Reach:
    ramps: dict[str, Array]  # by side: how many lie above its knots, and below
    cells: dict[str, Cells]  # by surface: where rows lie

    @staticmethod
    def of(smooths: list[Smooth], states: Mapping[str, Any]) -> _Reach:
        sides = [side.text for smooth in smooths for side in smooth.sides]
        surfaces = [smooth.text for smooth in smooths if isinstance(smooth, Surface)]
        return _Reach(
            {text: np.array(states[text]["ramps"]) for text in sides},
            {text: frozenset(map(tuple, states[text]["cells"])) for text in surfaces},
        )

    def __or__(self, other: _Reach) -> _Reach:
        return _Reach(
            {text: np.maximum(counts, other.ramps[text]) for text, counts in self.ramps.items()},
            {text: cells | other.cells[text] for text, cells in self.cells.items()},
        )


def reaching_all(rows: Rows) -> Rows:
    """In a design whose smooths have ramps as far as these rows go."""
    design = rows.design
    if not isinstance(design, FormulaDesign) or not design.open_curves:
        return rows
    reach = rows.blocks.map(partial(_reach_of_rows, design)).reduce(or_)
    extended = _extended(design, reach | _Reach.of(design.open_smooths, design.states))
    return rows if extended is design else rows.in_design(extended)


def with_ramps_of(design: Design, other: Design) -> Design:
    """Reaching at least as far as another design's smooths. It is itself if it does already."""
    if not (isinstance(design, FormulaDesign) and isinstance(other, FormulaDesign)):
        return design
    smooths = [smooth for smooth in design.open_smooths if smooth.text in other.states]
    return _extended(design, _Reach.of(smooths, design.states) | _Reach.of(smooths, other.states))


def _reach_of_rows(design: FormulaDesign, block: Block) -> _Reach:
    batch = block.usable_batch()
    states = design.states
    assert batch is not None
    lacking = design.beyond_knots(batch)
    surfaces = [smooth for smooth in design.open_smooths if isinstance(smooth, Surface)]
    return _Reach(
        {text: states[text]["ramps"] + more for text, more in lacking.items()},
        {s.text: s.cells_at(s.values(design.scope(batch)), states) for s in surfaces},
    )


def _extended(design: FormulaDesign, reach: _Reach) -> FormulaDesign:
    states = design.states
    changed = {}
    for smooth in design.open_smooths:
        _check_columns(smooth, states, reach.ramps)
    for text, counts in reach.ramps.items():
        if (counts != states[text]["ramps"]).any():
            changed[text] = states[text] | {"ramps": counts.astype(int).tolist()}
    for text, cells in reach.cells.items():
        if len(cells) > len(states[text]["cells"]):
            changed[text] = states[text] | {"cells": listed(cells)}
    return replace(design, states=states | changed) if changed else design


def _check_columns(smooth: Smooth, states: Mapping[str, Any], ramps: Mapping[str, Array]) -> None:
    n_ramps = {side: np.sum(ramps.get(side.text, 0)) for side in smooth.sides}
    width = math.prod(side.size(states) + count for side, count in n_ramps.items()) - 1
    most = limits.SURFACE_COLUMNS if isinstance(smooth, Surface) else limits.SPLINE_COLUMNS
    if width > most:
        farthest = max(n_ramps, key=n_ramps.__getitem__)
        low, high = extent(states[farthest.text])
        raise BayeslinError(
            f"The new rows lie so far beyond the knots of {farthest.text}, which run from "
            f"{low:.6g} to {high:.6g}, that it would need over {most:,} columns. Check their "
            "units, or fit again on all the rows."
        )
