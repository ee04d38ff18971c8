"""The posterior of the scales of a grouped model, with everything else integrated out.

The scales are the covariances', then log τ of a prior that shrinks, and then log σ if a prior in
natural units keeps σ from being integrated out too. With ν = rows − flat coefficients:

    log p(y | scales, σ) = −ν/2 · log(2πσ²) − ½ log |V| − ½ log |XᵀV⁻¹X| − squares/(2σ²).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslin._base.threads import spans
from bayeslin._base.values import Array, tails
from bayeslin._engines.grouped.covariance import Covariances
from bayeslin._engines.grouped.system import Given, GroupedSystem
from bayeslin._linalg.cubature import Cubature
from bayeslin._linalg.student import log_half_cauchy, mean_scale, t_cdf
from bayeslin._priors.noise_sd import NoiseSd, log_noise_prior

_BATCH_VALUES = 1 << 21

_WATCHED = 12


def no_mass_if_undefined(logs: Array) -> Array:
    return np.asarray(np.nan_to_num(logs, nan=-np.inf, posinf=-np.inf, neginf=-np.inf))


class GroupedDensity:
    def __init__(self, system: GroupedSystem, noise: NoiseSd, *, is_free: bool = False) -> None:
        self.system, self.noise = system, noise
        self.covariances = Covariances(system.layout, system.priors.groups, system.moments, is_free)
        is_natural = system.priors.gaussian is not None or self.covariances.has_stated_prior
        self.varies_noise = not isinstance(noise, float) and (noise is not None or is_natural)
        self.df = system.dof if noise is None and not is_natural else math.inf

    def start(self) -> Array:
        start = np.append(self.covariances.start, [0.0] * (self.system.shrunk is not None))
        if not self.varies_noise:
            return start
        # With σ near 0 the stated priors count for nothing, which leaves the rows' own residuals.
        moments = self.system.moments
        usual = math.log(moments.scales(centred=True)[-1] or getattr(self.noise, "scale", 1.0))
        squares = self.given(np.append(start, usual - 10)[None]).squares[0]
        return np.append(start, max(math.log(squares / moments.n + 1e-300) / 2, usual - 7))

    def _stated_sd(self, points: Array) -> Array:
        if self.varies_noise:
            return np.asarray(np.exp(points[:, -1]))
        return np.full(len(points), self.noise if isinstance(self.noise, float) else 1.0)

    @np.errstate(all="ignore")
    def given(self, points: Array) -> Given:
        size = self.covariances.size
        shrinkage = np.exp(points[:, size]) if self.system.shrunk else np.ones(len(points))
        return self.system.given(self.covariances.roots(points), self._stated_sd(points), shrinkage)

    def noise_sd(self, points: Array, given: Given) -> Array:
        """σ, or the scale of its posterior where `df` is finite."""
        return self._stated_sd(points) if self.df == math.inf else np.sqrt(given.squares / self.df)

    def log_likelihood(self, points: Array, given: Given) -> Array:
        nu, rest = self.system.dof, -given.half_log_V - given.half_log_X
        if self.df < math.inf:
            return np.asarray(
                rest + math.lgamma(nu / 2) - math.log(2) - nu / 2 * np.log(np.pi * given.squares)
            )
        variance = self._stated_sd(points) ** 2
        return np.asarray(rest - (nu * np.log(2 * np.pi * variance) + given.squares / variance) / 2)

    def _log_prior(self, points: Array) -> Array:
        total = self.covariances.log_prior(points, self._stated_sd(points))
        if self.system.shrunk:
            total += log_half_cauchy(points[:, self.covariances.size])
        return total + log_noise_prior(self.noise, points[:, -1]) if self.varies_noise else total

    def batches(self, points: Array) -> Iterator[tuple[Array, Given]]:
        width = self.system.priors.k + 2
        for span in spans(len(points), _BATCH_VALUES // (width * width)):
            yield points[span], self.given(points[span])

    @np.errstate(all="ignore")
    def evaluate(self, points: Array) -> tuple[Array, Array]:
        """The log density; and σ, then the means and the scales of the first of θ."""
        logs, values, first = [], [], self.system.estimated[:_WATCHED]
        for some, given in self.batches(points):
            logs.append(self.log_likelihood(some, given) + self._log_prior(some))
            sd = self.noise_sd(some, given)[:, None]
            values.append(
                np.hstack(
                    [sd, given.theta[:, first], sd * np.linalg.norm(given.root[:, first], axis=2)]
                )
            )
        return no_mass_if_undefined(np.concatenate(logs)), np.vstack(values)

    @np.errstate(all="ignore")
    def features(self, rule: Cubature) -> Array:
        """What any fewer nodes should keep the mean of: σ, and each grouping's variance; and for
        the first of θ, two moments and the mass in each tail."""
        values = np.where(rule.weights[:, None] > 0, rule.values, 1)
        sd, (means, scales) = values[:, :1], np.hsplit(values[:, 1:], 2)
        gaps = means - rule.weights @ means
        squares = gaps**2 + scales**2 / (1 - 2 / max(self.df, 3))
        reach = 2 * np.sqrt(rule.weights @ squares)
        masses = (t_cdf(self.df, (side * gaps - reach) / scales) for side in (-1, 1))
        spread = sd**2 * (self.covariances.roots(rule.points) ** 2).sum(axis=(2, 3))
        return np.hstack([sd, spread, np.dstack([gaps, squares, *masses]).reshape(len(sd), -1)])


@dataclass(frozen=True, eq=False)
class GroupScales:
    """The posterior of the sds and correlations."""

    density: GroupedDensity
    rule: Cubature

    @cached_property
    def _fine(self) -> tuple[Array, Array, Array, Array]:
        """Many points, their weights, a quasi-random σ for each, and their nearest nodes."""
        with np.errstate(all="ignore"):
            points, weights, log_sd, nearest = self.rule.fine(np.log(self.rule.values[:, 0]))
        sd, df = np.exp(log_sd), self.density.df
        if df < math.inf:
            table = np.sqrt(df / special.chdtri(df, (np.arange(1597) + 0.5) / 1597))
            sd *= table[np.arange(len(sd)) * 987 % 1597]  # Fibonacci numbers spread them evenly
        return points, weights, sd, nearest

    def table(self, level: float) -> dict[str, Array]:
        """Name → mean, sd, median, lower and upper."""
        is_live, df, result = self.rule.weights > 0, self.density.df, {}
        weights, noise_sd = self.rule.weights[is_live], self.rule.values[is_live, 0]
        points, fine_weights, fine_sd, _ = self._fine
        fine, probabilities = self.density.covariances.named(points), [0.5, *tails(level)]
        for name, (values, is_sd) in self.density.covariances.named(
            self.rule.points[is_live]
        ).items():
            mean, square = float(weights @ values), float(weights @ values**2)
            if is_sd:
                mean = float(weights @ (values * noise_sd)) * mean_scale(df) if df > 1 else math.inf
                square = (
                    float(weights @ (values * noise_sd) ** 2) / (1 - 2 / df) if df > 2 else math.inf
                )
            close = fine[name][0] * (fine_sd if is_sd else 1)
            order = np.argsort(close)
            cdf = np.cumsum(fine_weights[order]) - fine_weights[order] / 2
            sd = math.sqrt(max(square - mean**2, 0)) if square < math.inf else math.inf
            result[name] = np.array([mean, sd, *np.interp(probabilities, cdf, close[order])])
        return result

    def draws(self, size: int, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
        """Joint draws of θ, and of σ and the sds and correlations by name."""
        points, weights, noise_sd, nearest = self._fine
        chosen = rng.choice(len(weights), size, p=weights)
        nodes, node = np.unique(nearest[chosen], return_inverse=True)
        sd, theta, done = noise_sd[chosen], np.empty((size, self.density.system.priors.k)), 0
        for some, given in self.density.batches(self.rule.points[nodes]):
            for j in range(len(some)):
                own = np.flatnonzero(node == done + j)
                errors = rng.standard_normal((len(own), given.root.shape[2])) * sd[own, None]
                theta[own] = given.theta[j] + errors @ given.root[j].T
            done += len(some)
        self.density.system.effects.forget()
        named = self.density.covariances.named(points[chosen]).items()
        return theta, {"noise_sd": sd} | {
            name: v * sd if is_sd else v for name, (v, is_sd) in named
        }
