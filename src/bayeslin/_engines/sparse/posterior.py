"""The exact posterior of sparse rows, under one diagonal Gaussian prior on all the slopes."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._base.values import Array
from bayeslin._engines.exact.posterior import ExactPosterior
from bayeslin._engines.exact.scales import choose_scales
from bayeslin._engines.sparse.spectrum import Implicit, sparse_spectrum
from bayeslin._linalg.elimination import Elimination
from bayeslin._linalg.gaussian import joined
from bayeslin._linalg.system import Coordinates
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.sparse import SparseMoments


def solve_sparse(
    moments: SparseMoments, priors: PriorBlocks, noise: NoiseSd
) -> ExactPosterior | None:
    """None for other priors, which need the dense factor."""
    prior = priors.gaussian or joined([p for _, p in priors.learnt(moments)])
    f = int(priors.intercept)
    if prior is None or prior.root.ndim > 1 or priors.flat_slopes or priors.has_flat_intercept != f:
        return None
    A, z = moments.split(priors.intercept)
    columns = prior.columns - f
    mean = np.zeros(A.shape[1])
    mean[columns] = prior.mean
    z = z - A.times(mean)
    if not np.array_equal(columns, np.arange(A.shape[1])):  # a constant column has no prior
        A = A.columns(columns)
    if (spectrum := sparse_spectrum(A.scaled(prior.root), z, moments.rows - f)) is None:
        return None
    nothing = np.zeros(0)
    coordinates = _coordinates(moments, priors, prior.columns)
    inverse = np.eye(f) / math.sqrt(moments.weight)
    regression = np.zeros((f, len(columns) + 1))
    flat = Elimination(np.arange(f), inverse, regression, nothing, nothing, nothing, 0, coordinates)
    dof = moments.degrees_of_freedom(f)
    scales = choose_scales(spectrum, dof, noise, shrink=prior is not priors.gaussian)
    kind = _ImplicitPosterior if isinstance(spectrum.V, Implicit) else ExactPosterior
    return kind(flat, prior, scales, moments.log_weight / 2)


def _coordinates(moments: SparseMoments, priors: PriorBlocks, kept: Array) -> Coordinates:
    """The data say nothing along a constant column. There may be thousands, so those are sparse."""
    f = int(priors.intercept)
    if not len(dropped := np.setdiff1d(np.arange(f, priors.k), kept)):
        return Coordinates(priors.intercept, moments.origin * f)
    null_space = sparse.eye_array(priors.k, format="csc")[:, dropped]
    tolerance = 1e-12 * np.abs(moments.origin[dropped - f])
    return Coordinates(priors.intercept, moments.origin * f, dropped, null_space, tolerance)


class _ImplicitPosterior(ExactPosterior):
    """Its basis has a row for each column of X, and is never formed."""

    def _basis(self, k: int) -> Any:
        shape = k, len(self._flat.kept) + len(self.scales.spectrum.s)
        return Implicit(shape, self._times, self._transposed_times, self._rows)

    def _times(self, along: Array) -> Array:
        assert self._prior is not None
        f = len(self._flat.kept)
        theta = self._carried((self.scales.spectrum.V @ along[f:]).T * self._prior.root).T
        theta[:f] = self._flat.inverse @ along[:f]
        return theta

    def _transposed_times(self, x: Array) -> Array:
        assert self._prior is not None
        loading = x[self._prior.columns] * self._prior.root[:, None]
        f = len(self._flat.kept)
        return np.vstack([self._flat.inverse @ x[:f], self.scales.spectrum.V.T @ loading])

    def _rows(self, positions: Array) -> Array:
        assert self._prior is not None
        f = len(self._flat.kept)
        places = np.full(len(self.theta), -1)
        places[self._prior.columns] = np.arange(len(self._prior.columns))
        slots = places[positions]
        slopes = self.scales.spectrum.V[slots] * (self._prior.root[slots] * (slots >= 0))[:, None]
        return np.hstack([(positions < f)[:, None] * self._flat.inverse.diagonal(), slopes])
