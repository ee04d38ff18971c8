"""The things that a formula multiplies together: numbers, bases and categories."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels
from bayeslin._design.expressions import Column, Learnt, Node, Scope

CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly", "SAS")


@dataclass(frozen=True)
class Coding:
    """The arguments of `C(...)`."""

    contrast: str = "Treatment"
    base: str | None = None
    levels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Factor:
    text: str  # parses back to this factor
    node: Node
    coding: Coding | None = None  # set for a category

    @property
    def name(self) -> str:
        return self.text[1:-1] if self.is_bare else self.text

    @property
    def is_bare(self) -> bool:
        return isinstance(self.node, Column) and self.text == f"`{self.node.name}`"

    @property
    def spans_intercept(self) -> bool:
        is_basis = isinstance(self.node, Learnt) and self.node.transform.spans_intercept
        return is_basis or self.coding is not None

    def labels(self, scope: Scope) -> Labels:
        if isinstance(self.node, Column):
            labels: Labels = scope.batch.columns[self.node.name, "label"]
            return labels
        from bayeslin._data.convert import label

        values, codes = np.unique(self.node.evaluate(scope), return_inverse=True)
        return Labels(codes, [label(value) for value in values.tolist()])

    def codes(self, scope: Scope, levels: list[str]) -> Array:
        """Each row's position in `levels`, or -1."""
        labels, position = self.labels(scope), {level: i for i, level in enumerate(levels)}
        codes: Array = np.array([position.get(level, -1) for level in labels.levels], int)
        return codes[labels.codes]

    def column_names(self, levels: list[str], reduced: bool) -> list[str]:
        if self.coding is not None:
            fields = _contrast(self.coding, tuple(levels))[1] if reduced else levels
            return [f"{self.name}[{field}]" for field in fields]
        if isinstance(self.node, Learnt) and (numbers := self.node.transform.fields):
            return [f"{self.name}[{number}]" for number in numbers[reduced:]]
        return [self.name]

    def columns(self, scope: Scope, levels: list[str], reduced: bool) -> Array:
        """One row of the result for each column of the design. `reduced` leaves one out."""
        if self.coding is None:
            return np.atleast_2d(self.node.evaluate(scope).T)[int(reduced) :]
        codes = self.codes(scope, levels)
        if not reduced:
            indicators: Array = np.arange(len(levels))[:, None] == codes
            return indicators
        coded: Array = _contrast(self.coding, tuple(levels))[0].take(codes, axis=1)
        return coded


@lru_cache(maxsize=32)
def _contrast(coding: Coding, levels: tuple[str, ...]) -> tuple[Array, list[str]]:
    """A (levels − 1) × levels coding matrix, and its rows' names."""
    if coding.base is not None and coding.base not in levels:
        raise BayeslinError(f"There is no level {coding.base!r}. {suggestion(coding.base, levels)}")
    if coding.contrast == "Treatment":  # the usual case, kept small and free of pandas
        others = np.array([level != (coding.base or levels[0]) for level in levels])
        return np.eye(len(levels), dtype=bool)[others], [f"T.{v}" for v in np.array(levels)[others]]
    from formulaic.transforms import ContrastsRegistry

    contrast = getattr(ContrastsRegistry, coding.contrast.lower().replace("sas", "SAS"))()
    matrix = contrast.get_coding_matrix(list(levels), reduced_rank=True)
    pattern = contrast.get_factor_format(levels, reduced_rank=True)
    names = [pattern.format(name="", field=field)[1:-1] for field in matrix.columns]
    return matrix.to_numpy(float).T, names
