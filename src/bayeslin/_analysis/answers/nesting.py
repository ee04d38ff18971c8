"""Columns whose levels are nested, so that setting one alone gives rows that cannot exist.

A row that is put in a site is put in that site's region too. A row that is put in a region is
shared among that region's sites, in proportion to their rows. This is as in emmeans.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bayeslin._analysis.answers.averages import batch_of, shares_of
from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._analysis.answers.settings import Setting, settings_of, stacked
from bayeslin._base.parts import add_by_name
from bayeslin._base.values import Array
from bayeslin._data.batch import Labels, Request
from bayeslin._data.group_labels import positions_among
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import columns_in
from bayeslin._design.rows import Rows

Mixture: TypeAlias = list[tuple[float, Setting]]  # shares that sum to 1; empty if none exists
_Levels: TypeAlias = dict[str, list[str]]  # by column
_Counts: TypeAlias = dict[tuple[int, ...], float]  # by the positions of some columns' levels


def existing_combinations(
    predictors: Predictors, rows: Rows, grid: list[Setting], held: Collection[str] = ()
) -> list[Mixture] | None:
    """What each setting stands for, or None if nothing is nested. `held` columns never move."""
    design = predictors.design
    if not isinstance(design, FormulaDesign):
        return None
    names = dict.fromkeys(name for name, _ in design.requests() if name not in held)
    levels = {name: found for name in names if len(found := predictors.levels(name)) > 1}
    given = [name for name in levels if name in grid[0].columns]
    pairs = [(column, other) for column in given for other in levels if other != column]
    if not pairs:
        return None
    nested = [
        pair
        for pair, counts in zip(pairs, _count(rows, levels, pairs), strict=True)
        if _is_nested(design, pair, counts)
    ]
    if not nested:
        return None
    leaders = list(dict.fromkeys(column for column, _ in nested))
    followers = list(dict.fromkeys(other for _, other in nested if other not in leaders))
    (counts,) = _count(rows, levels, [(*leaders, *followers)])
    following = [settings_of(predictors, name, levels[name]) for name in followers]

    by_leaders: dict[tuple[int, ...], Mixture] = {}
    for positions, count in sorted(counts.items()):
        moves = zip(following, positions[len(leaders) :], strict=True)
        moved = sum((settings[position] for settings, position in moves), Setting())
        by_leaders.setdefault(positions[: len(leaders)], []).append((count, moved))
    mixtures = []
    columns = stacked(grid, grid[0].values).columns
    keys = np.column_stack([_positions(columns, name, levels[name]) for name in leaders])
    for setting, key in zip(grid, keys.tolist(), strict=True):
        existing = by_leaders.get(tuple(key), [])
        total = sum(count for count, _ in existing)
        mixtures.append([(count / total, setting + moved) for count, moved in existing])
    return mixtures


def _is_nested(design: FormulaDesign, pair: tuple[str, str], counts: _Counts) -> bool:
    """One column tells the other; or the formula nests them, and some combinations have no rows."""
    if not counts:
        return False
    n_set, n_other = (len(set(positions)) for positions in zip(*counts, strict=True))
    column, other = pair
    # A yes/no column that is constant within units is a treatment, and they confound its effect.
    holds_other = len(counts) == n_other and design.kinds.get(column) != "flag"
    if (len(counts) == n_set or holds_other) and min(n_set, n_other) > 1:
        return True
    terms = [
        {name for product in products for text, _ in product for name in _columns(design, text)}
        for products in design.terms.values()
    ]
    terms += [set(grouping.columns) for grouping in design.groupings]
    is_inside = all(column in term for term in terms if other in term)
    stands_alone = any(column in term and other not in term for term in terms)
    return is_inside and stands_alone and len(counts) < n_set * n_other


def _columns(design: FormulaDesign, text: str) -> list[str]:
    return columns_in(design.factors[text].node)


def _positions(columns: dict[Request, Any], name: str, levels: list[str]) -> Array:
    """Each row's position among a column's levels, or -1."""
    if (name, "flag") in columns and levels == ["no", "yes"]:
        return np.asarray(columns[name, "flag"], int)
    labels = next(v for (n, _), v in columns.items() if n == name and isinstance(v, Labels))
    return positions_among(labels, levels)


def _count(rows: Rows, levels: _Levels, sets: Sequence[tuple[str, ...]]) -> list[_Counts]:
    """For each set of columns, how much each combination of their levels counts."""
    return rows.blocks.map(partial(_count_block, rows.design, levels, sets)).reduce(_add_counts)


def _add_counts(first: list[_Counts], second: list[_Counts]) -> list[_Counts]:
    return list(map(add_by_name, first, second))


def _count_block(
    design: Design, levels: _Levels, sets: Sequence[tuple[str, ...]], block: Block
) -> list[_Counts]:
    columns = batch_of(design, block).columns
    shares = shares_of(block)
    found = []
    for names in sets:
        positions = np.column_stack([_positions(columns, name, levels[name]) for name in names])
        is_known = (positions >= 0).all(axis=1)
        distinct, codes = np.unique(positions[is_known], axis=0, return_inverse=True)
        counts = np.bincount(codes.reshape(-1), shares[is_known])
        found.append(dict(zip(map(tuple, distinct.tolist()), counts.tolist(), strict=True)))
    return found
