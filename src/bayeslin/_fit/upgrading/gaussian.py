"""A spread or heavy tails, as formats 1 and 2 saved them. Without its rows, such a fit must stay.

It is one Gaussian over θ and η, with Student-t tails for x·θ. η is γ, which is log σ and then the
slopes of the spread's columns at unit sd; and then log(df − 1), if the df were learnt.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from bayeslin._base.values import Array, shaped
from bayeslin._engines.integrated.density import scales_of
from bayeslin._engines.integrated.draws import NodeDraws
from bayeslin._engines.integrated.leave_out import approximately
from bayeslin._engines.integrated.marginal import SCORES, MarginalScales
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.integrated.scales import in_units
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.noise.likelihood import Reweighting
from bayeslin._engines.query import Draws, Forecast, HeldOut, LeaveOut, Query
from bayeslin._engines.sources.base import Source
from bayeslin._engines.sources.kept import Kept
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import Df
from bayeslin._linalg.system import Coordinates
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares

_ARRAYS = ["theta", "eta", "root", "doubt", "discounted", "n_discounted", "spread_scale"]
_ARRAYS += ["sensitivity_root", "sensitivity_slopes"]  # unless the noise was nearly certain
_TABLE_DRAWS = 1 << 18
_LONG_STEP = 1.0  # in sds; a row that moves the fit further is not well left out in one step


class SavedGaussian(JointPosterior):
    def __init__(self, arrays: Mapping[str, Array], source: Source) -> None:
        self._saved = {name: arrays[name] for name in _ARRAYS if name in arrays}
        self._source = source
        priors = source.plain.priors
        noise = source.noise
        self._scales = scales_of(source, None, is_free=False)
        self._q = 1 + (len(noise.spread.names) if noise.spread else 0)
        self.df: float | None = getattr(noise.likelihood, "df", math.inf)
        self.coordinates = Coordinates.from_arrays(arrays, priors.k, priors.intercept)
        self.theta = shaped(arrays["theta"], priors.k)
        self.eta = shaped(arrays["eta"], self._q + (self.df is None))
        root = shaped(arrays["root"], priors.k + len(self.eta), -1)
        self._theta_root, self.eta_root = np.split(root, [priors.k])
        self.log_sd_error = shaped(arrays["doubt"], self._q)
        self._column_sds = shaped(arrays["spread_scale"], self._q - 1)

    def _z(self, query: Query) -> Array:
        z = np.ones((len(query.x), self._q))
        if query.spread is not None and (spread := self._source.noise.spread):
            z[:, 1:] = (query.spread - spread.centre) / self._column_sds
        return z

    def _points(self, etas: Array) -> Array:
        """Values of η → today's scales."""
        scales, noise = self._scales, self._source.noise
        points = np.zeros((len(etas), scales.size))
        if noise.spread:
            slopes = etas[:, 1 : self._q] / self._column_sds
            points[:, noise.of_spread] = slopes @ np.linalg.inv(noise.spread.to_standard).T
        points[:, noise.of_likelihood] = etas[:, self._q :]
        if scales.has_sd:
            points[:, scales.of_sd] = etas[:, 0]
        return points

    @cached_property
    def nodes(self) -> Nodes:
        """One, which holds the noise's table and its discounted rows."""
        from scipy.stats import qmc

        triangle = np.linalg.qr(self.eta_root.T, mode="r")
        normals = special.ndtri(qmc.Sobol(len(self.eta), seed=0).random(_TABLE_DRAWS))
        etas = self.eta + normals @ triangle
        summaries = {}
        for name, (values, unit) in self._scales.named(self._points(etas)).items():
            values = in_units(values, unit, np.exp(etas[:, 0]))
            quantiles = np.quantile(values, special.ndtr(SCORES))
            summaries[name] = np.array([values.mean(), values.std(), *quantiles])
        table = MarginalScales(self._scales, math.nan, math.inf, summaries=summaries)
        source = self._source
        points = self._points(self.eta[None])
        low = shaped(self._saved["discounted"], -1, 2), int(self._saved["n_discounted"])
        kept = Kept(
            source.plain, source.noise, points[:0], [], self.theta, Reweighting(), None, *low
        )
        usual = points[0, self._scales.of_noise]
        return Nodes(kept, self._scales, points, np.ones(1), self.theta[None], table, usual)

    @cached_property
    def _quadrature(self) -> tuple[Array, Array, Array]:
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
        return 4 * len(self._quadrature[2])

    @property
    def noise_sd(self) -> float:
        """At the average of the spread columns. Under heavy tails it is a scale, below the sd."""
        return math.exp(self.eta[0] + self.eta_root[0] @ self.eta_root[0] / 2)

    def _noise(self, query: Query, eta: Array) -> tuple[Array, Array]:
        """By row and node, the noise's squared scale and df. `eta` is one row, or one for each."""
        assert query.noise is not None
        own, shared, _ = self._quadrature
        z = self._z(query)
        loading = z @ self.eta_root[: self._q]
        along = np.zeros(len(z))
        df = np.full(len(own), self.df, float)
        if self.df is None:
            sd = np.linalg.norm(self.eta_root[-1])
            along = loading @ self.eta_root[-1] / sd
            df = 1 + np.exp(eta[:, -1:] + sd * shared)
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
        """Those of the χ² whose logarithm varies as much as the variance of x·θ does."""
        if "sensitivity_root" not in self._saved:
            return np.full(len(query.x), 0.5 / self.log_sd_error[0] ** 2)
        along = query.times(self._saved["sensitivity_root"])
        slopes = self._saved["sensitivity_slopes"]
        gradient = np.array([np.einsum("ij,ij->i", along @ slope, along) for slope in slopes])
        gradient /= column_squares(along.T) + 1e-300
        variances = column_squares(self.eta_root[: self._q].T @ gradient)
        return np.asarray(np.clip(0.5 / (variances + 1e-300), 1, 1e6))

    def _fit_inflation(self, query: Query) -> Array:
        """Variance over squared scale. γ's prior is proper, so there is a variance at any df."""
        return np.asarray(1 / (1 - 2 / np.maximum(self._fit_df(query), 2.5)))

    @property
    def _nu(self) -> float:
        return 1 + math.exp(self.eta[-1]) if self.df is None else self.df

    def variance(self, query: Query) -> Array:
        variance: Array = self._fit_squares(query) * self._fit_inflation(query)
        if query.noise is None:
            return variance
        # Strictly, any chance that a learnt df is under 2 makes this infinite. It is taken at
        # the median df instead.
        squares = self._noise(query, self.eta[None])[0] @ self._quadrature[2]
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
        centre = query.times(self.theta)
        fit = self._fit_squares(query)
        if query.noise is None:
            return Mixture.single(centre, fit, self._fit_df(query)[:, None])
        squares, df = self._with_noise(query, fit, self.eta[None])
        return Mixture(self._quadrature[2], centre, np.zeros(squares.shape), squares, df)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        errors = rng.standard_normal((size, self.eta_root.shape[1]))
        deviations = errors @ self._theta_root.T
        etas = self.eta + errors @ self.eta_root.T
        if "sensitivity_root" in self._saved:  # θ's errors grow with the noise of their own rows
            root, slopes = self._saved["sensitivity_root"], self._saved["sensitivity_slopes"]
            units = deviations @ np.linalg.pinv(root).T
            for unit, move in zip(units, (etas - self.eta)[:, : self._q], strict=True):
                values, vectors = np.linalg.eigh(np.tensordot(move, slopes, 1))
                unit[:] = vectors @ (unit @ vectors * np.exp(values))
            deviations = units @ root.T
        nodes = replace(self.nodes, points=self._points(etas))
        seed = int(rng.integers(1 << 62))
        return NodeDraws(self.theta + deviations, np.exp(etas[:, 0]), nodes, np.arange(size), seed)

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        return approximately(self.nodes, self._forecast)

    @np.errstate(all="ignore")
    def _forecast(self, held: HeldOut) -> tuple[Forecast, Array]:
        """One Newton step from the full fit, in the row's own fitted value and in η.

        Also whether each row is so influential that one step cannot be trusted.
        """
        query = held.query
        share = 1 if held.share is None else held.share
        assert query.noise is not None
        z = self._z(query)
        nu = min(self._nu, 1e12)
        precision = np.exp(-2 * z @ self.eta[: self._q]) / query.noise
        residual = held.y - query.times(self.theta)
        full_fit = self._fit_squares(query)
        squared = precision * (residual**2 + full_fit)
        damping = nu / (nu + squared)
        pull = damping * (1 + 1 / nu) * squared
        weight = damping * (1 + 1 / nu) * precision
        curvature = weight - 2 * (weight * residual) ** 2 / (nu + 1)
        fit = full_fit / np.maximum(1 - share * curvature * full_fit, 0.02)
        gradient = z * (pull - 1)[:, None]
        if self.df is None:
            constant = special.digamma((nu + 1) / 2) - special.digamma(nu / 2) - 1 / nu
            in_df = (nu - 1) * (constant + pull / nu + np.log(damping)) / 2
            gradient = np.column_stack([gradient, in_df])
        # The row's own curvature leaves too, which lengthens the step.
        lost = 2 * share * pull * damping * column_squares((z @ self.eta_root[: self._q]).T)
        in_sds = gradient @ self.eta_root * (share / np.maximum(1 - lost, 0.5))[:, None]
        squares, df = self._with_noise(query, fit, self.eta - in_sds @ self.eta_root.T)
        error = residual * (1 + share * weight * fit)
        moved = np.maximum(
            abs(error - residual) / np.sqrt(full_fit), np.linalg.norm(in_sds, axis=1)
        )
        log_weights = np.broadcast_to(np.log(self._quadrature[2]), squares.shape)
        errors = np.broadcast_to(error[:, None], squares.shape)
        is_unsure = (share * weight * full_fit > 0.5) | (moved > _LONG_STEP)
        return Forecast(log_weights, errors, squares, df), is_unsure

    @property
    def saved_as(self) -> str:
        return "reweighted"

    def to_arrays(self) -> dict[str, Any]:
        return self._saved | self.coordinates.to_arrays()
