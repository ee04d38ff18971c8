"""How columns become a matrix. A design is fixed once learnt, and is saved with its model."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, TypeAlias, cast

import numpy as np

from bayeslin._base.values import Array
from bayeslin._data.batch import Batch, Kind, Request, check_finite
from bayeslin._design.algebra import Product
from bayeslin._design.expressions import PI, Date, Node, Scope, walk
from bayeslin._design.formula.syntax import parse_factor
from bayeslin._design.terms import yes_no
from bayeslin._design.terms.category import Category, as_category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.grouping import Grouping, as_products
from bayeslin._design.terms.offset import Offset
from bayeslin._design.terms.penalised_spline import ramps_needed
from bayeslin._design.terms.smooth import Curve, Smooth

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class ArrayDesign:
    """The columns of X, as they are."""

    slopes: tuple[str, ...]
    intercept: bool
    roles: dict[str, str] = field(default_factory=dict, compare=False)  # counts, weights → column
    spread: FormulaDesign | None = None
    formula = None
    groupings: ClassVar[tuple[Grouping, ...]] = ()
    curves: ClassVar[tuple[Curve, ...]] = ()
    open_curves: ClassVar[tuple[Curve, ...]] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (INTERCEPT,) * self.intercept + self.slopes

    @property
    def term_columns(self) -> dict[str, list[int]]:
        return {}

    def requests(self) -> list[Request]:
        return [(name, "number") for name in self.slopes]

    def matrix(self, batch: Batch) -> Array:
        rows = [batch.columns[request] for request in self.requests()]
        return np.array(rows).reshape(len(rows), batch.n).T

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": list(self.slopes),
            "intercept": self.intercept,
            "roles": self.roles,
            "spread": self.spread and self.spread.to_json(),
        }


@dataclass(frozen=True)
class FormulaDesign:
    """A formula with `.` expanded, its columns' kinds, and what was learnt from the rows."""

    formula: str = field(compare=False)
    response: Factor | None
    intercept: bool
    terms: dict[str, list[Product]]
    factors: dict[str, Factor]
    kinds: dict[str, Kind]
    states: dict[str, Any]  # what each transform and category learnt, by its text
    roles: dict[str, str] = field(compare=False)  # counts, weights → column
    spread: FormulaDesign | None = None  # the noise model's own formula
    zones: dict[str, bool] = field(default_factory=dict, compare=False)  # whether dates had one
    groupings: tuple[Grouping, ...] = ()
    beside: tuple[Factor, ...] = ()  # further responses, only while they share a pass
    # By column, the words that usually mean a missing value, but are labels of the fitted groups.
    kept_words: dict[str, frozenset[str]] = field(default_factory=dict, compare=False)
    # The terms with the margins that `terms` leaves out, if any. Only while rows are being fitted.
    whole_terms: dict[str, list[Product]] | None = field(default=None, compare=False)

    @property
    def responses(self) -> list[Factor]:
        return [*filter(None, [self.response]), *self.beside]

    def _product_names(self, product: Product) -> list[str]:
        parts = [self.factors[t].column_names(self.states, r) for t, r in product]
        return [":".join(names[::-1]) for names in itertools.product(*parts[::-1])]

    @cached_property
    def _term_names(self) -> dict[str, list[str]]:
        return {
            term: [name for product in products for name in self._product_names(product)]
            for term, products in self.terms.items()
        }

    @cached_property
    def slopes(self) -> tuple[str, ...]:
        return tuple(itertools.chain(*self._term_names.values()))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (INTERCEPT,) * self.intercept + self.slopes

    @cached_property
    def term_columns(self) -> dict[str, list[int]]:
        """Each term's positions in `names`."""
        position = itertools.count(self.intercept)
        return {term: [next(position) for _ in names] for term, names in self._term_names.items()}

    @cached_property
    def categories(self) -> list[Category]:
        return [factor for factor in self.factors.values() if isinstance(factor, Category)]

    @cached_property
    def offsets(self) -> dict[str, Factor]:
        return {text: f for text, f in self.factors.items() if isinstance(f, Offset)}

    def offset(self, batch: Batch) -> Array | None:
        """What the formula adds to each row's prediction, beside the coefficients' part."""
        total = None
        for name, factor in self.offsets.items():
            check_finite(values := factor.node.evaluate(self.scope(batch)), [name], batch)
            total = values.copy() if total is None else total + values
        return total

    @cached_property
    def curves(self) -> list[Curve]:
        """One for each smooth, or for each level of its `by`."""
        found = []
        for term, (product, *_) in ((t, p) for t, p in self.terms.items() if p):
            if isinstance(smooth := self.factors[product[0][0]], Smooth):
                by = self._product_names(product[1:]) if smooth.by else [""]
                columns = np.array(self.term_columns[term], int).reshape(len(by), -1)
                own_name = self.factors[product[-1][0]].name
                levels = [name.removeprefix(own_name) for name in by]
                found += [
                    Curve(term + level, smooth, its_columns, product[0][1], self.states)
                    for level, its_columns in zip(levels, columns, strict=True)
                ]
        return found

    @cached_property
    def open_curves(self) -> list[Curve]:
        """Those that may bend beyond their knots."""
        return [c for c in self.curves if c.smooth.is_open and len(c.bends)]

    @property
    def open_smooths(self) -> list[Smooth]:
        """Those that the open curves belong to, each once."""
        return list(dict.fromkeys(curve.smooth for curve in self.open_curves))

    def beyond_knots(self, batch: Batch) -> dict[str, Array]:
        """For each side of an open smooth, the further ramps these rows need above and below."""
        needed = {}
        for side in (side for smooth in self.open_smooths for side in smooth.sides):
            x = side.argument.evaluate(self.scope(batch))
            state = self.states[side.text]
            needed[side.text] = np.maximum(ramps_needed(x, state) - state["ramps"], 0)
        return needed

    def multipliers(self, smooth: Smooth, batch: Batch) -> Array:
        """(its curves, rows): what its `by` multiplies each curve by."""
        _, *by = self.terms[smooth.name][0]
        if not by:
            return np.ones((1, batch.n))
        text, reduced = by[0]
        return self.factors[text].columns(self.scope(batch), reduced)

    def unseen_bends(self, batch: Batch) -> Array:
        """(rows, some for each open curve): the ramps that no fitted row has reached."""
        parts = [np.zeros((batch.n, 0))]
        for smooth in self.open_smooths:
            ramps = smooth.unseen_at(smooth.values(self.scope(batch)), self.states)
            parts += [ramps * by[:, None] for by in self.multipliers(smooth, batch)]
        return np.hstack(parts)

    @property
    def all_factors(self) -> list[Factor]:
        """With the responses."""
        return [*self.factors.values(), *self.responses]

    @property
    def _nodes(self) -> list[Node]:
        return [node for factor in self.all_factors for node in walk(factor.node)]

    @property
    def local_dates(self) -> set[str]:
        """The columns that are read on their own clocks."""
        return {node.name for node in self._nodes if isinstance(node, Date) and node.is_local}

    def needs(self, factor: Factor) -> Iterator[Request]:
        return factor.needs(self.kinds)

    @cached_property
    def _requests(self) -> list[Request]:
        of_mean = [request for factor in self.factors.values() for request in self.needs(factor)]
        of_mean += [request for grouping in self.groupings for request in grouping.requests()]
        return list(dict.fromkeys(of_mean + (self.spread.requests() if self.spread else [])))

    def requests(self) -> list[Request]:
        """What the predictors need, and the spread."""
        return self._requests

    def scope(self, batch: Batch) -> Scope:
        return Scope(batch, self.kinds, self.states)

    def varying(self, products: Iterable[Product]) -> list[str]:
        """The names of some columns of a grouping."""
        return [name for product in products for name in self._product_names(product)]

    def matrix(self, batch: Batch, grouping: Grouping | None = None) -> Array:
        """The slopes' columns, or a grouping's, for complete rows that hold known levels."""
        scope = self.scope(batch)
        filled = 0
        products = grouping.products if grouping else itertools.chain(*self.terms.values())
        transposed = np.empty((len(self.varying(products) if grouping else self.slopes), batch.n))
        for product in products:
            block, *others = (
                self.factors[text].columns(scope, reduced) for text, reduced in product
            )
            for other in others:  # the first factor varies fastest, as in the names
                with np.errstate(all="ignore"):
                    block = (other[:, None] * block).reshape(len(other) * len(block), batch.n)
            transposed[filled : filled + len(block)] = block
            filled += len(block)
        return transposed.T

    def to_json(self) -> dict[str, Any]:
        levels = {factor.text: self.states[factor.text] for factor in self.categories}
        return {
            "formula": self.formula,
            "response": self.response and self.response.text,
            "intercept": self.intercept,
            "terms": self.terms,
            "kinds": self.kinds,
            "zones": self.zones,
            "levels": levels,
            "states": {text: state for text, state in self.states.items() if text not in levels},
            "roles": self.roles,
            "spread": self.spread and self.spread.to_json(),
            "groupings": [grouping.to_json() for grouping in self.groupings],
            "offsets": list(self.offsets),
            "pi_is_number": any(node is PI for node in self._nodes),
        }


