"""The posterior under autocorrelated noise. A forecast starts from the residual before it.

With u the series' intercept and c = √(weight before / weight):

    y = xθ + u + cρᵏ(y_before − x_before·θ − u) + what k steps add.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.integrated.posterior import NodeDraws, NodePosterior
from bayeslin._engines.joint import Confounded
from bayeslin._engines.query import Draws, GroupRows, HeldOut, Query, SeriesRows, alike
from bayeslin._engines.series.density import RHO, SeriesDensity
from bayeslin._linalg.mixture import Mixture
from bayeslin._stats.groups import LevelMoments
from bayeslin._stats.lags import ENDLESS
from bayeslin._stats.moments import column_squares

_UNBOUNDED = 0.1  # of a variance, if the last millionth of ρ's mass holds it


@dataclass(eq=False)
class SeriesPosterior(NodePosterior):
    density: SeriesDensity
    points: Array
    has_edge: bool  # the last node stands for those nearest ρ = 1
    levels: LevelMoments | None  # the series', if each has an intercept
    _per_node = "sds", "points"

    @property
    def groups(self) -> SeriesPosterior | None:
        return self if self.levels else None

    @property
    def joint(self) -> SeriesPosterior:
        return self

    @property
    def confounded(self) -> Confounded:
        return Confounded()

    @property
    def nestings(self) -> list[tuple[int, int]]:
        return []

    @property
    def overpaid(self) -> float:
        return 0.0  # the density discounts each series' intercept with its rows

    @property
    def checksum(self) -> float:
        assert self.levels is not None
        (root, y), n = self.levels.triangles[:, 0, [0, -1]].T, len(self.levels.triangles)
        totals = root * (y + root * (self.levels.origin[-1] - self.coordinates.centre[-1]))
        rows = GroupRows(np.arange(n)[:, None], np.ones((n, 1, 1)), np.broadcast_to("", (n, 1)))
        return float(totals @ self.mean(Query(np.zeros((n, len(self.theta))), groups=rows)))

    def scale_table(self, level: float) -> dict[str, Array]:
        return {name: row for name, row in super().scale_table(level).items() if name != RHO}

    def rho(self, level: float) -> Array:
        """Its mean, sd and interval."""
        return np.delete(super().scale_table(level)[RHO], 2)

    @property
    def has_no_level(self) -> bool:
        """Whether a coefficient's variance is unbounded as ρ nears 1."""
        return self.df > 2 and bool(np.isinf(self.variance(Query(self.system.estimated))).any())

    @cached_property
    def _intercepts(self) -> list[tuple[Array, Array]]:
        """For each node: rows [x y] with E[u | θ] = y − xθ, and u's variance over σ².

        After the fitted series comes one more: a fresh one, or the average of absorbed ones.
        """
        assert self.levels is not None
        found = []
        for t, between in zip(
            self.points[:, 0], self.density.covariances.between(self.points), strict=True
        ):
            at = self.density.at(t)
            if self.system.priors.absorbs:
                shares, rows, variances = (
                    self.levels.weights / self.system.moments.weight,
                    at.means,
                    1 / at.weights,
                )
                other = shares @ rows, shares**2 @ variances
            else:
                variances = between / (1 + between * at.weights)
                rows = at.means * (variances * at.weights)[:, None]
                other = np.zeros(rows.shape[1]), between
            found.append((np.vstack([rows, other[0]]), np.append(variances, other[1])))
        return found

    def _multiples(self, rows: GroupRows) -> Array:
        """Of each row's intercept. Absorbed ones hold the level, so their average always counts."""
        return np.where(self.system.priors.absorbs & (rows.levels[:, 0] < 0), 1, rows.Z[:, 0, 0])

    def _decay(self, gaps: Array) -> tuple[Array, Array]:
        """(m, nodes): 1 − ρᵏ, and the variance that is added."""
        distinct, codes = np.unique(gaps, return_inverse=True)
        clock = self.density.clock
        fade, added = clock.decay(
            np.where(distinct == ENDLESS, ENDLESS, clock.steps(distinct)), self.points[:, 0]
        )
        return fade[codes], added[codes]

    def _linear(self, query: Query) -> Iterator[tuple[Array, Array, Array]]:
        """At each node, the rows as x·θ + offset, plus σ × this × an error of their series."""
        before, rows = query.series, query.groups
        fade = self._decay(before.gaps)[0] if before else np.ones((1, self.size))
        for j in range(self.size):
            x, (offset, sd), left = query.x, np.zeros((2, 1)), np.ones(1)
            if before:  # in this order, as 1 − ρᵏ may be tiny
                ratio, faded = before.ratio[:, None], (before.ratio * fade[:, j])[:, None]
                x = (x - ratio * before.x) + faded * before.x
                offset, left = (ratio - faded)[:, 0] * before.y, (1 - ratio + faded)[:, 0]
            if rows:
                (means, variances), level = self._intercepts[j], rows.levels[:, 0]
                multiple = left * self._multiples(rows)
                own = means[level] * multiple[:, None]
                x, offset = x - own[:, :-1], offset + own[:, -1]
                sd = multiple * np.sqrt(variances[level])
            yield x, offset, sd

    def mean(self, query: Query) -> Array:
        if not query.series and not query.groups:
            return super().mean(query)
        nodes = zip(self._linear(query), self.given.theta, self.weights, strict=True)
        return np.asarray(sum(w * (x @ theta + offset) for (x, offset, _), theta, w in nodes))

    def _by_node(self, query: Query) -> tuple[Array, Array]:
        if not query.series and not query.groups:
            return super()._by_node(query)
        means, variances = np.empty((2, len(query.x), self.size))
        for j, (x, offset, sd) in enumerate(self._linear(query)):
            means[:, j] = x @ self.given.theta[j] + offset
            variances[:, j] = column_squares((x @ self.given.root[j]).T) + sd**2
        return means, variances

    def _intercept_names(self, rows: GroupRows) -> Array:
        """Rows with one name share an intercept."""
        level, is_pooled = rows.levels[:, 0], not self.system.priors.absorbs
        names = np.where((level < 0) & is_pooled, "new " + rows.labels[:, 0], level.astype(str))
        return names.astype(str)

    def _shared_by_node(self, query: Query) -> Iterator[Array]:
        is_same = alike(self._intercept_names(query.groups)) if query.groups else 0
        linear, noises = self._linear(query), self._shared_noise(query)
        for root, (x, _, sd), noise in zip(self.given.root, linear, noises, strict=True):
            along = x @ root
            yield along @ along.T + np.outer(sd, sd) * is_same + noise

    def _shared_noise(self, query: Query) -> Iterator[Array | float]:
        """Two rows of a path share the earlier one's noise, less what fades between them."""
        if (rows := query.series) is None or query.noise is None:
            yield from [0.0] * self.size
            return
        a, b = np.nonzero(alike(rows.paths) & (rows.times[:, None] <= rows.times))
        gaps, codes = np.unique(rows.times[b] - rows.times[a], return_inverse=True)
        sizes = np.sqrt(query.noise[a] * query.noise[b])
        for fade, added in zip(self._decay(gaps)[0].T, self._decay(rows.gaps)[1].T, strict=True):
            shared = np.zeros((len(added), len(added)))
            shared[a, b] = shared[b, a] = sizes * added[a] * (1 - fade)[codes]
            yield shared

    def _noise(self, query: Query) -> Array:
        gaps = query.series.gaps if query.series else np.array([ENDLESS])
        return super()._noise(query) * self._decay(gaps)[1]

    def _variance(self, law: Mixture) -> Array:
        variance = super()._variance(law)
        if not self.has_edge:
            return variance
        at_edge = (law.square[:, -1] + law.shift[:, -1] ** 2) * self.weights[-1]
        return np.where(at_edge > _UNBOUNDED * variance, np.inf, variance)

    def _with_effects(self, draws: NodeDraws) -> Draws:
        return _SeriesDraws(**vars(draws), joint=self)

    def _leave_out(self, held: HeldOut, with_cdf: bool) -> tuple[list[Array], int]:
        """What is left out is the row's step from the one before. A first row has none."""
        assert held.query.series is not None
        has_past = held.query.series.gaps < ENDLESS
        found, n_unsure = super()._leave_out(held[has_past], with_cdf)
        scores = np.full((len(found), len(has_past)), np.nan)
        scores[:, has_past] = found
        return list(scores), n_unsure


