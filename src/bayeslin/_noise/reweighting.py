"""Read the rows as often as a noise model needs."""

import math
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._engines.reweighted.newton import NoiseFit
from bayeslin._engines.reweighted.one_pass import Point, Sums, sum_rows
from bayeslin._engines.reweighted.posterior import ReweightedPosterior, Standardiser
from bayeslin._linalg.system import residual_squares
from bayeslin._noise.base import Noise
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.factors import OutOfRange
from bayeslin._stats.moments import Moments
from bayeslin._stats.summarise import summarise

_WORTH_A_TRIAL = 200_000  # rows; beyond this, a fit to the first block saves several passes


def fit_by_reweighting(
    rows: Rows, moments: Moments, priors: PriorBlocks, noise: Noise, df: float | None
) -> ReweightedPosterior:
    fit = NoiseFit(moments, priors, df, _standardiser(rows))
    n_noise, n = 1 + len(fit.standardiser.centre) + (df is None), min(moments.n, moments.rows)
    if n < (needed := priors.k + 2 * n_noise + 2):
        raise BayeslinError(
            f"{noise!r} needs at least {needed} rows for {counted(priors.k, 'coefficient')}, to "
            f"tell the noise from the fit, and there are {n:g}. Leave noise= out."
        )
    point = fit.start()
    if is_large := moments.rows > _WORTH_A_TRIAL:
        point = rows.blocks.head().map(partial(_trial, fit, point)).only()

    def one_pass(at: Point) -> Sums:
        return rows.blocks.map(partial(_sums, fit.standardiser, at)).reduce(add)

    return fit.posterior(*fit.converge(point, one_pass, 1e-5 if is_large else 1e-7), one_pass)


def _spread_moments(block: Block) -> Moments:
    return summarise(block.Z, np.zeros(len(block.X)), block.counts)


def _standardiser(rows: Rows) -> Standardiser:
    if rows.design.spread is None or not rows.design.spread.slopes:
        return Standardiser(np.zeros(0), np.zeros(0))
    moments = rows.blocks.map(_spread_moments).reduce(add)
    scales: Array = moments.scales(centred=True)[:-1]
    if not scales.all() and moments.rows:
        raise BayeslinError(
            f"{rows.design.spread.slopes[np.argmin(scales)]!r} is constant, so the spread cannot "
            "depend on it."
        )
    return Standardiser(moments.mean[:-1], scales, rows.design.spread.slopes)


def _sums(standardiser: Standardiser, point: Point, block: Block) -> Sums:
    m = len(block.X)
    positions = np.arange(m) if block.kept is None else block.kept
    z = standardiser(block.Z, m)
    return sum_rows(point, block.X, block.y, z, block.counts, block.weights, positions, block.n)


def _trial(fit: NoiseFit, start: Point, block: Block) -> Point:
    """A better start, unless the block is unlike the rest, as in a sorted file."""
    try:
        step, sums = fit.converge(start, lambda at: _sums(fit.standardiser, at, block), error=0.01)
    except (BayeslinError, OutOfRange):
        return start
    point = step.point
    share = sums.weighted.n / fit.moments.n
    # Judge it by its predictions for all the rows, which the plain statistics give.
    trial_misfit = residual_squares(fit.moments, start.coordinates, point.theta)
    plain_misfit = residual_squares(fit.moments, start.coordinates, start.theta)
    if (
        point.coordinates.dropped is not None
        or trial_misfit > 1.5 * plain_misfit
        or np.abs(point.gamma[1:]).max(initial=0) > 3
    ):
        return start
    return replace(point, root=point.root * math.sqrt(share))
