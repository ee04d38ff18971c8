"""Independent rows, under priors that learn several scales, as smooths do."""

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import serial_blas
from bayeslin._base.values import Array
from bayeslin._engines.exact.solve import check_rows
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._engines.integrated.marginal import MarginalScales
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.integrated.search import cubature_of
from bayeslin._engines.integrated.system import ScaledSystem
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.moments import Moments

_NODE_VALUES = 1 << 18  # each predicted row costs this many multiplications, at most


class _Identity:
    """A covariance with no scales."""

    size, start, has_stated_prior = 0, np.zeros(0), False

    def scans(self, point: Array) -> dict[int, Array]:
        return {}

    def log_prior(self, points: Array, noise_sd: Array) -> Array:
        return np.zeros(len(points))

    def variances(self, points: Array) -> Array:
        return points[:, :0]

    def named(self, points: Array) -> dict[str, tuple[Array, bool]]:
        return {}


class _IndependentDensity(ScaleDensity):
    no_peak = (
        "The smoothness cannot be found, since the model fits the rows almost exactly. Give the "
        "noise sd (noise=0.5), or write cr(x, df=4) in place of s(x)."
    )

    def __init__(self, moments: Moments, priors: PriorBlocks, noise: NoiseSd) -> None:
        rows = System.of(moments, priors.intercept, priors.has_flat_intercept)
        super().__init__(ScaledSystem(moments, priors, rows), _Identity(), noise)
        self._rows, self.cost = rows.matrix, 4_000 + priors.k**2 * (25 + priors.k / 20)

    def whitened(self, points: Array) -> tuple[Array, Array]:
        return np.broadcast_to(self._rows, (len(points), *self._rows.shape)), np.zeros(len(points))

    def forget(self) -> None:
        pass


def integrate_independent(moments: Moments, priors: PriorBlocks, noise: NoiseSd) -> NodePosterior:
    check_rows(moments, priors, noise)
    density = _IndependentDensity(moments, priors, noise)
    if not isinstance(noise, float) and (density.system.is_exact or density.system.dof < 1e-9):
        raise BayeslinError(density.no_peak)
    with serial_blas():
        rule, has_rival = cubature_of(density)
        d = rule.z.shape[1]
        kept, weights = rule.thinned(
            max(min(32 * d, 96, _NODE_VALUES // priors.k**2), 4 * d + 4), density.features
        )
        given = density.given(points := rule.points[kept])
    sds, scales = density.noise_sd(points, given), MarginalScales(density, rule)
    return NodePosterior(density.system, given, sds, density.df, weights, scales, has_rival)
