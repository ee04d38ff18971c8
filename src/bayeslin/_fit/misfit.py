"""Whether a fit's residuals still follow the column of a curve, and on what scale.

They are summed in narrow bins along the curve, and neighbouring stretches of bins are compared at
each of several widths (Haar's contrasts). Under a right model these are independent standard
normals. Each is measured by its own bins' squares, so that uneven noise, outliers, and rows that
share a value and an error raise no alarm.

Along each side of a surface, every strip of the other side counts as a curve.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from bayeslin._base.parts import add_each
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._design.terms.penalised_spline import FIRST_K
from bayeslin._design.terms.smooth import Side, Smooth
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._fit.imputing import imputed
from bayeslin._fit.queries import query_of
from bayeslin._fit.recipe import Model

_PAIRS = FIRST_K // 2 * 2 ** np.arange(6)  # of stretches, at each width
_BINS = 16 * int(_PAIRS[-1])
_STRIPS = 8
_FALSE_ALARM = 0.01
_LARGE_SHARE = 0.04  # of the residuals' sum of squares


@dataclass(frozen=True, eq=False)
class Misfit:
    """For a side of k coefficients. The arrays are (the curves along it, bins)."""

    k: int
    scores: Array  # Σ weight · residual
    information: Array  # Σ weight
    noise_variance: float
    n: float

    @cached_property
    def _pairs(self) -> Array:
        """The widths that are not far coarser than the knots."""
        return np.asarray(_PAIRS[min(self.k // 2, _PAIRS[-1]) <= _PAIRS])

    def _contrasts(self, pairs: int) -> tuple[Array, Array]:
        """For each pair of stretches with rows: the squared z, and the squares that it explains."""
        sums = np.array([self.scores, self.scores**2, self.information])
        by_stretch = sums.reshape(3, -1, 2, _BINS // (2 * pairs)).sum(axis=3)
        scores, squares, information = by_stretch[:, (by_stretch[1] > 0).all(axis=1)]
        gaps = np.diff(scores / information)[:, 0] ** 2
        variances = (squares / information**2).sum(axis=1)
        return gaps / variances, gaps / (1 / information).sum(axis=1)

    @property
    def n_values(self) -> int:
        """The bins that have rows."""
        return int(self.information.any(axis=0).sum())

    @property
    def overdispersion(self) -> float:
        """Above 1 if the rows in a bin err together."""
        is_filled = self.information > 0
        squares = self.scores[is_filled] ** 2 / self.information[is_filled]
        return float(squares.mean() / self.noise_variance) if len(squares) else 1.0

    @property
    def chance_near_knots(self) -> float:
        """The p-value at the widths of the knots' own spacing, where too few of them first show."""
        return _chance(np.concatenate([self._contrasts(pairs)[0] for pairs in self._pairs[:3]]))

    def wave(self) -> int | None:
        """The number of pairs at which a misfit shows most, if one is both certain and large."""
        squares, explained = zip(*map(self._contrasts, self._pairs), strict=True)
        # A wave swells the squares that every contrast is measured by, most of all once AR1 has
        # taken it for noise. The quietest width shows by how much, if the fit cannot reach it.
        fine = [z2 for z2, pairs in zip(squares, self._pairs, strict=True) if pairs >= 2 * self.k]
        quietest = min([1, *(z2.mean() + math.sqrt(8 / len(z2)) for z2 in fine if len(z2))])
        # A misfit may be spread thinly along the curve, or lie at one narrow place.
        every = np.concatenate(squares)
        spread = len(squares) * min(_chance(z2 / quietest) for z2 in squares)
        narrow = len(every) * special.chdtrc(1, every.max()) if len(every) else 1
        if min(spread, narrow) > _FALSE_ALARM / 2:
            return None
        variance = quietest * self.noise_variance
        excess = [sums.sum() - len(sums) * variance for sums in explained]
        if sum(np.maximum(excess, 0)) < _LARGE_SHARE * self.n * variance:
            return None
        clarity = [(z2.sum() - len(z2)) / math.sqrt(len(z2) + 1) for z2 in squares]
        return int(self._pairs[np.argmax(clarity)])


def _chance(squares: Array) -> float:
    """Of so large a sum of squares, under a right model."""
    return float(special.chdtrc(len(squares), squares.sum())) if len(squares) else 1.0


def misfits(model: Model[Any], rows: Rows, smooths: list[Smooth]) -> dict[Side, Misfit]:
    """The residuals are what the groups' effects leave, and under AR1 what the row before does."""
    design: Any = model.stats._design
    if isinstance(model.solved, NodePosterior):
        model = replace(model, solved=model.solved.at_one_node())
    if model.stats._series:
        from bayeslin._fit.past import with_past  # which needs Numba

        rows = with_past(model, rows)
    n, squares, *sums = rows.blocks.map(partial(_sums, model, smooths)).reduce(add_each)
    noise_variance = squares / n if squares else 1.0
    sides = [side for smooth in smooths for side in smooth.sides]
    return {
        side: Misfit(side.size(design.states), scores, information, noise_variance, n)
        for side, (scores, information) in zip(sides, sums, strict=True)
    }


def _sums(model: Model[Any], smooths: list[Smooth], block: Block) -> tuple[Any, ...]:
    """The rows, their residuals' squares, and for each side the arrays of `Misfit`."""
    design = model.stats._design
    batch = block.usable_batch()
    assert isinstance(design, FormulaDesign)
    assert batch is not None
    counts = np.ones(batch.n) if block.counts is None else block.counts
    mass = counts if block.weights is None else counts * block.weights
    residuals = imputed(model, block, _residuals(model, block))
    scores = mass * residuals
    found = []
    for smooth in smooths:
        pairs = zip(smooth.sides, smooth.values(design.scope(batch)), strict=True)
        places = [side.spline.place(x, design.states[side.text]) for side, x in pairs]
        multipliers = design.multipliers(smooth, batch)
        for bins, n_bins in _bins_along_sides(places):
            by_level = [
                [np.bincount(bins, values, n_bins) for values in (by * scores, by**2 * mass)]
                for by in multipliers
            ]
            found.append(np.swapaxes(by_level, 0, 1).reshape(2, -1, _BINS))
    return counts.sum(), scores @ residuals, *found


def _bins_along_sides(places: list[Array]) -> list[tuple[Array, int]]:
    """Each row's bin, and the number of bins. A surface's run through one strip after another."""
    bins = [np.minimum((along * _BINS).astype(np.intp), _BINS - 1) for along in places]
    if len(bins) == 1:
        return [(bins[0], _BINS)]
    return [
        (across * _STRIPS // _BINS * _BINS + along, _STRIPS * _BINS)
        for along, across in (bins, bins[::-1])
    ]


def _residuals(model: Model[Any], block: Block) -> Array:
    solved, centre = model.solved, model.solved.coordinates.centre
    if model.stats._series or model.stats._groups:
        return np.asarray(block.y - centre[-1] - solved.mean(query_of(model, block, None)))
    # A query would copy X to centre it, which costs more than the rest of this pass.
    level, slopes = np.split(solved.theta, [int(model.priors.intercept)])
    fitted = block.X @ slopes - centre[:-1] @ slopes + level.sum()
    return np.asarray(block.y - centre[-1] - fitted)
