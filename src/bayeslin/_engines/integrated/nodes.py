"""A model at a few nodes of its scales: its groups and its noise, given the coefficients.

Both kinds of posterior hold one. They differ only in what they know of θ at each node.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.integrated.marginal import Estimates, MarginalScales
from bayeslin._engines.integrated.scales import Scales
from bayeslin._engines.joint import Confounded
from bayeslin._engines.noise.model import NoiseModel
from bayeslin._engines.noise.spread import LevelNoise
from bayeslin._engines.query import GroupRows, Query
from bayeslin._engines.sources.base import Source, Whitened
from bayeslin._stats.moments import column_squares

if TYPE_CHECKING:  # only grouped models need Numba
    from bayeslin._engines.levels.effects import Conditional
    from bayeslin._engines.levels.rows import GroupedRows


@dataclass(frozen=True, eq=False)
class Nodes:
    source: Source
    scales: Scales
    points: Array
    weights: Array
    thetas: Array  # the mean of θ at each
    marginal: MarginalScales | Estimates
    usual: Array  # the η at which the rows' ends and weights were taken

    def __len__(self) -> int:
        return len(self.points)

    def only(self, nodes: list[int] | Array, weights: Array) -> Nodes:
        return replace(self, points=self.points[nodes], weights=weights, thetas=self.thetas[nodes])

    @property
    def noise(self) -> NoiseModel:
        return self.scales.noise

    @property
    def grouped(self) -> GroupedRows:
        assert self.source.plain.grouped is not None
        return self.source.plain.grouped

    @property
    def groups(self) -> Nodes | None:
        return self if self.source.plain.grouped else None

    @cached_property
    def roots(self) -> Array:
        """Each node's Λ."""
        return self.scales.roots(self.points)

    def whitened(self, node: int) -> Whitened:
        return self.source.at(self.points[node, self.scales.of_noise])

    @cached_property
    def conditionals(self) -> list[Conditional]:
        """At each node, the effects given θ."""
        return [self.whitened(j).rows.conditional(self.roots[j]) for j in range(len(self))]

    @cached_property
    def level_noises(self) -> list[LevelNoise | None]:
        if not self.noise.is_pooled:
            return [None] * len(self)
        return [self.whitened(j).level_noise for j in range(len(self))]

    @cached_property
    def averages(self) -> tuple[Array, Array]:
        """At each node, the fitted rows' mean effect: its regression on [X y], and its variance.

        It stands for an absorbed level that is not named. The columns are centred, so in plain
        rows it is just the error of their mean.
        """
        weight = self.source.plain.moments.weight
        if not self.noise.size:
            return np.zeros((len(self), self.thetas.shape[1] + 1)), np.full(len(self), 1 / weight)
        totals = self.grouped.effects.products.with_columns[:, 0] * self.grouped.basis.columns[0, 0]
        shares = self.grouped.layout.sparse_loads(
            np.arange(len(totals))[None], totals[None] / weight
        )
        regressions = np.vstack([shares @ given.regression for given in self.conditionals])
        return regressions, np.ravel([given.covariance(shares) for given in self.conditionals])

    def is_averaged(self, rows: GroupRows) -> Array:
        return np.asarray((rows.levels[:, self.grouped.effects.is_absorbed] < 0).any(axis=1))

    @cached_property
    def unseen_sds(self) -> Array:
        """(nodes, bends beyond the knots), over σ. No row bears on their prior sds."""
        shrinkage = np.exp(self.points[:, self.scales.of_priors])
        priors = self.scales.system.with_taus(shrinkage)
        return np.hstack([prior.unseen_precisions(taus) ** -0.5 for prior, taus in priors])

    @cached_property
    def _fitted(self) -> Array:
        """What multiplies a regression on [X y] to give its mean at each node."""
        return np.column_stack([-self.thetas, np.ones(len(self))])

    @cached_property
    def _mean_effects(self) -> Array:
        parts = zip(self.conditionals, self._fitted * self.weights[:, None], strict=True)
        return np.asarray(sum(given.regression @ fitted for given, fitted in parts))

    def mean_effects(self, rows: GroupRows) -> Array:
        """What the groups add to each row, on average."""
        total = np.zeros(len(rows.levels))
        if (rows.levels >= 0).any():
            effects, values, _ = self.grouped.layout.loads(rows)
            total += (self._mean_effects[effects] * values).sum(axis=1)
        if (is_averaged := self.is_averaged(rows)).any():
            total[is_averaged] += self.weights @ (self.averages[0] * self._fitted).sum(axis=1)
        return total

    @cached_property
    def _null_direction(self) -> tuple[Array, Array] | None:
        """A random θ and effects that leave every fitted value as it is."""
        grouped, null_space = self.grouped, self.scales.system.coordinates.null_space
        if null_space is None and grouped.effects.is_live.all():
            return None
        rng = np.random.default_rng(0)
        X = grouped.columns[:, :-1]
        theta = np.zeros(X.shape[1])
        if null_space is not None:  # each is scaled to move the rows by about 1
            sizes = np.sqrt(column_squares(X) / self.source.plain.moments.weight) @ abs(null_space)
            theta = null_space @ (rng.uniform(1, 2, len(sizes)) / np.where(sizes > 0, sizes, 1))
        held = rng.uniform(1, 2, (grouped.layout.n_effects, 1))
        found = grouped.effects.conditional(grouped.effects.nothing, -X @ theta[:, None], held)
        return theta, found.regression[:, 0]

    def undetermined(self, query: Query) -> Array:
        """Whether each row depends on something that the data do not fix."""
        system = self.scales.system
        if not system.priors.absorbs or query.groups is None or self._null_direction is None:
            return system.coordinates.undetermined(query.x)
        theta, u = self._null_direction
        effects, values, _ = self.grouped.layout.loads(query.groups)
        return np.asarray(np.abs(query.x @ theta + (u[effects] * values).sum(axis=1)) > 1e-6)

    @cached_property
    def confounded(self) -> Confounded:
        from bayeslin._engines.levels.identification import confounded_scales

        n = self.source.plain.moments.n
        is_known = isinstance(self.noise.sd, float)
        return confounded_scales(self.scales.covariances, self.grouped.effects, n, is_known)

    @property
    def nestings(self) -> list[tuple[int, int]]:
        """The pairs of groupings of which the first is nested in the second."""
        layout = self.grouped.layout
        pairs = itertools.permutations(range(len(layout.sizes)), 2)
        return [pair for pair in pairs if layout.groups.is_nested(*pair)]

    @property
    def overpaid(self) -> float:
        """The freedom of the pooled effects, each times the share of its rows that has faded."""
        if self.noise.correlation:  # its source discounts each series' intercept with its rows
            return 0.0
        return float(self.weights @ self.grouped.layout.overpaid(self.roots))

    @property
    def checksum(self) -> float:
        """Σ weight · (y − centre) · mean effect over the fitted rows."""
        with_y = self.grouped.effects.products.with_columns @ self.grouped.columns[:, -1]
        return float(self._mean_effects @ with_y)

    @property
    def has_rival(self) -> bool:
        """Whether an estimate's scales have a second peak, nearly as high as the one it took."""
        return isinstance(self.marginal, Estimates) and self.marginal.has_rival

    @property
    def effective_nodes(self) -> float:
        """Infinite unless the scales were integrated by importance sampling."""
        return self.marginal.effective_size

    def scale_table(self, level: float) -> dict[str, Array]:
        """For each sd and correlation: mean, sd, median, lower and upper; or the estimate."""
        table = self._table(self.scales.named_groups(self.points), level)
        if isinstance(self.marginal, Estimates):
            # Where the likelihood has a ridge, the search stopped at an arbitrary point of it.
            table |= {name: np.full(1, np.nan) for name in self.confounded.scales}
        return table

    def noise_table(self, level: float) -> dict[str, Array]:
        """The same for each of the noise's parameters."""
        return self._table(self.scales.named_noise(self.points), level)

    def _table(self, names: Any, level: float) -> dict[str, Array]:
        return {name: self.marginal.row(name, level) for name in names}
