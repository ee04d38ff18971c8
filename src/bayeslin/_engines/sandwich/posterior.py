"""Each quantity is a Student-t, with the sandwich's standard error and its own degrees of freedom.

Its `variance` is the square of that standard error. The noise of a single row, and the error of an
absorbed level's own mean, are the plain model's. Weights are sampling weights, so every row has the
noise that the plain model gives to one of average weight.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from bayeslin._base.values import Array, shaped
from bayeslin._engines.joint import GroupEffects, JointPosterior
from bayeslin._engines.query import Draws, Forecast, HeldOut, LeaveOut, Query
from bayeslin._engines.sandwich.hotelling import wishart_df
from bayeslin._engines.sandwich.least_squares import LeastSquares
from bayeslin._engines.sandwich.satterthwaite import Satterthwaite
from bayeslin._linalg.mixture import Mixture
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares

_ROUNDING = 1e-13  # of the plain variance: no residual bears on such a quantity
_NEGLIGIBLE = 1e-7  # a change in 1/df, and so about the relative change in an interval
_MOST_UNSEEN = 0.2  # of a variance, which makes the interval a tenth too narrow
_MOST_SHARE = 0.5


def directions(c: Array) -> Array:
    """Rows at length 1, or else 0."""
    c = np.nan_to_num(c)
    c = c / np.maximum(np.abs(c).max(axis=1, initial=0), 1e-300)[:, None]
    return np.asarray(c / np.maximum(np.linalg.norm(c, axis=1), 1)[:, None])


@dataclass(eq=False)
class SandwichPosterior(JointPosterior):
    plain: LeastSquares
    meat: Array  # the covariance of the whitened coefficients, over σ²
    sizes: Array  # the number of clusters in each clustering
    largest: Array  # as in `Meat`
    satterthwaite: Satterthwaite | None

    size = 1

    def __post_init__(self) -> None:
        self.coordinates, self.theta = self.plain.joint.coordinates, self.plain.joint.theta
        values, vectors = np.linalg.eigh(self.meat)  # two clusterings may make some negative
        self._root: Array = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T

    @property
    def sandwich(self) -> SandwichPosterior:
        return self

    @property
    def joint(self) -> SandwichPosterior:
        return self

    @property
    def kind(self) -> str:
        return "HC2" if self.satterthwaite else "HC1"

    @property
    def groups(self) -> GroupEffects | None:
        own = self.plain.joint.groups
        return own and cast(GroupEffects, _Levels(self, own))

    @property
    def noise_sd(self) -> float:
        return self.plain.joint.noise_sd / math.sqrt(self.plain.mean_weight)

    def mean(self, query: Query) -> Array:
        return self.plain.joint.mean(query)

    def undetermined(self, query: Query) -> Array:
        return self.plain.joint.undetermined(query)

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        plain = self.plain.joint.leave_one_out(moments, priors)
        return partial(self._leave_out, plain) if moments.has_weights else plain

    @np.errstate(all="ignore")  # a row that cannot be left out has a residual of NaN
    def _leave_out(self, plain: LeaveOut, held: HeldOut, with_cdf: bool) -> tuple[list[Array], int]:
        """The plain model's residual, set against the noise that every row has."""
        (error, *_), n_unreliable = plain(held, False)
        query, df = replace(held.query, noise=np.ones(len(error))), self.plain.dof - 1
        residual = held.y - self.mean(query)
        # This is the share of the squared residuals that the other rows have.
        left = 1 - held.mass * residual * error / (self.plain.sd**2 * self.plain.dof)
        square = self.variance(query) * left * self.plain.dof / df
        return Forecast(None, error[:, None], square[:, None], df).scores(with_cdf), n_unreliable

    def _df(self, c: Array, share: Array | float = 1.0) -> Array:
        """For quantities that owe this share of their variance to the coefficients."""
        if self.satterthwaite is None:
            return np.full(len(c), self.sizes.min() - 1)
        df = self.satterthwaite.least(c := directions(c))
        matters = share**2 / df > _NEGLIGIBLE
        df[matters] = self.satterthwaite(c[matters])
        return df

    @cached_property
    def coefficient_df(self) -> Array:
        is_known = ~np.isnan(self.stderr)
        return np.where(is_known, self._df(self.plain.contrasts), np.nan)

    @cached_property
    def stderr(self) -> Array:
        variance = self._measured(self.plain.contrasts) + 0 * self.coordinates.natural(self.theta)
        return np.asarray(self.plain.sd * np.sqrt(variance))

    def doubts(self, x: Array | None = None) -> tuple[Array, Array]:
        """For each x·θ, or each coefficient: its df, and whether it rests on a single cluster."""
        c = self.plain.contrasts if x is None else x @ self.plain.root
        df, unit = self.coefficient_df if x is None else self._df(c), directions(c)
        is_alone = np.isnan(self._measured(c))
        df = np.where(is_alone, np.nan, df)
        if self.satterthwaite:
            is_alone |= self.satterthwaite.share_seen(unit) < 1 - _MOST_UNSEEN
        elif x is None:
            is_alone |= self.largest > _MOST_SHARE + 1e-9
        return df, is_alone & unit.any(axis=1)

    def wald(self, x: Array) -> tuple[float, float]:
        """F for x·θ = 0 and its denominator's df, from Hotelling's T². x·root is orthonormal."""
        c, q = x @ self.plain.root, len(x)
        df = wishart_df(self.satterthwaite, c) if self.satterthwaite else self.sizes.min() - 1.0
        turn, roots, _ = np.linalg.svd(c @ self._root, full_matrices=False)
        if not (df > q - 1 and roots[-1] ** 2 > _ROUNDING and self.plain.sd):
            return np.nan, np.nan
        z = x @ self.theta @ turn / (self.plain.sd * roots)
        return float(np.mean(z**2)) * (df - q + 1) / df, df - q + 1

    def _measured(self, c: Array) -> Array:
        """The variance over σ²; NaN where the residuals are 0 whatever the noise."""
        variance = column_squares((c @ self._root).T)
        is_blind = (variance < _ROUNDING * column_squares(c.T)) & (self.plain.sd > 0)
        return np.where(is_blind, np.nan, variance)

    def _parts(self, query: Query) -> tuple[Array, Array, Array]:
        """The whitened contrasts; their variances over σ²; and what the plain model adds."""
        c, rest = self.plain.whitened(query), self.plain.level_variances(query)
        own = self._measured(c)
        if query.noise is not None:
            rest = rest + query.noise / self.plain.mean_weight
        return c, np.where(np.isnan(own) & (rest > 0), column_squares(c.T), own), rest

    def variance(self, query: Query) -> Array:
        _, own, rest = self._parts(query)
        return np.asarray(self.plain.sd**2 * (own + rest))

    def covariance_root(self, x: Array) -> Array:
        c = x @ self.plain.root
        return np.asarray(self.plain.sd * c @ self._root + 0 * self._measured(c)[:, None])

    def _shared(self, query: Query) -> Array:
        c, own, _ = self._parts(query)
        root = c @ self._root + 0 * own[:, None]
        return np.asarray(self.plain.sd**2 * (root @ root.T + self.plain.level_covariance(query)))

    def marginals(self, query: Query) -> Mixture:
        c, own, rest = self._parts(query)
        share = np.divide(own, own + rest, out=np.ones(len(c)), where=rest > 0)
        is_coefficient = query.x.ndim == 1
        df = self.coefficient_df[query.x] if is_coefficient else self._df(c, share)
        df = 1 / (share**2 / df + (1 - share) ** 2 / self.plain.dof)  # Satterthwaite's sum
        return Mixture.single(self.mean(query), self.plain.sd**2 * (own + rest), df[:, None])

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        """Joint draws can have only one df. It is the harmonic mean of the coefficients'."""
        known = self.coefficient_df[~np.isnan(self.coefficient_df)]
        df = 1 / np.mean(1 / known) if len(known) else 1.0
        plain = self.plain.draw_given_theta(size, rng)
        errors = rng.standard_normal((size, self.plain.rank)) @ self._root
        errors *= self.plain.sd * np.sqrt(df / rng.chisquare(df, size))[:, None]
        theta = self.theta + errors @ self.plain.root.T
        noise_sd = plain.noise_sd / math.sqrt(self.plain.mean_weight)
        return _SandwichDraws(theta, noise_sd, self.plain, errors, plain)

    @property
    def saved_as(self) -> str:
        return "sandwich"

    def to_arrays(self) -> dict[str, Any]:
        own = {"meat": self.meat, "clusters": self.sizes, "largest_share": self.largest}
        return own | (self.satterthwaite.to_arrays() if self.satterthwaite else {})

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], plain: LeastSquares) -> SandwichPosterior:
        k, rank = plain.root.shape
        return SandwichPosterior(
            plain,
            shaped(arrays["meat"], rank, rank),
            shaped(arrays["clusters"], -1),
            shaped(arrays["largest_share"], k),
            Satterthwaite.from_arrays(arrays) if "leverage_rows" in arrays else None,
        )


@dataclass(frozen=True, eq=False)
class _Levels:
    """The plain model's absorbed levels, with intervals from the sandwich."""

    joint: JointPosterior
    plain: GroupEffects

    def __getattr__(self, name: str) -> Any:
        return getattr(self.plain, name)


@dataclass(frozen=True, eq=False)
class _SandwichDraws(Draws):
    fit: LeastSquares
    errors: Array  # of the whitened coefficients
    given_theta: Draws  # the plain model's, with θ held at its estimate

    def expected(self, query: Query) -> Array:
        return np.asarray(
            self.given_theta.expected(query) + self.fit.whitened(query) @ self.errors.T
        )
