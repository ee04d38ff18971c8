"""The ways in which a block's rows might depend on each other: labels, and orders in time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeslin._analysis.checks.samples import LevelSums, Stretch
from bayeslin._base.values import Array
from bayeslin._data.batch import Candidate
from bayeslin._data.candidates import label_keys, scattered
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._noise.sandwich import ROLES
from bayeslin._results.posterior import Posterior

_MOST_TIMES = 3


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


@dataclass(frozen=True, eq=False)
class Suspects:
    n: int
    columns: dict[str, Candidate]
    units: list[Array]  # the keys of the clusters that the model allows for

    @staticmethod
    def of(fit: Posterior, block: Block) -> Suspects:
        design, batch = fit._stats._design, block.usable_batch()
        columns = {}
        if isinstance(design, FormulaDesign) and design.response and batch:
            own = {name for name, _ in design.needs(design.response)} | {*design.roles.values()}
            own = {name.casefold() for name in own}
            columns = {k: v for k, v in batch.candidates().items() if k.casefold() not in own}
        groups = zip(block.groups, design.groupings, strict=True)
        known = [labels for (labels, _), grouping in groups if not grouping.is_absorbed]
        known += [block.keys[role] for role in ROLES if role in block.keys]
        return Suspects(len(block.X), columns, [label_keys(own) for own in known if own])

    @property
    def times(self) -> dict[str, Array]:
        found = [(k, v.values) for k, v in self.columns.items() if v.is_time]
        return {name: values for name, values in found[:_MOST_TIMES] if values is not None}

    def labels(self) -> list[Label]:
        units = range(len(self.units)) if self.units else [None]
        return [Label(name, unit) for name in self.columns for unit in units]

    def sums(self, label: Label, terms: Array) -> LevelSums:
        """By level or by cell. The first term is a weight, and three weighted terms are put last:
        the column's value, its key, and the unit's key."""
        column, nothing = self.columns[label.name], np.zeros(self.n)
        keys = column.keys
        unit = nothing if label.unit is None else self.units[label.unit]
        if label.unit is not None:
            mixed = np.nan_to_num(keys).view(np.uint64) * np.uint64(3) + unit.view(np.uint64)
            keys = scattered(mixed) + 0 * keys
        value = np.nan if column.values is None else column.values
        more = [terms[0] * value, terms[0] * column.keys, terms[0] * unit]
        return LevelSums.of(keys, [*terms, *more])

    def orders(self) -> list[Order]:
        """One for each stretch. A series' stretch has all the times as columns."""
        return [Order(), *map(Order, self.times), *(Order(by=name) for name in self.columns)]

    def stretch(self, order: Order, columns: dict[object, Array]) -> Stretch:
        """Whole series; or, of a single series, its earliest rows."""
        times = self.times
        keys = times[order.time] if order.time and not order.by else np.zeros(self.n)
        keys = self.columns[order.by].keys if order.by else keys
        return Stretch.of(keys, columns | {Order(name): values for name, values in times.items()})

    def offer(self, order: Order) -> bool:
        return order.by in (None, *self.columns) and order.time in (None, *self.times)
