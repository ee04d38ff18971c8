"""What comes beside the predictors: y, counts, weights, folds and keys, as arrays or names."""

from __future__ import annotations

import copy
import itertools
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, listing, warn
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, Seed, check_length, generator, whole
from bayeslin._data.arrays import Columns, as_vector, is_dask
from bayeslin._data.batch import Batch, KeptWords, Labels, Request
from bayeslin._data.batching import read_batch
from bayeslin._data.checks.alignment import check_alignment
from bayeslin._data.partitions import Partitions, task
from bayeslin._data.readers.frames import Frame
from bayeslin._data.source import Source
from bayeslin._data.table import Table, grouping_columns
from bayeslin._design.blocks import KEY_KINDS, role_key, with_roles
from bayeslin._design.designs import Design
from bayeslin._design.limits import Limits


class RowMetadata:
    def __init__(
        self,
        y: Any = None,
        counts: Any = None,
        weights: Any = None,
        folds: Any = None,
        seed: Seed = 0,
        keys: Mapping[str, Any] | None = None,
        with_candidates: bool = False,
    ) -> None:
        self._with_candidates = with_candidates
        self.named: dict[str, Request] = {}
        self.arrays: dict[str, Any] = {}
        self.kept_words: KeptWords = {}
        self._joined: dict[str, list[str]] = {}  # by role, the columns of labels such as a:b
        self._recalled: dict[str, Request] = {}  # a table may lack these
        self._given: dict[str, Any] = {}  # until the order of their labels is checked
        self._n_folds, self._salt, self._first_row = 0, 0, 0
        given = {"y": y, "counts": counts, "weights": weights, "folds": folds, **(keys or {})}
        limits = given.pop("limits", None)
        self.limits = None if limits is None else Limits(*limits)
        self._is_time_open = isinstance(given.get("time"), str)
        for role, value in given.items():
            if value is None:
                continue
            self._given[role] = value
            if isinstance(value, str):
                kind = "group" if role == "folds" else KEY_KINDS.get(role, "number")
                self.named[role] = value, kind
            elif role != "folds":
                self.arrays[role] = value if is_dask(value) else _checked(value, role)
            elif isinstance(value, numbers.Number):
                self._n_folds = whole(value, "folds", 2)
                self._salt = int(generator(seed).integers(1 << 62))
            else:
                self.arrays[role] = _fold_numbers(value)

    @property
    def columns(self) -> list[str]:
        columns = [name for requests in self._requests.values() for name, _ in requests]
        return columns + (self.limits.columns if self.limits else [])

    @property
    def headers(self) -> list[str]:
        """The names to seek in a file's header, which has yet to show what a:b stands for."""
        return [part for name in self.columns for part in grouping_columns(name)] + self.columns

    @property
    def _requests(self) -> dict[str, list[Request]]:
        return {
            role: [(column, kind) for column in self._joined.get(role, [name])]
            for role, (name, kind) in self.named.items()
        }

    def locate(self, source: Source) -> None:
        """Find the columns that each name of labels stands for."""
        for role, (name, kind) in self.named.items():
            if kind == "group":
                self._joined[role] = source.tables[0].columns_of(name)

    def find_response(self, design: Design) -> None:
        """Any limits apply to this design's response."""
        self.limits = self.limits and self.limits.of_response(design)

    @property
    def roles(self) -> dict[str, str]:
        """The columns that a design remembers, so that later rows are weighed like the first."""
        return {role: self.named[role][0] for role in ("counts", "weights") if role in self.named}

    def recall(self, roles: Mapping[str, str], source: Source | None) -> None:
        """Use the first fit's columns where nothing else is given, in the tables that have them."""
        for role, name in roles.items():
            if role not in self.arrays and role not in self.named:
                lacking = [t.label for t in source.tables if not t.find(name)] if source else ["X"]
                if source:
                    self._recalled[role] = name, "number"
                if lacking:
                    where = lacking[0] if len(lacking) == 1 else listing(lacking, 3)
                    default = "a count of 1" if role == "counts" else "the average weight"
                    warn(
                        f"The model took its {role} from the column {name!r}, which is not in "
                        f"{where}, so those rows get {default}. Add the column, or pass {role}= "
                        f"(--{role})."
                    )

    def seek(self, role: str, name: str) -> None:
        """Read this column as a key, in the tables that have it."""
        self._recalled[role] = name, KEY_KINDS[role]

    def check_order(self, data: Any) -> None:
        """Rows are matched by position, whatever labels they carry."""
        if self._given:
            check_alignment({"the data": data} | self._given)
            self._given = {}

    def compute(self) -> None:
        """For rows that are in memory, although these values are on Dask."""
        self.arrays |= {
            role: _checked(v.compute(), role) for role, v in self.arrays.items() if is_dask(v)
        }

    def shared_out(self, partitions: Partitions) -> list[Any]:
        """Lazy `RowMetadata` for each partition."""
        bare = copy.copy(self)
        bare.arrays = {}
        starts = partitions.starts if self._n_folds else [0] * len(partitions.pieces)
        pieces = (partitions.aligned(values, role) for role, values in self.arrays.items())
        local = partial(bare._of_partition, list(self.arrays))
        return [task(local, *inputs) for inputs in zip(starts, *pieces, strict=True)]

    def _of_partition(self, roles: list[str], first_row: int, *pieces: Any) -> RowMetadata:
        local = copy.copy(self)
        local._first_row = first_row
        local.arrays = dict(zip(roles, map(_checked, pieces, roles), strict=True))
        return local

    def check_length(self, n: int) -> None:
        for role, values in self.arrays.items():
            check_length(role, len(values), n)

    def slices(self, start: int, n: int) -> dict[str, Any]:
        """The values for n rows from `start`, by role."""
        values = {role: array[start : start + n] for role, array in self.arrays.items()}
        values |= {r: _as_labels(v, r) for r, v in values.items() if KEY_KINDS.get(r) == "group"}
        if self._n_folds:
            values["folds"] = _random_folds(self._first_row + start, n, self._n_folds, self._salt)
        return values

    def batches(
        self, source: Source, requests: Sequence[Request], everything: bool = False
    ) -> Parts[Batch]:
        if self._is_time_open:  # a time that is a date takes that role
            self._is_time_open = False
            if _holds_dates(self.named["time"][0], source):
                self.named["date"] = self.named.pop("time")[0], "date"
        if source.partitions is not None:
            read = partial(_partition_batches, requests, everything)
            return source.partitions.parts(read, self.shared_out(source.partitions))
        if self.limits is None:
            return self._batches(source, requests, everything)
        added = self.limits.requests(requests)
        batches = self._batches(source, [*requests, *added], everything)
        return batches.map(partial(self.limits.applied, added))

    def _batches(
        self, source: Source, requests: Sequence[Request], everything: bool
    ) -> Parts[Batch]:
        self.compute()
        self.locate(source)
        source = replace(source, with_candidates=self._with_candidates, kept_words=self._kept())
        by_role = self._requests
        asked = [*requests, *itertools.chain(*by_role.values())]
        batches = source.batches(asked, everything, [*self._recalled.values()])
        by_role |= {role: [request] for role, request in self._recalled.items()}
        if by_role:
            batches = batches.map(partial(with_roles, by_role))
        if self.arrays:
            numbered: Parts[tuple[int, Batch]] = Parts(partial(self._matched, batches))
            return numbered.map(self._attach)
        return batches.numbered(attrgetter("n")).map(self._attach) if self._n_folds else batches

    def _kept(self) -> KeptWords:
        """Statistics do not know the columns of their series, and so keep its words by role."""
        found = dict(self.kept_words)
        if words := found.get(role_key("series")[0]):
            for column in self._joined.get("series", ()):
                found[column] = found.get(column, frozenset()) | words
        return found

    def _matched(self, batches: Parts[Batch]) -> Iterator[tuple[int, Batch]]:
        """Number the batches, and stop short of any that the arrays do not reach."""
        shortest = min(map(len, self.arrays.values()))
        n = 0
        for batch in batches:
            if n + batch.n <= shortest:
                yield n, batch
            n += batch.n
        self.check_length(n)

    def _attach(self, numbered: tuple[int, Batch]) -> Batch:
        start, batch = numbered
        added = {
            role_key(role): values if isinstance(values, Labels) else values.astype(float)
            for role, values in self.slices(start, batch.n).items()
        }
        return replace(batch, columns=batch.columns | added)


