"""Columns that barely vary. `Shrink()` scales them to unit sd, which gives them a huge prior.

One set of rows cannot tell such a column from one in small units. So it is judged against its own
values in new rows.
"""

import math

import numpy as np

from bayeslin._base.errors import listing
from bayeslin._base.values import Array
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments

_BEYOND = 10  # times √n sds, the farthest that a fitted row can be, as a rare level's is
_LEAST_SDS = 30  # the sd of a few rows may be small by chance


def outgrown(priors: PriorBlocks, moments: Moments, X: Array) -> Array:
    """The slopes whose new values X dwarf all their variation in the fitted rows."""
    slopes = priors.standardised
    if not len(slopes) or not len(X) or moments.is_sparse:
        return slopes[:0]
    is_centred = priors.intercept or priors.absorbs
    usual_weight = math.exp(moments.log_weight / moments.n)
    sds = max(_BEYOND * math.sqrt(moments.n), _LEAST_SDS) / math.sqrt(usual_weight)
    reach = sds * moments.prior_scales(is_centred)
    centre = moments.origin[:-1] * is_centred
    if max(X.max() - centre.min(), centre.max() - X.min()) <= reach[slopes].min():
        return slopes[:0]  # which is far quicker to see than each column's own extremes
    is_far = (np.maximum(X.max(axis=0) - centre, centre - X.min(axis=0)) > reach) & (reach > 0)
    return np.asarray(slopes[is_far[slopes]])


def huge_prior(names: list[str]) -> str:
    return (
        f"Shrink() scales each column by its sd, so it gives {listing(names, 3)} a huge prior, and "
        "estimates and predictions can be wild. If the columns share a unit, as basis functions "
        "do, pass prior=Shrink(standardize=False) (--prior 'shrink(standardize=false)'). If not, "
        "give a Normal prior."
    )
