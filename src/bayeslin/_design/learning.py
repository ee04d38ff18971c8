"""Learn a design's category levels and transforms from the rows, in constant memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add, attrgetter
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, listing
from bayeslin._base.parts import Parts
from bayeslin._data.batch import Batch, Request
from bayeslin._design.blocks import aside, check_finite, usable_rows
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.expressions import Column, Learnt, Node, walk
from bayeslin._design.factors import Factor

Reader = Callable[[Sequence[Request]], Parts[Batch]]


@dataclass(frozen=True)
class _Levels:
    name: str
    used: frozenset[str]
    declared: tuple[str, ...]  # the order that a frame gave them, if it did

    def __post_init__(self) -> None:
        if len(self.used) > limits.LEVELS:
            raise BayeslinError(
                f"{self.name!r} has more than {limits.LEVELS:,} levels, which is the limit. "
                "Leave it out if it is an identifier, or group its rare levels."
            )

    def __add__(self, other: _Levels) -> _Levels:
        declared = tuple(dict.fromkeys(self.declared + other.declared))
        if all(order == tuple(sorted(order)) for order in (self.declared, other.declared)):
            declared = tuple(sorted(declared))  # each partition's own alphabetical categories
        return _Levels(self.name, self.used | other.used, declared)

    def in_order(self) -> list[str]:
        if self.used <= set(self.declared):
            return [level for level in self.declared if level in self.used]
        try:
            return sorted(sorted(self.used), key=float)
        except ValueError:
            return sorted(self.used)


def unlearnt(design: FormulaDesign) -> dict[str, Factor | Learnt]:
    """The categories and transforms that still need rows, by their text."""
    found: dict[str, Factor | Learnt] = {}
    for factor in [*design.factors.values(), *filter(None, [design.response])]:
        found |= {node.text: node for node in _waiting(factor.node, design)}
        if factor.coding and factor.text not in design.levels:
            found[factor.text] = factor
    return found


def _waiting(root: Node, design: FormulaDesign) -> list[Learnt]:
    nodes = (node for node in walk(root) if isinstance(node, Learnt) and node.transform.learns)
    return [node for node in nodes if node.text not in design.states]


def _input(item: Factor | Learnt) -> Node:
    return item.argument if isinstance(item, Learnt) else item.node


def learn(design: FormulaDesign, read: Reader) -> FormulaDesign:
    """One pass over only the columns concerned; another for each depth of nested transforms."""
    while waiting := unlearnt(design):
        ready = {text: item for text, item in waiting.items() if not _waiting(_input(item), design)}
        factors = (
            item if isinstance(item, Factor) else Factor("", item) for item in ready.values()
        )
        batches = read([request for factor in factors for request in design.needs(factor)])
        n, summaries = batches.map(partial(_summarise, design, ready)).reduce(_merge)
        if not n:
            raise BayeslinError(
                f"There are no complete rows from which to learn the levels or scales of "
                f"{listing(i.name if isinstance(i, Factor) else t for t, i in ready.items())}. "
                "Check for an empty column. To start from a prior alone, declare levels: C(g, "
                "levels=['a', 'b'])."
            )
        levels, states = dict(design.levels), dict(design.states)
        for text, item in ready.items():
            if isinstance(item, Factor):
                levels[text] = summaries[text].in_order()
                _check_not_numbers(item, levels[text], summaries[text].declared, read)
                continue
            try:
                states[text] = item.transform.state(summaries[text])
            except BayeslinError as error:
                raise BayeslinError(f"In {text}: {error}") from None
        design = replace(design, levels=levels, states=states)
    _check_columns(design)
    return replace(design, spread=learn(design.spread, read)) if design.spread else design


def _summarise(
    design: FormulaDesign, items: dict[str, Factor | Learnt], batch: Batch
) -> tuple[int, dict[str, Any]]:
    kept = usable_rows(batch)[0]
    batch = batch if kept is None else batch.take(kept)
    scope, counts = design.scope(batch), batch.columns.get(aside("counts"), np.ones(batch.n))
    summaries: dict[str, Any] = {}
    for text, item in items.items():
        if not isinstance(item, Factor) or not isinstance(item.node, Column):
            check_finite(values := _input(item).evaluate(scope), [text], batch)
        if isinstance(item, Learnt):
            summaries[text] = item.transform.summarise(values, counts)
            continue
        labels = item.labels(scope)
        used = frozenset(labels.levels[code] for code in np.flatnonzero(np.bincount(labels.codes)))
        summaries[text] = _Levels(item.name, used, tuple(labels.levels) if labels.ordered else ())
    return batch.n, summaries


def _merge(
    a: tuple[int, dict[str, Any]], b: tuple[int, dict[str, Any]]
) -> tuple[int, dict[str, Any]]:
    return a[0] + b[0], {text: summary + b[1][text] for text, summary in a[1].items()}


def _check_not_numbers(
    factor: Factor, levels: list[str], declared: Sequence[str], read: Reader
) -> None:
    """A column that began with words and went on with numbers is not a category after all."""
    from bayeslin._data.text import kind_of_words

    if factor.is_bare and not declared and (kind := kind_of_words(levels)) in ("number", "date"):
        # This raises at the first word, with its line.
        read([(factor.name, kind)]).map(attrgetter("n")).reduce(add)


def _check_columns(design: FormulaDesign) -> None:
    width = sum(
        math.prod(
            len(design.factors[text].column_names(design.levels.get(text, []), False)) - reduced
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
    if len(set(design.names)) < len(design.names):
        twice = next(name for name in design.names if design.names.count(name) > 1)
        raise BayeslinError(f"Two coefficients would both be named {twice!r}. Rename the column.")
