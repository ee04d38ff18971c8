"""The leave-one-out part of the report, or the reason why there is none."""

from dataclasses import dataclass
from typing import Any

from bayeslin._analysis.checks.checking import Check
from bayeslin._analysis.held_out import Scorer
from bayeslin._analysis.loo import LeaveOneOut
from bayeslin._analysis.totals import NoRowPredictable
from bayeslin._base.errors import BayeslinError
from bayeslin._present.display import Summary
from bayeslin._results.posterior import Posterior
from bayeslin.plot._columns import Fit

_CHECKED_LEVEL = 0.9


@dataclass(frozen=True)
class Assessment:
    loo: LeaveOneOut
    check: Check

    @property
    def summaries(self) -> list[Summary]:
        return [self.loo._summary(), self.check._summary()]


def assess(fit: Fit, data: Any, y: Any, counts: Any, weights: Any) -> tuple[Assessment | None, str]:
    """A model that cannot be checked still gets a report. The wrong rows are an error."""
    if not isinstance(fit, Posterior):
        return None, (
            "This model holds one value for each coefficient. Ranges for predictions, and checks "
            "of them, need a posterior: fit the model with bl.fit (--method bayes)."
        )
    try:
        scorer = Scorer(fit, "report")

    except BayeslinError as error:
        return None, str(error)
    rows = scorer.rows(data, y, counts, weights, with_candidates=True)
    try:
        loo = LeaveOneOut(scorer, rows)
    except NoRowPredictable as error:
        return None, str(error)
    return Assessment(loo, Check(scorer, rows, _CHECKED_LEVEL)), ""
