"""What HC2 misses where a few clusters are far larger than the others.

HC2 is unbiased, and has its degrees of freedom, if all rows are independent and equally noisy. But
if a share ρ of the noise is common to a cluster's rows, the variance of its sums is multiplied by

    φ = (Σw²/Σw + ρ·(Σw − Σw²/Σw)) / mean weight,

which without weights is 1 + ρ(n − 1) (Moulton 1986). A huge cluster then brings most of the error,
and its residuals hide that. As in Imbens and Kolesár (2016), ρ is estimated, and the terms of the
variance get their covariance Γ under that model. With S = Σ φH, and b and d as in `satterthwaite`,

    Γᵍʰ = bᵍᵀSbʰ − (φᵍ + φʰ)·bᵍᵀbʰ, plus φ(d + ‖b‖²) on the diagonal.

The terms are then correlated with the error too, by φ·bᵀc − bᵀSc, so the t statistic's own law is
used. Only the largest clusters are kept; the others add a constant to the variance.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayeslin._base.threads import spans
from bayeslin._base.values import Array, shaped
from bayeslin._engines.coverage import LEVEL, df_of_reach, reach, shortfall
from bayeslin._engines.sandwich.leverages import Leverages, quadratic
from bayeslin._engines.sandwich.ratio import RatioTails
from bayeslin._engines.sandwich.satterthwaite import KEPT_VALUES

_MOST_KEPT = 32
_USUAL_RHO = 0.2  # ρ is estimated most precisely if it is near this
# Of its standard error. A ρ too small to be seen in the other clusters still matters in a huge one.
_LEAST_RHO = 0.15
_UNKNOWN_RHO = 0.5  # where no cluster shows it
_ROUNDING = 1e-9
_SLIGHT = 0.04  # if no cluster has more of any variance, the bias is no more, and df are over 25
_PIECE_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class UnevenSizes:
    """These add. Each pair holds the part of φ that is free of ρ, and then ρ's factor."""

    covariances: Array  # (2, p, p): S
    unseen: Array  # (2, k, k): what S would gain from the directions that are fitted exactly
    observed: Array  # a weighted Σ ssᵀ, in which clusters count about equally
    expected: Array  # (2, k, k): its mean
    kept: Leverages
    factors: Array  # (kept, 2): φ

    @staticmethod
    def of(
        rows: Array, clusters: Leverages, scores: Array, weights: Array, squares: Array
    ) -> UnevenSizes:
        """From each cluster's Σw and Σw², with w at mean 1. `rows` still have every direction."""
        k = scores.shape[1]
        apart = squares / weights
        factors = np.column_stack([apart, np.maximum(weights - apart, 0)])
        precision = factors[:, 1] / weights / (factors @ [1, _USUAL_RHO]) ** 2
        p = clusters.rows.shape[2]
        covariances, expected = np.zeros((2, p, p)), np.zeros((2, k, k))
        covariances[0] = clusters.summed(factors[:, :1])
        if factors[:, 1].any():
            covariances[1] = clusters.summed(factors[:, 1:])
            for part, factor in zip(expected, factors.T, strict=True):
                part += clusters.summed((precision * factor)[:, None])[:k, :k]
        observed = scores.T * precision @ scores
        owners, directions = np.nonzero(clusters.values == 0)
        lost = rows[owners, directions, :k]
        unseen = np.array([lost.T * factor[owners] @ lost for factor in factors.T])
        return UnevenSizes(covariances, unseen, observed, expected, *_largest(clusters, factors))

    def __add__(self, other: UnevenSizes) -> UnevenSizes:
        kept = Leverages.joined([self.kept, other.kept])
        return UnevenSizes(
            self.covariances + other.covariances,
            self.unseen + other.unseen,
            self.observed + other.observed,
            self.expected + other.expected,
            *_largest(kept, np.vstack([self.factors, other.factors])),
        )

    @property
    def matters(self) -> bool:
        """Whether a cluster has a large part in some contrast's variance, at ρ = 0 or 1."""
        for mix in [1, 0], [1, 1]:
            if np.trace(np.tensordot(mix, self.unseen, 1)) > _SLIGHT:
                return True
            inverse = np.linalg.pinv(np.tensordot(mix, self.covariances, 1), hermitian=True)
            shares = np.linalg.eigvalsh(self.kept.rows @ inverse @ self.kept.rows.swapaxes(1, 2))
            if (shares * (self.factors @ mix)[:, None]).max(initial=0) > _SLIGHT:
                return True
        return False

    @property
    def _least_rho_by_pairs(self) -> float:
        """Where single rows are among the largest clusters, their count overstates what is known.

        Only pairs of rows in a cluster show ρ, and not in one that is largely fitted by itself.
        """
        apart, shared = self.factors[~self.kept.is_heavy].T
        is_single = shared <= _ROUNDING * apart
        if not is_single.any():
            return 0.0
        if is_single.all():
            return _UNKNOWN_RHO
        n_pairs = np.sum((apart + shared) * shared) / 2
        return _LEAST_RHO / math.sqrt(max(n_pairs, 1))

    @np.errstate(all="ignore")  # clusters of one row say nothing of ρ, and do not need it
    def modelled(self, c: Array, n_clusters: float) -> tuple[Array, Array]:
        """For contrasts of length 1: ρ, and the variance that it gives."""
        apart, shared = (quadratic(part, c) for part in self.expected)
        least = _LEAST_RHO * math.sqrt(2 / n_clusters) * apart
        excess = np.maximum(quadratic(self.observed, c) - apart, least)
        rho = np.clip(np.nan_to_num(excess / shared), self._least_rho_by_pairs, 1)
        return rho, quadratic(self.covariances[0], c) + rho * quadratic(self.covariances[1], c)

    def share_unseen(self, c: Array, n_clusters: float) -> Array:
        """Of the modelled variance. One treated cluster may be so large as to have little else."""
        rho, seen = self.modelled(c, n_clusters)
        unseen = quadratic(self.unseen[0], c) + rho * quadratic(self.unseen[1], c)
        return np.asarray(np.divide(unseen, unseen + seen, out=np.zeros(len(c)), where=unseen > 0))

    def widened(self, c: Array, df: Array, n_clusters: float) -> tuple[Array, Array]:
        """For contrasts of length 1 with HC2's df: a factor for the variance, and the df."""
        size, rank, p = self.kept.rows.shape
        found = np.array([np.ones(len(c)), df])
        for span in spans(len(c), _PIECE_VALUES // (size * (size + p + rank))):
            rho, true = self.modelled(c[span], n_clusters)
            phi = self.factors[:, 0] + rho[:, None] * self.factors[:, 1]
            inflated = (self.kept.loads(c[span]) ** 2 / self.kept.slack[:, :, None]).sum(axis=1)
            doubtful = np.flatnonzero((phi * inflated.T).max(axis=1) > _SLIGHT * true)
            if len(doubtful):
                arguments = (values[doubtful] for values in (c[span], df[span], rho, phi, true))
                found[:, span.start + doubtful] = self._widened(*arguments)
        return found[0], found[1]

    @np.errstate(all="ignore")  # a contrast that no cluster bears on is left as it is
    def _widened(self, c: Array, df: Array, rho: Array, phi: Array, true: Array) -> Array:
        d, b = self.kept.along(c)
        products = b @ b.swapaxes(1, 2)
        moved = b @ self.covariances[0] + rho[:, None, None] * (b @ self.covariances[1])
        gamma = moved @ b.swapaxes(1, 2) - (phi[:, :, None] + phi[:, None]) * products
        np.einsum("mgg->mg", gamma)[:] += phi * (d + np.einsum("mgg->mg", products))
        with_error = np.einsum("mgk,mk->mg", (phi[:, :, None] * b - moved)[:, :, : c.shape[1]], c)
        others = np.maximum(true - (phi * d).sum(axis=1), 0)
        tails = RatioTails.of(gamma, others, with_error, true)

        usual = reach(df)
        weight = shortfall(1 - tails.beyond(usual))
        wanted = usual + weight * (tails.quantile(1 - LEVEL) - usual)
        # The variance loses its bias, and the df make up the rest of the interval.
        bias = true / (np.trace(gamma, axis1=1, axis2=2) + others)
        factor = np.clip(bias**weight, 1, (wanted / usual) ** 2)
        is_widened = weight > 0
        df = df.copy()
        df[is_widened] = df_of_reach((wanted / np.sqrt(factor))[is_widened])
        return np.array([np.where(is_widened, factor, 1), df])

    def to_arrays(self) -> dict[str, Array]:
        arrays = vars(self) | vars(self.kept)
        return {name: values for name, values in arrays.items() if name != "kept"}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], k: int) -> UnevenSizes:
        kept = Leverages.from_arrays(arrays)
        size, _, p = kept.rows.shape
        return UnevenSizes(
            shaped(arrays["covariances"], 2, p, p),
            shaped(arrays["unseen"], 2, k, k),
            shaped(arrays["observed"], k, k),
            shaped(arrays["expected"], 2, k, k),
            kept,
            shaped(arrays["factors"], size, 2),
        )


def _largest(clusters: Leverages, factors: Array) -> tuple[Leverages, Array]:
    """The clusters that bring the most variance if ρ is 1, with each copy on its own."""
    most = np.clip(KEPT_VALUES // max(clusters.rows.shape[2], 1) ** 2, 2, _MOST_KEPT)
    order = np.argsort(-factors.sum(axis=1) * clusters.values.sum(axis=1))[:most]
    order = np.repeat(order, np.clip(clusters.copies[order], 1, most).astype(int))[:most]
    kept = clusters[order].trimmed()
    rows = kept.rows * np.sqrt(np.minimum(kept.copies, 1))[:, None, None]
    return replace(kept, rows=rows, copies=np.ones(len(order))), factors[order]
