"""Learn a formula's design from the rows that are fitted, and reduce them, in few passes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._data.batch import Batch, Request
from bayeslin._data.source import open_source
from bayeslin._design.blocks import Block, NewLevel
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.drafting import draft
from bayeslin._design.expressions import columns_in
from bayeslin._design.formula.expansion import Formula
from bayeslin._design.kept_words import kept_words
from bayeslin._design.learning import learn, unlearnt
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, requests_of, source_rows
from bayeslin._design.spread import draft_spread, parse_spread
from bayeslin._design.terms.category import Category

T = TypeVar("T")


def formula_rows(
    formula: Formula,
    data: Any,
    metadata: RowMetadata,
    reduce: Callable[[Rows], tuple[T, int]],
    spread: str | None = None,
    is_thorough: bool = False,
) -> tuple[Rows, T]:
    """`reduce` returns its result and the number of rows dropped. See `Source.is_thorough`."""
    source = open_source(data, [*formula.columns, *metadata.headers])
    metadata.locate(source)
    source = replace(source, is_thorough=True) if is_thorough else source
    drafted = draft(formula, source, metadata)
    if spread is not None and formula.response:
        response = columns_in(formula.response.node)
        drafted = replace(
            drafted, spread=draft_spread(parse_spread(spread), source, metadata, response)
        )
    needed = requests_of(drafted, fitting=True)
    metadata.kept_words = kept_words(drafted)
    metadata.find_response(drafted)

    def read_all(requests: Sequence[Request]) -> Parts[Batch]:
        return metadata.batches(source, [*needed, *requests])

    def attempt(design: FormulaDesign, is_guess: bool = False) -> tuple[Rows, T, int]:
        rows = source_rows(design, source, metadata, fitting=True)
        checked = rows.blocks.map(partial(_in_order, design)) if is_guess else rows.blocks
        return rows, *reduce(replace(rows, blocks=checked))

    waiting = [item for d in (drafted, drafted.spread) if d for item, _ in unlearnt(d).values()]
    if all(isinstance(item, Category) for item in waiting):
        # The first batch usually holds every level, and then one pass is enough.
        guess = None
        with suppress(BayeslinError):  # the full pass raises again whatever is really wrong
            guess = learn(drafted, lambda requests: read_all(requests).head())
        with suppress(NewLevel):
            if guess is not None:
                return attempt(guess, is_guess=True)[:2]
    try:
        design = learn(drafted, partial(metadata.batches, source))
    except BayeslinError:  # the cause may lie in a row that is going to be dropped
        design = learn(drafted, read_all)
    rows, result, n_dropped = attempt(design)
    if n_dropped and (exact := learn(drafted, read_all)) != design:
        rows, result, _ = attempt(exact)
    return rows, result


def _in_order(guess: FormulaDesign, block: Block) -> Block:
    """A later file that orders or spells the levels otherwise spoils the guess, as new ones do."""
    for design in filter(None, (guess, guess.spread)):
        for factor in design.categories:
            if block.batch and not factor.agrees_with(design.scope(block.batch)):
                raise NewLevel
    return block
