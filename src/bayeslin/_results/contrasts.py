"""Text such as "a - 2*b" → weights on the coefficients. The text is parsed, never run."""

import ast
import re

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.values import Array
from bayeslin._design.designs import Design
from bayeslin._fit.naming import shown_names

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def linear_form(text: str, design: Design) -> Array:
    """The weight of each coefficient, and then a constant."""
    tree = _parse(text, design)
    if isinstance(tree, ast.Compare):
        raise BayeslinError(f"{text!r} is a comparison. Use prob() for its probability.")
    return _form(tree, len(design.names), text)


def negative_part(text: str, design: Design) -> Array:
    """The linear form that is below zero exactly when the comparison `text` holds."""
    match _parse(text, design):
        case ast.Compare(smaller, [ast.Lt() | ast.LtE()], [larger]) | ast.Compare(
            larger, [ast.Gt() | ast.GtE()], [smaller]
        ):
            return _form(ast.BinOp(smaller, ast.Sub(), larger), len(design.names), text)
    raise BayeslinError(f"prob() takes one comparison with > or <, such as 'a > b', not {text!r}.")


def _pattern(name: str) -> str:
    """Spaces are free inside brackets, as in I(x**2); outside them, `a - b` is not `a-b`."""
    if re.fullmatch(_NUMBER, name):  # bare, it is the number
        return f"`{re.escape(name)}`"
    head, bracket, tail = name.partition("(")
    loose = r"\s*".join(map(re.escape, (bracket + tail).replace(" ", "")))
    return rf"`{re.escape(name)}`|{re.escape(head)}{loose}(?![\w.\[:])"


def _parse(text: str, design: Design) -> ast.expr:
    if not isinstance(text, str) or len(text) > limits.FORMULA_CHARACTERS:
        raise BayeslinError("A contrast is text such as 'a - 2*b'.")
    shown = shown_names(design)
    names = design.names if tuple(shown) == design.names else (*design.names, *shown)
    squeezed = text.replace(" ", "")
    present = [i for i, name in enumerate(names) if name.replace(" ", "") in squeezed]
    present.sort(key=lambda i: -len(names[i]))
    named = "".join(f"(?P<w{i}>{_pattern(names[i])})|" for i in present)
    token, position, words = re.compile(rf"\s*(?:{named}{_NUMBER}|[<>]=?|[-+*/()]|$)"), 0, []
    while position < len(text):
        if not (found := token.match(text, position)):
            unknown = re.split(r"\s[-+*/<>]|[<>]", text[position:].strip())[0].strip()
            raise BayeslinError(
                f"There is no coefficient {unknown!r}. {suggestion(unknown, shown)}"
            )
        words.append(found.lastgroup or found[0].strip())
        position = found.end()
    try:
        return ast.parse(" ".join(words), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise BayeslinError(f"Cannot read {text!r}. Write it like 'a - 2*b'.") from None


def _form(tree: ast.expr, k: int, text: str) -> Array:
    form, pending = np.zeros(k + 1), [(tree, 1.0)]
    while pending:
        node, weight = pending.pop()
        match node:
            case ast.Name(id=alias):
                form[int(alias[1:]) % k] += weight  # the shown names follow the full ones
            case ast.Constant(value=int() | float() as value):
                form[k] += weight * value
            case ast.UnaryOp(op, operand):
                pending.append((operand, -weight if isinstance(op, ast.USub) else weight))
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                pending += [
                    (left, weight),
                    (right, -weight if isinstance(sign, ast.Sub) else weight),
                ]
            case ast.BinOp(left, ast.Mult(), right) if _is_number(left) or _is_number(right):
                factor, other = (left, right) if _is_number(left) else (right, left)
                pending.append((other, weight * _form(factor, k, text)[k]))
            case ast.BinOp(left, ast.Div(), right) if _is_number(right) and (
                by := _form(right, k, text)[k]
            ):
                pending.append((left, weight / by))
            case _:
                raise BayeslinError(
                    f"{text!r} is not linear in the coefficients. Use sample() for that."
                )
    return form


def _is_number(tree: ast.expr) -> bool:
    return not any(isinstance(node, ast.Name) for node in ast.walk(tree))
