"""Bayes' rule for one coefficient, and many fits around the truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeslin as bl
from bayeslin.plot._bayes_rule import prior_posterior
from bayeslin.plot._fits import fits


def lines(ax):
    return {line.get_label(): line.get_data() for line in ax.lines}


def test_the_three_curves_are_the_three_normals(ax):
    x, y = np.array([1.0, 2, 2]), np.array([1.0, 3, 2])
    fit = bl.fit(x[:, None], y, prior=bl.Normal(0, 1), noise=1, intercept=False)
    drawn = lines(prior_posterior(fit, "x0", ax=ax))
    laws = {"prior": (0, 1), "likelihood": (11 / 9, 1 / 3), "posterior": (1.1, 0.1**0.5)}
    for label, law in laws.items():
        assert_allclose(drawn[label][1], stats.norm.pdf(drawn[label][0], *law))


def test_wide_data_have_no_likelihood_of_their_own(ax):
    rng = np.random.default_rng(0)
    fit = bl.fit(rng.normal(size=(8, 20)), rng.normal(size=8))
    assert set(lines(prior_posterior(fit, "x3", ax=ax))) == {"prior", "posterior"}
    assert "no likelihood" in ax.get_title("right")


def test_the_fits_lie_along_their_input(ax):
    def draw(n, rng):
        return rng.uniform(-1, 1, (n, 1))

    result = bl.simulate_bias_variance(
        bl.mle, draw, lambda X: X[:, 0] ** 2, noise=0.1, n=100, repeats=30
    )
    drawn = lines(fits(result, ax=ax))
    assert len(ax.lines) == 22
    assert_allclose(drawn["truth"][1], drawn["truth"][0] ** 2)
    assert_allclose(drawn["average fit"][1], 1 / 3, atol=0.05)
    with pytest.raises(bl.BayeslinError, match="no fits to draw"):
        fits(bl.exact_bias_variance(np.eye(3), np.arange(3), noise=1), ax=ax)
