"""The posterior of a model's scales, with everything else integrated out.

With V the covariance of the whitened rows, and ν = rows − flat coefficients:

    log p(y | scales, σ) = −ν/2 · log(2πσ²) − ½ log |V| − ½ log |XᵀV⁻¹X| − squares/(2σ²).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._engines.integrated.scales import Scales
from bayeslin._engines.levels.covariance import Covariances
from bayeslin._engines.sources.base import Source, Whitened
from bayeslin._engines.system import Given, ScaledSystem
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._linalg.student import t_cdf
from bayeslin._stats.factors import OutOfRange

_BATCH_VALUES = 1 << 21
_WATCHED = 12  # coefficients, whose moments a few nodes should keep
_NODES_FOR_A_PASS = 4  # about how many nodes share their η


def no_mass_if_undefined(logs: Array) -> Array:
    return np.asarray(np.nan_to_num(logs, nan=-np.inf, posinf=-np.inf, neginf=-np.inf))


def scales_of(source: Source, stand_in: GaussianPrior | None, is_free: bool) -> Scales:
    """`is_free` is as in `Covariances`."""
    plain = source.plain
    system = ScaledSystem(plain.moments, plain.priors, plain.system, plain.n_absorbed, stand_in)
    layout = plain.grouped.layout if plain.grouped else None
    covariances = Covariances(layout, plain.priors.groups, plain.moments, is_free)
    return Scales(source.noise, covariances, system)


class ScaleDensity:
    def __init__(
        self, source: Source, scales: Scales, report: Callable[[float], None] | None = None
    ) -> None:
        """`report` is told of each η that is worked out."""
        self.source = source
        self.scales = scales
        self.system = scales.system
        self._report = report
        bounds = self.system.priors.bounds
        self._bounds = bounds.among(self.system.estimated) if bounds else None
        self._last: tuple[Array, Whitened] | None = None

    @property
    def cost(self) -> float:
        """Roughly, the nanoseconds that one more node takes."""
        d = len(self._bounds.columns) if self._bounds else 0
        of_bounds = 10_000 * d + 10 * d**3
        return self.source.node_cost + self.source.pass_cost / _NODES_FOR_A_PASS + of_bounds

    def at(self, eta: Array) -> Whitened:
        """Neighbouring nodes share their η."""
        if self._last is None or not np.array_equal(self._last[0], eta):
            self._last = None  # so that two are never held at once
            self._last = eta, self.source.at(eta)
            if self._report:
                self._report(1)
        return self._last[1]

    def forget(self) -> None:
        """Free what was kept for neighbouring nodes."""
        self._last = None
        self.source.forget()

    def _by_eta(self, points: Array) -> Iterator[tuple[Array, Array | slice]]:
        """Each distinct η, and the points that have it. The one at hand comes first."""
        etas = points[:, self.scales.of_noise]
        if not etas.size:
            yield etas[0], slice(None)
            return
        distinct, codes = np.unique(etas, axis=0, return_inverse=True)
        is_new = (distinct != (self._last[0] if self._last else np.nan)).any(axis=1)
        for i in np.argsort(is_new, kind="stable"):
            yield distinct[i], np.flatnonzero(codes.ravel() == i)

    def whitened(self, points: Array) -> tuple[Array, Array]:
        """A factor of [X y]ᵀV⁻¹[X y], and ½ log |V|, at each point."""
        roots = self.scales.roots(points)
        half_logs = np.full(len(points), np.nan)
        found = []
        for eta, nodes in self._by_eta(points):
            try:
                whitened = self.at(eta)
                some, half_log_V = whitened.rows.factors(roots[nodes])
            except OutOfRange:  # so far out that there is no mass
                continue
            half_logs[nodes] = half_log_V + whitened.half_log
            found.append((nodes, some))
        if len(found) == 1 and len(found[0][1]) == len(points):
            return found[0][1], half_logs
        height = max((some.shape[1] for _, some in found), default=1)
        factors = np.zeros((len(points), height, self.system.priors.k + 1))
        for nodes, some in found:
            factors[nodes, : some.shape[1]] = some
        return factors, half_logs

    def start(self) -> Array:
        start = self.scales.start(self.source.start)
        if not self.scales.ends_with_sd:
            return start
        # With σ near 0 the stated priors count for nothing, which leaves the rows' own residuals.
        moments = self.system.moments
        stated_scale = getattr(self.scales.noise.sd, "scale", 1.0)
        usual = math.log(moments.scales(centred=True)[-1] or stated_scale)
        squares = self.given(np.append(start, usual - 10)[None]).squares[0]
        return np.append(start, max(math.log(squares / moments.n + 1e-300) / 2, usual - 7))

    @np.errstate(all="ignore")
    def given(self, points: Array) -> Given:
        shrinkage = np.exp(points[:, self.scales.of_priors])
        sds = self.scales.stated_sd(points)
        given = self.system.solved(*self.whitened(points), sds, shrinkage)
        if self._bounds is None:
            return given
        from bayeslin._engines.integrated.bounded import within_bounds  # which needs Numba

        return within_bounds(given, sds, self._bounds)

    def noise_sd(self, points: Array, given: Given) -> Array:
        """σ, or the scale of its posterior where that is integrated out."""
        df = self.scales.df
        return self.scales.stated_sd(points) if df == math.inf else np.sqrt(given.squares / df)

    def log_likelihood(self, points: Array, given: Given) -> Array:
        nu = self.system.dof
        rest = -given.half_log_V - given.half_log_X
        if self.scales.df < math.inf:
            return np.asarray(
                rest + math.lgamma(nu / 2) - math.log(2) - nu / 2 * np.log(np.pi * given.squares)
            )
        variance = self.scales.stated_sd(points) ** 2
        return np.asarray(rest - (nu * np.log(2 * np.pi * variance) + given.squares / variance) / 2)

    def log_posterior(self, points: Array) -> Array:
        return self.evaluate(points)[0]

    @np.errstate(all="ignore")
    def evaluate(self, points: Array) -> tuple[Array, Array]:
        """The log density; and σ, then the means and the scales of the first of θ."""
        size = _BATCH_VALUES // (self.system.priors.k + 2) ** 2
        batches = (points[span] for span in spans(len(points), size))
        logs, values = zip(
            *(self.of_given(some, self.given(some)) for some in batches), strict=True
        )
        return np.concatenate(logs), np.vstack(values)

    @np.errstate(all="ignore")
    def of_given(self, points: Array, given: Given) -> tuple[Array, Array]:
        """`evaluate`, once the coefficients are solved."""
        logs = self.log_likelihood(points, given) + self.scales.log_prior(points)
        first = self.system.estimated[:_WATCHED]
        sd = self.noise_sd(points, given)[:, None]
        sizes = sd * np.linalg.norm(given.root[:, first], axis=2)
        return no_mass_if_undefined(logs), np.hstack([sd, given.theta[:, first], sizes])

    @np.errstate(all="ignore")
    def features(self, points: Array, weights: Array, values: Array) -> Array:
        """What any fewer nodes should keep the mean of.

        That is σ and the scales' variances; and for the first of θ, two moments and each tail.
        """
        df = self.scales.df
        values = np.where(weights[:, None] > 0, values, 1)
        sd = values[:, :1]
        means, sizes = np.hsplit(values[:, 1:], 2)
        gaps = means - weights @ means
        squares = gaps**2 + sizes**2 / (1 - 2 / max(df, 3))
        reach = 2 * np.sqrt(weights @ squares)
        masses = (t_cdf(df, (side * gaps - reach) / sizes) for side in (-1, 1))
        spread = sd**2 * self.scales.variances(points)
        return np.hstack([sd, spread, np.dstack([gaps, squares, *masses]).reshape(len(sd), -1)])


def given_at(source: Source, scales: Scales, points: Array) -> Given:
    """The coefficients at a fit's nodes, with nothing held afterwards."""
    density = ScaleDensity(source, scales)
    given = density.given(points)
    density.forget()
    return given