@dataclass(frozen=True, eq=False)
class _SeriesDraws(NodeDraws):
    joint: SeriesPosterior
    reached: dict[int, tuple[float, Array]] = field(default_factory=dict)  # each path's end
    is_serial: ClassVar[bool] = True

    def expected(self, query: Query) -> Array:
        result, before = super().expected(query), query.series
        u = self._drawn_intercepts(query.groups) if query.groups else 0
        if before:
            carried = before.ratio[:, None] * (1 - self.joint._decay(before.gaps)[0][:, self.node])
            result += carried * (before.y[:, None] - before.x @ self.theta.T - u)
        return np.asarray(result + u)

    def _drawn_intercepts(self, rows: GroupRows) -> Array:
        level = rows.levels[:, 0]
        names, codes = np.unique(self.joint._intercept_names(rows), return_inverse=True)
        normals = [self._generator(name).standard_normal(len(self.node)) for name in names]
        u = np.reshape(normals, (-1, len(self.node)))[codes] * self.noise_sd
        for j in np.unique(self.node):
            (means, variances), own = self.joint._intercepts[j], self.node == j
            u[:, own] *= np.sqrt(variances[level, None])
            u[:, own] += means[level, -1:] - means[level, :-1] @ self.theta[own].T
        return np.asarray(u * self.joint._multiples(rows)[:, None])

    def noise(self, query: Query, rng: np.random.Generator) -> Array:
        """Each path goes on from where the batch before left it."""
        assert query.noise is not None
        errors, rows = rng.standard_normal((len(query.x), len(self.node))), query.series
        if rows is None:
            errors *= np.sqrt(self.joint._decay(np.array([ENDLESS]))[1][:, self.node])
        else:
            self._walk(rows, errors)
        return np.asarray(errors.T * self.noise_sd[:, None] * np.sqrt(query.noise))

    def _walk(self, rows: SeriesRows, errors: Array) -> None:
        """Standard normals → noise in units of σ, in place."""
        order = np.lexsort([rows.times, rows.paths])
        paths, times = rows.paths[order].tolist(), rows.times[order]
        gaps, is_first = np.diff(times, prepend=0), np.diff(rows.paths[order], prepend=np.nan) != 0
        for i in np.flatnonzero(is_first).tolist():
            end = self.reached.get(paths[i])
            gaps[i] = times[i] - end[0] if end else rows.gaps[order[i]]
        if (gaps < 0).any():
            raise BayeslinError("To draw so many rows, put them in time order within each series.")
        fade, added = self.joint._decay(gaps)
        for i, (row, path) in enumerate(zip(order, paths, strict=True)):
            errors[row] *= np.sqrt(added[i, self.node])
            if end := self.reached.get(path):
                errors[row] += (1 - fade[i, self.node]) * end[1]
            self.reached[path] = times[i], errors[row].copy()
