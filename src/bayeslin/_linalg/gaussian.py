"""A Gaussian prior on some columns, as a map from standard variables."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from bayeslin._base.values import Array


@dataclass(frozen=True, eq=False)
class GaussianPrior:
    """w[columns] = mean + root·u, with u standard normal. A 1-D root is a diagonal."""

    columns: Array
    mean: Array
    root: Array

    @staticmethod
    def on_nothing() -> "GaussianPrior":
        return GaussianPrior(np.zeros(0, int), np.zeros(0), np.zeros(0))

    def times_root(self, matrix: Array, *, transposed: bool = False) -> Array:
        root = self.root.T if transposed else self.root
        return matrix * root if root.ndim == 1 else matrix @ root

    @cached_property
    def sd(self) -> Array:
        return self.root if self.root.ndim == 1 else np.linalg.norm(self.root, axis=1)

    @cached_property
    def log_determinant(self) -> float:
        return float(np.log(self.root if self.root.ndim == 1 else self.root.diagonal()).sum())

    def standard(self, w: Array) -> Array:
        """u, along the last axis."""
        if self.root.ndim == 1:
            return cast(Array, (w - self.mean) / self.root)
        rows = (w - self.mean).reshape(-1, len(self.mean))
        return cast(Array, solve_triangular(self.root, rows.T, lower=True).T.reshape(w.shape))

    def as_rows(self, k: int) -> Array:
        """Observations [x y] with unit noise that say what the prior says."""
        rows = np.zeros((len(self.columns), k + 1))
        rows[np.arange(len(rows)), self.columns] = 1
        rows[:, k] = self.mean
        if self.root.ndim == 1:
            return rows / self.root[:, None]
        return cast(Array, solve_triangular(self.root, rows, lower=True))


def joined(parts: list[GaussianPrior]) -> GaussianPrior | None:
    """Independent Gaussians as one."""
    if len(parts) < 2:
        return parts[0] if parts else None
    roots = [part.root for part in parts]
    if all(root.ndim == 1 for root in roots):
        root = np.concatenate(roots)
    else:
        root = block_diag(*(np.diag(root) if root.ndim == 1 else root for root in roots))
    columns = np.concatenate([part.columns for part in parts])
    return GaussianPrior(columns, np.concatenate([part.mean for part in parts]), root)
