"""Ridge with a learnt strength."""

from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._priors.base import LearntPrior


class Shrink(LearntPrior):
    """Pull the slopes towards zero, by an amount that is learnt from the data.

    With its d columns scaled to unit sd, wⱼ ~ N(0, σ²τ²/d) and τ ~ half-Cauchy(0, 1).

    Args:
        standardize: If false, every slope has the one prior N(0, σ²τ²/Σₖsₖ²), where sₖ is column
            k's sd. That suits columns that share a unit, such as basis functions.
    """

    standardize: bool = True

    _family = "shrink"

    def __post_init__(self) -> None:
        if np.ndim(self.standardize) or self.standardize not in (True, False):
            raise BayeslinError(
                f"Shrink's standardize must be True or False, not {self.standardize!r}. It learns "
                "its own strength; to state one, use Normal(0, sd)."
            )
        object.__setattr__(self, "standardize", bool(self.standardize))

    def _scales(self, columns: Array, own: Array, lent: Array) -> Array:
        if self.standardize:
            return lent
        sizes = own[columns] if own[columns].any() else lent[columns]
        return np.full(len(own), np.sqrt(sizes @ sizes / (np.count_nonzero(sizes) or 1)))

    @property
    def _version(self) -> int:
        return 1 if self.standardize else 2

    def _to_json(self) -> dict[str, Any]:
        return {"kind": "Shrink"} if self.standardize else super()._to_json()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'' if self.standardize else 'standardize=False'})"
