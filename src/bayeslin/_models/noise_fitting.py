"""Read the rows as often as a noise model needs."""

import math
from dataclasses import replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._base.wording import counted
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._inference.noise_fit import NoiseFit
from bayeslin._inference.noise_law import NoiseLaw, Standardiser
from bayeslin._inference.noise_models import NoiseModel
from bayeslin._inference.noise_pass import Point, Sums, sum_rows
from bayeslin._inference.plan import Plan
from bayeslin._models import routes
from bayeslin._models.fitted import residual_squares
from bayeslin._models.reading import explain_range, read_rows, reduce_rows
from bayeslin._models.statistics import SufficientStats
from bayeslin._stats.moments import Moments
from bayeslin._stats.summarise import OutOfRange, summarise

_WORTH_A_TRIAL = 200_000  # rows; beyond this, a fit to the first block saves several passes


def gather_with_spread(
    model: Any, data: Any, noise: NoiseModel, intercept: bool, counts: Any, weights: Any
) -> tuple[Rows, SufficientStats]:
    if isinstance(model, SufficientStats):
        raise BayeslinError(
            f"{noise!r} weighs each row by its own residual, so it needs the rows themselves, "
            "and not their statistics."
        )
    return read_rows(
        model, data, intercept, reduce_rows, noise.spread, counts=counts, weights=weights
    )


def solve_with_noise_model(
    rows: Rows, stats: SufficientStats, plan: Plan, noise: NoiseModel
) -> NoiseLaw:
    if not routes.is_exact(plan, None):
        raise BayeslinError(
            f"{noise!r} works with Flat and Normal priors, or with Shrink beside Flat. Other "
            "priors are sampled from the statistics, which a noise model would change at every "
            "draw."
        )
    fit = NoiseFit(stats._moments, plan, noise.df, _standardiser(rows))
    n_noise = 1 + len(fit.standardiser.centre) + (noise.df is None)
    if min(stats.n, stats._moments.rows) < (needed := plan.k + 2 * n_noise + 2):
        raise BayeslinError(
            f"{noise!r} needs at least {needed} rows for {counted(plan.k, 'coefficient')}, to "
            f"tell the noise from the fit, and there are {min(stats.n, stats._moments.rows):g}. "
            "Leave noise= out."
        )
    point = fit.start()
    if is_large := stats._moments.rows > _WORTH_A_TRIAL:
        point = rows.blocks.head().map(partial(_trial, fit, point)).only()

    def one_pass(at: Point) -> Sums:
        return rows.blocks.map(partial(_sums, fit.standardiser, at)).reduce(add)

    try:
        step, sums = fit.converge(point, one_pass, 1e-5 if is_large else 1e-7)
        return fit.law(step, sums, one_pass)
    except OutOfRange:
        raise explain_range(rows) from None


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
    return Standardiser(moments.mean[:-1], scales)


def _sums(standardiser: Standardiser, point: Point, block: Block) -> Sums:
    m = len(block.X)
    positions = np.arange(m) if block.kept is None else block.kept
    return sum_rows(
        point,
        block.X,
        block.y,
        standardiser(block.Z, m),
        block.counts,
        block.weights,
        positions,
        block.n,
    )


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
