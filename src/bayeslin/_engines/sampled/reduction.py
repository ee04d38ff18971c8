"""What a sampler is given, and the step that moves it among the nodes of the scales."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.integrated.reduced import reduced_at
from bayeslin._linalg.elimination import Elimination
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.moments import compressed


@dataclass(frozen=True, eq=False)
class Reduction:
    """The reduced system at each node. A plain model has one.

    Given the sampled coefficients w, a node's probability is in proportion to

        exp(log_weights) · σ^−dof · exp(−‖rest·[w, −1]‖²/2σ²).
    """

    flats: Sequence[Elimination]
    dof: float
    noise: NoiseSd
    log_weights: Array
    sds: Array | None = None  # each node's σ, if that is one of the scales

    @staticmethod
    def at_nodes(joint: NodePosterior, stand_in: GaussianPrior) -> Reduction:
        """`joint` has the stand-in for a prior, whose evidence is divided out of the weights."""
        scales, squares = joint.nodes.scales, joint.given.squares
        flats = [reduced_at(joint, node, stand_in.columns) for node in range(joint.size)]
        singular = (np.linalg.svd(f.rest[:, :-1] * stand_in.root, compute_uv=False) for f in flats)
        half_logs = np.array([np.log1p(values**2).sum() / 2 for values in singular])
        if joint.df < math.inf:
            misfits = joint.df * np.log(squares)
        else:
            misfits = squares / joint.sds**2 + 2 * joint.system.dof * np.log(joint.sds)
        log_weights = np.log(joint.weights) + half_logs + misfits / 2
        sds = joint.sds if scales.has_sd else None
        return Reduction(flats, joint.system.dof, scales.noise.sd, log_weights, sds)

    def noise_at(self, node: int) -> NoiseSd:
        """What a kernel is to take for σ."""
        return self.noise if self.sds is None else float(self.sds[node])

    def first_node(self, rng: np.random.Generator) -> int:
        return int(rng.integers(len(self.flats))) if len(self.flats) > 1 else 0

    @cached_property
    def _rests(self) -> Array:
        """(columns and y, nodes, rows), so that a few columns are quick to take."""
        rests = np.array([compressed(flat.rest) for flat in self.flats])
        return np.ascontiguousarray(rests.transpose(2, 0, 1))

    def next_node(
        self,
        rng: np.random.Generator,
        w: Array,
        columns: Array | slice,
        sd: float,
        log_priors: Array | float,
    ) -> int:
        """A draw, given the coefficients w of these columns. The others are 0.

        Where σ moves with the node, each τ moves against it, so that the coefficients' prior stays
        as it is. `log_priors` is then that of those τ at each node.
        """
        residuals = np.tensordot(w, self._rests[:-1][columns], 1) - self._rests[-1]
        sds = sd if self.sds is None else self.sds
        misfits = np.einsum("ij,ij->i", residuals, residuals) / sds**2 + 2 * self.dof * np.log(sds)
        logs = self.log_weights + log_priors - misfits / 2
        return int(np.argmax(logs + rng.gumbel(size=len(logs))))


@dataclass(frozen=True, eq=False)
class Sampled:
    """The chains end to end."""

    w: Any  # (draws, sampled columns), which may be sparse
    node: Array
    others: dict[str, Array]  # noise_sd, and the prior's own parameters
    inclusion: Array | None = None  # (chains, sampled columns)


def warm_up_for(draws: int) -> int:
    return max(200, min(draws // 2, 1000))
