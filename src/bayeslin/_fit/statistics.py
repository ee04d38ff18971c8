"""Sufficient statistics, together with the design that they belong to."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from bayeslin._base import archive
from bayeslin._base.atomic import PathLike
from bayeslin._base.errors import BayeslinError, counted, listing
from bayeslin._base.values import Array, positive, prefixed, shaped, unprefixed
from bayeslin._data.checks.zones import check_zones
from bayeslin._data.dropped import Dropped
from bayeslin._design.blocks import role_key
from bayeslin._design.designs import (
    Design,
    FormulaDesign,
    design_from_json,
    zones_of,
)
from bayeslin._design.extending import with_ramps_of
from bayeslin._design.recoding import recoding_matrix
from bayeslin._fit.group_statistics import GroupStats
from bayeslin._fit.spread_statistics import SpreadStats
from bayeslin._stats.moments import Fading, Moments

if TYPE_CHECKING:
    from bayeslin._fit.series.statistics import SeriesStats
    from bayeslin._fit.series.visits import VisitStats

_SQUARED = "squared_"  # begins the names of the arrays of `Fading.squared`
_WHOLE = "whole_"  # and those of `SufficientStats._whole`


@dataclass(frozen=True, eq=False, repr=False)
class SufficientStats:
    """Everything that a linear model needs to know about some rows.

    Made by `sufficient_stats`. `a + b` is the statistics of both sets of rows, and every fitting
    verb accepts statistics in place of data.

    >>> first = bl.sufficient_stats("y ~ x", {"x": [1, 2, 3], "y": [3.1, 4.9, 7.2]})
    >>> second = bl.sufficient_stats("y ~ x", {"x": [4, 5, 6], "y": [8.8, 11.3, 12.9]}, like=first)
    >>> bl.fit(first + second).coef.round(2)
    array([1.05, 1.99])
    """

    _moments: Moments
    _design: Design
    _dropped: Dropped = field(default_factory=Dropped)
    _groups: GroupStats | None = None
    _series: SeriesStats | VisitStats | None = None
    _whole: SufficientStats | None = None  # what these are a recoding of: see _fit/margins.py
    _spread: SpreadStats | None = None
    _origin: ClassVar[archive.Origin | None] = None  # set on what was loaded, and on its sums

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self._dropped.n

    @property
    def n(self) -> float:
        """The number of rows, or the sum of their counts."""
        return self._moments.n

    @property
    def names(self) -> list[str]:
        """The coefficients' names."""
        return list(self._design.names)

    @property
    def _lagged(self) -> SeriesStats:
        """The series of a model that one pass serves, which has no visits."""
        return cast("SeriesStats", self._series)

    def __add__(self, other: SufficientStats) -> SufficientStats:
        if not isinstance(other, SufficientStats):
            return NotImplemented
        origin = self._origin or other._origin
        if self._design is not other._design:
            self, other = self._reaching(other._design), other._reaching(self._design)
        a, b = self._design, other._design
        if a is not b and (a.names != b.names or a != b):
            cause = "the same names, but another response, or transforms learnt from other rows"
            if a.names != b.names:
                cause = f"columns {listing(a.names)} against {listing(b.names)}"
            raise BayeslinError(
                f"These statistics have different designs: {cause}. "
                "Make the second with sufficient_stats(..., like=first)."
            )
        if a is not b:
            check_zones(zones_of(a), zones_of(b))
        groups = None
        if self._groups and other._groups:
            for k, grouping in enumerate(a.groupings):
                self._groups.check_spelling(k, other._groups.labels[k], grouping.name)
            groups = GroupStats.merged([self._groups, other._groups])
        dropped = self._dropped + other._dropped
        series = self._series or other._series
        if self._series and other._series:
            series = self._lagged.merged([self._lagged, other._lagged])
        total = SufficientStats(self._moments + other._moments, a, dropped, groups, series)
        total = total._with_kept_words()
        return origin.mark(total) if origin else total

    def _recoded(self, design: Design) -> SufficientStats:
        """In a design whose products are parts of this one's."""
        matrix = recoding_matrix(self._design, design)
        groups = self._groups and self._groups.recombined(matrix)
        series = self._series and self._series.recombined(matrix)
        moments = self._moments.recombined(matrix)
        return SufficientStats(moments, design, self._dropped, groups, series, self, self._spread)

    def _reaching(self, other: Design) -> SufficientStats:
        """Whole, and with any further ramps of another design's curves, which are 0 here."""
        if self._whole:
            return self._whole._reaching(other)
        design = with_ramps_of(self._design, other)
        if design is self._design:
            return self
        is_new = ~np.isin(design.slopes, self._design.slopes)
        places = np.cumsum(~is_new)[is_new]
        groups = self._groups and self._groups.widened(places)
        series = self._series and self._lagged.widened(places)
        return SufficientStats(self._moments.widened(places), design, self._dropped, groups, series)

    def _labels(self, series_name: str | None) -> dict[str, Any]:
        """The levels of each grouping, and of the series, by name."""
        found = {}
        if self._groups:
            names = (grouping.name for grouping in self._design.groupings)
            found = dict(zip(names, self._groups.labels, strict=True))
        series = self._series
        if series_name is not None and series and series.subjects.labels and not series.by_series:
            found.setdefault(series_name, series.subjects.labels)
        return found

    def _with_kept_words(self) -> SufficientStats:
        """Tell the design of fitted labels such as NA, so that files of text keep them."""
        design = self._design
        if not isinstance(design, FormulaDesign) or not (self._groups or self._series):
            return self
        from bayeslin._data.group_labels import words_to_keep

        series_name = role_key("series")[0]
        columns = {grouping.name: grouping.columns for grouping in design.groupings}
        kept = {}
        for name, levels in self._labels(series_name).items():
            for i, words in words_to_keep(levels).items():
                column = columns[name][i] if name in columns else name
                kept[column] = words
        if kept == design.kept_words:
            return self
        return replace(self, _design=replace(design, kept_words=kept))

    def _discounted(self, rate: float) -> SufficientStats:
        if self._whole:
            return self._whole._discounted(rate)
        groups = self._groups and self._groups.discounted(rate)
        series = self._lagged.discounted(rate) if self._series and rate else None
        moments = self._moments.discounted(rate)
        return SufficientStats(moments, self._design, self._dropped, groups, series)

    def __radd__(self, other: int) -> SufficientStats:
        return self if other == 0 else NotImplemented  # so that sum() works

    def __repr__(self) -> str:
        return f"SufficientStats({counted(self.n, 'row')}; {listing(self.names)})"

    def save(self, path: PathLike) -> None:
        """Write a file for `load`. With no more rows than columns, it holds the rows themselves."""
        archive.write(path, "statistics", *self._contents(), self._origin)

    def _contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        metadata, arrays = _moments_contents(self._moments)
        metadata |= {"design": self._design.to_json(), "n_dropped": self.n_dropped}
        metadata["dropped"] = self._dropped.to_json()
        metadata["is_serial"] = self._series is not None
        for labelled in self._groups, self._series, self._spread:
            if labelled:
                arrays |= labelled.to_arrays()
        metadata["whole"] = None
        if self._whole:
            metadata["whole"], whole_arrays = self._whole._contents()
            arrays |= prefixed(_WHOLE, whole_arrays)
        return metadata, arrays

    @staticmethod
    def _restore(metadata: dict[str, Any], arrays: dict[str, Array]) -> SufficientStats:
        design = design_from_json(metadata["design"])
        moments = _restored_moments(metadata, arrays, len(design.slopes))
        groups = None
        if isinstance(design, FormulaDesign) and design.groupings:
            groups = GroupStats.from_arrays(arrays, design)
        dropped = Dropped.from_json(int(metadata["n_dropped"]), metadata["dropped"])
        series: SeriesStats | VisitStats | None = None
        if "visits_seen" in arrays:
            from bayeslin._fit.series.visits import VisitStats

            series = VisitStats.from_arrays(arrays, design)
        elif metadata["is_serial"]:
            from bayeslin._fit.series.statistics import SeriesStats

            series = SeriesStats.from_arrays(arrays, design)
        whole = None
        if metadata["whole"]:
            whole = SufficientStats._restore(metadata["whole"], unprefixed(_WHOLE, arrays))
        spread = None
        if design.spread and "spread_factor" in arrays:
            spread = SpreadStats.from_arrays(arrays, design.spread, moments.n)
        stats = SufficientStats(moments, design, dropped, groups, series, whole, spread)
        return stats._with_kept_words()


