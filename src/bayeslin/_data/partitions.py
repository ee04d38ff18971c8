"""`Parts` on Dask: each partition is a small local problem, and only results travel."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from bayeslin._base.errors import (
    BayeslinError,
    BayeslinWarning,
    holding_warnings,
    import_extra,
    warn,
)
from bayeslin._base.parts import Parts, merge_as_tree
from bayeslin._base.progress import progress
from bayeslin._base.threads import as_worker
from bayeslin._base.values import check_length
from bayeslin._data.arrays import is_dask

T = TypeVar("T")
U = TypeVar("U")

_FAN_IN = 8
_WINDOW = 2  # partitions at a time, when results for single rows come back
_CONNECT_SECONDS = 10
_IDLE_SECONDS = 20  # with no workers, before giving up: long enough for one to restart


@dataclass(frozen=True, eq=False)
class _Warned:
    """A task's result, with the warnings that it and the tasks before it gave."""

    result: Any
    messages: tuple[str, ...]


def task(function: Callable[..., Any], *inputs: Any) -> Any:
    """A lazy call, for other tasks or `Partitions.compute`. Dask looks only into the inputs."""
    return _delayed(partial(_carrying_warnings, function), *inputs)


def _delayed(function: Callable[..., Any], *inputs: Any) -> Any:
    return import_extra("dask", "dask").delayed(function, name="bayeslin", pure=False)(*inputs)


def _carrying_warnings(function: Callable[..., Any], *inputs: Any) -> Any:
    with holding_warnings() as held:
        result = function(*_unwrapped(inputs))
    return _Warned(result, tuple(dict.fromkeys(held))) if held else result


def _unwrapped(results: Sequence[Any], tell: Callable[[str], None] = warn) -> list[Any]:
    for message in dict.fromkeys(m for r in results if isinstance(r, _Warned) for m in r.messages):
        tell(message)
    return [r.result if isinstance(r, _Warned) else r for r in results]


def _for_a_collection(result: Any) -> Any:
    """The caller computes a collection, so a worker can reach it only through the scheduler."""

    def tell(message: str) -> None:
        if distributed := sys.modules.get("distributed"):
            distributed.warn(message, BayeslinWarning)
        else:
            warn(message)

    return _unwrapped([result], tell)[0]


def _tree(level: list[Any], merge: Callable[[T, T], T]) -> Any:
    """One task that merges these."""
    while len(level) > 1:
        groups = (level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN))
        level = [task(partial(_merge_all, merge), *group) for group in groups]
    return level[0]


def _merge_all(merge: Callable[[T, T], T], *items: T) -> T:
    return merge_as_tree(merge, items)