Design: TypeAlias = ArrayDesign | FormulaDesign


def without_spread(design: Design) -> Design:
    """For questions about the mean, which need none of the spread's columns."""
    return design if design.spread is None else replace(design, spread=None)


def factors_in(terms: Mapping[str, Sequence[Product]], groupings: Iterable[Grouping]) -> list[str]:
    products = itertools.chain(*terms.values(), *(grouping.products for grouping in groupings))
    return list(dict.fromkeys(text for product in products for text, _ in product))


def with_yes_no_settled(design: FormulaDesign) -> FormulaDesign:
    """A yes/no factor becomes the plain number that it holds, unless its "no" has a column."""
    products = itertools.chain(*design.terms.values(), *(g.products for g in design.groupings))
    whole = {text for product in products for text, is_reduced in product if not is_reduced}
    coded = {text: f for text, f in design.factors.items() if isinstance(f, yes_no.YesNo)}
    if not coded:
        return design
    plain = {text: Factor(text, f.node) for text, f in coded.items() if text not in whole}

    def recoded(products: Iterable[Product]) -> list[Product]:
        return [
            tuple((text, is_reduced and text not in plain) for text, is_reduced in product)
            for product in products
        ]

    groupings = tuple(
        replace(g, terms=tuple(replace(t, products=tuple(recoded(t.products))) for t in g.terms))
        for g in design.groupings
    )
    states = design.states | dict.fromkeys(coded, yes_no.LEVELS)
    return replace(
        design,
        terms={term: recoded(products) for term, products in design.terms.items()},
        factors=design.factors | plain,
        states={text: state for text, state in states.items() if text not in plain},
        groupings=groupings,
    )


