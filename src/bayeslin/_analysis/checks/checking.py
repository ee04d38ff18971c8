"""Whether a posterior's intervals can be believed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayeslin._analysis.checks.bends import fifths
from bayeslin._analysis.checks.findings import Findings
from bayeslin._analysis.checks.tallies import FITTED
from bayeslin._analysis.held_out import Scorer, unreliable_rows
from bayeslin._analysis.totals import check_some_defined, undefined_rows
from bayeslin._base.errors import counted
from bayeslin._base.figures import percent
from bayeslin._design.rows import Rows
from bayeslin._fit.naming import shortened
from bayeslin._present.display import Shown, Summary

if TYPE_CHECKING:
    import pandas as pd


class Check(Shown):
    """Leave-one-out coverage, and what seems wrong with the model. Made by `check`.

    Attributes:
        findings: Sentences, each with a remedy. Empty if nothing stands out.
        coverage: The share of rows inside their leave-one-out interval.
        level: The share that should be.

    >>> import numpy as np
    >>> X, noise = np.split(np.random.default_rng(0).normal(size=(200, 3)), [2], axis=1)
    >>> y = X @ [1, 2] + noise[:, 0]
    >>> result = bl.check(bl.fit(X, y), X, y, level=0.9)
    >>> round(result.coverage, 3), result.findings
    (0.915, [])
    """

    def __init__(self, scorer: Scorer, rows: Rows, level: float) -> None:
        found = Findings.of(scorer, rows, level)
        total, groups = found.tally, found.groups
        n_undefined, n_unreliable = scorer.verify(total.audit)
        self._n, inside = map(float, total.sums[FITTED][:2].sum(axis=1))
        check_some_defined(self._n)
        self._title = (
            "Check of each row from its past" if scorer.is_serial else "Leave-one-out check"
        )
        self.level, self.coverage = level, inside / self._n
        findings, notes = found.sentences()
        self.findings = shortened(rows.design, findings)
        self._groups = {name: fifths(sums, groups[name]) for name, sums in total.sums.items()}
        self._categories = {name for name, edges in groups.items() if isinstance(edges, list)}
        self._notes = shortened(rows.design, notes)
        self._notes += undefined_rows(n_undefined, scorer.is_serial) + unreliable_rows(n_unreliable)

    def table(self) -> pd.DataFrame:
        """A frame of along, group, rows and coverage: by fifths of a number, or by level."""
        import pandas as pd

        rows = [
            (name.removeprefix("the ") if name == FITTED else name, label, n, inside / n)
            for name, (labels, sums) in self._groups.items()
            for label, n, inside in zip(labels, sums[0], sums[1], strict=True)
        ]
        return pd.DataFrame(rows, columns=["along", "group", "rows", "coverage"])

    def _summary(self) -> Summary:
        rows = [
            [name, *(f"{share:.0%}" for share in sums[1] / sums[0])]
            for name, (labels, sums) in self._groups.items()
            if name not in self._categories and len(labels) == 5
        ]
        coverage = f"{percent(self.level)} intervals cover {self.coverage:.1%}"
        return Summary(
            self._title,
            {"Coverage": f"{coverage} of {counted(self._n, 'row')}"},
            ["by fifths of", "lowest", "2nd", "3rd", "4th", "top"],
            rows,
            [*(self.findings or ["Nothing stands out."]), *self._notes],
        )
