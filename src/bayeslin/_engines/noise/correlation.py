"""Noise that carries on within a series: a hidden state that fades, plus each row's own part.

From one row to the next,

    state = (1 − fade)·state_before + N(0, σ²·added),    noise = state + N(0, σ²·own).

That is all that a correlation has to say. Whitening, forecasts and draws follow from it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.noise.clock import Clock
from bayeslin._engines.noise.part import Part


@dataclass(frozen=True)
class Correlation(Part, ABC):
    clock: Clock

    @abstractmethod
    def transition(self, steps: Array, points: Array) -> tuple[Array, Array]:
        """`fade` and `added`, each (steps, points). A series begins after `ENDLESS` steps."""

    def own(self, points: Array) -> Array:
        return np.zeros(len(points))

    @property
    def has_own(self) -> bool:
        """If not, the row before tells the state exactly, and pairs of rows are enough."""
        return bool(self.own(self.start[None])[0] > 0)

    @property
    def scans(self) -> dict[int, Array]:
        """For some of its scales, rising values among which a second peak may lie."""
        return {}

    @property
    def has_edge(self) -> bool:
        """Whether a series loses its fixed level as the first scale grows."""
        return False

    def across(self, gaps: Array, points: Array) -> tuple[Array, Array]:
        """As `transition`, for gaps in the times' own units."""
        distinct, codes = np.unique(gaps, return_inverse=True)
        fade, added = self.transition(self.clock.steps(distinct), points)
        return fade[codes], added[codes]

    def turn(self, points: Array) -> float:
        """About the share by which whitened residuals differ between two points.

        A change dρ moves them by dρ/√(1 − ρ²) of their size, which is the change in arccos ρ.
        """
        angles = np.arccos(1 - self.transition(np.ones(1), points)[0][0])
        return float(abs(angles[1] - angles[0]))
