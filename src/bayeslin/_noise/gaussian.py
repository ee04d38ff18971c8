"""Noise whose spread varies from row to row."""

import math

from bayeslin._noise.base import Size


class Gaussian(Size):
    """Gaussian noise, with log σ linear in the terms of `spread`, such as `"~ log(x)"`.

    A term `(1 | g)` gives each level of `g` its own noise sd, pooled with the others'.

    >>> import numpy as np
    >>> x = np.linspace(1, 10, 200)
    >>> rows = {"x": x, "y": 2 * x + np.random.default_rng(0).normal(0, x / 2)}
    >>> fit = bl.fit("y ~ x", rows, noise=bl.Gaussian(spread="~ log(x)"))
    >>> fit.predictive({"x": [2, 8]}).sd.round(1)
    array([0.9, 4. ])
    """

    spread: str | None = None
    df = math.inf  # as a Student-t
