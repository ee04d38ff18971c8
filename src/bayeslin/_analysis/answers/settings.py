"""The values that a question sets some columns to."""

import itertools
import math
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._data.batch import Batch, Labels, Request
from bayeslin._data.batching import read_batch
from bayeslin._data.group_labels import level_positions
from bayeslin._data.readers.frames import Frame

MOST_ANSWERS = 1000
ZERO_AND_ONE = ["0", "1"]


@dataclass(frozen=True)
class Setting:
    """One value for each of some columns, to be given to every row."""

    name: str = ""
    values: dict[Request, Any] = field(default_factory=dict)  # columns of one row
    utc_offsets: dict[str, float] = field(default_factory=dict)

    def __add__(self, other: "Setting") -> "Setting":
        name = ", ".join(filter(None, [self.name, other.name]))
        return Setting(name, self.values | other.values, self.utc_offsets | other.utc_offsets)

    @property
    def columns(self) -> set[str]:
        return {name for name, _ in self.values}

    def applied(self, batch: Batch) -> Batch:
        every = np.zeros(batch.n, int)
        columns = {request: value[every] for request, value in self.values.items()}
        return replace(
            batch,
            columns=batch.columns | columns,
            utc_offsets=lambda name: self.utc_offsets.get(name, batch.utc_offsets(name)),
        )


def settings_of(
    predictors: Predictors, column: str, values: Any, is_named: bool = False
) -> list[Setting]:
    """The values are read as the data's own would be."""
    requests, levels = predictors.requests(column), predictors.levels(column)
    values = list(values) if np.ndim(values) else [values]
    if not values:
        raise BayeslinError(f"at gives no value for {column!r}.")
    read = read_batch(Frame({column: values}, "at"), slice(0, len(values)), requests, False)
    for own in read.columns.values():
        if not (own.codes >= 0 if isinstance(own, Labels) else np.isfinite(own)).all():
            raise BayeslinError(f"at has a missing or infinite value for {column!r}.")
        if isinstance(own, Labels) and levels and (column, "flag") not in requests:
            for position in np.flatnonzero(level_positions(own.levels, levels) < 0):
                level = str(own.levels[position])
                raise BayeslinError(
                    f"{column!r} has no level {level!r}. {suggestion(level, levels)}"
                )
    texts = (f"{value:.10g}" if isinstance(value, float) else str(value) for value in values)
    names = (f"{column}={text}" if is_named else text for text in texts)
    dates = [name for name, kind in requests if kind == "date"]
    rows = (read.take(np.array([i])) for i in range(len(values)))
    return [
        Setting(name, row.columns, {d: float(np.sum(row.utc_offsets(d))) for d in dates})
        for name, row in zip(names, rows, strict=True)
    ]


def grid(
    predictors: Predictors, columns: list[str], at: Mapping[str, Any], binary: Collection[str]
) -> list[Setting]:
    """Every combination of the columns' levels, and of the values in `at`. The last is fastest.

    `binary` are columns of numbers whose levels are 0 and 1.
    """
    axes = []
    for column in dict.fromkeys([*columns, *at]):
        predictors.requests(column)
        levels = ZERO_AND_ONE if column in binary else predictors.levels(column)
        if not levels and column not in at:
            raise BayeslinError(
                f"{column!r} has no levels, so give its values, as in at={{{column!r}: [1, 2]}} "
                f"(--at {shlex.quote(f'{column}=1,2')}). For its slope, use effects."
            )
        is_named = column not in columns or not levels
        values = at.get(column, levels)
        check_count(np.size(values), "Choose some of the levels with at=.")
        axes.append(settings_of(predictors, column, values, is_named))
    check_count(math.prod(map(len, axes)), "Choose some of the levels with at=.")
    return [sum(combination, Setting()) for combination in itertools.product(*axes)]


def check_count(count: int, remedy: str) -> None:
    if count > MOST_ANSWERS:
        raise BayeslinError(f"That would give over {MOST_ANSWERS:,} answers. {remedy}")
