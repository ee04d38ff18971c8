"""Names, counts and numbers as they are written in messages and tables."""

import difflib
import math
from collections.abc import Iterable


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    folded = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    if close:
        return f"Did you mean {folded[close[0]]!r}?"
    return f"The choices are {listing(folded.values(), 12)}." if folded else "There are none."


def counted(number: float, noun: str) -> str:
    """`1 row`, `1,200 rows`, `2.5 rows`."""
    text = f"{number:,.0f}" if number == round(number) else f"{number:,.6g}"
    return f"{text} {noun}{'' if number == 1 else 's'}"


def backticked(name: str) -> str:
    """A column's name as a formula must write it."""
    return name if name.isidentifier() else f"`{name}`"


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


def probability(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    if value > 0.9995:
        return ">0.999"
    return "<0.001" if value < 0.0005 else f"{value:.3f}"


def percent(value: float) -> str:
    return f"{100 * value:.6g}%"
