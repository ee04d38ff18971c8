"""As many rows as a figure can show, drawn from data of any size in one pass."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array
from bayeslin._data.batch import Kind, Labels
from bayeslin._data.partitions import Partitioned
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign, without_labels
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import open_rows
from bayeslin._fit.queries import query_of
from bayeslin._fit.recipe import Model

MOST_ROWS = 2000

_Drawn: TypeAlias = tuple[int, Array, list[Array]]  # the rows read; keys and columns of those kept


@dataclass(frozen=True, eq=False)
class Sample:
    """Complete rows, in their original order. Dates are days since 1970, and labels are text.

    Any group effects are taken out of y.
    """

    columns: dict[str, Array]
    y: Array
    weights: Array
    shares: Array  # each row's weight times its count
    n_read: int  # the complete rows that these were drawn from


def column_kinds(design: Design) -> dict[str, Kind]:
    """The predictors' columns. One that is read both as a label and as a number is a number."""
    kinds: dict[str, Kind] = {}
    for name, kind in without_labels(design).requests():
        if kinds.get(name, "label") == "label":
            kinds[name] = kind
    return kinds


def sample_rows(
    model: Model[Any], design: Design, data: Any, y: Any, counts: Any, weights: Any
) -> Sample:
    """A simple random sample: each row gets a random key, and the least keys stay."""
    kinds = column_kinds(design)
    censoring = model.recipe.noise.censoring
    metadata = RowMetadata(y, counts, weights, keys=censoring._keys if censoring else None)
    blocks = open_rows(design, data, metadata, fitting=True).blocks
    if isinstance(design, FormulaDesign) and design.local_dates:
        blocks = blocks.map(partial(_on_own_clocks, design.local_dates))
    if design.groupings:
        blocks = blocks.map(partial(_in_average_group, model))
    if isinstance(blocks, Partitioned):  # drawn on the workers, so that no other row travels
        n_read, _, kept = blocks.summarise(partial(_draw, kinds), _merge)
    else:
        n_read, _, kept = _draw(kinds, blocks, 0)
    if not n_read:
        raise BayeslinError("The data have no complete rows. Pass the rows that were fitted.")
    return Sample(dict(zip(kinds, kept[3:], strict=True)), kept[0], kept[1], kept[2], n_read)


def _on_own_clocks(names: set[str], block: Block) -> Block:
    """A sample's dates have no zone, and must still give the same hours and days."""
    batch = block.batch
    assert batch is not None
    local = {
        (n, k): v + batch.utc_offsets(n)
        for (n, k), v in batch.columns.items()
        if n in names and k == "date"
    }
    return replace(block, batch=replace(batch, columns=batch.columns | local))


def _in_average_group(model: Model[Any], block: Block) -> Block:
    query = query_of(model, block, None)
    solved = model.solved
    return replace(block, y=block.y - (solved.mean(query) - query.times(solved.theta)))


def _draw(kinds: dict[str, Kind], blocks: Parts[Block], seed: int) -> _Drawn:
    rng = np.random.default_rng(seed)

    def of_block(block: Block) -> _Drawn:
        rows = _least(keys := rng.random(len(block.y)))
        return len(keys), keys[rows], _columns(block, kinds, rows)

    return Parts[_Drawn](blocks.__iter__, (of_block,), is_light=True).reduce(_merge)  # in order


def _merge(a: _Drawn, b: _Drawn) -> _Drawn:
    best = _least(keys := np.concatenate([a[1], b[1]]))
    columns = [np.concatenate(pair)[best] for pair in zip(a[2], b[2], strict=True)]
    return a[0] + b[0], keys[best], columns


def _least(keys: Array) -> Array:
    if len(keys) <= MOST_ROWS:
        return np.arange(len(keys))
    return np.sort(np.argpartition(keys, MOST_ROWS)[:MOST_ROWS])


def _columns(block: Block, kinds: dict[str, Kind], rows: Array) -> list[Array]:
    """y, the weights, the shares and each predictor, for some of the block's usable rows."""
    weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
    shares = weights if block.counts is None else weights * block.counts[rows]
    result = [block.response[rows], weights, shares]
    if block.batch is None:
        return [*result, *block.X[rows].T]
    read = rows if block.kept is None else block.kept[rows]
    for request in kinds.items():
        column = block.batch.columns[request][read]
        is_text = isinstance(column, Labels)
        result.append(np.array(column.levels, dtype=object)[column.codes] if is_text else column)
    return result
