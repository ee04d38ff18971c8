"""Leave-one-out residuals, summed in groups along the fitted value and each predictor.

Residuals are normal scores, Φ⁻¹ of the leave-one-out cdf: standard normal if the model is right.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from bayeslin._analysis.checks.evidence import Evidence, sample_errors
from bayeslin._analysis.checks.shape import Shape
from bayeslin._analysis.held_out import Scorer
from bayeslin._base.parts import add_by_name
from bayeslin._base.values import Array, tails
from bayeslin._data.batch import Labels
from bayeslin._data.partitions import Partitioned
from bayeslin._design.blocks import SIDES, Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._design.terms.summaries import Histogram
from bayeslin._engines.joint import JointPosterior

FITTED = "the fitted value"
_MOST_PREDICTORS = 100
_MOST_LEVELS = 30
_CLIP = 3.5  # so that one outlier does not pass for curvature or uneven spread

Groups: TypeAlias = Array | list[str]  # the edges between tenths, or a category's levels


@dataclass(frozen=True, eq=False)
class Tally:
    """`sums[name]` is (6, groups): count, count inside the interval, Σz, Σz², Σz⁴ and Σx."""

    sums: dict[str, Array]
    shape: Shape
    samples: dict[Any, Any]  # for `Evidence`
    influential: list[tuple[float, int]]  # Cook's distance, and the position among the rows read
    n_read: int
    log_score: float
    log_y: float  # Σ log y over the rows that have a density; NaN if any y has none
    audit: Array

    def __add__(self, other: Tally) -> Tally:
        later = [(distance, self.n_read + row) for distance, row in other.influential]
        return Tally(
            add_by_name(self.sums, other.sums),
            self.shape + other.shape,
            add_by_name(self.samples, other.samples),
            sorted(self.influential + later)[:-6:-1],
            self.n_read + other.n_read,
            self.log_score + other.log_score,
            self.log_y + other.log_y,
            self.audit + other.audit,
        )


def _variables(scorer: Scorer, block: Block) -> dict[str, Array]:
    """The fitted value, and the predictors as the user knows them. A category gives its codes."""
    design, (coordinates, theta) = scorer.fit._stats._design, scorer.fit._solution
    start = coordinates.centre[-1] + (0 if block.offset is None else block.offset)
    found = {FITTED: start + coordinates.rows(block.X) @ theta}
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
        groups = histograms.conclude(add_by_name, _tenths)
    else:
        groups = _tenths(histograms.reduce(add_by_name))
    if isinstance(design, FormulaDesign):
        groups |= {f.name: design.states[f.text] for f in design.categories if f.name in groups}
    return groups


def tally_rows(
    scorer: Scorer, rows: Rows, groups: dict[str, Groups], level: float, with_samples: bool = True
) -> tuple[Tally, Evidence]:
    # Cook's distance is in plain sds, as a sandwich's grow with the very row that is judged.
    joint = scorer.joint.uncorrected
    tallies = rows.blocks.map(partial(_tally, scorer, joint, groups, level, with_samples))
    if isinstance(tallies, Partitioned):
        return tallies.conclude(operator.add, _tested)
    return _tested(tallies.reduce(operator.add))


def _tested(total: Tally) -> tuple[Tally, Evidence]:
    return replace(total, samples={}), Evidence.of(total.samples)


def _tally(
    scorer: Scorer,
    joint: JointPosterior,
    groups: dict[str, Groups],
    level: float,
    with_samples: bool,
    block: Block,
) -> Tally:
    scored = scorer.score(True, block)
    assert scored.cdf is not None
    is_defined = ~np.isnan(scored.cdf)
    counts, cdf = scored.counts * is_defined, np.where(is_defined, scored.cdf, 0.5)
    cdf = np.minimum(cdf, 1)  # a mixture's may pass 1 by rounding
    tail, z = np.minimum(cdf, 1 - cdf), np.clip(special.ndtri(cdf), -_CLIP, _CLIP)
    terms = counts * np.array([np.ones(len(z)), tail >= tails(level)[0], z, z * z, (z * z) ** 2])
    sums, variables, samples = {}, _variables(scorer, block), {}
    for name, x in variables.items():
        edges = groups[name]
        codes, size = (x, len(edges)) if isinstance(edges, list) else (_tenth(edges, x), 10)
        sums[name] = np.array([np.bincount(codes, term, size) for term in (*terms, counts * x)])
    if with_samples:
        scores = np.where(is_defined, z, np.nan)
        samples = sample_errors(scorer.fit, block, scores, variables[FITTED], scored.counts)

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
    shape, worst = Shape.of(cdf, z, counts), sorted(influential)[:-6:-1]
    log_score = float(counts @ np.where(is_defined, scored.logpdf, 0))
    observed = counts * (block.keys.get(SIDES, 0) == 0)
    log_y = float(observed @ np.log(block.y)) if (block.y > 0).all() else np.nan
    return Tally(sums, shape, samples, worst, block.n, log_score, log_y, scored.audit)


def _tenth(edges: Array, x: Array) -> Array:
    """Ties go down, except at the largest value, so that a rare 0 or 1 keeps its own group."""
    return np.where(x >= edges[-1], 9, np.searchsorted(edges[1:-1], x))
