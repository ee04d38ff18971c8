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
    names, (df, is_alone) = np.array(shown_names(model.stats._design)), sandwich.doubts(x)
    unit, messages = "row" if sandwich.sizes[0] == model.stats.n else "cluster", []

    def named(which: Array) -> str:
        if x is None:
            return listing(names[which].tolist())
        return one if len(x) == 1 else f"{which.sum()} of these contrasts"

    is_lost = is_alone & np.isnan(df) & (len(sandwich.sizes) > 1)
    if is_lost.any():
        messages.append(
            f"The two clusterings give no positive variance for {named(is_lost)}, so the interval "
            "is NaN. That happens with few clusters: cluster one way."
        )
    if (is_single := is_alone & ~is_lost).any():
        remedy = (
            " Pool the clusters with (1 | g), or absorb levels that are only controls: y ~ x | g."
        )
        messages.append(
            f"Much of what is known of {named(is_single)} comes from a single {unit}, whose own "
            "noise the sandwich cannot measure. Such an interval is too narrow, or is NaN."
            + remedy
            * (unit == "cluster")
        )
    if (is_few := (df < _FEW_DF - 1e-6) & ~is_alone).any():
        messages.append(
            f"There are under {_FEW_DF} degrees of freedom for {named(is_few)} (as few as "
            f"{np.floor(10 * df[is_few].min() + 1e-6) / 10:g}): a few {unit}s carry most of the "
            "evidence, so such an interval is rough, and may be too narrow."
        )
    return messages
