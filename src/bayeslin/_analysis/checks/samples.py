"""Samples of bounded size that merge, and do not depend on how the rows were batched.

Each keeps the least keys. Where keys are hashed labels, that is a random sample of whole levels.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base.values import Array

MOST = 10_000  # levels, or rows


@dataclass(frozen=True, eq=False)
class LevelSums:
    """`sums[:, g]` adds up the rows of level `keys[g]`. Rows whose key is NaN are left out."""

    keys: Array
    sums: Array

    @staticmethod
    def of(keys: Array, terms: Iterable[Array]) -> LevelSums:
        import pyarrow as pa

        encoded = pa.array(keys).dictionary_encode()
        codes = encoded.indices.to_numpy().astype(np.intp)
        levels = encoded.dictionary.to_numpy()
        kept = np.flatnonzero(levels <= _cutoff(levels))
        sums = [np.bincount(codes, term, len(levels))[kept] for term in terms]
        return LevelSums(levels[kept], np.array(sums))

    def __add__(self, other: LevelSums) -> LevelSums:
        return LevelSums.of(np.append(self.keys, other.keys), np.hstack([self.sums, other.sums]))


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some rows, in the data's order. Of those that tie at the last key, the first are kept."""

    keys: Array
    columns: dict[Any, Array]

    @staticmethod
    def of(keys: Array, columns: dict[Any, Array]) -> Stretch:
        cutoff = _cutoff(keys)
        is_kept = keys < cutoff
        is_kept[np.flatnonzero(keys == cutoff)[: MOST - is_kept.sum()]] = True
        kept = np.flatnonzero(is_kept)
        return Stretch(keys[kept], {name: values[kept] for name, values in columns.items()})

    def column(self, name: Any) -> Array:
        return self.columns.get(name, np.full(len(self.keys), np.nan))

    def __add__(self, other: Stretch) -> Stretch:
        names = self.columns | other.columns
        joined = {name: np.concatenate([self.column(name), other.column(name)]) for name in names}
        return Stretch.of(np.append(self.keys, other.keys), joined)


def _cutoff(keys: Array) -> float:
    cutoff = np.partition(keys, MOST - 1)[MOST - 1] if len(keys) > MOST else np.nan
    return np.inf if np.isnan(cutoff) else float(cutoff)
