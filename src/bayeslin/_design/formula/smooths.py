"""Where smooths may stand in a formula, and what their `by` adds to it."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping

from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._data.batch import Kind
from bayeslin._design.algebra import Product, Term
from bayeslin._design.expressions import Column, Node
from bayeslin._design.formula.hints import category_as_side
from bayeslin._design.formula.syntax import parse_factor
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.smooth import Smooth
from bayeslin._design.terms.surface import Surface
from bayeslin._design.terms.yes_no import YesNo


def smooths_among(terms: Iterable[Term], factors: Mapping[str, Factor]) -> list[Smooth]:
    found = []
    for term in terms:
        smooths = [factor for text in term if isinstance(factor := factors[text], Smooth)]
        if smooths and len(term) > 1:
            raise BayeslinError(
                f"{smooths[0].text} cannot be part of an interaction. For a curve at each level of "
                "g, or one that multiplies a number g, write s(x, by=g). A surface is s(a, b)."
            )
        found += smooths
    return found


def refuse_smooths(factors: Iterable[Factor], place: str) -> None:
    for factor in factors:
        if isinstance(factor, Smooth):
            raise BayeslinError(f"{factor.name} cannot stand in {place}. Write cr(x, df=4) there.")


def refuse_category_sides(factors: Iterable[Factor], found: Mapping[str, Kind]) -> None:
    for surface in (factor for factor in factors if isinstance(factor, Surface)):
        for side in surface.sides:
            if isinstance(side.argument, Column) and found[side.argument.name] == "label":
                reason = category_as_side(side.variable, (s.variable for s in surface.sides))
                raise BayeslinError(f"In {surface.name}: {reason}")


def smooth_products(
    smooths: list[Smooth], factors: dict[str, Factor], is_binary: Callable[[Factor], bool]
) -> dict[Smooth, Product]:
    """Each smooth with its `by`. A category that a `by` is read as is added to `factors`.

    Where another smooth already gives the first level its curve, the other levels' curves are
    departures from that one. Otherwise each level has its own, and so has each of 0 and 1.
    """
    products: dict[Smooth, Product] = {smooth: ((smooth.text, False),) for smooth in smooths}
    covering = [smooth for smooth in smooths if smooth.by is None]  # they reach every row
    for smooth in sorted(smooths, key=_greatest_k, reverse=True):
        if smooth.by is None:
            continue
        by = factors[smooth.by.text]
        has_common = any(_spans(other, smooth) for other in covering)
        if has_common:  # 1 or 0 is already a reduced coding, but a column's levels have names
            is_two_levels = isinstance(by, YesNo) and by.is_bare
        else:
            is_two_levels = isinstance(by, YesNo) or (by.is_bare and is_binary(by))
        if is_two_levels:
            text = f"C({backticked(by.name) if by.is_bare else by.text})"
            by = factors.setdefault(text, parse_factor(text))
        has_levels = isinstance(by, Category)
        products[smooth] += ((by.text, has_common and by.spans_intercept),)
        if has_levels:
            covering.append(smooth)
    return products


def with_each_line_once(
    products: Mapping[Smooth, Product], factors: Mapping[str, Factor]
) -> tuple[dict[Smooth, Product], dict[str, list[int]]]:
    """Where another smooth has the straight line along a column, a curve is reduced to its bends.

    A surface then omits its whole curve along that column, and keeps the interaction. The second
    result has the states that say so.
    """
    reduced = dict(products)
    omitted: dict[str, list[int]] = {}
    given: list[tuple[Node, str | None]] = []  # each line's column, and what multiplies it
    open_smooths = [smooth for smooth in products if smooth.is_open]
    for smooth in sorted(open_smooths, key=lambda s: (not s.by, len(s.sides), -_greatest_k(s))):
        _, *by = products[smooth]
        text, is_reduced = by[0] if by else (None, False)
        has_every_level = text and isinstance(factors[text], Category) and not is_reduced
        for position, side in enumerate(smooth.sides):
            is_given = (side.argument, text) in given
            if is_given and isinstance(smooth, Surface):
                omitted.setdefault(smooth.omitted_key, []).append(position)
                continue
            if is_given:
                reduced[smooth] = ((smooth.text, True), *by)
            given.append((side.argument, text))
            if has_every_level:  # the levels' lines sum to a common one
                given.append((side.argument, None))
    return reduced, omitted


def _greatest_k(smooth: Smooth) -> float:
    return math.prod(side.spline.k or math.inf for side in smooth.sides)


def zero_one_levels(
    products: Mapping[Smooth, Product], kinds: Mapping[str, Kind]
) -> dict[str, list[str]]:
    """A `by` of 0 and 1 that is read as a category has both, whichever the first rows hold."""
    return {
        text: ["0", "1"]
        for smooth, (_, *rest) in products.items()
        for text, _ in rest
        if (by := smooth.by) and text != by.text and kinds.get(by.name) != "flag"
    }


def _spans(common: Smooth, other: Smooth) -> bool:
    """Whether the first can take every shape that the second can, before that grows."""
    sides = {side.argument: side.spline for side in common.sides}
    return len(sides) == len(other.sides) and all(
        (spline := sides.get(side.argument)) is not None
        and spline.period == side.spline.period
        and (spline.k or math.inf) >= (side.spline.k or side.spline.first_k)
        for side in other.sides
    )


def with_levels_of_curves(
    terms: list[Term],
    products: Mapping[Smooth, Product],
    factors: Mapping[str, Factor],
    with_intercepts: Collection[str],
) -> list[Term]:
    """A curve sums to zero, so another term must give its level: that of its `by`, or a constant.

    `with_intercepts` are the columns of the groupings in which each level has an intercept.
    """
    main_effects = [factors[term[0]] for term in terms if len(term) == 1]
    lacking: list[Term] = []
    needs_constant = False
    for smooth, product in products.items():
        is_slope = len(product) > 1 and not isinstance(factors[product[1][0]], Category)
        needs_constant |= not is_slope
        if smooth.by is None:
            continue
        by = factors[smooth.by.text]
        # A number gives one slope, and so cannot stand in for a category of the same column.
        is_given = any(
            factor.node == by.node and (factor.spans_intercept or not by.spans_intercept)
            for factor in main_effects
        )
        is_grouping = isinstance(by.node, Column) and by.node.name in with_intercepts
        if not (is_given or is_grouping):
            lacking.append((by.text,))
    terms = [*lacking, *terms]
    if needs_constant and not any(all(factors[t].spans_intercept for t in term) for term in terms):
        terms.append(())
    return sorted(dict.fromkeys(terms), key=len)
