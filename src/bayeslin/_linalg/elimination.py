"""Integrate out the flat coefficients, and decide which of their columns are dependent.

A column is dependent if changing it and the columns before it by no more than their rounding
would make it so. With columns in units of their tolerance, that is when its column in the
inverse of the triangular factor has length 1 or more. Units and origins do not enter.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._linalg.system import Coordinates, System


@dataclass(frozen=True, eq=False)
class Elimination:
    """With `others` = the remaining columns and then y, and θ₂ their coefficients:

    θ[kept] = −regression·[θ₂, −1] + σ·inverse·ε, and θ₂ is seen only through `rest`.
    """

    kept: Array
    inverse: Array
    regression: Array
    rest: Array
    own_tolerance: Array  # of the other columns
    kept_tolerance: Array
    max_rank: int  # of `rest`
    coordinates: Coordinates

    def tolerance(self, combination: Array | None = None) -> Array:
        """Of each column of `rest`, or of a combination of them.

        It includes that of the columns that were regressed out. The cap, about 1e-6 of a column,
        keeps barely independent columns from explaining away noise.
        """
        rounding, regression = self.own_tolerance, self.regression
        if combination is None:
            inherited = self.kept_tolerance @ np.abs(regression)
        else:
            inherited = self.kept_tolerance @ np.abs(regression @ combination)
            inherited += rounding[:-1] @ np.abs(combination[:-1])
            rounding = rounding[-1]
        return np.asarray(rounding + np.minimum(inherited, 1e6 * rounding))

    def theta(self, columns: Array, w: Array) -> Array:
        """The best θ, given the coefficients w of the remaining columns, along the last axis."""
        k = len(self.coordinates.centre) - 1 + self.coordinates.intercept
        theta = np.zeros((*w.shape[:-1], k))
        theta[..., columns] = w
        theta[..., self.kept] = self.regression[:, -1] - w @ self.regression[:, :-1].T
        return theta

    @property
    def log_determinant(self) -> float:
        return -float(np.log(np.abs(self.inverse.diagonal())).sum())


def safe_inverse(triangle: Array, tolerance: Array) -> Array | None:
    """The inverse of a triangle, unless one of its columns is dependent."""
    if not len(triangle):
        return triangle
    inverse: Array
    inverse, failed = lapack.dtrtri(triangle)
    if failed:
        return None
    scaled = inverse * tolerance[:, None]
    return inverse if np.einsum("ij,ij->j", scaled, scaled).max() < 1 else None


def eliminate(system: System, proper: Array | None = None) -> Elimination:
    """`proper` are the columns that are not flat."""
    matrix = system.matrix
    tolerance = system.tolerance
    coordinates = system.coordinates
    k = matrix.shape[1] - 1
    others: Array | slice = slice(k, None) if proper is None else np.append(proper, k)
    kept = np.arange(k) if proper is None else np.delete(np.arange(k), proper)
    f = len(kept)
    is_triangular = len(matrix) > k or f <= coordinates.intercept
    inverse = None
    if is_triangular and (f == 0 or kept[-1] == f - 1) and f <= system.max_rank:
        inverse = safe_inverse(matrix[:f, :f], tolerance[:f])
    if inverse is not None:
        top, rest = matrix[:f, others], matrix[f:, others]
    else:
        flat = kept
        kept, basis, inverse = orthogonalise(system, flat)
        top = basis @ matrix[:, others]
        rest = matrix[:, others] - basis.T @ top
        if len(kept) < f:
            coordinates = _with_dropped(system, kept, np.setdiff1d(flat, kept), inverse @ basis)
    tolerances = (tolerance[others], tolerance[kept])
    max_rank = system.max_rank - len(kept)
    return Elimination(kept, inverse, inverse @ top, rest, *tolerances, max_rank, coordinates)


def eliminate_again(system: System, columns: Array, coordinates: Coordinates) -> Elimination:
    """All but `columns`, once `coordinates` have settled which columns are dependent."""
    if coordinates.dropped is not None:
        matrix = system.matrix.copy()
        matrix[:, coordinates.dropped] = 0
        system = replace(system, matrix=matrix)
    return replace(eliminate(system, columns), coordinates=coordinates)


def without_ridge(B: Array, T: Array) -> tuple[Array, Array]:
    """`rest` and `regression`: for any t, the least ‖Tt − Bv‖² + ‖v‖² is ‖rest·t‖², at
    v = regression·t. The decomposition is of B's shorter side."""
    rows, width = B.shape
    if not B.size:
        return T, np.zeros((width, T.shape[1]))
    if width > rows:
        Q, R = np.linalg.qr(np.vstack([B.T, np.eye(rows)]))
        rest = solve_triangular(R, T, trans="T")
        return rest, Q[:width] @ rest
    Q, R = np.linalg.qr(np.vstack([B, np.eye(width)]))
    top = Q[:rows].T @ T
    rest = -Q @ top
    rest[:rows] += T
    return rest, solve_triangular(R, top)


def rank(system: System) -> int:
    """Of all the coefficients' columns."""
    return len(orthogonalise(system, np.arange(system.matrix.shape[1] - 1))[0])


def orthogonalise(system: System, columns: Array) -> tuple[Array, Array, Array]:
    """Gram–Schmidt in order: the columns kept, an orthonormal basis as rows, and R⁻¹."""
    most = min(len(columns), len(system.matrix), system.max_rank)
    basis, inverse = np.zeros((most, len(system.matrix))), np.zeros((most, most))
    kept = np.zeros(most, int)
    r = 0
    for j in columns:
        if r == most:
            break
        residual = system.matrix[:, j]
        known = np.zeros(r)
        for _ in range(2):
            part = basis[:r] @ residual
            residual = residual - part @ basis[:r]
            known = known + part
        relation = np.append(-inverse[:r, :r] @ known, 1)
        kept[r] = j
        length = np.linalg.norm(residual)
        if length > np.linalg.norm(relation * system.tolerance[kept[: r + 1]]):
            basis[r], inverse[: r + 1, r] = residual / length, relation / length
            r += 1
    return kept[:r], basis[:r], inverse[:r, :r]


def _with_dropped(system: System, kept: Array, dropped: Array, solver: Array) -> Coordinates:
    if system.matrix.shape[1] * len(dropped) > limits.FACTOR_ENTRIES:
        raise BayeslinError(
            f"{len(dropped):,} columns are constant or dependent, which is too many to keep track "
            "of. Remove them, or use a penalty or a Normal prior."
        )
    null_space = np.zeros((system.matrix.shape[1] - 1, len(dropped)))
    null_space[kept] = -solver @ system.matrix[:, dropped]
    null_space[dropped, np.arange(len(dropped))] = 1
    # One row's rounding, with room for rows far larger than the usual.
    null_tolerance = (
        100 * system.tolerance[:-1] @ np.abs(null_space) / math.sqrt(system.weight or 1)
    )
    return replace(
        system.coordinates, dropped=dropped, null_space=null_space, null_tolerance=null_tolerance
    )
