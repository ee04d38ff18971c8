"""A category: a text column, or `C(...)`. Its state is its levels, in order."""

from __future__ import annotations

import graphlib
import heapq
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._base.values import Array
from bayeslin._data.batch import Kind, Labels, Request, check_finite, label
from bayeslin._data.level_lists import level_codes, sorted_levels, spellings_among
from bayeslin._design.expressions import Column, Scope
from bayeslin._design.terms.contrasts import coding
from bayeslin._design.terms.factor import PART, Factor, Learner, Meaning
from bayeslin._design.tokens import split_arguments

_MOST_DECLARED = 60  # levels that a message writes out


@dataclass(frozen=True)
class SeenLevels:
    name: str
    used: frozenset[str]
    declared: frozenset[tuple[str, ...]]  # for a categorical type, the order that each piece gave

    @staticmethod
    def of(name: str, labels: Labels) -> SeenLevels:
        used = frozenset(labels.levels[code] for code in np.flatnonzero(np.bincount(labels.codes)))
        order = tuple(labels.levels) if labels.ordered else ()
        return SeenLevels(name, used, frozenset(() if labels.ranked is None else [order]))

    def __post_init__(self) -> None:
        if len(self.used) > limits.LEVELS:
            raise BayeslinError(
                f"{self.name!r} has more than {limits.LEVELS:,} levels, which is the limit. "
                "Leave it out if it is an identifier, or group its rare levels."
            )

    def __add__(self, other: SeenLevels) -> SeenLevels:
        used = self.used.union(spellings_among(self.used, other.used).values())
        return SeenLevels(self.name, used, self.declared | other.declared)

    def in_order(self) -> list[str]:
        merged = _merged(self.declared)
        if self.used <= set(merged):
            return [level for level in merged if level in self.used]
        return sorted_levels(self.used)


def _merged(orders: frozenset[tuple[str, ...]]) -> list[str]:
    """An order that agrees with all these, and is otherwise sorted. Empty if they conflict."""
    if len(orders) < 2:
        return list(*orders)
    rank = {level: i for i, level in enumerate(sorted_levels(set().union(*orders)))}
    graph = graphlib.TopologicalSorter[str](dict.fromkeys(rank, ()))
    for before, after in itertools.chain(*map(itertools.pairwise, orders)):
        graph.add(after, before)
    try:
        graph.prepare()
    except graphlib.CycleError:
        return []
    merged: list[str] = []
    ready: list[tuple[int, str]] = []
    while graph.is_active():
        for level in graph.get_ready():
            heapq.heappush(ready, (rank[level], level))
        merged.append(heapq.heappop(ready)[1])
        graph.done(merged[-1])
    return merged


@dataclass(frozen=True)
class Category(Factor):
    contrast: str = "Treatment"
    base: str | None = None
    declared: tuple[str, ...] | None = None  # by `levels=`

    spans_intercept = True

    def needs(self, kinds: Mapping[str, Kind]) -> Iterator[Request]:
        return (
            iter([(self.node.name, "label")])
            if isinstance(self.node, Column)
            else super().needs(kinds)
        )

    def unlearnt(self, states: Mapping[str, Any]) -> list[Learner]:
        return super().unlearnt(states) or ([] if self.text in states else [self])

    def summarise(self, scope: Scope, counts: Array) -> SeenLevels:
        if not isinstance(self.node, Column):
            check_finite(self.node.evaluate(scope), [self.text], scope.batch)
        return SeenLevels.of(self.name, self.labels(scope))

    def state(self, summary: SeenLevels) -> list[str]:
        levels = summary.in_order()
        if self.base is not None and self.base not in levels:  # it may spell 1 as 1.000
            (position,) = level_codes(levels, [self.base])
            if position >= 0:
                levels[position] = self.base
        return levels

    def labels(self, scope: Scope) -> Labels:
        if isinstance(self.node, Column):
            return cast(Labels, scope.batch.columns[self.node.name, "label"])
        values, codes = np.unique(self.node.evaluate(scope), return_inverse=True)
        return Labels(codes, [label(value) for value in values.tolist()])

    def codes(self, scope: Scope) -> Array:
        """Each row's position among the levels, or -1."""
        labels = self.labels(scope)
        codes: Array = np.array(level_codes(scope.states[self.text], labels.levels), int)
        return codes[labels.codes]

    def agrees_with(self, scope: Scope) -> bool:
        """Whether these rows would have given the levels that were learnt from others.

        They do not if they order the levels in another way, or hold two spellings of one.
        """
        if self.declared or not isinstance(self.node, Column):
            return True
        labels = self.labels(scope)
        known = [code for code in level_codes(scope.states[self.text], labels.levels) if code >= 0]
        return len(set(known)) == len(known) and (not labels.ordered or known == sorted(known))

    @property
    def argument(self) -> str:
        """What is inside C(), as a formula writes it."""
        if self.is_bare:
            return backticked(self.name)
        return split_arguments(self.text.partition("(")[2])[0][0]

    def declaring(self, levels: Sequence[str]) -> str:
        """This term with these levels stated, for a message. It keeps its contrast."""
        arguments = [self.argument]
        if self.base is not None:
            arguments.append(f"{self.contrast}({self.base!r})")
        elif self.contrast != "Treatment":
            arguments.append(self.contrast)
        if len(levels) > _MOST_DECLARED:
            return f"C({', '.join(arguments)}), with a list of all {len(levels):,} as levels="
        return f"C({', '.join(arguments)}, levels={list(levels)!r})"

    def column_names(self, states: Mapping[str, Any], reduced: bool) -> list[str]:
        levels = tuple(states[self.text])
        fields = coding(self.contrast, self.base, levels)[1] if reduced else levels
        return [f"{self.name}[{field}]" for field in fields]

    def columns(self, scope: Scope, reduced: bool) -> Array:
        levels = tuple(scope.states[self.text])
        codes = self.codes(scope)
        if not reduced:
            return np.asarray(np.arange(len(levels))[:, None] == codes)
        return coding(self.contrast, self.base, levels)[0].take(codes, axis=1)

    def meanings(
        self, kinds: Mapping[str, Kind], states: Mapping[str, Any], width: int
    ) -> list[Meaning]:
        levels = states[self.text]
        if width == len(levels):
            return [Meaning(f"the start for {level}") for level in levels]
        if self.contrast != "Treatment":
            return [PART] * width
        base = self.base or levels[0]
        name = self.node.name if isinstance(self.node, Column) else self.name
        return [
            Meaning(f"{level} compared with {base}", f"where {name} is {level} rather than {base}")
            for level in levels
            if level != base
        ]


def as_category(factor: Factor) -> Category:
    return factor if isinstance(factor, Category) else Category(factor.text, factor.node)
