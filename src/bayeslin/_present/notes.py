"""What a reader of a fit should be told, in sentences."""

import math
from typing import Any

import numpy as np

from bayeslin._base.errors import listing
from bayeslin._base.values import Array
from bayeslin._engines.joint import JointPosterior
from bayeslin._fit.estimators import Solution
from bayeslin._fit.naming import shown_names
from bayeslin._fit.penalising import penalised_columns
from bayeslin._fit.recipe import Model
from bayeslin._fit.statistics import SufficientStats
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.student import t_quantile
from bayeslin._linalg.system import Coordinates, System
from bayeslin._present.groups import group_warnings
from bayeslin._present.meaning import MARK, entangled
from bayeslin._present.mending import scatter_warnings
from bayeslin._present.noise import noise_warnings
from bayeslin._present.sandwich import sandwich_warnings
from bayeslin._present.smooths import smooth_warnings

_EXACT_FIT = (
    "The model fits the rows exactly, so the noise sd is 0 and the intervals have no width from "
    "noise. Check whether a predictor contains the response, or a row is repeated."
)

_MOST_R_HAT = 1.02
_LEAST_EFFECTIVE = 200
_MOST_DISAGREEMENT = 0.1  # between two chains' inclusion probabilities
_UNEVEN = 30  # the ratio of column scales beyond which one penalty cannot suit them all
_SURPRISE = 0.002  # how often data that agree with their priors are reported as conflicting


def posterior_warnings(model: Model[JointPosterior]) -> list[str]:
    joint = model.solved
    return [
        *dependent_columns(model.stats, joint.coordinates),
        *([_EXACT_FIT] if joint.noise_sd == 0 else []),
        *_prior_conflicts(model),
        *(_disagreement(model) or _poor_convergence(model)),
        *group_warnings(model),
        *scatter_warnings(model),
        *sandwich_warnings(model),
        *smooth_warnings(model),
        *noise_warnings(model),
    ]


def estimate_warnings(model: Model[Solution]) -> list[str]:
    solved = model.solved
    messages = dependent_columns(model.stats, solved.coordinates) + _prior_conflicts(model)
    messages += scatter_warnings(model)
    messages += group_warnings(model) + sandwich_warnings(model) + noise_warnings(model)
    if model.cv is not None and not model.recipe.standardize:
        messages += _uneven_scales(model.stats)
    rests_on_residuals = solved.stderr is not None and not model.recipe.noise.sd
    if rests_on_residuals and np.isnan(solved.noise_sd) and not solved.groups:
        messages.append(
            "No degrees of freedom are left for the noise, so there are no standard errors."
        )
    if rests_on_residuals and solved.noise_sd == 0:
        messages.append(_EXACT_FIT)
    return messages


def _disagreement(model: Model[JointPosterior]) -> list[str]:
    if (by_chain := model.solved.inclusion) is None:
        return []
    worst = int(np.nanargmax(np.ptp(by_chain, axis=0)))
    low = by_chain[:, worst].min()
    high = by_chain[:, worst].max()
    if high - low <= _MOST_DISAGREEMENT:
        return []
    return [
        f"The chains disagree on which columns are in: {shown_names(model.stats._design)[worst]!r} "
        f"has probability {low:.2f} in one and {high:.2f} in another. Take more draws, such as "
        f"draws={5 * model.recipe.sampling.draws}."
    ]


def _poor_convergence(model: Model[JointPosterior]) -> list[str]:
    if (found := model.solved.convergence) is None:
        return []
    r_hat, size = found.r_hat, found.effective_size
    badness = np.maximum((r_hat - 1) / (_MOST_R_HAT - 1), _LEAST_EFFECTIVE / size)
    worst = int(np.nanargmax(badness))
    if badness[worst] <= 1:
        return []
    name = [*shown_names(model.stats._design), *found.others][worst]
    return [
        f"The chains have not mixed well: {name!r} has R-hat "
        f"{r_hat[worst]:.3f} and effective sample size {size[worst]:,.0f}, where at most "
        f"{_MOST_R_HAT} and at least {_LEAST_EFFECTIVE} are wanted. Take more draws, such as "
        f"draws={5 * model.recipe.sampling.draws}."
    ]


