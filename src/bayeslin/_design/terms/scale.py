"""`center(x)` and `scale(x)`."""

from dataclasses import dataclass
from typing import Any, cast

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, whole
from bayeslin._design.terms.summaries import GaussRule
from bayeslin._design.transform import Transform


@dataclass(frozen=True)
class Center(Transform, spelt="center"):
    def summarise(self, x: Array, counts: Array) -> GaussRule:
        return GaussRule.of(x, counts, 1)

    def state(self, summary: GaussRule) -> Any:
        return {"origin": summary.origin, "offset": summary.recurrence()[0][0], "sd": 1.0}

    def apply(self, x: Array, state: Any) -> Array:
        return cast(Array, (x - state["origin"] - state["offset"]) / state["sd"])


@dataclass(frozen=True)
class Scale(Center, spelt="scale"):
    ddof: int = 1

    def __post_init__(self) -> None:
        whole(self.ddof, "ddof", 0, 1)

    def summarise(self, x: Array, counts: Array) -> GaussRule:
        return GaussRule.of(x, counts, 2)

    def state(self, summary: GaussRule) -> Any:
        n = float(summary.weights.sum())
        spread = summary.recurrence()[1]
        if not spread or n <= self.ddof:
            raise BayeslinError("the column does not vary, so it cannot be scaled.")
        return super().state(summary) | {"sd": spread[0] * (n / (n - self.ddof)) ** 0.5}
