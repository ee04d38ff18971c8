"""Learn a design's category levels and transforms from the rows, in constant memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import add, attrgetter
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, listing
from bayeslin._base.parts import Parts, add_each
from bayeslin._data.batch import Batch, Request
from bayeslin._design.blocks import role_key, usable_rows
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor, Learner

Reader = Callable[[Sequence[Request]], Parts[Batch]]


def unlearnt(design: FormulaDesign) -> dict[str, tuple[Learner, Factor]]:
    """What can be learnt in the next pass, by its text, and a factor that it belongs to."""
    return {item.text: (item, f) for f in design.all_factors for item in f.unlearnt(design.states)}


def learn(design: FormulaDesign, read: Reader) -> FormulaDesign:
    """One pass over only the columns concerned; another for each depth of nested transforms."""
    while ready := unlearnt(design):
        learners, factors = zip(*ready.values(), strict=True)
        batches = read([request for factor in factors for request in design.needs(factor)])
        n, *summaries = batches.map(partial(_summarise, design, learners)).reduce(add_each)
        if not n:
            raise BayeslinError(
                f"There are no complete rows from which to learn the levels or scales of "
                f"{listing(dict.fromkeys(factor.name for factor in factors))}. "
                "Check for an empty column. To start from a prior alone, declare levels: C(g, "
                "levels=['a', 'b'])."
            )
        states = dict(design.states)
        for item, summary in zip(learners, summaries, strict=True):
            states[item.text] = item.state(summary)
            if isinstance(item, Category) and item.is_bare and not summary.declared:
                _check_not_numbers(item.name, states[item.text], read)
        design = replace(design, states=states)
    _check_columns(design)
    return replace(design, spread=learn(design.spread, read)) if design.spread else design


def _summarise(design: FormulaDesign, learners: Sequence[Learner], batch: Batch) -> tuple[Any, ...]:
    kept = usable_rows(batch)[0]
    batch = batch if kept is None else batch.take(kept)
    counts = batch.columns.get(role_key("counts"), np.ones(batch.n))
    return batch.n, *(item.summarise(design.scope(batch), counts) for item in learners)


def _check_not_numbers(name: str, levels: list[str], read: Reader) -> None:
    """A column that began with words and went on with numbers is not a category after all."""
    from bayeslin._data.parsing.kinds import kind_of_words

    if (kind := kind_of_words(levels)) in ("number", "date"):
        read([(name, kind)]).map(attrgetter("n")).reduce(add)  # raises at the first word


def _check_columns(design: FormulaDesign) -> None:
    width = sum(
        math.prod(
            len(design.factors[text].column_names(design.states, False)) - reduced
            for text, reduced in product
        )
        for products in design.terms.values()
        for product in products
    )
    if width > limits.COLUMNS:
        raise BayeslinError(
            f"The formula makes {width:,} columns, and the limit is {limits.COLUMNS:,}. "
            "Drop an interaction, or group rare levels."
        )
    for grouping in design.groupings:
        if (size := 1 + len(design.varying(grouping.products))) > limits.GROUP_COLUMNS:
            raise BayeslinError(
                f"{size:,} effects vary by {grouping.name}, and the limit is "
                f"{limits.GROUP_COLUMNS}. For a category c, write (1 | {grouping.written}/c)."
            )
    if len(set(design.names)) < len(design.names):
        twice = next(name for name in design.names if design.names.count(name) > 1)
        raise BayeslinError(f"Two coefficients would both be named {twice!r}. Rename the column.")
