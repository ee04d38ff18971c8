"""An orthonormal basis C of the columns [X y].

Cross-products of the columns themselves would square their condition number. So they are taken of
C, and their factor is multiplied by the matrix that gives the columns back.
"""

from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array
from bayeslin._linalg.elimination import orthogonalise
from bayeslin._linalg.system import System


@dataclass(frozen=True, eq=False)
class Basis:
    matrix: Array  # C = [X y]·matrix
    columns: Array  # [X y] = C·columns
    has_residual: bool  # y is no combination of X, so the last of C is its residual

    @staticmethod
    def of(system: System) -> "Basis":
        width = system.matrix.shape[1]
        kept, vectors, inverse = orthogonalise(system, np.arange(width))
        matrix = np.zeros((width, len(kept)))
        matrix[kept] = inverse
        return Basis(matrix, np.triu(vectors @ system.matrix), width - 1 in kept)

    @property
    def rank(self) -> int:
        """Of X."""
        return len(self.columns) - self.has_residual


def with_response(columns: Array, theta: Array) -> Array:
    """From X = C·columns, the matrix that gives [X y] from C and y − X·theta."""
    matrix = np.zeros((len(columns) + 1, len(theta) + 1))
    matrix[:-1, :-1] = columns
    matrix[:-1, -1] = columns @ theta
    matrix[-1, -1] = 1
    return matrix
