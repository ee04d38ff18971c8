"""The ways in which a block's rows might depend on each other: labels, and orders in time."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._analysis.checks.samples import LevelSums, Stretch
from bayeslin._base.values import Array
from bayeslin._data.batch import Candidate, Meaning
from bayeslin._data.candidates import label_keys, scattered
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._noise.sandwich import ROLES
from bayeslin._results.posterior import Posterior

_MOST_TIMES = 3
_NUMBERS = "number", "date"


@dataclass(frozen=True)
class Label:
    """Rows that share a value of this column may err together.

    Where the model already lets the rows of a cluster do so, only different clusters are evidence.
    `unit` numbers that clustering, and a cell is the rows that share both.
    """

    name: str
    unit: int | None = None


@dataclass(frozen=True)
class Order:
    """Neighbours in `time` (None: the rows' order) may err together, within each level of `by`."""

    time: str | None = None
    by: str | None = None


@dataclass(frozen=True)
class Column:
    """What is known of a candidate without its rows."""

    meaning: Meaning
    is_numeric: bool
    is_predictor: bool  # the model takes it for a number


@dataclass(frozen=True, eq=False)
class Suspects:
    n: int
    columns: dict[str, Candidate]
    units: list[Array]  # the keys of the clusters that the model allows for
    groupings: dict[str, Array]  # the keys of the model's own groupings, and of its series
    predictors: set[str]

    @staticmethod
    def of(fit: Posterior, block: Block) -> Suspects:
        design = fit._stats._design
        batch = block.usable_batch()
        columns = {}
        predictors = set()
        if isinstance(design, FormulaDesign) and design.response and batch:
            taken = {name for name, _ in design.needs(design.response)} | {*design.roles.values()}
            taken = {name.casefold() for name in taken}
            columns = {k: v for k, v in batch.candidates().items() if k.casefold() not in taken}
            numbers = {name.casefold() for name, kind in design.requests() if kind in _NUMBERS}
            predictors = {name for name in columns if name.casefold() in numbers}
        groups = zip(design.groupings, block.groups, strict=True)
        groupings = {group.name: label_keys(labels) for group, (labels, _) in groups if labels}
        units = [groupings[group.name] for group in design.groupings if not group.is_absorbed]
        units += [label_keys(block.keys[role]) for role in ROLES if role in block.keys]
        if by := fit._noise.keys.get("series"):
            groupings.setdefault(by, label_keys(block.keys["series"]))
        return Suspects(len(block.X), columns, units, groupings, predictors)

    @cached_property
    def keys(self) -> dict[str, Array]:
        """Of the columns that could be labels."""
        return {name: v.keys for name, v in self.columns.items() if v.keys is not None}

    def _values(self, *meanings: Meaning) -> dict[str, Array]:
        found = ((name, v.values) for name, v in self.columns.items() if v.meaning in meanings)
        return {name: values for name, values in found if values is not None}

    @property
    def times(self) -> dict[str, Array]:
        return dict(itertools.islice(self._values("time", "date").items(), _MOST_TIMES))

    @property
    def clocks(self) -> dict[str, Array]:
        """The times that the model's groups or series run along. Hours worked, say, are none.

        Such a time rises within each group, or is a schedule that the groups share.
        """
        keys = next(iter(self.groupings.values()), np.zeros(self.n))
        clocks = {}
        for name, times in self.times.items():
            by_row = np.argsort(keys, kind="stable")
            by_time = np.lexsort([times, keys])
            is_step = np.diff(keys[by_row]) == 0
            longest = np.diff(np.flatnonzero(np.r_[True, ~is_step, True])).max()
            order = by_time if len(np.unique(times)) <= 2 * longest else by_row
            if (np.diff(times[order])[is_step] > 0).all() and not np.isnan(times).any():
                clocks[name] = times
        return clocks

    @property
    def places(self) -> dict[str, Array]:
        """One column for each of two directions, or none. A bare x or y is the last resort."""
        sides = [self._values(side) for side in ("east", "north")]
        if not all(sides):
            return {}
        return dict(max(side.items(), key=lambda column: len(column[0]) > 1) for side in sides)

    @property
    def described(self) -> dict[str, Column]:
        return {
            k: Column(v.meaning, v.values is not None, k in self.predictors)
            for k, v in self.columns.items()
        }

    def labels(self) -> list[Label]:
        units = range(len(self.units)) if self.units else [None]
        return [Label(name, unit) for name in self.keys for unit in units]

    def sums(self, label: Label, terms: Array) -> LevelSums:
        """By level or by cell. The first term is a weight, and three weighted terms are put last:
        the column's value, its key, and the unit's key."""
        values = self.columns[label.name].values
        levels = self.keys[label.name]
        cells = levels
        unit = np.zeros(self.n)
        if label.unit is not None:
            unit = self.units[label.unit]
            mixed = np.nan_to_num(levels).view(np.uint64) * np.uint64(3) + unit.view(np.uint64)
            cells = scattered(mixed) + 0 * levels
        more = [
            terms[0] * (np.nan if values is None else values),
            terms[0] * levels,
            terms[0] * unit,
        ]
        return LevelSums.of(cells, [*terms, *more])

    def orders(self) -> list[Order]:
        """One for each stretch. A series' stretch has all the times as columns."""
        return [Order(), *map(Order, self.times), *(Order(by=name) for name in self.keys)]

    def stretch(self, order: Order, columns: dict[object, Array]) -> Stretch:
        """Whole series; or, of a single series, its earliest rows."""
        times = self.times
        keys = times[order.time] if order.time and not order.by else np.zeros(self.n)
        keys = self.keys[order.by] if order.by else keys
        return Stretch.of(keys, columns | {Order(name): values for name, values in times.items()})

    def offer(self, order: Order) -> bool:
        return order.by in (None, *self.keys) and order.time in (None, *self.times)
