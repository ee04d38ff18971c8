"""Plain arrays as blocks."""

from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._data.arrays import as_matrix, is_sparse
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import BLOCK_VALUES, KEY_KINDS, SIDES, Block
from bayeslin._design.limits import censored
from bayeslin._design.row_metadata import RowMetadata


def whole_block(X: Any, metadata: RowMetadata) -> Block:
    """All the rows, neither copied nor checked for gaps."""
    n = X.shape[0]
    metadata.compute()
    metadata.check_length(n)
    given = metadata.slices(0, n)
    keys = {role: values for role, values in given.items() if role in KEY_KINDS}
    for role in keys.keys() | given.keys() & {"folds"}:
        values = given[role]
        if (is_gap := values.codes < 0 if isinstance(values, Labels) else np.isnan(values)).any():
            raise BayeslinError(
                f"Row {np.argmax(is_gap)} (counting from 0) has no {role}. Remove such rows, or "
                "use a formula, which drops and counts them."
            )
    y, counts, weights, folds = map(given.get, ("y", "counts", "weights", "folds"))
    if (limits := metadata.limits) and y is not None:
        y, keys[SIDES] = censored(y, 0.0, limits.lower, limits.upper, "Row {}".format)
    return Block(n, X, y, counts, weights, folds, keys=keys)


def cut_up(whole: Block, fitting: bool) -> Parts[Block]:
    size = BLOCK_VALUES // (whole.X.shape[1] + 1)
    return Parts(partial(spans, whole.n, size), (partial(_block, whole, fitting),))


def partition_blocks(fitting: bool, X: Any, metadata: RowMetadata) -> Parts[Block]:
    return cut_up(whole_block(as_matrix(X), metadata), fitting)


def _block(whole: Block, fitting: bool, span: slice) -> Block:
    """Some rows as dense float64, less those that are missing or count for nothing."""
    X = whole.X[span].toarray() if is_sparse(whole.X) else whole.X[span]
    X = X.astype(float, copy=False)
    n = span.stop - span.start
    y, counts, weights, folds = (
        None if v is None else v[span] for v in (whole.y, whole.counts, whole.weights, whole.folds)
    )
    keys = {role: values[span] for role, values in whole.keys.items()}
    is_finite = np.isfinite(X).all() and (y is None or np.isfinite(y).all())
    if is_finite and all(v is None or v.all() for v in (counts, weights)):
        return Block(n, X, y, counts, weights, folds, keys=keys)
    wanted = np.ones(n, bool)
    for factor in counts, weights:
        wanted &= True if factor is None else factor != 0
    values = X if y is None else np.column_stack([X, y])
    is_bad = ~np.isfinite(values) if fitting else np.isinf(values)
    _refuse(wanted[:, None] & is_bad, values, X.shape[1], span)
    kept = np.flatnonzero(wanted & ~np.isnan(values).any(axis=1))
    n_missing = int(wanted.sum()) - len(kept)
    causes = frozenset(["a missing value"] if n_missing else [])
    return Block(n, X, y, counts, weights, folds, None, n_missing, causes, keys=keys).take(kept)


def _refuse(is_bad: Array, values: Array, width: int, span: slice) -> None:
    if is_bad.any():
        row, column = np.argwhere(is_bad)[0]
        raise BayeslinError(
            f"Row {span.start + row} (counting from 0) has {values[row, column]} in "
            f"{'y' if column == width else f'column x{column} of X'}. A missing (NaN) or "
            "infinite value must be corrected or removed."
        )
