"""A response's limits → which rows are censored, and on which side.

A censored row's response becomes its limit, before any transform. Its side is −1 if the true value
lies below that limit and +1 if above, and an observed row's is 0.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from bayeslin._base.errors import BayeslinError, listing
from bayeslin._base.values import Array
from bayeslin._data.batch import Batch, Request
from bayeslin._design.blocks import SIDES, role_key
from bayeslin._design.designs import Design, FormulaDesign

Limit: TypeAlias = float | str | None  # a number, a column's name, or no limit

_ARRAY_Y = role_key("y")


@dataclass(frozen=True)
class Limits:
    lower: Limit
    upper: Limit
    response: Request = _ARRAY_Y

    @property
    def columns(self) -> list[str]:
        return [limit for limit in (self.lower, self.upper) if isinstance(limit, str)]

    def of_response(self, design: Design) -> Limits:
        if not isinstance(design, FormulaDesign) or design.response is None:
            return self
        requests = list(dict.fromkeys(design.needs(design.response)))
        if len(requests) != 1:
            raise BayeslinError(
                f"Censored needs a response that is made of one column, in whose units the limits "
                f"are, but {design.response.name} has {listing(name for name, _ in requests)}. "
                "Move the others into an offset(), or make the response a column of the data."
            )
        name, kind = requests[0]
        if kind != "number":
            raise BayeslinError(f"Censored needs a response of numbers, but {name!r} has {kind}s.")
        return replace(self, response=requests[0])

    def requests(self, asked: Sequence[Request]) -> list[Request]:
        """What must be read beside the columns that are asked for."""
        requests: list[Request] = [(name, "number") for name in self.columns]
        if self.response in asked:
            requests.append((self.response[0], "side"))
        return [request for request in dict.fromkeys(requests) if request not in asked]

    def applied(self, added: Sequence[Request], batch: Batch) -> Batch:
        """`added` are those of `requests`. They go again, so that their gaps drop no row."""
        columns = {key: values for key, values in batch.columns.items() if key not in added}
        if self.response in columns:
            lower, upper = (
                batch.columns[limit, "number"] if isinstance(limit, str) else limit
                for limit in (self.lower, self.upper)
            )
            written = batch.columns.get((self.response[0], "side"), 0.0)
            y, sides = censored(columns[self.response], written, lower, upper, batch.place)
            columns |= {self.response: y, role_key(SIDES): sides}
        return replace(batch, columns=columns)


def censored(
    y: Array,
    written: Array | float,
    lower: Array | Limit,
    upper: Array | Limit,
    place: Callable[[int], str],
) -> tuple[Array, Array]:
    """The response and the sides. `written` are the sides of cells such as <0.5."""
    lowest, highest = (
        np.broadcast_to(np.nan if limit is None else limit, len(y)) for limit in (lower, upper)
    )
    if (is_reversed := (lowest >= highest) & ~np.isnan(y)).any():
        row = int(np.argmax(is_reversed))
        raise BayeslinError(
            f"{place(row)}: the lower limit, {lowest[row]:g}, is not below the upper one, "
            f"{highest[row]:g}. Correct the row, or exchange Censored's lower and upper."
        )
    is_below = (y <= lowest) & (written <= 0)
    is_above = (y >= highest) & (written >= 0)
    sides = np.where(is_below, -1.0, np.where(is_above, 1.0, written))
    return np.where(is_below, lowest, np.where(is_above, highest, y)), sides
