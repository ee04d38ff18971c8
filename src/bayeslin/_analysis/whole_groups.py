"""Leave whole groups out: fit again on the other groups, and predict as new rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._analysis.held_out import Scored, Scorer
from bayeslin._analysis.totals import NoRowPredictable
from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.parts import Parts
from bayeslin._base.progress import progress
from bayeslin._base.values import EPS, Array
from bayeslin._data.batch import Labels
from bayeslin._data.checks.levels import check_labels
from bayeslin._data.dropped import Dropped
from bayeslin._data.group_labels import label_order, positions_among, union
from bayeslin._data.identity import as_text
from bayeslin._design.blocks import SIDES, Block
from bayeslin._design.designs import grouping_position
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import open_rows
from bayeslin._engines.query import HeldOut
from bayeslin._fit.folds import splits
from bayeslin._fit.group_statistics import GroupStats
from bayeslin._fit.pipeline import solve
from bayeslin._fit.recipe import Model
from bayeslin._fit.reducing import merge_grouped, statistics_as_read, summarise_grouped
from bayeslin._fit.statistics import SufficientStats
from bayeslin._results.distribution import Distribution
from bayeslin._results.posterior import Posterior
from bayeslin._results.targets import Gaps, targets_of

_MOST_REFITS = 50
_FOLDS = 20  # of whole groups, where there are more groups than that


class GroupScorer(Scorer):
    def __init__(self, fit: Posterior, by: Any, data: Any, metadata: RowMetadata) -> None:
        """`metadata` has `by` as its folds, unless `by` is one of the model's groupings."""
        super().__init__(fit, "loo")
        model = fit._model
        self._grouping = grouping_position(fit._stats._design, by)
        noise = fit._noise.without_sandwich  # which says nothing of a single row
        model = replace(model, recipe=replace(model.recipe, noise=noise))
        self.is_serial = False  # no row is predicted from its past
        if self._grouping is not None and model.priors.groups[self._grouping].is_absorbed:
            raise NoRowPredictable(
                "An absorbed level that is left out cannot be predicted. Pool the levels: (1 | "
                f"{model.stats._design.groupings[self._grouping].written})."
            )
        self.read = open_rows(model.stats._design, data, metadata, fitting=True)
        labels = self.read.blocks.map(self._distinct).reduce(_united)
        self._labels = labels.take(label_order(labels))
        if self._grouping is None and isinstance(by, str):
            check_labels(by, self._labels)
        size = len(self._labels)
        name = f" of {by}" if isinstance(by, str) else ""
        if size < 2:
            raise BayeslinError(
                f"by= needs at least 2 groups, and there is {counted(size, 'level')}{name}."
            )
        self._n_folds = size if size <= _MOST_REFITS else _FOLDS
        folds = f", in {_FOLDS} folds" if size > _MOST_REFITS else ""
        self.title = f"Leaving out each of {size:,} levels{name} whole{folds}"
        self._refits = self._refitted(model)

    def _own(self, block: Block) -> Labels:
        if self._grouping is not None:
            labels = block.groups[self._grouping][0]
            assert labels is not None
            return labels
        levels, codes = np.unique(np.asarray(block.folds), return_inverse=True)
        return Labels(codes, as_text(levels.astype(str).tolist()))

    def _distinct(self, block: Block) -> Any:
        labels = self._own(block)
        return labels.levels.take(np.unique(labels.codes))

    def _places(self, block: Block) -> Array:
        """Each row's position among all the groups."""
        return positions_among(self._own(block), self._labels)

    def _members(self, block: Block) -> Iterator[tuple[int, Array]]:
        folds = self._places(block) % self._n_folds
        return ((int(fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds))

    def _tally(self, block: Block) -> dict[int, Any]:
        return {fold: summarise_grouped(block.take(rows)) for fold, rows in self._members(block)}

    def _without(self, fold: int, block: Block) -> Block:
        return block.take(np.flatnonzero(self._places(block) % self._n_folds != fold))

    def _refitted(self, model: Model[Any]) -> list[Model[Any]]:
        tallies = self.read.blocks.map(self._tally).reduce(_merge)
        if (
            self._grouping is None
            and sum(tally[0].rows for tally in tallies.values()) < model.stats._moments.rows
        ):
            raise BayeslinError(
                "by= needs a label for every fitted row, and some rows or labels are missing."
            )
        folds = [
            SufficientStats(
                moments,
                model.stats._design,
                Dropped(),
                GroupStats.merged(groups) if groups else None,
            )
            for _, (moments, _, groups) in sorted(tallies.items())
        ]
        refits = []
        with progress("Leaving groups out", len(folds)) as advance:
            for fold, (others, _) in enumerate(splits(folds)):
                try:
                    rows = None
                    if model.recipe.noise.is_modelled:
                        blocks = self.read.blocks.map(partial(self._without, fold))
                        rows = replace(self.read, blocks=blocks, whole=None)
                        others = statistics_as_read(rows, model.recipe.noise)
                    refits.append(solve(model.recipe, others, rows))
                except BayeslinError as error:
                    raise BayeslinError(f"With a group left out: {error}") from None
                advance(1)
        return refits

    def _scores(self, block: Block, held: HeldOut, with_cdf: bool) -> tuple[list[Array], int]:
        scores = np.full((2 + with_cdf, len(block.y)), np.nan)
        for fold, rows in self._members(block):
            left_out = replace(block.take(rows), n=len(rows), kept=None)
            refit = self._refits[fold]
            if self.fit._noise.takes_sampling_weights:
                left_out = replace(
                    left_out, weights=np.full(len(rows), refit.stats._moments.mean_weight)
                )
            targets = replace(targets_of(refit, True, "known", False, left_out), gaps=Gaps())
            law = Distribution(refit.solved, Parts.of([targets]))
            logs = law.logpdf(left_out.response)
            if (sides := left_out.keys.get(SIDES)) is not None:
                below = law.cdf(left_out.response)
                chances = np.maximum(np.where(sides < 0, below, 1 - below), EPS)
                logs = np.where(sides == 0, logs, np.log(chances))
            scores[:, rows] = (
                left_out.response - law.mean,
                logs,
                *([law.cdf(left_out.response)] if with_cdf else []),
            )
        return list(scores), 0

    def by_group(self, scored: Scored) -> Array:
        codes = self._places(scored.block)
        return np.bincount(codes, scored.counts * np.nan_to_num(scored.logpdf), len(self._labels))


def _united(first: Any, second: Any) -> Any:
    return union([first, second])[0]


def _merge(a: dict[int, Any], b: dict[int, Any]) -> dict[int, Any]:
    return a | b | {fold: merge_grouped(a[fold], b[fold]) for fold in a.keys() & b.keys()}
