"""Rows of a model with autocorrelated noise → what is known just before each."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._engines.query import SeriesRows
from bayeslin._fit.series.calendars import positions_of
from bayeslin._fit.series.ends import Ends, series_of, series_union, times_of
from bayeslin._linalg.system import Coordinates
from bayeslin._stats.lags import ENDLESS

_PAST = "past"  # a block's key: for each row, [√weight X y] of the row before, and the gap


def with_past(rows: Rows, calendar: str) -> Rows:
    """For the fitted rows, read again."""
    scan = _scan_sorted if rows.is_in_memory else _scan
    return replace(rows, blocks=Parts(partial(scan, rows.blocks, calendar)))


def _scan(blocks: Parts[Block], calendar: str) -> Iterator[Block]:
    known: list[Ends] = []
    for block in blocks:
        stretches = Ends.chained([*known, Ends.of_block(block, calendar)])[0]
        before, gaps, ends = stretches.linked()
        own, known = slice(len(before) - len(block.X), None), [ends]
        yield _with_past(block, stretches.last[before[own]], gaps[own])


def _scan_sorted(blocks: Parts[Block], calendar: str) -> Iterator[Block]:
    stretches = Ends.chained(list(blocks.map(partial(Ends.of_block, calendar=calendar))))[0]
    start = 0
    before, gaps, _ = stretches.linked(sort=True)
    for block in blocks:
        own, start = slice(start, start + len(block.X)), start + len(block.X)
        yield _with_past(block, stretches.last[before[own]], gaps[own])


def _with_past(block: Block, rows: Array, gaps: Array) -> Block:
    return replace(block, keys=block.keys | {_PAST: np.column_stack([rows, gaps])})


def continuing(ends: Ends, rows: Rows) -> Rows:
    """New rows. If they have no times, they go on from the fitted rows of their series."""
    return (
        rows if ends.time_role else replace(rows, blocks=Parts(partial(_timed, ends, rows.blocks)))
    )


def _timed(ends: Ends, blocks: Parts[Block]) -> Iterator[Block]:
    labels, lengths = ends.labels, ends.lengths
    for block in blocks:
        (series, own), (_, times, added) = series_of(block), times_of(block)
        labels, (_, codes) = series_union([labels, own])
        lengths = np.pad(lengths, (0, max(0, codes.max(initial=0) + 1 - len(lengths))))
        yield replace(block, keys=block.keys | {"time": times + lengths[codes[series]]})
        lengths[codes] += added


def series_rows(ends: Ends, coordinates: Coordinates, block: Block, name: Any) -> SeriesRows:
    """A time that is not after the last of its series has nothing before it, and so no forecast.

    `name` is that of the series, if the spelling of new ones is to be checked.
    """
    n = len(block.X)
    if isinstance(past := block.keys.get(_PAST), np.ndarray):
        rows, gaps, paths, times = past[:, :-1], past[:, -1], np.zeros(n, np.int64), np.zeros(n)
    else:
        role, times, _ = times_of(block)
        if n and (role == "date") != (ends.time_role == "date"):
            kinds = ("dates", "numbers") if role == "date" else ("numbers", "dates")
            raise BayeslinError("These times are {}, and the fitted ones were {}.".format(*kinds))
        found, paths = _find_series(ends, block, name)
        calendar = ends.calendar_with(times)
        times = positions_of(times, calendar)
        rows = ends.last[found]
        gaps = times - positions_of(ends.last_times[found], calendar)
        gaps[(found < 0) | (gaps <= 0)] = ENDLESS
        paths = 2 * paths + (gaps < ENDLESS)
    ratio = rows[:, 0] * (gaps < ENDLESS) / (1 if block.weights is None else np.sqrt(block.weights))
    x, y = coordinates.rows(rows[:, 1:-1]), rows[:, -1] - coordinates.centre[-1]
    return SeriesRows(x, y, ratio, gaps, paths, times)


def _find_series(ends: Ends, block: Block, name: Any) -> tuple[Array, Array]:
    """Each row's position among the ends, or -1; and a number for its series, fitted or not."""
    codes, labels = series_of(block)
    if labels is None:
        return codes, codes
    from bayeslin._data.group_labels import label_texts, positions_among

    found = positions_among(Labels(np.arange(len(labels)), labels), ends.labels.take(ends.series))
    paths, fresh = found.copy(), np.flatnonzero(found < 0)
    if name is not None:
        ends.check_spelling(labels.take(fresh), name)
    digests = (
        hashlib.blake2b(text.encode(), digest_size=6) for text in label_texts(labels.take(fresh))
    )
    paths[fresh] = [-1 - int.from_bytes(digest.digest()) for digest in digests]
    return found[codes], paths[codes]
