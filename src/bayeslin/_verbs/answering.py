"""Means and effects, in the response's own terms."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayeslin._analysis.answers.questions import average_effects, average_predictions
from bayeslin._base.errors import BayeslinError, given
from bayeslin._fit.recipe import Model
from bayeslin._results.answers.effects import Effects
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior


def means(
    fit: Posterior | Estimate,
    data: Any,
    column: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    *,
    counts: Any = None,
    original_scale: bool = False,
) -> Effects:
    """The average prediction over the rows of `data`, with `column` set to each of its levels.

    It is for an average group, unless a grouping's level is set. It carries on no residual.

    Args:
        column: Or a list of columns, for every combination of their levels. A grouping gives each
            level's own mean.
        at: Values to set columns to, as in {"x": [1, 2]}. A number needs them, unless it holds
            only 0 and 1.
        counts: How much each row counts in the average. By default, the fit's column of counts,
            times its sampling weights if it has `Sandwich`. False counts each row once.
        original_scale: For a response such as `log(price)`, the mean of `price`, over all groups.

    >>> rows = {"arm": list("aaabbbccc"), "y": [4, 5, 6, 8, 9, 7, 5, 7, 6]}
    >>> means = bl.means(bl.fit("y ~ arm", rows), rows, "arm")
    >>> means.names, means.mean.round(1)
    (['a', 'b', 'c'], array([5., 8., 6.]))
    """
    columns = [] if column is None else column if isinstance(column, list | tuple) else [column]
    model = _model(fit, "means")
    names = [*map(str, columns)]
    return average_predictions(model, data, names, _checked(at), counts, bool(original_scale))


def effects(
    fit: Posterior | Estimate,
    data: Any,
    column: str,
    by: Any = None,
    relative: bool = False,
    *,
    at: Mapping[str, Any] | None = None,
    counts: Any = None,
    original_scale: bool = False,
) -> Effects:
    """The average slope of a number over the rows of `data`, or each level against the baseline.

    Args:
        column: One that holds only 0 and 1 is taken as two levels. A logarithm that the formula
            has, such as "log(price)", gives the slope in that: an elasticity.
        by: A column, or a label for each row. Each level gets the average over its own rows.
            Labels that hold different groups get those groups' own effects, unless the formula
            lets the effect differ by `by`.
        relative: As a fraction of the baseline's mean, or for a slope of the mean prediction. For a
            transformed response, it is the relative change in the column itself.
        at: Values to set columns to, with an answer for each. For `column` itself, they are where
            its slope is taken; or the levels to compare, with the baseline first.
        counts, original_scale: As in `means`.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2, 3, 10, 15, 27, 35, 50, 63]}
    >>> slope = bl.effects(bl.fit("y ~ poly(x, 2)", rows), rows, "x")
    >>> slope.mean.round(1), slope.interval().round(1)
    (array([8.9]), array([[8.3, 9.5]]))
    """
    model = _model(fit, "effects")
    at = _checked(at)
    return average_effects(
        model, data, str(column), by, bool(relative), counts, at, bool(original_scale)
    )


def _checked(at: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not isinstance(at, Mapping | None):
        raise BayeslinError("at must be a dict, such as {'x': [1, 2]}.")
    return at or {}


def _model(fit: Posterior | Estimate, verb: str) -> Model[Any]:
    if not isinstance(fit, Posterior | Estimate):
        raise BayeslinError(f"{verb} needs a Posterior or an Estimate, not {given(fit)}.")
    return fit._model
