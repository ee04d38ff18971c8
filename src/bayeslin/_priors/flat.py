"""No prior knowledge."""

from bayeslin._priors.base import Prior


class Flat(Prior):
    """No prior knowledge: a constant density. As `noise=`, a constant density on σ.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> bl.fit("y ~ x", rows, prior=bl.Flat()).coef.round(2)  # those of least squares
    array([1.05, 1.99])
    """

    _family = "flat"
