"""Batches of named columns → blocks of numbers, with incomplete rows set aside."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, listing
from bayeslin._base.values import Array
from bayeslin._data.batch import Batch, Kind, Labels, Request, check_finite
from bayeslin._data.dropped import Dropped
from bayeslin._data.level_lists import sorted_levels
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Column
from bayeslin._design.terms.category import Category

BLOCK_VALUES = 1 << 20
SIDES = "sides"  # a block's key for the sides on which its rows are censored: see `limits`
_NUDGE = 1e-6  # of a limit, to see which way the response goes from there
# The roles that a noise model may ask for beside each block, and how each is read.
KEY_KINDS: dict[str, Kind] = {
    "cluster": "group",
    "cluster2": "group",
    "series": "group",
    "time": "number",
    "date": "date",
    "visit": "label",
    SIDES: "number",
}


@dataclass(frozen=True)
class Block:
    """The usable rows among `n` that were read. X has no intercept column, and y no offset."""

    n: int
    X: Any
    y: Any = None
    counts: Array | None = None
    weights: Array | None = None
    folds: Array | None = None  # a label for each row
    kept: Array | None = None  # the usable rows' positions; None if all are
    n_missing: int = 0  # rows with a missing value, or, when predicting, an unknown level
    causes: frozenset[str] = frozenset()  # of those, in words
    batch: Batch | None = field(default=None, repr=False)  # all n rows, as they were read
    Z: Array | None = None  # the columns of a spread formula
    groups: tuple[tuple[Labels | None, Array], ...] = ()  # each grouping's labels, and its slopes
    keys: dict[str, Any] = field(default_factory=dict)  # a noise model's, by role
    offset: Array | None = None  # the sum of the formula's offsets

    @property
    def response(self) -> Array:
        """y as it was observed."""
        return np.asarray(self.y if self.offset is None else self.y + self.offset)

    @property
    def dropped(self) -> Dropped:
        if not self.n_missing or self.batch is None:
            return Dropped(self.n_missing)
        counts, weights = (self.batch.columns.get(role_key(r), 1) for r in ("counts", "weights"))
        return Dropped.of(self.n_missing, self.batch, (counts != 0) & (weights != 0))

    def usable_batch(self) -> Batch | None:
        """The usable rows as they were read, unless they came from plain arrays."""
        if self.batch is None or self.kept is None:
            return self.batch
        return self.batch.take(self.kept)

    def take(self, rows: Array) -> "Block":
        """Some of the usable rows. The others are set aside."""
        names = "X", "y", "counts", "weights", "folds", "Z", "offset"
        arrays = {name: getattr(self, name) for name in names}
        taken = {name: values[rows] for name, values in arrays.items() if values is not None}
        taken["groups"] = tuple((labels and labels[rows], Z[rows]) for labels, Z in self.groups)
        taken["keys"] = {role: values[rows] for role, values in self.keys.items()}
        return replace(self, **taken, kept=rows if self.kept is None else self.kept[rows])


def spread_out(values: Array, kept: Array | None, n: int) -> Array:
    """Values for the rows at `kept` (None: all) → one for each of n rows, NaN for the others."""
    if kept is None:
        return values
    result = np.full((n, *values.shape[1:]), np.nan)
    result[kept] = values
    return result


class NewLevel(BayeslinError):
    """A row to be fitted has a level that the design lacks."""


def role_key(role: str) -> Request:
    """Where a batch holds `y`, `counts`, `weights`, `folds` or a key given beside the formula."""
    return f"\0{role}", "number"


def usable_rows(batch: Batch) -> tuple[Array | None, list[str], int]:
    """The rows that are complete and count for something (None: all); the columns with gaps;
    and the number of rows with gaps. Infinity and negative weights are errors."""
    complete = None
    gaps = []
    for (key, _), column in batch.columns.items():
        present = column.codes >= 0 if isinstance(column, Labels) else np.isfinite(column)
        if not present.all():
            name = key.lstrip("\0")
            if not isinstance(column, Labels):
                check_finite(np.where(np.isnan(column), 0, column), [repr(name)], batch)
            complete = present if complete is None else complete & present
            if sum(column is other for other in batch.columns.values()) == 1 or name == key:
                gaps.append(name)  # a column that also has a role is named once
    wanted = None
    for role in "counts", "weights":
        if (column := batch.columns.get(role_key(role))) is not None and (column <= 0).any():
            if (column < 0).any():
                row = int(np.argmax(column < 0))
                raise BayeslinError(
                    f"{batch.place(row)}: {role} cannot be negative ({column[row]:g})."
                )
            wanted = column != 0 if wanted is None else wanted & (column != 0)
    if complete is None:
        return None if wanted is None else np.flatnonzero(wanted), gaps, 0
    wanted = np.True_ if wanted is None else wanted
    return np.flatnonzero(complete & wanted), gaps, int(np.sum(~complete & wanted))


def encode(design: Design, fitting: bool, batch: Batch) -> Block:
    kept, gaps, n_missing = usable_rows(batch)
    if n_missing and fitting and design.formula is None:
        raise BayeslinError(
            f"There are missing values (NaN) in {listing(gaps)}. "
            "Remove those rows, or use a formula, which drops and counts them."
        )
    causes = {f"a missing value in {name!r}" for name in gaps}
    rows = batch if kept is None else batch.take(kept)
    y = rows.columns.get(role_key("y"))
    offset = None
    if isinstance(design, FormulaDesign):
        for factor in design.categories:
            known = factor.codes(design.scope(rows)) >= 0
            if not known.all():
                causes.add(_unknown_level(design, factor, rows, np.flatnonzero(~known), fitting))
                n_missing += int(np.sum(~known))
                kept = np.flatnonzero(known) if kept is None else kept[known]
                rows = batch.take(kept)
        offset = design.offset(rows)
        if fitting and design.response:
            columns = [response.node.evaluate(design.scope(rows)) for response in design.responses]
            y = np.array(columns).T if design.beside else columns[0]
            check_finite(y, [response.name for response in design.responses], rows)
            if role_key(SIDES) in rows.columns:
                rows = _with_sides_of_response(design, rows, y)
            y = y if offset is None else (y.T - offset).T
    X = design.matrix(rows)
    check_finite(X, design.slopes, rows)
    counts, weights, folds = (rows.columns.get(role_key(r)) for r in ("counts", "weights", "folds"))
    if isinstance(folds, Labels):
        folds = np.array(folds.levels.to_pylist(), dtype=str)[folds.codes]
    block = Block(batch.n, X, y, counts, weights, folds, kept, n_missing, frozenset(causes), batch)
    if offset is not None:
        block = replace(block, offset=offset)
    if keys := {r: rows.columns[role_key(r)] for r in KEY_KINDS if role_key(r) in rows.columns}:
        block = replace(block, keys=keys)
    return replace(block, groups=tuple(_groups(design, rows))) if design.groupings else block


def _with_sides_of_response(design: FormulaDesign, rows: Batch, y: Array) -> Batch:
    """A transform that falls, such as 1/y, turns a lower limit into an upper one."""
    assert design.response is not None
    if isinstance(design.response.node, Column):
        return rows
    request = next(design.needs(design.response))
    sides = rows.columns[role_key(SIDES)]
    limits = rows.columns[request]
    within = limits - sides * _NUDGE * np.where(limits == 0, 1, np.abs(limits))
    nudged = replace(rows, columns=rows.columns | {request: within})
    turned = np.sign(y - design.response.node.evaluate(design.scope(nudged)))
    if (is_flat := np.abs(turned) != np.abs(sides)).any():
        raise BayeslinError(
            f"{rows.place(int(np.argmax(is_flat)))}: {design.response.name} neither rises nor "
            "falls at this row's limit, so it has no censored side. Use a transform such as log."
        )
    return replace(rows, columns=rows.columns | {role_key(SIDES): turned})


def _groups(design: Any, rows: Batch) -> Iterator[tuple[Labels | None, Array]]:
    for grouping in design.groupings:
        slopes = design.matrix(rows, grouping)
        check_finite(slopes, design.varying(grouping.products), rows)
        requests = grouping.requests()
        yield joint_column(rows, requests) if requests else None, slopes


def _unknown_level(
    design: FormulaDesign, factor: Category, rows: Batch, unknown: Array, fitting: bool
) -> str:
    labels = factor.labels(design.scope(rows))
    level = labels.levels[labels.codes[unknown[0]]]
    if not fitting:
        return f"the unseen level {level!r} of {factor.name!r}"
    levels = design.states[factor.text]
    added = sorted_levels(labels.levels[code] for code in np.unique(labels.codes[unknown]))
    raise NewLevel(
        f"{rows.place(int(unknown[0]))}: {factor.name!r} has the new level {level!r}, and the "
        f"model knows {listing(levels)}. Declare every level in the first fit: "
        f"{factor.declaring([*levels, *added])}."
    )


def joint_column(batch: Batch, requests: Sequence[Request]) -> Any:
    """The column that one request names; or the labels that several give together."""
    if len(requests) == 1:
        return batch.columns[requests[0]]
    from bayeslin._data.group_labels import combined

    return combined([batch.columns[request] for request in requests])


def with_roles(named: Mapping[str, Sequence[Request]], batch: Batch) -> Batch:
    """File the columns that serve as counts, weights, folds or keys under their roles too."""
    found = {
        role_key(role): joint_column(batch, requests)
        for role, requests in named.items()
        if requests[0] in batch.columns
    }
    return replace(batch, columns=batch.columns | found)
