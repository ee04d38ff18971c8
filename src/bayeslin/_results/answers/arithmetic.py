"""Any arithmetic of a fit's parameters. The text is parsed into a tree, and is never run.

Each largest linear part of the tree is one quantity, with its own exact law. The rest is worked out
on joint draws of those parts and of the scales.
"""

import ast
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, warn
from bayeslin._base.values import Array
from bayeslin._engines.query import Query
from bayeslin._fit.recipe import Model
from bayeslin._results.answers.contrasts import (
    COEFFICIENT,
    SCALE,
    NotLinear,
    form_of,
    linear_forms,
    parse,
    parse_quantity,
    texts_of,
)
from bayeslin._results.answers.effects import Effects
from bayeslin._results.answers.events import Event
from bayeslin._results.answers.quantities import Drawn, Linear
from bayeslin._results.answers.scales import scale_draws, scale_estimate, scale_names
from bayeslin._results.classical import joint_of

_DRAWS = 100_000
_MOST_UNDEFINED = 1e-3  # of the draws. So few cannot move an interval
_ONE_SD = [0.158655, 0.841345]  # the probabilities below ±1 sd of a normal
_WILD = 4  # draws whose sd is this many times a normal's of the same middle have no sd
DEPENDENT = "it uses a dependent column, whose coefficient has no estimate"
_NO_COEFFICIENT = "The expression must be finite, and depend on a coefficient."
_FUNCTIONS: dict[str, Any] = {"abs": np.abs, "exp": np.exp, "log": np.log, "sqrt": np.sqrt}
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.And: np.minimum,
    ast.Or: np.maximum,
}
# The values of the linear parts, and those of the scales by position → the expression's.
_Function = Callable[[Array, Any], Array]


def contrast(model: Model[Any], given: Any) -> Effects:
    design = model.stats._design
    scales = scale_names(model)
    texts = texts_of(given)
    try:
        forms = linear_forms(given, design, scales)
    except NotLinear:
        assert texts is not None
        drawn = _Arithmetic(model, [parse_quantity(text, design, scales) for text in texts], texts)
        return Effects(texts, drawn.summarised(), model, "Contrast", {})._announced(drawn.cause)
    names = texts or [str(i) for i in range(len(forms))]
    result = Effects(names, combinations(model, forms), model, "Contrast", {})
    return result._announced(DEPENDENT, "this contrast")


def probability(model: Model[Any], text: str) -> float:
    design = model.stats._design
    scales = scale_names(model)
    try:
        event = Event(text, design, scales)
    except NotLinear:
        return float(np.mean(_Arithmetic(model, [parse(text, design, scales)], [text]).draws()))
    law = Effects(
        [text] * len(event.quantities), combinations(model, event.quantities), model, "", {}
    )
    return event.probability(law._announced(DEPENDENT, "this contrast"))


def checked_forms(model: Model[Any], forms: Array) -> tuple[Array, Array]:
    """x and offsets, for which each form is offset + x·θ. An offset is NaN if it has no value."""
    if not len(forms) or not forms[:, :-1].any(axis=1).all() or not np.isfinite(forms).all():
        raise BayeslinError(_NO_COEFFICIENT)
    coordinates = model.solved.coordinates
    weights = forms[:, :-1]
    x, offsets = map(np.array, zip(*map(coordinates.combination, weights), strict=True))
    if coordinates.dropped is not None:
        offsets[weights[:, coordinates.dropped].any(axis=1) & coordinates.undetermined(x)] = np.nan
    return x, offsets + forms[:, -1]


def combinations(model: Model[Any], forms: Array) -> Linear:
    from scipy import sparse

    x, offsets = checked_forms(model, forms)
    itself = sparse.eye_array(len(x), format="csr")
    return Linear(model, joint_of(model), Query(x), offsets, np.zeros(len(x)), itself, True)


