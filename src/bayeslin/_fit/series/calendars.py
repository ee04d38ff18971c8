"""Times that are written as codes, such as 19904 for a quarter, and the steps between them.

As numbers, 19904 and 19911 are 7 apart. A calendar gives each code a position, so that they are 1
apart. Within a year, positions differ as the codes do. So statistics that have not yet crossed the
end of a year hold under every calendar, and the choice can wait until they do.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayeslin._base.errors import BayeslinError, warn
from bayeslin._base.values import Array

_FIRST_YEAR = 1700
_LAST_YEAR = 2200
_DECIMAL_ROUNDING = 0.02  # of a period: what is left of 1990.4 after a trip through float32


class Calendar(ABC):
    is_in_days = False
    is_rare = False

    @property
    @abstractmethod
    def digits_after_year(self) -> int:
        """Before any decimal point."""

    @abstractmethod
    def positions(self, times: Array) -> Array:
        """NaN for a time that is no code of this calendar."""


@dataclass(frozen=True)
class _Periods(Calendar):
    """A year, and then the number of a period within it."""

    per_year: int
    digits: int
    has_point: bool = False  # as in 1990.4
    is_rare: bool = False

    @property
    def digits_after_year(self) -> int:
        return 0 if self.has_point else self.digits

    def positions(self, times: Array) -> Array:
        scale = 10**self.digits if self.has_point else 1
        codes = np.round(times * scale)
        years, periods = np.divmod(codes, 10**self.digits)
        is_valid = _are_years(years) & (np.abs(times * scale - codes) < _DECIMAL_ROUNDING)
        years = np.where(is_valid, years, _FIRST_YEAR)
        start = self._periods_before(years)
        is_valid &= (periods >= 1) & (periods <= self._periods_before(years + 1) - start)
        return np.where(is_valid, (start + periods) / scale, np.nan)

    def is_shown_by(self, times: Array) -> bool:
        """Whether these times differ in their years, and in their periods too.

        A rare calendar must also have its last period, or the times may be a season of weeks.
        """
        codes = np.round(times * 10**self.digits) if self.has_point else times
        years, periods = np.divmod(codes, 10**self.digits)
        if self.is_rare and self.per_year not in periods:
            return False
        return len(times) > 1 and bool(np.ptp(years) and np.ptp(periods))

    def n_steps(self, times: Array) -> int:
        """From the first of these times to the last."""
        scale = 10**self.digits if self.has_point else 1
        return round(float(np.ptp(self.positions(times))) * scale)

    def _periods_before(self, years: Array) -> Array:
        return years * self.per_year


@dataclass(frozen=True)
class _Weeks(_Periods):
    """Some years have 53. Week 1 is the one that holds a certain day of January."""

    first_weekday: int = 0  # Monday, as ISO has it; or 6 for Sunday, as in epidemiology
    day_in_week_one: int = 4  # or 7, if week 1 is the first whole week, as in SQL's YEARWEEK

    def _periods_before(self, years: Array) -> Array:
        in_week_one = _first_days(years, 1) + self.day_in_week_one - 1
        thursday = 3  # the weekday of 1970-01-01
        return np.asarray((in_week_one + thursday - self.first_weekday) // 7)


@dataclass(frozen=True)
class _Dates(Calendar):
    """A day such as 20100131, perhaps followed by two digits each for hour, minute and second."""

    clock_parts: int
    is_in_days = True

    @property
    def digits_after_year(self) -> int:
        return 4 + 2 * self.clock_parts

    def positions(self, times: Array) -> Array:
        codes = times
        fraction = np.zeros(len(times))
        is_valid = times % 1 == 0
        for count in (24, 60, 60)[: self.clock_parts][::-1]:
            codes, part = np.divmod(codes, 100)
            is_valid &= part < count
            fraction = (fraction + part) / count
        codes, days = np.divmod(codes, 100)
        years, months = np.divmod(codes, 100)
        is_valid &= _are_years(years) & (months >= 1) & (months <= 12) & (days >= 1)
        years = np.where(is_valid, years, _FIRST_YEAR)
        dates = _first_days(years, months) + days - 1
        is_valid &= dates < _first_days(years, months + 1)
        return np.where(is_valid, dates + fraction, np.nan)


@dataclass(frozen=True)
class _DaysOfYear(_Periods):
    """Such as 2010365."""

    def _periods_before(self, years: Array) -> Array:
        return _first_days(years, 1)


def _are_years(years: Array) -> Array:
    return np.asarray((years >= _FIRST_YEAR) & (years <= _LAST_YEAR))


def _first_days(years: Array, months: Array | int) -> Array:
    """Of these months, in days since 1970-01-01."""
    since_1970 = ((years - 1970) * 12 + months - 1).astype(np.int64)
    return np.asarray(since_1970.astype("datetime64[M]").astype("datetime64[D]"), float)


# A saved model holds one of these names.
CALENDARS: dict[str, Calendar] = {
    "halves such as 19902": _Periods(2, 1),
    "halves such as 199002": _Periods(2, 2),
    "halves such as 1990.2": _Periods(2, 1, has_point=True),
    "quarters such as 19904": _Periods(4, 1),
    "quarters such as 199004": _Periods(4, 2),
    "quarters such as 1990.4": _Periods(4, 1, has_point=True),
    "quarters such as 1990.04": _Periods(4, 2, has_point=True),
    "months such as 199012": _Periods(12, 2),
    "months such as 1990.12": _Periods(12, 2, has_point=True),
    "four-week periods such as 199013": _Periods(13, 2, is_rare=True),
    "half-months such as 199024": _Periods(24, 2, is_rare=True),
    "fortnights such as 199026": _Periods(26, 2, is_rare=True),
    "ten-day periods such as 199036": _Periods(36, 2, is_rare=True),
    "ISO weeks such as 202053": _Weeks(52, 2),
    "weeks from Sunday such as 201453": _Weeks(52, 2, first_weekday=6),
    "whole weeks from Sunday such as 201753": _Weeks(52, 2, first_weekday=6, day_in_week_one=7),
    "whole weeks from Monday such as 201853": _Weeks(52, 2, day_in_week_one=7),
    "years of 52 weeks such as 202052": _Periods(52, 2),
    "days such as 2010365": _DaysOfYear(365, 3),
    "dates such as 20100131": _Dates(0),
    "hours such as 2010013123": _Dates(1),
    "minutes such as 201001312359": _Dates(2),
    "seconds such as 20100131235959": _Dates(3),
}


def may_be_coded(times: Array) -> bool:
    """A quick look at a few times, before all are read."""
    return any(_holds(calendar, times) for calendar in CALENDARS.values())


def _holds(calendar: Calendar, times: Array) -> bool:
    # Most times are no codes, and the size of a single one shows that at little cost.
    if len(times) and not _FIRST_YEAR <= times[0] // 10**calendar.digits_after_year <= _LAST_YEAR:
        return False
    return not np.isnan(calendar.positions(times)).any()


def calendar_of(times: Array) -> str:
    """The calendar that holds all these times with the fewest gaps.

    It is "" where the times do as plain numbers: within one year, or one period in each year.
    """
    holding = {name: calendar for name, calendar in CALENDARS.items() if _holds(calendar, times)}
    n_steps = {}
    for name, calendar in holding.items():
        if not isinstance(calendar, _Periods):
            return name
        if calendar.is_shown_by(times):
            n_steps[name] = calendar.n_steps(times)
    name = min(n_steps, key=n_steps.__getitem__, default="")
    if name and CALENDARS[name].is_rare:
        warn(
            f"The times are read as {name}, with no gap at the turn of a year. If they are the "
            "first weeks of each year, or to avoid this warning, write them as dates or as a count."
        )
    return name


def positions_of(times: Array, name: str) -> Array:
    """Under the calendar of this name, which the fitted times followed."""
    if not name:
        return times
    positions = CALENDARS[name].positions(times)
    if (is_foreign := np.isnan(positions)).any():
        raise BayeslinError(
            f"The fitted times were {name}, and {times[is_foreign][0]:.15g} is not one of those. "
            "Correct it; or fit again, with all the times written as dates, such as 2026-04-01."
        )
    return positions
