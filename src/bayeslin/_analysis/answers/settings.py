"""The values that a question sets some columns to."""

import itertools
import math
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._data.batch import Batch, Labels, Request
from bayeslin._data.batching import read_batch
from bayeslin._data.group_labels import level_positions
from bayeslin._data.readers.frames import Frame

MOST_ANSWERS = 100_000
MOST_PASSES = 1000  # over each block of rows
ZERO_AND_ONE = ["0", "1"]


@dataclass(frozen=True)
class Setting:
    """One value for each of some columns, to be given to every row."""

    name: str = ""
    values: dict[Request, Any] = field(default_factory=dict)  # columns of one row
    utc_offsets: dict[str, float] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # each column's value, as it is shown

    def __add__(self, other: "Setting") -> "Setting":
        name = ", ".join(filter(None, [self.name, other.name]))
        offsets = self.utc_offsets | other.utc_offsets
        return Setting(name, self.values | other.values, offsets, self.texts | other.texts)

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
    requests = predictors.requests(column)
    levels = predictors.levels(column)
    values = list(values) if np.ndim(values) else [values]
    if not values:
        raise BayeslinError(f"at gives no value for {column!r}.")
    read = read_batch(Frame({column: values}, "at"), slice(0, len(values)), requests, False)
    for parsed in read.columns.values():
        if not (parsed.codes >= 0 if isinstance(parsed, Labels) else np.isfinite(parsed)).all():
            raise BayeslinError(f"at has a missing or infinite value for {column!r}.")
        if isinstance(parsed, Labels) and levels and (column, "flag") not in requests:
            for position in np.flatnonzero(level_positions(parsed.levels, levels) < 0):
                level = str(parsed.levels[position])
                raise BayeslinError(
                    f"{column!r} has no level {level!r}. {suggestion(level, levels)}"
                )
    dates = [name for name, kind in requests if kind == "date"]
    found = []
    for i, value in enumerate(values):
        text = _shown(value)
        row = read.take(np.array([i]))
        offsets = {name: float(np.sum(row.utc_offsets(name))) for name in dates}
        name = f"{column}={text}" if is_named else text
        found.append(Setting(name, row.columns, offsets, {column: text}))
    return found


def _shown(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def stacked(settings: Sequence[Setting], requests: Iterable[Request]) -> Batch:
    """A row for each setting. The values of a column must have been read together."""
    columns: dict[Request, Any] = {}
    for request in requests:
        values = [setting.values[request] for setting in settings]
        if isinstance(values[0], Labels):
            columns[request] = replace(values[0], codes=np.concatenate([v.codes for v in values]))
        else:
            columns[request] = np.concatenate(values)
    return Batch(len(settings), columns, "setting {}".format)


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


def check_count(count: int, remedy: str, most: int = MOST_ANSWERS) -> None:
    if count > most:
        raise BayeslinError(f"That would give over {most:,} answers. {remedy}")
