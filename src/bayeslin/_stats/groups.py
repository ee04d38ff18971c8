"""The statistics of grouped rows, by level code. Nothing is found by subtracting sums.

Each grouping has the columns Z = [1, its slopes], whether or not its intercept varies.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import ordered_map, spans
from bayeslin._base.values import Array
from bayeslin._stats.factors import factor_of
from bayeslin._stats.moments import LEAST_SHARE, column_squares, compressed, recombined

_FADED = 1e-30  # of all the weight; far less would underflow


@dataclass(frozen=True, eq=False)
class LevelMoments:
    """For one grouping, a QR decomposition of [Z X y] − origin, with Z repeated for each level.

    `triangles[g]` is level g's q rows: R, and then Qᵀ[X y]. `within` is a factor of the rest.
    """

    origin: Array  # 0 for the column of ones
    triangles: Array  # (levels, q, q + m)
    within: Array
    # Each level's weight, had every discount been applied twice. None if there has been none.
    squared: Array | None = None
    least_sds: Array | None = None  # of Z's columns after a discount, as `Fading.least_scales`

    @property
    def q(self) -> int:
        return int(self.triangles.shape[1])

    @property
    def weights(self) -> Array:
        return np.asarray(self.triangles[:, 0, 0] ** 2)

    @property
    def squared_weights(self) -> Array:
        return self.weights if self.squared is None else self.squared

    @property
    def mean_factors(self) -> Array:
        """For each level, how far its rows have faded on average: 1 if not at all."""
        return np.asarray(self.squared_weights / self.weights)

    def discounted(self, rate: float, kept: Array) -> LevelMoments:
        root = math.sqrt(rate)
        squared = self.squared_weights[kept] * rate**2
        least_sds = LEAST_SHARE * self.mean_and_sd()[1] if kept.any() else None
        if least_sds is not None and self.least_sds is not None:
            least_sds = np.maximum(least_sds, self.least_sds)
        triangles = self.triangles[kept] * root
        return LevelMoments(self.origin, triangles, self.within * root, squared, least_sds)

    def mean_and_sd(self) -> tuple[Array, Array]:
        """Of Z's columns over the rows, but 0 and 1 for the ones. Mere rounding has an sd of 0."""
        rows = self.triangles[:, :, : self.q].reshape(-1, self.q)
        weight = rows[:, 0] @ rows[:, 0]
        offset = np.append(0, rows[:, 0] @ rows[:, 1:] / weight)
        mean = self.origin[: self.q] + offset
        sd = np.sqrt(column_squares(rows - rows[:, :1] * offset) / weight)
        sd = np.append(1, np.where(sd > 1e-14 * np.abs(mean), sd, 0)[1:])
        return mean, sd if self.least_sds is None else np.maximum(sd, self.least_sds)

    @staticmethod
    def of_rows(
        origin: Array, size: int, q: int, pieces: Iterable[tuple[Array, Array]], within: Array
    ) -> LevelMoments:
        """From pieces of codes and rows, which are overwritten. Triangles may serve as rows."""
        from bayeslin._stats.rotations import rotate_in  # only grouped models need Numba

        if size * q * len(origin) > limits.FACTOR_ENTRIES:
            raise BayeslinError(
                f"The statistics of {size:,} levels and {len(origin) - q - 1:,} columns would "
                f"hold over {limits.FACTOR_ENTRIES:,} numbers, which is the limit. Use fewer "
                "columns."
            )
        triangles = np.zeros((size, q, len(origin)))
        rests = (
            rows[: rotate_in(triangles, codes.astype(np.int64), rows), q:] for codes, rows in pieces
        )
        for factor in ordered_map(factor_of, rests):
            within = compressed(np.vstack([within, factor]))
        return LevelMoments(origin, triangles, within)

    def widened(self, places: Array) -> LevelMoments:
        """As `Moments.widened`."""
        return replace(
            self,
            origin=np.insert(self.origin, self.q + places, 0),
            triangles=np.insert(self.triangles, self.q + places, 0, axis=2),
            within=np.insert(self.within, places, 0, axis=1),
        )

    def recombined(self, matrix: Array) -> LevelMoments:
        """As `Moments.recombined`."""
        return replace(
            self,
            origin=recombined(self.origin, matrix, self.q),
            triangles=recombined(self.triangles, matrix, self.q),
            within=compressed(recombined(self.within, matrix)),
        )

    def moved(self, origin: Array, levels: slice = slice(None)) -> Array:
        """The rows of some triangles, about another origin."""
        rows = self.triangles[levels].reshape(-1, len(origin))
        return np.asarray(rows @ shift_matrix(self.origin, origin))


