"""Whether censored rows let some flat coefficient or absorbed level run off without end.

That happens along a direction which moves no observed row, and moves censored rows only further
beyond their limits. The likelihood then rises for ever, so there is no estimate and no posterior.
The observed rows leave few directions free, if any, and a linear programme searches those.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.sources.rows import EFFECTS, RowSource
from bayeslin._engines.sources.shelf import Piece
from bayeslin._stats.moments import gram_of

_FAINT = 1e-12  # a censored row's weight, which only keeps each absorbed level defined
_FREE = 1e-9  # the observed rows' share in the squares of a direction that they leave free
_ROUNDING = 1e-5  # of the longest move in a censored row

_Moves = Callable[[Piece], Array]  # → (rows, directions): how each direction moves the rows


@dataclass(frozen=True, eq=False)
class Separation:
    direction: Array  # of θ
    n_rows: int  # that it moves


def censored_levels(source: RowSource, grouping: int) -> Array:
    """The levels of a grouping whose rows are all censored, and on one side."""
    assert source.plain.grouped is not None
    layout = source.plain.grouped.layout
    span = layout.span(grouping)
    q = layout.q[grouping]
    has_side = np.zeros((layout.sizes[grouping], 3), bool)
    for piece in source.shelf:
        effects = piece["effects"]
        column = np.argmax((span.start <= effects[0]) & (effects[0] < span.stop))
        has_side[(effects[:, column] - span.start) // q, piece["sides"].astype(int) + 1] = True
    below, observed, above = has_side.T
    return np.flatnonzero(~observed & (below != above))


def separation(source: RowSource) -> Separation | None:
    directions, moves = _free_directions(source)
    if not directions.shape[1]:
        return None
    from scipy.optimize import linprog  # which is slow to import

    gains = np.vstack([moves(piece) * piece["sides"][:, None] for piece in source.shelf])
    gains /= np.abs(gains).max()
    gains = gains[np.abs(gains).max(axis=1) > _ROUNDING]
    distinct = np.unique(gains.round(8), axis=0)
    # Move the censored rows as far out as can be, in all, without moving any of them back.
    best = linprog(-distinct.sum(axis=0), -distinct, np.zeros(len(distinct)), bounds=(-1, 1))
    if best.x is None or not (n_rows := int(np.sum(gains @ best.x > _ROUNDING))):
        return None
    return Separation(directions @ best.x, n_rows)


def _free_directions(source: RowSource) -> tuple[Array, _Moves]:
    """(k, directions) of the flat coefficients, in which no observed row moves."""
    plain = source.plain
    is_flat = np.ones(plain.priors.k, bool)
    if plain.priors.proper is not None:
        is_flat[plain.priors.proper] = False
    # These directions are orthonormal over all the rows, less what absorbed levels explain.
    rows = plain.system.matrix[:, :-1][:, is_flat]
    lengths = np.linalg.norm(rows, axis=0)
    lengths[lengths <= plain.system.tolerance[:-1][is_flat]] = np.inf
    _, sizes, axes = np.linalg.svd(rows / lengths, full_matrices=False)
    is_live = sizes > _FREE
    directions = np.zeros((plain.priors.k, is_live.sum()))
    directions[is_flat] = (axes[is_live] / lengths).T / sizes[is_live]
    moves = _net_moves(source, directions)
    gram = np.zeros((directions.shape[1],) * 2)
    for piece in source.shelf:
        observed = moves(piece) * _root_masses(piece)[:, None]
        gram += gram_of(observed)
    shares, turn = np.linalg.eigh(gram)
    free = turn[:, shares < _FREE]
    return directions @ free, lambda piece: moves(piece) @ free


def _root_masses(piece: Piece) -> Array:
    masses = np.where(piece["sides"] == 0, 1, _FAINT) * piece.get("counts", 1.0)
    return np.asarray(np.sqrt(masses) * piece.get("root_weights", 1.0))


def _net_moves(source: RowSource, directions: Array) -> _Moves:
    """Absorbed levels follow each direction, so as to keep the observed rows still."""
    grouped = source.plain.grouped
    in_basis = source.columns @ directions

    def moves(piece: Piece) -> Array:
        return np.asarray(piece["columns"][:, piece["effects"].shape[1] : EFFECTS] @ in_basis)

    if grouped is None or not grouped.absorbs:
        return moves
    from bayeslin._engines.levels.gathering import Gathering  # which needs Numba

    gathering = Gathering(grouped.layout, len(source.columns) + 1)
    for piece in source.shelf:
        gathering.add(piece["effects"], piece["columns"][:, :-1] * _root_masses(piece)[:, None])
    observed = grouped.whitened(gathering.products(), source.theta)
    followed = observed.conditional(grouped.effects.nothing).regression[:, :-1] @ directions

    def net_moves(piece: Piece) -> Array:
        values = piece["columns"][:, : piece["effects"].shape[1]]
        loads = grouped.layout.sparse_loads(piece["effects"], values)
        return np.asarray(moves(piece) - loads @ followed)

    return net_moves
