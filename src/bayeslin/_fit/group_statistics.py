"""The statistics of grouped rows, with their levels' labels. They merge by label."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from bayeslin._base.values import Array, shaped
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._stats.groups import GroupMoments, LevelMoments, Links, merge_groups

if TYPE_CHECKING:
    from bayeslin._data.checks.levels import KnownLabels

_PENDING_VALUES = 1 << 22  # blocks' statistics wait until they hold this many numbers


@dataclass(frozen=True, eq=False)
class GroupStats:
    labels: tuple[Any, ...]  # for each grouping, its levels that have rows
    moments: GroupMoments

    @staticmethod
    def of_block(block: Block) -> GroupStats:
        """Only `merged` puts these in their final form."""
        labels, groupings = [], []
        for grouping, slopes in block.groups:
            assert grouping is not None
            is_used = np.bincount(grouping.codes, minlength=len(grouping.levels)) > 0
            codes = grouping.codes if is_used.all() else (np.cumsum(is_used) - 1)[grouping.codes]
            labels.append(grouping.levels.filter(is_used))
            groupings.append((codes, len(labels[-1]), slopes))
        factors = [factor for factor in (block.counts, block.weights) if factor is not None]
        mass = np.prod(factors, axis=0) if factors else None
        return GroupStats(tuple(labels), GroupMoments.of_rows(groupings, block.X, block.y, mass))

    @staticmethod
    def merged(parts: Sequence[GroupStats]) -> GroupStats:
        from bayeslin._data.group_labels import union

        sets = zip(*(part.labels for part in parts), strict=True)
        labels, codes = zip(*map(union, sets), strict=True)
        moments = merge_groups([part.moments for part in parts], [*map(len, labels)], codes)
        return GroupStats(labels, moments)

    @property
    def size(self) -> int:
        return self.moments.size

    def discounted(self, rate: float) -> GroupStats:
        if rate == 1:
            return self
        moments, kept = self.moments.discounted(rate)
        return GroupStats(
            tuple(labels.filter(k) for labels, k in zip(self.labels, kept, strict=True)), moments
        )

    @cached_property
    def _known(self) -> list[KnownLabels]:
        from bayeslin._data.checks.levels import KnownLabels

        return [KnownLabels(levels) for levels in self.labels]

    def widened(self, places: Array) -> GroupStats:
        levels = tuple(level.widened(places) for level in self.moments.levels)
        return replace(self, moments=replace(self.moments, levels=levels))

    def recombined(self, matrix: Array) -> GroupStats:
        levels = tuple(level.recombined(matrix) for level in self.moments.levels)
        return replace(self, moments=replace(self.moments, levels=levels))

    def check_spelling(self, k: int, others: Any, name: str) -> None:
        """Warn where one of these other labels of grouping k may be a known one, spelt anew."""
        self._known[k].check(name, others)

    def to_arrays(self) -> dict[str, Array]:
        from bayeslin._data.group_labels import labels_to_array

        arrays: dict[str, Array] = {}
        for k, (labels, level) in enumerate(zip(self.labels, self.moments.levels, strict=True)):
            fields = vars(level) | {"labels": labels_to_array(labels)}
            arrays |= {f"group{k}_{name}": value for name, value in fields.items()}
        for (a, b), links in self.moments.links.items():
            arrays |= {f"links{a}{b}_{name}": value for name, value in vars(links).items()}
        return arrays

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], design: FormulaDesign) -> GroupStats:
        from bayeslin._data.group_labels import labels_from_array

        labels = []
        levels = []
        links = {}
        m = len(design.slopes) + 1
        for k, grouping in enumerate(design.groupings):
            labels.append(labels_from_array(arrays[f"group{k}_labels"]))
            q = 1 + len(design.varying(grouping.products))
            shapes = {"origin": [q + m], "triangles": [len(labels[k]), q, q + m], "within": [-1, m]}
            if f"group{k}_squared" in arrays:
                shapes["squared"] = [len(labels[k])]
            if f"group{k}_least_sds" in arrays:
                shapes["least_sds"] = [q]
            levels.append(
                LevelMoments(*(shaped(arrays[f"group{k}_{n}"], *s) for n, s in shapes.items()))
            )
        for a, b in itertools.combinations(range(len(levels)), 2):
            first, second, blocks = (
                arrays[f"links{a}{b}_{n}"] for n in ("first", "second", "blocks")
            )
            # Compiled loops check no bounds, so a damaged code must fail here.
            first = np.arange(len(labels[a]))[first]
            second = np.arange(len(labels[b]))[second]
            blocks = shaped(blocks, len(first), levels[a].q, levels[b].q)
            links[a, b] = Links.summed(first, second, blocks)
        return GroupStats(tuple(labels), GroupMoments(tuple(levels), links))


class _Mergeable(Protocol):
    @property
    def size(self) -> int: ...
    @staticmethod
    def merged(parts: Sequence[Any]) -> Any: ...


M = TypeVar("M", bound=_Mergeable)


def pending(a: list[M], b: list[M]) -> list[M]:
    """A merge that waits for a batch of work, so that not every block handles every level."""
    sizes = [part.size for part in a + b]
    is_due = sum(sizes) - max(sizes, default=0) > max([_PENDING_VALUES, *sizes])
    return [(a + b)[0].merged(a + b)] if is_due else a + b
