"""What to write here for what people write in R, patsy and Stata."""

import difflib
import re
from collections.abc import Collection

from bayeslin._base.errors import listing

_FIRST = "Make that column in the data first"
_FUNCTIONS = {
    "lag lead diff shift L F D cumsum rank rolling": (
        f"A term sees one row at a time. {_FIRST}, as with pandas' shift(), diff() or rank()."
    ),
    "as.factor ordered as.character Categorical": "For a category, write C(x).",
    "relevel": "To choose the baseline, write C(g, Treatment('level')).",
    "as.numeric as.integer as.double float int": "Columns of numbers are numbers already.",
    "ln": "The natural logarithm is log(x).",
    "Q": "Put an unusual name inside backticks, as in `body mass`.",
    "rcs te ti t2 lo pspline mkspline": "For a curve, write s(x), cr(x, df=4) or bs(x, df=5).",
    "standardize std zscore": "Write scale(x).",
    "mean sd median sum": f"{_FIRST}, or write center(x) or scale(x).",
    "pmin pmax min max": "For each row's own, write minimum(a, b) or maximum(a, b).",
    "ifelse where cond if_else": "A comparison is 0 or 1, so write I((x > 0) * a + (x <= 0) * b).",
    "cut qcut xtile ntile round": f"{_FIRST}, or write C(floor(x / 10)) for equal bins.",
    "interaction": "Write C(a):C(b).",
    "exposure": "For a rate, write log(y) ~ x + offset(log(n)).",
    "dow wday weekdays dayofweek day_of_week": "For the day of the week, write C(weekday(t)).",
    "months month_name": "For the month of the year, write C(month(t)).",
    "quarter": "Write C(ceil(month(t) / 3)).",
    "yday doy dayofyear": "For a yearly cycle, write s(t, period=365.25).",
    "as.Date date Date td Timestamp to_datetime": "Quote a date, as in I(t >= '2024-03-01').",
    "cbind c": (
        "Join terms with +. For several responses, write cbind(y1, y2) ~ x in fit(), mle(), "
        "ridge() or lasso(); anything else takes one at a time."
    ),
    "pow power square": "Write a power as I(x**2).",
    "logit": "Write log(p / (1 - p)).",
    "ceiling": "Write ceil(x).",
    "weights": "Pass weights= (--weights) beside the formula.",
}
_STATA = {"i": "C({})", "c": "{}"}


def function_hint(name: str, known: Collection[str]) -> str:
    """A near spelling is offered only if it is very near: `lag` is no slip for `log`."""
    for names, hint in _FUNCTIONS.items():
        if name in names.split():
            return hint
    spelt = {option.casefold(): option for option in known}
    if close := difflib.get_close_matches(name.casefold(), spelt, 1, 0.75 if len(name) > 3 else 1):
        return f"Did you mean {spelt[close[0]]!r}?"
    return f"{_FIRST}, or use one of {listing(known, len(known))}."


def column_hint(name: str, columns: Collection[str]) -> str | None:
    """For Stata's prefixes, which read as part of a column's name."""
    parts = re.fullmatch(r"(c|ib?\d*|[LFDSlfds]\d*)\.(.+)", name)
    if not parts or parts[2] not in columns:
        return None
    if parts[1][0] in _STATA:
        return f"In place of Stata's prefix, write {_STATA[parts[1][0]].format(parts[2])}."
    return function_hint("lag", ())
