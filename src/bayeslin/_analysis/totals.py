"""Sums of leave-one-out scores, and the rows that have no score to add."""

from __future__ import annotations

import math
from dataclasses import dataclass

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.values import Array


@dataclass(frozen=True)
class Total:
    """The sum of a value over rows with counts, and the sum's standard error."""

    n: float = 0.0
    mean: float = 0.0
    squares: float = 0.0  # about the mean

    @staticmethod
    def of(values: Array, counts: Array) -> Total:
        if not (n := float(counts.sum())):
            return Total()
        mean = float(counts @ values) / n
        return Total(n, mean, float(counts @ (values - mean) ** 2))

    def __add__(self, other: Total) -> Total:
        n, gap = self.n + other.n, other.mean - self.mean
        share = other.n / n if n else 0
        return Total(
            n, self.mean + gap * share, self.squares + other.squares + gap * gap * self.n * share
        )

    @property
    def sum(self) -> float:
        return self.n * self.mean

    @property
    def stderr(self) -> float:
        return math.sqrt(self.squares * self.n / (self.n - 1)) if self.n > 1 else math.nan


def undefined_rows(n: int, is_serial: bool = False) -> list[str]:
    cause = (
        "with no past, or of leverage 1"
        if is_serial
        else "of leverage 1, which no other row can predict"
    )
    return [f"Left out of the scores: {counted(n, 'row')} {cause}."] if n else []


class NoRowPredictable(BayeslinError):
    """Every row has leverage 1."""


def check_some_defined(n_defined: float) -> None:
    if not n_defined:
        raise NoRowPredictable(
            "No row can be predicted from the others. Add rows, or use prior=Shrink()."
        )
