"""Groupings whose effects or sds the rows cannot show."""

import numpy as np

from bayeslin._base.errors import BayeslinError, counted
from bayeslin._engines.levels.covariance import Covariances
from bayeslin._engines.levels.rows import GroupedRows
from bayeslin._engines.system import ScaledSystem
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.groups import sd_name
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.groups import GroupMoments
from bayeslin._stats.moments import Moments

_NO_EVIDENCE = 1e-7  # in the log density, for an sd as large as the noise's


def check_levels(
    moments: Moments, groups: GroupMoments, priors: PriorBlocks, noise: NoiseSd
) -> None:
    for prior, level in zip(priors.groups, groups.levels, strict=True):
        if (size := len(level.triangles)) < (2 if prior.terms else 1):
            raise BayeslinError(
                f"{prior.name!r} has {counted(size, 'level')}, and at least 2 are needed to learn "
                "how levels differ. Leave its group term out."
            )
        is_one_each = size >= max(moments.n, moments.rows)
        if is_one_each and noise is None and any(0 in term.columns for term in prior.terms):
            raise BayeslinError(
                f"Each level of {prior.name!r} has one row, so its effect cannot be told from the "
                "noise. Leave its group term out. If the rows' own sds are known, as in a "
                "meta-analysis, pass noise=1 and weights of 1/sd²."
            )


def check_not_explained(rows: GroupedRows, system: ScaledSystem, covariances: Covariances) -> None:
    """Effects that flat coefficients already span change nothing, so their sd has no evidence."""
    for term in covariances.terms:
        if rows.layout.sizes[term.grouping] > len(system.estimated) + rows.effects.rank:
            continue
        for name, column, values in zip(
            term.varying.names, term.varying.columns, term.standard.T, strict=True
        ):
            roots = np.array([rows.effects.nothing] * 2)
            roots[1, term.grouping, : len(values), column] = (
                values / np.linalg.norm(values) * np.linalg.norm(term.standard[:, 0])
            )
            factors, half_log_V = rows.factors(roots)
            half_log_V += rows.layout.overpaid(roots) / 2  # which is no evidence
            shrinkage = np.ones((2, system.n_taus))
            given = system.solved(factors, half_log_V, np.ones(2), shrinkage)
            if np.diff(given.half_log_V + given.half_log_X)[0] < _NO_EVIDENCE:
                raise BayeslinError(
                    f"The other terms already give each level of {term.grouping_name!r} its own "
                    f"{name}, so {sd_name(name, term.grouping_name)} cannot be learnt. Remove one "
                    "or the other."
                )
