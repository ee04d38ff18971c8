"""What a reader of a fit should be told, in sentences."""

import math

import numpy as np

from bayeslin._base.values import Array
from bayeslin._base.wording import listing
from bayeslin._inference.elimination import eliminate
from bayeslin._inference.plan import Plan
from bayeslin._inference.priors import StatedPrior
from bayeslin._inference.student import t_quantile
from bayeslin._inference.system import Coordinates, System
from bayeslin._models.statistics import SufficientStats

EXACT_FIT = (
    "The model fits the rows exactly, so the noise sd is 0 and the intervals have no width from "
    "noise. Check whether a predictor contains the response."
)
_UNEVEN = 30  # the ratio of column scales beyond which one penalty cannot suit them all
_SURPRISE = 0.002  # how often data that agree with their priors are reported as conflicting


def dependent_columns(stats: SufficientStats, coordinates: Coordinates) -> list[str]:
    if coordinates.dropped is None:
        return []
    names = [stats._design.names[column] for column in coordinates.dropped]
    remedy = "Remove the repetition, or give a Normal prior."
    if stats._moments.rows <= len(stats.names):
        remedy = "With so few rows for the columns, use prior=Shrink()."
    return [
        f"No estimate for {listing(names)}: constant, or dependent on earlier columns. "
        f"{'It is' if len(names) == 1 else 'They are'} reported as NaN, and the other coefficients "
        f"are those of the model without. {remedy}"
    ]


def uneven_scales(stats: SufficientStats) -> list[str]:
    """A warning, if the columns' units would decide which of them a penalty shrinks."""
    scales = stats._moments.scales(stats._design.intercept)[:-1]
    live = np.flatnonzero(scales)
    if not len(live):
        return []
    small, large = live[np.argmin(scales[live])], live[np.argmax(scales[live])]
    if scales[large] <= _UNEVEN * scales[small]:
        return []
    names = stats._design.slopes
    return [
        f"The columns differ widely in scale, from {scales[small]:.3g} for {names[small]!r} to "
        f"{scales[large]:.3g} for {names[large]!r}, so the penalty falls mostly on those of small "
        "scale. Unless that is meant, pass standardize=True (--standardize)."
    ]


def prior_conflicts(stats: SufficientStats, plan: Plan, noise_sd: float | None) -> list[str]:
    """Compare each fixed prior with least squares, which the prior cannot have bent."""
    if not plan.of(StatedPrior):
        return []
    tail = _SURPRISE / 2 / max(1, plan.k - plan.n_flat)
    columns, prior_mean, prior_sd, reach = plan.stated(tail)
    moments = stats._moments
    if moments.rows < plan.k:
        return []
    flat = eliminate(System.of(moments, plan.intercept, plan.intercept))
    df = math.inf if noise_sd else moments.n - len(flat.kept)
    if df <= 0:
        return []
    x = np.eye(plan.k)[columns]
    offset = np.zeros(len(columns))
    for i in np.flatnonzero(columns == 0):
        x[i], offset[i] = flat.coordinates.combination(x[i])
    estimate: Array = offset + x[:, flat.kept] @ flat.regression[:, -1]
    stderr = np.linalg.norm(x[:, flat.kept] @ flat.inverse, axis=1)
    stderr *= noise_sd or np.linalg.norm(flat.rest) / math.sqrt(df)
    allowed = np.hypot(t_quantile(df, tail) * stderr, reach)
    excess = np.where(flat.coordinates.undetermined(x), 0, np.abs(estimate - prior_mean) / allowed)
    worst = [i for i in np.argsort(-excess) if excess[i] > 1]
    if not worst:
        return []
    cases = "; ".join(
        f"for {stats._design.names[columns[i]]!r} the prior says {prior_mean[i]:.4g} ± "
        f"{prior_sd[i]:.2g}, the data alone say {_to_precision(estimate[i], stderr[i])} ± "
        f"{stderr[i]:.2g}"
        for i in worst[:3]
    )
    more = f"; and {len(worst) - 3} more" if len(worst) > 3 else ""
    return [f"The prior contradicts the data: {cases}{more}. Check its units, or widen it."]


def _to_precision(value: float, sd: float) -> str:
    digits = math.log10(abs(value) / sd) + 1.5 if value and sd else 4
    return f"{value:.{min(max(3, int(digits)), 10)}g}"
