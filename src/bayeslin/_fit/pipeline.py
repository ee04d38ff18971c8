"""Every fit: open the data once, learn the design, reduce, choose a route, and solve."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._base.reuse import reused
from bayeslin._design.rows import Rows
from bayeslin._fit.binding import bind
from bayeslin._fit.cross_validation import CrossValidation, cross_validate
from bayeslin._fit.default_prior import needs_shrinking
from bayeslin._fit.forgetting import followed_by, with_regained_freedom, with_spent_freedom
from bayeslin._fit.growing import check_knots_suffice, is_better, with_more_knots
from bayeslin._fit.margins import without_spanned_margins
from bayeslin._fit.reading import (
    Data,
    added_rows,
    checked_discount,
    explain_range,
    gather,
    statistics_of,
)
from bayeslin._fit.recipe import Model, Problem, Recipe
from bayeslin._fit.refinement import polished
from bayeslin._fit.routes import choose_route
from bayeslin._fit.statistics import SufficientStats
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.shrink import Shrink
from bayeslin._stats.factors import OutOfRange
from bayeslin._stats.moments import Moments

_FEW_ROWS = 50  # an update of no more cannot show that a curve is too stiff
_MOST_CORRECTIONS = 3  # of the degrees of freedom after a discount. One is nearly always enough


def fit_model(recipe: Recipe, data: Data) -> Model[Any]:
    rows, stats, folds = gather(data, recipe.noise)
    return solvers(recipe, [(stats, rows)], folds)[0]().remembering(data.weights)


def statistics(data: Data) -> SufficientStats:
    """Their curves cannot grow later, so they get the knots that the default fit would."""
    rows, stats, _ = gather(data)
    if any(curve.smooth.spline.k is None for curve in stats._design.curves):
        with suppress(BayeslinError):  # rows may be too few to fit until more are added
            return _with_enough_knots(Recipe("bayes"), stats, rows).stats
    return stats


def solvers(
    recipe: Recipe,
    responses: Sequence[tuple[SufficientStats, Rows | None]],
    folds: Sequence[Moments],
) -> list[Callable[[], Model[Any]]]:
    """What gives each response's model. The folds, if any, have a column for each response."""
    if recipe.penalty is not None or recipe.method not in ("ridge", "lasso"):
        return [partial(_with_enough_knots, recipe, stats, rows) for stats, rows in responses]
    curves = cross_validate([recipe.penalised(stats) for stats, _ in responses], folds)
    pairs = zip(responses, curves, strict=True)
    return [partial(_at_best, recipe, stats, cv) for (stats, _), cv in pairs]


def _with_enough_knots(recipe: Recipe, stats: SufficientStats, rows: Rows | None) -> Model[Any]:
    """Curves with no stated k get more knots for as long as that explains the rows better."""
    model = solve(recipe, stats, rows)
    while rows is not None and (design := with_more_knots(model, rows)):
        rows = rows.in_design(design)
        grown = solve(recipe, statistics_of(rows, recipe.noise), rows)
        if not is_better(grown, model):
            break
        model = grown
    return model


def _at_best(recipe: Recipe, stats: SufficientStats, cv: CrossValidation) -> Model[Any]:
    return replace(solve(replace(recipe, penalty=cv.best), stats), cv=cv)


def solve(
    recipe: Recipe,
    stats: SufficientStats,
    rows: Rows | None = None,
    priors: PriorBlocks | None = None,
) -> Model[Any]:
    priors = priors or bound_priors(recipe, stats)
    stats = with_spent_freedom(stats, priors)
    problem = Problem(recipe, stats, priors, rows)
    route = choose_route(problem)
    try:
        solved = route.engine(problem)
    except OutOfRange:
        raise explain_range(rows) from None
    if route.polishes and rows and (better := polished(rows, stats, solved)):
        return solve(recipe, better, priors=priors)
    model = Model(recipe, stats, priors, solved)
    for _ in range(_MOST_CORRECTIONS):
        if (corrected := with_regained_freedom(model)) is None:
            break
        model = Model(recipe, corrected, priors, route.engine(replace(problem, stats=corrected)))
    return model


def bound_priors(recipe: Recipe, stats: SufficientStats) -> PriorBlocks:
    is_default = recipe.prior is None and recipe.method == "bayes"
    prior = Shrink() if is_default and needs_shrinking(recipe, stats) else recipe.prior
    return reused("priors", partial(bind, prior, stats._design), prior, stats._design)


def update_model(
    model: Model[Any], data: Any, y: Any, discount: float, counts: Any, weights: Any
) -> Model[Any]:
    recipe, priors = model.recipe, model.priors
    if recipe.noise._needs_rows:
        raise BayeslinError(
            f"A model with {recipe.noise!r} cannot be updated: it {recipe.noise._needs_rows}, and "
            "those are not kept. Fit again on all the rows."
        )
    rate = checked_discount(discount)
    added, rows = added_rows(model.stats, recipe.noise, data, y, counts, weights, rate > 0)
    is_prior_given = recipe.prior is not None and not priors.learns
    is_all_given = recipe.method == "bayes" and is_prior_given and recipe.noise._family == "known"
    stats = followed_by(model.stats, added, rate, learns_scales=not is_all_given)
    stats = without_spanned_margins(stats)
    is_default_open = recipe.prior is None and (priors.blocks or stats.n <= priors.k)
    is_settled = not is_default_open and stats._design.names == model.stats._design.names
    updated = solve(recipe, stats, priors=priors if is_settled else None)
    if rows is not None and added._moments.rows > _FEW_ROWS:
        check_knots_suffice(updated, rows.in_design(stats._design) if stats._whole else rows)
    return updated
