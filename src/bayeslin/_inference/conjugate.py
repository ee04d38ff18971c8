"""Solve the Gaussian routes: `Flat`, `Normal` and `Shrink`."""

import math

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._inference.elimination import Elimination, eliminate, safe_inverse
from bayeslin._inference.exact import ExactLaw
from bayeslin._inference.plan import GaussianPrior, Plan
from bayeslin._inference.priors import LearntPrior, NoisePrior, Shrink
from bayeslin._inference.scales import Noise, choose_scales
from bayeslin._inference.spectrum import Spectrum, decompose
from bayeslin._inference.system import System
from bayeslin._stats.moments import Moments, column_squares, stacked

_ALWAYS_SQUARE = 200  # up to this many coefficients, a k × k factor costs nothing
_WELL_CONDITIONED = 1e3  # errors grow as its square


def check_rows(moments: Moments, plan: Plan, noise: Noise) -> None:
    if moments.n > limits.ROWS:
        raise BayeslinError(
            f"The counts add up to {moments.n:g}, and the limit is {limits.ROWS:g}. "
            "For relative precisions, use weights=."
        )
    if not moments.rows and (
        plan.n_flat or plan.of(LearntPrior) or not isinstance(noise, float | NoisePrior)
    ):
        raise BayeslinError(
            "There are no rows to fit. To start from the prior alone, give a Normal prior to every "
            "coefficient, the Intercept included, and a known noise sd."
        )


def solve_exact(
    moments: Moments, plan: Plan, noise: Noise, unit: GaussianPrior | None = None
) -> ExactLaw:
    """The plan has `Normal` priors, or `Shrink`, or neither. `unit` fixes `Shrink`'s scaling."""
    check_rows(moments, plan, noise)
    system = System.of(moments, plan.intercept, plan.has_flat_intercept)
    prior, is_shrunk = plan.gaussian, False
    if prior is not None and isinstance(noise, float):
        if law := _prior_as_rows(moments, system, plan, noise):
            return law
    elif plan.groups and prior is None:
        prior = unit or unit_prior(moments, plan, plan.of(Shrink)[0][1])
        is_shrunk = prior is not None
    flat = eliminate(system, None if prior is None else prior.columns)
    spectrum, dof = decompose(flat, prior), moments.n - len(flat.kept)
    scales = choose_scales(spectrum, dof, noise, shrink=is_shrunk)
    return ExactLaw(flat, prior, scales, None if plan.flat_slopes else moments.log_weight / 2)


def unit_prior(moments: Moments, plan: Plan, columns: Array) -> GaussianPrior | None:
    """N(0, 1/d) for each of d columns scaled to unit sd. Those of zero scale are left out."""
    scales = moments.scales(plan.intercept)[columns - plan.intercept]
    columns, scales = columns[scales > 0], scales[scales > 0]
    d = len(columns)
    return GaussianPrior(columns, np.zeros(d), 1 / (scales * math.sqrt(d))) if d else None


def _prior_as_rows(
    moments: Moments, system: System, plan: Plan, noise_sd: float
) -> ExactLaw | None:
    """With σ known, a Gaussian prior is just more rows, and one QR update does the rest.

    None if the data are wide, or the prior is too vague to settle nearly dependent columns.
    """
    prior, k = plan.gaussian, plan.k
    if prior is None or k > max(_ALWAYS_SQUARE, 2 * len(system.matrix)):
        return None
    matrix = stacked(plan.gaussian_rows * noise_sd, system.matrix)
    inverse = safe_inverse(
        matrix[:k, :k], np.sqrt(column_squares(matrix[:, :k])) / _WELL_CONDITIONED
    )
    if inverse is None:
        return None
    regression, rest = inverse @ matrix[:k, k:], matrix[k:, k:]
    flat = Elimination(
        np.arange(k),
        inverse,
        regression,
        rest,
        system.tolerance[k:],
        system.tolerance[:k],
        1,
        system.coordinates,
    )
    nothing = np.zeros(0)
    spectrum = Spectrum(nothing, nothing, np.zeros((0, 0)), float(matrix[k, k]) ** 2)
    scales = choose_scales(spectrum, moments.n - plan.n_flat, noise_sd, shrink=False)
    constant = (
        moments.log_weight / 2 + len(prior.columns) * math.log(noise_sd) - prior.log_determinant
    )
    return ExactLaw(flat, None, scales, None if plan.flat_slopes else constant)
