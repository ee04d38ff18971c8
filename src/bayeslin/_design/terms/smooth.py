"""`s(x)`: a spline whose second differences have a Gaussian prior with a learnt scale.

Its first column is the straight line, unless it has a period. The others are the bends: each has
a standard normal coefficient, and over the rows they are orthogonal to each other and to a line.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, positive, whole
from bayeslin._design.expressions import Learnt
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.summaries import Histogram
from bayeslin._design.transform import Transform

_BINS = 1 << 14


@dataclass(frozen=True)
class PenalisedSpline(Transform, spelt="s"):
    k: int = 20
    by: Factor | None = None
    period: float | None = None

    def __post_init__(self) -> None:
        whole(self.k, "k", 3, limits.SPLINE_COLUMNS)
        if self.period is not None:
            positive(self.period, "The period")

    @property
    def fields(self) -> range:
        return range(1, self.k)

    def summarise(self, x: Array, counts: Array) -> Histogram:
        return Histogram.of(x if self.period is None else self._phase(x), counts, _BINS)

    def _phase(self, x: Array) -> Array:
        assert self.period is not None
        return np.round(x / self.period % 1, 9) % 1  # so that whole periods apart is the same value

    def state(self, summary: Histogram) -> Any:
        """Cubic pieces, over x or its phase moved to lie from 0 to 1."""
        x, shares = summary.middles, summary.counts / summary.counts.sum()
        if (k := min(self.k, len(x))) < 2:
            raise BayeslinError("the column does not vary, so there is no curve to fit.")
        origin, width = float(summary.low), float(summary.high - summary.low)
        if self.period is None:
            x, degree = (x - origin) / width, min(3, k - 1)
            places = np.linspace(0, len(x) - 1, k - degree + 1)[1:-1]
            breaks = np.concatenate([[0], np.interp(places, np.arange(len(x)), x), [1]])
            pieces, n_flat = _open_curves(breaks, degree), 2
        else:
            x, origin, width = x - origin, origin * self.period, float(self.period)
            breaks = np.arange(k + 1) / k
            pieces, n_flat = _closed_curves(k), 1
        matrix = _standardised(_evaluate(x, breaks, pieces), shares, n_flat)
        pieces = np.tensordot(matrix.T, pieces, 1)
        return {
            "origin": origin,
            "width": width,
            "breaks": breaks.tolist(),
            "pieces": pieces.tolist(),
        }

    def apply(self, x: Array, state: Any) -> Array:
        x = (x - state["origin"]) / state["width"]
        return _evaluate(
            x % 1 if self.period else x, np.array(state["breaks"]), np.array(state["pieces"])
        )


def _evaluate(x: Array, breaks: Array, pieces: Array) -> Array:
    from bayeslin._design.pieces import evaluate_pieces  # which needs Numba

    if pieces.shape[1:] != (len(breaks) + 1, 4):  # compiled loops check no bounds
        raise BayeslinError("The saved smooth is damaged.")
    return evaluate_pieces(x, breaks, np.append(breaks[0], breaks), pieces).T


def _as_pieces(knots: Array, coefficients: Array, degree: int) -> Array:
    """B-splines → (columns, pieces, powers), with a line beyond each outermost break."""
    from scipy.interpolate import BSpline

    spline, breaks = BSpline(knots, coefficients, degree), knots[degree:-degree]
    starts, pieces = (
        np.append(breaks[0], breaks),
        np.zeros((coefficients.shape[1], len(breaks) + 1, 4)),
    )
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
    to_flat, rest = np.linalg.inv(R[:n_flat, :n_flat]), R[n_flat:, n_flat:]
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


@dataclass(frozen=True)
class Smooth(Factor):
    node: Learnt
    spline: PenalisedSpline
    variable: str  # as it was written

    def column_names(self, states: Mapping[str, Any], reduced: bool) -> list[str]:
        width = len(states[self.text]["pieces"]) if self.text in states else self.spline.k
        return [f"{self.name}[{number + 1}]" for number in range(width)]


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    smooth: Smooth
    columns: Array  # among the coefficients

    @property
    def level(self) -> str:
        """Of its `by`; empty if it has none."""
        return self.name.removeprefix(self.smooth.name)[1:-1]

    @property
    def bends(self) -> Array:
        return self.columns[int(self.smooth.spline.period is None) :]
