"""How far each cluster is fitted by itself: the matrix H = Σ uuᵀ over its whitened rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array, shaped
from bayeslin._engines.query import LEVERAGE_ONE
from bayeslin._stats.moments import gram_of

# Leverages add up to the number of columns, so a floor limits the clusters that lie above it.
# This is no round number, on which a balanced design would fall.
HEAVY = 0.4567
_NO_LEVERAGE = 1e-14
_LEVEL_ERROR = 0.1  # how far the absorbed levels' share may be off, as it is only approximate


@dataclass(frozen=True, eq=False)
class Leverages:
    """For each cluster, H = rowsᵀ·rows. The rows are orthogonal, with the eigenvalues `values`.

    Along each row, the residuals keep the share `slack` of the noise's variance. That is 1 less
    the eigenvalue, and less the share of any absorbed levels that are not among the p columns.
    """

    rows: Array  # (clusters, rank, p)
    values: Array
    slack: Array
    copies: Array  # how many clusters each stands for

    @staticmethod
    def of(rows: Array, values: Array, level_shares: Array | float, copies: Array) -> Leverages:
        """A direction with no slack is fitted exactly, whatever its noise, and is left out."""
        slack = 1 - values - level_shares
        least = LEVERAGE_ONE + _LEVEL_ERROR * np.abs(level_shares * (1 - level_shares))
        is_used = (values > _NO_LEVERAGE) & (slack > least)
        slack = np.where(is_used, slack, 1)
        return Leverages(rows * is_used[:, :, None], values * is_used, slack, copies)

    @staticmethod
    def joined(parts: Sequence[Leverages]) -> Leverages:
        rank = max(part.rows.shape[1] for part in parts)
        rows = []
        values = []
        slack = []
        for part in parts:
            padding = (0, 0), (rank - part.rows.shape[1], 0)
            rows.append(np.pad(part.rows, (*padding, (0, 0))))
            values.append(np.pad(part.values, padding))
            slack.append(np.pad(part.slack, padding, constant_values=1))
        copies = [part.copies for part in parts]
        return Leverages(*map(np.concatenate, (rows, values, slack, copies)))

    def __getitem__(self, which: slice | Array) -> Leverages:
        return Leverages(*(array[which] for array in vars(self).values()))

    @property
    def largest(self) -> Array:
        """Each cluster's greatest leverage, as a share of what the absorbed levels leave."""
        return np.asarray((self.values / (self.values + self.slack)).max(axis=1, initial=0))

    @property
    def is_heavy(self) -> Array:
        return self.largest > HEAVY

    def trimmed(self) -> Leverages:
        """Without the directions that no cluster uses."""
        used = self.values.any(axis=0)
        return Leverages(self.rows[:, used], self.values[:, used], self.slack[:, used], self.copies)

    def _scaled(self, factors: Array | float) -> Array:
        return np.asarray(self.rows * np.sqrt(factors * np.ones(self.values.shape))[:, :, None])

    def summed(self, factors: Array | float) -> Array:
        """Σ H·f(H) over the clusters, from f at each eigenvalue."""
        rows = self._scaled(factors * self.copies[:, None])
        rows = rows.reshape(self.values.size, rows.shape[2])
        return gram_of(rows)

    def fourth_moments(self) -> Array:
        """Over pairs of columns: the coefficients of Σ (d² − ‖b‖⁴), and of Σ b·bᵀ."""
        i, j = np.triu_indices(self.rows.shape[2])
        odds = self.values / self.slack
        if self.rows.shape[1] == 1:
            columns = np.ascontiguousarray(self.rows[:, 0].T)
            pairs = columns[i] * columns[j]
            roots = np.sqrt([1 - odds**2, 1 / self.slack])[:, :, 0]
            return np.array([v @ v.T for v in (pairs * f for f in roots * self.copies**0.5)])
        grams = []
        for factors in 1.0, odds, self.slack**-0.5:
            rows = self._scaled(factors * np.sqrt(self.copies)[:, None])
            pairs = (rows.transpose(0, 2, 1) @ rows)[:, i, j]
            grams.append(gram_of(pairs))
        return np.array([grams[0] - grams[1], grams[2]])

    def loads(self, c: Array) -> Array:
        """rows·c for m contrasts along the first columns, (clusters, rank, m)."""
        size, rank, p = self.rows.shape
        flat = self.rows.reshape(size * rank, p)[:, : c.shape[1]]
        return np.asarray((flat @ c.T).reshape(size, rank, len(c)))

    def along(self, c: Array) -> tuple[Array, Array]:
        """For m contrasts: d = cᵀHc, (m, clusters); and b = H·c/√slack, (m, clusters, p)."""
        loads = self.loads(c)
        b = (loads / np.sqrt(self.slack)[:, :, None]).transpose(0, 2, 1) @ self.rows
        return (loads**2).sum(axis=1).T, b.transpose(1, 0, 2)

    @property
    def pairs(self) -> Array:
        """How many pairs of different clusters each two stand for."""
        return np.asarray(np.maximum(np.outer(self.copies, self.copies) - np.diag(self.copies), 0))

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Leverages:
        size, rank, p = arrays["rows"].shape
        return Leverages(
            shaped(arrays["rows"], size, rank, p),
            shaped(arrays["values"], size, rank),
            shaped(arrays["slack"], size, rank),
            shaped(arrays["copies"], size),
        )


def quadratic(matrix: Array, c: Array) -> Array:
    """cᵀ·matrix·c for each of m contrasts along the first columns."""
    k = c.shape[1]
    return np.asarray(((c @ matrix[:k, :k]) * c).sum(axis=1))
