"""What a discount does to the noise's degrees of freedom, and to the scales of the priors.

A discount leaves each row faded by some factor f. The residuals then have the expected sum of
squares σ² Σ f(1 − fh), where h is a row's leverage. A coefficient therefore uses less than one
degree of freedom: about a half while its rows keep coming, and none once they have faded away.
With A = XᵀFX, all the flat coefficients together use tr(A⁻¹ XᵀF²X).

A shrunk coefficient or a pooled level pays for its share of freedom through the marginal
likelihood, at the price of whole rows. What it overpays is regained. The same amount, as a function
of the groups' sds, also corrects their likelihood, which faded levels would otherwise pull to zero.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Query
from bayeslin._fit.recipe import Model
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import LEAST_SHARE, Fading, Moments

_TOLERANCE = 0.02  # of the degrees of freedom, which is 1% of the noise sd
_PROBES = 32  # random sums of sparse rows, which stand for them all


def followed_by(
    stats: SufficientStats, added: SufficientStats, rate: float, learns_scales: bool = True
) -> SufficientStats:
    """The old rows, discounted, and the new. A fit that learns no scale needs no `Fading`."""
    total = (stats if rate == 1 else stats._discounted(rate)) + added
    has_faded = 0 < rate < 1 or (rate == 1 and stats._moments.fading is not None)
    if not (has_faded and learns_scales and total._moments.rows):
        return total
    design = total._design
    before, new = (part._reaching(design)._moments for part in (stats, added))
    fading = before.fading or Fading(before, np.zeros(len(design.slopes)), spent=0, regained=0)
    is_centred = design.intercept or any(grouping.is_absorbed for grouping in design.groupings)
    scales = before.scales(is_centred)[:-1] / math.sqrt(before.mean_weight)
    fading = replace(
        fading,
        squared=fading.squared.discounted(rate**2) + new,
        least_scales=np.maximum(fading.least_scales, LEAST_SHARE * scales),
    )
    return replace(total, _moments=total._moments.with_fading(fading))


def with_spent_freedom(stats: SufficientStats, priors: PriorBlocks) -> SufficientStats:
    """With what the flat coefficients and absorbed levels use, if the rows have faded."""
    moments = stats._moments
    if (fading := moments.fading) is None:
        return stats
    spent = _spent_on_columns(moments, fading.squared, priors) + _spent_on_levels(stats, priors)
    # What is regained changes slowly, so the last update's figure is a good one to start from.
    regained = 0 if priors.proper is None and not priors.pools else fading.regained
    fading = replace(fading, spent=spent, regained=regained)
    return replace(stats, _moments=moments.with_fading(fading))


def _spent_on_columns(moments: Moments, squared: Moments, priors: PriorBlocks) -> float:
    """Absorbed levels stand for an intercept, so they centre the columns, and pay for that."""
    on_intercept = moments.mean_factor
    if not priors.flat_slopes:
        return on_intercept * priors.has_flat_intercept
    has_ones = priors.intercept or priors.absorbs
    proper = None if priors.proper is None else priors.proper + priors.absorbs
    system = System.of(moments, has_ones, priors.has_flat_intercept or priors.absorbs)
    flat = eliminate(system, proper)
    rows = _rows(squared, system.coordinates.centre, has_ones)
    return float(np.sum((rows[:, flat.kept] @ flat.inverse) ** 2)) - on_intercept * priors.absorbs


def _rows(moments: Moments, centre: Array, has_ones: bool) -> Array:
    """A few rows with the cross-products of the columns, measured from this centre."""
    mean = (moments.origin - centre + moments.offset)[:-1]
    rows = np.vstack([mean * math.sqrt(moments.weight), moments.factor[:, :-1]])
    if not has_ones:
        return rows
    ones = np.zeros((len(rows), 1))
    ones[0] = math.sqrt(moments.weight)
    return np.hstack([ones, rows])


def _spent_on_levels(stats: SufficientStats, priors: PriorBlocks) -> float:
    """An absorbed level uses the mean factor of its rows."""
    if not (stats._groups and priors.absorbs):
        return 0.0
    groups = stats._groups.moments
    # The inner levels of a nesting span the outer ones.
    absorbed = groups.finest(k for k, group in enumerate(priors.groups) if group.is_absorbed)
    factors = [groups.levels[k].mean_factors for k in absorbed]
    level = groups.levels[min(absorbed)]
    shared_mean = level.squared_weights.sum() / level.weights.sum()  # every grouping spans it
    return float(sum(map(np.sum, factors)) - (len(factors) - 1) * shared_mean)


def with_regained_freedom(model: Model[Any]) -> SufficientStats | None:
    """The statistics with what this solution regains; or None if it had assumed about as much."""
    moments, solved = model.stats._moments, model.solved
    if moments.fading is None:
        return None
    joint = solved.joint
    is_learnt = not model.recipe.noise.is_known
    if not (is_learnt and isinstance(joint, JointPosterior)):
        return None
    if model.priors.proper is None and not model.priors.pools:
        return None
    one_row = Query(np.zeros((1, model.priors.k)), noise=np.ones(1))
    if not 0 < (noise_variance := float(joint.variance(one_row)[0])) < math.inf:
        return None
    regained = solved.groups.overpaid if solved.groups else 0.0
    if model.priors.proper is not None:
        regained += _shrunk_freedom(model, joint, noise_variance) * (1 - moments.mean_factor)
    if abs(regained - moments.fading.regained) < _TOLERANCE * moments.degrees_of_freedom(0):
        return None
    fading = replace(moments.fading, regained=regained)
    return replace(model.stats, _moments=moments.with_fading(fading))


def _shrunk_freedom(model: Model[Any], joint: JointPosterior, noise_variance: float) -> float:
    """The effective number of the slopes that are not flat, from the trace of the hat matrix."""
    moments: Any = model.stats._moments
    priors = model.priors
    if moments.is_sparse:
        centred = moments.split(centred=True)[0]
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (centred.shape[0], _PROBES))
        rows = centred.transposed_times(signs).T / math.sqrt(_PROBES)
    else:
        rows = moments.factor[:, :-1]
    x = np.pad(rows, [(0, 0), (int(priors.intercept), 0)])
    trace = joint.variance(Query(x)).sum() / noise_variance
    return float(np.clip(trace - priors.flat_slopes, 0, priors.k - priors.n_flat))
