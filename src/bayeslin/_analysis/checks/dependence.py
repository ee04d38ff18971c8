"""The findings that rows err together.

Nested labels, a time and the rows' order all show the same dependence, so only the account that
gains most likelihood is reported. Any other shows when the mended model is checked.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._analysis.checks.changes import Change, Outline
from bayeslin._analysis.checks.clusters import Levels
from bayeslin._analysis.checks.evidence import Evidence, is_serial
from bayeslin._analysis.checks.finding import LEAST_RATIO, Fault, Finding, harm
from bayeslin._analysis.checks.remedies import A_SAMPLE, LEAST_CLUSTERS, Remedies
from bayeslin._analysis.checks.samples import MOST
from bayeslin._analysis.checks.serial import Series
from bayeslin._analysis.checks.suspects import Label, Order
from bayeslin._analysis.checks.trends import about_polynomial
from bayeslin._analysis.checks.widening import Widening
from bayeslin._analysis.held_out import Scorer
from bayeslin._base.errors import counted
from bayeslin._base.values import Array
from bayeslin._design.rows import Rows
from bayeslin._noise.ar1 import AR1

_MEAN = "the average prediction"
_LEAST_MENDED = 1.05  # as `LEAST_RATIO`. Mending is free, so it is worth a smaller gain
_BEYOND_A_DRIFT = 1.25
_ENOUGH_LEVELS = 20  # for a sandwich on them to cost little width
_LEAST_FOR_MEAN = 5  # levels. Fewer are seldom a sample, so the mean over them is what was meant
_MOST_TRIED = 3
_MOST_INFLATION = 10


@dataclass(frozen=True, eq=False)
class _Account:
    """The errors follow a label, or an order, or both for one column."""

    gain: float  # in log likelihood, for each row
    label: tuple[Label, Levels] | None = None
    order: tuple[Order, Series] | None = None

    @property
    def has_few_levels(self) -> bool:
        """Such a label is as often a predictor that was left out, and so comes after the others."""
        return self.order is None and self.label is not None and len(self.label[1].n) < A_SAMPLE

    def merit(self, n: int) -> float:
        """A near tie goes to a time column, then to a label, and last to the rows' order."""
        if self.order is None:
            return self.gain - 2 / n
        order = self.order[0]
        cost = (4 if order.by else 0) + (0 if order.time else 1 if order.by else 3)
        return self.gain * (1.02 if order.time else 1) - cost / n


