"""Ridge with a learnt strength."""

import math

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._priors.base import LearntPrior

_STEP = 0.25  # of the trapezoid rule in log s, whose error is about exp(−π²/step)


class Shrink(LearntPrior):
    """Pull the slopes towards zero, by an amount that is learnt from the data.

    With its d columns scaled to unit sd, wⱼ ~ N(0, σ²τ²/d) and τ ~ half-Cauchy(0, 1).

    Args:
        standardize: If false, every slope has the one prior N(0, σ²τ²/Σₖsₖ²), where sₖ is column
            k's sd. That suits columns that share a unit, such as basis functions.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 1, 6, 4, 9, 7]
    >>> bl.fit(X, y).coef.round(2), bl.fit(X, y, prior=bl.Shrink()).coef.round(2)
    (array([0.15, 1.23, 1.08]), array([2.46, 0.65, 0.51]))
    """

    standardize: bool = True

    _family = "shrink"

    def __post_init__(self) -> None:
        if np.ndim(self.standardize) or self.standardize not in (True, False):
            raise BayeslinError(
                f"Shrink's standardize must be True or False, not {self.standardize!r}. It learns "
                "its own strength; to state one, use Normal(0, sd)."
            )
        object.__setattr__(self, "standardize", bool(self.standardize))

    def _scales(self, columns: Array, measured: Array, lent: Array) -> Array:
        if self.standardize:
            return lent
        sizes = measured[columns] if measured[columns].any() else lent[columns]
        return np.full(len(measured), np.sqrt(sizes @ sizes / (np.count_nonzero(sizes) or 1)))

    def _log_density(self, bound: GaussianPrior, w: Array, noise_sd: Array) -> Array:
        """With τ integrated out, a = ‖u‖²/2σ² and m = (d + 1)/2, the density of u is

        (2πσ²)^(−d/2) · Γ(m)/π · a^(1 − m) · ∫ exp(−as) (1 + s)^(−m) ds, which is infinite at 0.
        """
        d = w.shape[-1]
        a = (bound.standard(w) ** 2).sum(axis=-1) / (2 * noise_sd**2)
        m = (d + 1) / 2
        integral = np.zeros(a.shape)
        for t in np.arange(-36, 80, _STEP):
            s = math.exp(t) / (a + m)
            integral += _STEP * s * np.exp(-a * s - m * np.log1p(s))
        constant = math.lgamma(m) - math.log(math.pi) - d / 2 * np.log(2 * np.pi * noise_sd**2)
        with np.errstate(all="ignore"):
            logs = np.where(a > 0, (1 - m) * np.log(a) + np.log(integral), np.inf)
        return np.asarray(constant + logs - bound.log_determinant)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'' if self.standardize else 'standardize=False'})"