def _moments_contents(moments: Moments) -> tuple[dict[str, Any], dict[str, Array]]:
    totals = "n", "weight", "log_weight", "rows", "is_sparse"
    metadata = {name: getattr(moments, name) for name in totals} | {"fading": None}
    arrays = moments.to_arrays()
    if fading := moments.fading:
        squared, squared_arrays = _moments_contents(fading.squared)
        metadata["fading"] = squared | {"spent": fading.spent, "regained": fading.regained}
        arrays |= prefixed(_SQUARED, squared_arrays)
        arrays["least_scales"] = fading.least_scales
    return metadata, arrays


def _restored_moments(metadata: dict[str, Any], arrays: dict[str, Array], slopes: int) -> Moments:
    n, weight = (positive(metadata[name], name, or_zero=True) for name in ("n", "weight"))
    rest = float(metadata["log_weight"]), int(metadata["rows"])
    moments: Moments
    if metadata["is_sparse"]:
        from bayeslin._stats.sparse import SparseMoments

        moments = SparseMoments.from_arrays(arrays, slopes, n, *rest)
    else:
        origin, offset = (shaped(arrays[name], slopes + 1) for name in ("origin", "offset"))
        factor = shaped(arrays["factor"], -1, slopes + 1)
        moments = Moments(n, weight, *rest, origin, offset, factor)
    if (saved := metadata["fading"]) is None:
        return moments
    squared = _restored_moments(saved, unprefixed(_SQUARED, arrays), slopes)
    least_scales = shaped(arrays["least_scales"], slopes)
    return moments.with_fading(
        Fading(squared, least_scales, float(saved["spent"]), float(saved["regained"]))
    )
