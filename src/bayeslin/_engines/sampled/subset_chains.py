"""Chains over subsets, and a warm-up that learns which columns are worth offering them.

A move reads only the columns that are in and the one on offer, so its cost is free of the width.
Any fixed chances of being offered leave the posterior exact: good ones only make it mix.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from bayeslin._base.threads import ordered_map, serial_blas, spans
from bayeslin._base.values import Array
from bayeslin._engines.sampled.bounded import BoundedStep
from bayeslin._engines.sampled.reduction import Reduction, warm_up_for
from bayeslin._engines.sampled.subset_kernel import SWEEPS, Target, advance
from bayeslin._linalg.student import log_half_cauchy

_STAGES = 8  # of the warm-up
_AT_RANDOM = 0.2  # the share of offers that go to all columns alike
_LEAST_MOVES = 50
_ROUND_FLOPS = 1e8  # between two looks at the progress bar, and at Ctrl-C

Proposal = tuple[Array, Array, int]


class Chain:
    def __init__(
        self, reduction: Reduction, targets: Sequence[Target], root: Array, rng: np.random.Generator
    ) -> None:
        """There is a target for each node, and w = root·u.

        It starts from a subset of its own, so that chains which stick will disagree.
        """
        self._reduction = reduction
        self._targets = targets
        self._root = root
        self.rng = rng
        self._node = reduction.first_node(rng)
        self.target = targets[self._node]
        self.bounded = BoundedStep(reduction.block, rng) if reduction.block else None
        sd = reduction.noise_at(self._node)
        if not isinstance(sd, float):
            sd = math.sqrt(self.target.z @ self.target.z / max(reduction.dof, 1))
        chosen = rng.choice(len(root), min(len(root), int(rng.integers(10))), replace=False)
        self.state = chosen, math.exp(rng.normal()), sd
        self.forget()

    def forget(self) -> None:
        self.visits = np.zeros(len(self._root))
        self.draws: list[tuple[Array, float, float, Array, int]] = []  # subset, τ, σ, u and node

    def run(self, proposal: Proposal, count: int) -> None:
        for _ in range(count):
            if self.bounded:
                self.target = self._less_bounded(self.bounded)
            self.state, u = advance(self.rng, self.target, proposal, self.state, self.visits)
            self.draws.append((*self.state, u, self._node))
            if len(self._targets) > 1:
                self._move(u)

    def _less_bounded(self, bounded: BoundedStep) -> Target:
        """Draw the bounded coefficients, and return the target that they leave."""
        chosen, tau, sd = self.state
        rest = self._reduction.flats[self._node].rest[:, len(self._root) :]
        z = bounded.response(rest, self.target.A[chosen].T * tau, sd)
        return self.target._replace(z=z, products=self.target.A @ z)

    def _move(self, u: Array) -> None:
        (chosen, tau, sd), sds = self.state, self._reduction.sds
        log_priors = 0.0 if sds is None else log_half_cauchy(np.log(tau * sd / sds))
        w = u * self._root[chosen]
        self._node = self._reduction.next_node(self.rng, w, chosen, sd, log_priors, self.bounded)
        self.target = self._targets[self._node]
        if sds is not None:
            self.state = chosen, float(tau * sd / sds[self._node]), float(sds[self._node])

    def promise(self) -> Array:
        """For each column, roughly its chance of joining this subset or of replacing a member."""
        (chosen, tau, sd), target = self.state, self.target
        k = len(chosen)
        ridge = 1 / tau**2
        gram = target.A[chosen] @ target.A.T
        inverse = np.linalg.inv(gram[:, chosen] + np.diag(ridge + 1e-10 * target.squares[chosen]))
        u = inverse @ target.products[chosen]
        along = inverse @ gram
        pivots = np.maximum(target.squares - np.einsum("ij,ij->j", gram, along), 0) + ridge
        products = target.products - u @ gram

        def log_factor(pivots: Array, products: Array) -> Array:
            return np.asarray((products / sd) ** 2 / pivots - np.log(pivots / ridge)) / 2

        prior_odds = (k + 1) / (max(len(pivots) - k - 1, 0) + target.absent)
        total: Array = expit(log_factor(pivots, products) + math.log(prior_odds))
        for weight, shared, inverse_entry in zip(u, along, inverse.diagonal(), strict=True):
            total += softmax(
                log_factor(
                    pivots + shared**2 / inverse_entry, products + shared * weight / inverse_entry
                )
            )
        return np.minimum(total, 1)


def run_chains(
    reduction: Reduction, chains: list[Chain], draws: int, report: Callable[[float], None]
) -> Array:
    """Leave `draws` in each chain, and return its inclusion probabilities, (chains, columns)."""
    d, height = chains[0].target.A.shape
    stage = warm_up_for(draws) // _STAGES
    promise = np.zeros(d)
    with serial_blas():  # so that a seed gives the same draws on any cores
        for length in [stage] * _STAGES + [draws]:
            promise = promise / 2 + sum(ordered_map(Chain.promise, chains))
            chances = (1 - _AT_RANDOM) * promise / promise.sum() if promise.any() else promise
            chances += (1 - chances.sum()) / d
            size = max(len(chain.state[0]) for chain in chains) + 1
            moves = max(_LEAST_MOVES, 3 * size)
            proposal = chances, np.cumsum(chances), moves
            for chain in chains:
                chain.forget()
            flops = SWEEPS * moves * size * (height + size + 100)
            for rows in spans(length, int(_ROUND_FLOPS / flops)):
                count = rows.stop - rows.start
                reduction.advance_each(partial(Chain.run, proposal=proposal, count=count), chains)
                report(count / (stage * _STAGES + draws))
    return np.array([chain.visits for chain in chains]) / (draws * SWEEPS * moves)
