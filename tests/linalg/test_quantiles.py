"""The compiled search for many mixtures' quantiles, against SciPy's cdf."""

import numpy as np
import pytest
from scipy import stats

from bayeslin._linalg.mixture import Mixture


@pytest.mark.parametrize("df", [1.5, 5.0, 40.0, np.inf])
@pytest.mark.parametrize("spread", [0.1, 1, 30])
def test_many_quantiles_have_their_probability(df, spread):
    rng, m = np.random.default_rng(0), 2000
    weights, shift = rng.dirichlet(np.ones(20)), spread * rng.normal(size=(m, 20))
    shift -= (shift @ weights)[:, None]
    scale, q = rng.lognormal(0, min(spread, 1), (m, 20)), rng.choice([1e-6, 0.025, 0.5, 0.9], m)
    found = Mixture(weights, np.full(m, 7.0), shift, scale**2, df).quantile(q)
    reached = stats.t.cdf(found[:, None] - 7, df, shift, scale) @ weights
    assert np.abs(reached / q - 1).max() < 1e-6
