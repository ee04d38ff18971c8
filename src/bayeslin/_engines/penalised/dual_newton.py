"""The elastic net through its residuals, for when more coefficients are non-zero than rows.

The residuals r minimise ½‖r‖² − zᵀr + Σ ridgeⱼ·uⱼ²/2, with uⱼ = soft(aⱼᵀr, thresholdⱼ)/ridgeⱼ.
That is piecewise quadratic, so Newton's method ends in a few steps, each of size rows × rows.
"""

import numpy as np

from bayeslin._base.values import Array

_MOST_STEPS = 50
_SHORTEST_STEP = 1e-6


def dual_newton(
    A: Array, z: Array, threshold: Array, ridge: Array, start: Array, tolerance: float
) -> Array | None:
    """argmin ½‖z − Au‖² + Σ (thresholdⱼ|uⱼ| + ridgeⱼ·uⱼ²/2), for columns of length 1 or less.

    None unless every optimality condition holds to `tolerance`.
    """

    def shrunk(correlation: Array) -> Array:
        return np.asarray((correlation - np.clip(correlation, -threshold, threshold)) / ridge)

    r = z - A @ start
    correlation = r @ A
    for _ in range(_MOST_STEPS):
        u = shrunk(correlation)
        active = np.flatnonzero(u)
        columns = A.take(active, axis=1)
        gradient = r - z + columns @ u[active]
        # u is exactly optimal for r, so it errs by at most the gap between r and its residuals.
        if np.linalg.norm(gradient) <= tolerance:
            return u
        columns /= np.sqrt(ridge[active])
        try:
            step = -np.linalg.solve(columns @ columns.T + np.eye(len(z)), gradient)
        except np.linalg.LinAlgError:
            break
        change = step @ A
        share = 1.0
        # Judge by the slope at the far end: near the optimum, rounding hides changes of value.
        most = -0.1 * gradient @ step
        while (r + share * step - z) @ step + shrunk(correlation + share * change) @ change > most:
            share /= 2
            if share < _SHORTEST_STEP:
                return None
        r, correlation = r + share * step, correlation + share * change
    return None
