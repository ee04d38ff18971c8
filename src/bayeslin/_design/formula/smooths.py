"""Where smooths may stand in a formula, and what their `by` adds to it."""

from collections.abc import Collection, Iterable, Mapping

from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._data.batch import Kind
from bayeslin._design.algebra import Product, Term
from bayeslin._design.expressions import Column
from bayeslin._design.formula.syntax import parse_factor
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.smooth import Smooth


def with_by_terms(
    terms: list[Term], factors: Mapping[str, Factor], grouped: Collection[str]
) -> list[Term]:
    """A smooth sums to zero, so its `by` needs a term for its level, unless a grouping gives it."""
    for term in terms:
        if len(term) > 1 and (smooths := [t for t in term if isinstance(factors[t], Smooth)]):
            raise BayeslinError(
                f"{smooths[0]} cannot be part of an interaction. For a curve at each level of g, "
                "or one that multiplies a number g, write s(x, by=g)."
            )
    own = (factors[term[0]] for term in terms if len(term) == 1)
    present = {factors[term[0]].node for term in terms if len(term) == 1}
    bys = (factor.spline.by for factor in own if isinstance(factor, Smooth))
    lacking = [
        (by.text,)
        for by in bys
        if by
        and by.node not in present
        and not (isinstance(by.node, Column) and by.node.name in grouped)
    ]
    return sorted(dict.fromkeys([*lacking, *terms]), key=len)


def refuse_smooths(factors: Iterable[Factor], place: str) -> None:
    for factor in factors:
        if isinstance(factor, Smooth):
            raise BayeslinError(f"{factor.name} cannot stand in {place}. Write cr(x, df=4) there.")


def smooth_product(
    smooth: Smooth, factors: dict[str, Factor], kinds: Mapping[str, Kind]
) -> Product:
    """With its `by`. Beside a common curve of x, the other levels' curves depart from the first's.

    A yes/no column is taken as two levels, and that category is added to `factors`.
    """
    if (by := smooth.spline.by) is None:
        return ((smooth.text, False),)
    by = factors[by.text]
    if not isinstance(by, Category) and by.is_bare and kinds[by.name] == "flag":
        by = (
            factors[text]
            if (text := f"C({backticked(by.name)})") in factors
            else parse_factor(text)
        )
        factors[by.text] = by
    has_common = any(
        isinstance(f, Smooth) and not f.spline.by and f.node.argument == smooth.node.argument
        for f in factors.values()
    )
    return (smooth.text, False), (by.text, has_common and isinstance(by, Category))
