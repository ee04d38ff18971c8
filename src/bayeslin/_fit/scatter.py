"""A grouped fit's intervals, beside those that its groups' own scatter gives.

With u a whitened row's influence on a coefficient and e its residual, a group adds Σ u·e to that
coefficient. The model says that this has the variance Σ u². If the groups' sums scatter by more,
something that they share is missing from the model, and that is usually a slope.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from bayeslin._base.values import Array
from bayeslin._design.editing import slope_terms, written
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.sandwich.at_node import AtNode
from bayeslin._fit.group_sample import GroupSample
from bayeslin._fit.queries import query_of
from bayeslin._fit.recipe import Alarm, Model

_LEAST_RATIO = 1.2
_CHANCE = 0.01
_LEAST_GROUPS = 4
_MOST_COEFFICIENTS = 50
_CLIP = 4.0  # so that one wild row does not speak for its group


def alarms(model: Model[Any], joint: NodePosterior, samples: dict[int, GroupSample]) -> list[Alarm]:
    """`joint` is the model's posterior, or one that stands in for it."""
    model = replace(model, solved=joint.at_one_node())
    found = (_alarm(model, k, sample.cut(), len(samples)) for k, sample in samples.items())
    return [alarm for alarm in found if alarm]


def _alarm(model: Model[Any], grouping: int, sample: GroupSample, n_tests: int) -> Alarm | None:
    design: Any = model.stats._design
    series = model.stats._series
    rows = sample.rows(design)
    if series:
        if sample.thinning < 1 or grouping in series.moving:  # a row needs the one before it
            return None
        from bayeslin._fit.past import with_past

        rows = with_past(model, rows)
    fit = AtNode.of_node(model.solved, None)
    (block,) = rows.blocks
    weights = np.ones(len(block.y)) if block.weights is None else block.weights
    query = query_of(model, block, 1 / weights)
    assert query.groups is not None
    e, u = fit.white_rows(query, block.y - model.solved.coordinates.centre[-1])[0]
    e = np.clip(e, -_CLIP, _CLIP)
    u = u if block.counts is None else u * np.sqrt(block.counts)[:, None]
    levels = query.groups.levels[:, grouping]
    codes = np.unique(levels, return_inverse=True)[1]
    if codes.max() + 1 < _LEAST_GROUPS:
        return None

    in_curves = {j for curve in design.curves for j in curve.bends}
    slopes = [j for j in range(design.intercept, len(design.names)) if j not in in_curves]
    slopes = [j for j in slopes if fit.root[j].any()][:_MOST_COEFFICIENTS]
    excess, chances = _scatter(codes, u @ fit.root[slopes].T, e)
    share = (codes.max() + 1) / model.solved.nodes.grouped.layout.sizes[grouping]
    variances = (fit.root[slopes] ** 2).sum(axis=1)
    ratios = np.sqrt(1 + np.maximum(excess, 0) / (share * sample.thinning**2 * variances))
    ratios *= chances < _CHANCE / max(len(slopes) * n_tests, 1)
    if ratios.max(initial=0) < _LEAST_RATIO:
        return None

    group = design.groupings[grouping]
    varying = {written(design.factors[name]) for product in group.products for name, _ in product}
    terms = {j: term for j, term in slope_terms(design, 2).items() if term not in varying}
    terms |= {j: c.smooth.variables for c in design.curves for j in c.columns if j in slopes}
    columns = u @ np.linalg.pinv(fit.root)[:, list(terms)]
    # The slope to add is the one that scatters most, if it does so beyond chance.
    of_terms = _scatter(codes, columns, e)[1]
    slope = list(terms.values())[np.argmin(of_terms)] if of_terms.min(initial=1) < _CHANCE else ""
    worst = slopes[int(np.argmax(ratios))]
    return Alarm(group.name, design.names[worst], float(ratios.max()), slope)


def _scatter(codes: Array, u: Array, e: Array) -> tuple[Array, Array]:
    """For each column: the groups' squared sums less their variances, and the p-value of that."""
    sums, variances = np.zeros((2, codes.max() + 1, u.shape[1]))
    for j, column in enumerate(u.T):
        sums[:, j], variances[:, j] = np.bincount(codes, column * e), np.bincount(codes, column**2)
    expected = variances.sum(axis=0) + 1e-300
    seen = (sums**2).sum(axis=0)
    df = expected**2 / ((variances**2).sum(axis=0) + 1e-300)  # Satterthwaite's
    return seen - expected, np.nan_to_num(special.chdtrc(df, df * seen / expected), nan=1.0)
