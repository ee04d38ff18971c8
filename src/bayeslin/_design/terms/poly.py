"""`poly(x, degree)`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, whole
from bayeslin._design.terms.summaries import GaussRule
from bayeslin._design.transform import Transform


@dataclass(frozen=True)
class Poly(Transform, spelt="poly"):
    """Polynomials that are orthonormal over the rows, as in R; or, if `raw`, plain powers."""

    degree: int = 1
    raw: bool = False

    def __post_init__(self) -> None:
        whole(self.degree, "The degree", 1, limits.DEGREE)

    @property
    def fields(self) -> range:
        return range(1, self.degree + 1)

    @property
    def learns(self) -> bool:
        return not self.raw

    def summarise(self, x: Array, counts: Array) -> GaussRule:
        return GaussRule.of(x, counts, self.degree + 1)

    def state(self, summary: GaussRule) -> Any:
        a, b = summary.recurrence()
        if len(b) < self.degree:
            raise BayeslinError(f"the column has only {len(a)} distinct values. Lower the degree.")
        return {"origin": summary.origin, "n": float(summary.weights.sum()), "a": a, "b": b}

    def apply(self, x: Array, state: Any) -> Array:
        if self.raw:
            return np.column_stack([x**power for power in self.fields])
        x = x - state["origin"]
        a = state["a"]
        b = state["b"]
        p = [np.zeros_like(x), np.full_like(x, state["n"] ** -0.5)]
        for k in range(self.degree):
            p.append(((x - a[k]) * p[-1] - b[k - 1] * p[-2]) / b[k])
        return np.column_stack(p[2:])
