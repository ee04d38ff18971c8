"""A posterior whose draws are mostly zeros, and are kept as a sparse matrix."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._base.threads import spans
from bayeslin._base.values import Array, shaped
from bayeslin._engines.joint import Convergence, Sampling
from bayeslin._engines.query import Marginals, Query, dense
from bayeslin._engines.sampled.posterior import (
    Empirical,
    Mixing,
    SampledPosterior,
    diagnosed,
    saved_unbounded,
)
from bayeslin._engines.sources.base import Source
from bayeslin._linalg.system import Coordinates

_OTHERS = "noise_sd", "slab_scale", "subset_size"
_SELDOM = 0.05  # a column that is in fewer of the draws has too few values to diagnose
_PIECE = 256  # columns made dense at a time


class SubsetPosterior(SampledPosterior):
    def __init__(
        self,
        coordinates: Coordinates,
        thetas: Any,
        others: dict[str, Array],
        inclusion: Array,
        mixing: Mixing | None = None,
        unbounded: Array | None = None,
    ) -> None:
        """`thetas` is sparse, (chains × draws, k). `inclusion` is each chain's, (chains, k)."""
        self._hold(coordinates, thetas, others, mixing)
        self._inclusion = inclusion
        self._unbounded = unbounded
        self._by_column = sparse.csr_array(thetas.T)

    @property
    def inclusion(self) -> Array:
        by_chain = self._inclusion.copy()
        if self.coordinates.dropped is not None:
            by_chain[:, self.coordinates.dropped] = np.nan
        return by_chain

    def _values(self, query: Query) -> Array:
        return query.times(self._by_column)

    def _deviations(self, query: Query) -> Array:
        return self._values(query) - query.times(self.theta)[:, None]

    def marginals(self, query: Query) -> Marginals:
        if query.noise is None and not query.has_more_than_theta:
            # They are not measured from the mean, so that a zero stays exact.
            return Empirical(np.zeros(query.x.shape[0]), self._values(query))
        return super().marginals(query)

    def chains(self, sampling: Sampling) -> tuple[Array, dict[str, Array]]:
        return dense(self._thetas).reshape(sampling.chains, sampling.draws, -1), self._parameters

    @cached_property
    def convergence(self) -> Convergence:
        k = len(self.theta)
        shape = self._others["noise_sd"].shape
        figures = np.full((2, k + len(self._parameters)), np.nan)
        usual = np.flatnonzero(np.diff(self._by_column.indptr) >= _SELDOM * self.size)
        for some in spans(len(usual), _PIECE):
            values = self._values(Query(usual[some]))
            figures[:, usual[some]] = diagnosed(values.reshape(-1, *shape))
        figures[:, k:] = diagnosed(np.array([*self._parameters.values()]))
        if self.coordinates.intercept:  # which alone differs from θ
            x = self.coordinates.combination(np.eye(1, k)[0])[0]
            figures[:, :1] = diagnosed(self._values(Query(x[None])).reshape(1, *shape))
        return Convergence(figures[0], figures[1], list(self._parameters))

    @property
    def saved_as(self) -> str:
        return "subsets"

    def to_arrays(self) -> dict[str, Any]:
        thetas: Any = self._thetas
        sparse_parts = {"values": thetas.data, "columns": thetas.indices, "starts": thetas.indptr}
        sparse_parts = {f"subset_{name}": values for name, values in sparse_parts.items()}
        return {"inclusion": self._inclusion} | sparse_parts | self._shared_arrays()

    @staticmethod
    def from_arrays(
        arrays: Mapping[str, Array], source: Source, sampling: Sampling
    ) -> SubsetPosterior:
        priors = source.plain.priors
        parts = tuple(arrays[f"subset_{name}"] for name in ("values", "columns", "starts"))
        thetas = sparse.csr_array(parts, shape=(sampling.chains * sampling.draws, priors.k))
        thetas.check_format()
        return SubsetPosterior(
            Coordinates.from_arrays(arrays, priors.k, priors.intercept),
            thetas,
            {name: shaped(arrays[name], sampling.chains, sampling.draws) for name in _OTHERS},
            shaped(arrays["inclusion"], sampling.chains, priors.k),
            Mixing.from_arrays(arrays, source, sampling.chains * sampling.draws),
            saved_unbounded(arrays, priors.k),
        )
