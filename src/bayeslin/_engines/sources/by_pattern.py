"""The source for repeated visits. It also gives the derivative by their covariance.

Where nothing but the covariance weighs the rows, the subjects that were seen at the same visits
are replaced by the few that have the same cross-products. A pass then costs next to nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import qr

from bayeslin._base.values import Array
from bayeslin._engines.noise.free_covariance import FreeCovariance
from bayeslin._engines.noise.histories import VisitFilter, lagged_products, order_of
from bayeslin._engines.noise.spread import LevelNoise
from bayeslin._engines.query import Past, end_to_end
from bayeslin._engines.sources.reference import Fit
from bayeslin._engines.sources.rows import EFFECTS, RowSource, White
from bayeslin._engines.sources.shelf import Piece
from bayeslin._stats.moments import compressed

if TYPE_CHECKING:
    from bayeslin._engines.levels.effects import Conditional

_NOTHING_LEFT = 1e-9  # of a column's length, once the columns before it are taken out


class ByPattern(RowSource):
    """Its rows come all at once, in order of subject and then of visit."""

    has_score = True

    @property
    def covariance(self) -> FreeCovariance:
        assert isinstance(self.noise.correlation, FreeCovariance)
        return self.noise.correlation

    def _order(self, rows: Any) -> Piece:
        return order_of(rows.series, rows.times)

    def _filter(self, eta: Array) -> VisitFilter:
        return VisitFilter(self.covariance.covariances(eta[None, self.noise.of_correlation])[0])

    def _pieces(self, rows: Any, size: int) -> Iterator[Piece]:
        seen = np.bincount(rows.series, 1 << rows.times)[rows.series]
        self._incomplete = rows[seen < (1 << self.covariance.n_visits) - 1]
        is_weighed = self.noise.spread or self.noise.likelihood
        if self._grouped or is_weighed or rows.folds is not None:
            starts = np.unique(np.searchsorted(rows.series, rows.series[::size]))
            ends = np.append(starts[1:], len(rows.y))
            yield from (
                self._piece(rows[start:end]) for start, end in zip(starts, ends, strict=True)
            )
            return
        order = np.argsort(seen, kind="stable")
        patterns = np.split(order, np.flatnonzero(np.diff(seen[order])) + 1)
        condensed = zip(*(self._condensed(rows[some]) for some in patterns), strict=True)
        columns, visits, counts, is_first = map(end_to_end, condensed)
        effects = np.zeros((len(visits), 0), np.int64)
        piece = {"columns": columns, "counts": counts, "effects": effects}
        yield piece | order_of(np.cumsum(is_first), visits)

    def _condensed(self, rows: Any) -> tuple[Array, Array, Array, Array]:
        """Of one pattern: fewer subjects' rows, with their visits, counts, and which are first."""
        piece = self._piece(rows)
        columns = piece["columns"] * piece.get("root_weights", np.ones(1))[:, None]
        visits = np.unique(rows.times)
        n_subjects = len(columns) // len(visits)
        few = _independent_rows(columns.reshape(n_subjects, -1))
        count = n_subjects / len(few)
        columns = few.reshape(-1, columns.shape[1]) / np.sqrt(count)
        visits = np.tile(visits, len(few))
        return columns, visits, np.full(len(visits), count), visits == visits[0]

    def _ends(self, eta: Array) -> Past:
        """The rows of each subject that missed a visit. One more subject, the last, has none."""
        rows: Any = self._incomplete
        subjects, places = np.unique(rows.series, return_inverse=True)
        columns = np.zeros((len(subjects) + 1, self.covariance.n_visits, self._width))
        effects = np.zeros((len(columns), self._width - self._basis.rank - 2), np.int64)
        if len(subjects):
            scaled = self._white(eta, None, None, self._piece(rows))
            columns[places, rows.times] = scaled.columns * scaled.scale[:, None]
            effects[places] = scaled.effects
        return self._past(columns, effects, np.zeros(len(columns)))

    def score(
        self, eta: Array, sd: float, theta: Array, root: Array, given: Conditional | None
    ) -> Array:
        """The derivative of the log likelihood by Σ, for the fit in which θ = theta + σ·root·ε.

        It is the mean, over θ and the effects, of the derivative given those (Fisher's identity).
        """
        fit = Fit.of(self, theta, root, given)
        products = partial(self._products, eta, sd, self.level_noise(eta)[0], fit, given)
        return np.asarray(sum(self.each(products, eta)))

    @np.errstate(all="ignore")
    def _products(
        self,
        eta: Array,
        sd: float,
        level_noise: LevelNoise | None,
        fit: Fit,
        given: Conditional | None,
        white: White,
    ) -> Array:
        piece, columns = white.piece, white.columns
        along = fit.along(self, white)
        change = (along[:, 0] - columns[:, EFFECTS]) / sd
        pull = white.residuals / sd
        precision = np.ones(len(change))
        along[:, 0] = pull - change
        if self.noise.is_reweighted:
            sites = self.sites(eta, level_noise, piece, pull, piece["variances"])
            pull, precision = sites.pull, sites.precision
        pulls = along * precision[:, None]
        pulls[:, 0] = pull - precision * change
        products = lagged_products(pulls, along, piece["series"], self.covariance.n_visits)
        if given:
            products += precision[:, None] * self._covariances(
                given, white.effects, white.values, piece
            )
        products[:, 0] -= 1
        products *= np.reshape(white.counts, (-1, 1))
        return self._filter(eta).score(piece, products)

    def _covariances(
        self, given: Conditional, effects: Array, values: Array, piece: Piece
    ) -> Array:
        """(rows, lags): of the effects in each row and in an earlier one of its subject."""
        variances = given.variances(effects, values)
        covariances = np.zeros((len(values), self.covariance.n_visits))
        covariances[:, 0] = variances
        for lag in range(1, self.covariance.n_visits):
            earlier = np.flatnonzero(piece["series"][lag:] == piece["series"][:-lag])
            later = earlier + lag
            of_sums = given.variances(effects[later], values[later] + values[earlier])
            covariances[later, lag] = (of_sums - variances[later] - variances[earlier]) / 2
        return covariances


def _independent_rows(matrix: Array) -> Array:
    """As few rows as have the same cross-products, but at least one."""
    lengths = np.linalg.norm(matrix, axis=0)
    lengths[lengths == 0] = 1
    triangle, order = qr(compressed(matrix / lengths), mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > _NOTHING_LEFT)
    return np.ascontiguousarray(triangle[: max(rank, 1), np.argsort(order)] * lengths)
