"""The degrees of freedom of HC2 for any contrast c, from a summary that does not grow with rows.

For each cluster let b = H(I − H)^−½c and d = cᵀHc, leaving out the eigenvalues of H that are 1.
Then df = (Σ d)²/‖Γ‖², with ‖Γ‖² = Σ d² + Σ (bᵍ·bʰ)² over pairs of different clusters.

That is a quartic in c, whose coefficients are kept if the columns are few. Otherwise the clusters
of most leverage are kept, and the rest enter by the bound ‖Γ‖² ≤ ‖c‖² Σ ‖b‖², which errs wide.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.threads import spans
from bayeslin._base.values import Array, shaped
from bayeslin._engines.sandwich.evenness import Evenness
from bayeslin._engines.sandwich.leverages import HEAVY, Leverages, quadratic

_FEW_COLUMNS = 16
MANY_COLUMNS = 200
KEPT_VALUES = 1 << 22
_SLIGHT = 0.000987  # no round number, on which a balanced design would fall
_PAIRED = 128  # with many columns, the clusters whose pairs are summed exactly
_PIECE_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """These add. Contrasts have length 1, and lie along the first of the p whitened columns."""

    seen: Array  # cᵀ·seen·c = Σ d
    bound: Array  # cᵀ·bound·c = Σ ‖b‖²
    fourth: Array  # of the clusters that are not kept; empty if the columns are many
    kept: Leverages
    floor: float = HEAVY
    evenness: Evenness | None = None  # with many columns

    @staticmethod
    def of(clusters: Leverages, coefficients: Array) -> Satterthwaite:
        p = clusters.rows.shape[2]
        values = clusters.values
        floor, pairs = (HEAVY, p * (p + 1) // 2) if p <= _FEW_COLUMNS else (_SLIGHT, 0)
        fourth = np.zeros((2, pairs, pairs))
        if pairs:
            light = clusters[clusters.largest <= floor]
            for span in spans(len(light.copies), _PIECE_VALUES // (p * p)):
                fourth += light[span].fourth_moments()
        sums = clusters.summed(1.0), clusters.summed(values / clusters.slack)
        evenness = Evenness.of(clusters, coefficients) if p > MANY_COLUMNS else None
        return Satterthwaite(*sums, fourth, *_within_budget([clusters], floor), evenness)

    def __add__(self, other: Satterthwaite) -> Satterthwaite:
        sums = self.seen + other.seen, self.bound + other.bound, self.fourth + other.fourth
        kept = _within_budget([self.kept, other.kept], max(self.floor, other.floor))
        evenness = self.evenness + other.evenness if self.evenness and other.evenness else None
        return Satterthwaite(*sums, *kept, evenness)

    def share_seen(self, c: Array) -> Array:
        """Of c's variance. The rest lies where a cluster is fitted exactly, whatever its noise."""
        return quadratic(self.seen, c)

    def least(self, c: Array) -> Array:
        """A quick lower bound."""
        return _ratio(self.share_seen(c), quadratic(self.bound, c))

    def __call__(self, c: Array) -> Array:
        p = len(self.seen)
        padded = np.pad(c, ((0, 0), (0, p - c.shape[1])))
        if p > MANY_COLUMNS:
            of_piece = self._squares_by_pairs
            each = self.kept.values.size + p
        else:
            of_piece = self._squares
            each = self.kept.rows.size + len(self.kept.copies) * 2 * p + p * p + 1
        squares = [of_piece(padded[s]) for s in spans(len(c), 16 * _PIECE_VALUES // each)]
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
        d, b = self.kept.along(c)
        copies = self.kept.copies
        m, p = c.shape
        is_heavy = self.kept.is_heavy
        lengths = np.einsum("mgp,mgp->mg", b, b)
        light = b[:, ~is_heavy] * np.sqrt(copies[~is_heavy, None])
        outer = light.transpose(0, 2, 1) @ light
        total = d**2 @ copies - lengths[:, ~is_heavy] ** 2 @ copies[~is_heavy]
        if self.fourth.size:
            pairs = (c[:, :, None] * c[:, None]).reshape(m, p * p)
            within, rest = pairs @ self.tensors
            total = total + (within * pairs).sum(axis=1)
            outer = outer + rest.reshape(m, p, p)
        else:
            total += np.maximum(quadratic(self.bound, c) - lengths @ copies, 0)
        heavy = b[:, is_heavy]
        copies = copies[is_heavy]
        n_pairs = self.kept[is_heavy].pairs
        total += ((heavy @ heavy.transpose(0, 2, 1)) ** 2 * n_pairs).sum(axis=(1, 2))
        total += 2 * ((heavy @ outer) * heavy).sum(axis=2) @ copies
        return np.asarray(total + (outer**2).sum(axis=(1, 2)))

    def _squares_by_pairs(self, c: Array) -> Array:
        """‖Γ‖² with many columns, where a p × p matrix for each contrast would be too dear.

        Since Σ H ≤ I, the sum over some clusters h of (bᵍ·bʰ)² is at most ‖bᵍ‖² times their
        greatest cᵀHc/slack. That bounds the pairs of all but the clusters where it is largest.
        """
        kept = self.kept
        totals = []
        for loads, bound in zip(
            np.moveaxis(kept.loads(c), 2, 0), quadratic(self.bound, c), strict=True
        ):
            inflated = loads**2 / kept.slack
            shares = inflated.sum(axis=1)
            lengths = (inflated * kept.values).sum(axis=1) * kept.copies
            order = np.argsort(-shares)
            top, rest = order[:_PAIRED], order[_PAIRED:]
            paired = kept[top]
            b = np.einsum("gr,grp->gp", loads[top] / np.sqrt(paired.slack), paired.rows)
            total = (loads**2).sum(axis=1) ** 2 @ kept.copies
            total += np.sum((b @ b.T) ** 2 * paired.pairs)
            total += (lengths.sum() + lengths[top].sum()) * shares[rest].max(initial=0)
            totals.append(total + max(bound - lengths.sum(), 0))
        if self.evenness is None:
            return np.array(totals)
        squares, greatest = self.evenness.bounds(c)
        return np.asarray(np.minimum(totals, squares + quadratic(self.bound, c) * greatest))

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"seen": self.seen, "bound": self.bound, "fourth": self.fourth} | vars(self.kept)
        return arrays | (self.evenness.to_arrays() if self.evenness else {})

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Satterthwaite:
        kept = Leverages.from_arrays(arrays)
        p = kept.rows.shape[2]
        pairs = p * (p + 1) // 2 if arrays["fourth"].size else 0
        fourth = shaped(arrays["fourth"], 2, pairs, pairs)
        seen, bound = (shaped(arrays[name], p, p) for name in ("seen", "bound"))
        evenness = Evenness.from_arrays(arrays) if "coefficients" in arrays else None
        return Satterthwaite(seen, bound, fourth, kept, evenness=evenness)


def _within_budget(parts: Sequence[Leverages], floor: float) -> tuple[Leverages, float]:
    """The floor rises by fixed steps, so the order of the merges does not matter."""
    while True:
        parts = [part[part.largest > floor].trimmed() for part in parts]
        each = max(math.prod(part.rows.shape[1:]) for part in parts)
        if each * sum(len(part.copies) for part in parts) <= KEPT_VALUES:
            return Leverages.joined(parts), floor
        floor *= 1.25


def _ratio(trace: Array, squares: Array) -> Array:
    """The ratio is at least 1, but for rounding where nothing of c is seen."""
    return np.asarray(np.maximum(trace**2 / np.maximum(squares, 1e-30), 1))
