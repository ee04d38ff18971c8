"""The one way from new rows to predictions, whoever asks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, positive
from bayeslin._data.arrays import is_dask
from bayeslin._data.partitions import Partitioned
from bayeslin._data.table import MissingColumn
from bayeslin._design.designs import Design, without_labels, without_spread
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import Rows, open_rows
from bayeslin._engines.joint import JointPosterior, Solved
from bayeslin._fit.recipe import Model
from bayeslin._results.distribution import Distribution
from bayeslin._results.lazy import LazyDistribution
from bayeslin._results.targets import Gaps, Targets, targets_of
from bayeslin._stats.summarise import stays_sparse


@dataclass(frozen=True, eq=False)
class Predictions:
    rows: Rows
    targets: Parts[Targets]
    is_lazy: bool  # the rows are a Dask collection, so the answers are too

    @staticmethod
    def of(
        model: Model[Any],
        new: Any,
        *,
        noise: bool = False,
        weights: Any = None,
        groups: str = "known",
        everything: bool = False,
        finite: bool = False,
        carries: bool = True,
    ) -> Predictions:
        """With `noise`, of new responses. With `everything`, the targets keep their input.

        With `carries`, autocorrelated noise goes on from the last residual of a known series.
        """
        if groups not in ("known", "new", "none"):
            raise BayeslinError(f"groups must be 'known', 'new' or 'none', not {groups!r}.")
        weight, weights = _new_weights(model, weights)
        series = model.stats._series if carries and groups == "known" else None
        # What a series carries on is in proportion to each row's own spread.
        design = model.stats._design if noise or series else without_spread(model.stats._design)
        design = without_labels(design) if groups == "none" else design
        keys = model.recipe.noise.keys
        metadata = RowMetadata(weights=weights, keys=keys if series else None)
        if noise and not series and "visit" in keys:  # whose sd the noise still has
            metadata.seek("visit", keys["visit"])
        try:
            rows = open_rows(design, new, metadata, fitting=False, everything=everything)
        except MissingColumn as error:
            raise _with_remedy(error, design) from None
        rows = rows.with_default_weight(weight) if noise or series else rows
        if series and not model.recipe.noise.has_visits:
            from bayeslin._fit.series.order import continuing  # which needs Numba

            rows = continuing(model.stats._lagged.ends, rows)
        targets = rows.blocks.map(partial(targets_of, model, noise, groups, finite))
        return Predictions(rows, targets, is_dask(new))

    def means(self, solved: Solved) -> Array:
        whole = self.rows.whole
        if whole and (found := _sparse_means(whole.X, solved)) is not None:
            return found

        results = self.targets.map(partial(_mean, solved))
        if self.is_lazy and isinstance(results, Partitioned):
            return cast(Array, results.lazily(_end_to_end, ()))
        return _end_to_end(results)

    def distribution(self, joint: JointPosterior) -> Distribution:
        if self.is_lazy and isinstance(self.targets, Partitioned):
            return LazyDistribution(joint, self.targets)
        return Distribution(joint, self.targets)


def _with_remedy(error: MissingColumn, design: Design) -> BayeslinError:
    """Users may never have written the grouping: `mend` adds some."""
    if any(error.column == name for name, _ in without_labels(design).requests()):
        return error
    for grouping in design.groupings:
        if error.column in grouping.columns and not grouping.is_absorbed:
            return BayeslinError(
                f"{error} The model has an effect for each {grouping.name}. To predict a new one, "
                'give it any label that was not fitted, such as "new". For an average one, '
                "whose range is narrower, pass groups='none' (--groups none)."
            )
    return error


def _sparse_means(X: Any, solved: Solved) -> Array | None:
    """From one sparse product; or None if X is not sparse, or some row may need a warning."""
    coordinates, dropped = solved.coordinates, solved.coordinates.dropped
    if not stays_sparse(X) or not np.isfinite(X.data).all():
        return None
    first = int(coordinates.intercept)
    if dropped is not None:
        null = coordinates.null_space
        if (
            isinstance(null, np.ndarray)
            or X[:, dropped - first].nnz
            or coordinates.centre[dropped - first].any()
        ):
            return None
    slopes = solved.theta[first:]
    level = coordinates.centre[-1] + solved.theta[:first].sum() - coordinates.centre[:-1] @ slopes
    return np.asarray(X @ slopes + level)


def _mean(solved: Solved, targets: Targets) -> tuple[Array, Gaps]:
    return targets.mean(solved), targets.gaps


def _end_to_end(results: Iterable[tuple[Array, Gaps]]) -> Array:
    """Put the blocks' results end to end, and warn once about their gaps."""
    values, gaps = zip(*results, strict=True)
    sum(gaps, Gaps()).report()
    return np.concatenate(values)


def _new_weights(model: Model[Any], weights: Any) -> tuple[float, Any]:
    """`weights=` of a prediction, as one number for all rows and what is left for each row."""
    if model.recipe.noise.takes_sampling_weights:
        return 1.0, None
    if weights is None or isinstance(weights, str) or np.ndim(weights):
        return model.stats._moments.mean_weight, weights
    return positive(np.asarray(weights).item(), "weights"), None
