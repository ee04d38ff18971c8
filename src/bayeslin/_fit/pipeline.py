"""Every fit: open the data once, learn the design, reduce, and solve."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._base.reuse import reused
from bayeslin._base.threads import blas_for
from bayeslin._design.rows import Rows
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._fit.adding import added_rows, checked_discount
from bayeslin._fit.binding import bind
from bayeslin._fit.cross_validation import CrossValidation, cross_validate
from bayeslin._fit.default_prior import needs_shrinking
from bayeslin._fit.folds import check_fold_sizes
from bayeslin._fit.forgetting import followed_by, with_regained_freedom, with_spent_freedom
from bayeslin._fit.growing import can_grow, check_knots_suffice, is_better, with_more_knots
from bayeslin._fit.margins import without_spanned_margins
from bayeslin._fit.penalising import cross_validated, penalised_columns, penalty_problem
from bayeslin._fit.reading import Data, gather
from bayeslin._fit.recipe import Alarm, Model, Problem, Recipe
from bayeslin._fit.reducing import explain_range, statistics_of
from bayeslin._fit.refinement import polished
from bayeslin._fit.refusals import check_combination, why_rows_are_needed
from bayeslin._fit.solving import solved as solution_of
from bayeslin._fit.statistics import SufficientStats
from bayeslin._fit.unexplained import residual_shape
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.shrink import Shrink
from bayeslin._stats.factors import OutOfRange
from bayeslin._stats.moments import Moments

_FEW_ROWS = 50  # an update of no more cannot show that a curve is too stiff
_MOST_CORRECTIONS = 3  # of the degrees of freedom after a discount. One is nearly always enough


def fit_model(recipe: Recipe, data: Data) -> Model[Any]:
    read = gather(data, recipe.noise, with_samples=recipe.method in ("bayes", "mle"))
    (solver,) = solvers(recipe, [(read.stats, read.rows)], read.folds, data.folds)
    with _threads(read.stats):
        model = solver().remembering(data.weights)
        if read.samples and read.rows:
            model.alarms = _alarms(model, read.rows, read.samples)
    if read.rows and not recipe.noise.is_plain:
        model.residuals = residual_shape(model, read.rows)
    return model


def _threads(stats: SufficientStats) -> AbstractContextManager[None]:
    """A grouped solve is mostly loops over levels, which BLAS's idle threads would slow."""
    if stats._groups is None:
        return nullcontext()
    return blas_for(max(len(stats._design.names), stats._groups.moments.n_lesser_effects))


def rough(recipe: Recipe, priors: PriorBlocks) -> Recipe:
    """The nearest posterior that is quick, and linear in the response."""
    prior = recipe.prior
    if priors.is_sampled:
        prior = Shrink() if priors.blocks else None
    return Recipe("bayes", prior, recipe.noise, is_rough=True)


def _alarms(model: Model[Any], rows: Rows, samples: dict[int, Any]) -> list[Alarm]:
    from bayeslin._fit.scatter import alarms  # which needs Numba

    joint = model.solved.joint
    if not isinstance(joint, NodePosterior):
        rows = rows if rows.design is model.stats._design else rows.in_design(model.stats._design)
        joint = solve(rough(model.recipe, model.priors), model.stats, rows).solved
    return alarms(model, joint, samples)


def statistics(data: Data) -> SufficientStats:
    """Their curves cannot grow later, so they get the knots that the default fit would."""
    read = gather(data)
    stats = read.stats
    if any(side.spline.k is None for curve in stats._design.curves for side in curve.smooth.sides):
        with suppress(BayeslinError):  # rows may be too few to fit until more are added
            return _grown(Recipe("bayes"), stats, read.rows)[0].stats
    return stats


def solvers(
    recipe: Recipe,
    responses: Sequence[tuple[SufficientStats, Rows | None]],
    folds: Sequence[Moments],
    asked: object,
) -> list[Callable[[], Model[Any]]]:
    """What gives each response's model. The folds, if any, have a column for each response.

    `asked` is the verb's `folds`.
    """
    if recipe.penalty is not None or recipe.method not in ("ridge", "lasso"):
        return [partial(_fitted, recipe, stats, rows) for stats, rows in responses]
    problems = [Problem(recipe, stats, bound_priors(recipe, stats)) for stats, _ in responses]
    check_combination(recipe, problems[0].priors)
    if not problems[0].is_plain:
        return [partial(_validated, recipe, stats, rows, asked) for stats, rows in responses]
    check_fold_sizes([fold.rows for fold in folds], asked)
    curves = cross_validate([penalty_problem(problem) for problem in problems], folds)
    pairs = zip(responses, curves, strict=True)
    return [partial(_at_best, recipe, stats, None, cv) for (stats, _), cv in pairs]


def _fitted(recipe: Recipe, stats: SufficientStats, rows: Rows | None) -> Model[Any]:
    if _judge(recipe, stats) == recipe:
        return _grown(recipe, stats, rows)[0]
    return solve(recipe, *with_enough_knots(recipe, stats, rows))


