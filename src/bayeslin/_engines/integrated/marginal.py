"""What is known of each scale by itself: its posterior, or its estimate."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import special

from bayeslin._base.values import Array, tails
from bayeslin._engines.integrated.regions import Region, masses_of
from bayeslin._engines.integrated.scales import Scales, Unit, in_units
from bayeslin._linalg.quadrature import log_sum_exp
from bayeslin._linalg.student import mean_scale

SCORES = np.linspace(-5, 5, 201)  # the normal scores at which each one's quantiles are kept
_CHI_SQUARES, _STRIDE = 1597, 987  # Fibonacci numbers, which spread the quantiles of σ evenly

# At some points: each parameter, the points' weights, and σ or the scale of it.
_Sample: TypeAlias = tuple[dict[str, tuple[Array, Unit]], Array, Array]


@dataclass(frozen=True, eq=False)
class MarginalScales:
    """Each parameter's summary is its mean, its sd and its quantiles. It is made when needed."""

    scales: Scales
    log_integral: float
    effective_size: float  # infinite unless the nodes are those of importance sampling
    regions: Sequence[Region] = ()
    summaries: dict[str, Array] = field(default_factory=dict)

    @staticmethod
    def of(scales: Scales, regions: Sequence[Region]) -> MarginalScales:
        log_integral = float(log_sum_exp(np.array([region.log_mass for region in regions])))
        errors = masses_of(regions) ** 2 @ [1 / region.rule.effective_size for region in regions]
        return MarginalScales(scales, log_integral, 1 / errors if errors else math.inf, regions)

    def shifted(self, shift: Array) -> MarginalScales:
        """With this added to the scales, and then to log σ."""
        regions = [replace(region, shift=shift) for region in self.regions]
        return replace(self, regions=regions, summaries={})

    def _joined(self, parts: Sequence[tuple[Array, Array, Array]]) -> _Sample:
        points, weights, sds = zip(*parts, strict=True)
        shares = [mass * some for mass, some in zip(masses_of(self.regions), weights, strict=True)]
        return self.scales.named(np.vstack(points)), np.concatenate(shares), np.concatenate(sds)

    @cached_property
    def _coarse(self) -> _Sample:
        return self._joined([region.coarse() for region in self.regions])

    @cached_property
    def _fine(self) -> _Sample:
        """Many points' parameters, their weights, and a quasi-random σ for each."""
        named, weights, sds = self._joined([region.fine for region in self.regions])
        if (df := self.scales.df) < math.inf:
            chances = (np.arange(_CHI_SQUARES) + 0.5) / _CHI_SQUARES
            factors = np.sqrt(df / special.chdtri(df, chances))
            sds = sds * factors[np.arange(len(sds)) * _STRIDE % _CHI_SQUARES]
        return named, weights, sds

    def _summary(self, name: str) -> Array:
        if name not in self.summaries:
            named, weights, sds = self._coarse
            moments = _moments(*named[name], weights, sds, self.scales.df)
            named, weights, sds = self._fine
            values = in_units(*named[name], sds)
            order = np.argsort(values)
            cdf = np.cumsum(weights[order]) - weights[order] / 2
            quantiles = np.interp(special.ndtr(SCORES), cdf, values[order])
            self.summaries[name] = np.append(moments, quantiles)
        return self.summaries[name]

    def row(self, name: str, level: float) -> Array:
        """The mean, the sd, the median and the interval."""
        summary = self._summary(name)
        scores = special.ndtri([0.5, *tails(level)])
        return np.append(summary[:2], np.interp(scores, SCORES, summary[2:]))

    def smoothed(self, name: str, values: Array, rng: np.random.Generator) -> Array:
        """Draws that come from a few nodes → draws from the whole posterior, in the same order."""
        ranks = np.empty(len(values))
        ranks[np.lexsort([rng.random(len(values)), values])] = np.arange(len(values))
        scores = special.ndtri(np.sort(rng.random(len(values))))[ranks.astype(int)]
        return np.asarray(np.interp(scores, SCORES, self._summary(name)[2:]))

    def to_arrays(self) -> dict[str, Array]:
        names = self.scales.named(np.zeros((0, self.scales.size)))
        is_exact = not self.scales.size  # and σ then needs no summary
        summaries = [self._summary(name) for name in names if not is_exact]
        totals = np.array([self.log_integral, self.effective_size])
        return {"summaries": np.reshape(summaries, (-1, len(SCORES) + 2)), "integral": totals}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], scales: Scales) -> MarginalScales:
        names = list(scales.named(np.zeros((0, scales.size)))) if scales.size else []
        summaries = arrays["summaries"].astype(float).reshape(len(names), len(SCORES) + 2)
        log_integral, size = arrays["integral"].tolist()
        by_name = dict(zip(names, summaries, strict=True))
        return MarginalScales(scales, log_integral, size, summaries=by_name)


def _moments(values: Array, unit: Unit, weights: Array, sds: Array, df: float) -> list[float]:
    """The mean and the sd. With finite df, each node's σ is its sd times √(df/χ²)."""
    values = in_units(values, unit, sds)
    mean = float(weights @ values)
    variance = float(weights @ (values - mean) ** 2)
    if df < math.inf and unit == "log sd":
        mean += (math.log(df / 2) - special.digamma(df / 2)) / 2
        variance += special.polygamma(1, df / 2) / 4
    if df < math.inf and unit == "sd":
        if df <= 2:
            return [mean * mean_scale(df) if df > 1 else math.inf, math.inf]
        square = (variance + mean**2) / (1 - 2 / df)
        mean *= mean_scale(df)
        variance = max(square - mean**2, 0)
    return [mean, math.sqrt(variance)]


@dataclass(frozen=True, eq=False)
class Estimates:
    """The scales at the peak of their likelihood."""

    values: dict[str, float]
    has_rival: bool  # a second peak is nearly as high

    log_integral = math.nan
    effective_size = math.inf

    @staticmethod
    def at(scales: Scales, point: Array, noise_sd: float, has_rival: bool) -> Estimates:
        named = scales.named(point[None]).items()
        values = {name: float(in_units(*both, np.array(noise_sd))[0]) for name, both in named}
        return Estimates(values, has_rival)

    def row(self, name: str, level: float) -> Array:
        return np.array([self.values[name]])

    def to_arrays(self) -> dict[str, Array]:
        return {"has_rival": np.array(self.has_rival)}
