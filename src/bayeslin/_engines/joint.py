"""What every posterior can answer, however it was found."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np

from bayeslin._base.values import Array, Seed, generator, whole
from bayeslin._engines.query import (
    LEVERAGE_ONE,
    Draws,
    Forecast,
    HeldOut,
    LeaveOut,
    Marginals,
    Query,
)
from bayeslin._linalg.system import Coordinates
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments


@dataclass(frozen=True)
class Sampling:
    draws: int = 1000
    chains: int = 4
    seed: int = 0

    @staticmethod
    def checked(draws: int, chains: int, seed: Seed) -> Sampling:
        """The seed becomes a number, which can be saved and used again for an update."""
        if not isinstance(seed, int | np.integer):
            seed = int(generator(seed).integers(1 << 62))
        return Sampling(
            whole(draws, "draws", 4, 10**7), whole(chains, "chains", 1, 1000), whole(seed, "seed")
        )


class Solved:
    """What a posterior and a point estimate share."""

    coordinates: Coordinates
    theta: Array  # the mean, or the estimate

    @property
    def saved_as(self) -> str:
        """The tag that tells `load` how to get it back. By default it is solved again."""
        return "statistics"

    def to_arrays(self) -> dict[str, Any]:
        """What cannot be computed again from the statistics."""
        return {}

    def mean(self, query: Query) -> Array:
        return query.times(self.theta)

    def undetermined(self, query: Query) -> Array:
        """Whether each row depends on something that the data do not fix."""
        return self.coordinates.undetermined(query.x)

    @property
    def freedom(self) -> Array:
        """Each coefficient's share in the effective degrees of freedom, in a model with smooths."""
        return np.ones(len(self.theta))

    @property
    def nodes(self) -> Any:
        """The `Nodes` of its scales. A plain model, which has only σ and τ, needs none."""
        return None

    @property
    def groups(self) -> GroupEffects | None:
        return None if self.nodes is None else cast(GroupEffects | None, self.nodes.groups)

    @property
    def joint(self) -> JointPosterior | None:
        """The posterior; or, for an estimate, one that is given its scales, if it needs that."""
        return None

    @property
    def sandwich(self) -> SandwichErrors | None:
        return None


@dataclass(frozen=True, eq=False)
class Doubts:
    """For each of some quantities under a sandwich."""

    df: Array
    is_alone: Array  # it has no interval, as it rests on single clusters
    is_cancelled: Array  # it has none, as two clusterings leave it no variance
    is_too_narrow: Array  # HC1 was asked for, and gives it far too many df


class SandwichErrors(Protocol):
    """What a fit with sandwich standard errors knows of them."""

    @property
    def kind(self) -> str: ...

    @property
    def sizes(self) -> Array:
        """The number of clusters in each clustering."""

    @property
    def coefficient_df(self) -> Array: ...

    def doubts(self, x: Array | None = None) -> Doubts:
        """Of each x·θ, or each coefficient."""

    def wald(self, x: Array, offsets: Array) -> tuple[float, float]:
        """F for offsets + x·θ = 0, and its denominator's df."""


@dataclass(frozen=True)
class Confounded:
    """The scales that the data fix only in combination."""

    scales: tuple[str, ...] = ()  # the names of sds and correlations
    groupings: frozenset[int] = frozenset()  # those that they belong to
    has_noise: bool = False  # whether σ is among them


class GroupEffects(Protocol):
    """What a grouped model knows of its groups."""

    @property
    def confounded(self) -> Confounded: ...

    @property
    def nestings(self) -> list[tuple[int, int]]:
        """The pairs of groupings of which the first is nested in the second."""

    @property
    def checksum(self) -> float:
        """Σ weight · (y − centre) · mean effect over the fitted rows."""

    @property
    def overpaid(self) -> float:
        """The freedom of the pooled effects, each times the share of its rows that has faded."""

    @property
    def has_rival(self) -> bool:
        """Whether an estimate's scales have a second peak, nearly as high as the one it took."""

    @property
    def effective_nodes(self) -> float:
        """Infinite unless the scales were integrated by importance sampling."""

    def scale_table(self, level: float) -> dict[str, Array]:
        """For each sd and correlation: mean, sd, median, lower and upper; or the estimate."""


