"""Which labels and orders the errors follow, beyond chance, given how many were tried."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._analysis.checks.clusters import Levels, terms_of
from bayeslin._analysis.checks.remedies import Remedies
from bayeslin._analysis.checks.samples import Stretch
from bayeslin._analysis.checks.serial import Series
from bayeslin._analysis.checks.suspects import Label, Order, Suspects
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._results.posterior import Posterior

_CHANCE = 0.01  # for all the labels together, and again for all the orders
_LEAST_RHO = 0.15
_SORTED = 0.9  # steps one way less steps the other, as a share of all


def sample_errors(fit: Posterior, block: Block, z: Array, fitted: Array, counts: Array) -> Any:
    """Level sums by `Label`, and stretches by `Order`. z is NaN where a row has no score."""
    suspects, remedies = Suspects.of(fit, block), Remedies(fit)
    if len(suspects.units) < len(remedies.clusters):  # a loaded model's labels are not kept
        return {}
    terms = terms_of(np.nan_to_num(z), counts)
    labels = (label for label in suspects.labels() if not remedies.is_grouping(label.name))
    found: dict[Any, Any] = {label: suspects.sums(label, terms) for label in labels}
    # Rows with counts are in no order, and a clustered or AR1 fit has had the remedy.
    if block.counts is None and not remedies.clusters and not remedies.is_serial:
        columns: dict[object, Array] = {"z": z, "y": block.response, "fitted": fitted}
        found |= {order: suspects.stretch(order, columns) for order in suspects.orders()}
    return found


@dataclass(frozen=True, eq=False)
class Evidence:
    labels: dict[str, tuple[Label, Levels]]
    orders: list[tuple[Order, Series]]

    @staticmethod
    def of(samples: dict[Any, Any]) -> Evidence:
        orders = _orders(samples)
        # Rows sorted by a numbered group show its effects as a drift, however smooth they are.
        drifts = any(order.time is None for order, _ in orders)
        return Evidence(_labels(samples, must_be_rough=not drifts), orders)


def is_serial(series: Series, n_tests: int = 1) -> bool:
    return series.chance() < _CHANCE / n_tests and series.rho >= _LEAST_RHO


def _labels(samples: dict[Any, Any], must_be_rough: bool) -> dict[str, tuple[Label, Levels]]:
    """A label must stand out beside each clustering that the model already has."""
    tests: dict[str, list[tuple[float, Label, Levels]]] = {}
    for label, sums in samples.items():
        if isinstance(label, Label):
            levels = Levels.of(sums, label.unit is not None, scale_cells=True)
            chance = levels.chance(must_be_rough) if levels.is_testable else np.inf
            tests.setdefault(label.name, []).append((chance, label, levels))
    weakest = [max(own, key=lambda test: test[0]) for own in tests.values()]
    limit = _CHANCE / max(sum(chance <= 1 for chance, *_ in weakest), 1)
    return {label.name: (label, levels) for chance, label, levels in weakest if chance < limit}


def _orders(samples: dict[Any, Any]) -> list[tuple[Order, Series]]:
    tests = list(_series(samples))
    return [(order, series) for order, series in tests if is_serial(series, len(tests))]


def _series(samples: dict[Any, Any]) -> Iterator[tuple[Order, Series]]:
    for kept, stretch in samples.items():
        if isinstance(kept, Order):
            times = [c.time for c in stretch.columns if isinstance(c, Order) and kept.by]
            for order in kept, *(Order(time, kept.by) for time in times):
                series = Series.of(stretch, order)
                if series and (order.time or not _is_sorted_by_response(stretch, series)):
                    yield order, series


def _is_sorted_by_response(stretch: Stretch, series: Series) -> bool:
    """That puts like errors together, whatever the rows are. A steady trend is not such a case."""

    def one_way(name: str) -> float:
        signs = np.sign(series.steps(stretch.columns[name][series.rows]))
        return float(abs(signs.sum()) / np.count_nonzero(signs)) if signs.any() else 0.0

    return one_way("y") > _SORTED > one_way("fitted")
