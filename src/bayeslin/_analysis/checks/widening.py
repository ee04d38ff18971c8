"""How much wider the coefficients' intervals would be, were a dependence allowed for.

A coefficient is Σ uᵢyᵢ, so errors with covariances cᵢⱼ add Σ uᵢuⱼcᵢⱼ over pairs to its variance
(Moulton 1986). This takes a second pass over the rows, which is made only where a test has failed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bayeslin._analysis.checks.clusters import Levels, terms_of
from bayeslin._analysis.checks.serial import Series
from bayeslin._analysis.checks.suspects import Label, Order, Suspects
from bayeslin._analysis.held_out import Scorer
from bayeslin._base.parts import add_by_name
from bayeslin._base.threads import spans
from bayeslin._base.values import EPS, Array
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Query
from bayeslin._fit.pipeline import solve
from bayeslin._fit.queries import query_of
from bayeslin._fit.recipe import Model
from bayeslin._linalg.student import t_logpdf
from bayeslin._noise.parts import NoiseParts

_MOST_COEFFICIENTS, _MOST_IF_GROUPED = 30, 8
_MOST_LEVELS = 10


def with_plain_noise(model: Model[JointPosterior]) -> Model[JointPosterior]:
    """The model whose covariance is σ²(XᵀX)⁻¹, or what its priors make of that."""
    if model.recipe.noise.is_plain:
        return model
    recipe, stats = replace(model.recipe, noise=NoiseParts()), replace(model.stats, _series=None)
    return solve(recipe, stats, priors=model.priors)


def design_effect(model: Model[JointPosterior]) -> float:
    """The most that a noise model has multiplied the variance of a coefficient by."""
    query = Query(np.arange(len(model.solved.theta)))
    ratios = _over(model.solved.variance(query), with_plain_noise(model).solved.variance(query))
    return float(np.max(ratios, initial=1, where=np.isfinite(ratios)))


class Widening:
    def __init__(self, scorer: Scorer, rows: Rows, causes: Sequence[Label | Order]) -> None:
        fit = scorer.fit
        self._scorer = scorer
        self._causes = causes
        self._plain = with_plain_noise(fit._model)
        # A category's many columns are seldom the ones that are read.
        terms = sorted(rows.design.term_columns.values(), key=len) or [[*range(len(fit.names))]]
        widest = max(_MOST_LEVELS, len(terms[0]))
        slopes = [j for columns in terms if len(columns) <= widest for j in columns]
        chosen = dict.fromkeys([0, *slopes] if rows.design.intercept else slopes)
        most = _MOST_IF_GROUPED if rows.design.groupings else _MOST_COEFFICIENTS
        self.positions = [j for j in chosen if not np.isnan(fit.coef[j])][:most]
        self._units = np.zeros((len(self.positions), len(fit.names)))
        self._units[np.arange(len(self.positions)), self.positions] = 1
        self._variance = scorer.joint.variance(Query(self._units))
        self._found = rows.blocks.map(self._tally).reduce(add_by_name)

    @cached_property
    def _covariance(self) -> Array:
        """Of the chosen coefficients with all of θ, which is taken a few elements at a time."""
        joint, (q, k) = self._plain.solved, self._units.shape
        pieces = []
        for span in spans(k, 256):
            others = np.eye(span.stop - span.start, k, span.start)
            root = joint.covariance_root(np.vstack([self._units, others]))
            pieces.append(root[:q] @ root[q:].T)
        return np.hstack(pieces)

    def _influence(self, block: Block) -> Array:
        """u/weight, (coefficients, rows): each one's covariance with a fitted value, over σ²."""
        joint = self._plain.solved
        query = query_of(self._plain, block, None)
        if query.groups is None:
            covariance = self._covariance @ query.x.T
        else:  # by polarisation, which takes in the groups' effects
            of_rows, variances = joint.variance(query), joint.variance(Query(self._units))
            covariance = np.zeros((len(variances), len(of_rows)))
            for j in np.flatnonzero((variances > 0) & np.isfinite(variances)):
                step = joint.noise_sd / np.sqrt(variances[j])
                both = joint.variance(replace(query, x=query.x + step * self._units[j]))
                covariance[j] = (both - of_rows - step**2 * variances[j]) / (2 * step)
        return np.asarray(covariance / joint.noise_sd**2)

    def _tally(self, block: Block) -> dict[Any, Any]:
        scored = self._scorer.score(False, block)
        joint = self._scorer.joint
        suspects = Suspects.of(self._scorer.fit, block)
        error = scored.residual
        if joint.groups and not self._plain.priors.absorbs:  # pooled effects hide a wider label's
            error = block.y - joint.coordinates.centre[-1] - scored.query.times(joint.theta)
        weights = 1 if block.weights is None else block.weights
        u = self._influence(block) * weights * scored.counts
        if (sides := scored.query.sides) is not None:
            # A censored row pulls by its mean error. Each row's pull then counts for more, by as
            # much as censoring has raised the coefficient's variance.
            z = special.ndtri_exp(np.minimum(scored.logpdf, -EPS))
            mean = sides * np.exp(t_logpdf(np.inf, z) - scored.logpdf) / np.sqrt(weights)
            error = np.where(sides == 0, error, error - scored.residual + joint.noise_sd * mean)
            plain = self._plain.solved
            ratios = _over(self._variance, plain.variance(Query(self._units)))
            u *= ratios[:, None] * (plain.noise_sd / joint.noise_sd) ** 2
        scaled = u * self._plain.solved.noise_sd / np.sqrt(weights)  # for errors of unit variance
        found: dict[Any, Any] = {"squares": (u**2).sum(axis=1), "scaled": (scaled**2).sum(axis=1)}
        terms = np.vstack([terms_of(np.nan_to_num(error), scored.counts), u, u**2])
        for cause in self._causes:
            if isinstance(cause, Label) and cause.name in suspects.keys:
                found[cause] = suspects.sums(cause, terms)
            elif isinstance(cause, Order) and suspects.offer(cause):
                found[cause] = suspects.stretch(cause, dict(enumerate(scaled)))
        return found

    def of_label(self, label: Label) -> Array:
        sums = self._found[label]
        levels = Levels.of(sums, label.unit is not None)
        u, squares = np.split(sums.sums[4:-3], 2)
        scale = _over(self._found["squares"], squares.sum(axis=1))  # from the sample to all rows
        if label.unit is None:
            pairs = (u**2 - squares).sum(axis=1) * scale
        else:  # a pair is in the sample only if both its cells are
            pairs = (_by_level(levels.of_cell, u) - (u**2).sum(axis=1)) * scale**2
        return self._ratios(levels.shared * pairs)

    def of_order(self, order: Order, series: Series, has_means: bool) -> Array:
        """The stretch has the same rows as the one that `series` was made from."""
        columns = self._found[order].columns
        u = np.array([columns[j][series.rows] for j in range(len(self.positions))])
        rho, variance, shared, _ = series.fitted(has_means)
        squares = (u**2).sum(axis=1)
        added = variance * series.correlated_squares(u.T, rho) - squares
        added += shared * _by_level(series.codes, u)
        return self._ratios(added * _over(self._found["scaled"], squares))

    def _ratios(self, added: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(1 + _over(added, self._variance), 0)))


def _by_level(codes: Array, u: Array) -> Array:
    """Σ over levels of (Σu)², for each coefficient."""
    return np.array([np.sum(np.bincount(codes, scores) ** 2) for scores in u])


def _over(a: Array, b: Array) -> Array:
    return np.asarray(np.divide(a, b, out=np.zeros(len(a)), where=(b > 0) & np.isfinite(b)))