def _partition_batches(
    requests: Sequence[Request], everything: bool, table: Table, metadata: RowMetadata
) -> Parts[Batch]:
    return metadata.batches(Source([table]), requests, everything)


def _holds_dates(name: str, source: Source) -> bool:
    """For a time column. Text such as 1990Q4 is a category in a formula, but here is a date."""
    kind = source.kinds([name])[name]
    if kind != "label":
        return kind == "date"
    from bayeslin._data.parsing.dates import period_start

    request: Request = name, "label"
    head = RowMetadata().batches(source, [request]).head()
    levels = head.map(partial(_levels, request)).only()
    if all(level.isdecimal() for level in levels):
        return False
    if all(map(period_start, levels)):
        return True
    raise BayeslinError(
        f"The time column {name!r} holds text. Write numbers, dates such as 2026-04-01, or periods "
        "such as 2026Q2; or leave the time out, if the rows are in order with no gaps."
    )


def _levels(request: Request, batch: Batch) -> list[str]:
    return list(batch.columns[request].levels)


def _as_labels(values: Array, role: str) -> Any:
    """Read as a column would be, so that labels are spelt alike wherever they come from."""
    request: Request = role, "group"
    batch = read_batch(Frame({role: values}), slice(0, len(values)), [request], False)
    return batch.columns[request]


