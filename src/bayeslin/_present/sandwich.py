"""When a sandwich's standard errors rest on too little."""

from typing import Any

import numpy as np

from bayeslin._base.errors import listing
from bayeslin._base.values import Array
from bayeslin._fit.naming import shown_names
from bayeslin._fit.recipe import Model

_FEW_DF = 4  # below this, intervals can be too narrow (Tipton 2015)


def sandwich_warnings(
    model: Model[Any], x: Array | None = None, one: str = "this contrast"
) -> list[str]:
    """Of the coefficients, or of the contrasts x·θ. `one` is what a single contrast is called."""
    if (sandwich := model.solved.sandwich) is None:
        return []
    names = np.array(shown_names(model.stats._design))
    doubts = sandwich.doubts(x)
    unit = "cluster" if getattr(model.recipe.noise.sandwich, "cluster", None) is not None else "row"
    messages = []

    def named(which: Array) -> str:
        if x is None:
            return listing(names[which].tolist())
        return one if len(x) == 1 else f"{which.sum()} of these contrasts"

    if doubts.is_cancelled.any():
        messages.append(
            f"The two clusterings give no positive variance for {named(doubts.is_cancelled)}, so "
            "the interval is NaN. That happens with few clusters: cluster one way."
        )
    if doubts.is_alone.any():
        message = (
            f"Much of what is known of {named(doubts.is_alone)} comes from a single {unit}, whose "
            "own noise the sandwich cannot measure. So the standard error and the interval are NaN."
        )
        if unit == "cluster":
            message += (
                " Pool the clusters with (1 | g), or absorb levels that are only controls: "
                "y ~ x | g."
            )
        messages.append(message)
    if (is_few := doubts.df < _FEW_DF - 1e-6).any():
        messages.append(
            f"There are under {_FEW_DF} degrees of freedom for {named(is_few)} (as few as "
            f"{np.floor(10 * doubts.df[is_few].min() + 1e-6) / 10:g}): a few {unit}s carry most of "
            "the evidence, so such an interval is wide and rough."
        )
    if (is_narrow := doubts.is_too_narrow & ~is_few).any():
        messages.append(
            f"HC1 counts every {unit} alike, but a few carry most of the evidence for "
            f"{named(is_narrow)}, so its interval is too narrow. Leave kind out, to get HC2."
        )
    return messages
