"""The text of one factor → a `Factor`. Only what is listed here can be written; nothing is run."""

import ast
import dataclasses
import itertools
import keyword
import re
from typing import Any

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.values import number
from bayeslin._data.batch import Batch, label
from bayeslin._design import expressions as ex
from bayeslin._design.dates import DATE_PARTS, written_date
from bayeslin._design.formula.hints import category_as_side, function_hint, unreadable_hint
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.contrasts import CONTRASTS
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.offset import Offset
from bayeslin._design.terms.penalised_spline import PenalisedSpline
from bayeslin._design.terms.smooth import Side, Smooth
from bayeslin._design.terms.surface import Surface
from bayeslin._design.transform import TRANSFORMS

_WORDS = re.compile(
    r"""'[^']*'|"[^"]*"|`([^`]*)`|(?<![\w.])([^\W\d][\w.]*)(?![\w.]|\s*\(|\s*=[^=])"""
)
PI_NAMES = "pi", "np.pi"
_DEEPEST = 60
_WITH_DATES = "Lt", "LtE", "Gt", "GtE", "Sub"
_CYCLES = {"month": (1, 13), "weekday": (0, 7), "hour": (0, 24)}  # each ends where it begins
_CATEGORY = "C", "factor"
_OUTERMOST = *_CATEGORY, "offset"
_ALLOWED = "A formula may hold only column names, numbers, arithmetic, comparisons and functions"


def parse_factor(text: str, has_pi: bool = True) -> Factor:
    """`has_pi` says that a column has that name. Otherwise `pi` is the number."""
    if re.fullmatch("`[^`]*`", text):
        return Factor(text, ex.Column(text[1:-1]))
    try:
        if len(text) > limits.EXPRESSION_CHARACTERS:
            raise BayeslinError(f"it is over {limits.EXPRESSION_CHARACTERS:,} characters long.")
        return _Parser(text, has_pi).factor()
    except (SyntaxError, RecursionError, MemoryError, OverflowError, ValueError) as error:
        hint = unreadable_hint(text[: limits.EXPRESSION_CHARACTERS])
        unreadable = hint or f"it cannot be read. {_ALLOWED}."
        reason = error if isinstance(error, BayeslinError) else unreadable
        raise BayeslinError(f"In the formula term {text[:80]!r}: {reason}") from None


def _text_in(tree: ast.expr) -> str:
    return tree.value if isinstance(tree, ast.Constant) and isinstance(tree.value, str) else ""


def _leading_columns(call: ast.Call) -> list[ast.expr]:
    """The arguments before the first that is written out as a value."""
    return list(itertools.takewhile(_has_name, call.args))


def _has_name(tree: ast.expr) -> bool:
    return any(isinstance(part, ast.Name) for part in ast.walk(tree))


