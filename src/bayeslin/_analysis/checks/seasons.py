"""Do the errors follow a cycle? A test of a few waves, at the periods that calendars have."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._base.values import Array

_IN_STEPS = 4, 7, 12, 24, 52, 168, 365.25
_IN_DAYS = 1, 7, 365.25
_HARMONICS = 3
_LEAST_CYCLES = 2.5
_LEAST_TIMES = 16
_LEAST_SHARE = 0.05  # of the errors' variance
_NEARLY_ALL = 0.8  # a multiple of the true period explains as much, so the shortest is taken


@dataclass(frozen=True)
class Season:
    period: float
    chance: float  # given how many periods were tried
    share: float

    @staticmethod
    def of(times: Array, z: Array, are_days: bool) -> Season | None:
        """Rows at one time count once, as they may share its shock."""
        is_known = ~np.isnan(times + z)
        times, codes, counts = np.unique(times[is_known], return_inverse=True, return_counts=True)
        if len(times) < _LEAST_TIMES:
            return None
        means = np.bincount(codes, z[is_known]) / counts
        step = float(np.median(np.diff(times)))
        periods = (
            _IN_DAYS
            if are_days
            else (float(f"{n * step:.3g}" if step % 1 else n * step) for n in _IN_STEPS)
        )
        tried = [p for p in periods if 3.5 * step < p <= np.ptp(times) / _LEAST_CYCLES]
        found = [_tested(times - times[0], means, period) for period in tried]
        variance = np.var(z[is_known])
        best = max((explained for _, explained in found), default=0)
        for period, (chance, explained) in zip(tried, found, strict=True):
            if explained >= _NEARLY_ALL * best and explained > _LEAST_SHARE * variance:
                return Season(period, chance * len(tried), min(explained / variance, 1))
        return None


def _tested(times: Array, z: Array, period: float) -> tuple[float, float]:
    """The p-value, and the variance of the waves beyond chance.

    The part of each error that follows from the one before is taken out first. Otherwise slow
    drifts would pass for long cycles.
    """
    angles = np.outer(times, np.arange(1, _HARMONICS + 1)) * (2 * np.pi / period)
    columns = np.column_stack([np.ones(len(z)), np.sin(angles), np.cos(angles), z])
    left = z - columns[:, :-1] @ np.linalg.lstsq(columns[:, :-1], z, 1e-3)[0]
    rho = max(left[1:] @ left[:-1] / (left @ left + 1e-300), 0)
    steps = columns[1:] - rho * columns[:-1]
    steps = steps[:, 1:] - steps[:, 1:].mean(axis=0)
    slopes, _, rank, _ = np.linalg.lstsq(steps[:, :-1], steps[:, -1], 1e-3)
    waves = steps[:, :-1] @ slopes
    df = len(steps) - rank - 2
    rest = steps[:, -1] - waves
    f = (waves @ waves / rank) / (rest @ rest / df + 1e-300)
    explained = np.var(columns[:, 1:-1] @ slopes) * max(1 - 1 / (f + 1e-300), 0)
    return float(special.fdtrc(rank, df, f)), float(explained)
