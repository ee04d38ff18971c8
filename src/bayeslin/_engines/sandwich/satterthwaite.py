"""The degrees of freedom of HC2 for any contrast c, from a summary that does not grow with rows.

For each cluster let b = H(I − H)^−½c and d = cᵀHc, leaving out the eigenvalues of H that are 1.
Then df = (Σ d)²/‖Γ‖², with ‖Γ‖² = Σ d² + Σ (bᵍ·bʰ)² over pairs of different clusters.

That is a quartic in c, whose coefficients are kept if the columns are few. Otherwise the clusters
of most leverage are kept, and the rest enter by the bound ‖Γ‖² ≤ ‖c‖² Σ ‖b‖², which errs wide.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.threads import spans
from bayeslin._base.values import Array, shaped

_FEW_COLUMNS = 16
# Leverages add up to the number of columns, so a floor limits the clusters that lie above it.
# These floors are no round numbers, on which a balanced design would fall.
_HEAVY, _SLIGHT = 0.4567, 0.000987
_KEPT_VALUES = 1 << 21
_PIECE_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class Leverages:
    """For each cluster, H = rowsᵀ·rows. The rows are orthogonal, with the eigenvalues `values`."""

    rows: Array  # (clusters, rank, p)
    values: Array
    copies: Array  # how many clusters each stands for

    def __getitem__(self, which: slice | Array) -> Leverages:
        return Leverages(self.rows[which], self.values[which], self.copies[which])

    def __add__(self, other: Leverages) -> Leverages:
        rank, parts = max(self.rows.shape[1], other.rows.shape[1]), (self, other)
        pads = [((0, 0), (rank - part.rows.shape[1], 0)) for part in parts]
        return Leverages(
            np.concatenate(
                [np.pad(v.rows, (*p, (0, 0))) for v, p in zip(parts, pads, strict=True)]
            ),
            np.concatenate([np.pad(v.values, p) for v, p in zip(parts, pads, strict=True)]),
            np.append(self.copies, other.copies),
        )

    @property
    def largest(self) -> Array:
        return np.asarray(self.values.max(axis=1, initial=0))

    @property
    def is_heavy(self) -> Array:
        return self.largest > _HEAVY

    def above(self, floor: float) -> Leverages:
        own = self[self.largest > floor]
        used = own.values.any(axis=0)
        return Leverages(own.rows[:, used], own.values[:, used], own.copies)

    def _scaled(self, factors: Array | float) -> Array:
        return np.asarray(self.rows * np.sqrt(factors * np.ones(self.values.shape))[:, :, None])

    def summed(self, factors: Array | float) -> Array:
        """Σ H·f(H) over the clusters, from f at each eigenvalue."""
        rows = self._scaled(factors * self.copies[:, None])
        rows = rows.reshape(self.values.size, rows.shape[2])
        return np.asarray(rows.T @ rows)

    def fourth_moments(self) -> Array:
        """Over pairs of columns: the coefficients of Σ (d² − ‖b‖⁴), and of Σ b·bᵀ."""
        (i, j), slack = np.triu_indices(self.rows.shape[2]), 1 - self.values
        if self.rows.shape[1] == 1:
            columns = np.ascontiguousarray(self.rows[:, 0].T)
            pairs = columns[i] * columns[j]
            roots = np.sqrt([(2 * slack - 1) / slack**2, 1 / slack])[:, :, 0]
            return np.array([v @ v.T for v in (pairs * f for f in roots * self.copies**0.5)])
        grams = []
        for factors in 1.0, self.values / slack, slack**-0.5:
            rows = self._scaled(factors * np.sqrt(self.copies)[:, None])
            pairs = (rows.transpose(0, 2, 1) @ rows)[:, i, j]
            grams.append(pairs.T @ pairs)
        return np.array([grams[0] - grams[1], grams[2]])

    def along(self, c: Array) -> tuple[Array, Array]:
        """For m contrasts: d, (m, clusters); and b, (m, clusters, p)."""
        size, rank, p = self.rows.shape
        loads = (self.rows.reshape(size * rank, p) @ c.T).reshape(size, rank, len(c))
        b = (loads / np.sqrt(1 - self.values)[:, :, None]).transpose(0, 2, 1) @ self.rows
        return (loads**2).sum(axis=1).T, b.transpose(1, 0, 2)


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """These add. Contrasts have length 1, and lie along the first of the p whitened columns."""

    seen: Array  # cᵀ·seen·c = Σ d
    bound: Array  # cᵀ·bound·c = Σ ‖b‖²
    fourth: Array  # of the clusters that are not kept; empty if the columns are many
    kept: Leverages
    floor: float = _HEAVY

    @staticmethod
    def of(clusters: Leverages) -> Satterthwaite:
        p, values = clusters.rows.shape[2], clusters.values
        floor, pairs = (_HEAVY, p * (p + 1) // 2) if p <= _FEW_COLUMNS else (_SLIGHT, 0)
        fourth = np.zeros((2, pairs, pairs))
        if pairs:
            light = clusters[clusters.largest <= floor]
            for span in spans(len(light.copies), _PIECE_VALUES // (p * p)):
                fourth += light[span].fourth_moments()
        sums = clusters.summed(1.0), clusters.summed(values / (1 - values))
        return Satterthwaite(*sums, fourth, *_within_budget(clusters, floor))

    def __add__(self, other: Satterthwaite) -> Satterthwaite:
        sums = self.seen + other.seen, self.bound + other.bound, self.fourth + other.fourth
        kept = _within_budget(self.kept + other.kept, max(self.floor, other.floor))
        return Satterthwaite(*sums, *kept)

    def share_seen(self, c: Array) -> Array:
        """Of c's variance. The rest lies where a cluster is fitted exactly, whatever its noise."""
        return _quadratic(self.seen, c)

    def least(self, c: Array) -> Array:
        """A quick lower bound."""
        return _ratio(self.share_seen(c), _quadratic(self.bound, c))

    def __call__(self, c: Array) -> Array:
        p = len(self.seen)
        padded = np.pad(c, ((0, 0), (0, p - c.shape[1])))
        each = self.kept.rows.size + len(self.kept.copies) * 2 * p + p * p + 1
        squares = [self._squares(padded[s]) for s in spans(len(c), 16 * _PIECE_VALUES // each)]
        return _ratio(self.share_seen(c), np.concatenate(squares))

    @cached_property
    def tensors(self) -> Array:
        """`fourth`, as matrices that act on c·cᵀ."""
        p = len(self.seen)
        i, j = np.triu_indices(p)
        pair = np.zeros((p, p), int)
        pair[i, j] = pair[j, i] = np.arange(len(i))
        whole = self.fourth[:, pair[:, :, None, None], pair]
        return np.asarray(whole.transpose(0, 1, 3, 2, 4).reshape(2, p * p, p * p))

    def _squares(self, c: Array) -> Array:
        """‖Γ‖². A heavy cluster's b may be huge, so its ‖b‖⁴ is never added and taken away."""
        (d, b), copies, (m, p) = self.kept.along(c), self.kept.copies, c.shape
        is_heavy, lengths = self.kept.is_heavy, np.einsum("mgp,mgp->mg", b, b)
        light = b[:, ~is_heavy] * np.sqrt(copies[~is_heavy, None])
        outer = light.transpose(0, 2, 1) @ light
        total = d**2 @ copies - lengths[:, ~is_heavy] ** 2 @ copies[~is_heavy]
        if self.fourth.size:
            pairs = (c[:, :, None] * c[:, None]).reshape(m, p * p)
            own, rest = pairs @ self.tensors
            total, outer = total + (own * pairs).sum(axis=1), outer + rest.reshape(m, p, p)
        else:
            total += np.maximum(_quadratic(self.bound, c) - lengths @ copies, 0)
        heavy, copies = b[:, is_heavy], copies[is_heavy]
        n_pairs = np.maximum(np.outer(copies, copies) - np.diag(copies), 0)
        total += ((heavy @ heavy.transpose(0, 2, 1)) ** 2 * n_pairs).sum(axis=(1, 2))
        total += 2 * ((heavy @ outer) * heavy).sum(axis=2) @ copies
        return np.asarray(total + (outer**2).sum(axis=(1, 2)))

    def to_arrays(self) -> dict[str, Array]:
        own = {"seen": self.seen, "bound": self.bound, "fourth": self.fourth} | vars(self.kept)
        return {f"leverage_{name}": values for name, values in own.items()}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Satterthwaite:
        size, rank, p = arrays["leverage_rows"].shape
        pairs = p * (p + 1) // 2 if arrays["leverage_fourth"].size else 0
        shapes = {"seen": (p, p), "bound": (p, p), "fourth": (2, pairs, pairs)}
        shapes |= {"rows": (size, rank, p), "values": (size, rank), "copies": (size,)}
        own = [shaped(arrays[f"leverage_{name}"], *shape) for name, shape in shapes.items()]
        return Satterthwaite(own[0], own[1], own[2], Leverages(*own[3:]))


def _within_budget(clusters: Leverages, floor: float) -> tuple[Leverages, float]:
    """The floor rises by fixed steps, so the order of the merges does not matter."""
    while (kept := clusters.above(floor)).rows.size > _KEPT_VALUES:
        clusters, floor = kept, floor * 1.25
    return kept, floor


def _quadratic(matrix: Array, c: Array) -> Array:
    r = c.shape[1]
    return np.asarray(((c @ matrix[:r, :r]) * c).sum(axis=1))


def _ratio(trace: Array, squares: Array) -> Array:
    """The ratio is at least 1, but for rounding where nothing of c is seen."""
    return np.asarray(np.maximum(trace**2 / np.maximum(squares, 1e-30), 1))
