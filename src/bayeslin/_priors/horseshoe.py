"""A prior for a few strong slopes among many."""

from bayeslin._priors.base import LearntPrior


class Horseshoe(LearntPrior):
    """Leave strong slopes alone, and pull the others hard towards zero.

    On its d columns of unit sd, wⱼ ~ N(0, σ²τ²κⱼ²/d), with τ and each κⱼ half-Cauchy(0, 1).

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 6))
    >>> y = 3 * X[:, 0] + 2 * X[:, 4] + rng.normal(size=100)
    >>> fit = bl.fit(X, y, prior=bl.Horseshoe())
    >>> abs(fit.coef[1:]).round()
    array([3., 0., 0., 0., 2., 0.])
    """

    _family = "horseshoe"
