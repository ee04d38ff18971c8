"""Gaps between times → steps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayeslin._base.values import Array
from bayeslin._stats.gaps import ENDLESS

_MONTH = 365.2425 / 12


@dataclass(frozen=True)
class Clock:
    step: float
    unit: Literal["", "day", "month"]  # none for times that are numbers
    is_whole: bool = True  # every fitted gap is a whole number of steps, so ρ may be negative

    @staticmethod
    def of(gaps: Array, counts: Array, are_days: bool) -> Clock:
        """From the distinct gaps, in order. The unit of the times never matters."""
        median = float(gaps[np.searchsorted(np.cumsum(counts), counts.sum() / 2)])
        if are_days and (gaps % gaps[0]).any():
            months = np.round(gaps / _MONTH)
            if months[0] and (np.abs(gaps - months * _MONTH) <= 5).all():
                return Clock(months[0] if not (months % months[0]).any() else 1.0, "month")
        unit: Literal["", "day"] = "day" if are_days else ""
        # Around the least gap, the most usual: a day may have 23 hours.
        near = counts * (gaps < 1.5 * gaps[0])
        least = Clock(float(gaps[np.argmax(near)]), unit)
        if 10 * near.sum() >= counts.sum() and not (least.steps(gaps) % 1).any():
            return least
        return Clock(median, unit, is_whole=False)

    def __str__(self) -> str:
        step = float(self.step)
        unit = str(self.unit)
        for smaller, factor in (
            (("hour", 24), ("minute", 60), ("second", 60)) if unit == "day" else ()
        ):
            if step < 0.999:
                step = step * factor
                unit = smaller
        return f"{step:.4g} {unit}{'s' * (round(step, 3) != 1)}" if unit else f"{step:.4g}"

    def steps(self, gaps: Array) -> Array:
        """The gap before a series' first row stays `ENDLESS`."""
        return np.where(gaps == ENDLESS, ENDLESS, self._counted(gaps))

    def _counted(self, gaps: Array) -> Array:
        if self.unit == "month":
            months = np.round(gaps / _MONTH)
            gaps = np.where(np.abs(gaps - months * _MONTH) <= 5, months, gaps / _MONTH)
        steps = np.minimum(gaps / self.step, ENDLESS)
        if self.unit == "month" or not self.is_whole:
            return np.asarray(steps)
        nearest = np.round(steps)
        is_near = (np.abs(steps - nearest) <= np.maximum(0.05, 0.015 * steps)) & (nearest > 0)
        return np.where(is_near, nearest, steps)
