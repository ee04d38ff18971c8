"""Text such as "a - 2*b" → weights on the coefficients. The text is parsed, never run."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.values import Array, floats
from bayeslin._design.designs import Design
from bayeslin._fit.naming import shown_names

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_WORD = r"(?:and|or)\b|(?:abs|exp|log|sqrt)(?=\s*\()"
_SIGN = r"[<>]=?|\*\*|[-+*/^()]"
COEFFICIENT, SCALE = "w", "s"  # these begin the aliases of coefficients, and of other parameters


class NotLinear(BayeslinError):
    """An expression is more than a weighted sum of coefficients."""


def texts_of(given: Any) -> list[str] | None:
    """The expressions, unless weights were given."""
    if isinstance(given, str):
        return [given]
    is_text = isinstance(given, list | tuple) and any(isinstance(text, str) for text in given)
    return list(given) if is_text else None


def parse_quantity(text: str, design: Design, scales: Sequence[str] = ()) -> ast.expr:
    tree = parse(text, design, scales)
    if any(isinstance(node, ast.Compare | ast.BoolOp) for node in ast.walk(tree)):
        raise BayeslinError(f"{text!r} is a comparison. Use prob() for its probability.")
    return tree


def linear_forms(contrast: Any, design: Design, scales: Sequence[str] = ()) -> Array:
    """One row for each contrast: the weight of each coefficient, and then a constant."""
    if (texts := texts_of(contrast)) is None:
        return np.pad(_weights(contrast, design), ((0, 0), (0, 1)))
    k = len(design.names)
    return np.array([form_of(parse_quantity(text, design, scales), k, text) for text in texts])


def _weights(given: Any, design: Design) -> Array:
    """A dict, Series or frame goes by its names, and those that it leaves out get 0."""
    k = len(design.names)
    shown = shown_names(design)
    if hasattr(given, "keys") and any(isinstance(key, str) for key in dict(given)):
        places = {name: j % k for j, name in enumerate((*design.names, *shown))}
        for name in (names := list(dict(given))):
            if name not in places:
                raise BayeslinError(
                    f"There is no coefficient {name!r}. {suggestion(str(name), shown)}"
                )
        named = floats(list(dict(given).values()), "A contrast's weights").T
        given = np.zeros((*named.shape[:-1], k))
        given[..., [places[name] for name in names]] = named
    weights = floats(given, "A contrast that is not text")
    if weights.ndim not in (1, 2) or weights.shape[-1] != k or not weights.size:
        raise BayeslinError(
            f"A contrast is text such as 'a - 2*b', or weights of shape ({k},) or (m, {k}) in the "
            f"order of fit.names, not {weights.shape}."
        )
    return np.atleast_2d(weights)


def _pattern(name: str) -> str:
    """Spaces are free inside brackets, as in I(x**2); outside them, `a - b` is not `a-b`."""
    if re.fullmatch(_NUMBER, name):  # bare, it is the number
        return f"`{re.escape(name)}`"
    head, bracket, tail = name.partition("(")
    loose = r"\s*".join(map(re.escape, (bracket + tail).replace(" ", "")))
    return rf"`{re.escape(name)}`|{re.escape(head)}{loose}(?![\w.\[:])"


def parse(text: str, design: Design, scales: Sequence[str] = ()) -> ast.expr:
    """A name becomes an alias with its position, among the coefficients or among `scales`."""
    if not isinstance(text, str) or len(text) > limits.FORMULA_CHARACTERS:
        raise BayeslinError("A contrast is text such as 'a - 2*b'.")
    shown = shown_names(design)
    names = design.names if tuple(shown) == design.names else (*design.names, *shown)
    aliases = {f"{COEFFICIENT}{i}": name for i, name in enumerate(names)}
    aliases |= {f"{SCALE}{i}": name for i, name in enumerate(scales)}
    squeezed = text.replace(" ", "")
    present = [alias for alias, name in aliases.items() if name.replace(" ", "") in squeezed]
    present.sort(key=lambda alias: -len(aliases[alias]))
    named = "".join(f"(?P<{alias}>{_pattern(aliases[alias])})|" for alias in present)
    token = re.compile(rf"\s*(?:{named}{_NUMBER}|{_WORD}|{_SIGN}|$)")
    position = 0
    words = list[str]()
    while position < len(text):
        if not (found := token.match(text, position)):
            # The name may be of a function of a column, such as log(x), which the model lacks.
            start = text.rfind(words[-2], 0, position) if _ends_in_call(words) else position
            unknown = re.split(r"\s[-+*/<>]|[<>]|\s(?:and|or)\b", text[start:].strip())[0].strip()
            raise BayeslinError(
                f"There is no coefficient {unknown!r}. {suggestion(unknown, [*shown, *scales])}"
            )
        word = found.lastgroup or found[0].strip()
        words.append(f"{word}." if word.isdecimal() else word.replace("^", "**"))
        position = found.end()
    try:
        return ast.parse(" ".join(words), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise BayeslinError(f"Cannot read {text!r}. Write it like 'a - 2*b'.") from None


def _ends_in_call(words: list[str]) -> bool:
    return words[-1:] == ["("] and words[-2:-1] in (["exp"], ["log"], ["sqrt"])


def form_of(
    tree: ast.expr, k: int, text: str, signs: Mapping[ast.expr, int] | None = None
) -> Array:
    """`signs` says which way each abs() is taken."""
    form = np.zeros(k + 1)
    pending = [(tree, 1.0)]
    while pending:
        node, weight = pending.pop()
        match node:
            case ast.Name(id=alias) if alias[0] == COEFFICIENT:
                form[int(alias[1:]) % k] += weight  # the shown names follow the full ones
            case ast.Constant(value=float() as value):
                form[k] += weight * value
            case ast.Call(ast.Name(id="abs"), [inner], []) if signs:
                pending.append((inner, weight * signs[node]))
            case ast.UnaryOp(ast.UAdd() | ast.USub() as op, operand):
                pending.append((operand, -weight if isinstance(op, ast.USub) else weight))
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                pending += [
                    (left, weight),
                    (right, -weight if isinstance(sign, ast.Sub) else weight),
                ]
            case ast.BinOp(left, ast.Mult(), right) if _is_number(left) or _is_number(right):
                factor, other = (left, right) if _is_number(left) else (right, left)
                pending.append((other, weight * form_of(factor, k, text)[k]))
            case ast.BinOp(left, ast.Div(), right) if _is_number(right) and (
                by := form_of(right, k, text)[k]
            ):
                pending.append((left, weight / by))
            case _:
                raise NotLinear(
                    f"{text!r} is not linear in the coefficients. Use contrast() for its interval."
                )
    return form


def _is_number(tree: ast.expr) -> bool:
    return not any(isinstance(node, ast.Name) for node in ast.walk(tree))
