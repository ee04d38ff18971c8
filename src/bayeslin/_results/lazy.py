"""Predictions for Dask collections: Dask arrays, computed partition by partition when asked."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base.parts import Parts
from bayeslin._base.values import Array, Seed, generator, tails, whole
from bayeslin._data.partitions import Partitioned
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Draws
from bayeslin._present.display import Summary
from bayeslin._results.distribution import Distribution, check_covariance_size
from bayeslin._results.targets import Targets


class LazyDistribution(Distribution):
    """Arguments are one number, or one for each row."""

    def __init__(self, joint: JointPosterior, targets: Partitioned[Targets]) -> None:
        self._joint, self._partitioned = joint, targets

    def _ask(self, question: Callable[..., Array], shape: tuple[int, ...], *extras: Any) -> Any:
        return self._partitioned.lazily(partial(_answer, self._joint, question), shape, *extras)

    def _at(self, method: Callable[..., Array], argument: Any) -> Any:
        partitions = self._partitioned.partitions
        if np.ndim(argument) == 0:
            return self._ask(method, (), [argument] * len(partitions.pieces))
        values = argument if hasattr(argument, "ndim") else np.asarray(argument)
        return self._ask(method, (), partitions.aligned(values, "the argument"))

    @property
    def mean(self) -> Any:
        return self._ask(lambda local: local.mean, ())

    @property
    def sd(self) -> Any:
        return self._ask(lambda local: local.sd, ())

    @cached_property
    def cov(self) -> Array:
        """Computed at once, as it joins the partitions."""
        parts = []
        m = 0
        for part in self._partitioned:
            check_covariance_size(m := m + part.n)
            parts.append(part)
        return Distribution(self._joint, Parts.of(parts)).cov

    def interval(self, level: float = 0.95) -> Any:
        tails(level)
        return self._ask(lambda local: local.interval(level), (2,))

    def quantile(self, q: ArrayLike) -> Any:
        return self._at(Distribution.quantile, q)

    def _of_parts(self, answer: Callable[[Targets], Array]) -> Any:
        return self._ask(lambda local: local._of_parts(answer), ())

    def _cumulant(self, t: float) -> Any:
        return self._at(Distribution._cumulant, t)

    def cdf(self, y: ArrayLike) -> Any:
        return self._at(Distribution.cdf, y)

    def logpdf(self, y: ArrayLike) -> Any:
        return self._at(Distribution.logpdf, y)

    def sample(self, size: int, seed: Seed = None) -> Any:
        rng = generator(seed)
        draws = self._joint.draw(whole(size, "size"), rng)
        if draws.is_serial:
            return Distribution(self._joint, self._partitioned)._sample(draws, rng).T
        seeds = rng.integers(1 << 62, size=len(self._partitioned.inputs)).tolist()
        return self._ask(partial(_sample, draws), (size,), seeds).T

    def _summary(self) -> Summary:
        return Summary(
            f"Distribution over {len(self._partitioned.inputs)} partitions, not yet computed"
        )


def _answer(
    joint: JointPosterior, question: Callable[..., Array], targets: Parts[Targets], *extras: Any
) -> Array:
    return question(Distribution(joint, targets), *extras)


def _sample(draws: Draws, local: Distribution, seed: int) -> Array:
    return local._sample(draws, np.random.default_rng(seed))
