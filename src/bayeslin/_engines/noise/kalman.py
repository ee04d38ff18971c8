"""The Kalman filter that takes the correlation out of some columns, in one sweep.

Each column is treated as if it were the noise. What a row adds to its forecast from the rows before
it, over that forecast's sd, is independent from row to row.
"""

import math
from collections.abc import Mapping

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array
from bayeslin._engines.noise.markov import Markov


def order_of(correlation: Markov, series: Array, gaps: Array) -> dict[str, Array]:
    """Row i is `steps[step_codes[i]]` on from the one before it in its series."""
    distinct, codes = np.unique(gaps, return_inverse=True)
    return {"series": series, "steps": correlation.clock.steps(distinct), "step_codes": codes}


class Filter:
    """It remembers where each series has got to, so the rows may come in any number of pieces."""

    def __init__(self, correlation: Markov, point: Array, n_series: int, width: int) -> None:
        self._correlation = correlation
        self._points = point[None]
        self.states = np.zeros((n_series, width))
        self.doubts = np.zeros(n_series)  # the variance of each state, over σ²

    def whiten(self, columns: Array, order: Mapping[str, Array], slack: Array | float) -> Array:
        """In place. Returns each forecast's variance over σ². `order` is that of `order_of`.

        `slack` is further variance of the rows' own, which a large value hides from the filter.
        """
        return self._swept(columns, order, slack, False)

    def look_back(self, columns: Array, series: Array, gaps: Array) -> Array:
        """In place, each row becomes the state that the row before it left. Returns the doubts."""
        return self._swept(columns, order_of(self._correlation, series, gaps), 0.0, True)

    def _swept(
        self, columns: Array, order: Mapping[str, Array], slack: Array | float, looks_back: bool
    ) -> Array:
        codes = order["step_codes"]
        fade, added = self._correlation.transition(order["steps"], self._points)
        own = np.zeros(len(codes)) + self._correlation.own(self._points) + slack
        law = fade[codes, 0], added[codes, 0], own
        return _sweep(columns, order["series"], *law, self.states, self.doubts, looks_back)


@compiled
def _sweep(
    columns: Array,
    series: Array,
    fade: Array,
    added: Array,
    own: Array,
    states: Array,
    doubts: Array,
    looks_back: bool,
) -> Array:
    variances = np.empty(len(series))
    for i in range(len(series)):
        row = columns[i]
        state = states[series[i]]
        doubt = doubts[series[i]]
        expected = (1 - fade[i]) ** 2 * doubt + added[i]
        total = expected + own[i]
        unexplained = own[i] / total
        scale = 1 / math.sqrt(total)
        for j in range(len(row)):
            before = state[j]
            # In this order no digits are lost when the fade is tiny.
            surprise = (row[j] - before) + fade[i] * before
            state[j] = row[j] - unexplained * surprise
            row[j] = before if looks_back else surprise * scale
        doubts[series[i]] = expected * unexplained
        variances[i] = doubt if looks_back else total
    return variances
