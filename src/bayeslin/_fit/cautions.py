"""What to tell of a formula's columns once they have been read: each may not be what was meant."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin._base.errors import backticked, counted, listing
from bayeslin._data.batch import Batch
from bayeslin._data.dropped import Dropped
from bayeslin._data.source import Source
from bayeslin._data.table import LONE_POINT, missing_option
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Column
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows
from bayeslin._design.terms.category import Category
from bayeslin._fit.statistics import SufficientStats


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


def marker_cautions(rows: Rows, markers: frozenset[tuple[str, str]]) -> Iterator[str]:
    """Of labels that were dropped as missing values, but may have been meant.

    `markers` are as in `Dropped`.
    """
    source = rows.source
    if source is None or source.tables[0].missing:
        return
    factors = {
        factor.node.name: (factor, design.states[factor.text])
        for design in _formulas(rows.design)
        for factor in design.categories
        if isinstance(factor.node, Column)
    }
    for name, word in sorted(markers):
        factor, levels = factors.get(name, (None, None))
        if word not in (LONE_POINT, "NA") or (factor and factor.declared):
            continue
        from bayeslin._data.checks.levels import has_country_codes

        if word == "NA" and not has_country_codes(levels or _first_levels(name, source)):
            continue
        cause = "may be a code like the others" if word == "NA" else "may be meant"
        yield (
            f"In column {name!r}, {word!r} is read as missing, but {cause}. To keep the level, say "
            f"{missing_option('')}. If it is missing, say {missing_option(word)}."
        )


def _first_levels(name: str, source: Source) -> list[str]:
    batches = RowMetadata().batches(source, [(name, "label")])
    return batches.head().map(partial(_levels_in, name)).only()


def _levels_in(name: str, batch: Batch) -> list[str]:
    return list(batch.columns[name, "label"].levels)


def _may_pad_decimals(source: Source | None) -> bool:
    """Only in a CSV file may 1.10 be a number. Anywhere else, someone chose to keep it as text."""
    tables = source.tables if source else ()
    return any(t.is_text and not t.stores_numbers and t.decimal != "," for t in tables)


def grouping_cautions(rows: Rows, stats: SufficientStats, series_name: str | None) -> Iterator[str]:
    """The same as a category gets, for the labels of each grouping and of the series."""
    for name, levels in stats._labels(series_name).items():
        from bayeslin._data.checks.levels import label_cautions

        yield from label_cautions(name, levels, of_decimals=_may_pad_decimals(rows.source))


def design_cautions(rows: Rows) -> Iterator[str]:
    for design in _formulas(rows.design):
        for factor in design.factors.values():
            if isinstance(factor, Category) and not factor.declared and rows.source:
                yield from _of_category(factor, design.states[factor.text], rows.source)


def _ranked(name: str, batch: Batch) -> bool | None:
    ranked: bool | None = batch.columns[name, "label"].ranked
    return ranked


def _type_is_ordered(name: str, source: Source) -> bool | None:
    """None if the column has no categorical type."""
    batches = RowMetadata().batches(source, [(name, "label")])
    return batches.head().map(partial(_ranked, name)).only()


def _of_category(factor: Category, levels: list[str], source: Source) -> Iterator[str]:
    if factor.contrast in ("Poly", "Diff") and len(levels) > 2:
        yield from _of_order(factor, levels, source)
    if not isinstance(factor.node, Column):
        return
    from bayeslin._data.checks import levels as checks
    from bayeslin._data.checks.totals import check_totals, is_total

    name = factor.node.name
    term = backticked(factor.node.name)
    found = checks.quantities(levels) if factor.is_bare else []
    if found and _type_is_ordered(name, source) is None:
        yield (
            f"Column {name!r} is read as a category of {len(levels):,} levels, but they look like "
            f"quantities: {listing(found, 3)}. Convert them to plain numbers or dates, or write "
            f"C({term}) if a category is meant."
        )
    remedy = f" If the levels are meant as they are, declare them: {factor.declaring(levels)}."
    yield from checks.label_cautions(name, levels, remedy, of_decimals=_may_pad_decimals(source))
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
                f"{listing(levels, 4)}. State it, in the right order: {factor.declaring(levels)}."
            )
        return
    if factor.contrast == "Poly" and not np.allclose(steps, steps[0]):
        yield (
            f"{factor.name} takes its levels to be evenly spaced: {listing(levels, 4)}. Use "
            f"poly({factor.argument}, 2) for their values, or confirm the steps with "
            f"{factor.declaring(levels)}."
        )
