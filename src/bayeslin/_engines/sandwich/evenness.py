"""How evenly the clusters share each coefficient's variance, which bounds any contrast's df.

With e = cᵀHc/slack for each cluster, both (Σ e²)^¼ and (max e)^½ are norms of c. So their values
at the coefficients bound them everywhere, and are exact for a coefficient itself.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.values import Array, shaped
from bayeslin._engines.sandwich.leverages import Leverages


@dataclass(frozen=True, eq=False)
class Evenness:
    """These add."""

    coefficients: Array  # as contrasts of length 1
    squares: Array  # Σ e², for each coefficient
    greatest: Array  # max e

    @staticmethod
    def of(clusters: Leverages, coefficients: Array) -> Evenness:
        shares = (clusters.loads(coefficients) ** 2 / clusters.slack[:, :, None]).sum(axis=1)
        return Evenness(coefficients, clusters.copies @ shares**2, shares.max(axis=0, initial=0))

    def __add__(self, other: Evenness) -> Evenness:
        greatest = np.maximum(self.greatest, other.greatest)
        return Evenness(self.coefficients, self.squares + other.squares, greatest)

    @cached_property
    def _to_multiples(self) -> Array:
        return np.linalg.pinv(self.coefficients)

    def bounds(self, c: Array) -> tuple[Array, Array]:
        """Of Σ e² and max e."""
        multiples = np.abs(c[:, : self.coefficients.shape[1]] @ self._to_multiples)
        return (multiples @ self.squares**0.25) ** 4, (multiples @ self.greatest**0.5) ** 2

    def to_arrays(self) -> dict[str, Array]:
        return {name: vars(self)[name] for name in ("coefficients", "squares", "greatest")}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Evenness:
        k, rank = arrays["coefficients"].shape
        coefficients = shaped(arrays["coefficients"], k, rank)
        return Evenness(coefficients, shaped(arrays["squares"], k), shaped(arrays["greatest"], k))
