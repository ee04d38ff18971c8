"""The posterior of the scales themselves: their table, and their draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayeslin._base.values import Array, tails
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._linalg.cubature import Cubature
from bayeslin._linalg.student import mean_scale


@dataclass(frozen=True, eq=False)
class MarginalScales:
    density: ScaleDensity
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
        self.density.forget()
        named = self.density.covariances.named(points[chosen]).items()
        return theta, {"noise_sd": sd} | {
            name: v * sd if is_sd else v for name, (v, is_sd) in named
        }