class _Arithmetic:
    def __init__(self, model: Model[Any], trees: Sequence[ast.expr], texts: Sequence[str]) -> None:
        self._model = model
        self._k = len(model.stats._design.names)
        self._forms: list[Array] = []
        self._scales: set[int] = set()
        self._has_pole = False  # it divides by a coefficient, or takes the exponential of one
        self.cause = DEPENDENT  # of any NaN
        try:
            self._functions = [self._compiled(*pair) for pair in zip(trees, texts, strict=True)]
        except RecursionError:
            raise BayeslinError(
                "The expression is nested too deeply. Write a shorter one."
            ) from None
        if not self._forms and not self._scales:
            raise BayeslinError(_NO_COEFFICIENT)
        # With scales alone, any coefficient will do to draw them beside.
        self._parts = combinations(model, np.array(self._forms or np.eye(1, self._k + 1)))

    def _compiled(self, node: ast.expr, text: str) -> _Function:
        with suppress(NotLinear):
            return self._linear(form_of(node, self._k, text))
        match node:
            case ast.Name(id=alias) if alias[1:].isdecimal():
                self._scales.add(position := int(alias.removeprefix(SCALE)))
                return lambda parts, scales: np.asarray(scales[position])
            case ast.Call(ast.Name(id=name), [inner], []) if name in _FUNCTIONS:
                self._has_pole |= name == "exp" and _has_coefficient(inner)
                return self._applied(_FUNCTIONS[name], [inner], text)
            case ast.UnaryOp(sign, inner) if type(sign) in _OPERATORS:
                return self._applied(_OPERATORS[type(sign)], [inner], text)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                self._has_pole |= isinstance(sign, ast.Div | ast.Pow) and _has_coefficient(right)
                is_inverse = isinstance(sign, ast.Pow) and not isinstance(right, ast.Constant)
                self._has_pole |= is_inverse and _has_coefficient(left)
                return self._applied(_OPERATORS[type(sign)], [left, right], text)
            case ast.Compare(left, [sign], [right]):
                gap = self._compiled(ast.BinOp(left, ast.Sub(), right), text)
                holds = type(sign)
                return lambda *values: _compared(_OPERATORS[holds], gap(*values))
            case ast.Compare(first, signs, others):
                pairs = zip(itertools.pairwise([first, *others]), signs, strict=True)
                links: list[ast.expr] = [ast.Compare(a, [sign], [b]) for (a, b), sign in pairs]
                return self._compiled(ast.BoolOp(ast.And(), links), text)
            case ast.BoolOp(word, [first, *others]):
                rest = others[0] if len(others) == 1 else ast.BoolOp(word, others)
                return self._applied(_OPERATORS[type(word)], [first, rest], text)
        raise BayeslinError(f"Cannot read {text!r}. Write it like '(a - 2*b) / c'.")

    def _linear(self, form: Array) -> _Function:
        if not form[:-1].any():
            return lambda parts, scales: np.asarray(form[-1])
        row = len(self._forms)
        self._forms.append(form)
        return lambda parts, scales: np.asarray(parts[row])

    def _applied(self, function: Any, arguments: list[ast.expr], text: str) -> _Function:
        inner = [self._compiled(argument, text) for argument in arguments]
        return lambda *values: np.asarray(function(*(each(*values) for each in inner)))

    @np.errstate(all="ignore")
    def _at(self, parts: Array, scales: Any) -> Array:
        values = [function(parts, scales) for function in self._functions]
        return np.array([np.broadcast_to(row, parts.shape[1:]) for row in values])

    def draws(self) -> Array:
        """(expressions, draws)."""
        parameters = self._parts.parameters(_DRAWS)
        scales = scale_draws(self._model, parameters) if self._scales else None
        return self._at(self._parts.draws(parameters), scales)

    def summarised(self) -> Drawn:
        estimates = {position: scale_estimate(self._model, position) for position in self._scales}
        at_estimates = self._at(self._parts.mean, estimates)
        values = self.draws()
        for row in values:
            is_undefined = ~np.isfinite(row)
            if not is_undefined.any():
                continue
            if (share := is_undefined.mean()) <= _MOST_UNDEFINED:
                row[is_undefined] = np.median(row[~is_undefined])
                continue
            row[:] = np.nan
            if share < 1:
                warn(
                    f"The expression is undefined in {share:.1%} of the draws, as the logarithm of "
                    "a negative number is. So it has no interval."
                )
        if not np.isnan(self._parts.mean).any():
            self.cause = "the expression is undefined at the estimates"
        at_estimates[~np.isfinite(at_estimates)] = np.nan
        low, high = np.quantile(values, _ONE_SD, axis=1)
        if self._model.recipe.method != "bayes":
            return Drawn(at_estimates, (high - low) / 2, values)
        sd = values.std(axis=1)
        is_wild = (sd > _WILD * (high - low) / 2) & (high > low)
        has_mean = not (self._has_pole or is_wild.any())
        centre = values.mean(axis=1) if has_mean else np.median(values, axis=1)
        centre = np.where(np.isnan(centre), at_estimates, centre)
        return Drawn(centre, sd if has_mean else sd + np.inf, values, has_mean)


def _compared(holds: Any, gap: Array) -> Array:
    return np.where(np.isnan(gap), np.nan, holds(gap, 0))


def _has_coefficient(tree: ast.expr) -> bool:
    return any(isinstance(node, ast.Name) and node.id[0] == COEFFICIENT for node in ast.walk(tree))
