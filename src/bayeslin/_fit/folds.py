"""The statistics of each fold, from one pass over the rows."""

import numbers
from collections.abc import Iterator, Sequence
from functools import partial
from operator import add
from typing import Any, TypeAlias, TypeVar

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.parts import Parts, merge_as_tree
from bayeslin._base.threads import serial_blas, spans
from bayeslin._base.values import Array
from bayeslin._data.dropped import Dropped
from bayeslin._data.level_lists import spellings_among
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._stats.moments import Moments
from bayeslin._stats.summarise import summarise

_Tally: TypeAlias = tuple[dict[Any, Moments], Dropped]  # by fold label; and the rows dropped

T = TypeVar("T", bound=Any)  # statistics, which add
_PIECE_VALUES = 1 << 21  # the most that is copied out of an array at once


def reduce_by_fold(rows: Rows, name: str | None) -> tuple[Moments, list[Moments], Dropped]:
    """The statistics of all the rows, and of each fold that has any; and the rows dropped."""
    if rows.whole is None:
        tallies = rows.blocks.map(_tally_block)
    else:
        tallies = Parts.of(_pieces(rows.whole)).map(partial(_tally_piece, rows.whole))
    by_label, dropped = tallies.reduce(_merge_blocks)
    if any(isinstance(label, str) for label in by_label):  # those of a column
        from bayeslin._data.checks.levels import check_labels

        check_labels(name, sorted(by_label))
    parts = [by_label[label] for label in sorted(by_label) if by_label[label].rows]
    with serial_blas():  # idle BLAS threads would spin on the cores that the refits need next
        total = merge_as_tree(add, parts or [Moments.empty(len(rows.design.slopes))])
    return total, parts, dropped


def check_fold_sizes(sizes: Sequence[int], asked: object) -> None:
    used = sum(sizes)
    if isinstance(asked, numbers.Integral) and used < int(asked):
        raise BayeslinError(
            f"There are too few rows for {asked} folds: {counted(used, 'row')}. "
            "Use fewer folds, or give a number as penalty=."
        )
    if len(sizes) < 2:
        raise BayeslinError(
            f"Cross-validation needs rows in at least 2 folds, and they are in {len(sizes)}. "
            "Change folds=, or give a number as penalty=."
        )


def splits(folds: Sequence[T], others: T | None = None) -> Iterator[tuple[T, T]]:
    """For each fold, all the other rows and its own. Halving takes k log k merges, not k².

    Subtracting a fold from the total would be quicker still, but cancels digits.
    """
    if len(folds) == 1:
        assert others is not None
        yield others, folds[0]
        return
    left, right = folds[: len(folds) // 2], folds[len(folds) // 2 :]
    for inside, outside in (left, right), (right, left):
        merged = merge_as_tree(add, outside)
        yield from splits(inside, merged if others is None else others + merged)


def _pieces(block: Block) -> list[tuple[Any, Array]]:
    """Labels, each with the positions of some of its rows."""
    assert block.folds is not None
    if not len(block.folds):
        return [(0, np.zeros(0, int))]
    labels = block.folds
    width = block.X.shape[1] + 1
    if labels.dtype.kind == "i":  # these count from 0, and narrow integers get a radix sort
        labels = labels.astype(np.min_scalar_type(labels.max()))
    order = np.argsort(labels, kind="stable")
    labels = labels[order]
    return [
        (block.folds[members[0]].item(), members[span])
        for members in np.split(order, np.flatnonzero(labels[1:] != labels[:-1]) + 1)
        for span in spans(len(members), max(_PIECE_VALUES // width, 8 * width))
    ]


def _tally_piece(block: Block, piece: tuple[Any, Array]) -> _Tally:
    label, rows = piece
    counts, weights = (None if v is None else v[rows] for v in (block.counts, block.weights))
    # take() is twice as quick as indexing, but would first copy all of any other layout.
    is_by_row = isinstance(block.X, np.ndarray) and block.X.flags.c_contiguous
    X = block.X.take(rows, axis=0) if is_by_row else block.X[rows]
    return {label: summarise(X, block.y[rows], counts, weights)}, Dropped()


def _tally_block(block: Block) -> _Tally:
    by_label: dict[Any, Moments] = {}
    if len(block.y):
        by_label = merge_as_tree(_merge, map(partial(_tally_piece, block), _pieces(block)))[0]
    return by_label, block.dropped


def _merge_blocks(a: _Tally, b: _Tally) -> _Tally:
    """Blocks may come from files that spell a label in different ways."""
    if any(isinstance(label, str) for label in b[0]):
        spelt = spellings_among(a[0], b[0])
        b = {spelt[label]: moments for label, moments in b[0].items()}, b[1]
    return _merge(a, b)


def _merge(a: _Tally, b: _Tally) -> _Tally:
    shared = {label: a[0][label] + b[0][label] for label in a[0].keys() & b[0].keys()}
    return a[0] | b[0] | shared, a[1] + b[1]
