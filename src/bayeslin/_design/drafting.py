"""A formula and a table's columns → a design that has yet to learn its levels and transforms."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import or_

import numpy as np

from bayeslin._base.errors import BayeslinError, listing, warn
from bayeslin._data.batch import Batch, Kind, Request
from bayeslin._data.checks.zones import first_zones
from bayeslin._data.source import Source
from bayeslin._design.algebra import coded_terms
from bayeslin._design.designs import FormulaDesign, factors_in, with_yes_no_settled
from bayeslin._design.expressions import Column, Date, columns_in, walk
from bayeslin._design.formula.expansion import Formula
from bayeslin._design.formula.hints import column_hint
from bayeslin._design.formula.smooths import (
    refuse_category_sides,
    refuse_smooths,
    smooth_products,
    smooths_among,
    with_each_line_once,
    with_levels_of_curves,
    zero_one_levels,
)
from bayeslin._design.formula.syntax import PI_NAMES
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.terms.category import Category, as_category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.grouping import draft_groupings
from bayeslin._design.terms.offset import Offset, refuse_offsets, without_offsets
from bayeslin._design.terms.yes_no import without_needless_no, yes_no_factors

_IDENTIFIER = re.compile(r"(?i:(.*[_ .-])?(id|key)|index|row(names?)?|unnamed: 0)|.*[a-z]I[dD]")


def draft(
    formula: Formula, source: Source, metadata: RowMetadata, reserved: Sequence[str] = ()
) -> FormulaDesign:
    """`.` leaves out `reserved`, and the columns of counts, weights, folds, groups and offsets."""
    if odd := [name for name in source.names if "`" in name and formula.has_dot]:
        raise BayeslinError(f"A formula cannot name the column {odd[0]!r}. Remove its backtick.")
    if (pis := set(PI_NAMES) & {*formula.columns}) and not any(map(source.tables[0].find, pis)):
        beside = [response.text for response in formula.beside]
        formula = Formula(
            formula.text, with_response=bool(formula.response), has_pi=False, beside=beside
        )
    _check_columns(formula, source)
    written = {source.spelling(name): name for name in formula.columns}
    responses = formula.responses
    labels = [name for bar in formula.bars for name in formula.grouping(bar)]
    taken = {
        source.spelling(name)
        for name in [
            *metadata.columns,
            *labels,
            *reserved,
            *(name for response in responses for name in columns_in(response.node)),
            *(
                n
                for f in formula.factors.values()
                if isinstance(f, Offset)
                for n in columns_in(f.node)
            ),
        ]
    }
    terms = formula.expand(
        written.get(name, name) for name in source.names if name and name not in taken
    )
    offsets = {t: f for term in terms for t in term if isinstance(f := formula.factors[t], Offset)}
    terms = without_offsets(terms, formula.factors)
    smooths = smooths_among(terms, formula.factors)
    varying = [None if bar.terms is None else formula.expand((), bar) for bar in formula.bars]
    if is_absorbed := None in varying:  # categories are coded as beside an intercept
        terms = list(dict.fromkeys([(), *terms]))
    if is_absorbed and len(terms) == 1:
        raise BayeslinError(
            "There is no slope to estimate beside the absorbed levels. For the levels "
            "themselves, write (1 | g) or C(g)."
        )
    if not terms:
        raise BayeslinError(f"The formula {formula.text!r} has no terms and no intercept.")
    every_term = itertools.chain(terms, *filter(None, varying))
    factors = {text: formula.factors[text] for term in every_term for text in term} | offsets
    in_groups = [
        factors[t]
        for terms_of_group in filter(None, varying)
        for term in terms_of_group
        for t in term
    ]
    refuse_smooths(in_groups, "a group term")
    refuse_offsets(in_groups, "a group term")
    factors |= {smooth.by.text: smooth.by for smooth in smooths if smooth.by}

    bare = [factor.name for factor in factors.values() if factor.is_bare]
    kinds, categories = _kinds(factors.values(), responses, source)
    factors |= {f"`{name}`": as_category(factors[f"`{name}`"]) for name in categories}
    yes_no = yes_no_factors(factors, kinds)
    factors |= yes_no
    formula.check_signs(factors)

    bars = [
        (formula.grouping(bar), bar.is_correlated, effects)
        for bar, effects in zip(formula.bars, varying, strict=True)
    ]
    with_intercepts = {
        name for columns, _, effects in bars if effects is None or () in effects for name in columns
    }
    curves = smooth_products(smooths, factors, partial(_is_binary, source, kinds))
    curves, omitted = with_each_line_once(curves, factors)
    terms = with_levels_of_curves(terms, curves, factors, with_intercepts)
    categorical = {text for text, factor in factors.items() if factor.spans_intercept}
    groupings = tuple(
        without_needless_no(grouping, categorical, yes_no)
        for grouping in draft_groupings(bars, categorical)
    )
    named = {
        ":".join(factors[text].name for text in term): products
        for term, products in coded_terms(terms, categorical, yes_no).items()
        if term
    }
    named |= {smooth.name: [product] for smooth, product in curves.items()}
    factors = {text: factors[text] for text in factors_in(named, groupings)} | offsets
    levels = {
        t: list(f.declared) for t, f in factors.items() if isinstance(f, Category) and f.declared
    }
    levels |= zero_one_levels(curves, kinds)
    design = FormulaDesign(
        formula.text,
        formula.response,
        () in terms and not is_absorbed,
        named,
        factors,
        kinds,
        levels | omitted,
        metadata.roles,
        groupings=groupings,
        beside=formula.beside,
    )
    if dates := [(name, kind) for name, kind in kinds.items() if kind == "date"]:
        zones = first_zones(RowMetadata().batches(source, dates), len(dates))
        design = replace(design, zones=zones)
    for name in sorted(set(bare) - set(written.values())):
        _check_not_identifier(factors[f"`{name}`"], design, source)
    return with_yes_no_settled(design)


def _kinds(
    factors: Collection[Factor], responses: list[Factor], source: Source
) -> tuple[dict[str, Kind], list[str]]:
    """How each column is read where it stands for a number; and the bare columns that hold text."""
    bare = [factor.name for factor in factors if factor.is_bare]
    in_arithmetic = [
        node
        for factor in [*factors, *responses]
        if factor in responses or isinstance(factor, Offset) or not isinstance(factor.node, Column)
        for node in walk(factor.node)
        if isinstance(node, Column)
    ]
    found = source.kinds(list(dict.fromkeys([*bare, *(node.name for node in in_arithmetic)])))
    refuse_category_sides(factors, found)
    # Text where a number is needed gets its error, with the line, when it is read.
    kinds: dict[str, Kind] = {
        name: "number" if kind == "label" else kind for name, kind in found.items()
    }
    for name in (node.name for node in in_arithmetic if isinstance(node, Date)):
        if found[name] in ("number", "flag"):
            raise BayeslinError(
                f"The formula takes {name!r} for dates, but it holds {found[name]}s. "
                "Write them as 2024-03-01, or convert the column with pandas' to_datetime()."
            )
        kinds[name] = "date"
    return kinds, [name for name in bare if found[name] == "label"]


def _is_binary(source: Source, kinds: Mapping[str, Kind], column: Factor) -> bool:
    """Whether a column of numbers holds nothing but 0 and 1. Later rows may bring the other."""
    if isinstance(column, Category) or kinds[column.name] != "number":
        return False
    request: Request = column.name, "number"
    seen = RowMetadata().batches(source, [request]).map(partial(_zeros_and_ones, request))
    # The first batch settles it for nearly every other column, which saves a pass.
    return seen.head().only() <= {0, 1} and seen.reduce(or_) <= {0, 1}


def _zeros_and_ones(request: Request, batch: Batch) -> set[int]:
    """Which of them the column holds, with -1 for any other number."""
    values = batch.columns[request]
    values = values[~np.isnan(values)]
    return set(np.unique(np.where(np.isin(values, (0, 1)), values, -1)).astype(int).tolist())


def _check_columns(formula: Formula, source: Source) -> None:
    first, *others = source.tables
    for name in formula.columns:
        if not first.find(name) and (hint := column_hint(name, first.names)):
            raise BayeslinError(f"There is no column {name!r} in {first.label}. {hint}")
    for table in others if formula.has_dot else ():
        if more := [name for name in table.names if name and not first.find(name)]:
            warn(
                f"'.' stands for the columns of {first.label}, and so leaves out {listing(more)} "
                f"of {table.label}. Name the columns that are wanted."
            )
            return


def _check_not_identifier(factor: Factor, design: FormulaDesign, source: Source) -> None:
    """For a column that `.` swept in, judged by the first batch of rows."""
    if not (isinstance(factor, Category) or _IDENTIFIER.fullmatch(factor.name)):
        return
    (request,) = design.needs(factor)
    n, distinct = (
        RowMetadata().batches(source, [request]).head().map(partial(_count, request)).only()
    )
    if distinct == n > 3 or distinct > max(n / 2, 20):
        term = factor.name if factor.name.isidentifier() else factor.text
        message = (
            f"'.' takes in {factor.name!r}, which looks like an identifier: {distinct:,} different "
            f"values in {n:,} rows. Leave it out with '. - {term}', or keep it with '. + {term}'."
        )
        if isinstance(factor, Category):
            raise BayeslinError(message)
        warn(message)


def _count(request: Request, batch: Batch) -> tuple[int, int]:
    """The values that are present, and how many of them differ."""
    column = batch.columns[request]
    values = column.codes[column.codes >= 0] if request[1] == "label" else column[~np.isnan(column)]
    return len(values), len(np.unique(values))
