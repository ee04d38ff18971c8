"""What to tell of a formula's columns once they have been read: each may not be what was meant."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin._base.errors import backticked, counted, listing
from bayeslin._data.batch import Batch
from bayeslin._data.dropped import Dropped
from bayeslin._data.source import Source
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Column, Learnt
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.splines import CyclicSpline

_MISSING = "--missing (in Python, bl.Files(path, missing=...))"


def _formulas(design: Design) -> list[FormulaDesign]:
    return [part for part in (design, design.spread) if isinstance(part, FormulaDesign)]


def has_hasty_kinds(rows: Rows) -> bool:
    """Whether a column that began as a category is something else, if all its rows are counted."""
    bare = [(d, f) for d in _formulas(rows.design) for f in d.categories if f.is_bare]
    if not bare or rows.source is None:
        return False
    from bayeslin._data.parsing.kinds import is_word

    names = [f.name for design, f in bare if not all(map(is_word, design.states[f.text]))]
    return any(k != "label" for k in replace(rows.source, is_thorough=True).kinds(names).values())


def loss_cautions(dropped: Dropped, n_used: int, source: Source | None) -> Iterator[str]:
    if dropped.n > n_used and dropped.columns:
        has_sheet = source is not None and any(table.stores_numbers for table in source.tables)
        merged = " Of merged cells, only the first holds the value: unmerge and fill them."
        yield (
            f"Missing values cost {dropped.n:,} of {counted(dropped.n + n_used, 'row')}: "
            f"{dropped}. Fill them in, or leave such a column out.{merged * has_sheet}"
        )


def design_cautions(rows: Rows, dropped: Dropped) -> Iterator[str]:
    for design in _formulas(rows.design):
        for factor in design.factors.values():
            if isinstance(factor, Category) and not factor.declared and rows.source:
                yield from _of_category(factor, design.states[factor.text], rows.source, dropped)
            elif isinstance(factor.node, Learnt):
                yield from _of_cycle(factor.node, design)


def _of_cycle(node: Learnt, design: FormulaDesign) -> Iterator[str]:
    spline = node.transform
    if isinstance(spline, CyclicSpline) and spline.lower_bound is spline.upper_bound is None:
        low, *_, high = design.states[node.text]["knots"]
        if low == round(low) and high == round(high):  # steps, whose last is not yet the first
            yield (
                f"{node.text} takes {low:g} and {high:g}, the ends of the data, for the same point "
                f"of the cycle. Say where it closes, as with lower_bound={low:g}, "
                f"upper_bound={high + 1:g}."
            )


def _ranked(name: str, batch: Batch) -> bool | None:
    ranked: bool | None = batch.columns[name, "label"].ranked
    return ranked


def _type_is_ordered(name: str, source: Source) -> bool | None:
    """None if the column has no categorical type."""
    batches = RowMetadata().batches(source, [(name, "label")])
    return batches.head().map(partial(_ranked, name)).only()


def _of_category(
    factor: Category, levels: list[str], source: Source, dropped: Dropped
) -> Iterator[str]:
    if factor.contrast in ("Poly", "Diff") and len(levels) > 2:
        yield from _of_order(factor, levels, source)
    if not isinstance(factor.node, Column):
        return
    from bayeslin._data.checks import levels as checks
    from bayeslin._data.checks.totals import check_totals, is_total

    name, term = factor.node.name, backticked(factor.node.name)
    found = checks.quantities(levels) if factor.is_bare else []
    if found and _type_is_ordered(name, source) is None:
        yield (
            f"Column {name!r} is read as a category of {len(levels):,} levels, but they look like "
            f"quantities: {listing(found, 3)}. Convert them to plain numbers or dates, or write "
            f"C({term}) if a category is meant."
        )
    has_csv = any(t.is_text and not t.stores_numbers and t.decimal != "," for t in source.tables)
    if pair := checks.respellings(levels, of_numbers=has_csv):
        yield (
            f"Column {name!r} has the levels {listing(pair)}, which may be one level in two "
            f"spellings. Spell it one way, or declare both with C({term}, levels=[...])."
        )
    if found := sorted(checks.PLACEHOLDERS.intersection(levels)):
        yield (
            f"Column {name!r} has the level {found[0]!r}. If that stands for a missing value, "
            f"empty it or name it with {_MISSING}. If not, declare it with C({term}, levels=[...])."
        )
    is_default = not source.tables[0].missing
    if is_default and (name, "NA") in dropped.markers and checks.has_country_codes(levels):
        yield (
            f"In column {name!r}, 'NA' is read as missing, but may be a code like {levels[0]!r}. "
            f"Say what stands for a missing value with {_MISSING}: 'NA', or '' for empty cells."
        )
    if not source.tables[0].is_text:  # a sheet's rows have been searched already
        check_totals([[level] for level in levels if is_total(level)], source.tables[0].label)


def _of_order(factor: Category, levels: list[str], source: Source) -> Iterator[str]:
    try:
        steps = np.diff(np.array(levels, float))
    except ValueError:
        column = factor.node.name if isinstance(factor.node, Column) else None
        if column and levels == sorted(levels) and not _type_is_ordered(column, source):
            yield (
                f"{factor.name} depends on the order of the levels, which is only alphabetical: "
                f"{listing(levels, 4)}. State it with levels=[...]."
            )
        return
    if factor.contrast == "Poly" and not np.allclose(steps, steps[0]):
        yield (
            f"{factor.name} takes its levels to be evenly spaced: {listing(levels, 4)}. Use "
            "poly(x, 2) for their values, or confirm the steps with levels=[...]."
        )
