"""What a verb was asked for, and what the pipeline makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._data.arrays import as_vector, is_dask
from bayeslin._design.rows import Rows
from bayeslin._engines.joint import Sampling, Solved
from bayeslin._fit.binding import PriorSpec
from bayeslin._fit.cross_validation import CrossValidation
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.parts import NoiseParts
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.shapes import ResidualShape


@dataclass(frozen=True)
class Recipe:
    """Enough to fit again when rows are added."""

    method: Literal["bayes", "mle", "map", "ridge", "lasso"]
    prior: PriorSpec = None
    noise: NoiseParts = field(default_factory=NoiseParts)
    sampling: Sampling = field(default_factory=Sampling)
    penalty: float | None = None
    standardize: bool = False
    l1_ratio: float = 0.0  # the share of the penalty that is on absolute values
    reml: bool = False
    is_rough: bool = False  # the scales are held at their peak, which is enough to judge it by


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

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and alike, with no groups and no curves."""
        return not (
            self.priors.groups or self.stats._design.curves or self.recipe.noise.is_modelled
        )


@dataclass(frozen=True)
class Alarm:
    """The groups scatter by more than the model allows."""

    grouping: str
    coefficient: str  # the worst hit
    ratio: float  # how many times as wide its interval should be
    slope: str  # the term that should vary between the levels, if any does


@dataclass(frozen=True)
class Mending:
    """What `mend` did, in sentences."""

    steps: Sequence[str]
    passed_over: Sequence[str]
    moved: str
    wrong: Sequence[str]
    call: str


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
    alarms: Sequence[Alarm] = ()
    mending: Mending | None = None
    residuals: ResidualShape | None = None  # for means on the original scale

    def remembering(self, weights: Any) -> "Model[SolvedT]":
        """With the verb's `weights`, if averages over the fitted rows will need them."""
        is_array = not (weights is None or isinstance(weights, str) or is_dask(weights))
        if not (is_array and self.recipe.noise.takes_sampling_weights):
            return self
        return replace(self, sampling_weights=as_vector(weights, "weights").copy())
