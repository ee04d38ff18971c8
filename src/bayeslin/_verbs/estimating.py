"""Point estimates: the likelihood's maximum, and the posterior's mode."""

from typing import Any

from bayeslin._fit.binding import PriorSpec, checked_prior
from bayeslin._fit.reading import Data
from bayeslin._fit.recipe import Recipe
from bayeslin._noise.parts import NoiseSpec, checked_noise
from bayeslin._results.estimate import Estimate
from bayeslin._verbs.responding import fitted


def mle(
    model: Any,
    data: Any = None,
    *,
    reml: bool = False,
    noise: NoiseSpec = None,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> Estimate:
    """Maximum likelihood: argmin ‖y − Xw‖², with classical standard errors.

    Ill-conditioned rows are read again to refine the answer. Several responses give `Responses`.

    Args:
        reml: Estimate the groups' sds and the noise's parameters by restricted maximum likelihood,
            as lme4 and nlme do. That is always done beside a curve, and for a noise model beside
            absorbed levels.
        noise: The noise sd, if it is known; a noise model; or a list of those, as in `fit`. So are
            the other arguments.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> fit = bl.mle("y ~ x", rows)
    >>> fit.coef.round(2), fit.stderr.round(2)
    (array([1.05, 1.99]), array([0.2 , 0.05]))
    """
    recipe = Recipe("mle", noise=checked_noise(noise), reml=bool(reml))
    return fitted(Estimate, recipe, Data(model, data, intercept, counts, weights))


def map_estimate(
    model: Any,
    data: Any = None,
    *,
    prior: PriorSpec = None,
    noise: NoiseSpec = None,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> Estimate:
    """The posterior's mode: argmin ‖y − Xw‖²/(2σ²) − log prior(w).

    Several responses give `Responses`.

    Args:
        prior: `Flat`, `Normal` or `Laplace`, or a dict of them, as in `fit`. `Flat` with bounds
            gives bounded least squares.
        noise: The known noise sd σ, which sets how much the prior counts against the data. Any
            prior but `Flat` needs it. With no prior, `stderr` rests on it.

    >>> heights = {"cm": [172, 181, 169, 178]}
    >>> prior = {"Intercept": bl.Normal(160, 5)}
    >>> bl.map_estimate("cm ~ 1", heights, prior=prior, noise=10).coef.round(1)
    array([167.5])
    """
    recipe = Recipe("map", checked_prior(prior), checked_noise(noise))
    return fitted(Estimate, recipe, Data(model, data, intercept, counts, weights))
