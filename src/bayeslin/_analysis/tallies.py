"""Leave-one-out residuals, summed in groups along the fitted value and each predictor.

Residuals are normal scores, Φ⁻¹ of the leave-one-out cdf: standard normal if the model is right.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from bayeslin._analysis.held_out import Scorer
from bayeslin._base.values import Array, tails
from bayeslin._data.batch import Labels
from bayeslin._data.partitions import Partitioned
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._design.terms.summaries import Histogram

FITTED = "the fitted value"
TAIL_PROBABILITIES = 10.0 ** -np.arange(2, 9)
_MOST_PREDICTORS = 100
_MOST_LEVELS = 30
_CLIP = 3.5  # so that one outlier does not pass for curvature or uneven spread

Groups: TypeAlias = Array | list[str]  # the edges between tenths, or a category's levels


@dataclass(frozen=True, eq=False)
class Tally:
    """`sums[name]` is (5, groups): count, count inside the interval, Σz, Σz² and Σz⁴."""

    sums: dict[str, Array]
    beyond: Array  # counts beyond each of TAIL_PROBABILITIES, on either side
    influential: list[tuple[float, int]]  # Cook's distance, and the position among the rows read
    n_read: int
    audit: Array

    def __add__(self, other: Tally) -> Tally:
        later = [(distance, self.n_read + row) for distance, row in other.influential]
        sums, worst = _add_by_name(self.sums, other.sums), sorted(self.influential + later)[:-6:-1]
        n_read = self.n_read + other.n_read
        return Tally(sums, self.beyond + other.beyond, worst, n_read, self.audit + other.audit)


def _variables(scorer: Scorer, block: Block) -> dict[str, Array]:
    """The fitted value, and the predictors as the user knows them. A category gives its codes."""
    design, (coordinates, theta) = scorer.fit._stats._design, scorer.fit._solution
    found = {FITTED: coordinates.centre[-1] + coordinates.rows(block.X) @ theta}
    if not isinstance(design, FormulaDesign) or (batch := block.usable_batch()) is None:
        return found | dict(zip(design.slopes[:_MOST_PREDICTORS], block.X.T, strict=False))
    for request in design.requests()[:_MOST_PREDICTORS]:
        if not isinstance(batch.columns[request], Labels):
            found[request[0]] = batch.columns[request]
    for factor in design.categories[:_MOST_PREDICTORS]:
        if len(design.states[factor.text]) <= _MOST_LEVELS:
            found[factor.name] = factor.codes(design.scope(batch))
    return found


def _histograms(scorer: Scorer, step: int, block: Block) -> dict[str, Histogram]:
    counts = np.ones(len(block.X)) if block.counts is None else block.counts.astype(float)
    variables = _variables(scorer, block).items()
    return {name: Histogram.of(x[::step].astype(float), counts[::step]) for name, x in variables}


def _add_by_name(a: dict[str, Any], b: dict[str, Any]) -> dict[str, Any]:
    return {name: value + b[name] for name, value in a.items()}


def _tenths(histograms: dict[str, Histogram]) -> dict[str, Groups]:
    groups: dict[str, Groups] = {}
    for name, histogram in histograms.items():
        edges = histogram.inner_quantiles(9, histogram.low, histogram.high, distinct=False)
        groups[name] = np.array([histogram.low, *edges, histogram.high])
    return groups


def find_groups(scorer: Scorer, rows: Rows) -> dict[str, Groups]:
    """Tenths need not be exact, so beyond 100,000 rows an even sample of them is enough."""
    design, step = rows.design, scorer.fit._stats._moments.rows // 100_000 | 1
    histograms = rows.blocks.map(partial(_histograms, scorer, step))
    if isinstance(histograms, Partitioned):
        groups = histograms.conclude(_add_by_name, _tenths)
    else:
        groups = _tenths(histograms.reduce(_add_by_name))
    if isinstance(design, FormulaDesign):
        groups |= {f.name: design.states[f.text] for f in design.categories if f.name in groups}
    return groups


def tally(scorer: Scorer, groups: dict[str, Groups], level: float, block: Block) -> Tally:
    scored, joint = scorer.score(True, block), scorer.joint
    assert scored.cdf is not None
    is_defined = ~np.isnan(scored.cdf)
    counts, cdf = scored.counts * is_defined, np.where(is_defined, scored.cdf, 0.5)
    tail, z = np.minimum(cdf, 1 - cdf), np.clip(special.ndtri(cdf), -_CLIP, _CLIP)
    terms = counts * np.array([np.ones(len(z)), tail >= tails(level)[0], z, z * z, (z * z) ** 2])
    sums = {}
    for name, x in _variables(scorer, block).items():
        edges = groups[name]
        codes, size = (x, len(edges)) if isinstance(edges, list) else (_tenth(edges, x), 10)
        sums[name] = np.array([np.bincount(codes, term, size) for term in terms])

    # Cook's distance: how far leaving a row out moves its own fit, in sds, per coefficient.
    odd = np.flatnonzero(2 * tail < 0.005)
    query, levels = replace(scored.query[odd], noise=None), scorer.fit._stats._groups
    misfit = block.y[odd] - joint.coordinates.centre[-1] - joint.mean(query)
    size = len(joint.theta) + sum(map(len, levels.labels if levels else ()))
    moved = scored.residual[odd] - misfit
    with np.errstate(all="ignore"):
        distance = moved**2 / joint.variance(query) / min(size, scorer.fit.n)
    positions = odd if block.kept is None else block.kept[odd]
    influential = [
        (float(d), int(row)) for d, row in zip(distance, positions, strict=True) if d > 0.5
    ]
    beyond = (2 * tail < TAIL_PROBABILITIES[:, None]) @ counts
    return Tally(sums, beyond, sorted(influential)[:-6:-1], block.n, scored.audit)


def _tenth(edges: Array, x: Array) -> Array:
    """Ties go down, except at the largest value, so that a rare 0 or 1 keeps its own group."""
    return np.where(x >= edges[-1], 9, np.searchsorted(edges[1:-1], x))
