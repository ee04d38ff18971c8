"""What bounds on the coefficients do to the scales.

    p(scales | y, bounds) ∝ p(scales | y) · P(the bounds hold | scales, y).

Where the data press against a bound, the second factor moves σ and the groups' sds far from where
they would be without it. So it is part of the density in which their nodes are found.
"""

from dataclasses import replace

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.system import Given
from bayeslin._linalg.truncation import truncated_each
from bayeslin._priors.bounds import Bounds


def within_bounds(given: Given, sds: Array, bounds: Bounds) -> Given:
    """At each node, the Gaussian most like what the bounds leave. Their mass joins `half_log_X`."""
    # The bounded coefficients are mean + loads·ε, where ε lies along these few axes of `root`.
    axes, triangles = np.linalg.qr(given.root[:, bounds.columns].mT)
    loads = triangles.mT * sds[:, None, None]
    means = np.ascontiguousarray(given.theta[:, bounds.columns])
    covariances = np.ascontiguousarray(loads @ loads.mT)
    log_masses, precisions, pulls = truncated_each(means, covariances, bounds.lower, bounds.upper)
    along = given.root @ axes
    theta = given.theta + sds[:, None] * (along @ loads.mT @ pulls[:, :, None])[:, :, 0]
    identity = np.broadcast_to(np.eye(len(bounds.columns)), loads.shape)
    factors = np.nan_to_num(np.sqrt(precisions)[:, :, None] * loads, posinf=0, neginf=0)
    narrowing = np.linalg.inv(np.linalg.qr(np.hstack([factors, identity]), mode="r"))
    root = given.root + along @ (narrowing - identity) @ axes.mT
    return replace(given, theta=theta, root=root, half_log_X=given.half_log_X - log_masses)
