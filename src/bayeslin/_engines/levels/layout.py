"""The order in which group effects are eliminated, and ZᵀZ in that order.

First comes the largest grouping, and then the chain of those that it is nested in. All of those
stay block diagonal. The others are crossed with them, and are held densely. So is a grouping that
changes within a series, since whitening mixes its levels.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, listing
from bayeslin._base.values import Array
from bayeslin._engines.levels import kernel
from bayeslin._engines.query import GroupRows
from bayeslin._stats.groups import GroupMoments, Links, shift_matrix
from bayeslin._stats.moments import column_squares


class EffectLayout:
    """Slopes are centred and at unit sd, so that the natural Z times `to_standard[k]` is used."""

    def __init__(
        self, groups: GroupMoments, names: Sequence[str], moving: Sequence[int] = ()
    ) -> None:
        """`moving` are the groupings that change within a series."""
        self.moving = list(moving)
        self.groups, levels = groups, groups.levels
        self.sizes, self.q = [len(v.triangles) for v in levels], [v.q for v in levels]
        order = sorted(range(len(levels)), key=lambda k: -self.sizes[k] * self.q[k])
        self.nested: list[int] = []
        for k in order:
            if k not in moving and (not self.nested or groups.is_nested(self.nested[-1], k)):
                self.nested.append(k)
        self.crossed = [k for k in order if k not in self.nested]
        self.base = [0] * len(levels)
        self.n_effects = 0
        for k in self.nested + self.crossed:
            self.base[k], self.n_effects = (
                self.n_effects,
                self.n_effects + self.sizes[k] * self.q[k],
            )
        self.n_crossed = sum(self.sizes[k] * self.q[k] for k in self.crossed)
        self.n_nested, self.width = self.n_effects - self.n_crossed, max(self.q)
        if self.n_crossed > limits.CROSSED_EFFECTS:
            raise BayeslinError(
                f"{listing(names[k] for k in self.crossed)} would hold {self.n_crossed:,} effects "
                f"that are crossed with {names[order[0]]!r}, and the limit is "
                f"{limits.CROSSED_EFFECTS:,}. Merge rare levels, or leave a grouping out. If the "
                "levels are nested, write a/b."
            )
        if (n_moving := sum(self.sizes[k] * self.q[k] for k in moving)) > limits.MOVING_EFFECTS:
            raise BayeslinError(
                f"{listing(names[k] for k in moving)} would hold {n_moving:,} effects that change "
                f"within a series. Beside a correlation the limit is {limits.MOVING_EFFECTS:,}. "
                "If each level is a series, name it with by=. Otherwise merge levels, or use "
                "Sandwich in place of the correlation."
            )
        self.means, self.sds = zip(*(level.mean_and_sd() for level in levels), strict=True)

    @property
    def n_loads(self) -> int:
        """The columns that `unmixed` gives."""
        return sum(q * (self.sizes[k] if k in self.moving else 1) for k, q in enumerate(self.q))

    def span(self, k: int) -> slice:
        return slice(self.base[k], self.base[k] + self.sizes[k] * self.q[k])

    def to_standard(self, k: int, origin: Array | None = None) -> Array:
        """From the columns measured at `origin`, which is zero by default."""
        origin = np.zeros(self.q[k]) if origin is None else origin[: self.q[k]]
        return np.asarray(
            shift_matrix(origin, self.means[k]) / np.where(self.sds[k] > 0, self.sds[k], 1)
        )

    def triangles(self, k: int) -> Array:
        """Each level's triangle, (levels, q, q)."""
        level = self.groups.levels[k]
        q = self.q[k]
        rows = level.triangles[:, :, :q].reshape(-1, q) @ self.to_standard(k, level.origin)
        return np.asarray(rows.reshape(-1, q, q))

    def loads(self, rows: GroupRows) -> tuple[Array, Array, Array]:
        """The fitted effects that each row uses, and their multiples; and the fresh ones' Z.

        The first two have q columns for each grouping, in the order of elimination.
        """
        fresh = np.zeros((*rows.levels.shape, self.width))
        effects, values = [], []
        for k in self.nested + self.crossed:
            natural = rows.Z[:, k, : self.q[k]]
            standard = natural @ self.to_standard(k)[: natural.shape[1]]
            levels = rows.levels[:, k, None]
            fresh[:, k, : self.q[k]] = standard * (levels < 0)
            effects.append(self.base[k] + np.maximum(levels, 0) * self.q[k] + np.arange(self.q[k]))
            values.append(standard * (levels >= 0))
        return np.hstack(effects).astype(np.int64, copy=False), np.hstack(values), fresh

    def unmixed(self, effects: Array, values: Array) -> tuple[Array, Array]:
        """Loads in which each column is the same effect all along a series, as a filter needs.

        A grouping that changes within a series gets a column for every one of its effects.
        """
        if not self.moving:
            return effects, values
        order = self.nested + self.crossed
        cuts = np.cumsum([self.q[k] for k in order])[:-1]
        all_effects, all_values = np.hsplit(effects, cuts), np.hsplit(values, cuts)
        for k in self.moving:
            place = order.index(k)
            span = self.span(k)
            dense = np.zeros((len(effects), span.stop - span.start))
            np.put_along_axis(dense, all_effects[place] - span.start, all_values[place], axis=1)
            all_effects[place] = np.broadcast_to(np.arange(span.start, span.stop), dense.shape)
            all_values[place] = dense
        return np.hstack(all_effects), np.hstack(all_values)

    def sparse_loads(self, effects: Array, values: Array) -> Any:
        """The same loads as a matrix, (rows, effects)."""
        starts = np.arange(len(values) + 1) * values.shape[1]
        entries = values.ravel(), effects.ravel(), starts
        return sparse.csr_array(entries, (len(values), self.n_effects))

    def overpaid(self, roots: Array) -> Array:
        """At each node's Λ, the effects' freedom, each times the share of its rows that has faded.

        An effect whose prior variance is v times that of its estimate has the freedom v/(1 + v).
        """
        total = np.zeros(len(roots))
        for k, level in enumerate(self.groups.levels):
            if level.squared is not None and roots[:, k].any():
                rows = self.triangles(k).reshape(-1, level.q)
                faded = np.repeat(1 - level.mean_factors, level.q)
                ratios = (column_squares((rows @ root[: level.q]).T) for root in roots[:, k])
                total += [faded @ (ratio / (1 + ratio)) for ratio in ratios]
        return total

    def _blocks(self, k: int) -> Array:
        R = self.triangles(k)
        return np.asarray(np.einsum("gab,gac->gbc", R, R))

    def standard_links(self, a: int, b: int) -> Links:
        links = self.groups.links[a, b] if a < b else self.groups.links[b, a].transposed()
        return links.changed(*(self.to_standard(k, self.groups.levels[k].origin) for k in (a, b)))

    def _links(self, a: int, b: int) -> tuple[Array, Array, Array]:
        """a's levels, the effects of b that they link to, and the (q of a) values of each link."""
        links = self.standard_links(a, b)
        effects = (
            self.base[b] + links.second[:, None] * self.q[b] + np.arange(self.q[b], dtype=np.int32)
        )
        values = links.blocks.transpose(1, 0, 2).reshape(self.q[a], -1)
        return np.repeat(links.first, self.q[b]), effects.ravel(), values

    @cached_property
    def nested_part(self) -> tuple[kernel.Layout, Array, Array]:
        """The kernel's layout; and its blocks A and links V, padded to the widest grouping."""
        kind = np.repeat(np.array(self.nested, int), [self.sizes[k] for k in self.nested])
        widths = np.array(self.q)[kind]
        order = self.nested + self.crossed
        A = np.zeros((len(kind), self.width, self.width))
        levels = [np.zeros(0, np.int32)]
        effects = [np.zeros(0, np.int32)]
        values = [np.zeros((self.width, 0))]
        for place, a in enumerate(self.nested):
            first = sum(self.sizes[k] for k in self.nested[:place])
            A[first : first + self.sizes[a], : self.q[a], : self.q[a]] = self._blocks(a)
            for b in order[place + 1 :]:
                level, linked, V = self._links(a, b)
                levels.append(first + level)
                effects.append(linked)
                values.append(np.pad(V, ((0, self.width - len(V)), (0, 0))))
        where = np.concatenate(levels), np.concatenate(effects)
        shape = len(kind), self.n_effects
        pattern = sparse.coo_array((np.arange(len(where[0])), where), shape).tocsr()
        start = np.append(0, np.cumsum(widths))
        owner = np.repeat(np.arange(len(kind)), widths)
        layout = (
            kind,
            start,
            owner,
            pattern.indptr.astype(np.int64),
            pattern.indices.astype(np.int32, copy=False),
        )
        return layout, A, np.hstack(values).take(pattern.data, axis=1)

    @cached_property
    def crossed_part(self) -> Any:
        """ZᵀZ of the crossed effects, as a sparse matrix. Only its upper triangle is whole."""
        entries: list[tuple[Array, Array, Array]] = [
            (np.zeros(0, int), np.zeros(0, int), np.zeros(0))
        ]
        for place, a in enumerate(self.crossed):
            places = np.arange(self.n_effects)[self.span(a)].reshape(-1, self.q[a]) - self.n_nested
            entries.append((places[:, :, None], places[:, None], self._blocks(a)))
            for b in self.crossed[place + 1 :]:
                levels, effects, values = self._links(a, b)
                entries.append((places[levels].T, effects - self.n_nested, values))
        flat = ([array.ravel() for array in np.broadcast_arrays(*entry)] for entry in entries)
        rows, columns, values = map(np.concatenate, zip(*flat, strict=True))
        return sparse.csr_array((values, (rows, columns)), (self.n_crossed, self.n_crossed))
