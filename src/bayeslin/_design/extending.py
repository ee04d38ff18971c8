"""Curves reach further when more rows do. Their old columns stay, so old statistics still hold."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._design.terms.smooth import extent


def reaching_all(rows: Rows) -> Rows:
    """In a design whose curves have ramps as far as these rows go."""
    design = rows.design
    if not isinstance(design, FormulaDesign) or not design.open_curves:
        return rows
    lacking = rows.blocks.map(partial(_lacking, design)).reduce(_most)
    ramps = {text: design.states[text]["ramps"] + more for text, more in lacking.items()}
    extended = _with_ramps(design, ramps)
    return rows if extended is design else rows.in_design(extended)


def with_ramps_of(design: Design, other: Design) -> Design:
    """With at least the ramps of another design's curves. It is itself if it has them already."""
    if not (isinstance(design, FormulaDesign) and isinstance(other, FormulaDesign)):
        return design
    smooths = {smooth.text for smooth in design.open_smooths} & other.states.keys()
    ramps = {
        text: np.maximum(design.states[text]["ramps"], other.states[text]["ramps"])
        for text in smooths
    }
    return _with_ramps(design, ramps)


def _lacking(design: FormulaDesign, block: Block) -> dict[str, Array]:
    batch = block.usable_batch()
    assert batch is not None
    return design.beyond_knots(batch)


def _most(a: dict[str, Array], b: dict[str, Array]) -> dict[str, Array]:
    return {text: np.maximum(a[text], b[text]) for text in a}


def _with_ramps(design: FormulaDesign, ramps: Mapping[str, Array]) -> FormulaDesign:
    changed = {}
    for text, counts in ramps.items():
        state = design.states[text]
        if (counts == state["ramps"]).all():
            continue
        if len(state["pieces"]) + counts.sum() > limits.SPLINE_COLUMNS:
            low, high = extent(state)
            raise BayeslinError(
                f"The new rows lie so far beyond the knots of {text}, which run from {low:.6g} to "
                f"{high:.6g}, that it would need over {limits.SPLINE_COLUMNS} columns. Check their "
                "units, or fit again on all the rows."
            )
        changed[text] = state | {"ramps": counts.astype(int).tolist()}
    return replace(design, states=design.states | changed) if changed else design