def without_labels(design: Design) -> Design:
    """For questions about no group in particular, which need none of the groupings' columns."""
    if design.spread and design.spread.groupings:
        design = replace(design, spread=cast(FormulaDesign, without_labels(design.spread)))
    if not isinstance(design, FormulaDesign) or not design.groupings:
        return design
    groupings = tuple(replace(g, is_labelled=False, terms=()) for g in design.groupings)
    factors = {text: design.factors[text] for text in factors_in(design.terms, groupings)}
    return replace(design, factors=factors | design.offsets, groupings=groupings)


def grouping_position(design: Design, name: object) -> int | None:
    """Of the grouping with this name, whose columns may be in any order."""
    columns = set(re.split(r"\s*[:^]\s*", name)) if isinstance(name, str) else None
    found = (
        k
        for k, g in enumerate(design.groupings)
        if columns and (name == g.name or columns == set(g.columns))
    )
    return next(found, None)


def zones_of(design: Design) -> dict[str, bool]:
    """For each date column, whether the times that were fitted had a zone."""
    zones = design.zones if isinstance(design, FormulaDesign) else {}
    return zones | design.spread.zones if design.spread else zones


def design_from_json(saved: dict[str, Any]) -> Design:
    """Saved text passes the same guards as typed text."""
    roles = {role: str(name) for role, name in saved["roles"].items()}
    spread: Any = design_from_json(saved["spread"]) if saved["spread"] else None
    if "columns" in saved:
        return ArrayDesign(
            tuple(map(str, saved["columns"])), bool(saved["intercept"]), roles, spread
        )
    terms = {term: list(as_products(products)) for term, products in saved["terms"].items()}
    groupings = tuple(map(Grouping.from_json, saved["groupings"]))
    has_pi = not saved["pi_is_number"]
    texts = [*factors_in(terms, groupings), *saved["offsets"]]
    factors = {text: parse_factor(text, has_pi) for text in texts}
    factors |= {text: as_category(factors[text]) for text in saved["levels"]}
    factors |= {
        text: yes_no.YesNo(text, factors[text].node)
        for text, state in saved["states"].items()
        if state == yes_no.LEVELS
    }
    response = saved["response"] and parse_factor(saved["response"], has_pi)
    learnt = saved["kinds"], saved["levels"] | saved["states"]
    intercept = bool(saved["intercept"])
    zones = {str(name): bool(is_zoned) for name, is_zoned in saved["zones"].items()}
    return FormulaDesign(
        saved["formula"],
        response,
        intercept,
        terms,
        factors,
        *learnt,
        roles,
        spread,
        zones,
        groupings,
    )
