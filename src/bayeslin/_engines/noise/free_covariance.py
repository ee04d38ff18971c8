"""Any covariance σ²Σ among a subject's m visits. σ is the sd at the first.

Each visit is regressed on those before it (Pourahmadi 1999):

    noise_j = Σ φ_jl·noise_l + N(0, σ²·exp(2a_j)),    with a_0 = 0.

The scales are the other a, and then the φ. Any values give a valid Σ, and their posterior is nearly
Gaussian. Under the prior each log sd is flat and each correlation is uniform (Barnard, McCulloch
and Meng 2000), so no visit's unit matters. That is the density

    Π exp(−2(j + 1)·a_j) · Π (Σ⁻¹)_jj^(−(m + 1)/2).
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bayeslin._base.values import Array
from bayeslin._engines.noise.correlation import Correlation, Reached
from bayeslin._engines.noise.histories import Histories
from bayeslin._engines.query import SeriesRows, alike
from bayeslin._stats.gaps import ENDLESS

NO_SUBJECT = np.iinfo(np.int64).min  # the path of a row that shares its noise with no other


@dataclass(frozen=True, eq=False)
class Schedule:
    names: Sequence[str]
    units: Array  # roughly each visit's sd over the first's, in which the scales are measured
    n_subjects: int


@dataclass(frozen=True, eq=False)
class FreeCovariance(Correlation):
    schedule: Schedule

    has_evidence = False

    @cached_property
    def n_visits(self) -> int:
        return len(self.schedule.names)

    @cached_property
    def _below(self) -> tuple[Array, Array]:
        later, earlier = np.tril_indices(self.n_visits, -1)
        return later, earlier

    @property
    def start(self) -> Array:
        return np.zeros(self.n_visits - 1 + len(self._below[0]))

    @property
    def n_repeats(self) -> float:
        return self.schedule.n_subjects

    def _whitenings(self, points: Array) -> Array:
        """The lower triangular T of each point, with Σ⁻¹ = TᵀT."""
        m = self.n_visits
        rows = np.tile(np.eye(m), (len(points), 1, 1))
        rows[:, *self._below] = -points[:, m - 1 :]
        rows[:, 1:] *= np.exp(-points[:, : m - 1, None])
        return np.asarray(rows / self.schedule.units)

    def _roots(self, points: Array) -> Array:
        """T⁻¹."""
        whitenings = self._whitenings(points)
        for rows in whitenings:
            rows[:] = lapack.dtrtri(rows, lower=True)[0]
        return whitenings

    def covariances(self, points: Array) -> Array:
        roots = self._roots(points)
        return np.asarray(roots @ roots.transpose(0, 2, 1))

    def point_of(self, covariance: Array) -> Array:
        """Of any multiple of it. Raises `LinAlgError` unless it is positive definite."""
        root = np.linalg.cholesky(covariance / np.outer(self.schedule.units, self.schedule.units))
        sds = root.diagonal()
        regressions = -np.linalg.inv(root / sds)
        return np.append(np.log(sds[1:] / sds[0]), regressions[self._below])

    def log_prior(self, points: Array) -> Array:
        m = self.n_visits
        precisions = (self._whitenings(points) ** 2).sum(axis=1)
        logs = points[:, : m - 1] @ (-2 * np.arange(2, m + 1))
        return np.asarray(logs - (m + 1) / 2 * np.log(precisions).sum(axis=1))

    def gradient(self, points: Array, scores: Array, with_prior: bool) -> Array:
        """By the scales, of a function whose derivatives by Σ are `scores`."""
        m = self.n_visits
        rows = self._whitenings(points)
        roots = self._roots(points)
        by_rows = -2 * roots.transpose(0, 2, 1) @ scores @ self.covariances(points)
        by_logs: Array = np.zeros(m)
        if with_prior:
            by_rows -= (m + 1) * rows / (rows**2).sum(axis=1, keepdims=True)
            by_logs = -2.0 * np.arange(1, m + 1)
        by_logs = by_logs - (by_rows * rows).sum(axis=2)
        units = self.schedule.units
        scales = rows.diagonal(axis1=1, axis2=2) * units
        by_regressions = -by_rows * scales[:, :, None] / units
        return np.hstack([by_logs[:, 1:], by_regressions[:, *self._below]])

    def named_sds(self, points: Array) -> dict[str, Array]:
        sds = np.sqrt(self.watched(points)).T
        return {f"sd({name})": sd for name, sd in zip(self.schedule.names, sds, strict=True)}

    def named(self, points: Array) -> dict[str, Array]:
        names = self.schedule.names
        covariances = self.covariances(points)
        sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
        return {
            f"cor({names[i]}, {names[j]})": covariances[:, i, j] / (sds[:, i] * sds[:, j])
            for i, j in itertools.combinations(range(self.n_visits), 2)
        }

    def watched(self, points: Array) -> Array:
        return np.asarray((self._roots(points) ** 2).sum(axis=2))

    def turn(self, points: Array) -> float:
        change = self._whitenings(points[:1])[0] @ self._roots(points[1:])[0] - np.eye(
            self.n_visits
        )
        return float(np.linalg.norm(change) / np.sqrt(self.n_visits))

    def _surprises(self, seen: Array, visits: Array, points: Array) -> tuple[Array, Array, Array]:
        """Each history's noise less its regression on the visits seen, as multiples of all visits.

        They are (points, histories, visits). Then come their variances, and each row's history.
        """
        histories = Histories.of(seen, visits)
        rows = histories.whitening(self.covariances(points))
        sds = 1 / rows[:, np.arange(len(histories.visits)), histories.visits]
        rows *= sds[:, :, None]
        return rows, sds**2, histories.codes

    def fades(self, rows: SeriesRows, points: Array) -> tuple[Array, Array]:
        surprises, _, codes = self._surprises(*_places(rows), points)
        return 1 + surprises.transpose(1, 2, 0), codes

    def unforeseen(self, rows: SeriesRows | None, points: Array) -> Array:
        if rows is None:
            return np.asarray(self.watched(points).mean(axis=1)[None])
        _, variances, codes = self._surprises(*_places(rows), points)
        return np.asarray(variances.T[codes])

    def shared(self, rows: SeriesRows, points: Array) -> Iterator[Array]:
        surprises, _, codes = self._surprises(*_places(rows), points)
        are_linked = alike(rows.paths) & (rows.paths != NO_SUBJECT)
        for surprise, covariance in zip(surprises, self.covariances(points), strict=True):
            yield (surprise[codes] @ covariance @ surprise[codes].T) * are_linked

    def walk(
        self, rows: SeriesRows, points: Array, node: Array, errors: Array, reached: Reached
    ) -> None:
        """`reached` has each path's draws by visit. A row is drawn given those and the seen."""
        seen, visits = _places(rows)
        given = seen.copy()
        paths = []
        for row, (path, visit) in enumerate(zip(rows.paths.tolist(), visits.tolist(), strict=True)):
            drawn = {} if path == NO_SUBJECT else reached.setdefault(path, {})
            given[row] += sum(1 << earlier for earlier in drawn if earlier != visit)
            paths.append((drawn, list(drawn)))
            drawn.setdefault(visit)
        surprises, variances, codes = self._surprises(given, visits, points)
        for error, visit, code, (drawn, earlier) in zip(errors, visits, codes, paths, strict=True):
            if visit in earlier:
                error[:] = drawn[visit]
                continue
            error *= np.sqrt(variances[node, code])
            for other in earlier:
                error -= surprises[node, code, other] * drawn[other]
            drawn[visit] = error.copy()


def _places(rows: SeriesRows) -> tuple[Array, Array]:
    """The sets of visits that were seen, and the rows' visits."""
    return np.where(rows.gaps < ENDLESS, rows.gaps, 0).astype(np.int64), rows.times.astype(np.int64)
