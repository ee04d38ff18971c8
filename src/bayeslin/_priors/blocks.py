"""Which prior covers which columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.values import Array
from bayeslin._linalg.gaussian import GaussianPrior, joined
from bayeslin._priors.base import LearntPrior, Prior, StatedPrior
from bayeslin._priors.bounds import Bounds
from bayeslin._priors.groups import GroupPrior
from bayeslin._priors.scaled import ScaledPrior
from bayeslin._priors.shrink import Shrink
from bayeslin._stats.moments import Moments

_INDICATOR_SD = 0.5  # of an even split


@dataclass(frozen=True, eq=False)
class Levels:
    """The columns of a term that has a category. Some may still be waiting for their rows."""

    columns: list[int]
    is_unitless: bool  # no number multiplies them


@dataclass(frozen=True, eq=False)
class PriorBlocks:
    """Priors for k coefficients, of which the first may be an intercept. The rest are flat."""

    k: int
    intercept: bool
    blocks: tuple[tuple[Prior, Array], ...] = ()
    levels: tuple[Levels, ...] = ()
    groups: tuple[GroupPrior, ...] = ()
    bends: tuple[ScaledPrior, ...] = ()  # on the penalised columns of smooths
    bounds: Bounds | None = None

    @cached_property
    def families(self) -> frozenset[str]:
        of_blocks = [prior._family for prior, _ in self.blocks]
        return frozenset(of_blocks + (["smooth"] if self.bends else []))

    @property
    def is_sampled(self) -> bool:
        """Whether some prior is not Gaussian, even given its scale."""
        return bool(self.bounds or self.families - {"normal", "shrink", "smooth"})

    @cached_property
    def learns(self) -> bool:
        return bool(self.bends) or any(isinstance(p, LearntPrior) for p, _ in self.blocks)

    @property
    def n_smoothnesses(self) -> int:
        """The smooths' scales: one for a curve, and two for a surface."""
        return sum(part.n_scales for part in self.bends)

    @property
    def n_unseen_bends(self) -> int:
        return sum(part.unseen.shape[1] for part in self.bends)

    @property
    def absorbs(self) -> bool:
        """Whether absorbed levels stand for an intercept."""
        return any(group.is_absorbed for group in self.groups)

    @property
    def pools(self) -> bool:
        """Whether any grouping has pooled terms."""
        return any(group.terms for group in self.groups)

    @cached_property
    def proper(self) -> Array | None:
        """The columns that are not flat, if there are any."""
        parts = [*(columns for _, columns in self.blocks), *(part.columns for part in self.bends)]
        return np.concatenate(parts) if parts else None

    @cached_property
    def has_flat_intercept(self) -> bool:
        if self.bounds and 0 in self.bounds.columns:
            return False
        return self.intercept and not any(0 in columns for _, columns in self.blocks)

    @cached_property
    def n_flat(self) -> int:
        return self.k if self.proper is None else self.k - len(self.proper)

    @property
    def flat_slopes(self) -> int:
        return self.n_flat - self.has_flat_intercept

    @cached_property
    def standardised(self) -> Array:
        """The columns that `Shrink` scales by their own sds, counted among the slopes."""
        found = (c for prior, c in self.blocks if isinstance(prior, Shrink) and prior.standardize)
        return np.asarray(next(found, np.zeros(0, int)) - self.intercept)

    def stated(self, family: str | None = None) -> list[tuple[StatedPrior, GaussianPrior]]:
        """The priors that do not learn, each bound to its columns."""
        return [
            (prior, prior._bind(columns))
            for prior, columns in self.blocks
            if isinstance(prior, StatedPrior) and family in (None, prior._family)
        ]

    def learnt(self, moments: Moments) -> list[tuple[LearntPrior, GaussianPrior]]:
        """The others, scaled by these rows. One whose columns are all constant is left out."""
        if not self.learns:
            return []
        measured = np.zeros(self.k)
        measured[int(self.intercept) :] = moments.prior_scales(self.intercept or self.absorbs)
        lent = self._lent(measured) if self.levels else measured
        found: dict[object, tuple[LearntPrior, GaussianPrior]] = {}
        for prior, columns in self.blocks:
            if isinstance(prior, LearntPrior):
                d = int(np.count_nonzero(measured[columns])) or 1
                part = prior._bind(columns, prior._scales(columns, measured, lent), d, moments.n)
                key = "shrink" if prior._family == "shrink" else prior  # every Shrink shares one τ
                if key in found:
                    part = joined([found[key][1], part]) or part
                found[key] = prior, part
        return [pair for pair in found.values() if len(pair[1].columns)]

    def smooth(self, moments: Moments) -> list[ScaledPrior]:
        """Each of `bends`, with a variance that averages 1 over these rows."""
        sizes = moments.scales(centred=False) if self.bends else np.zeros(0)
        return [part.standardised(sizes[part.columns - self.intercept]) for part in self.bends]

    def _lent(self, measured: Array) -> Array:
        """A level with no rows has no scale, so it takes the usual one among its term's columns."""
        scales = measured.copy()
        for term in self.levels:
            if not (given := measured[term.columns]).all():
                usual = np.sqrt(np.mean(given[given > 0] ** 2)) if given.any() else 0.0
                scales[term.columns] = np.where(
                    given > 0, given, usual or _INDICATOR_SD * term.is_unitless
                )
        return scales

    @cached_property
    def gaussian(self) -> GaussianPrior | None:
        """All the stated Gaussian priors as one."""
        return joined([part for _, part in self.stated("normal")])

    @cached_property
    def gaussian_gram(self) -> Array:
        """The cross-products of rows [x y] with unit noise that say what `gaussian` says."""
        assert self.gaussian is not None
        rows = self.gaussian.as_rows(self.k)
        return np.asfortranarray(rows.T @ rows)