class Dependence:
    def __init__(self, scorer: Scorer, rows: Rows, evidence: Evidence, bent: str) -> None:
        """`bent` is what the fit misses a bend along, if anything."""
        self._scorer = scorer
        self._rows = rows
        self._evidence = evidence
        self._bent = bent
        self.inflation = 1.0  # of the variance of the slope that `findings` named
        self._remedies = Remedies(scorer.fit)
        self._outline = Outline.of(scorer.fit._model)
        # For each series' label: its time, and how far the drift along that widens an interval.
        self._drifts: dict[str | None, tuple[str | None, float]] = {}

    def findings(self) -> list[Finding]:
        found = self._of_best_account()
        clustered = next(
            (
                f.remedies[0].pools
                for f in found
                if f.fault == Fault.GROUPS and f.remedies[0].keeps_question
            ),
            None,
        )
        return found + self._of_slopes(clustered) + self._of_leftover()

    def _of_best_account(self) -> list[Finding]:
        """The first that matters, or else the first at all. Mere advice hides no other."""
        # Rows at one value of a predictor share any bend that is missed along it.
        labels = {
            name: found for name, found in self._evidence.labels.items() if name != self._bent
        }
        accounts = [_Account(found[1].gain(), found) for found in labels.values()]
        for order, series in self._evidence.orders:
            if order.by in self._evidence.predictors and order.by not in labels:
                continue
            if self._bent and not (order.by or order.time) and _is_only_a_bend(series):
                continue
            gain = series.fitted(self._remedies.has_means(order.by))[3]
            accounts.append(_Account(gain, labels.get(order.by or ""), (order, series)))
        n = min(self._scorer.fit._stats._moments.rows, MOST)
        accounts = sorted(accounts, key=lambda a: (a.has_few_levels, -a.merit(n)))[:_MOST_TRIED]
        causes = [part[0] for a in accounts for part in (a.label, a.order) if part]
        if not causes:
            return []
        widening = Widening(self._scorer, self._rows, causes)
        minor: list[Finding] = []
        advised: list[Finding] = []
        for account in accounts:
            found = self._of_order(widening, *account.order) if account.order else []
            found = (self._of_label(widening, *account.label) if account.label else []) + found
            if all(finding.is_minor for finding in found):
                minor = minor or found
            elif account.order or found[0].remedies[0].keeps_question:
                return found + advised * (not account.label)
            else:
                advised = advised or found
        return minor + advised

    def _worst(
        self, widening: Widening, ratios: Array, counts_mean: bool, is_reported: bool = True
    ) -> tuple[str, float]:
        """The worst-hit slope, or else the mean; and how many times as wide it should be."""
        fit = self._scorer.fit
        named = {fit.names[j]: r for j, r in zip(widening.positions, ratios, strict=True)}
        mean = named.pop(fit.names[0], 0) * counts_mean if self._rows.design.intercept else 0
        name = max(named, key=lambda name: named[name], default="")
        if (ratio := named.get(name, 0)) >= LEAST_RATIO and is_reported:
            self.inflation = min(max(self.inflation, ratio**2), _MOST_INFLATION)
        return (name, ratio) if ratio >= min(LEAST_RATIO, mean) and name else (_MEAN, mean)

    def _of_label(self, widening: Widening, label: Label, levels: Levels) -> list[Finding]:
        size = len(levels.n)
        slopes = self._evidence.slopes.get(label.name)
        name, ratio = self._worst(widening, widening.of_label(label), size >= _LEAST_FOR_MEAN)
        if slopes and not self._stands(label.name, slopes.term, slopes.ratio(has_means=True)):
            slopes = None
        is_further = bool(self._outline.ties or self._remedies.clusters)
        if ratio < (LEAST_RATIO if is_further else _LEAST_MENDED):
            return []
        number = counted(size, "level") if len(levels.of_cell) < MOST else "many levels"
        detail = f"correlation {levels.correlation:.2f}"
        detail = detail if label.unit is None else "beyond the groups that the model has"
        also = f", and their slopes of {slopes.term} differ" if slopes else ""
        term = slopes.term if slopes else None
        remedies = self._remedies.for_label(label.name, size, levels.is_coarser, term)
        is_worth_it = size >= A_SAMPLE and name != _MEAN
        if is_further and not is_worth_it and not (levels.is_coarser and size >= _ENOUGH_LEVELS):
            # The slopes would gain little, and would lose the sandwich on the present groups.
            remedies = [replace(change, keeps_question=False) for change in remedies]
        finding = Finding(
            Fault.GROUPS,
            f"Clustered rows: those with the same {label.name} err together ({number}, {detail})"
            f"{also}. {harm(name, ratio)}",
            f"rows with the same {label.name} err together{also}",
            remedies,
            is_minor=ratio < LEAST_RATIO and not (slopes and slopes.ratio(True) >= LEAST_RATIO),
        )
        return [finding]

    def _of_order(self, widening: Widening, order: Order, series: Series) -> list[Finding]:
        has_means = self._remedies.has_means(order.by)
        # A faint drift, or one that a missed bend explains, is worth mending but not reporting.
        is_doubtful = not order.by and (
            not is_serial(series) or (bool(self._bent) and _is_only_a_bend(series))
        )
        ratios = widening.of_order(order, series, has_means)
        name, ratio = self._worst(widening, ratios, True, not is_doubtful)
        self._drifts[order.by] = order.time, ratio
        is_unsorted = not self._rows.is_in_memory and (series.steps(series.rows) < 0).any()
        along = f"along {order.time}" if order.time else "along the rows' order"
        where = along + (f", within {order.by}" if order.by else "")
        finding = Finding(
            Fault.CORRELATION,
            f"Serial correlation {where}: each row errs like the one before it (correlation "
            f"{series.rho:.2f}). {harm(name, ratio)}",
            f"each row errs like the one before it, {where}",
            self._remedies.for_order(order.time, order.by, series.codes[-1] + 1),
            "No noise model allows for this beside the rest. A term for the trend may take it up.",
            f"For AR1, first sort the rows by {order.time}." if is_unsorted else "",
            is_minor=ratio < LEAST_RATIO or is_doubtful,
        )
        return [finding]

    def _stands(self, name: str, term: str, ratio: float) -> bool:
        """Drifting errors make the slope of any slow column scatter too, and explain it better.

        The slope of time itself is the exception. A drift along it is as often that slope.
        """
        if any(name == time and drift >= LEAST_RATIO for time, drift in self._drifts.values()):
            return False  # series that drift apart give each time a slope of its own
        time, explained = self._drifts.get(name, (None, 0.0))
        is_time = time is None or time in term
        return ratio >= _LEAST_MENDED and (is_time or ratio > _BEYOND_A_DRIFT * explained)

    def _of_slopes(self, clustered: str | None) -> list[Finding]:
        """The label that matters most. That of a finding of clusters has had its say."""
        remedies, model = self._remedies, self._scorer.fit._model
        found = [
            (slopes.ratio(remedies.has_means(name)), name, slopes.term, slopes.term)
            for name, slopes in self._evidence.slopes.items()
            if name != self._bent and (remedies.is_grouping(name) or not clustered)
        ]
        found += [(a.ratio, a.grouping, a.slope, a.coefficient) for a in model.alarms if a.slope]
        ratio, name, term, coefficient = max(
            (one for one in found if self._stands(one[1], one[2], one[0])),
            key=lambda one: (remedies.is_grouping(one[1]), one[0]),
            default=(0.0, "", "", ""),
        )
        if ratio < LEAST_RATIO and not remedies.is_grouping(name):
            return []
        changes = [remedies.pooled(name, term), remedies.sandwich([name])]
        if self._outline.ties and name not in self._outline.ties:
            changes = [replace(change, keeps_question=False) for change in changes]
        finding = Finding(
            Fault.SLOPES,
            f"Varying slopes: that of {term} differs from one {name} to another. "
            f"{harm(coefficient, ratio)}",
            f"the slope of {term} differs from one {name} to another",
            changes[:1] if model.priors.is_sampled else changes,
            is_minor=ratio < LEAST_RATIO,
        )
        return [finding]

    def _of_leftover(self) -> list[Finding]:
        leftover, fit = self._evidence.leftover, self._scorer.fit
        if leftover is None or (serial := fit._noise.correlation) is None:
            return []
        nodes: Any = fit._joint.nodes
        changes = []
        if (
            leftover.wants_nugget
            and isinstance(serial, AR1)
            and not nodes.noise.correlation.has_own
        ):
            changes.append(Change(correlation=replace(serial, nugget=True)))
        assert fit._stats._series is not None
        if serial.by and len(fit._stats._series.subjects) >= LEAST_CLUSTERS:
            changes.append(self._remedies.sandwich([serial.by]))
        apart = counted(leftover.lag, "row")
        finding = Finding(
            Fault.CORRELATION,
            f"Correlation left over: beside {type(serial).__name__}, errors {apart} apart still go "
            f"together (correlation {leftover.correlation:.2f}).",
            f"errors {apart} apart still go together",
            changes,
            "A term for a season or a trend may take it up.",
        )
        return [finding]


def _is_only_a_bend(series: Series) -> bool:
    """In rows that are sorted by a predictor, a missed bend passes for a drift."""
    n = np.bincount(series.codes)
    rows = len(series.z)
    place = (np.arange(rows) - (np.cumsum(n) - n)[series.codes]) / n[series.codes]
    rest = about_polynomial(place, series.z, np.ones(rows), min(6, rows // 10))
    return not is_serial(replace(series, z=rest))