@dataclass(frozen=True, eq=False)
class Partitions:
    """Lazy pieces of some data, in order."""

    pieces: Sequence[Any]
    measure: Callable[[Any], int]  # a piece's rows
    scheduler: str | None = None  # None: whichever Dask is set to use
    known_lengths: Sequence[int] | None = None

    @staticmethod
    def of_array(X: Any) -> Partitions:
        X = X.rechunk({1: -1})
        is_known = not np.isnan(X.shape[0])
        return Partitions(
            X.to_delayed().ravel().tolist(), _height, None, X.chunks[0] if is_known else None
        )

    def compute(self, tasks: Sequence[Any]) -> Sequence[Any]:
        """The tasks' results. Their warnings are raised here."""
        return _unwrapped(self._gather(tasks))

    def _gather(self, tasks: Sequence[Any]) -> Sequence[Any]:
        if self.scheduler is None:
            return list(import_extra("dask", "dask").compute(*tasks))
        distributed = import_extra("distributed", "dask")
        try:
            client = distributed.Client(
                self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise BayeslinError(
                f"Cannot reach a Dask scheduler at {self.scheduler}: {error}. "
                "Start one with 'dask scheduler', and workers with 'dask worker ADDRESS'."
            ) from None
        with client, client.as_current(), progress("Working on the cluster", None) as advance:
            futures = client.compute(list(tasks))
            idle = 0
            while idle < _IDLE_SECONDS:
                with suppress(TimeoutError):
                    distributed.wait(futures, timeout=1)
                    return list(client.gather(futures))
                idle = 0 if client.nthreads() else idle + 1
                advance(0)
        raise BayeslinError(
            f"The scheduler has no workers. Start some with 'dask worker {self.scheduler}'."
        )

    @cached_property
    def lengths(self) -> Sequence[int]:
        return self.known_lengths or self.compute(
            [task(self.measure, piece) for piece in self.pieces]
        )

    def aligned(self, values: Any, name: str) -> list[Any]:
        """An array or a Dask collection with one value for each row, cut like the pieces."""
        if is_dask(values) and not (hasattr(values, "chunks") and np.isfinite(values.shape[0])):
            pieces = list(np.ravel(np.array(values.to_delayed(), dtype=object)))
            sizes = [task(_height, piece) for piece in pieces]
            if len(pieces) == len(self.pieces) and list(self.compute(sizes)) == list(self.lengths):
                return pieces
            if hasattr(values, "chunks"):
                values = values.copy().compute_chunk_sizes()
            else:
                values = values.to_dask_array(lengths=True)
        check_length(name, len(values), sum(self.lengths))
        chunks = (tuple(self.lengths), *[-1] * (values.ndim - 1))
        arrays = import_extra("dask.array", "dask")
        array = values.rechunk(chunks) if is_dask(values) else arrays.from_array(values, chunks)
        return list(array.to_delayed().ravel())

    @property
    def starts(self) -> list[int]:
        return [0, *itertools.accumulate(self.lengths)][:-1]

    def parts(self, open_piece: Callable[..., Parts[T]], *extras: Sequence[Any]) -> Partitioned[T]:
        """`open_piece` gets a piece, and that piece's item from each of the extras."""
        return Partitioned(
            tuple,
            (open_piece,),
            partitions=self,
            inputs=list(zip(self.pieces, *extras, strict=True)),
        )


def _height(piece: Any) -> int:
    return int(piece.shape[0])


@dataclass(frozen=True, kw_only=True)
class Partitioned(Parts[T]):
    """The first step opens a partition's inputs as local `Parts`, and the others change those."""

    partitions: Partitions
    inputs: Sequence[tuple[Any, ...]]
    is_local: ClassVar[bool] = False

    def _then(self, method: str, *arguments: Any) -> Partitioned[Any]:
        return replace(self, steps=(*self.steps, methodcaller(method, *arguments)))

    def map(self, step: Callable[[T], U]) -> Parts[U]:
        return self._then("map", step)

    def flat_map(self, split: Any) -> Parts[Any]:
        return self._then("flat_map", split)

    def head(self) -> Parts[T]:
        return replace(self._then("head"), inputs=self.inputs[:1])

    def _tasks(self, finish: Callable[..., Any], *extras: Sequence[Any]) -> list[Any]:
        run = partial(_on_worker, self.steps, finish, len(self.inputs[0]))
        return [task(run, *first, *more) for first, *more in zip(self.inputs, *extras, strict=True)]

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        return self._merged(self._tasks(methodcaller("reduce", merge)), merge)

    def summarise(self, summary: Callable[[Parts[T], int], U], merge: Callable[[U, U], U]) -> U:
        """Merge `summary(a partition's Parts, its number)` over the partitions."""
        return self._merged(self._tasks(summary, range(len(self.inputs))), merge)

    def conclude(self, merge: Callable[[T, T], T], finish: Callable[[T], U]) -> U:
        """`finish(reduce(merge))`, where what is merged is too large to be worth bringing back."""
        merged = _tree(self._tasks(methodcaller("reduce", merge)), merge)
        return cast(U, self.partitions.compute([task(finish, merged)])[0])

    def _merged(self, level: list[Any], merge: Callable[[U, U], U]) -> U:
        return cast(U, self.partitions.compute([_tree(level, merge)])[0])

    def __iter__(self) -> Iterator[T]:
        tasks = self._tasks(list)
        for i in range(0, len(tasks), _WINDOW):
            yield from itertools.chain(*self.partitions.compute(tasks[i : i + _WINDOW]))

    def lazily(
        self, finish: Callable[..., Any], shape: tuple[int, ...], *extras: Sequence[Any]
    ) -> Any:
        """A Dask array of `finish(a partition's Parts, *extras)`, each (its rows, *shape)."""
        array = import_extra("dask.array", "dask")
        lengths: Sequence[float] = self.partitions.known_lengths or [np.nan] * len(self.inputs)
        results = (_delayed(_for_a_collection, t) for t in self._tasks(finish, *extras))
        tasks = zip(results, lengths, strict=True)
        return array.concatenate([array.from_delayed(t, (n, *shape), float) for t, n in tasks])


def _on_worker(
    steps: Sequence[Any], finish: Callable[..., Any], n_inputs: int, *inputs: Any
) -> Any:
    with as_worker():  # Dask already runs a task on every core
        parts = steps[0](*inputs[:n_inputs])
        for step in steps[1:]:
            parts = step(parts)
        return finish(parts, *inputs[n_inputs:])
