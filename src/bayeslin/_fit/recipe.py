"""What a verb was asked for, and what the pipeline makes of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._data.arrays import as_vector, is_dask
from bayeslin._design.rows import Rows
from bayeslin._engines.joint import Sampling, Solved
from bayeslin._engines.penalised.problem import Penalised
from bayeslin._fit.binding import PriorSpec
from bayeslin._fit.cross_validation import CrossValidation, penalised
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.base import Noise
from bayeslin._noise.constant import ConstantNoise
from bayeslin._priors.blocks import PriorBlocks


@dataclass(frozen=True)
class Recipe:
    """Enough to fit again when rows are added."""

    method: Literal["bayes", "mle", "map", "ridge", "lasso"]
    prior: PriorSpec = None
    noise: Noise = field(default_factory=ConstantNoise)
    sampling: Sampling = field(default_factory=Sampling)
    penalty: float | None = None
    standardize: bool = False
    l1_ratio: float = 0.0  # the share of the penalty that is on absolute values
    reml: bool = False

    def penalised(self, stats: SufficientStats) -> Penalised:
        if stats._groups:
            raise BayeslinError(
                "Ridge and the lasso take no group terms. Use fit() with prior=Shrink(), which "
                "learns the penalty, or write C(g) for a few levels."
            )
        if stats._design.curves:
            raise BayeslinError(
                "Ridge and the lasso take no smooths. Use fit(), or write cr(x, df=4)."
            )
        require_rows(stats)
        return penalised(stats._moments, stats._design.intercept, self.standardize, self.l1_ratio)


def require_rows(stats: SufficientStats) -> None:
    if not stats._moments.rows:
        raise BayeslinError("There are no rows to fit.")


@dataclass(eq=False)
class Problem:
    """What an engine is given."""

    recipe: Recipe
    stats: SufficientStats
    priors: PriorBlocks
    rows: Rows | None = None  # while they are at hand
    saved: Mapping[str, Array] | None = None  # or else, after `load`, what they gave


SolvedT = TypeVar("SolvedT", bound=Solved)  # a `JointPosterior`, or a point `Solution`


@dataclass(eq=False)
class Model(Generic[SolvedT]):
    """What a result is made from, and what is saved."""

    recipe: Recipe
    stats: SufficientStats
    priors: PriorBlocks
    solved: SolvedT
    cv: CrossValidation | None = None
    sampling_weights: Array | None = None  # if they came as an array. They are not saved

    def remembering(self, weights: Any) -> "Model[SolvedT]":
        """With the verb's `weights`, if averages over the fitted rows will need them."""
        is_array = not (weights is None or isinstance(weights, str) or is_dask(weights))
        if not (is_array and self.recipe.noise._takes_sampling_weights):
            return self
        return replace(self, sampling_weights=as_vector(weights, "weights").copy())
