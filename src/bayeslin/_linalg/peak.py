"""The peak of a smooth function of a few variables, which is quickest to evaluate in batches."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bayeslin._base.values import Array

Objective: TypeAlias = Callable[[Array], Array]  # (J, d) points → J values, or −∞

_MOST_STEPS = 200
_FIRST_RADIUS = 1.5
_LEAST_PACE = 0.1
_MOST_STARTS = 4
_SHORTEST_MOVE = 1e-7
_GRADIENT_STEP = 1e-4
_STALLED = 6  # steps that together gain less than the next figure, times the tolerance
_STALLED_GAIN = 10
_STALE = 1.0  # in sds: how far from where it was measured a curvature is still used


@dataclass(frozen=True, eq=False)
class Peak:
    point: Array
    value: float
    covariance: Array  # the inverse of the curvature
    is_found: bool


@dataclass(frozen=True, eq=False)
class Hints:
    """What the caller may know of an objective."""

    sds: Array | None = None  # roughly those at the peak, or infinity
    unpaired: slice | None = None  # variables that are nearly independent of each other
    has_ridges: bool = False  # some variables may be almost perfectly correlated
    # Moves whatever else the objective depends on, and says whether that has come to rest.
    refresh: Callable[[Array], bool] | None = None
    gradient: Callable[[Array], Array] | None = None  # (J, d) points → (J, d)


def find_peak(
    objective: Objective, start: Array, tolerance: float, hints: Hints | None = None
) -> Peak:
    """Newton's method in a trust region, until a step would gain less than `tolerance`."""
    hints = hints or Hints()
    d = len(start)
    shape = (
        _ByGradient(hints.gradient) if hints.gradient else _ByValues(objective, d, tolerance, hints)
    )
    point = start
    value = float(objective(start[None])[0])
    radius = _FIRST_RADIUS
    pace = 1.0
    last_step = np.zeros(d)
    last_gain = 1.0
    covariance = np.eye(d)
    heights = list[float]()
    for _ in range(_MOST_STEPS if d and math.isfinite(value) else 0):
        is_at_rest = True
        if hints.refresh:
            is_at_rest = hints.refresh(point)
            value = float(objective(point[None])[0])
        gradient, curvature = shape.at(point, value)
        if not (np.isfinite(gradient).all() and np.isfinite(curvature).all()):
            break
        values, vectors = np.linalg.eigh(curvature)
        covariance = vectors / np.maximum(np.abs(values), 1e-3) @ vectors.T
        step = covariance @ gradient
        heights.append(value)
        if hints.refresh and is_at_rest and len(heights) > _STALLED and values[0] > 0:
            # Along a bent ridge the least curvature is measured too roughly for the steps to end.
            gain = max(heights[-_STALLED:]) - heights[-_STALLED - 1]
            if 2 * tolerance <= gradient @ step < 1 and abs(gain) < _STALLED_GAIN * tolerance:
                return Peak(point, value, covariance, True)
        if gradient @ step < 2 * tolerance:
            if not is_at_rest:
                continue
            if values[0] > -1e-2 * max(1, 1e-3 * values[-1]):
                return Peak(point + step, value + gradient @ step / 2, covariance, True)
            step = vectors[:, 0] * math.copysign(radius, gradient @ vectors[:, 0])  # off a saddle
        if hints.refresh and (overshoot := -float(gradient @ last_step) / last_gain) > 0:
            # Refreshing has made the objective more curved than it seemed, so steps swing.
            pace = max(pace / (1 + min(overshoot, 1)), _LEAST_PACE)
        elif hints.refresh:
            pace = min(pace * 1.5, 1)
        step *= pace * min(1, radius / np.linalg.norm(step))
        for _ in range(20):
            if (reached := float(objective((point + step)[None])[0])) > value:
                break
            step /= 2
        else:  # rounding is all that is left
            if is_at_rest:
                return Peak(point, value, covariance, gradient @ covariance @ gradient < 0.1)
            continue
        point = point + step
        value = reached
        last_step = step
        last_gain = abs(float(gradient @ step)) + 1e-300
        # An objective that is refreshed holds only near the point where that was done.
        if not hints.refresh:
            radius = max(_FIRST_RADIUS, 2 * float(np.linalg.norm(step)))
    return Peak(point, value, covariance, not d)


