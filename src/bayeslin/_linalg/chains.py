"""Nodes for a posterior over many scales, by Hamiltonian Monte Carlo with a fixed seed.

In coordinates z that make the curvature the identity, the posterior is nearly standard normal. That
part of the motion is an exact rotation, and only the rest takes steps (Shahbaba and others 2014).
A quarter turn then gives an almost independent draw. Chains run in pairs with opposite momenta, so
that the errors of their means mostly cancel.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from bayeslin._base.values import Array
from bayeslin._linalg.cubature import Cubature, Frame
from bayeslin._linalg.peak import Peak

# (J, d) points → their log densities, the gradients of those, and (J, c) other values to keep.
Target: TypeAlias = Callable[[Array], tuple[Array, Array, Array]]

_PAIRS = 12
_STEPS = 1, 2, 3, 4, 6, 8, 12  # in a quarter turn, from which the fewest that will do are chosen
_LEAST_ACCEPTED = 0.7
_WARM_UP = 3  # turns that must be accepted that often
_FEWEST_DRAWS, _MOST_DRAWS = 400, 1000
_ENOUGH = 120  # effective draws of the scale that mixes worst
_MOST_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Chains(Cubature):
    """Draws of equal weight. Those of a pair stand side by side."""

    peak: Peak

    @cached_property
    def weights(self) -> Array:
        return np.full(len(self.z), 1 / len(self.z))

    @property
    def log_integral(self) -> float:
        """Laplace's approximation."""
        return self.peak.value + float(np.linalg.slogdet(2 * np.pi * self.peak.covariance)[1]) / 2

    @property
    def effective_size(self) -> float:
        """Of the scale that mixes worst, were each chain autoregressive."""
        jumps = self.z[2 * _PAIRS :] - self.z[: -2 * _PAIRS]
        carried = 1 - np.min(np.mean(jumps**2, axis=0) / (2 * self.z.var(axis=0) + 1e-300))
        return float(len(self.z) * min((1 - carried) / (1 + carried), 1)) + 1

    def fine(self, value: Array) -> tuple[Array, Array, Array]:
        return self.points, self.weights, value

    def thinned(self, most: int, wanted: Callable[[Cubature], Array]) -> tuple[Array, Array]:
        """Pairs that are evenly spaced in the order of the first thing `wanted`, to keep its mean.

        Matching more moments in so many dimensions would spoil the rest.
        """
        order = np.argsort(wanted(self)[:, 0].reshape(-1, 2).mean(axis=1))
        n_kept = min(most // 2, len(order))
        pairs = order[((np.arange(n_kept) + 0.5) * len(order) / n_kept).astype(int)]
        kept = (2 * pairs[:, None] + [0, 1]).ravel()
        return kept, np.full(len(kept), 1 / len(kept))


def chains(target: Target, peak: Peak, affordable: int) -> Chains:
    """`affordable` is about how many evaluations take a moment."""
    d = len(peak.point)
    frame = Frame(peak.point, np.linalg.cholesky(peak.covariance), np.zeros(d, bool))
    walkers = _Walkers(target, frame)
    for n_steps in _STEPS:
        if all(walkers.turn(n_steps) >= _LEAST_ACCEPTED for _ in range(_WARM_UP)):
            break
    walkers.recentre()
    n_draws = int(np.clip(affordable / n_steps, _FEWEST_DRAWS, _MOST_DRAWS))
    states = []
    for _ in range(_MOST_ROUNDS):
        for _ in range(math.ceil(n_draws / (2 * _PAIRS))):
            walkers.turn(n_steps)
            states.append((walkers.z, walkers.logs, walkers.values))
        z, logs, values = map(np.concatenate, zip(*states, strict=True))
        found = Chains(frame, z, logs, values, -logs, None, peak)
        if found.effective_size >= _ENOUGH:
            break
    return found


class _Walkers:
    """All the chains, which move together from the peak."""

    def __init__(self, target: Target, frame: Frame) -> None:
        self._target, self._frame = target, frame
        self._rng = np.random.default_rng(0)
        self._centre = np.zeros(len(frame.centre))  # of the rotation
        self.z = np.zeros((2 * _PAIRS, len(frame.centre)))
        at_peak = self._at(self.z[:1])
        self.logs, self._gradients, self.values = (v.repeat(len(self.z), axis=0) for v in at_peak)

    def _at(self, z: Array) -> tuple[Array, Array, Array]:
        logs, gradients, values = self._target(self._frame.centre + z @ self._frame.root.T)
        is_lost = ~np.isfinite(gradients).all(axis=1)
        gradients[is_lost] = 0
        return np.where(is_lost, -np.inf, logs), gradients @ self._frame.root, values

    def recentre(self) -> None:
        """On the mean. The gradient has mean 0, and adding it takes most of the noise away."""
        self._centre = np.mean(self.z + self._gradients, axis=0)

    @np.errstate(all="ignore")  # a path that leaves the mass is rejected
    def turn(self, n_steps: int) -> float:
        """Returns the mean probability of acceptance."""
        normals = self._rng.standard_normal((_PAIRS, len(self._centre)))
        momenta = np.stack([normals, -normals], axis=1).reshape(self.z.shape)
        energies = (momenta**2).sum(axis=1) / 2 - self.logs
        angle = np.pi / 2 / n_steps
        cos = math.cos(angle)
        sin = math.sin(angle)
        away = self.z - self._centre
        gradients = self._gradients
        for _ in range(n_steps):
            momenta += angle / 2 * (gradients + away)
            away, momenta = cos * away + sin * momenta, cos * momenta - sin * away
            logs, gradients, values = self._at(self._centre + away)
            momenta += angle / 2 * (gradients + away)
        gains = energies - ((momenta**2).sum(axis=1) / 2 - logs)
        chances = np.nan_to_num(np.exp(np.minimum(gains, 0)))
        moves = self._rng.random(_PAIRS).repeat(2) < chances
        self.z = np.where(moves[:, None], self._centre + away, self.z)
        self.logs = np.where(moves, logs, self.logs)
        self._gradients = np.where(moves[:, None], gradients, self._gradients)
        self.values = np.where(moves[:, None], values, self.values)
        return float(chances.mean())
