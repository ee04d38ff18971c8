"""The part of a model that a question reads: the population's terms, and some of the groupings.

A grouping is at its average level, unless the question sets or splits by it. Each level's own
effects then count.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._data.batch import Request
from bayeslin._data.group_labels import label_order
from bayeslin._data.identity import parts_of
from bayeslin._design.designs import (
    Design,
    FormulaDesign,
    factors_in,
    without_labels,
    without_spread,
)
from bayeslin._design.expressions import Column, columns_in
from bayeslin._design.logarithm import Logarithm
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.grouping import Grouping
from bayeslin._fit.recipe import Model


@dataclass(frozen=True, eq=False)
class Predictors:
    model: Model[Any]
    own: tuple[int, ...] = ()  # the groupings whose levels' own effects count
    logarithm: Logarithm | None = None  # of the response, if the answer is to undo it

    @staticmethod
    def given(model: Model[Any], columns: Collection[str]) -> Predictors:
        """For a question that sets these columns, or splits by them."""
        groupings = model.stats._design.groupings
        named = [k for k, grouping in enumerate(groupings) if set(grouping.columns) & set(columns)]
        fixed = {k for k in named if _is_fixed_by(model, k, columns)}
        if fixed:  # a level brings with it the levels that it lies in
            fixed |= {outer for inner, outer in model.solved.groups.nestings if inner in fixed}
        # Absorbed levels hold their columns' main effects, so they cannot be left at an average.
        absorbed = {k for k in named if groupings[k].is_absorbed}
        return Predictors(model, tuple(sorted(fixed | absorbed)))

    def moved_by(self, column: str) -> Predictors:
        """Without the groupings, if their effects all cancel in a change of this column."""
        design = self.design
        if not isinstance(design, FormulaDesign):
            return self
        varying = (design.factors[text].node for text in factors_in({}, design.groupings))
        used = [name for node in varying for name in columns_in(node)]
        used += [name for grouping in design.groupings for name in grouping.columns]
        return self if column in used else Predictors(self.model)

    def beside(self, column: str | None) -> set[str]:
        """The columns that share a term with this one; or with None, those of every term."""
        design = self.design
        assert isinstance(design, FormulaDesign)
        terms = [
            {name for text, _ in product for name in columns_in(design.factors[text].node)}
            for products in design.terms.values()
            for product in products
        ]
        return {name for term in terms if column is None or column in term for name in term}

    @cached_property
    def design(self) -> Design:
        """Without the spread and the other groupings, whose columns are then not needed."""
        design = without_spread(self.model.stats._design)
        if not isinstance(design, FormulaDesign) or not design.groupings:
            return design
        groupings = tuple(design.groupings[k] for k in self.own)
        factors = {text: design.factors[text] for text in factors_in(design.terms, groupings)}
        return replace(design, factors=factors | design.offsets, groupings=groupings)

    @cached_property
    def reading(self) -> Design:
        """That in which the rows are read.

        On the original scale, all that varies raises the mean. So a row then has its spread, its
        own absorbed levels, and fresh effects of the other groupings.
        """
        whole = self.model.stats._design
        if self.logarithm is None or not isinstance(whole, FormulaDesign):
            return self.design
        groupings = tuple(
            replace(grouping, is_labelled=grouping.is_absorbed or k in self.own)
            for k, grouping in enumerate(whole.groupings)
        )
        spread: Any = whole.spread and without_labels(whole.spread)
        return replace(whole, groupings=groupings, spread=spread)

    @property
    def fitted_labels(self) -> list[Any]:
        """Of each grouping in `own`."""
        return [_fitted_labels(self.model, k) for k in self.own]

    def requests(self, column: str) -> list[Request]:
        """The ways in which this column is read."""
        requests = self.reading.requests()
        if found := [request for request in requests if request[0] == column]:
            return found
        whole = without_spread(self.model.stats._design)
        if any(column == name for name, _ in whole.requests()):
            names = " or ".join(map(_columns_of, whole.groupings))
            raise BayeslinError(
                f"{column!r} enters the model only through group terms, so it has no effect in an "
                f"average group. Set or split by {names} as well."
            )
        choices = suggestion(column, dict(whole.requests()))
        raise BayeslinError(f"The model's terms use no column {column!r}. {choices}")

    def category(self, column: str) -> Category | None:
        categories = self.design.categories if isinstance(self.design, FormulaDesign) else []
        return next((factor for factor in categories if factor.node == Column(column)), None)

    def levels(self, column: str) -> list[str]:
        """Empty unless the column is a category, holds yes and no, or labels a grouping."""
        if isinstance(self.design, FormulaDesign) and (factor := self.category(column)):
            return list(self.design.states[factor.text])
        kinds = {kind for name, kind in self.design.requests() if name == column}
        if kinds & {"number", "date"}:
            return []  # as in year + (1 | year), whose slope is asked for
        for grouping, labels in zip(self.design.groupings, self.fitted_labels, strict=True):
            if column in grouping.columns:
                distinct = parts_of(labels)[grouping.columns.index(column)].unique()
                return list(distinct.take(label_order(distinct)).to_pylist())
        return ["no", "yes"] if "flag" in kinds else []

    def baseline_first(self, column: str) -> list[str]:
        levels = self.levels(column)
        factor = self.category(column)
        base = factor and (factor.base or levels[-(factor.contrast == "SAS")])
        return sorted(levels, key=lambda level: level != base)


def _columns_of(grouping: Grouping) -> str:
    return " and ".join(grouping.columns)


def _fitted_labels(model: Model[Any], k: int) -> Any:
    assert model.stats._groups is not None
    return model.stats._groups.labels[k]


def _is_fixed_by(model: Model[Any], k: int, columns: Collection[str]) -> bool:
    """Whether these columns tell a grouping's level, as a site with a name of its own does."""
    names = model.stats._design.groupings[k].columns
    if set(names) <= set(columns):
        return True
    parts = zip(names, parts_of(_fitted_labels(model, k)), strict=True)
    return any(name in columns and len(part.unique()) == len(part) for name, part in parts)