def _fold_numbers(given: Any) -> Array:
    """From 0, in the labels' order; and NaN for a missing label."""
    if not hasattr(given, "null_count"):  # Polars' and Arrow's types may be ones that NumPy lacks
        values = np.asarray(given).reshape(-1)
        if values.dtype.kind in "biu":  # so that a fit of arrays needs no Arrow
            return np.searchsorted(np.unique(values), values)
    from bayeslin._data.checks.levels import check_labels
    from bayeslin._data.group_labels import label_order

    labels = _as_labels(_label_array(given, "folds"), "folds")
    check_labels(None, labels.levels)
    ranks = np.argsort(label_order(labels.levels))
    if (labels.codes < 0).any():
        ranks = np.append(ranks, np.nan)
    return np.asarray(ranks[labels.codes])


def _label_array(given: Any, role: str) -> Any:
    if hasattr(given, "null_count") and not hasattr(given, "columns"):  # Polars' or Arrow's
        return given
    # NumPy would turn a list into one type, and long integers beside a gap into rounded floats.
    is_nullable = getattr(getattr(given, "dtype", None), "na_value", np.nan) is not np.nan
    labels = np.asarray(given, object if is_nullable or isinstance(given, list | tuple) else None)
    if labels.ndim == 0 or labels.shape[1:] not in ((), (1,)):
        raise BayeslinError(
            f"{role} must be a column's name, or one label for each row, but its shape is "
            f"{labels.shape}."
        )
    return labels.reshape(-1)


def _checked(given: Any, role: str) -> Any:
    if isinstance(given, Columns):
        return given.values
    if KEY_KINDS.get(role) == "group":
        return _label_array(given, role)
    values = as_vector(given, role)
    if role in ("counts", "weights") and not (valid := np.isfinite(values) & (values >= 0)).all():
        row = int(np.argmin(valid))
        raise BayeslinError(
            f"{role} must be finite and not negative, but {role}[{row}] is {values[row]}."
        )
    return values


def _random_folds(start: int, n: int, folds: int, salt: int) -> Array:
    """Deal each run of `folds` rows to the folds, from a random start.

    The folds are then even, and depend on a row's position alone, not on how rows are batched.
    """
    position = np.arange(start, start + n, dtype=np.uint64)
    mixed = position // np.uint64(folds) + np.uint64(salt)
    for shift, multiplier in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):  # SplitMix64
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    labels: Array = ((mixed >> np.uint64(33)) + position) % np.uint64(folds)
    return labels.astype(np.intp)
