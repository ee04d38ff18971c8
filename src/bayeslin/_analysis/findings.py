"""Tests on the tallied residuals, and the sentences that they lead to.

A finding must be both unlikely by chance and large enough to matter, since with a million rows
every model is detectably wrong. Each kind is raised for about 1% of well-specified models or fewer.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._analysis.tallies import FITTED, TAIL_PROBABILITIES, Groups, Tally
from bayeslin._base.errors import counted
from bayeslin._base.values import Array
from bayeslin._noise.base import Noise
from bayeslin._noise.student_t import StudentT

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


@dataclass(frozen=True)
class Findings:
    tally: Tally
    groups: dict[str, Groups]
    level: float
    can_write_terms: bool  # the model has a formula
    noise: Noise
    can_model_noise: bool  # group terms rule that out

    def sentences(self) -> list[str]:
        uneven = self._uneven_spread()
        return [*self._curvature(), *uneven, *self._heavy_tails(bool(uneven)), *self._influence()]

    def _worst(self, chances: dict[str, float]) -> str:
        """A predictor if one will do, since the remedy can then name it. Empty if there is none."""
        found = {name: p for name, p in chances.items() if p < _CHANCE / 2 / len(self.groups)}
        named = {name: p for name, p in found.items() if name != FITTED} or found
        return min(named, key=lambda name: named[name], default="")

    def _curvature(self) -> list[str]:
        chances = {}
        for name, sums in self.tally.sums.items():
            n, _, first, second, _ = sums[:, sums[0] > 0]
            if (
                not isinstance(self.groups[name], list)
                and len(n) > 2
                and np.ptp(first / n) > 2 * _LEAST_BIAS
            ):
                pooled = (second - first**2 / n).sum() / max(n.sum() - len(n), 1)
                chances[name] = _chance(
                    n, first / n, np.maximum(second / n - (first / n) ** 2, max(pooled, 0.9)), 2
                )
        if not (name := self._worst(chances)):
            return []
        labels, (n, _, first, _, _) = fifths(self.tally.sums[name], self.groups[name])
        i = int(np.argmax(np.abs(first) / np.sqrt(n)))
        remedy = "Try an interaction, a spline or the logarithm of the response."
        if name != FITTED:
            remedy = (
                f"Try poly({_term(name)}, 2) or bs({_term(name)}, df=5)."
                if self.can_write_terms
                else f"Add powers of {name}."
            )
        return [
            f"Curvature: the fit misses a bend along {name}. In the {labels[i]}, rows lie "
            f"{abs(first[i]) / n[i]:.2f} sd {'above' if first[i] > 0 else 'below'} it on average. "
            f"{remedy}"
        ]

    def _uneven_spread(self) -> list[str]:
        chances = {}
        for name, sums in self.tally.sums.items():
            is_category = isinstance(self.groups[name], list)
            # Spread about each tenth's own mean, so that a missed bend does not count.
            n, _, first, second, fourth = sums[:, sums[0] > 1]
            within = (second - first**2 / n) / (n - 1)
            if len(n) > 1 and within.max() > _LEAST_SPREAD_RATIO**2 * within.min():
                kurtosis = max(3.0, fourth.sum() * n.sum() / second.sum() ** 2)
                # The cube root of a variance is nearly normal (Wilson and Hilferty).
                root = np.cbrt(within / np.average(within, weights=n - 1)) + 2 / (9 * (n - 1))
                chances[name] = _chance(
                    n - 1, root, np.full(len(n), (kurtosis - 1) / 9), None if is_category else 1
                )
        if not (name := self._worst(chances)):
            return []
        labels, (n, inside, _, second, _) = fifths(self.tally.sums[name], self.groups[name])
        is_category = isinstance(self.groups[name], list)
        quiet, noisy = (
            f"{inside[i] / n[i]:.0%} of rows in "
            f"{f'level {labels[i]!r}' if is_category else f'the {labels[i]}'}"
            for i in (np.argmin(second / n), np.argmax(second / n))
        )
        remedy = "Try the logarithm of the response."
        if len(self.groups) > 1 and self.can_model_noise:  # there is a predictor to name
            option = self._spread_option(name)
            remedy = f"Let the spread vary with {option}, or fit the logarithm of the response."
        return [
            f"Uneven spread along {name}: {self.level:.0%} intervals cover {quiet}, but {noisy}. "
            f"{remedy}"
        ]

    def _spread_option(self, name: str) -> str:
        edges, term = self.groups[name], _term(name)
        if name == FITTED:
            term = " + ".join(_term(other) for other in list(self.groups)[1:6])
        elif not isinstance(edges, list) and 0 < 5 * edges[0] < edges[-1]:
            term = f"log({term})"
        present = self.noise._spread
        if present and name != FITTED and name in present and not isinstance(edges, list):
            term, present = f"poly({term}, 3)", None if present.strip("~ ") == term else present
        spread = f"{present} + {term}" if present else f"~ {term}"
        kind = "StudentT" if isinstance(self.noise, StudentT) else "Gaussian"
        return f'noise={kind}(spread="{spread}") (--spread "{spread}")'

    def _heavy_tails(self, is_uneven: bool) -> list[str]:
        n, seen = self.tally.sums[FITTED][0].sum(), self.tally.beyond
        expected = n * TAIL_PROBABILITIES
        chances = np.where(
            seen > 2 * expected, special.gammainc(np.maximum(seen, 1e-9), expected), 1
        )
        i = int(np.argmin(chances))
        if chances[i] > _CHANCE / 2:
            return []
        spread = self.noise._spread
        usual = f"{expected[i]:,.0f}" if expected[i] >= 10 else f"{expected[i]:.2g}"
        sentences = [
            f"Heavy tails or outliers: {counted(seen[i], 'row')} outside the "
            f"{100 - 100 * TAIL_PROBABILITIES[i]:.10g}% interval, where {usual} would be expected."
        ]
        if is_uneven:
            sentences.append("Uneven spread can cause this, so mend that first.")
        sentences.append("Check those rows for errors.")
        if self.can_model_noise and self.noise != StudentT(spread=spread):
            options = f'spread="{spread}"' if spread else ""
            sentences.append(
                f"To discount them, use noise=StudentT({options}) (--noise student-t)."
            )
        return [" ".join(sentences)]

    def _influence(self) -> list[str]:
        if not (rows := self.tally.influential):
            return []
        named = ", ".join(f"{row + 1:,} (Cook's distance {distance:.2g})" for distance, row in rows)
        return [
            f"Influential rows, counting from 1: {named}. Each is far from the others' fit, and "
            "moves it a lot. Check the values, and compare the fit without them."
        ]


def _term(name: str) -> str:
    return name if name.isidentifier() or name.endswith(")") else f"`{name}`"
