"""Which prior covers which columns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from bayeslin._base.values import Array
from bayeslin._inference.priors import Normal, Prior, StatedPrior
from bayeslin._stats.moments import upper


@dataclass(frozen=True, eq=False)
class GaussianPrior:
    """w[columns] = mean + root·u, with u standard normal. A 1-D root is a diagonal."""

    columns: Array
    mean: Array
    root: Array

    def times_root(self, matrix: Array, *, transposed: bool = False) -> Array:
        root = self.root.T if transposed else self.root
        product: Array = matrix * root if root.ndim == 1 else matrix @ root
        return product

    @cached_property
    def sd(self) -> Array:
        return self.root if self.root.ndim == 1 else np.linalg.norm(self.root, axis=1)

    @cached_property
    def log_determinant(self) -> float:
        return float(np.log(self.root if self.root.ndim == 1 else self.root.diagonal()).sum())

    def as_rows(self, k: int) -> Array:
        """Observations [x y] with unit noise that say what the prior says."""
        rows = np.zeros((len(self.columns), k + 1))
        rows[np.arange(len(rows)), self.columns], rows[:, k] = 1, self.mean
        if self.root.ndim == 1:
            return rows / self.root[:, None]
        solved: Array = solve_triangular(self.root, rows, lower=True)
        return solved


def joined(parts: list[GaussianPrior]) -> GaussianPrior:
    """Independent Gaussians as one."""
    roots = [part.root for part in parts]
    if all(root.ndim == 1 for root in roots):
        root = np.concatenate(roots)
    else:
        root = block_diag(*(np.diag(root) if root.ndim == 1 else root for root in roots))
    columns = np.concatenate([part.columns for part in parts])
    return GaussianPrior(columns, np.concatenate([part.mean for part in parts]), root)


@dataclass(frozen=True, eq=False)
class Plan:
    """Priors for k coefficients, of which the first may be an intercept. The rest are flat."""

    k: int
    intercept: bool
    groups: tuple[tuple[Prior, Array], ...] = ()

    def of(self, kind: type[Prior]) -> list[tuple[Prior, Array]]:
        return [group for group in self.groups if isinstance(group[0], kind)]

    @cached_property
    def has_flat_intercept(self) -> bool:
        return self.intercept and not any(0 in columns for _, columns in self.groups)

    @cached_property
    def is_gaussian(self) -> bool:
        """Whether every prior is `Flat` or `Normal`."""
        return len(self.of(Normal)) == len(self.groups)

    @cached_property
    def n_flat(self) -> int:
        return self.k - sum(len(columns) for _, columns in self.groups)

    @property
    def flat_slopes(self) -> int:
        return self.n_flat - self.has_flat_intercept

    @cached_property
    def gaussian(self) -> GaussianPrior | None:
        """All the `Normal` priors as one."""
        parts = []
        for prior, columns in self.groups:
            if isinstance(prior, Normal):
                root = prior._root()
                if prior.cov is None:
                    root = np.full(len(columns), root)
                parts.append(GaussianPrior(columns, np.full(len(columns), prior.mean), root))
        return joined(parts) if parts else None

    def stated(self, tail: float) -> tuple[Array, Array, Array, Array]:
        """For the priors that do not learn: their columns, means and sds, and how far from the
        mean a value must lie to have probability `tail` beyond it."""
        parts = [np.zeros((4, 0))]
        for prior, columns in self.groups:
            if isinstance(prior, StatedPrior):
                parts.append(np.array(np.broadcast_arrays(columns, *prior._summary(tail))))
        columns, mean, sd, reach = np.hstack(parts)
        return columns.astype(int), mean, sd, reach

    @cached_property
    def gaussian_rows(self) -> Array:
        """A (k + 1)² triangle with the cross-products of `gaussian.as_rows`."""
        assert self.gaussian is not None
        rows = self.gaussian.as_rows(self.k)
        triangle = np.zeros((self.k + 1,) * 2, order="F")
        if self.gaussian.root.ndim == 1:
            triangle[self.gaussian.columns] = rows
        else:
            order = np.append(np.sort(self.gaussian.columns), self.k)
            triangle[np.ix_(order[:-1], order)] = upper(rows[:, order])
        return triangle

    @cached_property
    def gaussian_gram(self) -> Array:
        return self.gaussian_rows.T @ self.gaussian_rows
