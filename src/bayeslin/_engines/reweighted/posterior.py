"""The approximate posterior under a noise model: Student-t for θ, and Gaussian for η."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bayeslin._base.values import Array, shaped
from bayeslin._engines.joint import JointPosterior, approximately
from bayeslin._engines.query import Draws, Forecast, HeldOut, LeaveOut, Query
from bayeslin._engines.reweighted.one_pass import RowTerms, degrees_of_freedom
from bayeslin._engines.reweighted.sensitivity import Sensitivity
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import Df
from bayeslin._linalg.system import Coordinates
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares

_LONG_STEP = 1.0  # in sds; a row that moves the fit further is not well left out in one step


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Spread columns → z: a one, and then each column centred and at unit sd."""

    centre: Array
    scale: Array
    names: Sequence[str] = ()  # of the spread's columns

    def __call__(self, Z: Array | None, m: int) -> Array:
        z = np.ones((m, 1 + len(self.centre)), order="F")
        if Z is not None:
            z[:, 1:] = (Z - self.centre) / self.scale
        return z

    @property
    def natural(self) -> Array:
        """The matrix that takes γ to coefficients in the columns' own units."""
        matrix = np.diag(np.append(1, 1 / self.scale))
        matrix[0, 1:] = -self.centre / self.scale
        return matrix

    @property
    def parameters(self) -> list[str]:
        return [f"log_sd:{name}" for name in ("Intercept", *self.names)]


@dataclass(frozen=True, eq=False)
class NoiseDraws(Draws):
    gamma: Array
    df: Array
    standardiser: Standardiser
    learns_df: bool

    @property
    def others(self) -> dict[str, Array]:
        natural = self.standardiser.natural @ self.gamma.T
        named = dict(zip(self.standardiser.parameters, natural, strict=True))
        return super().others | named | ({"df": self.df} if self.learns_df else {})

    def noise(self, query: Query, rng: np.random.Generator) -> Array:
        assert query.noise is not None
        shape = len(query.x), len(self.df)
        errors = (
            rng.standard_t(self.df, shape)
            if np.isfinite(self.df).all()
            else rng.standard_normal(shape)
        )
        sd = np.exp(self.standardiser(query.spread, shape[0]) @ self.gamma.T)
        return np.asarray((errors * sd * np.sqrt(query.noise)[:, None]).T)


