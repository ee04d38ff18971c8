"""A second formula, for the noise's spread. Its columns ride along with each block as Z."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._data.batch import Batch, Request
from bayeslin._data.batching import read_batch
from bayeslin._data.readers.frames import Frame
from bayeslin._data.source import Source
from bayeslin._design.blocks import Block, encode, role_key
from bayeslin._design.designs import ArrayDesign, Design, FormulaDesign
from bayeslin._design.drafting import draft
from bayeslin._design.formula.expansion import Formula
from bayeslin._design.formula.smooths import refuse_smooths
from bayeslin._design.learning import learn
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.terms.offset import refuse_offsets

NOISE_LEVEL = "noise level"  # a block's key for the labels of the spread's grouping


def parse_spread(text: str) -> Formula:
    return Formula(text if "~" in text else f"~ {text}", with_response=False)


def draft_spread(
    formula: Formula, source: Source, metadata: RowMetadata, response: Sequence[str]
) -> FormulaDesign:
    spread = draft(formula, source, metadata, response)
    refuse_smooths(spread.factors.values(), "a spread")
    refuse_offsets(spread.factors.values(), "a spread")
    if not spread.intercept:
        raise BayeslinError("A spread formula needs its intercept, which is the overall noise.")
    groupings = spread.groupings
    if len(groupings) > 1 or any(group.is_absorbed or group.products for group in groupings):
        raise BayeslinError(
            "A spread takes one group term, and only for its intercept, as in '~ x + (1 | g)'."
        )
    for name, _ in spread.requests():
        if source.spelling(name) in map(source.spelling, response):
            raise BayeslinError(
                f"The spread cannot depend on the response {name!r}, which new rows lack."
            )
    return spread


def learn_array_spread(text: str, design: ArrayDesign, blocks: Parts[Block]) -> ArrayDesign:
    """For a model of arrays, the formula names the columns of X."""
    names = Source([Frame(dict.fromkeys(design.slopes, np.zeros(0)))])
    drafted = draft_spread(parse_spread(text), names, RowMetadata(), ())
    if drafted.groupings:
        raise BayeslinError("A group term in a spread needs a formula and a table, not X and y.")
    spread = learn(drafted, lambda requests: blocks.map(partial(_array_batch, design, requests)))
    return replace(design, spread=spread)


def _array_batch(design: Design, requests: Sequence[Request], block: Block) -> Batch:
    frame = Frame(
        {name: block.X[:, design.slopes.index(name)] for name, _ in requests}, "its block of X"
    )
    batch = read_batch(frame, slice(0, len(block.X)), requests)
    counts = {} if block.counts is None else {role_key("counts"): block.counts.astype(float)}
    return replace(batch, columns=batch.columns | counts)


def with_spread(design: Design, fitting: bool, block: Block) -> Block:
    """Rows with a gap in these columns are already gone; those with an unseen level go now."""
    assert design.spread is not None
    if not design.spread.requests():
        return block
    batch = None if design.formula is None else block.usable_batch()
    if batch is None:
        batch = _array_batch(design, design.spread.requests(), block)
    columns = {request: batch.columns[request] for request in design.spread.requests()}
    encoded = encode(design.spread, fitting, replace(batch, columns=columns))
    block = block if encoded.kept is None else block.take(encoded.kept)
    levels = {NOISE_LEVEL: encoded.groups[0][0]} if encoded.groups else {}
    return replace(
        block,
        Z=encoded.X,
        keys=block.keys | levels,
        n_missing=block.n_missing + encoded.n_missing,
        causes=block.causes | encoded.causes,
    )
