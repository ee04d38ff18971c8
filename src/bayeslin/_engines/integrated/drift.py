"""What not knowing the scales adds to the coefficients' covariance, at the scales' peak.

In most models the two are nearly independent, and the custom is to add nothing. Under censoring a
larger σ puts the censored rows further out, and the coefficients drift with it. Adding that drift
gives the inverse of the whole Hessian, as survival's `survreg` does.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin._base.values import Array
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._engines.integrated.posterior import Drift, NodePosterior
from bayeslin._engines.integrated.scales import Scales
from bayeslin._linalg.peak import Peak

_STEP = 1e-3  # of a scale's standard error


def with_drift(posterior: NodePosterior, density: ScaleDensity, peak: Peak) -> NodePosterior:
    """For a posterior of one node, at the peak."""
    if not density.scales.noise.is_censored:
        return posterior
    axes = _axes(density.scales, peak)
    steps = _STEP / np.maximum(np.linalg.norm(axes, axis=1), 1)
    moves = steps[:, None] * axes
    up, down = np.split(density.given(peak.point + np.vstack([moves, -moves])).theta, 2)
    slopes = (up - down).T / (2 * steps)
    root = posterior.given.root[0]
    estimated = density.system.estimated
    whitened = solve_triangular(root[estimated], slopes[estimated] / posterior.sds[0])
    widening = np.linalg.cholesky(np.eye(len(estimated)) + whitened @ whitened.T)
    drifts = solve_triangular(widening, whitened, lower=True)
    return replace(
        posterior,
        given=replace(posterior.given, root=(root @ widening)[None]),
        drift=Drift(drifts[:, -1], float(axes[-1].sum()), drifts[:, :-1]),
    )


def _axes(scales: Scales, peak: Peak) -> Array:
    """Independent moves of the scales, each of one sd. The last moves σ alone, if it is learnt."""
    if not scales.has_sd:
        return np.vstack([np.linalg.cholesky(peak.covariance).T, np.zeros(scales.size)])
    order = np.roll(np.arange(scales.size), -1 - scales.of_sd)
    axes = np.empty((scales.size, scales.size))
    axes[:, order] = np.linalg.cholesky(peak.covariance[np.ix_(order, order)]).T
    return axes
