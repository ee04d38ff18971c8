"""New rows of a model with correlated noise → the state in which the fit left their series."""

from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.query import Past, Query, SeriesRows
from bayeslin._engines.sources.kept import Kept
from bayeslin._fit.series.calendars import positions_of
from bayeslin._fit.series.ends import Ends, times_of
from bayeslin._fit.series.order import find_series
from bayeslin._stats.gaps import ENDLESS


def series_rows(ends: Ends, nodes: Nodes, block: Block, query: Query, name: Any) -> SeriesRows:
    """A time that is not after the last of its series has nothing before it, and so no forecast.

    `name` is that of the series, if the spelling of new ones is to be checked.
    """
    role, times, _ = times_of(block)
    if len(times) and (role == "date") != (ends.time_role == "date"):
        kinds = ("dates", "numbers") if role == "date" else ("numbers", "dates")
        raise BayeslinError("These times are {}, and the fitted ones were {}.".format(*kinds))
    found, paths = find_series(ends, block, name)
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
    coordinates, root = nodes.scales.system.coordinates, rows[:, :1]
    effects, values = np.zeros((len(rows), 0), np.int64), np.zeros((len(rows), 0))
    if query.groups:
        effects, values, _ = nodes.grouped.layout.loads(query.groups)
    x, y = coordinates.rows(rows[:, 1:-1]), rows[:, -1] - coordinates.centre[-1]
    return Past(x * root, y * root[:, 0], effects, values * root, np.zeros(len(rows)))
