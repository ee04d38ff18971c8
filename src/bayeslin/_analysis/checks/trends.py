"""What is left of some values once a smooth trend is taken out."""

import numpy as np

from bayeslin._base.values import Array


def about_polynomial(x: Array, y: Array, weights: Array, degree: int) -> Array:
    """The residuals of weighted least squares."""
    root = np.sqrt(weights)
    powers = np.vander((x - x.mean()) / (x.std() or 1), degree + 1)
    return np.asarray(y - powers @ np.linalg.lstsq(powers * root[:, None], y * root, None)[0])
