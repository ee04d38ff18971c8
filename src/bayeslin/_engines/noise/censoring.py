"""A censored row, whose log probability takes the place of a log density.

Its response is its limit, and its side says where the true value lies: −1 below the limit, +1
above it. An observed row's side is 0. With t the limit's residual over the noise scale, the fit
lies z = −side·t within the censored range, and ℓ = log F(z).
"""

import math

import numpy as np
from scipy import special

from bayeslin._base.values import Array
from bayeslin._engines.noise.likelihood import LOG_ROOT_TWO_PI, Expansion, hermite
from bayeslin._linalg.student import t_log_cdf, t_logpdf

_CERTAIN = 7.0  # beyond this z, a normal row says nothing, and its precision would reach 0
_LEAST_WEIGHT = 1e-12
# Away from the settled fit, no Gaussian of the other rows may give so large a variance.
_MOST_LEVERAGE = 0.6
_NEWTON_STEPS = 2


def censored_normal(t: Array, variance: Array, sides: Array, n_rounds: int) -> Expansion:
    """By expectation propagation, which has a closed form here.

    To a group whose rows are all censored, the limit is a wall. The mean of ℓ would keep that
    group's effect too far from the wall, and so understate the groups' sd. Instead we seek the
    Gaussian that the other rows give to the fitted value: the one that has the mean z and the
    variance v once it is multiplied by Φ. The row's own Gaussian is the ratio of the two.
    """
    z = t * -sides
    if not variance.any():
        logs, pull, precision = _log_normal_cdf(z, 1.0)
        return Expansion(logs, pull * sides, precision, precision, variance)
    # The others' mean is z + shift, and their variance is v/(1 − leverage).
    shift, step, precision = np.zeros((3, len(z)))
    for _ in range(n_rounds):
        leverage = np.minimum(precision * variance, _MOST_LEVERAGE)
        others = variance / (1 - leverage)
        for _ in range(_NEWTON_STEPS):  # towards shift + others·pull = 0
            shift = shift + step
            logs, pull, curvature = _log_normal_cdf(z + shift, 1 + others)
            step = -(shift + others * pull) / (1 - others * curvature)
        precision = curvature / (1 - others * curvature)
    # The divergence of the fitted value's Gaussian from the others' turns log Φ into a mean of ℓ.
    logs += (shift * shift / np.maximum(others, 1e-300) - leverage - np.log1p(-leverage)) / 2
    return Expansion(logs, pull * sides, precision, precision, variance)


def _log_normal_cdf(z: Array, variance: Array | float) -> tuple[Array, Array, Array]:
    """log Φ(z/√variance), its slope in z, and minus its second derivative."""
    sd = np.sqrt(variance)
    z = np.minimum(z / sd, _CERTAIN)
    hazard = math.sqrt(2 / math.pi) / special.erfcx(z * -math.sqrt(0.5))
    logs = -LOG_ROOT_TWO_PI - z * z / 2 - np.log(hazard)
    return logs, hazard / sd, np.clip(hazard * (hazard + z), _LEAST_WEIGHT, 1) / variance


def censored_student(
    t: Array, variance: Array, sides: Array, scale: float, df: float, n_nodes: int
) -> Expansion:
    """As `Likelihood.expanded`, for noise that is a Student-t of this scale and df.

    Its curvature may be negative. A safe weight is then the pull over the distance to the limit,
    much as for a row that was observed there.
    """
    z = t * (-sides / scale)
    # The derivatives are known here, so one node fewer gives the accuracy of Stein's identity.
    nodes, moments = hermite(n_nodes - 1 if variance.any() else 1)
    points = z + nodes[:, None] * (np.sqrt(variance) / scale)
    logs = t_log_cdf(df, points)
    hazards = np.exp(t_logpdf(df, points) - logs)
    curvatures = hazards * (hazards + (df + 1) * points / (df + points * points))
    mean, hazard, curvature = (moments[0] @ values for values in (logs, hazards, curvatures))
    weight = np.maximum(np.maximum(curvature, hazard / (1 + np.abs(z))), _LEAST_WEIGHT)
    return Expansion(
        mean, hazard * (sides / scale), curvature / scale**2, weight / scale**2, variance
    )
