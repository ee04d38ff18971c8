"""Whatever a caller passes as `data`, behind one interface."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts, add_each
from bayeslin._base.progress import progress
from bayeslin._data.arrays import is_dask
from bayeslin._data.batch import Batch, KeptWords, Kind, Request
from bayeslin._data.batching import read_batch
from bayeslin._data.candidates import find_candidates
from bayeslin._data.files import Files, is_file, open_tables
from bayeslin._data.partitions import Partitions, task
from bayeslin._data.readers.frames import Frame, as_frame, is_frame
from bayeslin._data.readers.lazy import are_frames, realised
from bayeslin._data.survey import census, settle, survey
from bayeslin._data.table import Table

_Chunk: TypeAlias = tuple[Table, Any, list[Request]]


@dataclass(frozen=True)
class Source:
    """The rows of one or more tables, in order. They can be read any number of times."""

    tables: Sequence[Table]
    # If set, the rows are read on Dask, where each piece is a `Table`.
    partitions: Partitions | None = None
    is_thorough: bool = False  # kinds are judged from all the rows
    with_candidates: bool = False  # batches also offer the columns that could be labels or times
    kept_words: KeptWords = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The columns, less those of a pandas index."""
        first = self.tables[0]
        return [name for name in first.names if name not in first.index_names]

    def spelling(self, name: str) -> str:
        """The header that a formula's name stands for."""
        return self.tables[0].names[self.tables[0].position(name)]

    def kinds(self, names: Sequence[str]) -> dict[str, Kind]:
        if self.is_thorough and names:
            parts = Parts.of(self.tables)
            if self.partitions is not None:
                parts = self.partitions.parts(_alone)
            totals = parts.map(partial(census, names)).reduce(add_each)
            return {name: total.kind for name, total in zip(names, totals, strict=True)}
        if self.partitions is None or self.tables[0].is_file:
            return settle(names, (survey(names, table) for table in self.tables))
        lazy = (task(partial(survey, names), piece) for piece in self.partitions.pieces)
        return settle(names, (self.partitions.compute([one])[0] for one in lazy))

    def batches(
        self, requests: Sequence[Request], everything: bool = False, spare: Sequence[Request] = ()
    ) -> Parts[Batch]:
        """Read here. With `everything`, a batch also carries all its columns as they were read.

        The `spare` columns are read from those tables that have them.
        """
        plan = [(t, [*requests, *(r for r in spare if t.find(r[0]))]) for t in self.tables]
        for table, asked in plan:
            table.needs(asked, everything)  # a column missing from the last file fails now
        chunks: Parts[_Chunk] = Parts(partial(_chunks, plan, everything, self.with_candidates))
        return chunks.map(partial(_batch, everything, self.kept_words))


def _chunks(
    plan: Sequence[tuple[Table, list[Request]]], everything: bool, with_candidates: bool
) -> Iterator[_Chunk]:
    with progress("Reading", len(plan)) as advance:
        for table, requests in plan:
            done = 0.0
            if with_candidates and table.candidates is None:
                table.candidates = find_candidates(table)
            positions = {*table.needs(requests, everything), *(table.candidates or ())}
            for chunk in table.chunks(sorted(positions)):
                yield table, chunk, requests
                reached = table.fraction(chunk)
                advance(reached - done)
                done = reached
            advance(1 - done)


def _batch(everything: bool, kept_words: KeptWords, item: _Chunk) -> Batch:
    return read_batch(*item, everything, kept_words)


def _alone(table: Table) -> Parts[Table]:
    return Parts.of([table])


def _itself(table: Table) -> Table:
    return table


def _count_rows(table: Table) -> int:
    return sum(table.load(chunk, [0]).n for chunk in table.chunks([0]))


def is_files(data: object) -> bool:
    paths = data if isinstance(data, list | tuple) and data else [data]
    return isinstance(data, Files) or all(map(is_file, paths))


def rereadable(data: Any) -> Any:
    """A pipe, an open file or a query is read once, however often the result is opened."""
    data = realised(data)
    return Files(data) if is_files(data) and not isinstance(data, Files) else data


def open_source(data: Any, expected: Collection[str]) -> Source:
    """`expected` are the column names known so far; they locate a file's header."""
    data = realised(data)
    if are_frames(data):
        return Source([Frame(frame, f"frame {i + 1}") for i, frame in enumerate(data)])
    if is_files(data):
        files = data if isinstance(data, Files) else Files(data)
        tables = open_tables(files, expected)
        if files.scheduler is None:
            return Source(tables)
        shares = [task(partial(_itself, share)) for table in tables for share in table.shares()]
        return Source(tables, Partitions(shares, _count_rows, files.scheduler))
    data = as_frame(data)
    if is_dask(data) and is_frame(data):
        frames = [
            task(partial(Frame, label=f"partition {i}"), piece)
            for i, piece in enumerate(data.to_delayed())
        ]
        return Source([Frame(data._meta)], Partitions(frames, _count_rows))
    if is_frame(data):
        return Source([Frame(data)])
    raise BayeslinError(
        "A formula needs named columns: a path, a glob, an open file, a data frame or a list of "
        f"them, a list of dicts or a dict of columns, not {type(data).__name__}. For rows of "
        "plain values, pass pandas.DataFrame(rows, columns=names)."
    )