def with_enough_knots(
    recipe: Recipe, stats: SufficientStats, rows: Rows | None
) -> tuple[SufficientStats, Rows | None]:
    if rows is None or not can_grow(stats._design):
        return stats, rows
    check_combination(recipe, bound_priors(recipe, stats))
    model, rows = _grown(_judge(recipe, stats), stats, rows)
    return model.stats, rows


def _judge(recipe: Recipe, stats: SufficientStats) -> Recipe:
    """The nearest recipe whose posterior has an evidence, by which knots can be compared."""
    if not can_grow(stats._design):
        return recipe
    is_shrunk = recipe.penalty != 0 and recipe.method in ("ridge", "lasso")
    is_shrunk |= bound_priors(recipe, stats).is_sampled
    prior = Shrink() if is_shrunk and len(penalised_columns(stats._design)) else recipe.prior
    return Recipe("bayes", prior, recipe.noise.without_sandwich, recipe.sampling)


def _grown(
    recipe: Recipe, stats: SufficientStats, rows: Rows | None
) -> tuple[Model[Any], Rows | None]:
    """Curves with no stated k get more knots for as long as that explains the rows better."""
    model = solve(recipe, stats, rows)
    while rows is not None and (design := with_more_knots(model, rows)):
        more = rows.in_design(design)
        grown = solve(recipe, statistics_of(more, recipe.noise), more)
        if not is_better(grown, model):
            break
        model, rows = grown, more
    return model, rows


def _validated(
    recipe: Recipe, stats: SufficientStats, rows: Rows | None, asked: object
) -> Model[Any]:
    stats, rows = with_enough_knots(recipe, stats, rows)
    cv = cross_validated(Problem(recipe, stats, bound_priors(recipe, stats), rows), asked)
    return _at_best(recipe, stats, rows, cv)


def _at_best(
    recipe: Recipe, stats: SufficientStats, rows: Rows | None, cv: CrossValidation
) -> Model[Any]:
    return replace(solve(replace(recipe, penalty=cv.best), stats, rows), cv=cv)


def solve(
    recipe: Recipe,
    stats: SufficientStats,
    rows: Rows | None = None,
    priors: PriorBlocks | None = None,
) -> Model[Any]:
    priors = priors or bound_priors(recipe, stats)
    stats = with_spent_freedom(stats, priors)
    problem = Problem(recipe, stats, priors, rows)
    try:
        solved: Any = solution_of(problem)
    except OutOfRange:
        raise explain_range(rows) from None
    is_flat = recipe.method == "bayes" and recipe.noise.is_plain and not priors.blocks
    is_flat &= priors.bounds is None
    if is_flat and problem.is_plain and rows and (better := polished(rows, stats, solved)):
        return solve(recipe, better, priors=priors)
    model = Model(recipe, stats, priors, solved)
    for _ in range(_MOST_CORRECTIONS):
        if (corrected := with_regained_freedom(model)) is None:
            break
        model = Model(recipe, corrected, priors, solution_of(replace(problem, stats=corrected)))
    return model


def bound_priors(recipe: Recipe, stats: SufficientStats) -> PriorBlocks:
    is_default = recipe.prior is None and recipe.method == "bayes"
    prior = Shrink() if is_default and needs_shrinking(recipe, stats) else recipe.prior
    return reused("priors", partial(bind, prior, stats._design), prior, stats._design)


def update_model(
    model: Model[Any], data: Any, y: Any, discount: float, counts: Any, weights: Any
) -> Model[Any]:
    recipe, priors = model.recipe, model.priors
    _check_one_pass(recipe, model.stats)
    rate = checked_discount(discount)
    added, rows = added_rows(model.stats, recipe.noise, data, y, counts, weights, rate > 0)
    is_prior_given = recipe.prior is not None and not priors.learns
    is_all_given = recipe.method == "bayes" and is_prior_given and recipe.noise.is_known
    stats = followed_by(model.stats, added, rate, learns_scales=not is_all_given)
    stats = without_spanned_margins(stats)
    _check_one_pass(recipe, stats)  # the new rows may have made the times irregular
    is_default_open = recipe.prior is None and (priors.blocks or stats.n <= priors.k)
    is_settled = not is_default_open and stats._design.names == model.stats._design.names
    updated = solve(recipe, stats, priors=priors if is_settled else None)
    if rows is not None and added._moments.rows > _FEW_ROWS:
        check_knots_suffice(updated, rows.in_design(stats._design) if stats._whole else rows)
    return updated


def _check_one_pass(recipe: Recipe, stats: SufficientStats) -> None:
    if reason := why_rows_are_needed(recipe.noise, stats):
        raise BayeslinError(
            f"A model with {recipe.noise!r} cannot be updated: it {reason}, and those are not "
            "kept. Fit again on all the rows."
        )
