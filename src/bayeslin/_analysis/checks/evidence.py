"""What the errors follow, beyond chance, given how many things were tried."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special

from bayeslin._analysis.checks.clusters import Levels
from bayeslin._analysis.checks.gathering import Gathered
from bayeslin._analysis.checks.places import neighbours_correlation
from bayeslin._analysis.checks.samples import Stretch
from bayeslin._analysis.checks.seasons import Season
from bayeslin._analysis.checks.serial import Series
from bayeslin._analysis.checks.slopes import Slopes
from bayeslin._analysis.checks.suspects import Label, Order
from bayeslin._base.values import Array

_CHANCE = 0.01  # for each kind of finding
_CHANCE_IN_TIME = 0.05
_LEAST_RHO = 0.15
_LEAST_SLACK = 0.2
_SORTED = 0.9  # steps one way less steps the other, as a share of all
_MOSTLY_ALONE = 0.5  # of a number's values have one row, so it is a measurement and no code
_BARS, _THINS_OUT = 7, 6
_FEW_LEVELS = 5
_FADES = 1.08  # errors a few rows apart differ this many times more than neighbours, in squares
_FADES_IF_SORTED = 1.4  # the same, where the response rises or falls along the rows
_LEAST_LOG_SD = 0.2  # the sd of the levels' log noise sds
_LAGS = 12


@dataclass(frozen=True)
class Leftover:
    """Correlation among the steps that a model of the series takes for independent."""

    lag: int
    correlation: float
    wants_nugget: bool


@dataclass(frozen=True, eq=False)
class Evidence:
    labels: dict[str, tuple[Label, Levels]] = field(default_factory=dict)
    orders: list[tuple[Order, Series]] = field(default_factory=list)
    slopes: dict[str, Slopes] = field(default_factory=dict)  # the clearest for each label
    noisy: dict[str, float] = field(default_factory=dict)  # by grouping, the sd of the log sds
    leftover: Leftover | None = None
    season: tuple[str, Season] | None = None
    places: tuple[list[str], float] | None = None  # the columns, and neighbours' correlation
    identifiers: list[str] = field(default_factory=list)  # labels that no two rows share
    predictors: frozenset[str] = frozenset()  # labels that the model takes for numbers
    times: frozenset[str] = frozenset()

    @staticmethod
    def of(found: Gathered) -> Evidence:
        false = {name for name in found.responses if _is_false_label(found, name)}
        orders = _orders(found, false)
        # Rows sorted by a numbered group show its effects as a drift, however smooth they are.
        drifts = any(order.time is None for order, _ in orders)
        labels = _labels(found, false, must_be_rough=not drifts)
        return Evidence(
            labels,
            orders,
            _slopes(found, false, {*labels, *found.sizes}),
            _noisy(found),
            _leftover(found.series),
            _season(found),
            _places(found.places),
            _identifiers(found),
            frozenset(name for name, column in found.columns.items() if column.is_predictor),
            frozenset(found.times),
        )


def is_serial(series: Series, n_tests: int = 1) -> bool:
    return series.chance() < _CHANCE / n_tests and series.rho >= _LEAST_RHO


def _identifiers(found: Gathered) -> list[str]:
    """Names and codes come before other numbers, which may differ in every row by chance."""
    unique = [name for name, sums in found.responses.items() if sums.sums[0].max(initial=0) == 1]
    columns = found.columns
    return sorted(unique, key=lambda k: columns[k].is_numeric and columns[k].meaning != "code")


def _is_false_label(found: Gathered, name: str) -> bool:
    """Whether a column is a measurement; or speaks of the response, as a censoring flag does."""
    n, first, second, values = found.responses[name].sums
    column = found.columns[name]
    if not len(n):
        return True
    if (
        column.is_numeric
        and column.meaning != "code"
        and _is_a_histogram(n[np.argsort(values / n)])
    ):
        return True
    variances = second / n - (first / n) ** 2
    is_constant = (n >= _FEW_LEVELS) & (variances <= 1e-9 * (second / n))
    return len(n) <= _FEW_LEVELS and bool(is_constant.any() or column.meaning == "flag")


def _is_a_histogram(sizes: Array) -> bool:
    """Whether these rows at each value of a number, in order, are those of a measurement.

    Most of its values then stand alone; or a few have most of the rows; or the rows rise to a peak
    and thin out. A code's value says nothing of the size of its group.
    """
    if np.sum(sizes == 1) > _MOSTLY_ALONE * len(sizes) or sizes.std() > sizes.mean():
        return True
    parts = np.array([part.mean() for part in np.array_split(sizes, min(len(sizes), _BARS))])
    ups_and_downs = np.abs(np.diff(parts)).sum() / (2 * parts.max() - parts[0] - parts[-1] + 1e-9)
    return bool(parts.max() > _THINS_OUT * parts.min() and ups_and_downs < 1.1)


def _labels(
    found: Gathered, false: set[str], must_be_rough: bool
) -> dict[str, tuple[Label, Levels]]:
    """A label must stand out beside each clustering that the model already has."""
    tests: dict[str, list[tuple[float, Label, Levels]]] = {}
    for label, sums in found.labels.items():
        if label.name not in false:
            column = found.columns[label.name]
            levels = Levels.of(sums, label.unit is not None, scale_cells=True)
            is_doubted = column.is_predictor or (must_be_rough and column.meaning != "code")
            chance = levels.chance(is_doubted) if levels.is_testable else np.inf
            tests.setdefault(label.name, []).append((chance, label, levels))
    weakest = [max(of_label, key=lambda test: test[0]) for of_label in tests.values()]
    limit = _CHANCE / max(sum(chance <= 1 for chance, *_ in weakest), 1)
    return {label.name: (label, levels) for chance, label, levels in weakest if chance < limit}


def _slopes(found: Gathered, false: set[str], known: set[str]) -> dict[str, Slopes]:
    """`known` are the labels that the model has, or that the errors follow in their means."""
    tests = [
        (slopes.chance(name in known), name, slopes)
        for name, sums in found.slopes.items()
        if name not in false and (name in known or not found.columns[name].is_predictor)
        for slopes in Slopes.each(sums, found.slope_terms)
    ]
    n_known = sum(name in known for _, name, _ in tests)
    clear = [
        (name, slopes)
        for chance, name, slopes in tests
        if chance < (_CHANCE / n_known if name in known else _CHANCE / 2 / len(tests))
        and slopes.term not in found.varying.get(name, ())
    ]
    return dict(sorted(clear, key=lambda pair: pair[1].scatter))


def _noisy(gathered: Gathered) -> dict[str, float]:
    """Levene's test: an analysis of variance of the errors' sizes.

    A level's own effects tie its errors to each other, and so their sizes too. With leverage h,
    that multiplies the variance between levels by about 1/(1 − h), against that within them.
    """
    found = {}
    sizes = gathered.sizes
    for name, sums in sizes.items():
        levels = Levels.of(sums, has_cells=False)
        if not levels.is_testable:
            continue
        leverage = (1 + len(gathered.varying.get(name, ()))) / levels.n.mean()
        levels = replace(levels, within=levels.within / max(1 - leverage, _LEAST_SLACK))
        if levels.chance(False) < _CHANCE / len(sizes):
            found[name] = float(levels.shared**0.5 / np.average(levels.mean, weights=levels.n))
    return {name: sd for name, sd in found.items() if sd >= _LEAST_LOG_SD}


def _orders(found: Gathered, false: set[str]) -> list[tuple[Order, Series]]:
    tests = [test for test in _series(found) if test[0].by not in false]
    return [test for test in tests if is_serial(test[1], len(tests)) or _may_drift(*test)]


def _may_drift(order: Order, series: Series) -> bool:
    """One row at each time is seldom independent, and a short series shows that only faintly."""
    is_one_series = order.time is not None and order.by is None
    return is_one_series and series.chance() < _CHANCE_IN_TIME and series.rho >= _LEAST_RHO


def _series(found: Gathered) -> Iterator[tuple[Order, Series]]:
    for kept, stretch in found.orders.items():
        times = [c.time for c in stretch.columns if isinstance(c, Order) and kept.by]
        for order in kept, *(Order(time, kept.by) for time in times):
            series = Series.of(stretch, order)
            if series and (order.time or _is_in_time_order(stretch, series)):
                yield order, series


def _is_in_time_order(stretch: Stretch, series: Series) -> bool:
    """Whether the rows' own order may be that of time. Cross-sections are often sorted too.

    It is not if the table has times, and none of them rises. Nor is it if the rows are sorted by
    the response, or if neighbours are no more alike than rows a few apart: sorting by anything
    that goes with the response gives slow drifts, and nothing else.
    """

    def one_way(column: Any) -> float:
        signs = np.sign(np.nan_to_num(series.steps(stretch.columns[column][series.rows])))
        return float(signs.sum() / np.count_nonzero(signs)) if signs.any() else 0.0

    times = [column for column in stretch.columns if isinstance(column, Order)]
    if times and max(map(one_way, times)) < _SORTED:
        return False
    if not times and np.mean(series.steps(series.rows) == 1) < _SORTED:  # the series are scattered
        return False
    if abs(one_way("y")) > _SORTED > abs(one_way("fitted")):
        return False
    near, *farther = (1 - series.lagged(lag)[0] for lag in range(1, 5))
    y = stretch.columns["y"][series.rows]
    is_nearly_sorted = np.ptp(y) > 0 and abs(np.corrcoef(y, np.arange(len(y)))[0, 1]) > _SORTED
    return bool(np.mean(farther) > (_FADES_IF_SORTED if is_nearly_sorted else _FADES) * near)


def _leftover(stretch: Stretch | None) -> Leftover | None:
    """Noise of each row's own makes neighbouring steps cancel, and those a few apart agree."""
    series = stretch and Series.of(stretch, Order("time", "series"))
    if not series:
        return None
    r, pairs = np.transpose([series.lagged(lag) for lag in range(1, _LAGS + 1)])
    errors = 1 / np.sqrt(np.maximum(pairs, 1))
    near = np.flatnonzero(pairs[1:4]) + 1
    if len(near):
        gap = np.average(r[near], weights=pairs[near]) - r[0]
        gap_error = np.sqrt(1 / pairs[0] + 1 / pairs[near].sum())
        if gap >= _LEAST_RHO and special.ndtr(-gap / gap_error) < _CHANCE / 2:
            lag = int(near[np.argmax(r[near])])
            return Leftover(lag + 1, float(r[lag]), wants_nugget=True)
    lag = int(np.argmax(r / errors))
    if r[lag] >= _LEAST_RHO and special.ndtr(-r[lag] / errors[lag]) < _CHANCE / 2 / _LAGS:
        return Leftover(lag + 1, float(r[lag]), wants_nugget=False)
    return None


def _season(found: Gathered) -> tuple[str, Season] | None:
    seasons = {
        time: Season.of(stretch.keys, stretch.columns["z"], found.columns[time].meaning == "date")
        for time, stretch in found.times.items()
    }
    clear = [
        (time, s) for time, s in seasons.items() if s and s.chance < _CHANCE / 2 / len(seasons)
    ]
    return max(clear, key=lambda pair: pair[1].share, default=None)


def _places(stretch: Stretch | None) -> tuple[list[str], float] | None:
    if stretch is None:
        return None
    names = [name for name in stretch.columns if name is not None]
    places = np.column_stack([stretch.columns[name] for name in names])
    correlation, chance = neighbours_correlation(places, stretch.columns[None])
    return (names, correlation) if correlation >= _LEAST_RHO and chance < _CHANCE else None
