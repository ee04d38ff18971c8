"""A vector of scales → each grouping's Λ, its prior density, and the sds and correlations.

A term's columns are at unit sd, and centred if it has an intercept whose sd has no stated prior.
On those, its covariance is σ²LLᵀ over the mean weight. Each term takes r(r + 1)/2 of the scales.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._linalg.student import log_half_cauchy
from bayeslin._priors.groups import GroupPrior, Varying, correlation_name, sd_name
from bayeslin._stats.moments import Moments

if TYPE_CHECKING:  # only grouped models need Numba
    from bayeslin._engines.levels.layout import EffectLayout

_LKJ = 2.0


@dataclass(frozen=True, eq=False)
class _Term:
    grouping: int
    grouping_name: str
    varying: Varying
    scales: slice
    standard: Array  # (q, r): its columns, as combinations of the layout's
    natural: Array  # (r, r): its effects → those of the columns in their own units
    resolution: float  # about the least L that a level of the usual size can show

    @property
    def r(self) -> int:
        return len(self.natural)


def _term(
    layout: EffectLayout, moments: Moments, k: int, name: str, varying: Varying, first: int
) -> _Term:
    """A term of grouping k, whose scales begin at the position `first`."""
    columns = list(varying.columns)
    mean = layout.means[k][columns]
    sd = layout.sds[k][columns]
    has_intercept = columns[0] == 0
    scale = np.where(sd > 0, sd, 0 if has_intercept else np.abs(mean))
    if not scale.all():
        raise BayeslinError(
            f"{varying.names[np.argmin(scale)]!r} is constant, so it has no slope that could vary "
            f"by {name}."
        )
    standard = np.eye(layout.q[k])[:, columns] * (sd > 0)
    natural = np.diag(1 / scale)
    if has_intercept and varying.sd_priors[0] is None:
        natural[0] -= mean / scale
    else:
        standard[0] += mean / scale
    r = len(columns)
    scales = slice(first, first + r * (r + 1) // 2)
    unit = math.sqrt(moments.n / moments.weight)
    resolution = math.sqrt(layout.sizes[k] / moments.n)
    return _Term(k, name, varying, scales, standard * unit, natural * unit, resolution)


class Covariances:
    """With `is_free`, the scales are asinh of L's entries, so that an sd can reach 0 at a peak.

    Otherwise they are the logs of the sds, and then atanh of the partial correlations.
    """

    def __init__(
        self,
        layout: EffectLayout | None,
        groups: Sequence[GroupPrior],
        moments: Moments,
        is_free: bool,
    ) -> None:
        width = layout.width if layout else 0
        self._shape = len(groups), width, width
        self._is_free = is_free
        self.terms: list[_Term] = []
        self.size = 0
        if layout is None:
            return
        for k in layout.nested + layout.crossed:
            for varying in groups[k].terms:
                term = _term(layout, moments, k, groups[k].name, varying, first=self.size)
                self.terms.append(term)
                self.size = term.scales.stop

    @property
    def start(self) -> Array:
        start = np.zeros(self.size)
        for term in self.terms:
            start[term.scales][: term.r] = (
                math.asinh(0.5 / term.resolution) if self._is_free else -0.7
            )
        return start

    def scans(self, point: Array) -> dict[int, Array]:
        """For each sd's position among the scales, rising values that span all it could be."""
        logs = np.arange(-4.0, 9)
        found = {}
        for term in self.terms:
            for i in range(term.scales.start, term.scales.start + term.r):
                free = np.copysign(np.arcsinh(np.exp(logs) / term.resolution), point[i])
                found[i] = np.sort(free) if self._is_free else logs
        return found

    @property
    def has_stated_prior(self) -> bool:
        return any(any(term.varying.sd_priors) for term in self.terms)

    def _lower(self, term: _Term, points: Array) -> Array:
        """(J, r, r): the term's L at each point."""
        r = term.r
        of_sds, of_pairs = np.hsplit(points[:, term.scales], [r])
        i, j = np.tril_indices(r, -1)
        L = np.zeros((len(points), r, r))
        if self._is_free:
            L[:, range(r), range(r)] = np.sinh(of_sds)
            L[:, i, j] = np.sinh(of_pairs)
            return L * term.resolution
        L[:, range(r), range(r)] = 1
        L[:, i, j] = np.tanh(of_pairs)
        left = np.ones(L.shape)  # of each row's unit length, before each column
        left[:, i, j + 1] = 1 / np.cosh(of_pairs)
        return np.asarray(np.exp(of_sds[:, :, None]) * L * np.cumprod(left, axis=2))

    def roots(self, points: Array) -> Array:
        """(J, groupings, width, width)."""
        roots = np.zeros((len(points), *self._shape))
        for term in self.terms:
            root = roots[:, term.grouping, : len(term.standard)]
            root[:, :, term.varying.columns] = term.standard @ self._lower(term, points)
        return roots

    def variances(self, points: Array) -> Array:
        return np.asarray((self.roots(points) ** 2).sum(axis=(2, 3)))

    def log_prior(self, points: Array, noise_sd: Array) -> Array:
        """Half-Cauchy(0, 1) on each sd that has no prior of its own, and LKJ on correlations."""
        total = np.zeros(len(points))
        if self._is_free:  # the likelihood's own peak is sought
            return total
        for term in self.terms:
            log_sds, partials = np.hsplit(points[:, term.scales], [term.r])
            for i, prior in enumerate(term.varying.sd_priors):
                if prior is None:
                    total += log_half_cauchy(log_sds[:, i])
                else:
                    sd = noise_sd * term.natural[i, i] * np.exp(log_sds[:, i])
                    total += prior._log_density(sd) + np.log(sd)
            shape = _LKJ + (term.r - 2 - np.tril_indices(term.r, -1)[1]) / 2
            total -= 2 * np.log(np.cosh(partials)) @ shape + special.betaln(shape, 0.5).sum()
        return total

    @np.errstate(invalid="ignore")  # an sd of 0 has no correlations
    def named(self, points: Array) -> dict[str, tuple[Array, bool]]:
        """Each sd over σ, and each correlation; and whether it is an sd. In the formula's order."""
        result = {}
        for term in sorted(self.terms, key=lambda term: term.grouping):
            root = term.natural @ self._lower(term, points)
            names = term.varying.names
            sds = np.linalg.norm(root, axis=2)
            for i, name in enumerate(names):
                result[sd_name(name, term.grouping_name)] = sds[:, i], True
            for i, j in itertools.combinations(range(term.r), 2):
                correlation = (root[:, i] * root[:, j]).sum(axis=1) / (sds[:, i] * sds[:, j])
                result[correlation_name(names[i], names[j], term.grouping_name)] = (
                    correlation,
                    False,
                )
        return result
