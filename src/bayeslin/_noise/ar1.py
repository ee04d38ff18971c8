"""Noise that carries over from one time to the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._base.figures import figure
from bayeslin._base.values import Array
from bayeslin._data.table import grouping_columns
from bayeslin._design.designs import Design
from bayeslin._noise.base import Noise

if TYPE_CHECKING:
    from bayeslin._engines.series.posterior import SeriesPosterior


class AR1(Noise):
    """Noise that is k steps apart has correlation ρᵏ, and ρ is learnt.

    Forecasts start from the last residual of their series. `noise_sd` is what one step adds.

    Args:
        time: The column of numbers or dates. None is the rows' order, which new rows continue.
        by: The column that names each series, if there are several; or columns, as in "a:b".

    >>> rows = {"t": range(12), "y": [3, 5, 6, 6, 5, 4, 4, 6, 9, 11, 11, 10]}
    >>> fit = bl.fit("y ~ t", rows, noise=bl.AR1(time="t"))
    >>> fit.noise_table()["mean"].round(1).to_dict()
    {'rho': 0.8}
    >>> fit.predict({"t": [12, 13]}).round(1)
    array([10.7, 11.3])
    """

    time: str | None = None
    by: str | None = None

    _family = "ar1"
    _is_serial = True

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, str | None):
                raise BayeslinError(
                    f"AR1's {name} must be a column's name, not {type(value).__name__}."
                )
        if self.time is not None and self.time == self.by:
            raise BayeslinError(f"{self.by!r} cannot be both the time and the series.")

    @property
    def _keys(self) -> dict[str, Any]:
        return {
            role: name
            for role, name in (("time", self.time), ("series", self.by))
            if name is not None
        }

    def _check(self, design: Design) -> None:
        for grouping in design.groupings:
            as_categories = ":".join(f"C({backticked(column)})" for column in grouping.columns)
            if grouping.columns not in ((self.by,), tuple(grouping_columns(self.by or ""))):
                raise BayeslinError(
                    f"Under AR1, only the series can have group effects, and {grouping.name!r} is "
                    f"not its by=. Pass by={grouping.name!r} if that names the series; or else "
                    f"write {as_categories}, or use Sandwich with absorbed levels."
                )
            if grouping.products:
                raise BayeslinError(
                    "Under AR1, only the intercept can vary by series. Write (1 | "
                    f"{grouping.written}), or x:{as_categories} for a slope in each of a few "
                    "series."
                )

    def _parameters(self, joint: SeriesPosterior, level: float) -> dict[str, Array]:
        return {"rho": joint.rho(level)}

    def _facts(self, joint: SeriesPosterior, level: float) -> dict[str, str]:
        mean, sd, *ends = joint.rho(level)
        mean, low, high = (figure(value, 10 * sd) for value in (mean, *ends))
        return {
            "Noise": f"sd {figure(joint.noise_sd)} added at each step; rho {mean} ({low} to {high})"
        }

    def _dependence(self, solved: SeriesPosterior, groupings: Sequence[str]) -> str:
        along = (
            f"{self.time}, in steps of {solved.density.clock}" if self.time else "the rows' order"
        )
        within = f"; the series of {self.by} are independent" if self.by else ""
        return f"AR(1) noise along {along}{within}"

    def _remarks(self, joint: SeriesPosterior) -> list[str]:
        return [
            "The data leave room for rho near 1, where the series has no fixed level. So the level "
            "has an interval, but no finite sd."
        ] * joint.has_no_level

    def _warnings(self, joint: SeriesPosterior) -> list[str]:
        return [
            "Two different values of rho explain the rows about equally well, and the intervals "
            "may allow for only one. Check whether a trend or a season is missing."
        ] * (joint.has_rival and not joint.groups)
