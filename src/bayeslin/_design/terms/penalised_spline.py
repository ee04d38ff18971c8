"""`s(x)`: a spline whose second differences have a Gaussian prior with a learnt scale.

Its first column is the straight line, unless it has a period. The others are the bends: each has
a standard normal coefficient, and over the rows they are orthogonal to each other and to a line.

Beyond the knots the slope goes on drifting, as a random walk does. Each step of that walk is a
ramp: a column that is 0 over the rows so far. An update adds ramps as far as its rows reach, and
a prediction allows for those that lie further out still.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, positive, whole
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.summaries import Histogram
from bayeslin._design.transform import Transform

_BINS = 1 << 14
FIRST_K = 20  # a curve with no stated k starts from this
# The ends of the ramps that no row has reached, in units of the distance between knots. They
# lengthen, since the walk's variance at any distance needs few of them: these give 94% of it.
_UNSEEN_ENDS = np.append(0, 2.5 ** np.arange(-1, 9))
N_UNSEEN = 2 * (len(_UNSEEN_ENDS) - 1)
_ROUNDING = 1e-9  # of the range: a value this far beyond the last knot is at it


@dataclass(frozen=True)
class PenalisedSpline(Transform, spelt="s"):
    k: int | None = None  # None grows to what the rows need
    by: Factor | None = None
    period: float | None = None

    def __post_init__(self) -> None:
        if self.k is not None:
            whole(self.k, "k", 3, limits.SPLINE_COLUMNS)
        if self.period is not None:
            positive(self.period, "The period")

    @property
    def first_k(self) -> int:
        """What it starts from if no k is stated."""
        return FIRST_K

    @property
    def fields(self) -> range:
        return range(1, self.k or self.first_k)

    def summarise(self, x: Array, counts: Array) -> Histogram:
        return Histogram.of(x if self.period is None else self._phase(x), counts, _BINS)

    def _phase(self, x: Array) -> Array:
        assert self.period is not None
        return np.round(x / self.period % 1, 9) % 1  # so that whole periods apart is the same value

    def state(self, summary: Histogram, grown_k: int | None = None) -> Any:
        """Cubic pieces, over x or its phase moved to lie from 0 to 1."""
        x = summary.middles
        shares = summary.counts / summary.counts.sum()
        if (k := min(self.k or grown_k or self.first_k, len(x))) < 2:
            raise BayeslinError("the column does not vary, so there is no curve to fit.")
        origin, width = float(summary.low), float(summary.high - summary.low)
        if self.period is None:
            x = (x - origin) / width
            degree = min(3, k - 1)
            ranks = np.cumsum(summary.distinct) - summary.distinct[0]
            places = np.linspace(0, ranks[-1], k - degree + 1)[1:-1]
            breaks = np.concatenate([[0], np.interp(places, ranks, x), [1]])
            pieces = _open_curves(breaks, degree)
            n_flat = 2
        else:
            x = x - origin
            origin = origin * self.period
            width = float(self.period)
            breaks = np.arange(k + 1) / k
            pieces = _closed_curves(k)
            n_flat = 1
        x, shares = self._measure(x, shares, breaks)
        matrix = _standardised(_evaluate(x, breaks, pieces), shares, n_flat)
        pieces = np.tensordot(matrix.T, pieces, 1)
        return {
            "origin": origin,
            "width": width,
            "breaks": breaks.tolist(),
            "pieces": pieces.tolist(),
            "ramps": [0, 0],  # how many lie above the last knot, and below the first
        }

    def _measure(self, x: Array, shares: Array, breaks: Array) -> tuple[Array, Array]:
        """The places and weights over which its columns are made orthogonal: the rows'."""
        return x, shares

    def apply(self, x: Array, state: Any) -> Array:
        u = (x - state["origin"]) / state["width"]
        breaks, pieces = np.array(state["breaks"]), np.array(state["pieces"])
        columns = _evaluate(u % 1 if self.period else u, breaks, pieces)
        if not any(state["ramps"]):
            return columns
        ends = [np.arange(count + 1.0) for count in state["ramps"]]
        return np.hstack([columns, _ramps(x, state, ends)])

    def place(self, x: Array, state: Any) -> Array:
        """From 0 to 1, along a scale on which the knots are evenly spaced."""
        u = (x - state["origin"]) / state["width"]
        breaks = np.array(state["breaks"])
        if self.period:
            return np.asarray(u % 1)
        lines = np.zeros((1, len(breaks) + 1, 4))  # far quicker than np.interp
        lines[0, 1:, 0] = np.linspace(0, 1, len(breaks))
        lines[0, 1:-1, 1] = 1 / (len(breaks) - 1) / np.diff(breaks)
        return _evaluate(u, breaks, lines)[:, 0]


def _steps(state: Any) -> Array:
    """The length of a ramp above the knots and below, as shares of the range."""
    gaps = np.diff(state["breaks"])
    return np.asarray(np.maximum(gaps[[-1, 0]], gaps.mean()))


def _steps_beyond(x: Array, state: Any) -> Array:
    """(2, rows): how far each value is above the last knot, and below the first, in ramps."""
    u = (x - state["origin"]) / state["width"]
    return np.asarray(np.array([u - 1, -u]) / _steps(state)[:, None])