def dependent_columns(stats: SufficientStats, coordinates: Coordinates) -> list[str]:
    if coordinates.dropped is None:
        return []
    shown = shown_names(stats._design)
    names = [shown[column] for column in coordinates.dropped]
    remedy = "Remove the repetition, or use fit() with a Normal prior."
    absorbed = ""
    if groupings := [grouping for grouping in stats._design.groupings if grouping.is_absorbed]:
        absorbed = f" and the absorbed levels of {listing(g.name for g in groupings)}"
        pooled = f"(1 | {groupings[0].written})"
        remedy = f"To estimate what is constant within a level, pool the levels: {pooled}."
    if stats._moments.rows <= len(stats.names):
        remedy = "With so few rows for the columns, use prior=Shrink() in fit() (--prior shrink)."
    return [
        f"No estimate for {listing(names)}: constant, or dependent on earlier columns{absorbed}. "
        f"{'It is' if len(names) == 1 else 'They are'} reported as NaN, and the other coefficients "
        f"are those of the model without. {entanglement(stats, coordinates)}{remedy}"
    ]


def entanglement(stats: SufficientStats, coordinates: Coordinates) -> str:
    """A sentence and a space, if some coefficients do not mean what their names say."""
    shown = shown_names(stats._design)
    names = [shown[column] for column in np.flatnonzero(entangled(stats, coordinates))]
    if not names:
        return ""
    return (
        f"The data cannot tell what is left out from {listing(names)} (marked {MARK}), so "
        f"{'that figure includes its effect' if len(names) == 1 else 'those include its effect'} "
        "and cannot be read alone. "
    )


def _uneven_scales(stats: SufficientStats) -> list[str]:
    """A warning, if the columns' units would decide which of them a penalty shrinks."""
    scales = stats._moments.scales(stats._design.intercept)[:-1]
    penalised = penalised_columns(stats._design) - int(stats._design.intercept)
    live = penalised[scales[penalised] > 0]
    if not len(live):
        return []
    small, large = live[np.argmin(scales[live])], live[np.argmax(scales[live])]
    if scales[large] <= _UNEVEN * scales[small]:
        return []
    names = shown_names(stats._design)[int(stats._design.intercept) :]
    return [
        f"The columns differ widely in scale, from {scales[small]:.3g} for {names[small]!r} to "
        f"{scales[large]:.3g} for {names[large]!r}, so the penalty falls mostly on those of small "
        "scale. Unless that is meant, pass standardize=True (--standardize)."
    ]


def _prior_conflicts(model: Model[Any]) -> list[str]:
    """Compare each fixed prior with least squares, which the prior cannot have bent."""
    stats = model.stats
    priors = model.priors
    moments = model.stats._moments
    # Least squares would be too sure of dependent rows, too dear for sparse ones, and biased
    # by censored ones.
    is_skipped = priors.groups or stats._series or moments.is_sparse or model.recipe.noise.censoring
    if not (stated := priors.stated()) or moments.rows < priors.k or is_skipped:
        return []
    tail = _SURPRISE / 2 / max(1, priors.k - priors.n_flat)
    columns = np.concatenate([part.columns for _, part in stated])
    prior_mean = np.concatenate([part.mean for _, part in stated])
    prior_sd, reach = np.hstack([np.outer(prior._reach(tail), part.sd) for prior, part in stated])
    noise_sd = sd if isinstance(sd := model.recipe.noise.sd, float) else None
    flat = eliminate(System.of(moments, priors.intercept, priors.intercept))
    df = math.inf if noise_sd else moments.n - len(flat.kept)
    if df <= 0:
        return []
    x = np.eye(priors.k)[columns]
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
    names = shown_names(stats._design)
    cases = "; ".join(
        f"for {names[columns[i]]!r} the prior says {prior_mean[i]:.4g} ± "
        f"{prior_sd[i]:.2g}, the data alone say {_to_precision(estimate[i], stderr[i])} ± "
        f"{stderr[i]:.2g}"
        for i in worst[:3]
    )
    more = f"; and {len(worst) - 3} more" if len(worst) > 3 else ""
    return [f"The prior contradicts the data: {cases}{more}. Check its units, or widen it."]


def _to_precision(value: float, sd: float) -> str:
    digits = math.log10(abs(value) / sd) + 1.5 if value and sd else 4
    return f"{value:.{min(max(3, int(digits)), 10)}g}"
