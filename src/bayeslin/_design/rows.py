"""A design and its rows, ready to be read as blocks any number of times."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._base.threads import spans
from bayeslin._data.arrays import as_matrix, is_sparse
from bayeslin._data.batch import Batch, Request
from bayeslin._data.frames import is_frame
from bayeslin._data.source import Source, is_files, open_source
from bayeslin._design.asides import Asides
from bayeslin._design.blocks import Block, NewLevel, encode
from bayeslin._design.designs import INTERCEPT, ArrayDesign, Design, FormulaDesign
from bayeslin._design.drafting import draft
from bayeslin._design.expressions import Learnt
from bayeslin._design.learning import learn, unlearnt
from bayeslin._design.terms import Formula

T = TypeVar("T")

_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Rows:
    design: Design
    blocks: Parts[Block]  # each small enough to copy
    whole: Block | None = None  # arrays in one piece, for routines that cut them up themselves
    source: Source | None = None

    def coarse(self) -> Parts[Block]:
        return self.blocks if self.whole is None else Parts.of([self.whole])


def _requests(design: Design, fitting: bool) -> list[Request]:
    if fitting and isinstance(design, FormulaDesign) and design.response:
        return [*design.needs(design.response), *design.requests()]
    return design.requests()


def _source_rows(
    design: Design, source: Source, asides: Asides, fitting: bool, everything: bool = False
) -> Rows:
    if fitting:
        asides.recall(design.roles, source)
    batches = asides.batches(source, _requests(design, fitting), everything)
    width = len(design.names)
    if width > 2 * len(design.requests()) + 32:  # levels and bases can outgrow a batch by far
        batches = batches.flat_map(partial(_cut, max(4 * _BLOCK_VALUES // width, 2 * width)))
    return Rows(design, batches.map(partial(encode, design, fitting)), source=source)


def _cut(size: int, batch: Batch) -> Iterator[Batch]:
    for span in spans(batch.n, size):
        yield batch.take(np.arange(span.start, span.stop))


def _array_rows(design: Design, X: Any, asides: Asides, fitting: bool) -> Rows:
    if asides.named:
        raise BayeslinError(f"X has no named columns, so there is no column {asides.columns[0]!r}.")
    n, width = X.shape
    asides.check_length(n)
    given = asides.slices(0, n)
    whole = Block(
        n, X, given.get("y"), given.get("counts"), given.get("weights"), given.get("folds")
    )
    cuts: Parts[slice] = Parts(partial(spans, n, _BLOCK_VALUES // (width + 1)))
    return Rows(design, cuts.map(partial(array_block, whole, fitting)), whole)


def array_block(whole: Block, fitting: bool, span: slice) -> Block:
    """Some rows of arrays, as dense float64, less those that are missing or count for nothing."""
    X = whole.X[span].toarray() if is_sparse(whole.X) else whole.X[span]
    X, n = X.astype(float, copy=False), span.stop - span.start
    values = [
        None if v is None else v[span] for v in (whole.y, whole.counts, whole.weights, whole.folds)
    ]
    usable, n_missing = np.ones(n, bool), 0
    for factor in values[1:3]:
        usable &= True if factor is None else factor != 0
    for name, array in ("X", X), ("y", values[0]):
        if array is not None and not np.isfinite(array).all():
            array = array.reshape(n, -1)
            if (
                bad := np.argwhere(
                    usable[:, None] & (~np.isfinite(array) if fitting else np.isinf(array))
                )
            ).size:
                raise BayeslinError(
                    f"Row {span.start + bad[0, 0]} (counting from 0) has {array[tuple(bad[0])]} in "
                    f"{name if name == 'y' else f'column x{bad[0, 1]} of X'}. A missing (NaN) or "
                    "infinite value must be corrected or removed."
                )
            n_missing += int(np.sum(usable & np.isnan(array).any(axis=1)))
            usable &= np.isfinite(array).all(axis=1)
    if usable.all():
        return Block(n, X, values[0], values[1], values[2], values[3])
    y, counts, weights, folds = (None if v is None else v[usable] for v in values)
    causes = frozenset(["a missing value"] if n_missing else [])
    return Block(n, X[usable], y, counts, weights, folds, np.flatnonzero(usable), n_missing, causes)


def open_rows(
    design: Design, data: Any, asides: Asides, *, fitting: bool, everything: bool = False
) -> Rows:
    """Rows for a design that is already known. They have a response only if `fitting`."""
    if (
        hasattr(data, "iloc")
        and data.ndim == 1
        and any(name in data.index for name, _ in design.requests())
    ):
        data = data.to_dict()  # one row of a pandas frame
    has_y = "y" in asides.arrays or "y" in asides.named
    if fitting and has_y != (design.formula is None):
        raise BayeslinError(
            "This model was fitted with a formula: pass one table that includes the response."
            if has_y
            else "This model was fitted to arrays: pass both X and y."
        )
    if (
        design.formula is None
        and not isinstance(data, np.ndarray)
        and (is_frame(data) or is_files(data))
    ):
        source = open_source(data, design.slopes)
        # A model of unnamed columns takes a frame's columns by position.
        by_position = design.slopes == _numbered(len(source.names)) and not is_files(data)
        if not by_position or set(source.names) & set(design.slopes) or isinstance(data, Mapping):
            return _source_rows(design, source, asides, fitting, everything)
    if design.formula is None:
        return _array_rows(design, as_matrix(data, len(design.slopes)), asides, fitting)
    source = open_source(data, [name for name, _ in _requests(design, fitting)])
    return _source_rows(design, source, asides, fitting, everything)


def _numbered(width: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(width))


def matrix_rows(X: Any, asides: Asides, intercept: bool) -> Rows:
    """Rows and a new design from `X, y`."""
    if is_frame(X):
        source = open_source(X, ())
        design = ArrayDesign(
            tuple(n for n in source.names if n not in asides.columns), intercept, asides.roles
        )
        if intercept and INTERCEPT in design.slopes:
            raise BayeslinError(
                "X has a column named 'Intercept'. Pass intercept=False, or rename it."
            )
        rows = _source_rows(design, source, asides, fitting=True)
    else:
        X = as_matrix(X)
        rows = _array_rows(ArrayDesign(_numbered(X.shape[1]), intercept), X, asides, fitting=True)
    if not rows.design.names:
        raise BayeslinError("There is nothing to fit: X has no columns, and there is no intercept.")
    return rows


def formula_rows(
    text: str, data: Any, asides: Asides, reduce: Callable[[Rows], tuple[T, int]]
) -> tuple[Rows, T]:
    """Learn a design from exactly the rows that are fitted, and reduce them, in few passes.

    `reduce` returns its result and the number of rows dropped.
    """
    formula = Formula(text)
    source = open_source(data, [*formula.columns, *asides.columns])
    drafted = draft(formula, source, asides)
    needed = _requests(drafted, fitting=True)

    def read_all(requests: Sequence[Request]) -> Parts[Batch]:
        return asides.batches(source, [*needed, *requests])

    def attempt(design: FormulaDesign) -> tuple[Rows, T, int]:
        rows = _source_rows(design, source, asides, fitting=True)
        return rows, *reduce(rows)

    if not any(isinstance(item, Learnt) for item in unlearnt(drafted).values()):
        # The first batch usually holds every level, and then one pass is enough.
        guess = None
        with suppress(BayeslinError):  # the full pass raises again whatever is really wrong
            guess = learn(drafted, lambda requests: Parts.of([read_all(requests).first()]))
        with suppress(NewLevel):
            if guess is not None:
                return attempt(guess)[:2]
    try:
        design = learn(drafted, partial(asides.batches, source))
    except BayeslinError:  # the cause may lie in a row that is going to be dropped
        design = learn(drafted, read_all)
    rows, result, n_dropped = attempt(design)
    if n_dropped and (exact := learn(drafted, read_all)) != design:
        rows, result, _ = attempt(exact)
    return rows, result
