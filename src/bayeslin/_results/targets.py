"""New rows → the quantities to predict, with NaN for those that cannot be."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._base.errors import counted, warn
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block, spread_out
from bayeslin._engines.query import Query
from bayeslin._linalg.system import Coordinates


@dataclass(frozen=True, eq=False)
class Gaps:
    """The rows that get NaN, and why."""

    n: int = 0
    causes: frozenset[str] = frozenset()

    def __add__(self, other: "Gaps") -> "Gaps":
        return Gaps(self.n + other.n, frozenset(sorted(self.causes | other.causes)[:5]))

    def report(self) -> None:
        if self.n:
            warn(
                f"The result is NaN for {counted(self.n, 'row')}, because of "
                f"{'; '.join(sorted(self.causes))}."
            )


@dataclass(frozen=True, eq=False)
class Targets:
    """n quantities, of which those at `kept` (None: all) are offset + the query's."""

    n: int
    query: Query
    offset: float = 0.0
    kept: Array | None = None
    gaps: Gaps = Gaps()
    original: Any = None  # the n rows as they were read, if that was asked for

    def spread_out(self, values: Array) -> Array:
        """Values for the query's rows → one for each of the n, NaN for the others."""
        return spread_out(values, self.kept, self.n)

    def pick(self, values: Array) -> Array:
        """The reverse of `spread_out`."""
        return values if self.kept is None else values[self.kept]

    def mean(self, theta: Array) -> Array:
        return self.spread_out(self.offset + self.query.times(theta))


def targets_of(coordinates: Coordinates, noise_multiple: float, block: Block) -> Targets:
    """Each row gets this multiple of the noise variance, over its weight."""
    noise = None
    if noise_multiple:
        noise = noise_multiple / (np.ones(len(block.X)) if block.weights is None else block.weights)
    query = Query(coordinates.rows(block.X), noise, block.Z)
    original = block.batch and block.batch.original
    targets = Targets(block.n, query, coordinates.centre[-1], block.kept, original=original)
    if block.kept is not None:
        n_gaps, causes = block.n - len(block.X), block.causes
        if n_gaps > block.n_missing:
            causes |= {"a weight of 0"}
        targets = replace(targets, gaps=Gaps(n_gaps, causes))
    if coordinates.null_space is None or not (unknown := coordinates.undetermined(query.x)).any():
        return targets
    cause = "values that break a dependence between columns, which the data do not determine"
    gaps = targets.gaps + Gaps(int(unknown.sum()), frozenset([cause]))
    kept = targets.pick(np.arange(block.n))[~unknown]
    return replace(targets, query=query[~unknown], kept=kept, gaps=gaps)
