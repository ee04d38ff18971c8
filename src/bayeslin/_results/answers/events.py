"""Linear comparisons, such as "-5 < a < 5 or abs(b) > 1" → their probability."""

import ast
import itertools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._design.designs import Design
from bayeslin._results.answers.contrasts import form_of, parse
from bayeslin._results.distribution import Distribution

_DRAWS, _LEAST_DRAWS = 100_000, 10_000
_DRAWN_VALUES, _PIECE_VALUES = 100_000_000, 1 << 22
_MOST_ABS = 6  # in one comparison: each doubles its cases
_Test = Callable[[Array], Array]  # values of the quantities, (size, m) → whether it holds


def require_comparison(tree: ast.expr, text: str) -> ast.expr:
    if isinstance(tree, ast.BoolOp):
        for part in tree.values:
            require_comparison(part, text)
    elif not isinstance(tree, ast.Compare):
        raise BayeslinError(
            "prob() takes comparisons with > or <, such as 'a > b' or '-5 < a < 5 or b > 0', not "
            f"{text!r}."
        )
    return tree


class Event:
    """A logical function of whether each of some linear quantities lies above some cuts."""

    def __init__(self, text: str, design: Design, scales: Sequence[str]) -> None:
        self._text = text
        self._k = len(design.names)
        self._cuts = [-np.inf, np.inf]
        self._found: list[Array] = []
        self._holds = self._test(require_comparison(parse(text, design, scales), text))

    @property
    def quantities(self) -> Array:
        """Linear forms, of which none is a multiple of another."""
        return np.reshape(self._found, (-1, self._k + 1))

    def probability(self, law: Distribution) -> float:
        """`law` is that of the quantities."""
        if np.isnan(law.mean + law.sd).any():
            return np.nan
        if len(self._found) == 1:  # between neighbouring cuts, it holds or it does not
            cuts = np.unique(self._cuts)
            shares = np.diff(law.cdf(cuts[1:-1]), prepend=0, append=1)
            return float(np.clip(shares @ self._holds(cuts[1:, None]), 0, 1))
        rng = np.random.default_rng(0)
        width = self._k + len(self._found)
        size = max(_LEAST_DRAWS, min(_DRAWS, _DRAWN_VALUES // width))
        draws = (law.sample(s.stop - s.start, rng) for s in spans(size, _PIECE_VALUES // width))
        return sum(int(self._holds(values).sum()) for values in draws) / size

    def _test(self, tree: ast.expr) -> _Test:
        match tree:
            case ast.BoolOp(word, parts):
                how = np.all if isinstance(word, ast.And) else np.any
                return partial(_combined, how, [self._test(part) for part in parts])
            case ast.Compare(first, signs, others):
                pairs = zip(signs, itertools.pairwise([first, *others]), strict=True)
                tests = [
                    self._less(
                        *(pair if isinstance(sign, ast.Lt | ast.LtE) else pair[::-1]),
                        is_strict=isinstance(sign, ast.Lt | ast.Gt),
                    )
                    for sign, pair in pairs
                ]
                return partial(_combined, np.all, tests)
        raise AssertionError(tree)

    def _less(self, smaller: ast.expr, larger: ast.expr, is_strict: bool) -> _Test:
        """Given the sign of what each abs() holds, the comparison is linear."""
        gap = ast.BinOp(smaller, ast.Sub(), larger)
        calls: list[ast.expr] = [node for node in ast.walk(gap) if isinstance(node, ast.Call)]
        if len(calls) > _MOST_ABS:
            raise BayeslinError(f"A comparison can have abs() at most {_MOST_ABS} times.")
        cases: list[_Test] = []
        for chosen in itertools.product([1, -1], repeat=len(calls)):
            signs = dict(zip(calls, chosen, strict=True))
            form = partial(form_of, k=self._k, text=self._text, signs=signs)
            tests = [self._negative(form(gap), is_strict)]
            tests += [self._negative(-form(call), False) for call in calls]
            cases.append(partial(_combined, np.all, tests))
        return partial(_combined, np.any, cases)

    @np.errstate(all="ignore")  # what is not finite is refused with the quantities
    def _negative(self, form: Array, is_strict: bool) -> _Test:
        if not form[:-1].any():
            return lambda values: np.full(len(values), form[-1] < 0 if is_strict else form[-1] <= 0)
        size = np.abs(form[:-1]).max()
        quantity = np.append(form[:-1] / size, 0 * form[-1])
        cut = -form[-1] / size
        known = itertools.product(enumerate(self._found), [1, -1])
        same = (
            (j, sign) for (j, old), sign in known if np.allclose(sign * old, quantity, 1e-12, 0)
        )
        j, sign = next(same, (len(self._found), 1))
        if j == len(self._found):
            self._found.append(quantity)
        cut *= sign
        if cut == 0 and is_strict == (sign > 0):  # a spike at zero belongs above this cut
            cut = -1e-300
        self._cuts.append(cut)
        return lambda values: (values[:, j] <= cut) == (sign > 0)


def _combined(how: Callable[..., Array], tests: list[_Test], values: Array) -> Array:
    return how([test(values) for test in tests], axis=0)
