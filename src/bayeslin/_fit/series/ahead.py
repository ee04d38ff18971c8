"""New rows of a model with correlated noise → the state in which the fit left their series."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.query import Past, Query, SeriesRows
from bayeslin._engines.sources.kept import Kept
from bayeslin._fit.series.calendars import positions_of
from bayeslin._fit.series.ends import times_of
from bayeslin._fit.series.statistics import SeriesStats
from bayeslin._stats.gaps import ENDLESS

if TYPE_CHECKING:  # it needs Arrow
    from bayeslin._fit.series.visits import VisitStats


def series_rows(
    series: SeriesStats | VisitStats, nodes: Nodes, block: Block, query: Query, name: Any
) -> SeriesRows:
    """`name` is that of the series, if the spelling of new ones is to be checked."""
    if isinstance(series, SeriesStats):
        return _later_rows(series, nodes, block, query, name)
    return _missed_visits(series, nodes, block, name)


def _missed_visits(series: VisitStats, nodes: Nodes, block: Block, name: Any) -> SeriesRows:
    """A visit that was seen is not forecast from itself, and so has no past."""
    from bayeslin._engines.noise.free_covariance import NO_SUBJECT

    assert isinstance(nodes.source, Kept)
    assert nodes.source.ends is not None
    visits = series.visits_of(block)
    found, paths = series.subjects.find(block, name)
    seen = series.seen[found]
    has_past = (found >= 0) & (seen & (1 << visits) == 0)
    paths = 2 * paths + has_past
    if "series" not in block.keys:
        has_past = np.zeros(len(visits), bool)
        paths = np.full(len(visits), NO_SUBJECT)
    places = np.cumsum(series.seen < (1 << len(series.names)) - 1) - 1
    past = nodes.source.ends[np.where(has_past, places[found], -1)]
    gaps = np.where(has_past, seen, ENDLESS)
    return SeriesRows(past, row_sds(nodes, block) * has_past, gaps, paths, visits)


def _later_rows(
    series: SeriesStats, nodes: Nodes, block: Block, query: Query, name: Any
) -> SeriesRows:
    """A time that is not after the last of its series has nothing before it, and so no forecast."""
    ends = series.ends
    role, times, _ = times_of(block)
    if len(times) and (role == "date") != (ends.time_role == "date"):
        kinds = ("dates", "numbers") if role == "date" else ("numbers", "dates")
        raise BayeslinError("These times are {}, and the fitted ones were {}.".format(*kinds))
    found, paths = series.subjects.find(block, name)
    calendar = ends.calendar_with(times)
    times = positions_of(times, calendar)
    gaps = times - positions_of(ends.last_times[found], calendar)
    gaps[(found < 0) | (gaps <= 0)] = ENDLESS
    has_past = gaps < ENDLESS
    if isinstance(nodes.source, Kept) and nodes.source.ends:
        past = nodes.source.ends[found]
    else:
        past = _last_rows(nodes, ends.last[found], query)
    return SeriesRows(past, row_sds(nodes, block) * has_past, gaps, 2 * paths + has_past, times)


def row_sds(nodes: Nodes, block: Block) -> Array:
    """Over σ, from the weight and the usual spread."""
    m = len(block.X)
    sds = np.ones(m) * nodes.noise.row_sds(block.Z, m, nodes.usual[None])[:, 0]
    return sds if block.weights is None else sds / np.sqrt(block.weights)


def _last_rows(nodes: Nodes, rows: Array, query: Query) -> Past:
    """After one pass, the state is just the last row, [√weight X y], with its series' intercept."""
    coordinates = nodes.scales.system.coordinates
    root = rows[:, :1]
    effects, values = np.zeros((len(rows), 0), np.int64), np.zeros((len(rows), 0))
    if query.groups:
        effects, values, _ = nodes.grouped.layout.loads(query.groups)
    x = coordinates.rows(rows[:, 1:-1])
    y = rows[:, -1] - coordinates.centre[-1]
    return Past((x * root)[:, None], y[:, None] * root, effects, (values * root)[:, None], 0 * y)