class _ByValues:
    """The gradient and the curvature, from differences of the objective."""

    def __init__(self, objective: Objective, d: int, tolerance: float, hints: Hints) -> None:
        self._objective, self._has_ridges = objective, hints.has_ridges
        self._probe = probe = tolerance**0.25  # in sds: as long as can be, against rounding
        steps = np.full(d, probe / 10) if hints.sds is None else probe * np.minimum(hints.sds, 0.1)
        self._moves = np.diag(steps)
        is_unpaired = np.isin(np.arange(d), np.arange(d)[hints.unpaired or slice(0)])
        self._pairs = np.nonzero(np.triu(~np.outer(is_unpaired, is_unpaired), 1))

    def at(self, point: Array, value: float) -> tuple[Array, Array]:
        moves = self._moves
        i, j = self._pairs
        d = len(point)
        gains = self._objective(point + np.vstack([moves, -moves, moves[i] + moves[j]])) - value
        if not np.isfinite(gains).all():
            return gains, gains
        up = gains[:d]
        down = gains[d : 2 * d]
        both = gains[2 * d :]
        bends = np.diag(-(up + down))
        bends[i, j] = bends[j, i] = up[i] + up[j] - both
        to_moves = np.linalg.inv(moves)
        curvature = to_moves @ bends @ to_moves.T
        self._moves = _next_moves(curvature, self._probe, self._has_ridges)
        return to_moves @ (up - down) / 2, curvature


class _ByGradient:
    """The same where the gradient is known. The curvature is dear, so it serves several steps."""

    def __init__(self, gradient: Callable[[Array], Array]) -> None:
        self._gradient = gradient
        self._measured: tuple[Array, Array] | None = None  # a point, and the curvature there

    def at(self, point: Array, value: float) -> tuple[Array, Array]:
        if self._measured is None or self._distance(point) > _STALE:
            moves = _GRADIENT_STEP * np.eye(len(point))
            change = self._gradient(point - moves) - self._gradient(point + moves)
            self._measured = point, (change + change.T) / (4 * _GRADIENT_STEP)
        return self._gradient(point[None])[0], self._measured[1]

    def _distance(self, point: Array) -> float:
        """In sds, of which none counts as wide: along a flat direction the curvature changes."""
        assert self._measured is not None
        gap = point - self._measured[0]
        return math.sqrt(abs(gap @ self._measured[1] @ gap) + 10 * gap @ gap)


def _next_moves(curvature: Array, probe: float, has_ridges: bool) -> Array:
    """Rows along which to take differences. Later ones leave the first variables alone.

    Along the variables themselves, the errors across a narrow ridge would hide its own curvature.
    So there the moves are independent of each other.
    """
    sizes, axes = np.linalg.eigh(curvature) if has_ridges else (curvature.diagonal(), None)
    lengths = np.clip(probe / np.sqrt(np.abs(sizes) + 1e-12), _SHORTEST_MOVE, probe / 5)
    if axes is None:
        return np.diag(lengths)
    return np.asarray(np.linalg.qr((axes * lengths).T, mode="r"))


def other_peaks(
    objective: Objective, peak: Peak, scans: Mapping[int, Array], tolerance: float
) -> list[Peak]:
    """Those that show along some axes through a peak, each scanned at rising values."""
    starts = []
    for axis, values in scans.items():
        place = int(np.searchsorted(values, peak.point[axis]))
        points = np.tile(peak.point, (len(values), 1))
        points[:, axis] = values
        heights = np.insert(objective(points), place, peak.value)
        heights = np.pad(heights, 1, constant_values=-np.inf)
        is_top = (heights[1:-1] > heights[:-2] + 1e-3) & (heights[1:-1] > heights[2:] + 1e-3)
        starts += list(points[np.delete(is_top, place)])
    found = [peak]
    for start in starts[:_MOST_STARTS]:
        other = find_peak(objective, start, tolerance)
        gaps = [(other.point - known.point, known.covariance) for known in found]
        if other.is_found and all(gap @ np.linalg.solve(spread, gap) > 4 for gap, spread in gaps):
            found.append(other)
    return found[1:]


def rounding(objective: Objective, point: Array) -> float:
    """How much the objective's value is in error, from second differences too short to be real."""
    values = objective(point + 1e-10 * np.arange(5)[:, None])
    return float(np.abs(np.diff(values, 2)).max()) if np.isfinite(values).all() else math.inf