@dataclass(frozen=True, eq=False)
class ReweightedPosterior(JointPosterior):
    """[θ, η] = their means + root·ε, but with x·θ given Student-t tails."""

    coordinates: Coordinates
    theta: Array
    eta: Array
    root: Array
    df: float | None  # of the noise; None if log(df − 1) is the last of η
    log_sd_error: Array  # the sd that each of γ gives to log σ, at the row where that is greatest
    sensitivity: Sensitivity | None  # None where that error is too slight to matter
    standardiser: Standardiser
    discounted: Array  # positions and weights of the rows that count least
    n_discounted: int

    @property
    def _q(self) -> int:
        return 1 + len(self.standardiser.centre)

    @property
    def _theta_root(self) -> Array:
        return self.root[: len(self.theta)]

    @property
    def eta_root(self) -> Array:
        return self.root[len(self.theta) :]

    @cached_property
    def _nodes(self) -> tuple[Array, Array, Array]:
        """Gauss–Hermite nodes: for a row's log σ given df, for df, and their weights."""
        points, weights = hermegauss(7 if self.log_sd_error.max() > 0.04 else 3)
        weights = weights / weights.sum()
        if self.df is not None:
            return points, 0 * points, weights
        return (
            np.tile(points, len(points)),
            np.repeat(points, len(points)),
            np.outer(weights, weights).ravel(),
        )

    @property
    def size(self) -> int:
        return 4 * len(self._nodes[2])

    @property
    def noise_sd(self) -> float:
        """At the average of the spread columns. Under heavy tails it is a scale, below the sd."""
        return math.exp(self.eta[0] + self.eta_root[0] @ self.eta_root[0] / 2)

    def _noise(self, query: Query, eta: Array) -> tuple[Array, Array]:
        """By row and node, the noise's squared scale and df. `eta` is one row, or one for each."""
        assert query.noise is not None
        own, shared, _ = self._nodes
        z = self.standardiser(query.spread, len(query.x))
        loading, along = z @ self.eta_root[: self._q], np.zeros(len(z))
        df = np.full(len(own), self.df, float)
        if self.df is None:
            sd = np.linalg.norm(self.eta_root[-1])
            along, df = loading @ self.eta_root[-1] / sd, 1 + np.exp(eta[:, -1:] + sd * shared)
        rest = np.sqrt(np.maximum(column_squares(loading.T) - along**2, 0))
        log_sd = (
            np.sum(z * eta[:, : self._q], axis=1)[:, None]
            + np.outer(along, shared)
            + np.outer(rest, own)
        )
        return np.exp(2 * np.clip(log_sd, -300, 300)) * query.noise[:, None], df

    def _fit_squares(self, query: Query) -> Array:
        return column_squares(query.times(self._theta_root).T)

    def _fit_df(self, query: Query) -> Array:
        if self.sensitivity is None:
            return np.full(len(query.x), 0.5 / self.log_sd_error[0] ** 2)
        return self.sensitivity.df(query, self.eta_root[: self._q])

    def _fit_inflation(self, query: Query) -> Array:
        """Variance over squared scale. γ's prior is proper, so there is a variance at any df."""
        return np.asarray(1 / (1 - 2 / np.maximum(self._fit_df(query), 2.5)))

    @property
    def _nu(self) -> float:
        return degrees_of_freedom(self.eta, self.df)

    def variance(self, query: Query) -> Array:
        variance: Array = self._fit_squares(query) * self._fit_inflation(query)
        if query.noise is None:
            return variance
        # Strictly, any chance that a learnt df is under 2 makes this infinite. It is taken at
        # the median df instead.
        squares = self._noise(query, self.eta[None])[0] @ self._nodes[2]
        variance += squares / (1 - 2 / self._nu) if self._nu > 2 else np.inf
        return variance

    def covariance_root(self, x: Array) -> Array:
        return np.asarray(x @ self._theta_root * np.sqrt(self._fit_inflation(Query(x)))[:, None])

    def _with_noise(self, query: Query, fit: Array, eta: Array) -> tuple[Array, Df]:
        """A Gaussian plus a t, as one t whose tails thin out as the Gaussian takes over."""
        noise, df = self._noise(query, eta)
        squares = noise + (fit * self._fit_inflation(query))[:, None]
        return squares, np.inf if self.df == np.inf else np.minimum(df * squares / noise, 1e6)

    def marginals(self, query: Query) -> Mixture:
        centre, fit = query.times(self.theta), self._fit_squares(query)
        if query.noise is None:
            return Mixture.single(centre, fit, self._fit_df(query)[:, None])
        squares, df = self._with_noise(query, fit, self.eta[None])
        return Mixture(self._nodes[2], centre, np.zeros(squares.shape), squares, df)

    def draw(self, size: int, rng: np.random.Generator) -> NoiseDraws:
        errors = rng.standard_normal((size, self.root.shape[1]))
        deviations, eta = errors @ self._theta_root.T, self.eta + errors @ self.eta_root.T
        if self.sensitivity is not None:
            deviations = self.sensitivity.stretched(deviations, eta[:, : self._q])
        df = 1 + np.exp(eta[:, -1]) if self.df is None else np.full(size, self.df)
        noise = np.exp(eta[:, 0]), eta[:, : self._q], df, self.standardiser, self.df is None
        return NoiseDraws(self.theta + deviations, *noise)

    @np.errstate(all="ignore")
    def _forecast(self, held: HeldOut) -> tuple[Forecast, Array]:
        """One Newton step from the full fit, in the row's own fitted value and in η.

        Also whether each row is so influential that one step cannot be trusted.
        """
        query, share = held.query, 1 if held.share is None else held.share
        assert query.noise is not None
        z = self.standardiser(query.spread, len(held.y))
        precision = np.exp(-2 * z @ self.eta[: self._q]) / query.noise
        residual, full_fit = held.y - query.times(self.theta), self._fit_squares(query)
        nu = self._nu
        terms = RowTerms.of(nu, precision, residual, full_fit)
        fit = full_fit / np.maximum(1 - share * (terms.weight - terms.excess) * full_fit, 0.02)
        pull = terms.discount * terms.e
        gradient = z * (pull - 1)[:, None]
        if self.df is None:
            gradient = np.column_stack([gradient, (nu - 1) * terms.slope_in_df(nu)])
        # The row's own curvature leaves too, which lengthens the step.
        own = 2 * share * pull * terms.damping * column_squares((z @ self.eta_root[: self._q]).T)
        in_sds = gradient @ self.eta_root * (share / np.maximum(1 - own, 0.5))[:, None]
        squares, df = self._with_noise(query, fit, self.eta - in_sds @ self.eta_root.T)
        error = residual * (1 + share * terms.weight * fit)
        log_weights = np.broadcast_to(np.log(self._nodes[2]), squares.shape)
        leverage = share * terms.weight * full_fit
        moved = np.maximum(
            np.abs(error - residual) / np.sqrt(full_fit), np.linalg.norm(in_sds, axis=1)
        )
        forecast = Forecast(
            log_weights, np.broadcast_to(error[:, None], squares.shape), squares, df
        )
        return forecast, (leverage > 0.5) | (moved > _LONG_STEP)

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        return approximately(self._forecast, moments, priors)

    @property
    def saved_as(self) -> str:
        return "reweighted"

    def to_arrays(self) -> dict[str, Any]:
        own = {
            name: getattr(self, name)
            for name in ("theta", "eta", "root", "discounted", "n_discounted")
        }
        own |= {"spread_centre": self.standardiser.centre, "spread_scale": self.standardiser.scale}
        if self.sensitivity is not None:
            own |= {f"sensitivity_{name}": array for name, array in vars(self.sensitivity).items()}
        return own | {"doubt": self.log_sd_error} | self.coordinates.to_arrays()

    @staticmethod
    def from_arrays(
        arrays: Mapping[str, Array], priors: PriorBlocks, spread: Sequence[str], df: float | None
    ) -> ReweightedPosterior:
        k, q, sensitivity = priors.k, len(spread), None
        size = 1 + q + (df is None)
        if "sensitivity_root" in arrays:
            root = shaped(arrays["sensitivity_root"], k, -1)
            sensitivity = Sensitivity(
                shaped(arrays["sensitivity_gamma"], 1 + q),
                root,
                shaped(arrays["sensitivity_slopes"], 1 + q, root.shape[1], root.shape[1]),
            )
        return ReweightedPosterior(
            Coordinates.from_arrays(arrays, k, priors.intercept),
            shaped(arrays["theta"], k),
            shaped(arrays["eta"], size),
            shaped(arrays["root"], k + size, -1),
            df,
            shaped(arrays["doubt"], 1 + q),
            sensitivity,
            Standardiser(
                shaped(arrays["spread_centre"], q), shaped(arrays["spread_scale"], q), spread
            ),
            shaped(arrays["discounted"], -1, 2),
            int(arrays["n_discounted"]),
        )
