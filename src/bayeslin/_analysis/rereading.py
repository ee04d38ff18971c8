"""Rows that are asked about again later, when the caller may have changed them."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._design.blocks import Block

T = TypeVar("T")

_ARRAYS = "X", "y", "counts", "weights", "folds", "kept", "Z", "offset"


def remember(with_copy: bool, block: Block) -> Block | int:
    """A private copy, or else a checksum."""
    arrays = {name: values for name in _ARRAYS if (values := getattr(block, name)) is not None}
    if with_copy:
        groups = tuple(
            (labels and labels[np.arange(len(Z))], Z.copy()) for labels, Z in block.groups
        )
        return replace(
            block, batch=None, groups=groups, **{name: v.copy("K") for name, v in arrays.items()}
        )
    checksum = 0
    of_groups = [values for labels, Z in block.groups if labels for values in (labels.codes, Z)]
    for values in *arrays.values(), *of_groups:
        checksum = zlib.crc32(np.ravel(values, "K").view(np.uint8).data, checksum)
    return checksum


@dataclass(frozen=True, eq=False)
class Remembered:
    blocks: Parts[Block]
    memories: list[Block | int]

    def each(self, answer: Callable[[Block], T]) -> list[T]:
        """An answer for each block as it first was."""
        if copies := [block for block in self.memories if isinstance(block, Block)]:
            return list(Parts.of(copies).map(answer))
        checksums, answers = zip(*self.blocks.map(partial(_with_checksum, answer)), strict=True)
        if list(checksums) != self.memories:
            raise BayeslinError("The rows have changed since loo() was called. Call it again.")
        return list(answers)


def _with_checksum(answer: Callable[[Block], T], block: Block) -> tuple[Block | int, T]:
    return remember(False, block), answer(block)
