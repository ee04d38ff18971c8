from . import plot as plot
from ._analysis.bias_variance_repeats import bootstrap_bias_variance as bootstrap_bias_variance
from ._analysis.bias_variance_repeats import simulate_bias_variance as simulate_bias_variance
from ._analysis.checks.checking import Check as Check
from ._analysis.comparison import Comparison as Comparison
from ._analysis.decomposition import BiasVariance as BiasVariance
from ._analysis.loo import LeaveOneOut as LeaveOneOut
from ._base.errors import BayeslinError as BayeslinError
from ._base.errors import BayeslinWarning as BayeslinWarning
from ._data.files import Files as Files
from ._fit.cross_validation import CrossValidation as CrossValidation
from ._fit.statistics import SufficientStats as SufficientStats
from ._noise.ar1 import AR1 as AR1
from ._noise.gaussian import Gaussian as Gaussian
from ._noise.sandwich import Sandwich as Sandwich
from ._noise.student_t import StudentT as StudentT
from ._priors.bayesian_lasso import BayesianLasso as BayesianLasso
from ._priors.flat import Flat as Flat
from ._priors.half_cauchy import HalfCauchy as HalfCauchy
from ._priors.half_normal import HalfNormal as HalfNormal
from ._priors.horseshoe import Horseshoe as Horseshoe
from ._priors.laplace import Laplace as Laplace
from ._priors.normal import Normal as Normal
from ._priors.shrink import Shrink as Shrink
from ._report.page import report as report
from ._results.distribution import Distribution as Distribution
from ._results.estimate import Estimate as Estimate
from ._results.penalty_path import PenaltyPath as PenaltyPath
from ._results.posterior import Posterior as Posterior
from ._verbs.assessing import check as check
from ._verbs.assessing import compare as compare
from ._verbs.assessing import loo as loo
from ._verbs.decomposing import bias_variance as bias_variance
from ._verbs.decomposing import exact_bias_variance as exact_bias_variance
from ._verbs.estimating import map_estimate as map_estimate
from ._verbs.estimating import mle as mle
from ._verbs.fitting import fit as fit
from ._verbs.fitting import load as load
from ._verbs.fitting import sufficient_stats as sufficient_stats
from ._verbs.penalising import lasso as lasso
from ._verbs.penalising import lasso_path as lasso_path
from ._verbs.penalising import ridge as ridge
from ._verbs.penalising import ridge_path as ridge_path

__version__: str

__all__: list[str]
