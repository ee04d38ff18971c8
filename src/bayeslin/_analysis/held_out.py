"""A posterior's own rows, block by block, each with its leave-one-out forecast."""

import math
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, counted, given
from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, open_rows
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.query import HeldOut, Query
from bayeslin._engines.sampled.posterior import MOST_PARETO_SHAPE
from bayeslin._fit.queries import JUMP, query_of
from bayeslin._linalg.system import residual_squares
from bayeslin._results.posterior import Posterior

_PIECE_VALUES = 1 << 17
_MANY_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class Scored:
    """Arrays for the block's usable rows. NaN where a row has leverage 1."""

    block: Block
    query: Query
    counts: Array
    residual: Array  # a censored row's is that of its limit
    logpdf: Array  # a censored row's is its log probability
    cdf: Array | None
    audit: Array  # for `Scorer.verify`. Audits add

    @property
    def error(self) -> Array:
        """A prediction misses a censored row only by as much as it falls short of the limit."""
        sides = self.query.sides
        return self.residual if sides is None else self.residual * (sides * self.residual >= 0)


class Scorer:
    title = "Leave-one-out"

    def __init__(self, fit: Posterior, verb: str, is_rough: bool = False) -> None:
        """With `is_rough`, many rows are scored at one node, which is enough to judge them by."""
        if not isinstance(fit, Posterior):
            raise BayeslinError(f"{verb} needs a posterior from fit(), not {given(fit)}.")
        self.fit, self.joint = fit, fit._joint
        self.is_serial = fit._stats._series is not None
        if self.is_serial:
            self.title = "Each row predicted from its past"
        if fit.noise_sd == 0:
            raise BayeslinError(
                "The model fits the rows exactly, so there is no noise to score them by."
            )
        moments, self._scoring = fit._stats._moments, self.joint
        if is_rough and moments.rows > _MANY_ROWS and isinstance(self.joint, NodePosterior):
            self._scoring = self.joint.at_one_node()
        self._leave_out = self._scoring.leave_one_out(moments, fit._model.priors)

    def rows(
        self, data: Any, y: Any, counts: Any, weights: Any, *, with_candidates: bool = False
    ) -> Rows:
        """`with_candidates` adds a formula's other columns that could be labels or times."""
        design, keys = self.fit._stats._design, self.fit._noise.keys
        more = with_candidates and bool(design.formula)
        metadata = RowMetadata(y, counts, weights, keys=keys, with_candidates=more)
        rows = open_rows(design, data, metadata, fitting=True)
        if not self.is_serial:
            return rows
        from bayeslin._fit.past import with_past  # which needs Numba

        return with_past(self.fit._model, rows)

    def score(self, with_cdf: bool, block: Block) -> Scored:
        coordinates = self.joint.coordinates
        m = len(block.X)
        counts, weights = (
            np.ones(m) if v is None else v.astype(float) for v in (block.counts, block.weights)
        )
        share = None if block.counts is None else np.minimum(counts, 1)
        query = query_of(self.fit._model, block, 1 / weights)
        held = HeldOut(query, block.y - coordinates.centre[-1], share)
        (residual, logpdf, *cdf), n_unreliable = self._scores(block, held, with_cdf)
        if cdf and query.sides is not None:
            cdf = [_drawn_beyond_limits(cdf[0], query.sides, held.y)]
        mass = counts * weights
        misfit = held.y - held.query.times(self.joint.theta)
        effects = 0 * mass
        if query.groups:
            effects = self.joint.mean(replace(query, series=None)) - query.times(self.joint.theta)
        audit = [counts.sum(), mass.sum(), mass @ misfit**2, mass @ (effects * held.y)]
        audit += [np.sum(block.keys.get(JUMP, 0.0)), np.isnan(logpdf).sum(), n_unreliable]
        return Scored(
            block, query, counts, residual, logpdf, cdf[0] if cdf else None, np.array(audit)
        )

    def _scores(self, block: Block, held: HeldOut, with_cdf: bool) -> tuple[list[Array], int]:
        size = _PIECE_VALUES // max(self._scoring.size, len(self.joint.theta) // 4)
        found = (self._leave_out(held[rows], with_cdf) for rows in spans(len(held.y), size))
        pieces, unreliable = zip(*found, strict=True)
        return [np.concatenate(values) for values in zip(*pieces, strict=True)], sum(unreliable)

    def by_group(self, scored: Scored) -> Array:
        """The block's share in each group's log score, if groups are left out together."""
        return np.zeros(0)

    def verify(self, audit: Array) -> tuple[int, int]:
        """Refuse rows that were never in the fit. Count those with no score, and an unsure one."""
        moments, (coordinates, theta) = self.fit._stats._moments, self.fit._solution
        squares = residual_squares(moments, coordinates, theta)
        combination = np.append(theta[int(coordinates.intercept) :], 1)
        sizes = np.abs(combination) @ moments.scales(centred=False)
        rounding = 1e-12 * sizes * moments.n**0.5
        n, weight, found, checksum, steps, n_undefined, n_unreliable = audit
        if self.joint.groups and not np.isclose(
            checksum, self.joint.groups.checksum, 1e-6, 1e-9 * squares
        ):
            found = math.inf
        if not np.allclose([n, weight], [moments.n, moments.weight], 1e-7, 0) or (
            abs(found**0.5 - squares**0.5) > 1e-7 * squares**0.5 + rounding
        ):
            cause = f"their values{', groups' * bool(self.joint.groups)} or weights differ"
            if not np.isclose(n, moments.n, 1e-7, 0):
                cause = f"it has {counted(moments.n, 'row')}, and the data have {n:,.10g}"
            raise BayeslinError(
                f"These are not the rows that the model was fitted to: {cause}. Pass the same "
                "rows, counts and weights. To score new rows, use predictive(new).logpdf(y)."
            )
        series = self.fit._stats._series
        if series and self.is_serial:
            from bayeslin._fit.series.order import NOT_AS_FITTED  # which needs Numba

            if not np.isclose(steps, series.checksum(coordinates.centre), 1e-5, 0):
                raise BayeslinError(NOT_AS_FITTED)
        return int(n_undefined), int(n_unreliable)


def _drawn_beyond_limits(cdf: Array, sides: Array, y: Array) -> Array:
    """A censored row's cdf is drawn from the range that it may have, and so is uniform too.

    These are Dunn and Smyth's randomised residuals. The rows themselves give the seed.
    """
    shares = np.random.default_rng(zlib.crc32(y.tobytes())).random(len(y))
    return np.where(sides < 0, shares * cdf, np.where(sides > 0, 1 - shares * (1 - cdf), cdf))


def unreliable_rows(n: int) -> list[str]:
    if not n:
        return []
    return [
        f"The leave-one-out approximation is unreliable for {counted(n, 'row')} of great influence "
        f"(for a sampled posterior, a Pareto shape over {MOST_PARETO_SHAPE}), so the score may be "
        "far out. Refit without such rows to check."
    ]
