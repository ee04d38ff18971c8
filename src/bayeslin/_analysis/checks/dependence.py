"""The findings that rows err together.

Nested labels, a time and the rows' order all show the same dependence, so only the account that
gains most likelihood is reported. Any other shows when the mended model is checked.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayeslin._analysis.checks.clusters import Levels
from bayeslin._analysis.checks.evidence import Evidence, is_serial
from bayeslin._analysis.checks.remedies import Remedies, either
from bayeslin._analysis.checks.samples import MOST
from bayeslin._analysis.checks.serial import Series
from bayeslin._analysis.checks.suspects import Label, Order
from bayeslin._analysis.checks.trends import about_polynomial
from bayeslin._analysis.checks.widening import Widening
from bayeslin._analysis.held_out import Scorer
from bayeslin._base.errors import counted
from bayeslin._base.values import Array
from bayeslin._design.rows import Rows

_LEAST_RATIO = 1.2
_LEAST_FOR_MEAN = 5  # levels. Fewer are seldom a sample, so the mean over them is what was meant
_MOST_TRIED = 3
_MOST_INFLATION = 10


@dataclass(frozen=True, eq=False)
class _Account:
    """The errors follow a label, or an order, or both for one column."""

    gain: float  # in log likelihood, for each row
    label: tuple[Label, Levels] | None = None
    order: tuple[Order, Series] | None = None

    def merit(self, n: int) -> float:
        """A near tie goes to a time column, then to a label, and last to the rows' order."""
        if self.order is None:
            return self.gain - 2 / n
        order = self.order[0]
        cost = (4 if order.by else 0) + (0 if order.time else 1 if order.by else 3)
        return self.gain * (1.02 if order.time else 1) - cost / n


class Dependence:
    def __init__(self, scorer: Scorer, rows: Rows, evidence: Evidence, is_bent: bool) -> None:
        self._scorer, self._rows, self._evidence = scorer, rows, evidence
        self.inflation = 1.0  # of the variance of the slope that `sentences` named
        self._remedies, self._is_bent = Remedies(scorer.fit), is_bent

    def sentences(self) -> list[str]:
        labels = self._evidence.labels
        accounts = [_Account(own[1].gain(), own) for own in labels.values()]
        for order, series in self._evidence.orders:
            if self._is_bent and _is_only_a_bend(series):
                continue
            gain = series.fitted(self._remedies.has_means(order.by))[3]
            accounts.append(_Account(gain, labels.get(order.by or ""), (order, series)))
        n = min(self._scorer.fit._stats._moments.rows, MOST)
        accounts = sorted(accounts, key=lambda account: -account.merit(n))[:_MOST_TRIED]
        causes = [own[0] for a in accounts for own in (a.label, a.order) if own]
        if not causes:
            return []
        widening = Widening(self._scorer, self._rows, causes)
        for account in accounts:
            found = self._of_label(widening, *account.label) if account.label else []
            if account.order:
                found += self._of_order(widening, *account.order, bool(account.label))
            if found:
                return found
        return []

    def _harm(self, widening: Widening, ratios: Array, counts_mean: bool = True) -> str:
        """Of the worst-hit slope, or else of the mean. Empty if it is too little to matter."""
        fit = self._scorer.fit
        named = {fit.names[j]: r for j, r in zip(widening.positions, ratios, strict=True)}
        mean = named.pop(fit.names[0], 0) if self._rows.design.intercept else 0
        name = max(named, key=lambda name: named[name], default="")
        if (ratio := named.get(name, 0)) >= _LEAST_RATIO:
            self.inflation = min(max(self.inflation, ratio**2), _MOST_INFLATION)
        else:
            name, ratio = "the average prediction", mean * counts_mean
        if ratio < _LEAST_RATIO:
            return ""
        return f"The interval for {name} should be about {ratio:.{int(ratio < 10)}f} times as wide."

    def _of_label(self, widening: Widening, label: Label, levels: Levels) -> list[str]:
        size = len(levels.n)
        if not (harm := self._harm(widening, widening.of_label(label), size >= _LEAST_FOR_MEAN)):
            return []
        number = counted(size, "level") if len(levels.of_cell) < MOST else "many levels"
        detail = f"correlation {levels.correlation:.2f}"
        detail = detail if label.unit is None else "beyond the groups that the model has"
        return [
            f"Clustered rows: those with the same {label.name} err together ({number}, {detail}). "
            f"{harm} {either(self._remedies.for_label(label.name, size, levels.is_coarser))}"
        ]

    def _of_order(self, widening: Widening, order: Order, series: Series, pool: bool) -> list[str]:
        has_means = self._remedies.has_means(order.by)
        if not (harm := self._harm(widening, widening.of_order(order, series, has_means))):
            return []
        options = self._remedies.for_order(order.time, order.by, series.codes[-1] + 1, pool)
        remedy = either(options) or (
            "No noise model allows for this beside these group terms. A term for the trend may "
            "take some of it up."
        )
        is_streamed = not self._rows.is_in_memory
        if "AR1" in remedy and is_streamed and (series.steps(series.rows) < 0).any():
            remedy += f" For AR1, first sort the rows by {order.time}."
        along = f"along {order.time}" if order.time else "along the rows' order"
        within = f", within {order.by}" if order.by else ""
        return [
            f"Serial correlation {along}{within}: each row errs like the one before it "
            f"(correlation {series.rho:.2f}). {harm} {remedy}"
        ]


def _is_only_a_bend(series: Series) -> bool:
    """In rows that are sorted by a predictor, a missed bend passes for a drift."""
    n, rows = np.bincount(series.codes), len(series.z)
    place = (np.arange(rows) - (np.cumsum(n) - n)[series.codes]) / n[series.codes]
    rest = about_polynomial(place, series.z, np.ones(rows), min(6, rows // 10))
    return not is_serial(replace(series, z=rest))
