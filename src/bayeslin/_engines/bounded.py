"""The coefficients that have bounds, as one block of the reduced system."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._linalg.gaussian import joined
from bayeslin._linalg.system import Coordinates
from bayeslin._priors.blocks import PriorBlocks


@dataclass(frozen=True, eq=False)
class BoundedBlock:
    """It holds the whole of any `Normal` prior that has a bound, so some ends may be infinite."""

    columns: Array
    lower: Array
    upper: Array
    prior_rows: Array  # [x y] over these columns, with unit noise, that say what those priors do

    @staticmethod
    def of(priors: PriorBlocks, coordinates: Coordinates) -> BoundedBlock | None:
        """A column that was dropped as dependent has no estimate, and so no bound."""
        if (bounds := priors.bounds) is None:
            return None
        normal = joined([part for prior, part in priors.stated() if prior._is_bounded])
        columns = np.union1d(bounds.columns, normal.columns) if normal else bounds.columns
        if coordinates.dropped is not None:
            columns = np.setdiff1d(columns, coordinates.dropped)
            _check_nothing_is_lost(coordinates, np.eye(priors.k)[columns])
        rows = normal.as_rows(priors.k) if normal else np.zeros((0, priors.k + 1))
        block = BoundedBlock(columns, *bounds.on(columns), rows[:, np.append(columns, priors.k)])
        return block if len(columns) else None

    @property
    def n_flat(self) -> int:
        return len(self.columns) - len(self.prior_rows)


def _check_nothing_is_lost(coordinates: Coordinates, units: Array) -> None:
    """A column with a bound cannot make up for one that was dropped, as a free column does."""
    if coordinates.undetermined(units).any():
        raise BayeslinError(
            "A column with a flat, bounded prior depends on the others, so the data cannot fix its "
            "coefficient. Remove the repetition, which a fit without the bounds names. Or give "
            "those columns a proper prior with the same bounds, such as Normal(0, 1, lower=0)."
        )
