"""Where smooths may stand in a formula, and what their `by` adds to it."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping

from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._data.batch import Kind
from bayeslin._design.algebra import Product, Term
from bayeslin._design.expressions import Column, Node
from bayeslin._design.formula.syntax import parse_factor
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.smooth import FIRST_K, Smooth
from bayeslin._design.terms.yes_no import YesNo


def smooths_among(terms: Iterable[Term], factors: Mapping[str, Factor]) -> list[Smooth]:
    found = []
    for term in terms:
        smooths = [factor for text in term if isinstance(factor := factors[text], Smooth)]
        if smooths and len(term) > 1:
            raise BayeslinError(
                f"{smooths[0].text} cannot be part of an interaction. For a curve at each level of "
                "g, or one that multiplies a number g, write s(x, by=g)."
            )
        found += smooths
    return found


def refuse_smooths(factors: Iterable[Factor], place: str) -> None:
    for factor in factors:
        if isinstance(factor, Smooth):
            raise BayeslinError(f"{factor.name} cannot stand in {place}. Write cr(x, df=4) there.")


def smooth_products(
    smooths: list[Smooth], factors: dict[str, Factor], is_binary: Callable[[Factor], bool]
) -> dict[Smooth, Product]:
    """Each smooth with its `by`. A category that a `by` is read as is added to `factors`.

    Where another smooth already gives the first level its curve, the other levels' curves are
    departures from that one. Otherwise each level has its own, and so has each of 0 and 1.
    """
    products: dict[Smooth, Product] = {smooth: ((smooth.text, False),) for smooth in smooths}
    covering = [smooth for smooth in smooths if smooth.spline.by is None]  # they reach every row
    for smooth in sorted(smooths, key=_greatest_k, reverse=True):
        if smooth.spline.by is None:
            continue
        by = factors[smooth.spline.by.text]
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
    return _with_each_line_once(products, factors)


def _with_each_line_once(
    products: dict[Smooth, Product], factors: Mapping[str, Factor]
) -> dict[Smooth, Product]:
    """A curve is reduced to its bends if another of the same column has its straight line."""
    open_smooths = [smooth for smooth in products if smooth.spline.period is None]
    given: list[tuple[Node, str | None]] = []  # each line's column, and what multiplies it
    for smooth in sorted(open_smooths, key=lambda s: (not s.spline.by, -_greatest_k(s))):
        _, *by = products[smooth]
        text, is_reduced = by[0] if by else (None, False)
        if (smooth.node.argument, text) in given:
            products[smooth] = ((smooth.text, True), *by)
        given.append((smooth.node.argument, text))
        if text and isinstance(factors[text], Category) and not is_reduced:
            given.append((smooth.node.argument, None))  # the levels' lines sum to a common one
    return products


def _greatest_k(smooth: Smooth) -> float:
    return smooth.spline.k or math.inf


def zero_one_levels(
    products: Mapping[Smooth, Product], kinds: Mapping[str, Kind]
) -> dict[str, list[str]]:
    """A `by` of 0 and 1 that is read as a category has both, whichever the first rows hold."""
    return {
        text: ["0", "1"]
        for smooth, (_, *rest) in products.items()
        for text, _ in rest
        if (by := smooth.spline.by) and text != by.text and kinds.get(by.name) != "flag"
    }


def _spans(common: Smooth, other: Smooth) -> bool:
    """Whether the first can take every shape that the second can, before that grows."""
    return (
        common.node.argument == other.node.argument
        and common.spline.period == other.spline.period
        and _greatest_k(common) >= (other.spline.k or FIRST_K)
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
        if smooth.spline.by is None:
            continue
        by = factors[smooth.spline.by.text]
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
