"""The variance and the degrees of freedom of any contrast of the whitened coefficients.

Tables, tests, predictions and draws all ask `Errors.law`, so they agree.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.values import Array, prefixed, shaped, unprefixed
from bayeslin._engines.coverage import reach, shortfall, t_coverage
from bayeslin._engines.sandwich.hotelling import wishart_df
from bayeslin._engines.sandwich.leverages import quadratic
from bayeslin._engines.sandwich.meat import Meat
from bayeslin._stats.moments import column_squares

_ROUNDING = 1e-13  # of the plain variance: no residual bears on such a quantity
_MOST_UNSEEN = 0.2  # of a variance, which makes the interval a tenth too narrow
# Two clusterings give a difference of variances. Far below either one's own, that is chance.
_LEAST_OF_ONE_WAY = 0.5
_LEAST_ESTIMATED = 1e-3  # of a variance, so that its df stay finite


def directions(c: Array) -> Array:
    """Rows at length 1, or else 0."""
    c = np.nan_to_num(c)
    c = c / np.maximum(np.abs(c).max(axis=1, initial=0), 1e-300)[:, None]
    return np.asarray(c / np.maximum(np.linalg.norm(c, axis=1), 1)[:, None])


@dataclass(frozen=True, eq=False)
class Errors:
    """Variances are over σ², so that the plain model gives a contrast its squared length."""

    sizes: Array  # the number of clusters in each clustering
    hc1: Array | None  # HC1's covariance, if that is the kind
    # For each clustering. Beside HC1 there are none, unless some cluster has much leverage.
    hc2: Sequence[Meat]
    # The priors' precision. It joins the meat, as the prior errs too, by as much as it says.
    prior: Array | None = None

    def _of_prior(self, c: Array) -> Array:
        return np.zeros(len(c)) if self.prior is None else quadratic(self.prior, c)

    def _seen(self, meat: Meat, k: int) -> Array:
        """The part of the plain covariance that the residuals or the prior speak for."""
        seen = meat.satterthwaite.seen[:k, :k]
        return seen if self.prior is None else seen + self.prior

    def _beside_prior(self, df: Array | float, of_prior: Array | float) -> Array:
        """The prior's share of a variance is not estimated, so the rest's df count for more."""
        return np.asarray(df / np.maximum(1 - of_prior, _LEAST_ESTIMATED) ** 2)

    @cached_property
    def root(self) -> Array:
        """Of the covariance, before any one contrast is widened."""
        matrix = self.hc2[0].matrix if self.hc1 is None else self.hc1
        matrix = matrix if self.prior is None else matrix + self.prior
        k = len(matrix)
        for meat in self.hc2 if len(self.sizes) > 1 else ():
            # What a clustering cannot see has a negative variance half the time. Setting that to
            # zero would widen every other contrast, so it is taken out first.
            seen, axes = np.linalg.eigh(self._seen(meat, k))
            unseen = axes[:, seen < _MOST_UNSEEN]
            rest = np.eye(k) - unseen @ unseen.T
            matrix = rest @ matrix @ rest
        values, vectors = np.linalg.eigh(matrix)
        return np.asarray(vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T)

    def share_unseen(self, c: Array) -> Array:
        unit = directions(c)
        shares = [
            np.zeros(len(c)),
            *(m.share_unseen(unit) - self._of_prior(unit) for m in self.hc2),
        ]
        return np.asarray(np.max(shares, axis=0) * unit.any(axis=1))

    def is_alone(self, c: Array) -> Array:
        """Whether each contrast rests on single clusters, whose noise no residual shows."""
        return self.share_unseen(c) > _MOST_UNSEEN

    def measured(self, c: Array) -> Array:
        return column_squares((c @ self.root).T)

    @property
    def widens(self) -> bool:
        """Whether `law` may give a contrast more than its `measured` variance."""
        if self.hc1 is None:
            return self.hc2[0].sizes is not None
        return len(self.hc2) > 1

    def may_exceed(self, c: Array, variance: Array) -> Array:
        """Quickly, whether `law` may widen each contrast to more than this."""
        if not self.widens:
            return np.zeros(len(c), bool)
        likely = np.max([meat.likely_variance(directions(c)) for meat in self.hc2], axis=0)
        return np.asarray(likely * column_squares(c.T) >= variance)

    def least_df(self, c: Array) -> Array:
        """A quick lower bound, but for what `law` takes off where it widens."""
        if self.hc1 is None:
            return self.hc2[0].satterthwaite.least(directions(c))
        return np.full(len(c), self.sizes.min() - 1)

    def law(self, c: Array) -> tuple[Array, Array]:
        """Each contrast's variance and df, of which `is_blind` says whether they mean anything."""
        unit = directions(c)
        squared_length = column_squares(c.T)
        if self.hc1 is None:
            variance, df = self.hc2[0].law(unit)
            of_prior = self._of_prior(unit)
            variance = np.maximum(variance, 0) + of_prior
            return variance * squared_length, self._beside_prior(df, of_prior)
        variance = self.measured(unit)
        df = self.least_df(unit)
        if self.widens:
            variance, df = _beside_one_way(
                variance, df, [_hc1_shortfall(m, unit, df) for m in self.hc2]
            )
        return variance * squared_length, df

    def is_blind(self, c: Array, variance: Array) -> Array:
        return np.asarray(self.is_alone(c) | (variance < _ROUNDING * column_squares(c.T)))

    def is_hc1_too_narrow(self, c: Array) -> Array:
        """With one clustering HC1 is only ever asked for, so it is given as it is."""
        if self.hc1 is None or len(self.hc2) != 1:
            return np.zeros(len(c), bool)
        unit = directions(c)
        weight = _hc1_shortfall(self.hc2[0], unit, self.least_df(c))[0]
        return np.asarray((weight > 0) & unit.any(axis=1))

    def wald(self, c: Array, estimates: Array) -> tuple[float, float]:
        """F and its denominator's df, from Hotelling's T², for orthonormal contrasts over σ."""
        q = len(c)
        for meat in self.hc2:
            seen = self._seen(meat, c.shape[1])
            if np.linalg.eigvalsh(c @ seen @ c.T)[0] < 1 - _MOST_UNSEEN:
                return np.nan, np.nan
        if q > self.sizes.min():
            return np.nan, np.nan
        turn = np.linalg.svd(c @ self.root, full_matrices=False)[0].T
        axes = turn @ c  # these are uncorrelated
        variance = self.measured(axes)
        df = self.sizes.min() - 1.0
        if self.hc1 is None:
            df = wishart_df(self.hc2[0].satterthwaite, c)
            df = float(self._beside_prior(df, float(np.mean(self._of_prior(c)))))
        if self.widens:  # each axis then loses as many df as its own interval does
            usual: Array | float = df
            if self.hc1 is None:
                usual = self._beside_prior(self.hc2[0].satterthwaite(axes), self._of_prior(axes))
            variance, widened = self.law(axes)
            df = 1 / (1 / df + np.mean(1 / widened - 1 / usual))
        if not df > q - 1 or self.is_blind(axes, variance).any():
            return np.nan, np.nan
        return float(np.mean((turn @ estimates) ** 2 / variance)) * (df - q + 1) / df, df - q + 1

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"clusters": self.sizes} | ({} if self.hc1 is None else {"hc1_meat": self.hc1})
        for i, meat in enumerate(self.hc2):
            arrays |= prefixed(f"clustering{i}_", meat.to_arrays())
        return arrays

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], k: int) -> Errors:
        sizes = shaped(arrays["clusters"], -1)
        hc1 = shaped(arrays["hc1_meat"], k, k) if "hc1_meat" in arrays else None
        hc2 = [
            Meat.from_arrays(saved, k, size)
            for i, size in enumerate(sizes)
            if (saved := unprefixed(f"clustering{i}_", arrays)) or hc1 is None
        ]
        return Errors(sizes, hc1, hc2)


def _hc1_shortfall(meat: Meat, c: Array, hc1_df: Array) -> tuple[Array, Array, Array]:
    """How far HC1's interval fails, by one clustering's HC2; and that one's variance and df."""
    variance, df = meat.law(c)
    usual = quadratic(meat.matrix, c)
    widening = np.divide(variance, usual, out=np.ones(len(c)), where=usual > 0)
    return shortfall(t_coverage(hc1_df, df, widening)), variance, df


def _beside_one_way(
    variance: Array, df: Array, one_way: Sequence[tuple[Array, Array, Array]]
) -> tuple[Array, Array]:
    """Two-way HC1, but no narrower than a clustering's own HC2 where HC1 would fail by that."""
    greatest = np.max([other_variance for _, other_variance, _ in one_way], axis=0)
    variance = np.maximum(variance, _LEAST_OF_ONE_WAY * greatest)
    for weight, other_variance, other_df in one_way:
        is_wider = other_variance * reach(other_df) ** 2 > variance * reach(df) ** 2
        variance = variance + weight * is_wider * (other_variance - variance)
        df = df * (other_df / df) ** (weight * is_wider)
    return variance, df
