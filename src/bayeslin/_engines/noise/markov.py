"""Noise that carries on within a series: a hidden state that fades, plus each row's own part.

From one row to the next,

    state = (1 − fade)·state_before + N(0, σ²·added),    noise = state + N(0, σ²·own).

That is all that such a correlation has to say. Whitening, forecasts and draws follow from it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.noise.clock import Clock
from bayeslin._engines.noise.correlation import Correlation, Reached
from bayeslin._engines.query import SeriesRows, alike
from bayeslin._stats.gaps import ENDLESS

_HORIZONS = np.array([3.0, 10, 100])  # steps ahead


@dataclass(frozen=True)
class Markov(Correlation, ABC):
    clock: Clock

    @abstractmethod
    def transition(self, steps: Array, points: Array) -> tuple[Array, Array]:
        """`fade` and `added`, each (steps, points). A series begins after `ENDLESS` steps."""

    @property
    def has_own(self) -> bool:
        """If not, the row before tells the state exactly, and pairs of rows are enough."""
        return bool(self.own(self.start[None])[0] > 0)

    def _across(self, gaps: Array, points: Array) -> tuple[Array, Array, Array]:
        """`transition` for the distinct gaps, in the times' own units; and each gap's place."""
        distinct, codes = np.unique(gaps, return_inverse=True)
        return *self.transition(self.clock.steps(distinct), points), codes

    def fades(self, rows: SeriesRows, points: Array) -> tuple[Array, Array]:
        fade, _, codes = self._across(rows.gaps, points)
        return fade[:, None], codes

    def unforeseen(self, rows: SeriesRows | None, points: Array) -> Array:
        if rows is None:
            return self._across(np.array([ENDLESS]), points)[1]
        fade, added, codes = self._across(rows.gaps, points)
        return np.asarray(added[codes] + (1 - fade[codes]) ** 2 * rows.past.doubt[:, None])

    def shared(self, rows: SeriesRows, points: Array) -> Iterator[Array]:
        """Two rows of a path share the earlier one's state, less what fades between them."""
        a, b = np.nonzero(alike(rows.paths) & (rows.times[:, None] <= rows.times))
        fades, _, codes = self._across(rows.times[b] - rows.times[a], points)
        for fade, state in zip(fades.T, self.unforeseen(rows, points).T, strict=True):
            shared = np.zeros((len(state), len(state)))
            shared[a, b] = shared[b, a] = state[a] * (1 - fade)[codes]
            yield shared

    def walk(
        self, rows: SeriesRows, points: Array, node: Array, errors: Array, reached: Reached
    ) -> None:
        """`reached` has the time and the state at which each path ends."""
        order = np.lexsort([rows.times, rows.paths])
        paths = rows.paths[order].tolist()
        times = rows.times[order]
        gaps = np.diff(times, prepend=0)
        is_first = np.diff(rows.paths[order], prepend=np.nan) != 0
        for i in np.flatnonzero(is_first).tolist():
            end = reached.get(paths[i])
            gaps[i] = times[i] - end[0] if end else 0
        if (gaps < 0).any():
            raise BayeslinError("To draw so many rows, put them in time order within each series.")
        fade, added, codes = self._across(gaps, points)
        first_variances = self.unforeseen(rows, points)
        for row, path, time, code in zip(order, paths, times, codes, strict=True):
            if end := reached.get(path):
                errors[row] *= np.sqrt(added[code, node])
                errors[row] += (1 - fade[code, node]) * end[1]
            else:
                errors[row] *= np.sqrt(first_variances[row, node])
            reached[path] = time, errors[row].copy()

    def turn(self, points: Array) -> float:
        """A change dρ moves them by dρ/√(1 − ρ²) of their size, which is the change in arccos ρ."""
        angles = np.arccos(1 - self.transition(np.ones(1), points)[0][0])
        return float(abs(angles[1] - angles[0]))

    def watched(self, points: Array) -> Array:
        return np.asarray(self.transition(_HORIZONS, points)[1].T + self.own(points)[:, None])
