"""A response that is known only to lie beyond a limit."""

from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import number
from bayeslin._noise.base import Noise


class Censored(Noise):
    """A row at or beyond a limit says only that its response lies there or further out.

    This is for detection limits, top-coding and piles at zero (the Tobit model). A cell such as
    `<0.5` or `>200` is censored at its own limit. Predictions are of the uncensored quantity.

    Args:
        lower, upper: Each is a number or a column's name, in the response column's own units, even
            if the formula takes its logarithm. A row whose limit is missing has no limit.

    >>> rows = {"x": range(8), "y": ["<1", "<1", "<1", 1.2, 1.9, 3.1, 4.2, 4.9]}
    >>> bl.mle("y ~ x", rows, noise=bl.Censored()).coef.round(2)
    array([-1.79,  0.97])
    """

    lower: float | str | None = None
    upper: float | str | None = None

    _part = "censoring"

    def __post_init__(self) -> None:
        for name in "lower", "upper":
            limit = getattr(self, name)
            if hasattr(limit, "__len__") and not isinstance(limit, str):
                raise BayeslinError(
                    f"Censored's {name} must be a number or a column's name. Put the rows' own "
                    "limits in a column of the data."
                )
            if not isinstance(limit, str | None):
                object.__setattr__(self, name, number(limit, f"Censored's {name}"))
        lower, upper = self.lower, self.upper
        if isinstance(lower, float) and isinstance(upper, float) and lower >= upper:
            raise BayeslinError(
                f"Censored's lower limit must be below its upper one, but they are {lower:g} and "
                f"{upper:g}. Rows at or below lower are censored, as are those at or above upper."
            )

    @property
    def _keys(self) -> dict[str, Any]:
        return {"limits": (self.lower, self.upper)}
