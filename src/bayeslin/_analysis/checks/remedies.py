"""The changes that a finding may ask for. Each adds to the model as it is."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

from bayeslin._analysis.checks.changes import Change
from bayeslin._base import limits
from bayeslin._base.errors import backticked
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.editing import with_slope, written
from bayeslin._design.expressions import Apply, Date, Learnt, columns_in, walk
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.grouping import Grouping
from bayeslin._design.terms.offset import Offset
from bayeslin._design.terms.penalised_spline import FIRST_K
from bayeslin._design.terms.smooth import Smooth
from bayeslin._design.terms.splines import CyclicSpline
from bayeslin._noise.ar1 import AR1
from bayeslin._noise.sandwich import Sandwich
from bayeslin._results.posterior import Posterior

_CYCLES_AND_STEPS = "sin", "cos", "Mod", "Lt", "LtE", "Gt", "GtE", "Eq", "NotEq"
A_SAMPLE = 8  # levels. With fewer, `mend` trusts a model of them more than their own scatter
LEAST_CLUSTERS = 5  # with fewer, a sandwich has too few degrees of freedom to be of use


@dataclass(frozen=True)
class Remedies:
    """`Outline.allows` then says which of them the model can take."""

    fit: Posterior

    @property
    def is_sandwich(self) -> bool:
        return self.fit._noise.sandwich is not None

    @property
    def is_serial(self) -> bool:
        return self.fit._noise.correlation is not None

    @property
    def clusters(self) -> list[Any]:
        """A sandwich's clusterings, each a column's name or labels."""
        return getattr(self.fit._noise.sandwich, "_clusterings", [])

    def is_grouping(self, name: str | None) -> bool:
        groupings = self.fit._stats._design.groupings
        return any(grouping.name.casefold() == str(name).casefold() for grouping in groupings)

    def has_means(self, name: str | None) -> bool:
        """Whether the model has a mean for each level of this column."""
        design = self.fit._stats._design
        if name is None or not isinstance(design, FormulaDesign):
            return False
        columns = [column for factor in design.categories for column, _ in design.needs(factor)]
        columns += [column for grouping in design.groupings for column in grouping.columns]
        return name.casefold() in map(str.casefold, columns)

    def for_bend(self, name: str, degree: int, has_many_values: bool) -> Change:
        """`degree` is that of the least polynomial that follows the bend, up to 4."""
        design = self.fit._stats._design
        x = backticked(name)
        if not isinstance(design, FormulaDesign):
            return advice(aside=f"add powers of {name} to X, up to {degree + 2 * (degree > 3)}")
        terms = [
            [text for text, _ in product]
            for products in design.terms.values()
            for product in products
        ]
        fixed = (design.factors[text] for text in dict.fromkeys(itertools.chain(*terms)))
        trends = [
            factor
            for factor in fixed
            if set(columns_in(factor.node)) == {name} and _is_trend(factor)
        ]
        if smooth := next((f for f in trends if isinstance(f, Smooth)), None):
            return self.for_stiffness(smooth, 0)
        interacts = any(
            len(term) > 1 and factor.text in term for term in terms for factor in trends
        )
        width = max(
            (len(factor.column_names(design.states, False)) for factor in trends), default=1
        )
        if self.fit._model.priors.n_smoothnesses < limits.SMOOTHS and not interacts:
            logs = (
                f.text for f in trends if isinstance(f.node, Apply) and f.node.function[:3] == "log"
            )
            term = f"s({next(logs, x)}{f', k={2 * width}' * (width > 10)})"
        elif has_many_values and (degree > 3 or width > 1):
            term = f"bs({x}, df={max(8, 2 * width)})"
        else:
            term = f"poly({x}, {max(degree, width + 1)})"
        if not trends:
            return advice(term=term)
        varying = {text for g in design.groupings for product in g.products for text, _ in product}
        is_varying = any(factor.text in varying for factor in trends)
        place = ", outside the group terms" if is_varying else ""
        return advice(edit=(" + ".join(map(written, trends)), term), aside=place)

    def for_stiffness(self, smooth: Smooth, least: int) -> Change:
        """At least twice the knots, along each side."""
        design: Any = self.fit._stats._design
        present = max(side.size(design.states) for side in smooth.sides)
        k = max(2 * present, least, FIRST_K * (len(smooth.sides) == 1))
        options = [smooth.variables, f"k={min(k, limits.SPLINE_COLUMNS)}"]
        if period := smooth.sides[0].spline.period:
            options.append(f"period={period:.15g}")
        if smooth.by:
            options.append(f"by={written(smooth.by)}")
        return advice(edit=(smooth.text, f"s({', '.join(options)})"))

    def sandwich(self, names: list[str]) -> Change:
        present = self.fit._noise.sandwich
        sandwich = Sandwich(names or None, present.kind if present and len(names) < 2 else None)
        if self.fit._model.priors.is_sampled:
            return advice(sandwich=sandwich, aside=" with prior=bl.Shrink()")
        return Change(sandwich=sandwich)

    def pooled(self, name: str, slope: str | None = None) -> Change:
        """An intercept for each level, unless there is one already; and perhaps a slope."""
        design: Any = self.fit._stats._design
        known = (group for group in design.groupings if group.name.casefold() == name.casefold())
        grouping = next(known, None) or Grouping((name,))
        if slope is None:
            return Change(term=f"(1 | {grouping.written})", pools=grouping.name)
        if edit := with_slope(design.formula, grouping.name, slope):
            return Change(edit=edit, pools=grouping.name)
        term = f"({int(not self.has_means(name) and not self.is_grouping(name))} + {slope}"
        return Change(term=f"{term} | {grouping.written})", pools=grouping.name)

    def for_label(
        self, name: str, n_levels: int, is_coarser: bool, slope: str | None
    ) -> list[Change]:
        known = self.clusters
        robust = []
        pooled = [] if self.is_sandwich else [self.pooled(name, slope)]
        if n_levels >= LEAST_CLUSTERS:
            if not known or (is_coarser and len(known) == 1):
                robust = [self.sandwich([name])]
            elif len(known) == 1 and isinstance(known[0], str):
                robust = [self.sandwich([known[0], name])]
        if pooled and self.fit._model.priors.is_sampled:  # whoever chose a prior wants to keep it
            robust = []
        options = robust + pooled if self.fit._model.priors.absorbs else pooled + robust
        return options or [advice(term=f"C({backticked(name)})")]

    def for_order(self, time: str | None, by: str | None, n_series: int) -> list[Change]:
        robust = [self.sandwich([by])] if by and n_series >= LEAST_CLUSTERS else []
        if self.is_sandwich:  # which takes each row for a cluster, and so cuts across a series
            instead = advice(
                correlation=AR1(time, by), drops="sandwich", aside=", with no Sandwich"
            )
            return robust or [instead]
        return [Change(correlation=AR1(time, by)), *robust]


def advice(**parts: Any) -> Change:
    """A change of the question, which only the user can make."""
    return Change(**parts, keeps_question=False)


def _is_trend(factor: Factor) -> bool:
    """Whether a curve can take its place. A season, step, surface or category means more."""
    if isinstance(factor, Smooth) and (len(factor.sides) > 1 or not factor.is_open):
        return False
    return not isinstance(factor, Category | Offset) and not any(
        isinstance(node, Date)
        or (isinstance(node, Apply) and node.function in _CYCLES_AND_STEPS)
        or (isinstance(node, Learnt) and isinstance(node.transform, CyclicSpline))
        for node in walk(factor.node)
    )
