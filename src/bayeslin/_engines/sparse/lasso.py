"""The lasso on sparse columns: coordinate descent on a working set, with extrapolation."""

import math
from collections.abc import Callable

import numpy as np

from bayeslin._base.compiled import compiled
from bayeslin._base.errors import BayeslinError
from bayeslin._base.progress import progress
from bayeslin._base.threads import serial_blas
from bayeslin._base.values import EPS, Array
from bayeslin._engines.penalised.lasso import solve_exactly
from bayeslin._stats.sparse import Centred

_SOLVED = 1e-11  # a violation of optimality on a unit-length column, over the response's length
_SWEEPS, _MOST_ROUNDS = 6, 5_000
_EXACT_COLUMNS = 4_000  # so many may be solved on their cross-products, where descent is slow


@compiled(fastmath={"reassoc", "contract"})
def _sweeps(
    starts: Array,
    rows: Array,
    values: Array,
    means: Array,
    weight: float,
    threshold: Array,
    ridge: Array,
    u: Array,
    residual: Array,
    history: Array,
) -> float:
    """Over unit-length columns, filling `history` with u. Returns the last sweep's largest step.

    `residual` leaves out the columns' means, whose part is carried in one number.
    """
    level, largest = 0.0, 0.0
    for j in range(len(u)):
        level += means[j] * u[j]
    for sweep in range(len(history)):
        largest = 0.0
        for j in range(len(u)):
            entries = values[starts[j] : starts[j + 1]]
            at = rows[starts[j] : starts[j + 1]]
            pull = u[j] + weight * means[j] * level
            for i in range(len(entries)):
                pull += entries[i] * residual[at[i]]
            step = math.copysign(max(abs(pull) - threshold[j], 0), pull) / (1 + ridge[j]) - u[j]
            if step:
                for i in range(len(entries)):
                    residual[at[i]] -= step * entries[i]
                u[j] = u[j] + step
                level = level + step * means[j]
                largest = max(largest, abs(step))
            history[sweep, j] = u[j]
    return largest


class SparseLasso:
    """½‖z − Aw‖² + λ Σ (a|wⱼ| + (1 − a)wⱼ²/2). It works on u, for columns of unit length."""

    def __init__(self, A: Centred, z: Array, l1_ratio: float) -> None:
        self.unit = np.where(A.squares > 0, A.squares, 1) ** -0.5
        self.A = A.scaled(self.unit)
        self.z = z
        self.cost, self.ridge = l1_ratio * self.unit, (1 - l1_ratio) * self.unit**2
        self.products = self.A.transposed_times(z)
        self.largest_penalty = float(np.max(np.abs(self.products) / self.cost, initial=0))

    def path(self, penalties: Array) -> Array:
        path, u = np.zeros((len(penalties), len(self.unit))), np.zeros(len(self.unit))
        with serial_blas(), progress("Following the lasso's path", len(penalties)) as advance:
            for i in np.argsort(-penalties):
                if penalties[i] < self.largest_penalty:
                    self._solve(float(penalties[i]), u, advance)
                path[i] = u * self.unit
                advance(1)
        return path

    def _solve(self, penalty: float, u: Array, advance: Callable[[float], None]) -> None:
        threshold, ridge = penalty * self.cost, penalty * self.ridge
        tolerance = _SOLVED * float(np.linalg.norm(self.z))
        rounds = 0
        while rounds < _MOST_ROUNDS:
            slope = self.A.transposed_times(self.z - self.A.times(u)) - ridge * u
            violation = np.where(
                u == 0, np.abs(slope) - threshold, np.abs(slope - np.sign(u) * threshold)
            )
            if (worst := violation.max()) <= tolerance + 64 * EPS * np.abs(u).sum():
                return
            outsiders = np.flatnonzero((u == 0) & (violation > tolerance))
            most = max(256, 2 * int(np.count_nonzero(u)))
            # While columns are still coming in, an exact solve would be wasted.
            goal = max(
                tolerance / 10,
                worst * (0.3 if len(outsiders) > most else 1e-3 if len(outsiders) else 0),
            )
            columns = np.union1d(
                np.flatnonzero(u), outsiders[np.argsort(-violation[outsiders])[:most]]
            )
            rounds += self._descend(columns, threshold, ridge, u, goal)
            advance(0)
        raise BayeslinError(
            f"The lasso did not reach its optimum at penalty {penalty:.6g}: the columns are too "
            "nearly dependent for one so small. Raise the penalty, or remove the repetition."
        )

    def _descend(
        self, columns: Array, threshold: Array, ridge: Array, u: Array, goal: float
    ) -> int:
        A = self.A.by_column[:, columns]
        means = self.A.means[columns]
        weight = float(self.A.ones @ self.A.ones)
        penalties = (threshold[columns], ridge[columns])
        matrix = A.indptr, A.indices.astype(np.uint32), A.data, means, weight

        def objective(v: Array, residual: Array) -> float:
            return float(
                (residual @ residual - weight * (means @ v) ** 2 + penalties[1] @ v**2) / 2
                + penalties[0] @ np.abs(v)
            )

        v = u[columns]
        history = np.empty((_SWEEPS, len(columns)))
        residual = self.z - A @ v
        rounds = 1
        m = len(columns)
        while _sweeps(*matrix, *penalties, v, residual, history) > goal and rounds < 200:
            if m <= _EXACT_COLUMNS and rounds * A.nnz > m * m * (1 + m / 1000):
                gram = self.A.columns(columns).inner().T
                v = solve_exactly(
                    gram, self.products[columns], *penalties, np.ones(1), v, goal / 10
                )[0]
                rounds += 50
                break
            steps = np.diff(history, axis=0)
            rounds = rounds + 1
            gram = steps @ steps.T
            mix = np.linalg.solve(
                gram + 1e-12 * gram.trace() * np.eye(len(gram)), np.ones(len(gram))
            )
            guess = mix / mix.sum() @ history[1:]
            if objective(guess, left := self.z - A @ guess) < objective(v, residual):
                v, residual = guess, left
        u[columns] = v
        return rounds
