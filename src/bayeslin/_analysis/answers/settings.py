"""A model's columns, and the values that a question sets them to."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._data.batch import Batch, Labels, Request, level_codes
from bayeslin._data.batching import read_batch
from bayeslin._data.readers.frames import Frame
from bayeslin._design.designs import Design, FormulaDesign, factors_in, without_spread
from bayeslin._design.expressions import Column
from bayeslin._design.terms.category import Category

MOST_ANSWERS = 1000


@dataclass(frozen=True)
class Setting:
    """One value for each of some columns, to be given to every row."""

    name: str = ""
    values: dict[Request, Any] = field(default_factory=dict)  # columns of one row
    utc_offsets: dict[str, float] = field(default_factory=dict)

    def __add__(self, other: "Setting") -> "Setting":
        name = ", ".join(filter(None, [self.name, other.name]))
        return Setting(name, self.values | other.values, self.utc_offsets | other.utc_offsets)

    def applied(self, batch: Batch) -> Batch:
        every = np.zeros(batch.n, int)
        columns = {request: value[every] for request, value in self.values.items()}
        return replace(
            batch,
            columns=batch.columns | columns,
            utc_offsets=lambda name: self.utc_offsets.get(name, batch.utc_offsets(name)),
        )


def population(design: Design) -> Design:
    """Without the spread and the groupings, whose columns are then not needed."""
    design = without_spread(design)
    if not isinstance(design, FormulaDesign) or not design.groupings:
        return design
    factors = {text: design.factors[text] for text in factors_in(design.terms, ())}
    return replace(design, factors=factors | design.offsets, groupings=())


def requests_for(design: Design, column: object) -> list[Request]:
    """The ways in which the model reads this column."""
    requests = population(design).requests()
    if found := [request for request in requests if request[0] == column]:
        return found
    if any(column in grouping.columns for grouping in design.groupings):
        raise BayeslinError(
            f"{column!r} is a grouping. group_effects() says how its levels differ. To compare "
            f"them here, make it a term: C({column})."
        )
    choices = suggestion(str(column), dict(requests))
    raise BayeslinError(f"The model's terms use no column {column!r}. {choices}")


def _category(design: Design, column: str) -> Category | None:
    categories = design.categories if isinstance(design, FormulaDesign) else []
    return next((factor for factor in categories if factor.node == Column(column)), None)


def levels_of(design: Design, column: str) -> list[str]:
    """Empty unless the column is a category, or holds yes and no."""
    if isinstance(design, FormulaDesign) and (factor := _category(design, column)):
        return list(design.states[factor.text])
    return ["no", "yes"] if (column, "flag") in design.requests() else []


def baseline_first(design: Design, column: str) -> list[str]:
    levels, factor = levels_of(design, column), _category(design, column)
    base = factor and (factor.base or levels[-(factor.contrast == "SAS")])
    return sorted(levels, key=lambda level: level != base)


def settings_of(design: Design, column: str, values: Any, is_named: bool = False) -> list[Setting]:
    """The values are read as the data's own would be."""
    requests, levels = requests_for(design, column), levels_of(design, column)
    values = list(values) if np.ndim(values) else [values]
    if not values:
        raise BayeslinError(f"at gives no value for {column!r}.")
    read = read_batch(Frame({column: values}, "at"), slice(0, len(values)), requests, False)
    for own in read.columns.values():
        if not (own.codes >= 0 if isinstance(own, Labels) else np.isfinite(own)).all():
            raise BayeslinError(f"at has a missing or infinite value for {column!r}.")
        if isinstance(own, Labels) and _category(design, column):
            for level in itertools.compress(
                own.levels, np.less(level_codes(levels, own.levels), 0)
            ):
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


def grid(design: Design, columns: list[str], at: Mapping[str, Any]) -> list[Setting]:
    """Every combination of the columns' levels, and of the values in `at`. The last is fastest."""
    axes = []
    for column in dict.fromkeys([*columns, *at]):
        requests_for(design, column)
        if not (levels := levels_of(design, column)) and column not in at:
            raise BayeslinError(
                f"{column!r} has no levels, so give its values, as in at={{{column!r}: [1, 2]}} "
                f"(--at {column}=1,2). For its slope, use effects."
            )
        is_named = column not in columns or not levels
        axes.append(settings_of(design, column, at.get(column, levels), is_named))
    check_count(math.prod(map(len, axes)), "Choose some of the levels with at=.")
    return [sum(combination, Setting()) for combination in itertools.product(*axes)]


def check_count(count: int, remedy: str) -> None:
    if count > MOST_ANSWERS:
        raise BayeslinError(f"That would give over {MOST_ANSWERS:,} answers. {remedy}")