@dataclass(frozen=True, eq=False)
class Links:
    """ZᵀZ between two groupings: a block for each pair of levels that share a row.

    Once `summed`, each pair stands once, and they are in order.
    """

    first: Array
    second: Array
    blocks: Array  # (pairs, q of the first, q of the second)

    @staticmethod
    def summed(first: Array, second: Array, blocks: Array) -> Links:
        from scipy import sparse  # not at the top, as every fit imports this file

        shape = int(first.max(initial=0)) + 1, int(second.max(initial=0)) + 1
        pairs = first.astype(np.int32, copy=False), second.astype(np.int32, copy=False)
        columns = blocks.reshape(len(blocks), math.prod(blocks.shape[1:])).T
        # Zeros are kept, so every element of the blocks has the same pattern.
        sums = [sparse.coo_array((values, pairs), shape).tocsr() for values in columns]
        first = np.repeat(np.arange(shape[0], dtype=np.int32), np.diff(sums[0].indptr))
        summed = np.column_stack([matrix.data for matrix in sums]).reshape(-1, *blocks.shape[1:])
        return Links(first, sums[0].indices, summed)

    def changed(self, left: Array, right: Array) -> Links:
        """For the columns Z·left and Z·right, which keep the ones."""
        if self.blocks.shape[1:] == (1, 1):
            return self
        return replace(
            self, blocks=np.einsum("ai,eab,bj->eij", left, self.blocks, right, optimize=True)
        )

    def transposed(self) -> Links:
        return Links(self.second, self.first, self.blocks.transpose(0, 2, 1))


def shift_matrix(old: Array, new: Array) -> Array:
    """T with (Z − new) = (Z − old)·T."""
    matrix = np.eye(len(old))
    matrix[0] += old - new
    return matrix


@dataclass(frozen=True, eq=False)
class GroupMoments:
    levels: tuple[LevelMoments, ...]
    links: dict[tuple[int, int], Links]  # for each pair of groupings

    @staticmethod
    def of_rows(
        groupings: Sequence[tuple[Array, int, Array]], X: Array, y: Array, mass: Array | None
    ) -> GroupMoments:
        """Each grouping gives its codes, its number of levels, and its slopes."""
        levels, columns = [], []
        for codes, size, slopes in groupings:
            q = 1 + slopes.shape[1]
            origin = np.zeros(q + X.shape[1] + 1)
            if len(y):
                origin[1:] = *slopes[0], *X[0], y[0]
            rows = np.empty((len(y), len(origin)))
            rows[:, 0] = 1
            rows[:, 1:q] = slopes
            rows[:, q:-1] = X
            rows[:, -1] = y
            rows -= origin
            if mass is not None:
                rows *= np.sqrt(mass)[:, None]
            columns.append(rows[:, :q].copy())
            nothing = np.zeros((0, len(origin) - q))
            levels.append(LevelMoments.of_rows(origin, size, q, [(codes, rows)], nothing))
        links = {
            (a, b): Links(
                groupings[a][0], groupings[b][0], columns[a][:, :, None] * columns[b][:, None]
            )
            for a, b in itertools.combinations(range(len(levels)), 2)
        }
        return GroupMoments(tuple(levels), links)

    @property
    def size(self) -> int:
        """The numbers that it holds."""
        of_levels = sum(level.triangles.size for level in self.levels)
        return of_levels + sum(
            links.blocks.size + len(links.blocks) for links in self.links.values()
        )

    @property
    def n_lesser_effects(self) -> int:
        """Those of all but the largest grouping."""
        counts = [len(level.triangles) * level.q for level in self.levels]
        return sum(counts) - max(counts)

    def is_nested(self, inner: int, outer: int) -> bool:
        """Whether each level of one grouping lies in a single level of the other."""
        links = self.links[min(inner, outer), max(inner, outer)]
        return len(links.first) == len(self.levels[inner].triangles)

    def finest(self, groupings: Iterable[int]) -> list[int]:
        """Of these groupings, those whose levels are no unions of another's."""
        found: list[int] = []
        for k in sorted(groupings, key=lambda k: -len(self.levels[k].triangles)):
            if not any(self.is_nested(finer, k) for finer in found):
                found.append(k)
        return found

    def discounted(self, rate: float) -> tuple[GroupMoments, list[Array]]:
        """And which levels are kept: not those that faded to nothing, or all at a rate of 0."""
        kept = [rate * v.weights > _FADED * v.weights.sum() for v in self.levels]
        levels = [v.discounted(rate, is_kept) for v, is_kept in zip(self.levels, kept, strict=True)]
        links = {}
        for (a, b), v in self.links.items():
            live = kept[a][v.first] & kept[b][v.second]
            first = np.cumsum(kept[a])[v.first[live]] - 1
            second = np.cumsum(kept[b])[v.second[live]] - 1
            links[a, b] = Links(first, second, v.blocks[live] * rate)
        return GroupMoments(tuple(levels), links), kept


