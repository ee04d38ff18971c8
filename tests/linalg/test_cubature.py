"""Integration over several scales, on skewed densities whose moments are known."""

import numpy as np
import pytest
from scipy import special

from bayeslin._linalg.cubature import cubature
from bayeslin._linalg.peak import find_peak


@pytest.mark.parametrize(
    ("shapes", "error"),
    [
        ([1], 1e-5),
        ([1e5, 2], 1e-3),
        ([2, 3, 8], 1e-3),
        ([2, 3, 8, 1, 30, 5], 0.01),
        ([1e4] * 10, 0.01),
    ],
    ids=str,
)
def test_mixed_log_gamma_variables(shapes, error):
    shapes = np.array(shapes, float)
    sds = np.sqrt(special.polygamma(1, shapes))
    mixing = (np.eye(len(shapes)) + 0.2 * np.tri(len(shapes), k=-1)) * sds[:, None] / sds

    def integrand(points):
        own = points @ np.linalg.inv(mixing).T
        return (shapes * own - np.exp(own) - special.gammaln(shapes)).sum(axis=1), points

    with np.errstate(over="ignore"):
        peak = find_peak(lambda points: integrand(points)[0], mixing @ np.log(shapes + 3), 0.02)
        rule = cubature(integrand, peak, 10_000)
    mean, sd = mixing @ special.digamma(shapes), np.linalg.norm(mixing * sds, axis=1)
    assert (rule.axes is None) == (len(shapes) > 3)
    assert abs(rule.log_integral) < error
    kept, weights = rule.thinned(96, lambda rule: np.hstack([rule.values, rule.values**2]))
    assert len(kept) <= 96
    for points, w in (rule.points, rule.weights), (rule.points[kept], weights):
        assert np.abs((w @ points - mean) / sd).max() < error
        assert np.abs(np.sqrt(w @ (points - mean) ** 2) / sd - 1).max() < error
