"""`cbind(y1, y2) ~ x` → a formula for each response."""

import re

from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._design.expressions import columns_in
from bayeslin._design.formula.expansion import Formula
from bayeslin._design.tokens import tokens

_PIECES = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|.""", re.DOTALL)


def own_formulas(text: str) -> dict[str, str]:
    """By the response's name. Empty if the formula has no `cbind`."""
    if not (start := re.match(r"\s*cbind\s*\(", text)):
        return {}
    lefts = [""]
    depth = 1
    right = ""
    for piece in _PIECES.finditer(text, start.end()):
        depth += (piece[0] in ("(", "[")) - (piece[0] in (")", "]"))
        if not depth:
            right = text[piece.end() :].strip()
            break
        if depth == 1 and piece[0] == ",":
            lefts.append("")
        else:
            lefts[-1] += piece[0]
    lefts = [left.strip() for left in lefts]
    if not right.startswith("~") or not all(lefts):
        raise BayeslinError(f"Several responses look like 'cbind(y1, y2) ~ x', not {text[:80]!r}.")
    responses = [Formula.response_of(left) for left in lefts]
    check_distinct([response.name for response in responses])
    columns = [columns_in(response.node) for response in responses]
    every = dict.fromkeys(name for its_columns in columns for name in its_columns)
    Formula(f"{lefts[0]} {right}")  # so that what follows can be read
    dots = [at for _, word, at in tokens(right) if word == "." and right[at] != "`"]
    formulas = {}
    for left, response, its_columns in zip(lefts, responses, columns, strict=True):
        rest = "".join(f" - {backticked(name)}" for name in every if name not in its_columns)
        terms = right
        for at in reversed(dots if rest else []):  # `.` takes in none of the responses
            terms = f"{terms[:at]}(.{rest}){terms[at + 1 :]}"
        formulas[response.name] = f"{left} {terms}"
    return formulas


def check_distinct(names: list[str]) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise BayeslinError(f"Two responses are both named {twice!r}. Remove or rename one.")
