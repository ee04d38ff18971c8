"""What a noise model must say about itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from bayeslin._base.errors import BayeslinError
from bayeslin._base.figures import figure
from bayeslin._base.settings import Setting
from bayeslin._base.values import Array
from bayeslin._design.designs import Design
from bayeslin._design.rows import Rows
from bayeslin._engines.joint import JointPosterior
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._priors.noise_sd import NoiseSd
from bayeslin._stats.moments import Moments


class Noise(Setting):
    """The posterior that `_solve` returns is the one that the other methods are given."""

    _family: ClassVar[str]  # as the table of routes names it
    _needs_rows: ClassVar[str] = ""  # why the statistics are not enough, if they are not
    _is_serial: ClassVar[bool] = False  # it needs the statistics of each row beside the one before
    # A weight then says how many people a row stands for, and nothing of that row's noise.
    _takes_sampling_weights: ClassVar[bool] = False

    @property
    def _sd(self) -> NoiseSd:
        """What the user said of the overall sd."""
        return None

    @property
    def _spread(self) -> str | None:
        """A formula whose columns it needs beside each block, as Z."""
        return None

    @property
    def _keys(self) -> dict[str, Any]:
        """Role → a column's name, or a value for each row: what it needs as each block's `keys`."""
        return {}

    @property
    def _of_single_rows(self) -> Noise:
        """The noise model by which a row that is left out is scored."""
        return self

    def _simplified(self) -> Noise:
        return self

    def _check(self, design: Design) -> None:
        """Refuse a design that it cannot serve, before the rows are read."""

    def _solve(self, moments: Moments, priors: PriorBlocks, rows: Rows | None) -> JointPosterior:
        """For a family whose engine is the noise model itself."""
        raise NotImplementedError

    def _restore(
        self, arrays: Mapping[str, Array], priors: PriorBlocks, design: Design
    ) -> JointPosterior:
        """What `_solve` gave, from its `to_arrays`."""
        raise NotImplementedError

    def _facts(self, joint: Any, level: float) -> dict[str, str]:
        """Lines for the head of the printed table."""
        return {"Noise": f"sd {figure(joint.noise_sd)}, under {self!r}"}

    def _dependence(self, solved: Any, groupings: Sequence[str]) -> str:
        """What it assumes of how rows depend on each other, to follow the word "Assumes"."""
        given = f", given the effects of {' and '.join(groupings)}" if groupings else ""
        return f"independent rows{given}"

    def _remarks(self, joint: Any) -> list[str]:
        return []

    def _warnings(self, joint: Any) -> list[str]:
        return []

    def _parameters(self, joint: Any, level: float) -> dict[str, Array]:
        """Name → mean, sd, lower and upper, for `noise_table`."""
        raise BayeslinError("This fit has no noise model. Its one parameter is noise_sd.")

    def _discounted(self, joint: Any) -> dict[int, float]:
        """Position → weight, for the rows that count least."""
        return {}
