"""What every source gives, and the source of independent rows of one size."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.noise.model import NoiseModel
from bayeslin._engines.noise.spread import LevelNoise
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments

if TYPE_CHECKING:  # only grouped models need Numba
    from bayeslin._engines.levels.effects import Conditional
    from bayeslin._engines.levels.rows import GroupedRows


class Reducible(Protocol):
    """Rows with independent noise of one size, beside group effects whose Λ is still open."""

    def factors(self, roots: Array) -> tuple[Array, Array]:
        """A factor of [X y]ᵀV⁻¹[X y], and ½ log |V|, for each node's Λ."""

    def conditional(self, roots: Array) -> Conditional:
        """The effects at one node's Λ. Their regression is on [X y]."""

    def forget(self) -> None:
        """Free what was kept for neighbouring nodes."""


@dataclass(frozen=True, eq=False)
class Ungrouped:
    matrix: Array  # a factor of [X y]ᵀ[X y]

    def factors(self, roots: Array) -> tuple[Array, Array]:
        return np.broadcast_to(self.matrix, (len(roots), *self.matrix.shape)), np.zeros(len(roots))

    def conditional(self, roots: Array) -> Conditional:
        raise AssertionError("There are no effects.")

    def forget(self) -> None:
        pass


@dataclass(frozen=True, eq=False)
class Whitened:
    """The rows at one η."""

    rows: Reducible
    half_log: float = 0.0  # what whitening and reweighting take from the log density
    level_noise: LevelNoise | None = None


@dataclass(frozen=True, eq=False)
class PlainRows:
    """The statistics of one pass, before any noise model acts on them."""

    moments: Moments
    priors: PriorBlocks
    system: System  # less what the absorbed levels explain
    grouped: GroupedRows | None = None

    @staticmethod
    def ungrouped(moments: Moments, priors: PriorBlocks) -> PlainRows:
        system = System.of(moments, priors.intercept, priors.has_flat_intercept)
        return PlainRows(moments, priors, system)

    @property
    def n_absorbed(self) -> int:
        return self.grouped.effects.rank if self.grouped else 0


class Source:
    """By itself it serves noise that learns no η, for which the plain rows are already white."""

    pass_cost = 0.0  # roughly, the nanoseconds that one more η takes
    has_score = False  # whether it gives the derivative by its correlation, as `ByPattern` does

    def __init__(self, plain: PlainRows, noise: NoiseModel) -> None:
        self.plain, self.noise = plain, noise

    @property
    def start(self) -> Array:
        """Where the search for η begins."""
        return self.noise.start(1.0)

    def at(self, eta: Array) -> Whitened:
        return Whitened(self.plain.grouped or Ungrouped(self.plain.system.matrix))

    @property
    def node_cost(self) -> float:
        """Roughly, the nanoseconds that one more node takes at an η that is at hand."""
        k = self.plain.priors.k
        return self.plain.grouped.cost if self.plain.grouped else 4_000 + k**2 * (25 + k / 20)

    def kept(self, etas: Array, usual: Array) -> Source:
        """A source that holds no more than predictions at these η need. `usual` is their mean."""
        return self

    def forget(self) -> None:
        if self.plain.grouped:
            self.plain.grouped.forget()
