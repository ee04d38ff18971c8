"""Quick fits of changed models, and their findings. Many rows are first cut to a sample."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._analysis.checks.changes import Outline
from bayeslin._analysis.checks.findings import Findings
from bayeslin._analysis.checks.suspects import Suspects
from bayeslin._analysis.held_out import Scorer
from bayeslin._base.errors import holding_warnings
from bayeslin._base.values import Array
from bayeslin._data.candidates import scattered
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._fit.pipeline import fit_model, rough
from bayeslin._fit.reading import Data
from bayeslin._fit.recipe import Recipe
from bayeslin._results.posterior import Posterior

LEVEL = 0.9
MOST_ROWS = 20_000  # what so many cannot show is too small to mend
_LEAST_LEVELS = 200
_RUN = 200  # neighbouring rows that are sampled together, so that their correlation shows


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a fit, as the user gave them."""

    data: Any
    y: Any
    counts: Any
    weights: Any

    def fitted(self, like: Posterior, recipe: Recipe, outline: Outline) -> Posterior:
        design = like._stats._design
        counts, weights = (
            design.roles.get(role) if given is None else given
            for role, given in (("counts", self.counts), ("weights", self.weights))
        )
        given = Data(outline.formula, self.data, True, counts, weights)
        if outline.formula is None:
            given = Data(self.data, self.y, design.intercept, counts, weights)
        return Posterior(fit_model(replace(recipe, noise=outline.noise), given))

    def trial(self, like: Posterior, outline: Outline) -> Posterior:
        with holding_warnings():
            return self.fitted(like, rough(like._model.recipe, like._model.priors), outline)

    def rows(self, scorer: Scorer) -> Rows:
        return scorer.rows(self.data, self.y, self.counts, self.weights, with_candidates=True)

    def findings(self, fit: Posterior) -> Findings:
        scorer = Scorer(fit, "mend", is_rough=True)
        with holding_warnings():
            found = Findings.of(scorer, self.rows(scorer), LEVEL)
        scorer.verify(found.tally.audit)
        return found

    def sampled(self, fit: Posterior, label: str | None) -> Table:
        """With a weight of 0 for all but some levels of this label, or some runs of rows."""
        share = MOST_ROWS / fit._stats._moments.rows
        with holding_warnings():
            blocks = self.rows(Scorer(fit, "mend")).blocks.map(partial(_keyed, fit, label))
            keys, weights = map(np.concatenate, zip(*blocks, strict=True))
        levels = np.unique(keys[weights > 0])
        n_levels = min(max(round(share * len(levels)), _LEAST_LEVELS), len(levels))
        is_kept = keys <= levels[n_levels - 1]
        runs = scattered(np.arange(len(keys)) // _RUN)
        is_kept &= runs < MOST_ROWS / np.count_nonzero(is_kept & (weights > 0))
        return replace(self, weights=weights * is_kept)


def _keyed(fit: Posterior, label: str | None, block: Block) -> tuple[Array, Array]:
    """For every row that was read: its label's hash, and its weight."""
    suspects = Suspects.of(fit, block)
    rows = slice(None) if block.kept is None else block.kept
    keys, weights = np.zeros((2, block.n))
    keys[rows] = np.nan_to_num((suspects.keys | suspects.groupings).get(label or "", 0.0))
    weights[rows] = 1 if block.weights is None else block.weights
    return keys, weights
