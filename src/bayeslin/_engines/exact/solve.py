"""The Gaussian solve: flat priors beside stated Gaussian ones, or beside one that shrinks."""

from collections.abc import Mapping
from functools import partial
from typing import TypeAlias

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, shaped
from bayeslin._engines.exact.closed_form import ClosedForm
from bayeslin._engines.exact.posterior import ExactPosterior
from bayeslin._engines.exact.scales import choose_scales
from bayeslin._linalg.elimination import eliminate
from bayeslin._linalg.gaussian import GaussianPrior, joined
from bayeslin._linalg.spectrum import Spectrum, decompose
from bayeslin._linalg.system import System
from bayeslin._priors.base import ScalePrior
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.moments import Moments


def check_rows(moments: Moments, priors: PriorBlocks, noise: NoiseSd) -> None:
    if moments.n > limits.ROWS:
        raise BayeslinError(
            f"The counts add up to {moments.n:g}, and the limit is {limits.ROWS:g}. "
            "For relative precisions, use weights=."
        )
    is_proper = isinstance(noise, float | ScalePrior)
    if not moments.rows and (priors.n_flat or priors.learns or not is_proper):
        raise BayeslinError(
            "There are no rows to fit. To start from the prior alone, give a Normal prior to every "
            "coefficient, the Intercept included, and a known noise sd."
        )


GaussianPosterior: TypeAlias = ClosedForm | ExactPosterior


def solve_exact(moments: Moments, priors: PriorBlocks, noise: NoiseSd) -> GaussianPosterior:
    check_rows(moments, priors, noise)
    in_general = partial(solve_by_spectrum, moments, priors, noise)
    return ClosedForm.of(moments, priors, noise, in_general) or in_general()


def solve_by_spectrum(
    moments: Moments, priors: PriorBlocks, noise: NoiseSd, unit: GaussianPrior | None = None
) -> ExactPosterior:
    """The way that always works. `unit` fixes the scaling of a prior that shrinks."""
    system = System.of(moments, priors.intercept, priors.has_flat_intercept)
    prior = priors.gaussian or unit or joined([part for _, part in priors.learnt(moments)])
    flat = eliminate(system, None if prior is None else prior.columns)
    spectrum = decompose(flat, prior)
    dof = moments.degrees_of_freedom(len(flat.kept))
    scales = choose_scales(spectrum, dof, noise, shrink=prior is not priors.gaussian)
    return ExactPosterior(
        flat, prior, scales, None if priors.flat_slopes else moments.log_weight / 2
    )


def restore_exact(
    moments: Moments, priors: PriorBlocks, noise: NoiseSd, saved: Mapping[str, Array]
) -> ExactPosterior:
    """From a saved spectrum. At most the intercept is flat, so the factor is not needed."""
    prior = priors.gaussian or joined([part for _, part in priors.learnt(moments)])
    assert prior is not None
    totals = moments.n, moments.weight, moments.log_weight, moments.rows
    means = Moments(*totals, moments.origin, moments.offset, np.zeros((0, len(moments.origin))))
    flat = eliminate(System.of(means, priors.intercept, priors.has_flat_intercept), prior.columns)
    r = len(s := shaped(saved["spectrum_s"], -1))
    b, V = shaped(saved["spectrum_b"], r), shaped(saved["spectrum_V"], len(prior.columns), r)
    spectrum = Spectrum(s, b, V, float(saved["spectrum_rss"]))
    dof = moments.degrees_of_freedom(len(flat.kept))
    scales = choose_scales(spectrum, dof, noise, shrink=prior is not priors.gaussian)
    return ExactPosterior(flat, prior, scales, moments.log_weight / 2)
