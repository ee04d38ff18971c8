"""A category: a text column, or `C(...)`. Its state is its levels, in order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.values import Array
from bayeslin._data.batch import Kind, Labels, Request, check_finite, label
from bayeslin._design.expressions import Column, Scope
from bayeslin._design.formulaic_adapter import coding_matrix
from bayeslin._design.terms.factor import PART, Factor, Learner, Meaning

CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly", "SAS")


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

    def summarise(self, scope: Scope, counts: Array) -> _Levels:
        if not isinstance(self.node, Column):
            check_finite(self.node.evaluate(scope), [self.text], scope.batch)
        labels = self.labels(scope)
        used = frozenset(labels.levels[code] for code in np.flatnonzero(np.bincount(labels.codes)))
        return _Levels(self.name, used, tuple(labels.levels) if labels.ordered else ())

    def state(self, summary: _Levels) -> list[str]:
        return summary.in_order()

    def labels(self, scope: Scope) -> Labels:
        if isinstance(self.node, Column):
            return cast(Labels, scope.batch.columns[self.node.name, "label"])
        values, codes = np.unique(self.node.evaluate(scope), return_inverse=True)
        return Labels(codes, [label(value) for value in values.tolist()])

    def codes(self, scope: Scope) -> Array:
        """Each row's position among the levels, or -1."""
        labels, position = self.labels(scope), {v: i for i, v in enumerate(scope.states[self.text])}
        codes: Array = np.array([position.get(level, -1) for level in labels.levels], int)
        return codes[labels.codes]

    def column_names(self, states: Mapping[str, Any], reduced: bool) -> list[str]:
        levels = tuple(states[self.text])
        fields = _coding(self.contrast, self.base, levels)[1] if reduced else levels
        return [f"{self.name}[{field}]" for field in fields]

    def columns(self, scope: Scope, reduced: bool) -> Array:
        levels, codes = tuple(scope.states[self.text]), self.codes(scope)
        if not reduced:
            return np.asarray(np.arange(len(levels))[:, None] == codes)
        return _coding(self.contrast, self.base, levels)[0].take(codes, axis=1)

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


@lru_cache(maxsize=32)
def _coding(contrast: str, base: str | None, levels: tuple[str, ...]) -> tuple[Array, list[str]]:
    """A (levels − 1) × levels coding matrix, and its rows' names."""
    if base is not None and base not in levels:
        raise BayeslinError(f"There is no level {base!r}. {suggestion(base, levels)}")
    if contrast != "Treatment":
        return coding_matrix(contrast, levels)
    others = np.array([level != (base or levels[0]) for level in levels])  # small, and no pandas
    return np.eye(len(levels), dtype=bool)[others], [f"T.{v}" for v in np.array(levels)[others]]
