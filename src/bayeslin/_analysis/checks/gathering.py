"""A block's errors → the bounded samples that `Evidence` is drawn from. They add."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeslin._analysis.checks.clusters import terms_of
from bayeslin._analysis.checks.remedies import Remedies
from bayeslin._analysis.checks.samples import LevelSums, Stretch
from bayeslin._analysis.checks.slopes import slope_columns, slope_sums
from bayeslin._analysis.checks.suspects import Column, Label, Order, Suspects
from bayeslin._base.parts import add_by_name
from bayeslin._base.values import Array
from bayeslin._data.candidates import scattered
from bayeslin._design.blocks import Block
from bayeslin._design.editing import written
from bayeslin._results.posterior import Posterior


@dataclass(eq=False)
class Gathered:
    labels: dict[Label, LevelSums] = field(default_factory=dict)
    responses: dict[str, LevelSums] = field(default_factory=dict)  # and last, the label's value
    slopes: dict[str, LevelSums] = field(default_factory=dict)
    sizes: dict[str, LevelSums] = field(default_factory=dict)  # of the errors, by each grouping
    orders: dict[Order, Stretch] = field(default_factory=dict)
    times: dict[str, Stretch] = field(default_factory=dict)
    series: Stretch | None = None  # the model's own
    places: Stretch | None = None
    columns: dict[str, Column] = field(default_factory=dict)
    slope_terms: list[str] = field(default_factory=list)
    varying: dict[str, set[str]] = field(default_factory=dict)  # each grouping's slopes

    def __add__(self, other: Gathered) -> Gathered:
        sampled = "labels", "responses", "slopes", "sizes", "orders", "times"
        merged: Any = {k: add_by_name(getattr(self, k), getattr(other, k)) for k in sampled}
        for name in "series", "places":
            first, second = getattr(self, name), getattr(other, name)
            merged[name] = first + second if first and second else first or second
        known = self if self.slope_terms else other
        columns = other.columns | self.columns
        return Gathered(
            **merged, columns=columns, slope_terms=known.slope_terms, varying=known.varying
        )

    @staticmethod
    def of(fit: Posterior, block: Block, z: Array, fitted: Array, counts: Array) -> Gathered:
        """z is NaN where a row has no score."""
        suspects = Suspects.of(fit, block)
        remedies = Remedies(fit)
        found = Gathered(columns=suspects.described)
        found.times = {name: Stretch.of(times, {"z": z}) for name, times in suspects.times.items()}
        if places := suspects.places:
            keys = scattered(np.sum([*places.values()], axis=0).view(np.uint64))
            found.places = Stretch.of(keys, {**places, None: z})
        if len(suspects.units) < len(remedies.clusters):  # a loaded model's labels are not kept
            return found
        found._by_level(fit, block, suspects, z, counts)
        # Rows with counts are in no order, and a clustered fit has had the remedy.
        if block.counts is not None or remedies.clusters:
            return found
        if not remedies.is_serial:
            columns: dict[object, Array] = {"z": z, "y": block.response, "fitted": fitted}
            found.orders = {order: suspects.stretch(order, columns) for order in suspects.orders()}
        elif not fit._noise.has_visits:
            times = block.keys.get("time", block.keys.get("date"))
            keys = suspects.groupings.get(fit._noise.keys.get("series", ""), np.zeros(len(z)))
            found.series = Stretch.of(keys, {"z": z, Order("time"): np.asarray(times)})
        return found

    def _by_level(
        self, fit: Posterior, block: Block, suspects: Suspects, z: Array, counts: Array
    ) -> None:
        remedies = Remedies(fit)
        design = fit._stats._design
        terms = terms_of(np.nan_to_num(z), counts)
        labels = (label for label in suspects.labels() if not remedies.is_grouping(label.name))
        self.labels = {label: suspects.sums(label, terms) for label in labels}
        others = {k: keys for k, keys in suspects.keys.items() if not remedies.is_grouping(k)}
        y = block.y - fit._stats._moments.mean[-1]
        moments = [np.ones(len(y)), y, y * y]
        for name, keys in others.items():
            values = suspects.columns[name].values
            self.responses[name] = LevelSums.of(
                keys, [*moments, keys if values is None else values]
            )
        sizes = terms_of(np.abs(np.nan_to_num(z)), ~np.isnan(z) * 1.0)
        for name, keys in suspects.groupings.items():
            self.sizes[name] = LevelSums.of(keys, [*sizes, np.full(len(z), np.nan), keys, keys])
        if (columns := slope_columns(fit, block)) and not remedies.clusters:
            sums = slope_sums(columns, z, block.weights)
            tried = others | suspects.groupings
            self.slopes = {name: LevelSums.of(keys, sums) for name, keys in tried.items()}
            self.slope_terms = [term for term, _ in columns]
            factors: Any = getattr(design, "factors", {})
            for grouping in design.groupings:
                varying = (factors[name] for product in grouping.products for name, _ in product)
                self.varying[grouping.name] = set(map(written, varying))
