"""No prior knowledge, but perhaps for a bound."""

from dataclasses import field

from numpy.typing import ArrayLike

from bayeslin._priors.bounds import Boundable


class Flat(Boundable):
    """No prior knowledge: a constant density. As `noise=`, a constant density on σ.

    Args:
        lower, upper: Bounds, beyond which a coefficient cannot lie. Each is one number, or one
            for each coefficient covered.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> bl.fit("y ~ x", rows, prior=bl.Flat()).coef.round(2)  # those of least squares
    array([1.05, 1.99])
    >>> bl.map_estimate("y ~ x", rows, prior=bl.Flat(upper=1.5)).coef.round(2)
    array([2.78, 1.5 ])
    """

    lower: ArrayLike | None = field(default=None, kw_only=True)
    upper: ArrayLike | None = field(default=None, kw_only=True)

    _family = "flat"

    def __post_init__(self) -> None:
        self._keep_bounds()
