"""A recipe's noise and a model's statistics → the source that the engine draws on."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bayeslin._base import limits
from bayeslin._base.values import Array
from bayeslin._data.arrays import is_sparse
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._engines.exact.solve import check_rows
from bayeslin._engines.integrated.solve import rough_fit
from bayeslin._engines.noise.model import NoiseModel
from bayeslin._engines.query import end_to_end
from bayeslin._engines.sources.base import PlainRows, Source
from bayeslin._engines.sources.rows import FittedRows, RowSource
from bayeslin._fit.queries import plain_query
from bayeslin._fit.recipe import Problem
from bayeslin._fit.refusals import check_visits, why_rows_are_needed
from bayeslin._fit.separation import check_not_separated
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.parts import NoiseParts
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.noise_sd import NoiseSd


def source_of(problem: Problem) -> Source:
    """One pass if that is enough. Without its rows, a model that needs them is only restored."""
    stats, noise = problem.stats, problem.recipe.noise
    if problem.rows is not None and why_rows_are_needed(noise.without_sandwich, stats):
        return row_source(problem)
    plain = plain_rows(stats, problem.priors, noise.sd)
    model = _noise_model(noise, stats)
    if stats._series is None or why_rows_are_needed(noise.without_sandwich, stats):
        return Source(plain, model)
    from bayeslin._engines.sources.by_gap import ByGap  # which needs Numba

    return ByGap(plain, model, stats._lagged.by_level(stats._groups))


def row_source(problem: Problem, fold_of: Callable[[Block], Array] | None = None) -> RowSource:
    """The general source, which serves any model. `fold_of` numbers the rows' folds."""
    stats, noise = problem.stats, problem.recipe.noise
    assert problem.rows is not None
    plain = plain_rows(stats, problem.priors, noise.sd)
    rows = _fitted_rows(stats, plain, problem.rows, fold_of)
    whole = problem.rows.whole
    is_held = problem.rows.is_in_memory and not (whole and is_sparse(whole.X))
    most_bytes = limits.SHELF_BYTES_IN_MEMORY if is_held else limits.SHELF_BYTES
    kind = RowSource
    if noise.has_visits:
        from bayeslin._engines.sources.by_pattern import ByPattern  # which needs Numba

        check_visits(noise, stats, problem.priors)
        kind = ByPattern
    source = kind(plain, _noise_model(noise, stats), rows, *rough_fit(plain), most_bytes)
    if noise.censoring:
        check_not_separated(source, stats)
    return source


def plain_rows(stats: SufficientStats, priors: PriorBlocks, noise_sd: NoiseSd) -> PlainRows:
    moments = stats._moments
    check_rows(moments, priors, noise_sd)
    if stats._groups is None:
        return PlainRows.ungrouped(moments, priors)
    from bayeslin._engines.levels.refusals import check_levels  # these need Numba
    from bayeslin._engines.levels.rows import GroupedRows

    check_levels(moments, stats._groups.moments, priors, noise_sd)
    moving = stats._series.moving if stats._series else ()
    grouped = GroupedRows(moments, stats._groups.moments, priors, moving)
    return PlainRows(moments, priors, grouped.system, grouped)


def _noise_model(noise: NoiseParts, stats: SufficientStats) -> NoiseModel:
    correlation = spread = None
    if noise.correlation and stats._series:
        correlation = noise.correlation._correlation(stats._series.clock)
    if noise.size._spread and stats._spread and stats._design.spread:
        spread = stats._spread.part(stats._design.spread)
    return NoiseModel(
        noise.sd, correlation, noise.size._likelihood, spread, noise.censoring is not None
    )


def _fitted_rows(
    stats: SufficientStats, plain: PlainRows, rows: Rows, fold_of: Callable[[Block], Array] | None
) -> Iterator[FittedRows]:
    coordinates = plain.system.coordinates
    n_read = 0

    def of_block(block: Block) -> FittedRows:
        nonlocal n_read
        m = len(block.y)
        positions = n_read + (np.arange(m) if block.kept is None else block.kept)
        n_read += block.n
        query = plain_query(stats, plain.priors, coordinates, block)
        query = replace(query, noise=np.ones(m) if block.weights is None else 1.0 / block.weights)
        y = block.y - coordinates.centre[-1]
        return FittedRows(query, y, block.counts, positions, folds=fold_of and fold_of(block))

    if stats._series is None:
        yield from map(of_block, rows.blocks)
        return
    for stretch in stats._series.stretches(rows):
        in_order = end_to_end([of_block(block) for block in stretch.blocks])[stretch.order]
        yield replace(in_order, series=stretch.series, gaps=stretch.gaps, times=stretch.times)
