"""Leave-one-out residuals, summed in groups along the fitted value and each predictor.

Residuals are normal scores, Φ⁻¹ of the leave-one-out cdf: standard normal if the model is right.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from bayeslin._analysis.checks.evidence import Evidence
from bayeslin._analysis.checks.gathering import Gathered
from bayeslin._analysis.checks.piles import Extremes
from bayeslin._analysis.checks.shape import Shape
from bayeslin._analysis.checks.suspects import Suspects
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
MOST_LISTED = 5
_MOST_PREDICTORS = 100
_MOST_LEVELS = 30
_CLIP = 3.5  # so that one outlier does not pass for curvature or uneven spread

Groups: TypeAlias = Array | list[str]  # the edges between tenths, or a category's levels


@dataclass(frozen=True, eq=False)
class Tally:
    """`sums[name]` is (6, groups): count, count inside the interval, Σz, Σz², Σz⁴ and Σx."""

    sums: dict[str, Array]
    shape: Shape
    samples: Gathered
    extremes: Extremes  # of the response, in its column's own units
    wildest: list[tuple[float, int]]  # minus the chance of so large an error, and the position
    influential: list[tuple[float, int]]  # Cook's distance, and the position among the rows read
    n_read: int
    log_score: float
    log_y: float  # Σ log y over the rows that have a density; NaN if any y has none
    audit: Array

    def __add__(self, other: Tally) -> Tally:
        def worst(first: list[tuple[float, int]], second: list[tuple[float, int]]) -> Any:
            return _worst(first + [(size, self.n_read + row) for size, row in second])

        return Tally(
            add_by_name(self.sums, other.sums),
            self.shape + other.shape,
            self.samples + other.samples,
            self.extremes + other.extremes,
            worst(self.wildest, other.wildest),
            worst(self.influential, other.influential),
            self.n_read + other.n_read,
            self.log_score + other.log_score,
            self.log_y + other.log_y,
            self.audit + other.audit,
        )


def _worst(rows: Iterable[tuple[float, int]]) -> list[tuple[float, int]]:
    return sorted(rows, key=lambda row: (-row[0], row[1]))[:MOST_LISTED]


def _raw_response(scorer: Scorer, block: Block) -> Array:
    design = scorer.fit._stats._design
    batch = block.usable_batch()
    if isinstance(design, FormulaDesign) and design.response and batch:
        requests = set(design.needs(design.response))
        is_one_column = len(requests) == 1 and (request := requests.pop())[1] == "number"
        return np.asarray(batch.columns[request]) if is_one_column else np.zeros(len(block.y))
    return block.response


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
    if design.groupings or scorer.is_serial:  # noise often grows with a time that is no predictor
        known = {name.casefold() for name in found} | {n.casefold() for n, _ in design.requests()}
        clocks = Suspects.of(scorer.fit, block).clocks.items()
        found |= {name: times for name, times in clocks if name.casefold() not in known}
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
    design = rows.design
    step = scorer.fit._stats._moments.rows // 100_000 | 1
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
    return replace(total, samples=Gathered()), Evidence.of(total.samples)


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
    counts = scored.counts * is_defined
    cdf = np.where(is_defined, scored.cdf, 0.5)
    cdf = np.minimum(cdf, 1)  # a mixture's may pass 1 by rounding
    tail = np.minimum(cdf, 1 - cdf)
    z = np.clip(special.ndtri(cdf), -_CLIP, _CLIP)
    terms = counts * np.array([np.ones(len(z)), tail >= tails(level)[0], z, z * z, (z * z) ** 2])
    sums = {}
    variables = _variables(scorer, block)
    samples = Gathered()
    for name, x in variables.items():
        if name not in groups:
            continue
        edges = groups[name]
        codes, size = (x, len(edges)) if isinstance(edges, list) else (_tenth(edges, x), 10)
        sums[name] = np.array([np.bincount(codes, term, size) for term in (*terms, counts * x)])
    if with_samples:
        scores = np.where(is_defined, z, np.nan)
        samples = Gathered.of(scorer.fit, block, scores, variables[FITTED], scored.counts)

    # Cook's distance: how far leaving a row out moves its own fit, in sds, per coefficient.
    odd = np.flatnonzero(2 * tail < 0.01)
    query = replace(scored.query[odd], noise=None)
    levels = scorer.fit._stats._groups
    misfit = block.y[odd] - joint.coordinates.centre[-1] - joint.mean(query)
    size = len(joint.theta) + sum(map(len, levels.labels if levels else ()))
    moved = scored.residual[odd] - misfit
    with np.errstate(all="ignore"):
        distance = moved**2 / joint.variance(query) / min(size, scorer.fit.n)
    positions = odd if block.kept is None else block.kept[odd]
    influential = [
        (float(d), int(row))
        for d, row, chance in zip(distance, positions, 2 * tail[odd], strict=True)
        if d > 0.5 and chance < 0.005
    ]
    wildest = _worst(zip((-2 * tail[odd]).tolist(), positions.tolist(), strict=True))
    extremes = Extremes.of(_raw_response(scorer, block), scored.counts)
    log_score = float(counts @ np.where(is_defined, scored.logpdf, 0))
    observed = counts * (block.keys.get(SIDES, 0) == 0)
    log_y = float(observed @ np.log(block.y)) if (block.y > 0).all() else np.nan
    rows = wildest, _worst(influential), block.n
    shape = Shape.of(cdf, z, counts)
    return Tally(sums, shape, samples, extremes, *rows, log_score, log_y, scored.audit)


def _tenth(edges: Array, x: Array) -> Array:
    """Ties go down, except at the largest value, so that a rare 0 or 1 keeps its own group."""
    tenths = np.full(len(x), len(edges) - 2, np.int8)
    for edge in edges[1:-1]:  # so few comparisons are quicker than a search
        tenths -= x <= edge
    return np.where(x >= edges[-1], 9, tenths).astype(np.intp)
