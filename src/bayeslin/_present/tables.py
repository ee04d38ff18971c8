"""What a posterior and an estimate print. `figures` has each coefficient's centre, sd and ends."""

import math
from typing import Any

import numpy as np

from bayeslin._base.figures import figure, percent, probability
from bayeslin._base.values import Array, tails
from bayeslin._engines.integrated.peak import needs_reml
from bayeslin._engines.joint import JointPosterior
from bayeslin._fit.binding import OTHERS, PriorSpec, entries
from bayeslin._fit.cross_validation import CrossValidation
from bayeslin._fit.estimators import Solution
from bayeslin._fit.penalising import penalised_columns
from bayeslin._fit.recipe import Model, Recipe
from bayeslin._linalg.system import residual_squares
from bayeslin._present.bounds import bound_remarks
from bayeslin._present.display import MOST_ROWS, Summary
from bayeslin._present.groups import group_facts, group_remarks, group_rows
from bayeslin._present.meaning import baselines, marked_names
from bayeslin._present.noise import dependence, modelled_noise, noise_remarks
from bayeslin._present.smooths import with_curves
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.flat import Flat
from bayeslin._priors.groups import sd_name
from bayeslin._priors.shrink import Shrink

_FEW_ROWS_PER_SLOPE = 10
_ROUNDING = 1e-20  # of y's sum of squares, left once the absorbed levels are taken out


def posterior_summary(
    model: Model[JointPosterior], figures: Array, positive: Array, level: float
) -> Summary:
    joint = model.solved
    sd = figures[:, 1]
    precision = np.where(np.isinf(sd), (figures[:, 3] - figures[:, 2]) / 4, sd)
    header = ["", "mean", "sd", *map(percent, tails(level)), "P(>0)"]
    rows = [
        [name, *(figure(value, digits) for value in values), probability(chance)]
        for name, values, digits, chance in zip(
            marked_names(model.stats, joint.coordinates), figures, precision, positive, strict=True
        )
    ]
    prior, advice = _prior_and_advice(model)
    facts = {
        "Rows": _rows_used(model),
        **group_facts(model),
        "Prior": prior,
        **_noise_facts(model, level),
        "Assumes": dependence(model),
        **r_squared(model),
        **baselines(model.stats._design),
    }
    method, order = "Gibbs sampling", None
    if (by_chain := joint.inclusion) is not None:
        method = "sampling subsets"
        inclusion = by_chain.mean(axis=0)
        header.append("P(in)")
        for row, chance in zip(rows, inclusion, strict=True):
            row.append(probability(chance))
        if len(rows) > MOST_ROWS:  # so that those which matter are among those shown
            order = np.argsort(-inclusion, kind="stable")
            advice.append("The rows are in order of P(in), the probability of not being zero.")
    if found := joint.convergence:
        facts["Draws"] = (
            f"{model.recipe.sampling.chains} × {model.recipe.sampling.draws:,} by {method}; "
            f"R-hat at most {np.nanmax(found.r_hat):.3f}, "
            f"effective sample size at least {np.nanmin(found.effective_size):,.0f}"
        )
        header += ["R-hat", "ESS"]
        for row, r_hat, size in zip(rows, found.r_hat, found.effective_size, strict=False):
            is_seldom_in = by_chain is not None and np.isnan(size)
            row += ["", ""] if is_seldom_in else [f"{r_hat:.3f}", f"{size:.0f}"]
    _add_df(model, header, rows)
    rows = rows if order is None else [rows[i] for i in order]
    notes = [*advice, *bound_remarks(model), *noise_remarks(model), *group_remarks(model)]
    summary = Summary(
        _title(model), facts, header, rows, notes, group_rows(model, level, len(header))
    )
    return with_curves(model, summary)