def ramps_needed(x: Array, state: Any) -> Array:
    """To reach all these values, above the knots and below."""
    ends = np.array([x.min(initial=state["origin"]), x.max(initial=state["origin"])])
    return np.asarray(np.ceil(_steps_beyond(ends, state).max(axis=1) - _ROUNDING).clip(0))


def extent(state: Any) -> tuple[float, float]:
    """The lowest and highest values that the knots and ramps reach."""
    above, below = _steps(state) * state["ramps"]
    return state["origin"] - below * state["width"], state["origin"] + (1 + above) * state["width"]


def unseen_ramps(x: Array, state: Any) -> Array:
    """(rows, N_UNSEEN). Like the bends, each has a standard normal coefficient."""
    return _ramps(x, state, [count + _UNSEEN_ENDS for count in state["ramps"]])


def ramp_sizes(state: Any) -> Array:
    """Of the ramps that are columns. See `_sizes`."""
    return _sizes(state, np.repeat(_steps(state), state["ramps"]))


def unseen_sizes(state: Any) -> Array:
    return _sizes(state, np.outer(_steps(state), np.diff(_UNSEEN_ENDS)).ravel())


def _sizes(state: Any, lengths: Array) -> Array:
    """The root of the integral of a ramp's square over its own length, with the range as 1."""
    return np.asarray(_drift(state) * lengths**2 / math.sqrt(20))


def _drift(state: Any) -> float:
    """The sd of the change of slope over the whole range, which is the walk's for a unit length."""
    pieces = np.array(state["pieces"])
    return float(np.linalg.norm(pieces[:, -1, 1] - pieces[:, 0, 1]))


def _ramps(x: Array, state: Any, ends: list[Array]) -> Array:
    """Columns whose slope changes evenly between two neighbouring ends, on each side in turn."""
    drift = _drift(state)
    sides = []
    for beyond, side_ends, step in zip(_steps_beyond(x, state), ends, _steps(state), strict=True):
        lengths = np.diff(side_ends)
        values = np.zeros((len(x), len(lengths)))
        past_start = np.maximum(beyond[beyond > 0, None] - side_ends[:-1], 0)
        curving = np.minimum(past_start, lengths)
        values[beyond > 0] = curving * (past_start - curving / 2) / np.sqrt(lengths)
        sides.append(values * drift * step**1.5)
    return np.hstack(sides)


def _evaluate(x: Array, breaks: Array, pieces: Array) -> Array:
    from bayeslin._design.pieces import evaluate_pieces  # which needs Numba

    if pieces.shape[1:] != (len(breaks) + 1, 4):  # compiled loops check no bounds
        raise BayeslinError("The saved smooth is damaged.")
    return evaluate_pieces(x, breaks, np.append(breaks[0], breaks), pieces).T


def _as_pieces(knots: Array, coefficients: Array, degree: int) -> Array:
    """B-splines → (columns, pieces, powers), with a line beyond each outermost break."""
    from scipy.interpolate import BSpline

    spline = BSpline(knots, coefficients, degree)
    breaks = knots[degree:-degree]
    starts = np.append(breaks[0], breaks)
    pieces = np.zeros((coefficients.shape[1], len(breaks) + 1, 4))
    for power in range(degree + 1):
        pieces[:, :, power] = spline(starts, power).T / math.factorial(power)
    pieces[:, [0, -1], 2:] = 0
    return pieces


def _open_curves(breaks: Array, degree: int) -> Array:
    """1 and x; and then a change of slope at each inner coefficient of the B-splines."""
    knots = np.pad(breaks, degree, "edge")
    places = np.convolve(knots[1:-1], np.ones(degree) / degree, "valid")  # Greville's abscissae
    lengths = (places[2:] - places[:-2]) / 2  # over which the slope drifts, as in a random walk
    bends = np.maximum(places[:, None] - places[1:-1], 0) * np.sqrt(lengths)
    return _as_pieces(knots, np.column_stack([np.ones(len(places)), places, bends]), degree)


def _closed_curves(k: int) -> Array:
    """1; and then waves with unit second differences around a circle of k coefficients."""
    second = np.roll(np.eye(k), 1, 0) - 2 * np.eye(k) + np.roll(np.eye(k), -1, 0)
    values, vectors = np.linalg.eigh(second)
    coefficients = np.column_stack([np.ones(k), vectors[:, :-1] / values[:-1]])
    return _as_pieces(np.arange(-3, k + 4) / k, coefficients[np.arange(k + 3) % k], 3)


def _standardised(values: Array, shares: Array, n_flat: int) -> Array:
    """The matrix that takes columns [1 (x) bends] to those of the term, given them at the rows."""
    R = np.asarray(np.linalg.qr(values * np.sqrt(shares)[:, None], mode="r"))
    to_flat = np.linalg.inv(R[:n_flat, :n_flat])
    rest = R[n_flat:, n_flat:]
    turn = (
        np.linalg.svd(rest)[2].T / (np.linalg.norm(rest) or 1)
        if rest.size
        else np.eye(rest.shape[1])
    )
    matrix = np.block(
        [[to_flat, -to_flat @ R[:n_flat, n_flat:] @ turn], [np.zeros((len(turn), n_flat)), turn]]
    )
    pivots = matrix[np.abs(matrix).argmax(axis=0), np.arange(len(matrix))]
    pivots[:n_flat] = matrix.diagonal()[:n_flat]
    return np.asarray((matrix * np.sign(pivots))[:, 1:])
