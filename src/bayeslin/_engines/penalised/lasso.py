"""The lasso along a path of penalties: screening, working sets and the check of optimality."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.progress import progress
from bayeslin._base.threads import serial_blas
from bayeslin._base.values import EPS, Array
from bayeslin._engines.penalised.dual_newton import dual_newton

# Violations of optimality on unit-length columns, as shares of the response's length.
_SOLVED, _ACCEPTED = 1e-13, 1e-11
_FEW_COLUMNS = 256  # up to here, all the cross-products cost less than screening
_MANY_COLUMNS, _SHORT_BATCH = 1000, 5  # with so many, so few penalties between looks at Ctrl-C
_THREADED_VALUES = 1 << 20  # below this, waking BLAS's threads costs more than they save
_STRIDE = 0.6  # one screening serves until the penalty has fallen by this factor
_MARGIN = 0.9  # a column joins the working set at this share of its threshold


@dataclass(frozen=True, eq=False)
class Lasso:
    """½‖z − Aw‖² + λ Σ (a·|sⱼwⱼ| + (1 − a)(sⱼwⱼ)²/2), with s = `scales` and a = `l1_ratio` > 0.

    `lengths` are those of A's columns, with 0 for a column of mere rounding, whose w stays 0.
    """

    A: Array
    z: Array
    lengths: Array
    scales: Array
    l1_ratio: float = 1.0

    @cached_property
    def unit(self) -> Array:
        """w = unit·u, where u is the coefficients of unit-length columns."""
        return 1 / np.where(self.lengths > 0, self.lengths, np.inf)

    @cached_property
    def cost(self) -> Array:
        """What multiplies λ|u|."""
        return np.asarray(self.l1_ratio * self.scales / np.where(self.lengths > 0, self.lengths, 1))

    @cached_property
    def ridge(self) -> Array:
        """What multiplies λu²/2."""
        return np.asarray((1 - self.l1_ratio) * (self.scales * self.unit) ** 2)

    @cached_property
    def products(self) -> Array:
        return np.asarray(self.z @ self.A * self.unit)

    @cached_property
    def unit_columns(self) -> Array:
        return np.asarray(self.A * self.unit)

    @cached_property
    def largest_penalty(self) -> float:
        """The smallest penalty at which every coefficient is zero."""
        return float(np.max(np.abs(self.products) / self.cost, initial=0))

    def path(self, penalties: Array) -> Array:
        """A row of coefficients for each positive penalty, in any order."""
        top = self.largest_penalty
        if not (penalties < top).any():
            return np.zeros((len(penalties), len(self.lengths)))
        steps = _bridged(top, penalties)
        threads = serial_blas() if self.A.size < _THREADED_VALUES else nullcontext()
        with threads, progress("Following the lasso's path", len(steps) - 1) as advance:
            path = _follow(self, steps, advance)
        path *= self.unit
        return path[np.searchsorted(-steps, -np.minimum(penalties, top))]


def _bridged(top: float, penalties: Array) -> Array:
    """Falling penalties from `top`, with more in any wide gap, so that every start is warm."""
    steps = [top]
    for penalty in np.unique(penalties[penalties < top])[::-1]:
        if penalty < steps[-1] / 2:
            count = min(math.ceil(math.log2(steps[-1]) - math.log2(penalty)), 60)
            steps.extend(np.geomspace(steps[-1], penalty, count + 1)[1:-1])
        steps.append(penalty)
    return np.array(steps)


def solve_exactly(
    gram: Array,
    products: Array,
    cost: Array,
    ridge: Array,
    penalties: Array,
    u: Array,
    tolerance: float,
) -> Array:
    """On unit-length columns with these cross-products. It starts from u, and overwrites it."""
    from bayeslin._engines.penalised.descent import DAMPING, descend

    path, factor = np.empty((len(penalties), len(u))), np.empty((len(u), len(u)))
    # The elastic net's matrix changes with the penalty, so its factor cannot be carried along.
    run = 1 if ridge.any() else len(penalties)
    for first in range(0, len(penalties), run):
        rows = slice(first, first + run)
        ridge_penalty = penalties[first] * ridge
        active = np.flatnonzero(u)
        size = len(active)
        support = np.zeros(len(u), np.intp)
        matrix = gram[np.ix_(active, active)]
        matrix.flat[:: size + 1] += ridge_penalty[active] + DAMPING
        try:
            factor[:size, :size] = np.linalg.cholesky(matrix).T
            support[:size] = active
        except np.linalg.LinAlgError:  # a cold start is slower, but needs no factor
            size, u[:] = 0, 0
        state = factor, support, size, u, path[rows]
        descend(gram, products, cost, ridge_penalty, penalties[rows], tolerance, *state)
    return path


class _WorkingSet:
    """The columns that may be non-zero, scaled to unit length, with their cross-products."""

    def __init__(self, problem: Lasso) -> None:
        self.problem = problem
        self.columns = np.zeros(0, np.intp)
        self.is_outside = problem.lengths > 0
        self._vectors, self._gram = np.zeros((0, len(problem.z))), np.zeros((0, 0))

    def add(self, new: Array) -> None:
        old = len(self.columns)
        m = len(self.columns) + len(new)
        if m == old:
            return
        if m > len(self._gram):
            room = min(2 * m + _FEW_COLUMNS, len(self.is_outside))
            vectors, gram = np.empty((room, len(self.problem.z))), np.empty((room, room))
            vectors[:old] = self._vectors[:old]
            gram[:old, :old] = self._gram[:old, :old]
            self._vectors, self._gram = vectors, gram
        added = self._vectors[old:m]
        np.multiply(self.problem.A[:, new].T, self.problem.unit[new, None], out=added)
        self._gram[old:m, :m] = added @ self._vectors[:m].T
        self._gram[:old, old:m] = self._gram[old:m, :old].T
        self.columns = np.append(self.columns, new)
        self.is_outside[new] = False

    def admit(self, pressure: Array, most: int) -> None:
        """Add the outsiders whose correlation, as a share of their threshold, is near 1 or more."""
        new = np.flatnonzero(self.is_outside & (pressure > _MARGIN))
        self.add(np.sort(new[np.argsort(-pressure[new], kind="stable")[:most]]))

    def solve(self, penalties: Array, start: Array, tolerance: float) -> Array:
        """u on the working set, for each penalty."""
        problem, columns = self.problem, self.columns
        of_columns = problem.products[columns], problem.cost[columns], problem.ridge[columns]
        return solve_exactly(self._gram, *of_columns, penalties, start[columns], tolerance)

    def correlations(self, path: Array) -> Array:
        """Of every unit-length column with each solution's residuals, from the rows themselves."""
        residuals = self.problem.z - path @ self._vectors[: len(self.columns)]
        correlations: Array = residuals @ self.problem.A
        correlations *= self.problem.unit
        return correlations


