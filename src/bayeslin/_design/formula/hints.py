"""What to write here for what people write in R, patsy and Stata."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping

from bayeslin._base.errors import backticked, listing
from bayeslin._design.tokens import split_arguments

_FIRST = "Make that column in the data first"
_FUNCTIONS = {
    "lag lead diff shift L F D cumsum rank rolling": (
        f"A term sees one row at a time. {_FIRST}, as with pandas' shift(), diff() or rank()."
    ),
    "as.factor ordered as.ordered as.character Categorical": "For a category, write C(x).",
    "relevel": "To choose the baseline, write C(g, Treatment('level')).",
    "as.numeric as.integer as.double float int": "Columns of numbers are numbers already.",
    "is.na isna isnull": f"A row with a missing value is dropped. {_FIRST}, and fill the gaps.",
    "ln": "The natural logarithm is log(x).",
    "Q": "Put an unusual name inside backticks, as in `body mass`.",
    "rcs lo pspline mkspline": "For a curve, write s(x), cr(x, df=4) or bs(x, df=5).",
    "ti t2": "For a surface, write s(a, b). Beside s(a) + s(b) it is their interaction alone.",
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
# The same, with the call's own arguments.
_REWRITES = {
    "as.factor ordered as.ordered as.character Categorical": "C({0})",
    "relevel": "C({0}, Treatment({1}))",
    "as.numeric as.integer as.double float int": "{0}",
    "ln": "log({0})",
    "rcs lo pspline mkspline": "s({0})",
    "standardize std zscore": "scale({0})",
    "pmin min": "minimum({0}, {1})",
    "pmax max": "maximum({0}, {1})",
    "ifelse where cond if_else": "I(({0}) * ({1}) + (1 - ({0})) * ({2}))",
    "interaction": "C({0}):C({1})",
    "dow wday weekdays dayofweek day_of_week": "C(weekday({0}))",
    "months month_name": "C(month({0}))",
    "quarter": "C(ceil(month({0}) / 3))",
    "yday doy dayofyear": "s({0}, period=365.25)",
    "pow power": "I(({0})**({1}))",
    "square": "I(({0})**2)",
    "logit": "log(({0}) / (1 - ({0})))",
    "ceiling": "ceil({0})",
}
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_CALL = re.compile(rf"{_QUOTED}|([A-Za-z_][\w.]*)\s*\(")
# R's own syntax, which no function's name explains.
_SYNTAX = {
    r"\w::": "Leave out the package's name and its ::.",
    r"\w\$": "Name a column by itself, without its table and the $.",
    r"%%": "A remainder is x % 2.",
    r"%/%": "A whole quotient is x // 2.",
    r"%in%": "Add the comparisons, as in I((g == 'a') + (g == 'b')).",
}


def function_hint(name: str, known: Collection[str], term: str = "") -> str:
    """A near spelling is offered only if it is very near: `lag` is no slip for `log`.

    `term` is the text that holds the call, from which the hint is written out in full.
    """
    if hint := _entry(_FUNCTIONS, name):
        rewritten = _rewritten(name, term)
        return f"{hint} Here that is {rewritten}." if rewritten else hint
    spelt = {option.casefold(): option for option in known}
    if close := difflib.get_close_matches(name.casefold(), spelt, 1, 0.75 if len(name) > 3 else 1):
        return f"Did you mean {spelt[close[0]]!r}?"
    return f"{_FIRST}, or use one of {listing(known, len(known))}."


def unreadable_hint(term: str) -> str | None:
    """For a term that is no expression at all here, such as as.factor(k): `as` is reserved."""
    for call in _CALL.finditer(term):
        if call[1] and "." in call[1] and _entry(_FUNCTIONS, call[1]):
            return f"the function {call[1]!r} is not allowed. {function_hint(call[1], (), term)}"
    unquoted = re.sub(_QUOTED, "", term)
    for pattern, hint in _SYNTAX.items():
        if re.search(pattern, unquoted):
            return f"it cannot be read. {hint}"
    return None


def _entry(table: Mapping[str, str], name: str) -> str | None:
    return next((entry for names, entry in table.items() if name in names.split()), None)


def _rewritten(name: str, term: str) -> str | None:
    """The term with this call replaced, if its arguments are just those that are needed."""
    template = _entry(_REWRITES, name)
    call = next((c for c in _CALL.finditer(term) if (c[1] or "").removeprefix("np.") == name), None)
    if template is None or call is None:
        return None
    arguments, rest = split_arguments(term[call.end() :])
    if len(arguments) != len(set(re.findall(r"\{\d\}", template))):
        return None
    # A category or a curve stands only as a term of its own.
    if call.start() and template.startswith(("C(", "s(")):
        return None
    values = [re.sub(r"^ref\s*=\s*", "", argument) for argument in arguments]
    filled = re.sub(r"(?<!\w)\((\w+|`[^`]*`)\)", r"\1", template.format(*values))
    if template == "{0}" and not re.fullmatch(r"[\w.]+|`[^`]*`", filled):
        filled = f"I({filled})"
    return term[: call.start()] + filled + rest


def column_hint(name: str, columns: Collection[str]) -> str | None:
    """For Stata's prefixes, which read as part of a column's name."""
    parts = re.fullmatch(r"(c|ib?(\d*)|[LFDSlfds]\d*)\.(.+)", name)
    if not parts or parts[3] not in columns:
        return None
    prefix = parts[1]
    level = parts[2]
    column = backticked(parts[3])
    if prefix == "c":
        term = column
    elif not prefix.startswith("i"):
        return function_hint("lag", ())
    elif not level:
        term = f"C({column})"
    elif prefix.startswith("ib"):
        term = f"C({column}, Treatment({level}))"
    else:
        term = f"I({column} == {level})"
    return f"In place of Stata's prefix, write {term}."


def category_as_side(category: str, sides: Iterable[str]) -> str:
    """`sides` are both of a surface's, as they were written."""
    other = next((side for side in sides if side != category), "x")
    return (
        f"{category} is a category, and the sides of a surface are numbers. For a curve at each of "
        f"its levels, write s({other}, by={category})."
    )