def estimate_summary(model: Model[Solution], figures: Array, level: float) -> Summary:
    recipe = model.recipe
    solved = model.solved
    facts = {"Rows": _rows_used(model)}
    facts |= group_facts(model)
    if recipe.penalty is not None:
        facts["Penalty"] = f"{recipe.penalty:.6g} {penalty_target(recipe)}"
        if model.cv is not None:
            facts["Chosen by"] = _cross_validation(model.cv)
        if recipe.l1_ratio:
            slopes = np.nan_to_num(solved.coef[penalised_columns(model.stats._design)])
            facts["Slopes"] = f"{np.count_nonzero(slopes):,} of {len(slopes):,} are non-zero"
    else:
        facts["Prior"] = _describe_prior(recipe.prior, model.priors)
    facts |= _noise_facts(model, level)
    facts["Assumes"] = dependence(model)
    width = 1 if solved.stderr is None else 4
    rows = [
        [name, *(figure(value, values[1]) for value in values[:width])]
        for name, values in zip(marked_names(model.stats, solved.coordinates), figures, strict=True)
    ]
    header = ["", "estimate", "stderr", *map(percent, tails(level))][: width + 1]
    _add_df(model, header, rows)
    facts |= r_squared(model) | baselines(model.stats._design)
    notes = [*bound_remarks(model), *noise_remarks(model), *group_remarks(model)]
    last_rows = group_rows(model, level, len(header))
    return with_curves(model, Summary(_title(model), facts, header, rows, notes, last_rows))


def _noise_facts(model: Model[Any], level: float) -> dict[str, str]:
    noise = model.recipe.noise
    if noise.is_modelled:
        facts = modelled_noise(model, level)
    elif model.recipe.method != "bayes":
        facts = {"Noise": _estimated_noise(model)}
    else:
        source = "learnt from the data" if noise.sd is None else f"under the prior {noise.sd!r}"
        source = "as given" if noise.is_known else source
        facts = {"Noise": f"sd {figure(model.solved.noise_sd)}, {source}"}
    facts["Noise"] += _unit_of_weight(model)
    return facts


def _estimated_noise(model: Model[Solution]) -> str:
    known, estimate = model.recipe.noise.sd, model.solved.noise_sd
    if not isinstance(known, float):
        return f"sd {figure(estimate)}, from the residuals"
    if model.priors.groups or math.isnan(estimate):
        return f"sd {figure(known)}, as given"
    return f"sd {figure(known)}, as given (the residuals have {figure(estimate)})"


def _unit_of_weight(model: Model[Any]) -> str:
    is_precision = not model.recipe.noise.takes_sampling_weights
    return "; in a row of weight 1" if is_precision and model.stats._moments.has_weights else ""


def _add_df(model: Model[Any], header: list[str], rows: list[list[str]]) -> None:
    if sandwich := model.solved.sandwich:
        header.append("df")
        for row, df in zip(rows, sandwich.coefficient_df, strict=True):
            row.append(figure(df) if math.isnan(df) else f"{df:.{int(df < 99.95)}f}")


def method_name(recipe: Recipe) -> str:
    if recipe.l1_ratio:
        return "Lasso" if recipe.l1_ratio == 1 else "Elastic net"
    names = {"bayes": "Bayesian linear regression", "mle": "Least squares", "map": "Posterior mode"}
    return names.get(recipe.method, "Ridge regression")


def penalty_target(recipe: Recipe) -> str:
    slopes = "standardised slopes" if recipe.standardize else "slopes"
    mix = f", with l1_ratio {recipe.l1_ratio:g}" if 0 < recipe.l1_ratio < 1 else ""
    return f"on the {slopes}{mix}"


def estimator(model: Model[Any]) -> str:
    nodes = model.solved.nodes
    if model.recipe.method == "mle" and nodes and (nodes.scales.size or nodes.noise.is_censored):
        return (
            "REML"
            if model.recipe.reml or needs_reml(nodes.scales, nodes.source)
            else "Maximum likelihood"
        )
    return method_name(model.recipe)


def _title(model: Model[Any]) -> str:
    formula = model.stats._design.formula
    method = estimator(model)
    return method if formula is None else f"{method}: {' '.join(formula.split())}"


def _rows_used(model: Model[Any]) -> str:
    n, n_dropped = model.stats.n, model.stats.n_dropped
    reason = f" for missing values: {model.stats._dropped}".removesuffix(": ") if n_dropped else ""
    return f"{n:,.{0 if n == round(n) else 2}f} used, {n_dropped:,} dropped{reason}"


