"""What is left of the rows once a model is fitted: their statistics at the η of its nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base.values import Array, prefixed, shaped, unprefixed
from bayeslin._engines.noise.likelihood import Reweighting
from bayeslin._engines.noise.model import NoiseModel
from bayeslin._engines.noise.spread import LevelNoise
from bayeslin._engines.query import Past
from bayeslin._engines.sources.base import PlainRows, Reducible, Source, Ungrouped, Whitened

DISCOUNTED = 0.25  # a row is reported when its weight is below this
MOST_REPORTED = 1000


@dataclass(eq=False)
class Kept(Source):
    plain: PlainRows
    noise: NoiseModel
    etas: Array  # distinct
    whitened: Sequence[Whitened]  # at each
    theta: Array  # what the last of their columns is measured from
    reweighting: Reweighting
    ends: Past | None  # of each series
    discounted: Array  # the positions and weights of the rows that count least
    n_discounted: int
    n_censored: Array | None = None  # below their limits, and above

    def at(self, eta: Array) -> Whitened:
        return self.whitened[int(np.flatnonzero((self.etas == eta).all(axis=1))[0])]

    def forget(self) -> None:
        for whitened in self.whitened:
            whitened.rows.forget()

    def to_arrays(self) -> dict[str, Any]:
        """Without groups, the nodes' own solutions say all that the rows' factors would."""
        arrays: dict[str, Any] = {
            "etas": self.etas,
            "theta": self.theta,
            "reweighting": np.array([*vars(self.reweighting).values()]),
            "discounted": self.discounted,
            "n_discounted": self.n_discounted,
        }
        if self.noise.is_censored:
            arrays["n_censored"] = self.n_censored
        if self.ends:
            arrays |= prefixed("ends_", vars(self.ends))
        for i, whitened in enumerate(self.whitened):
            rows: Any = whitened.rows
            if self.plain.grouped:
                arrays |= prefixed(f"rows{i}_", rows.effects.products.to_arrays())
            if whitened.level_noise:
                arrays[f"level_noise{i}"] = np.array([*vars(whitened.level_noise).values()])
        return arrays

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], plain: PlainRows, noise: NoiseModel) -> Kept:
        etas = shaped(arrays["etas"], len(arrays["etas"]), noise.size)
        theta = shaped(arrays["theta"], plain.priors.k)
        floor, rescale, n_nodes = shaped(arrays["reweighting"], 3).tolist()
        whitened = []
        for i in range(len(etas)):
            rows = _saved_rows(unprefixed(f"rows{i}_", arrays), plain, theta)
            levels = None
            if noise.is_pooled:
                levels = LevelNoise(*shaped(arrays[f"level_noise{i}"], 4, -1))
            whitened.append(Whitened(rows, level_noise=levels))
        return Kept(
            plain,
            noise,
            etas,
            whitened,
            theta,
            Reweighting(floor, rescale, min(int(n_nodes), 99)),
            _saved_ends(unprefixed("ends_", arrays), plain) if noise.correlation else None,
            shaped(arrays["discounted"], -1, 2),
            int(arrays["n_discounted"]),
            shaped(arrays["n_censored"], 2) if noise.is_censored else None,
        )


def _saved_rows(arrays: Mapping[str, Array], plain: PlainRows, theta: Array) -> Reducible:
    if (grouped := plain.grouped) is None:
        return Ungrouped(np.zeros((0, len(theta) + 1)))
    from bayeslin._engines.levels.products import WhitenedProducts  # which needs Numba

    products = WhitenedProducts.from_arrays(arrays, grouped.layout, grouped.basis.rank + 1)
    return grouped.whitened(products, theta)


def _saved_ends(arrays: Mapping[str, Array], plain: PlainRows) -> Past:
    n, depth = arrays["y"].shape
    layout = plain.grouped.layout if plain.grouped else None
    n_loads = layout.n_loads if layout else 0
    # Compiled loops check no bounds, so a damaged code must fail here.
    effects = np.arange(layout.n_effects if layout else 0)[arrays["effects"]].reshape(n, n_loads)
    x, y = shaped(arrays["x"], n, depth, plain.priors.k), shaped(arrays["y"], n, depth)
    values = shaped(arrays["values"], n, depth, n_loads)
    return Past(x, y, effects, values, shaped(arrays["doubt"], n))