def merge_groups(
    parts: Sequence[GroupMoments], sizes: Sequence[int], codes: Sequence[Sequence[Array]]
) -> GroupMoments:
    """`codes[k][i]` says where part i's levels of grouping k stand among its `sizes[k]`."""
    lead = max(parts, key=lambda part: len(part.levels[0].triangles) > 0)

    def piece(k: int, i: int, span: slice) -> tuple[Array, Array]:
        level = parts[i].levels[k]
        rows = level.moved(lead.levels[k].origin, span)
        return np.repeat(codes[k][i][span], level.q), rows

    def pieces(k: int) -> Iterator[tuple[Array, Array]]:
        step = (1 << 18) // len(lead.levels[k].origin)
        cuts = (
            (i, span)
            for i, its_codes in enumerate(codes[k])
            for span in spans(len(its_codes), step)
        )
        return ordered_map(lambda cut: piece(k, *cut), cuts)

    def merged_levels(k: int) -> LevelMoments:
        first = lead.levels[k]
        within = np.vstack([part.levels[k].within for part in parts])
        merged = LevelMoments.of_rows(first.origin, sizes[k], first.q, pieces(k), within)
        if all(part.levels[k].squared is None for part in parts):
            return merged
        squared = np.concatenate([part.levels[k].squared_weights for part in parts])
        squared = np.bincount(np.concatenate(codes[k]), squared, sizes[k])
        # Only the old rows, which come first, have been discounted.
        return replace(merged, squared=squared, least_sds=parts[0].levels[k].least_sds)

    def shift(part: GroupMoments, k: int) -> Array:
        q = part.levels[k].q
        return shift_matrix(part.levels[k].origin[:q], lead.levels[k].origin[:q])

    def merged_links(a: int, b: int) -> Links:
        first = []
        second = []
        blocks = []
        for i, part in enumerate(parts):
            links = part.links[a, b].changed(shift(part, a), shift(part, b))
            first.append(codes[a][i][links.first])
            second.append(codes[b][i][links.second])
            blocks.append(links.blocks)
        return Links.summed(np.concatenate(first), np.concatenate(second), np.concatenate(blocks))

    jobs: list[Callable[[], Any]] = [partial(merged_links, *pair) for pair in lead.links]
    done = list(ordered_map(call, jobs + [partial(merged_levels, k) for k in range(len(sizes))]))
    return GroupMoments(tuple(done[len(jobs) :]), dict(zip(lead.links, done, strict=False)))
