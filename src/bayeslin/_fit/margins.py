"""Leave out of an interaction the margins that the rest of the model already spans.

`C(t):treated` has no term `treated` beside it, so it is coded with a column for every t, and those
sum to that margin. If `treated` is constant within absorbed units, one column is then too many.
Dropping the last would measure every period from the last one. Leaving out the margin measures
them from the baseline, under any prior, and the model spans what it did before.

Later rows may tell the margin apart. So rows are always read, and statistics always added, with
every column. What is solved is a recoding of those statistics, which keeps them as its `_whole`.
"""

import itertools
from dataclasses import replace

from bayeslin._design.algebra import Product, joined, parts_of
from bayeslin._design.designs import FormulaDesign
from bayeslin._fit.binding import bind
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.system import Coordinates, System


def without_spanned_margins(stats: SufficientStats) -> SufficientStats:
    """The statistics to solve. They are these themselves if no margin is spanned."""
    design = stats._design
    # With so few rows, any column may seem spanned.
    if not isinstance(design, FormulaDesign) or stats._moments.rows <= len(design.names):
        return stats
    interactions = _parts_of_interactions(design)
    if not interactions or not _dependent_columns(stats):
        return stats

    needless = _needless_margins(stats, design, interactions)
    terms = dict(design.terms)
    for term in interactions:
        terms[term] = []
        for product in design.terms[term]:
            parts = _parts(design, product)
            kept = [part for part in parts if part not in needless]
            terms[term] += [product] if kept == parts else joined(kept)
    if terms == design.terms:
        return stats
    return stats._recoded(replace(design, terms=terms, whole_terms=design.terms))


def _needless_margins(
    stats: SufficientStats, design: FormulaDesign, interactions: dict[str, list[Product]]
) -> set[Product]:
    # Each part is a term of its own here, and comes after all that might span it.
    terms = {term: products for term, products in design.terms.items() if term not in interactions}
    terms |= {str(part): [part] for part in itertools.chain(*interactions.values())}
    in_parts = replace(design, terms=terms)
    probed = stats._recoded(in_parts)
    dependent = _dependent_columns(probed)
    scales = probed._moments.scales(True)

    def is_spanned(part: Product) -> bool:
        return dependent.issuperset(in_parts.term_columns[str(part)])

    def varies(part: Product) -> bool:
        return all(scales[j - design.intercept] for j in in_parts.term_columns[str(part)])

    return {
        part
        for *margins, highest in interactions.values()
        for part in margins
        if is_spanned(part) and varies(part) and not is_spanned(highest)
    }


def _parts(design: FormulaDesign, product: Product) -> list[Product]:
    return parts_of(product, {text for text, _ in product if design.factors[text].spans_intercept})


def _parts_of_interactions(design: FormulaDesign) -> dict[str, list[Product]]:
    """For each interaction that holds margins: those, lowest first, and then its own part."""
    smooths = {curve.smooth.name for curve in design.curves}
    found = {}
    for term, products in design.terms.items():
        if term not in smooths and any(len(product) > 1 for product in products):
            parts = [part for product in products for part in _parts(design, product)]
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
        from bayeslin._engines.levels.rows import GroupedRows  # which needs Numba

        assert stats._groups is not None
        system = GroupedRows(moments, stats._groups.moments, priors).system
    else:
        system = System.of(moments, design.intercept, design.intercept)
    return eliminate(system, priors.proper).coordinates
