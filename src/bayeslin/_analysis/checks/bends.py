"""Curvature and uneven spread: tests on the residuals' sums by tenths.

Each is raised for about 1% of well-specified models or fewer.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._analysis.checks.tallies import FITTED, Groups
from bayeslin._analysis.checks.trends import about_polynomial
from bayeslin._base.values import Array

_FIFTHS = ["lowest fifth", "2nd fifth", "3rd fifth", "4th fifth", "top fifth"]
_RANGES = ["lowest values", "low values", "middle values", "high values", "highest values"]
_CHANCE = 0.015
_LEAST_SPREAD_RATIO = 1.3
_LEAST_BIAS = 0.2  # in sds


def fifths(sums: Array, groups: Groups) -> tuple[list[str], Array]:
    """The groups that are shown and named, and their sums: levels, or fifths that have rows."""
    if isinstance(groups, list):
        names = groups
    else:
        sums = sums[:, ::2] + sums[:, 1::2]
        names = _FIFTHS if sums[0].all() else _RANGES  # few distinct values leave a fifth empty
    return [name for name, n in zip(names, sums[0], strict=True) if n], sums[:, sums[0] > 0]


def _is_wide(edges: Groups) -> bool:
    """Whether a column is positive, and spans enough for its logarithm to differ from it."""
    return 0 < 2 * float(edges[0]) < float(edges[-1])


def _chance(n: Array, means: Array, variance: Array, degree: int | None) -> float:
    """The lesser p-value of two tests on groups' means: any difference, and a trend of `degree`."""
    weights = n / variance
    gaps = (means - weights @ means / weights.sum()) * np.sqrt(weights)
    chances = [special.chdtrc(len(n) - 1, gaps @ gaps)]
    if degree is not None and len(n) > degree:
        position = (np.cumsum(n) - n / 2) / n.sum()
        powers = np.vander(position, degree + 1, increasing=True)
        basis = np.linalg.qr(powers * np.sqrt(weights)[:, None])[0]
        chances.append(special.chdtrc(1, (basis[:, -1] @ gaps) ** 2))
    return float(min(chances))


@dataclass(frozen=True, eq=False)
class Tenths:
    sums: dict[str, Array]
    groups: dict[str, Groups]
    inflation: float = 1.0  # of a mean's variance, where rows are known to err together
    clocks: Collection[
        str
    ] = ()  # times that are no predictors, so that only a spread may follow them

    def _worst(self, chances: dict[str, float]) -> str:
        """A predictor if one will do, since the remedy can then name it. Empty if there is none."""
        found = {name: p for name, p in chances.items() if p < _CHANCE / 2 / len(self.groups)}
        named = {name: p for name, p in found.items() if name != FITTED} or found
        return min(named, key=lambda name: named[name], default="")

    def bent(self) -> str:
        """What the fit misses a bend along."""
        chances = {}
        for name, sums in self.sums.items():
            n, _, first, second, *_ = sums[:, sums[0] > 0]
            if (
                not isinstance(self.groups[name], list)
                and name not in self.clocks
                and len(n) > 2
                and np.ptp(first / n) > 2 * _LEAST_BIAS
            ):
                pooled = (second - first**2 / n).sum() / max(n.sum() - len(n), 1)
                variance = np.maximum(second / n - (first / n) ** 2, max(pooled, 0.9))
                chances[name] = _chance(n, first / n, variance * self.inflation, 2)
        return self._worst(chances)

    def degree(self, name: str) -> int:
        """Of the least polynomial that follows the tenths' means, up to 4."""
        n, _, first, second, _, x = self.sums[name][:, self.sums[name][0] > 0]
        variance = (second - first**2 / n).sum() / max(n.sum() - len(n), 1)
        for degree in 2, 3:
            if len(n) <= degree + 1:
                return degree
            left = about_polynomial(x / n, first / n, n, degree)
            limit = variance * special.chdtri(len(n) - degree - 1, 0.05)
            if n @ left**2 < limit or np.ptp(left) < _LEAST_BIAS * variance**0.5:
                return degree
        return 4

    def uneven(self) -> str:
        """What the spread varies along."""
        chances = {}
        for name, sums in self.sums.items():
            is_category = isinstance(self.groups[name], list)
            # Spread about each tenth's own mean, so that a missed bend does not count.
            n, _, first, second, fourth, _ = sums[:, sums[0] > 1]
            within = (second - first**2 / n) / (n - 1)
            if len(n) > 1 and within.max() > _LEAST_SPREAD_RATIO**2 * within.min():
                kurtosis = max(3.0, fourth.sum() * n.sum() / second.sum() ** 2)
                # The cube root of a variance is nearly normal (Wilson and Hilferty).
                root = np.cbrt(within / np.average(within, weights=n - 1)) + 2 / (9 * (n - 1))
                chances[name] = _chance(
                    n - 1, root, np.full(len(n), (kurtosis - 1) / 9), None if is_category else 1
                )
        return self._worst(chances)

    def spread_form(self, name: str) -> tuple[bool, bool]:
        """For the log sd: whether log x serves better than x, and whether it takes a curve."""
        n, _, first, second, fourth, x = self.sums[name][:, self.sums[name][0] > 1]
        if len(n) < 3:
            return False, False
        logs = np.log(np.maximum((second - first**2 / n) / (n - 1), 1e-12))
        weights = (n - 1) / max(
            2.0, float(np.median(fourth * n / np.maximum(second, 1e-12) ** 2)) - 1
        )
        axes = [x / n, np.log(x / n)] if _is_wide(self.groups[name]) else [x / n]
        lines = [about_polynomial(axis, logs, weights, 1) for axis in axes]
        line = min(lines, key=lambda left: weights @ left**2)
        is_off = weights @ line**2 > special.chdtri(len(n) - 2, 0.02)
        is_curved = len(n) > 4 and is_off and np.ptp(line) > 2 * np.log(_LEAST_SPREAD_RATIO)
        degree = 3 if is_curved else 1
        misfits = [weights @ about_polynomial(axis, logs, weights, degree) ** 2 for axis in axes]
        return bool(misfits[-1] < misfits[0] - 1), bool(is_curved)
