"""Leave out of an interaction the margins that the rest of the model already spans.

`C(t):treated` has no term `treated` beside it, so it is coded with a column for every t, and those
sum to that margin. If `treated` is constant within absorbed units, one column is then too many.
Dropping the last would measure every period from the last one. Leaving out the margin measures
them from the baseline, under any prior, and the model spans what it did before.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

from bayeslin._design.algebra import Product, joined, parts_of
from bayeslin._design.designs import FormulaDesign, with_yes_no_settled
from bayeslin._fit.binding import bind
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.system import Coordinates, System


def without_spanned_margins(
    stats: SufficientStats, summarise: Callable[[FormulaDesign], SufficientStats]
) -> FormulaDesign | None:
    """The recoded design, or None if it stays. `summarise` reads the same rows in another one."""
    design = stats._design
    # Too few rows make columns dependent that later rows, in an update, would tell apart.
    if not isinstance(design, FormulaDesign) or stats._moments.rows <= len(design.names):
        return None
    interactions = _parts_of_interactions(design)
    if not interactions or not _dependent_columns(stats):
        return None

    # Each part is a term of its own here, and comes after all that might span it.
    terms = {term: products for term, products in design.terms.items() if term not in interactions}
    terms |= {str(part): [part] for part in itertools.chain(*interactions.values())}
    in_parts = replace(design, terms=terms)
    probed = summarise(in_parts)
    dependent = _dependent_columns(probed)
    scales = probed._moments.scales(True)

    def is_spanned(part: Product) -> bool:
        return dependent.issuperset(in_parts.term_columns[str(part)])

    def varies(part: Product) -> bool:
        return all(scales[j - design.intercept] for j in in_parts.term_columns[str(part)])

    recoded = {}
    for term, (*margins, highest) in interactions.items():
        spanned = [part for part in margins if is_spanned(part) and varies(part)]
        if spanned and not is_spanned(highest):
            recoded[term] = joined([part for part in (*margins, highest) if part not in spanned])
    return with_yes_no_settled(replace(design, terms=design.terms | recoded)) if recoded else None


def _parts_of_interactions(design: FormulaDesign) -> dict[str, list[Product]]:
    """For each interaction that holds margins: those, lowest first, and then its own part."""
    categorical = {text for text, factor in design.factors.items() if factor.spans_intercept}
    smooths = {curve.smooth.name for curve in design.curves}
    found = {}
    for term, products in design.terms.items():
        if term not in smooths and any(len(product) > 1 for product in products):
            parts = [part for product in products for part in parts_of(product, categorical)]
            if len(parts) > 1 and all(parts):  # an empty part stands in for the intercept
                found[term] = sorted(parts, key=len)
    return found


def _dependent_columns(stats: SufficientStats) -> set[int]:
    dropped = flat_coordinates(stats).dropped
    return set() if dropped is None else set(dropped.tolist())


def flat_coordinates(stats: SufficientStats) -> Coordinates:
    """What the data leave open, whatever the prior. A curve's bends are never among that."""
    design, moments = stats._design, stats._moments
    assert isinstance(design, FormulaDesign)
    if design.beside:
        moments = next(iter(moments.by_response(len(design.responses))))
    priors = bind(None, design)
    if priors.absorbs:
        from bayeslin._engines.grouped.system import GroupedSystem  # which needs Numba

        assert stats._groups is not None
        return GroupedSystem(moments, stats._groups.moments, priors).coordinates
    system = System.of(moments, design.intercept, design.intercept)
    return eliminate(system, priors.proper).coordinates