class JointPosterior(Solved, ABC):
    """The joint posterior of θ and the noise."""

    @property
    def uncorrected(self) -> JointPosterior:
        """The posterior before any sandwich."""
        return self

    @property
    def joint(self) -> JointPosterior:
        return self

    @property
    @abstractmethod
    def size(self) -> int:
        """The numbers that `marginals` holds for each row."""

    @property
    @abstractmethod
    def noise_sd(self) -> float: ...

    @property
    def log_evidence(self) -> float | None:
        return None

    @property
    def is_rough(self) -> bool:
        """Whether an integral over scales may have missed much of their posterior."""
        return False

    @property
    def has_no_level(self) -> bool:
        """Whether a coefficient's variance is unbounded, as the noise may be a random walk."""
        return False

    @abstractmethod
    def variance(self, query: Query) -> Array: ...

    @abstractmethod
    def covariance_root(self, x: Array) -> Array:
        """A factor of the covariance of the quantities x·θ, less any part that is infinite."""

    def covariance(self, query: Query) -> Array:
        covariance = self._shared(query)
        variance = self.variance(query)
        np.fill_diagonal(covariance, variance)
        covariance[np.isinf(variance)] = covariance[:, np.isinf(variance)] = np.inf
        return covariance

    def _shared(self, query: Query) -> Array:
        """The covariances of different rows. The diagonal does not matter."""
        root = self.covariance_root(query.x)
        return np.asarray(root @ root.T)

    @abstractmethod
    def marginals(self, query: Query) -> Marginals: ...

    @abstractmethod
    def draw(self, size: int, rng: np.random.Generator) -> Draws: ...

    def natural_draws(self, theta: Array) -> Array:
        """Draws of θ as draws of the coefficients."""
        return self.coordinates.natural(theta)

    @abstractmethod
    def leave_one_out(self, moments: Moments, priors: PriorBlocks) -> LeaveOut:
        """A function that scores the fit's own rows; or the reason why there is none."""

    def chains(self, sampling: Sampling) -> tuple[Array, dict[str, Array]]:
        """θ, (chains, draws, k); and the other parameters by name. These are independent draws."""
        shape = sampling.chains, sampling.draws
        draws = self.draw(sampling.chains * sampling.draws, np.random.default_rng(sampling.seed))
        others = {name: values.reshape(shape) for name, values in draws.others.items()}
        return draws.theta.reshape(*shape, -1), others

    @property
    def convergence(self) -> Convergence | None:
        """None unless it was sampled."""
        return None

    @property
    def unbounded(self) -> Array | None:
        """(2, k): about each coefficient's mean and sd, were its bounds lifted; or 0 and 0."""
        return None

    @property
    def inclusion(self) -> Array | None:
        """Each chain's probability that each coefficient is not zero, if the prior allows zeros."""
        return None


@dataclass(frozen=True, eq=False)
class Convergence:
    """One figure for each coefficient, and then for each of the `others`."""

    r_hat: Array
    effective_size: Array
    others: list[str]


def where_defined(
    forecast: Callable[[HeldOut], tuple[Forecast, Array]],
    flat_variances: Callable[[Query], Array],
    held: HeldOut,
    with_cdf: bool,
) -> tuple[list[Array], int]:
    """A `LeaveOut`, from a forecast that marks the rows it is unsure of.

    A row has no score if what is flat fits it exactly, whatever its value.
    """
    found, is_unreliable = forecast(held)
    is_defined = 1 - held.mass * flat_variances(held.query) > LEVERAGE_ONE
    scores = [np.where(is_defined, values, np.nan) for values in found.scores(with_cdf)]
    return scores, int(np.sum(is_unreliable & is_defined))