def r_squared(model: Model[Any]) -> dict[str, str]:
    """With no intercept the custom is to measure about zero, which flatters: both are given."""
    about_mean = share_explained(model, centred=True)
    if model.priors.intercept:
        return {"R²": about_mean} if about_mean else {}
    if not (about_zero := share_explained(model, centred=False)):
        return {}
    other = f"; {about_mean} about the mean" if about_mean else ""
    return {"R²": f"{about_zero} about zero, as there is no intercept{other}"}


def share_explained(model: Model[Any], centred: bool) -> str:
    return "" if model.priors.groups else share_text(explained(model, centred))


def share_text(share: float) -> str:
    if math.isnan(share):
        return ""
    digits = min(8, max(3, 1 - math.floor(math.log10(1 - share)))) if share < 1 - 1e-12 else 3
    return f"{round(share, digits) + 0.0:.{digits}f}"


def explained(model: Model[Any], centred: bool = True) -> float:
    """The coefficients' share of y's sum of squares, once any absorbed levels are taken out."""
    moments, solved = model.stats._moments, model.solved
    if model.recipe.noise.censoring:  # the response's own sum of squares is not known
        return math.nan
    if model.priors.absorbs:
        root = solved.nodes.source.plain.system.matrix
        left, total = (float(v @ v) for v in (root @ np.append(solved.theta, -1), root[:, -1]))
    else:
        total = float(moments.squares(centred)[-1])
        left = residual_squares(moments, solved.coordinates, solved.theta)
    is_rounding = total <= _ROUNDING * moments.squares(centred=True)[-1]
    return math.nan if is_rounding else 1 - left / total


def _cross_validation(cv: CrossValidation) -> str:
    least = np.argmin(cv.error)
    edge = ", at the smallest penalty tried" if least == len(cv.error) - 1 else ""
    return (
        f"{cv.n_folds}-fold cross-validation: mean squared error {cv.error[least]:.4g} ± "
        f"{cv.stderr[least]:.2g}{edge}. The largest penalty within one standard error is "
        f"{cv.one_se:.6g}"
    )


def _prior_and_advice(model: Model[Any]) -> tuple[str, list[str]]:
    prior = model.recipe.prior
    priors = model.priors
    n = model.stats.n
    if prior is None and priors.blocks:
        reason = "Shrink() was chosen because the distinct rows do not outnumber the columns."
        return _describe_prior(Shrink(), priors), [reason]
    advice = []
    flat_slopes = priors.flat_slopes
    if flat_slopes > 1 and n < _FEW_ROWS_PER_SLOPE * flat_slopes:
        advice.append(
            f"There are only {n / flat_slopes:.2g} rows for each slope. "
            "For better predictions, try prior=Shrink() (--prior shrink)."
        )
    stated = (
        f"; {sd_prior!r} on {sd_name(name, group.name)}"
        for group in priors.groups
        for term in group.terms
        for name, sd_prior in zip(term.names, term.sd_priors, strict=True)
        if sd_prior
    )
    return _describe_prior(prior, priors) + "".join(stated), advice


def _describe_prior(prior: PriorSpec, priors: PriorBlocks) -> str:
    stated = [(key, p) for key, p in entries(prior) if p._is_bounded or not isinstance(p, Flat)]
    if not stated:
        smooth = "a learnt smoothness for each curve; flat on the rest"
        return smooth if priors.bends else "flat on every coefficient"
    words = []
    for key, value in stated:
        if key == OTHERS:
            subject = "the slopes" if len(entries(prior)) == 1 else "the other slopes"
        else:
            subject = key if isinstance(key, str) else f"({', '.join(key)})"
        words.append(value._describe(subject))
    if priors.bends:
        words += ["a learnt smoothness for each curve"]
    described = (priors.proper, priors.bounds.columns if priors.bounds else None)
    rest = set(range(priors.k)).difference(*(some for some in described if some is not None))
    if rest:
        is_intercept = priors.intercept and rest == {0}
        words.append("flat on the intercept" if is_intercept else "flat on the rest")
    return "; ".join(words)
