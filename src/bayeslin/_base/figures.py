"""Numbers as they are written in tables."""

import math

_LEAST_DIGITS, _MOST_DIGITS = 6, 15
_DIGITS_OF_A_SPAN = 3


def figure(value: float, precision: float | None = None) -> str:
    """To three digits of `precision`, an sd, since further digits mean nothing; else to four."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if not precision or not math.isfinite(precision):
        precision = abs(value) / 10 if value else 100.0
    decimals = 2 - math.floor(math.log10(max(precision, abs(value) * 1e-10)))
    if decimals > 8 or abs(value) >= 1e12:
        digits = math.floor(math.log10(abs(value))) + decimals if value else 0
        return f"{value:.{max(digits, 1)}e}"
    return f"{round(value, max(decimals, 0)) + 0.0:.{max(decimals, 0)}f}"


def digits_for(value: float, span: float = 0.0) -> int:
    """The significant digits for one of a column's values, which lie within `span` of each other.

    A few would not do for a column far from zero, such as a coordinate or the date 20240131.
    """
    if not (value and math.isfinite(value)):
        return _LEAST_DIGITS
    whole_digits = math.floor(math.log10(abs(value))) + 1
    decimals = max(_DIGITS_OF_A_SPAN - 1 - math.floor(math.log10(span)), 0) if span else 0
    return min(max(whole_digits + decimals, _LEAST_DIGITS), _MOST_DIGITS)


def probability(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    if value > 0.9995:
        return ">0.999"
    return "<0.001" if value < 0.0005 else f"{value:.3f}"


def percent(value: float) -> str:
    return f"{100 * value:.6g}%"
