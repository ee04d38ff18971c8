"""Noise with heavy tails."""

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import number
from bayeslin._noise.reweighted import Reweighted


class StudentT(Reweighted):
    """Heavy-tailed noise, σ·t(df), which discounts rows that lie far from the fit.

    Args:
        df: The degrees of freedom, at least 1. None learns them, under a Gamma(2, rate 0.1) prior.
        spread: As for `Gaussian`.

    >>> import numpy as np
    >>> x = np.arange(60.0)
    >>> y = 2 * x + np.random.default_rng(0).normal(size=60) + 100 * (x == 50)  # one outlier
    >>> fit = bl.fit("y ~ x", {"x": x, "y": y}, noise=bl.StudentT(df=4))
    >>> fit.coef[1:].round(1), list(fit.discounted)
    (array([2.]), [50])
    """

    df: float | None = None
    spread: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.df is not None:
            if number(self.df, "StudentT's df") < 1:
                raise BayeslinError(f"StudentT's df must be at least 1, not {self.df!r}.")
            object.__setattr__(self, "df", float(self.df))
