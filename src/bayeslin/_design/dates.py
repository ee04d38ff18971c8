"""The parts of a date, and dates that a formula spells out. Dates are days since 1970-01-01."""

from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array

_MILLISECONDS = 86400e3  # in a day


def _ticks(days: Array) -> Array:
    """Whole milliseconds. As a fraction of a day, 05:00 may lie just short of the hour."""
    return np.asarray(np.floor(days * _MILLISECONDS + 0.01))


def rounded(days: Array) -> Array:
    """So that equal times are equal numbers, however they were computed."""
    return _ticks(days) / _MILLISECONDS


def _count(days: Array, unit: str) -> Array:
    return _ticks(days).astype("datetime64[ms]").astype(f"datetime64[{unit}]").astype(np.int64)


DATE_PARTS: dict[str, Callable[[Array], Array]] = {
    "year": lambda days: _count(days, "Y") + 1970,
    "month": lambda days: _count(days, "M") % 12 + 1,
    "weekday": lambda days: (_count(days, "D") + 3) % 7,  # Monday is 0
    "hour": lambda days: _count(days, "h") % 24,
}


def written_date(text: str) -> tuple[float, bool]:
    """Its days, and whether it has a zone."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise BayeslinError(
            f"{text!r} is not a date such as '2024-03-01' or '2024-03-01 14:30'. "
            "Other text can be compared only with == and !=."
        ) from None
    days = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
    return float(rounded(np.array(days))), moment.tzinfo is not None
