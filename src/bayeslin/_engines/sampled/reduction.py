"""What a sampler is given, and the step that moves it among the nodes of the scales."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from bayeslin._base.threads import ordered_map
from bayeslin._base.values import Array
from bayeslin._engines.bounded import BoundedBlock
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.integrated.reduced import reduced_at
from bayeslin._engines.sampled.bounded import BoundedStep, truncated_at
from bayeslin._engines.sampled.node_kernel import residual_squares
from bayeslin._engines.sources.base import Source
from bayeslin._linalg.elimination import Elimination, eliminate, eliminate_again, without_ridge
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._linalg.spectrum import Spectrum, decompose
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.moments import compressed, upper

C = TypeVar("C")

_NO_VALUES = np.zeros(0)
_WORTH_THREADS = 30  # columns


@dataclass(frozen=True, eq=False)
class Reduction:
    """The reduced system at each node. A plain model has one.

    Its columns are those of `prior`, and then the bounded ones. Given their coefficients w, a
    node's probability is in proportion to

        exp(log_weights) · σ^−dof · exp(−‖rest·[w, −1]‖²/2σ²).
    """

    prior: GaussianPrior  # the sampler's own
    block: BoundedBlock | None
    flats: Sequence[Elimination]
    dof: float
    noise: NoiseSd
    log_weights: Array
    sds: Array | None = None  # each node's σ, if that is one of the scales

    @staticmethod
    def of_plain(source: Source, prior: GaussianPrior) -> Reduction:
        system, priors = source.plain.system, source.plain.priors
        bounded_normals = [part.columns for p, part in priors.stated() if p._is_bounded]
        flat = eliminate(system, np.concatenate([prior.columns, *bounded_normals]))
        dof = source.plain.moments.degrees_of_freedom(len(flat.kept))
        if block := BoundedBlock.of(priors, flat.coordinates):
            flat = eliminate_again(system, _columns(prior, block), flat.coordinates)
        return Reduction(prior, block, [flat], dof + _n_flat(block), source.noise.sd, np.zeros(1))

    @staticmethod
    def at_nodes(joint: NodePosterior, prior: GaussianPrior) -> Reduction:
        """`joint` has a stand-in for `prior`, whose evidence is divided out of the weights."""
        scales, squares = joint.nodes.scales, joint.given.squares
        block = BoundedBlock.of(joint.system.priors, joint.coordinates)
        flats = [reduced_at(joint, node, _columns(prior, block)) for node in range(joint.size)]
        root = (joint.system.stand_in or prior).root
        pairs = zip(flats, joint.sds, strict=True)
        half_logs = np.array([_half_log(flat.rest, root, block, sd) for flat, sd in pairs])
        if joint.df < math.inf:
            misfits = joint.df * np.log(squares)
        else:
            misfits = squares / joint.sds**2 + 2 * joint.system.dof * np.log(joint.sds)
        log_weights = np.log(joint.weights) + half_logs + misfits / 2
        sds = joint.sds if scales.has_sd else None
        dof = joint.system.dof + _n_flat(block)
        return Reduction(prior, block, flats, dof, scales.noise.sd, log_weights, sds)

    @property
    def columns(self) -> Array:
        return _columns(self.prior, self.block)

    @cached_property
    def spectra(self) -> list[Spectrum]:
        """Of each node, where there are no bounds."""
        return [decompose(flat, self.prior) for flat in self.flats]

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
        columns: Array,
        sd: float,
        log_priors: Array | float,
        bounded: BoundedStep | None,
    ) -> int:
        """A draw, given the coefficients w of these of the prior's columns. Its others are 0.

        Where σ moves with the node, each τ moves against it, so that the coefficients' prior stays
        as it is. `log_priors` is then that of those τ at each node.
        """
        squares = residual_squares(self._rests, columns, w, bounded.w if bounded else _NO_VALUES)
        sds = sd if self.sds is None else self.sds
        logs = self._log_odds + log_priors - squares / (2 * sds**2)
        return int((logs + rng.gumbel(size=len(logs))).argmax())

    @cached_property
    def _log_odds(self) -> Array:
        """The part of each node's log probability that no draw changes."""
        if self.sds is None:
            return self.log_weights
        return np.asarray(self.log_weights - self.dof * np.log(self.sds))

    def advance_each(self, advance: Callable[[C], None], chains: Sequence[C]) -> None:
        """A chain that moves among nodes or within bounds comes back to Python at every draw.

        Unless each draw is long, threads would then only take turns, at a cost.
        """
        is_stepped = len(self.flats) > 1 or self.block is not None
        is_light = is_stepped and len(self.columns) < _WORTH_THREADS
        list((map if is_light else ordered_map)(advance, chains))


def _columns(prior: GaussianPrior, block: BoundedBlock | None) -> Array:
    return np.append(prior.columns, block.columns) if block else prior.columns


def _n_flat(block: BoundedBlock | None) -> int:
    """These are not integrated out, so they take none of σ's degrees of freedom."""
    return block.n_flat if block else 0


def _half_log(rest: Array, root: Array, block: BoundedBlock | None, sd: float) -> float:
    """What integrating over w took from a node's log weight, beside its squares and its dof."""
    others = rest[:, : len(root)] * root
    total = float(np.log1p(np.linalg.svd(others, compute_uv=False) ** 2).sum()) / 2
    if block is None:
        return total
    rows = np.vstack([without_ridge(others, rest[:, len(root) :])[0] / sd, block.prior_rows])
    total += np.log(np.abs(upper(rows[:, :-1]).diagonal())).sum() + block.n_flat * math.log(sd)
    return float(total - truncated_at(block, rows).log_mass)


@dataclass(frozen=True, eq=False)
class Sampled:
    """The chains end to end."""

    w: Any  # (draws, the prior's columns), which may be sparse
    node: Array
    others: dict[str, Array]  # noise_sd, and the prior's own parameters
    bounded: Array | None  # (draws, bounded columns)
    unbounded: Array | None  # (2, bounded columns), as in `JointPosterior`
    inclusion: Array | None = None  # (chains, the prior's columns)


def warm_up_for(draws: int) -> int:
    return max(200, min(draws // 2, 1000))
