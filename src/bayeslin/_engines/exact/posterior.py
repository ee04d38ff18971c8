"""The posterior on the routes without sampling: a mixture over nodes, in one basis.

At each node, θ = base + basis·(shift + √variance·ε) + the prior's part that the data do not see.
"""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.exact.leave_out import leave_out_exactly
from bayeslin._engines.exact.scales import ScalePosterior
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Draws, LeaveOut, Query
from bayeslin._linalg.elimination import Elimination
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import mean_scale
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares

_WORTH_SAVING = 500


class ExactPosterior(JointPosterior):
    def __init__(
        self,
        flat: Elimination,
        prior: GaussianPrior | None,
        scales: ScalePosterior,
        constant: float | None,
    ) -> None:
        """`constant` completes the log evidence, or is None where there is none."""
        self.coordinates, self.scales = flat.coordinates, scales
        self._flat = flat
        self._prior = prior
        self._constant = constant
        self.scale_nodes, self.weights, self._log_integral = scales.posterior()
        k = len(flat.coordinates.centre) - 1 + flat.coordinates.intercept
        f = len(flat.kept)
        V = scales.spectrum.V
        self._has_unseen = V.shape[1] < len(V)
        if f == k:
            self.theta = flat.regression[:, -1]
            # With the signs of a Cholesky factor, a seed gives the same draws on every route here.
            self.basis = flat.inverse * np.sign(flat.inverse.diagonal())
            return
        self.theta = np.zeros(k)
        self.theta[flat.kept], self.basis = flat.regression[:, -1], self._basis(k)
        if prior is not None:
            shift = self.basis @ np.append(np.zeros(f), self.mean_shift)
            self.theta += self._carried(prior.mean) + shift

    def _basis(self, k: int) -> Any:
        f = len(self._flat.kept)
        V = self.scales.spectrum.V
        basis = np.zeros((k, f + V.shape[1]))
        basis[self._flat.kept, :f] = self._flat.inverse
        if self._prior is not None:
            root = self._prior.root
            along_prior = root[:, None] * V if root.ndim == 1 else root @ V
            basis[self._prior.columns, f:] = along_prior
            basis[self._flat.kept, f:] = -self._flat.regression[:, :-1] @ along_prior
        return basis

    def _carried(self, values: Array) -> Array:
        """Values of the proper coefficients → θ, with the flat ones moved to make up for them."""
        assert self._prior is not None
        theta = np.zeros((*values.shape[:-1], len(self.theta)))
        theta[..., self._prior.columns] = values
        theta[..., self._flat.kept] = -values @ self._flat.regression[:, :-1].T
        return theta

    @cached_property
    def _raw_shifts(self) -> Array:
        s, b = self.scales.spectrum.s, self.scales.spectrum.b
        return np.asarray(s * b / (self.scale_nodes.ratio[:, None] + s * s))

    @cached_property
    def mean_shift(self) -> Array:
        return np.asarray(self.weights @ self._raw_shifts)

    @cached_property
    def _node_moments(self) -> tuple[Array, Array]:
        """By node: shifts from the mean along the basis; and variances along the basis, of the
        unseen part, and of the noise."""
        f = len(self._flat.kept)
        s = self.scales.spectrum.s
        nodes = self.scale_nodes
        noise = (nodes.prior * nodes.ratio)[:, None]
        shifts = np.zeros((len(noise), f + len(s)))
        variances = np.repeat(noise, f + len(s) + 2, axis=1)
        shifts[:, f:] = self._raw_shifts - self.mean_shift
        variances[:, f:-2] /= nodes.ratio[:, None] + s * s
        variances[:, -2] = nodes.prior
        return shifts, variances

    @cached_property
    def _expected(self) -> Array:
        """The mean over nodes of each variance, or infinity."""
        df = self.scale_nodes.df
        expected = self.weights @ self._node_moments[1]
        if min(df, self.scales.noise_moments, self.scales.prior_moments) > 2:
            return np.asarray(expected / (1 - 2 / df))
        infinite = np.full(len(expected), df <= 2)
        infinite[[*range(len(self._flat.kept)), -1]] |= self.scales.noise_moments <= 2
        infinite[-2] |= self.scales.prior_moments <= 2
        return np.where(infinite & (expected > 0), np.inf, expected / (1 - 2 / df if df > 2 else 1))

    @cached_property
    def _between(self) -> Array:
        """A factor of the covariance of the nodes' means, along the basis."""
        return np.asarray(self._node_moments[0] * np.sqrt(self.weights)[:, None])

    @property
    def size(self) -> int:
        return len(self.weights)

    @cached_property
    def noise_sd(self) -> float:
        df = self.scale_nodes.df
        sd = float(self.weights @ np.sqrt(self.scale_nodes.prior * self.scale_nodes.ratio))
        if not sd:
            return sd
        if min(df, self.scales.noise_moments) <= 1:
            return math.inf
        return sd * mean_scale(df)

    @property
    def log_evidence(self) -> float | None:
        return None if self._constant is None else self.log_integral + self._constant

    @property
    def log_integral(self) -> float:
        """Of likelihood × prior, less the weights' term. A flat prior has density 1."""
        return self._log_integral + self.scales.log_constant - self._flat.log_determinant

    def _unseen(self, x: Array) -> Array:
        """The part of x·θ's loading on the prior that lies outside the span of the data."""
        assert self._prior is not None
        V = self.scales.spectrum.V
        loading = self._prior.times_root(
            x[:, self._prior.columns] - x[:, self._flat.kept] @ self._flat.regression[:, :-1]
        )
        unseen: Array = loading - (loading @ V) @ V.T
        # What is left of a loading that lies within the span is rounding.
        unseen[np.linalg.norm(unseen, axis=1) < 1e-13 * np.linalg.norm(loading, axis=1)] = 0
        return unseen

    def _unseen_squares(self, query: Query, loads: Array) -> Array:
        assert self._prior is not None
        if query.x.ndim == 2:
            return column_squares(self._unseen(query.x).T)
        # For single coefficients a difference of squares is far cheaper, unless it cancels.
        whole = np.zeros(len(self.theta))
        whole[self._prior.columns] = self._prior.sd**2
        squares: Array = whole[query.x] - loads[:, len(self._flat.kept) : -2].sum(axis=1)
        redo = squares <= 1e-3 * whole[query.x]
        units = (query.x[redo, None] == np.arange(len(self.theta))).astype(float)
        squares[redo] = column_squares(self._unseen(units).T)
        return squares

    def _loads(self, query: Query) -> tuple[Array, Array]:
        """x·basis, and what multiplies each of the variances in `_node_moments`."""
        along = query.times(self.basis)
        loads = np.zeros((len(along), along.shape[1] + 2))
        np.square(along, out=loads[:, :-2])
        if self._has_unseen:
            loads[:, -2] = self._unseen_squares(query, loads)
        if query.noise is not None:
            loads[:, -1] = query.noise
        return along, loads

    def variance(self, query: Query) -> Array:
        along, loads = self._loads(query)
        infinite = np.isinf(self._expected)
        variance: Array = loads @ np.where(infinite, 0, self._expected)
        if self.size > 1:
            between = along @ self._between.T
            variance += np.einsum("ij,ij->i", between, between)
        if infinite.any():
            variance[loads[:, infinite].any(axis=1)] = np.inf
        return variance

    def covariance_root(self, x: Array) -> Array:

        along = x @ self.basis
        expected = np.nan_to_num(self._expected, posinf=0)
        parts = [along * np.sqrt(expected[:-2])]
        if self.size > 1:
            parts.append(along @ self._between.T)
        if self._has_unseen:
            parts.append(self._unseen(x) * np.sqrt(expected[-2]))
        return np.hstack(parts)

    def marginals(self, query: Query) -> Mixture:
        shifts, variances = self._node_moments
        along, loads = self._loads(query)
        centre = query.times(self.theta)
        squares = loads @ variances.T
        return Mixture(self.weights, centre, along @ shifts.T, squares, self.scale_nodes.df)

    def draw(self, size: int, rng: np.random.Generator) -> Draws:
        nodes, df = self.scale_nodes, self.scale_nodes.df
        node = rng.choice(self.size, size, p=self.weights) if self.size > 1 else np.zeros(size, int)
        prior_sd = np.sqrt(
            nodes.prior[node] * (df / rng.chisquare(df, size) if df < math.inf else 1)
        )
        noise_sd = prior_sd * np.sqrt(nodes.ratio[node])
        along = rng.standard_normal((size, self.basis.shape[1])) * noise_sd[:, None]
        if self._prior is None:
            return Draws(self.theta + along @ self.basis.T, noise_sd)
        f = len(self._flat.kept)
        s = self.scales.spectrum.s
        V = self.scales.spectrum.V
        along[:, f:] /= np.sqrt(nodes.ratio[node, None] + s * s)
        theta = self.theta + (along + self._node_moments[0][node]) @ self.basis.T
        if self._has_unseen:
            u = rng.standard_normal((size, len(V))) * prior_sd[:, None]
            theta += self._carried(self._prior.times_root(u - (u @ V) @ V.T, transposed=True))
        return Draws(theta, noise_sd)

    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        scales = self.scales
        if scales.noise is None and priors.gaussian and scales.dof - len(scales.spectrum.s) <= 1:
            raise BayeslinError(
                "Without one row the others fit exactly, and the noise cannot be learnt. "
                "Give noise= a known sd or a proper prior."
            )
        return partial(leave_out_exactly, self)

    @property
    def saved_as(self) -> str:
        return "spectrum" if self.to_arrays() else "statistics"

    def to_arrays(self) -> dict[str, Any]:
        """A large decomposition, so that loading need not repeat it."""
        spectrum, flat = self.scales.spectrum, self._flat
        is_plain = flat.coordinates.dropped is None and len(flat.kept) <= flat.coordinates.intercept
        if not (
            is_plain and isinstance(spectrum.V, np.ndarray) and len(spectrum.s) >= _WORTH_SAVING
        ):
            return {}
        return {f"spectrum_{name}": value for name, value in vars(spectrum).items()}
