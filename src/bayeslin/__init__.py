"""Linear regression with error bars you can trust, from one summary of data of any size."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayeslin import plot as plot
    from bayeslin._analysis.bias_variance_repeats import (
        bootstrap_bias_variance as bootstrap_bias_variance,
    )
    from bayeslin._analysis.bias_variance_repeats import (
        simulate_bias_variance as simulate_bias_variance,
    )
    from bayeslin._analysis.checking import Check as Check
    from bayeslin._analysis.comparison import Comparison as Comparison
    from bayeslin._analysis.decomposition import BiasVariance as BiasVariance
    from bayeslin._analysis.loo import LeaveOneOut as LeaveOneOut
    from bayeslin._base.errors import BayeslinError as BayeslinError
    from bayeslin._base.errors import BayeslinWarning as BayeslinWarning
    from bayeslin._data.files import Files as Files
    from bayeslin._inference.noise_models import Gaussian as Gaussian
    from bayeslin._inference.noise_models import StudentT as StudentT
    from bayeslin._inference.priors import BayesianLasso as BayesianLasso
    from bayeslin._inference.priors import Flat as Flat
    from bayeslin._inference.priors import HalfCauchy as HalfCauchy
    from bayeslin._inference.priors import HalfNormal as HalfNormal
    from bayeslin._inference.priors import Horseshoe as Horseshoe
    from bayeslin._inference.priors import Laplace as Laplace
    from bayeslin._inference.priors import Normal as Normal
    from bayeslin._inference.priors import Shrink as Shrink
    from bayeslin._models.cross_validation import CrossValidation as CrossValidation
    from bayeslin._models.distribution import Distribution as Distribution
    from bayeslin._models.estimate import Estimate as Estimate
    from bayeslin._models.penalty_path import PenaltyPath as PenaltyPath
    from bayeslin._models.posterior import Posterior as Posterior
    from bayeslin._models.statistics import SufficientStats as SufficientStats
    from bayeslin._report.page import report as report
    from bayeslin._verbs.assessing import check as check
    from bayeslin._verbs.assessing import compare as compare
    from bayeslin._verbs.assessing import loo as loo
    from bayeslin._verbs.decomposing import bias_variance as bias_variance
    from bayeslin._verbs.decomposing import exact_bias_variance as exact_bias_variance
    from bayeslin._verbs.estimating import map_estimate as map_estimate
    from bayeslin._verbs.estimating import mle as mle
    from bayeslin._verbs.fitting import fit as fit
    from bayeslin._verbs.fitting import load as load
    from bayeslin._verbs.fitting import sufficient_stats as sufficient_stats
    from bayeslin._verbs.penalising import lasso as lasso
    from bayeslin._verbs.penalising import lasso_path as lasso_path
    from bayeslin._verbs.penalising import ridge as ridge
    from bayeslin._verbs.penalising import ridge_path as ridge_path

__version__ = "0.1.0"

# Names load on first use, so that the command line starts at once.
_HOMES = {
    "_analysis.bias_variance_repeats": ["bootstrap_bias_variance", "simulate_bias_variance"],
    "_analysis.decomposition": ["BiasVariance"],
    "_verbs.decomposing": ["bias_variance", "exact_bias_variance"],
    "_analysis.checking": ["Check"],
    "_analysis.comparison": ["Comparison"],
    "_analysis.loo": ["LeaveOneOut"],
    "_verbs.assessing": ["check", "compare", "loo"],
    "_base.errors": ["BayeslinError", "BayeslinWarning"],
    "_data.files": ["Files"],
    "_inference.noise_models": ["Gaussian", "StudentT"],
    "_inference.priors": [
        "BayesianLasso",
        "Flat",
        "HalfCauchy",
        "HalfNormal",
        "Horseshoe",
        "Laplace",
        "Normal",
        "Shrink",
    ],
    "_models.cross_validation": ["CrossValidation"],
    "_models.penalty_path": ["PenaltyPath"],
    "_models.distribution": ["Distribution"],
    "_models.estimate": ["Estimate"],
    "_models.posterior": ["Posterior"],
    "_models.statistics": ["SufficientStats"],
    "_verbs.estimating": ["map_estimate", "mle"],
    "_verbs.penalising": ["lasso", "lasso_path", "ridge", "ridge_path"],
    "_report.page": ["report"],
    "_verbs.fitting": ["fit", "load", "sufficient_stats"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted([*_HOME_OF, "plot"])


def __getattr__(name: str) -> object:
    if name in ("plot", "sklearn"):  # sklearn is an extra, so `import *` leaves it out
        return importlib.import_module(f"bayeslin.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'bayeslin' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"bayeslin.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
