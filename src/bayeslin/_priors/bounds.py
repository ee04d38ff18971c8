"""Bounds on coefficients, which truncate their priors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin._base.values import Array
from bayeslin._priors.base import Prior


@dataclass(frozen=True, eq=False)
class Bounds:
    """The columns that have a bound. An open side is infinite."""

    columns: Array
    lower: Array
    upper: Array

    @staticmethod
    def of(covered: Sequence[tuple[Prior, list[int]]], names: Sequence[str]) -> Bounds | None:
        """`covered` has each prior that was given, with its columns."""
        lower = np.full(len(names), -np.inf)
        upper = np.full(len(names), np.inf)
        for prior, columns in covered:
            for side, values in ("lower", lower), ("upper", upper):
                if (given := getattr(prior, side, None)) is not None:
                    values[columns] = given
        bounded = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
        return Bounds(bounded, lower[bounded], upper[bounded]) if len(bounded) else None