def _follow(problem: Lasso, penalties: Array, advance: Callable[[float], None]) -> Array:
    """u for falling penalties, of which the first zeroes everything."""
    rows, d = problem.A.shape
    length = float(np.linalg.norm(problem.z))
    path = np.zeros((len(penalties), d))
    working = _WorkingSet(problem)
    is_screened = d > max(rows, _FEW_COLUMNS)
    if not is_screened:
        working.add(np.flatnonzero(working.is_outside))
    done = 1
    correlation = problem.products
    while done < len(penalties):
        start = path[done - 1]
        batch = penalties[done:]
        most = max(64, int(np.count_nonzero(start)))
        if len(working.columns) > _MANY_COLUMNS:
            batch = batch[:_SHORT_BATCH]
        if problem.l1_ratio < 1 and most > max(2 * rows, 64):
            ridge = batch[0] * np.where(problem.lengths > 0, problem.ridge, 1)
            A = problem.unit_columns
            z = problem.z
            threshold = batch[0] * problem.cost
            found = dual_newton(A, z, threshold, ridge, start, _ACCEPTED * length)
            if found is not None:
                path[done] = found
                correlation = (z - A @ found) @ A
                done += 1
                advance(1)
                continue
        working.add(np.flatnonzero(working.is_outside & (start != 0)))
        if is_screened:
            batch = batch[batch >= min(batch[0], _STRIDE * penalties[done - 1])]
            # Correlations shrink with the penalty, so judge them halfway through the batch.
            midway = math.sqrt(batch[-1]) * math.sqrt(penalties[done - 1])
            working.admit(np.abs(correlation) / problem.cost / midway, most)
        u = working.solve(batch, start, _SOLVED * length)
        columns = working.columns

        correlations = working.correlations(u)
        thresholds = batch[:, None] * problem.cost
        allowed = (_ACCEPTED * length + 64 * EPS * np.abs(u).sum(axis=1))[:, None]
        slope = correlations[:, columns] - batch[:, None] * problem.ridge[columns] * u
        bound = thresholds[:, columns]
        violation = np.where(u == 0, np.abs(slope) - bound, np.abs(slope - np.sign(u) * bound))
        if not (is_optimal := (violation <= allowed).all(axis=1)).all():
            raise BayeslinError(
                f"The lasso did not reach its optimum at penalty {batch[~is_optimal][0]:.6g}: the "
                "columns are too nearly dependent for one so small. Raise the penalty, or remove "
                "the repetition."
            )
        missed = (np.abs(correlations) > thresholds + allowed) & working.is_outside
        solved = int(np.argmax(np.append(missed.any(axis=1), True)))
        path[done : done + solved, columns] = u[:solved]
        if solved < len(batch):
            working.admit((np.abs(correlations[solved:]) / thresholds[solved:]).max(axis=0), most)
        if solved:
            done = done + solved
            correlation = correlations[solved - 1]
        advance(solved)
    return path
