"""From the sums of some cells to one linear answer for each level of `by` and each question."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._analysis.answers.averages import Cell, Totals
from bayeslin._analysis.answers.predictors import Predictors
from bayeslin._analysis.answers.settings import check_count
from bayeslin._base.values import Array
from bayeslin._design.designs import FormulaDesign
from bayeslin._engines.query import GroupRows, Query
from bayeslin._results.answers.quantities import Linear
from bayeslin._results.classical import joint_of

_MOST_MOVES = 20_000_000  # answers × levels


def cell_weights(totals: Totals, mixing: Any) -> Any:
    """(answers, cells). `mixing` is (answers, questions), and repeats for each level of `by`."""
    shares = np.array([sums[0] for sums in totals.sums.values()])
    places = np.array([cell.by * mixing.shape[1] + cell.question for cell in totals.sums])
    within = shares / np.bincount(places, shares)[places]
    by_question = sparse.csr_array((within, (places, np.arange(len(places)))))
    return sparse.kron(sparse.eye_array(len(totals.labels)), mixing, format="csr") @ by_question


def assembled(
    predictors: Predictors, totals: Totals, is_slope: Array, is_void: Array, weights: Any
) -> Linear:
    """`is_slope` and `is_void` say of each question whether it is a slope, and has no answer."""
    model = predictors.model
    cells = list(totals.sums)
    sums = np.array(list(totals.sums.values()))
    averages = sums[:, 1:] / sums[:, :1]
    is_infinite = ~np.isfinite(averages).all(axis=1)
    averages[is_infinite] = 0
    questions = [cell.question for cell in cells]
    is_prediction = ~is_slope[questions]

    coordinates = model.solved.coordinates
    width = len(predictors.design.slopes)
    X = averages[:, :width]
    offsets = averages[:, width]
    varying = averages[:, width + 1 :]
    slopes = np.pad(X, ((0, 0), (int(coordinates.intercept), 0)))
    x = np.where(is_prediction[:, None], coordinates.rows(X), slopes)
    offsets = offsets + coordinates.centre[-1] * is_prediction
    offsets[is_infinite | is_void[questions]] = np.nan

    groups = None
    if predictors.own or model.priors.absorbs:
        groups, is_unseen = _group_rows(predictors, cells, is_prediction, varying)
        offsets[is_unseen] = np.nan
    bends = averages[:, averages.shape[1] - model.priors.n_unseen_bends :]
    rows = Query(x, groups=groups, bends=bends if bends.any() else None)
    answers = Linear(model, joint_of(model), rows, offsets, 1.0 * is_prediction, weights)
    return _with_other_absorbed(predictors, answers)


def _group_rows(
    predictors: Predictors, cells: Sequence[Cell], is_prediction: Array, varying: Array
) -> tuple[GroupRows, Array]:
    """Each cell's levels; and whether one is absorbed but was not fitted, and so has no effect."""
    design, priors = predictors.design, predictors.model.priors.groups
    assert isinstance(design, FormulaDesign)
    widths = [len(design.varying(grouping.products)) for grouping in design.groupings]
    shape = len(cells), len(priors)
    Z = np.zeros((*shape, 1 + max(widths, default=0)))
    rows = GroupRows(np.full(shape, -1), Z, np.full(shape, "", object))
    is_unseen = np.zeros(len(cells), bool)
    for i, k in enumerate(predictors.own):
        start = sum(widths[:i])
        Z[:, k, 0] = is_prediction
        Z[:, k, 1 : 1 + widths[i]] = varying[:, start : start + widths[i]]
        for row, cell in enumerate(cells):
            if isinstance(level := cell.levels[i], int):
                rows.levels[row, k] = level
            else:
                rows.labels[row, k] = level
                is_unseen[row] |= priors[k].is_absorbed
    return rows, is_unseen


def _with_other_absorbed(predictors: Predictors, answers: Linear) -> Linear:
    """Put the other absorbed groupings at their average, beside one whose own levels count.

    Only sums over all the absorbed groupings are determined. So each row takes the others' first
    levels, and a prediction is then moved by the overall average, less the average over the
    grouping's own levels at those same first levels.
    """
    model, groups = answers.model, answers.rows.groups
    absorbed = [k for k, group in enumerate(model.priors.groups) if group.is_absorbed]
    asked = [k for k in absorbed if k in predictors.own]
    others = [k for k in absorbed if k not in asked]
    if not asked or not others:
        return answers
    assert groups is not None
    assert model.stats._groups is not None
    fitted = model.stats._groups.moments
    inner = max(asked, key=lambda k: len(fitted.levels[k].weights))
    sizes = fitted.levels[inner].weights
    n_added = len(sizes) + 1  # a row for each level, and then the overall average

    def extended(values: Array, fill: Any) -> Array:
        return np.concatenate([values, np.full((n_added, *values.shape[1:]), fill, values.dtype)])

    rows = GroupRows(
        extended(groups.levels, -1), extended(groups.Z, 0), extended(groups.labels, "")
    )
    is_prediction = extended(answers.is_prediction, 1)
    rows.levels[:-1, others] = 0
    rows.Z[:-1, others, 0] = is_prediction[:-1, None]
    added_levels = rows.levels[-n_added:-1]
    added_levels[:, inner] = np.arange(len(sizes))
    for outer in set(asked) - {inner}:
        links = fitted.links[min(inner, outer), max(inner, outer)]
        ends = dict(zip(sorted([inner, outer]), (links.first, links.second), strict=True))
        added_levels[ends[inner], outer] = ends[outer]
    rows.Z[-n_added:-1, asked, 0] = 1
    are_moved = np.round(answers.weights @ answers.is_prediction)[:, None]
    remedy = "Beside a second absorbed grouping, choose some of the levels with at=."
    check_count(int(np.count_nonzero(are_moved)), remedy, max(_MOST_MOVES // len(sizes), 10))
    moves = sparse.csr_array(are_moved) @ sparse.csr_array([[*(-sizes / sizes.sum()), 1]])
    bends = None if answers.rows.bends is None else extended(answers.rows.bends, 0)
    return replace(
        answers,
        rows=Query(extended(answers.rows.x, 0), groups=rows, bends=bends),
        offsets=extended(answers.offsets, 0),
        is_prediction=is_prediction,
        weights=sparse.hstack([answers.weights, moves], format="csr"),
    )
