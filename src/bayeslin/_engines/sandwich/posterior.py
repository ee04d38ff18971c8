"""Each quantity is a Student-t, with the sandwich's standard error and its own degrees of freedom.

Its `variance` is the square of that standard error. The noise of a single row, and the error of a
level's own effects, are the plain model's. Where weights are sampling weights, every row has the
noise that the plain model gives to one of average weight.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from bayeslin._base.values import Array, prefixed
from bayeslin._engines.joint import Doubts, JointPosterior
from bayeslin._engines.query import Draws, Forecast, HeldOut, LeaveOut, Query
from bayeslin._engines.sandwich.errors import Errors, directions
from bayeslin._engines.sandwich.least_squares import LeastSquares
from bayeslin._engines.sandwich.satterthwaite import MANY_COLUMNS
from bayeslin._linalg.mixture import Mixture
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares

# About the relative change in a new row's interval. Many columns, or widening, make its law dear.
_NEGLIGIBLE, _NEGLIGIBLE_IF_DEAR = 1e-7, 5e-3
_SCORES = np.linspace(-6, 6, 97)  # the normal scores at which a χ² is tabulated for drawing


@dataclass(eq=False)
class SandwichPosterior(JointPosterior):
    plain: LeastSquares
    errors: Errors

    size = 1

    def __post_init__(self) -> None:
        self.coordinates, self.theta = self.plain.joint.coordinates, self.plain.joint.theta

    @property
    def sizes(self) -> Array:
        return self.errors.sizes

    @property
    def sandwich(self) -> SandwichPosterior:
        return self

    @property
    def uncorrected(self) -> JointPosterior:
        return self.plain.joint

    @property
    def kind(self) -> str:
        return "HC2" if self.errors.hc1 is None else "HC1"

    @property
    def nodes(self) -> Any:
        return self.plain.joint.nodes

    @property
    def freedom(self) -> Array:
        return self.plain.joint.freedom

    @property
    def noise_sd(self) -> float:
        return self.plain.joint.noise_sd / math.sqrt(self.plain.mean_weight)

    def mean(self, query: Query) -> Array:
        return self.plain.joint.mean(query)

    def undetermined(self, query: Query) -> Array:
        return self.plain.joint.undetermined(query)

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        plain = self.plain.joint.leave_one_out(moments, priors)
        is_sampled = moments.has_weights and self.plain.sampling_weight is not None
        return partial(self._leave_out, plain) if is_sampled else plain

    @np.errstate(all="ignore")  # a row that cannot be left out has a residual of NaN
    def _leave_out(self, plain: LeaveOut, held: HeldOut, with_cdf: bool) -> tuple[list[Array], int]:
        """The plain model's residual, set against the noise that every row has."""
        (error, *_), n_unreliable = plain(held, False)
        query = replace(held.query, noise=np.ones(len(error)))
        df = self.plain.dof - 1
        residual = held.y - self.mean(query)
        # This is the share of the squared residuals that the other rows have.
        left = 1 - held.mass * residual * error / (self.plain.sd**2 * self.plain.dof)
        square = self.variance(query) * left * self.plain.dof / df
        return Forecast(None, error[:, None], square[:, None], df).scores(with_cdf), n_unreliable

    def _law(self, c: Array) -> tuple[Array, Array]:
        """The variance over σ², and the df; NaN where the residuals cannot show the noise."""
        variance, df = self.errors.law(c)
        is_blind = self._is_blind(c, variance)
        return np.where(is_blind, np.nan, variance), np.where(is_blind, np.nan, df)

    def _is_blind(self, c: Array, variance: Array) -> Array:
        return self.errors.is_blind(c, variance) & (self.plain.sd > 0)

    @cached_property
    def _coefficients(self) -> tuple[Array, Array]:
        variance, df = self._law(self.plain.contrasts)
        missing = 0 * self.coordinates.natural(self.theta)  # NaN for a dependent column
        return variance + missing, df + missing

    @property
    def coefficient_df(self) -> Array:
        return self._coefficients[1]

    @cached_property
    def stderr(self) -> Array:
        return np.asarray(self.plain.sd * np.sqrt(self._coefficients[0]))

    def doubts(self, x: Array | None = None) -> Doubts:
        c = self.plain.contrasts if x is None else x @ self.plain.root
        df = self.coefficient_df if x is None else self._law(c)[1]
        is_missing = np.isnan(df) & directions(c).any(axis=1)
        is_alone = is_missing & (self.errors.is_alone(c) | (len(self.sizes) == 1))
        is_narrow = self.errors.is_hc1_too_narrow(c) & ~is_missing
        return Doubts(df, is_alone, is_missing & ~is_alone, is_narrow)

    def wald(self, x: Array, offsets: Array) -> tuple[float, float]:
        """F for offsets + x·θ = 0 and its denominator's df. x·root is orthonormal."""
        if not self.plain.sd:
            return np.nan, np.nan
        return self.errors.wald(x @ self.plain.root, (offsets + x @ self.theta) / self.plain.sd)

    def _parts(self, query: Query, with_df: bool = True) -> _Parts:
        """Without df, the parts are variances. With them, they are squared scales."""
        c = self.plain.whitened(query)
        rest = self.plain.level_variances(query)
        rest_df: Array | float = self.plain.dof
        if query.noise is not None:
            squares, rest_df, inflation = self.plain.noise(query)
            rest = rest + (squares if with_df else squares * inflation)
            # The levels' effects are normal, so they thin the noise's tails as they take over.
            thinning = np.divide(rest, squares, out=np.ones(len(rest)), where=squares > 0)
            rest_df = np.minimum(rest_df * thinning, self.plain.dof)
        variance = self.errors.measured(c)
        df = self.errors.least_df(c)
        # Beside a new row's noise, the exact law of its mean seldom changes the interval.
        matters = self.errors.may_exceed(c, _NEGLIGIBLE_IF_DEAR * rest)
        if with_df:
            share = np.divide(variance, variance + rest, out=np.ones(len(c)), where=rest > 0)
            is_dear = c.shape[1] > MANY_COLUMNS or self.errors.widens
            negligible = _NEGLIGIBLE_IF_DEAR if is_dear else _NEGLIGIBLE
            matters |= (share**2 / df > negligible) | (rest == 0)
        if matters.any():
            variance[matters], df[matters] = self.errors.law(c[matters])
        # A single row or level has the plain model's error, so that stands in for what is unseen.
        is_blind = self._is_blind(c, variance)
        rest = np.where(is_blind & (rest > 0), rest + self._unseen(c), rest)
        return _Parts(c, np.where(is_blind & (rest == 0), np.nan, variance), df, rest, rest_df)

    def _unseen(self, c: Array) -> Array:
        share = np.where(self.errors.is_alone(c), self.errors.share_unseen(c), 1)
        return np.asarray(share * column_squares(c.T))

    def variance(self, query: Query) -> Array:
        parts = self._parts(query, with_df=False)
        return np.asarray(self.plain.sd**2 * (parts.variance + parts.rest))

    def _root(self, parts: _Parts) -> Array:
        """A factor of the covariance: the sandwich's correlations, with each one's variance."""
        unit = directions(parts.contrasts @ self.errors.root)
        return np.asarray(unit * self.plain.sd * np.sqrt(parts.variance)[:, None])

    def covariance_root(self, x: Array) -> Array:
        return self._root(self._parts(Query(x), with_df=False))

    def _shared(self, query: Query) -> Array:
        root = self._root(self._parts(query, with_df=False))
        return np.asarray(root @ root.T + self.plain.sd**2 * self.plain.shared(query))

    def marginals(self, query: Query) -> Mixture:
        parts = self._parts(query)
        total = parts.variance + parts.rest
        share = np.divide(parts.variance, total, out=np.ones(len(total)), where=parts.rest > 0)
        df = 1 / (share**2 / parts.df + (1 - share) ** 2 / parts.rest_df)  # Satterthwaite's sum
        return Mixture.single(self.mean(query), self.plain.sd**2 * total, df[:, None])

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        """Each quantity is a normal over √(χ²/df), with its own df. The χ² share their rank."""
        plain = self.plain.draw_given_theta(size, rng)
        normals, scores = rng.standard_normal((self.plain.rank, size)), rng.standard_normal(size)
        variance, df = self._coefficients
        parts = _Parts(self.plain.contrasts, np.nan_to_num(variance), df, np.zeros(len(df)))
        moves = self._drawn_errors(parts, normals, scores).T
        if self.coordinates.intercept:  # θ's is measured at the centre
            moves[:, 0] += moves[:, 1:] @ self.coordinates.centre[:-1]
        noise_sd = plain.noise_sd / math.sqrt(self.plain.mean_weight)
        return _SandwichDraws(self.theta + moves, noise_sd, self, normals, scores, plain)

    def _drawn_errors(self, parts: _Parts, normals: Array, scores: Array) -> Array:
        df = np.nan_to_num(parts.df, nan=1)[:, None]
        logs = np.log(df / special.chdtri(df, special.ndtr(_SCORES))) / 2
        place = np.interp(scores, _SCORES, np.arange(len(_SCORES)))
        below = np.minimum(place.astype(int), len(_SCORES) - 2)
        stretch = np.exp(logs[:, below] + (place - below) * np.diff(logs)[:, below])
        return np.asarray(self._root(parts) @ normals * stretch)

    def natural_draws(self, theta: Array) -> Array:
        return np.asarray(super().natural_draws(theta) + 0 * self.stderr)

    @property
    def saved_as(self) -> str:
        return "sandwich"

    def to_arrays(self) -> dict[str, Any]:
        """A fit with no scales of its own, and no limits, is solved again from the statistics."""
        nodes = self.nodes
        is_saved = nodes is not None and (nodes.scales.size or nodes.noise.is_censored)
        fit = prefixed("fit_", self.plain.joint.to_arrays() if is_saved else {})
        return self.errors.to_arrays() | fit


@dataclass(frozen=True, eq=False)
class _Parts:
    """Of some quantities, with variances over σ²."""

    contrasts: Array  # whitened
    variance: Array  # the sandwich's
    df: Array
    rest: Array  # the variance that the plain model adds
    rest_df: Array | float = math.inf


@dataclass(frozen=True, eq=False)
class _SandwichDraws(Draws):
    joint: SandwichPosterior
    normals: Array  # (whitened coefficients, size)
    scores: Array  # of each draw's χ²
    given_theta: Draws  # the plain model's, with θ held at its estimate

    def expected(self, query: Query) -> Array:
        errors = self.joint._drawn_errors(self.joint._parts(query), self.normals, self.scores)
        return np.asarray(self.given_theta.expected(query) + errors)

    @property
    def is_serial(self) -> bool:
        return self.given_theta.is_serial

    @property
    def others(self) -> dict[str, Array]:
        return self.given_theta.others | super().others

    def noise(self, query: Query, rng: np.random.Generator) -> Array:
        return self.given_theta.noise(query, rng) / math.sqrt(self.joint.plain.mean_weight)