class _Parser:
    def __init__(self, text: str, has_pi: bool) -> None:
        self._has_pi = has_pi
        self._term = text
        # Every name gets an alias, so that `a b`, Sepal.Length, `class` and C can all be columns.
        self._written: dict[str, str] = {}
        self._tree = ast.parse(_WORDS.sub(self._alias, text).strip(), mode="eval").body

    def _alias(self, match: re.Match[str]) -> str:
        if match.lastindex is None or match[2] in ("True", "False", "None"):
            return match[0]
        name = match[match.lastindex]
        is_dotted_name = all(part.isidentifier() for part in name.split("."))
        is_plain = is_dotted_name and not keyword.iskeyword(name)
        alias = f"_{len(self._written)}_"
        self._written[alias] = name if is_plain else f"`{name}`"
        return f" {alias} "

    def _text(self, tree: ast.expr) -> str:
        pattern = r"""'[^']*'|"[^"]*"|_\d+_"""
        return re.sub(pattern, lambda m: self._written.get(m[0], m[0]), ast.unparse(tree))

    def _callee(self, tree: ast.expr) -> str:
        """The name of a function, without the prefixes that people bring from elsewhere."""
        text = self._text(tree.func if isinstance(tree, ast.Call) else tree)
        return re.sub(r"^(np|numpy|contr)\.", "", text)

    def factor(self) -> Factor:
        tree = self._tree
        coding = None
        outer = self._callee(tree) if isinstance(tree, ast.Call) and tree.args else ""
        if isinstance(tree, ast.Call) and self._is_surface(tree):
            return self._surface(tree)
        if isinstance(tree, ast.Call) and outer in _OUTERMOST:
            if outer == "offset":
                self._options(tree, [], skip=1)
            else:
                coding = self._coding(tree)
            tree = tree.args[0]
        node = self._node(tree, int(outer in _OUTERMOST))
        if not ex.columns_in(node):
            raise BayeslinError("it names no column.")
        text = self._text(self._tree)
        if outer == "offset":
            return Offset(text, node)
        if coding is None and isinstance(node, ex.Column):
            return Factor(f"`{node.name}`", node)
        if isinstance(node, ex.Learnt) and isinstance(node.transform, PenalisedSpline):
            assert isinstance(tree, ast.Call)
            return Smooth(text, node, (Side(node, node.transform, self._text(tree.args[0])),))

        return Factor(text, node) if coding is None else Category(text, node, *coding)

    def _is_surface(self, call: ast.Call) -> bool:
        """In s(x, 8) the second argument is k."""
        name = self._callee(call)
        return name == "te" or (name == "s" and len(_leading_columns(call)) > 1)

    def _surface(self, call: ast.Call) -> Surface:
        name = self._callee(call)
        trees = _leading_columns(call)
        if len(trees) < 2:
            raise BayeslinError("te() takes two columns. For a curve along one, write s(x).")
        if len(trees) > 2:
            raise BayeslinError(
                f"a surface has two columns, not {len(trees)}. Write s(a, b) + s(c), or for a "
                "surface at each level of g, s(a, b, by=g)."
            )
        for tree in trees:
            if isinstance(tree, ast.Call) and self._callee(tree) in _CATEGORY:
                raise BayeslinError(category_as_side(self._text(tree), map(self._text, trees)))
        arguments = {self._text(tree): self._node(tree, 1) for tree in trees}
        if not all(map(ex.columns_in, arguments.values())):
            raise BayeslinError(f"each side of {name}() must name a column.")
        if len(set(arguments.values())) < 2:
            raise BayeslinError(
                "both sides are the same column, so there is no surface. For a curve along it, "
                f"write s({self._text(trees[0])})."
            )
        options = self._options(call, ["k", "by"], skip=2)
        k = self._literal(options["k"]) if "k" in options else None
        by = self._inner(options["by"]) if "by" in options else None
        return Surface.of(self._text(call), arguments, k, by)

    def _node(self, tree: ast.expr, depth: int) -> ex.Node:
        if depth > _DEEPEST:
            raise BayeslinError(f"it is nested more than {_DEEPEST} deep.")
        match tree:
            case ast.Name(id=alias) if alias in self._written:
                name = self._written[alias].strip("`")
                return ex.PI if name in PI_NAMES and not self._has_pi else ex.Column(name)
            case ast.Constant(value=int() | float() as value):
                return ex.Constant(number(float(value), "A constant"))
            case ast.BinOp(op=ast.BitXor()):
                raise BayeslinError("write a power with **, as in I(x**2).")
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(value=str(text))]):
                return self._has_label(self._node(left, depth + 1), text, op)
            case ast.Compare(left, [op], [right]) | ast.BinOp(left, ast.Sub() as op, right) if type(
                op
            ).__name__ in _WITH_DATES and (_text_in(left) or _text_in(right)):
                return self._with_date(op, left, right, depth)
            case ast.Compare(left, [op], [right]) | ast.BinOp(left, op, right):
                return self._operation(op, [left, right], depth)
            case ast.UnaryOp(op, operand):
                return self._operation(op, [operand], depth)
            case ast.Call():
                return self._call(tree, depth)
        raise BayeslinError(f"{self._text(tree)!r} is not allowed. {_ALLOWED} such as log().")

    def _has_label(self, column: ex.Node, text: str, operator: ast.AST) -> ex.Node:
        if not isinstance(column, ex.Column):
            raise BayeslinError("only a column can be compared with text.")
        return ex.Apply(
            type(operator).__name__, (ex.HasLabel(column.name, label(text)), ex.Constant(1))
        )

    def _with_date(self, operator: ast.AST, left: ast.expr, right: ast.expr, depth: int) -> ex.Node:
        """A date without a zone is read on the column's own clock."""
        is_first = bool(_text_in(left))
        days, is_zoned = written_date(_text_in(left if is_first else right))
        column = self._date(right if is_first else left, depth, is_local=not is_zoned)
        pair = (ex.Constant(days), column) if is_first else (column, ex.Constant(days))
        return ex.Apply(type(operator).__name__, pair)

    def _date(self, tree: ast.expr, depth: int, is_local: bool = True) -> ex.Node:
        if not isinstance(column := self._node(tree, depth + 1), ex.Column):
            raise BayeslinError(f"a column of dates is needed, not {self._text(tree)}.")
        return ex.Date(column.name, is_local)

    def _operation(self, operator: ast.AST, operands: list[ast.expr], depth: int) -> ex.Node:
        name = type(operator).__name__
        if name not in ex.OPERATORS:
            raise BayeslinError(f"that operator is not allowed. {_ALLOWED}.")
        arguments = tuple(self._node(operand, depth + 1) for operand in operands)
        if name == "Pow" and not ex.columns_in(arguments[1]):
            power = arguments[1].evaluate(ex.Scope(Batch(1, {}, str), {}, {}))[0]
            if not abs(power) <= limits.POWER:
                raise BayeslinError(f"a power may be at most {limits.POWER}.")
        return ex.Apply(name, arguments)

    def _call(self, call: ast.Call, depth: int) -> ex.Node:
        name = self._callee(call)
        if self._is_surface(call):
            raise BayeslinError("a surface must stand as a term of its own.")
        if name in TRANSFORMS and call.args:
            return self._learnt(name, call, depth)
        if name in _OUTERMOST:
            raise BayeslinError(
                f"{name}() takes a column, and cannot stand inside another function."
            )
        known = [*ex.FUNCTIONS, *ex.PAIR_FUNCTIONS, *DATE_PARTS, *TRANSFORMS, *_OUTERMOST]
        if name not in known:
            raise BayeslinError(
                f"the function {name!r} is not allowed. {function_hint(name, known, self._term)}"
            )
        arity = 2 if name in ex.PAIR_FUNCTIONS else 1
        if len(call.args) != arity or call.keywords:
            raise BayeslinError(
                f"{name}() takes {'two arguments' if arity == 2 else 'one argument'}."
            )
        if name in DATE_PARTS:
            return ex.Apply(name, (self._date(call.args[0], depth),))
        return ex.Apply(name, tuple(self._node(argument, depth + 1) for argument in call.args))

    def _learnt(self, name: str, call: ast.Call, depth: int) -> ex.Node:
        kind: Any = TRANSFORMS[name]
        options = self._options(call, [field.name for field in dataclasses.fields(kind)], skip=1)
        transform = kind(
            **{
                key: (self._inner if key == "by" else self._literal)(value)
                for key, value in options.items()
            }
        )
        argument = self._node(call.args[0], depth + 1)
        if (transform.fields and depth) or not ex.columns_in(argument):
            raise BayeslinError(f"{name}() must take a column, and stand as a term of its own.")
        cycle = _CYCLES.get(argument.function) if isinstance(argument, ex.Apply) else None
        if name == "cc" and cycle and not options.keys() & {"lower_bound", "upper_bound"}:
            transform = dataclasses.replace(transform, lower_bound=cycle[0], upper_bound=cycle[1])
        return ex.Learnt(self._text(call), transform, argument)

    def _inner(self, tree: ast.expr) -> Factor | None:
        """A factor as an argument. As in R, a column's name may be quoted."""
        if isinstance(tree, ast.Constant) and isinstance(tree.value, str | None):
            return None if tree.value is None else parse_factor(f"`{tree.value}`")
        factor = parse_factor(self._text(tree), self._has_pi)
        is_basis = not isinstance(factor, Category) and len(factor.column_names({}, False)) > 1
        if is_basis or isinstance(factor, Offset):
            raise BayeslinError("by must be a category or a single number.")
        return factor

    def _options(self, call: ast.Call, allowed: list[str], skip: int = 0) -> dict[str, ast.expr]:
        options = dict(zip(allowed, call.args[skip:], strict=False))
        options |= {str(given.arg): given.value for given in call.keywords}
        if len(options) < len(call.args) + len(call.keywords) - skip or set(options) - set(allowed):
            raise BayeslinError(
                f"the options of {self._callee(call)}() are: {', '.join(allowed) or 'none'}."
            )
        return options

    def _literal(self, tree: ast.expr) -> Any:
        try:
            value = ast.literal_eval(tree)
        except (ValueError, TypeError):
            raise BayeslinError(
                f"{self._text(tree)!r} must be written out as a value, such as 3, True or [1, 2]."
            ) from None
        return tuple(value) if isinstance(value, list) else value

    def _coding(self, call: ast.Call) -> tuple[str, str | None, tuple[str, ...] | None]:
        options = self._options(call, ["contrasts", "levels"], skip=1)
        contrast, base, levels = "Treatment", None, None
        if (tree := options.get("contrasts")) is not None:
            name = self._callee(tree)
            contrast = next((known for known in CONTRASTS if known.lower() == name.lower()), "")
            if not contrast:
                raise BayeslinError(f"there is no contrast {name!r}. {suggestion(name, CONTRASTS)}")
            if isinstance(tree, ast.Call):
                allowed = ["reference", "base"] if contrast == "Treatment" else []
                for value in self._options(tree, allowed).values():
                    base = label(self._literal(value))
        if "levels" in options:
            given = self._literal(options["levels"])
            levels = tuple(map(label, given)) if isinstance(given, tuple) else ()
            if not 0 < len(levels) == len(set(levels)):
                raise BayeslinError("levels must be a list of different values.")
        return contrast, base, levels
