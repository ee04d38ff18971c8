"""`rbf(x, k, width)`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, positive, whole
from bayeslin._design.terms.summaries import Histogram
from bayeslin._design.transform import Transform


@dataclass(frozen=True)
class Bumps(Transform, spelt="rbf"):
    """exp(−(x − centre)² / 2 width²) at k evenly spaced centres, by default one width apart."""

    k: int = 0
    width: float | None = None

    def __post_init__(self) -> None:
        if self.k == 0:
            raise BayeslinError("give the number of bumps, as in rbf(x, 9).")
        whole(self.k, "k", 2, limits.SPLINE_COLUMNS)
        if self.width is not None:
            positive(self.width, "The width")

    @property
    def fields(self) -> range:
        return range(1, self.k + 1)

    def summarise(self, x: Array, counts: Array) -> Histogram:
        return Histogram.of(x, counts)

    def state(self, summary: Histogram) -> Any:
        if summary.low == summary.high:
            raise BayeslinError("the column does not vary, so there is no curve to fit.")
        return {"ends": [float(summary.low), float(summary.high)]}

    def apply(self, x: Array, state: Any) -> Array:
        low, high = state["ends"]
        centres, step = np.linspace(low, high, self.k, retstep=True)
        return np.asarray(np.exp(-(((x[:, None] - centres) / (self.width or step)) ** 2) / 2))
