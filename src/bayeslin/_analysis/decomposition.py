"""Expected squared loss, split into its three terms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.figures import figure
from bayeslin._base.values import Array
from bayeslin._present.display import Shown, Summary

if TYPE_CHECKING:
    import pandas as pd

_LABELS = {"bias2": "bias²", "variance": "variance", "noise_variance": "noise", "total": "total"}
_ROWS_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Fits:
    """Predictions at m test inputs: those of a few repeats, (r, m), and the mean of them all."""

    some: Array
    mean: Array
    truth: Array
    is_noisy: bool  # the truth is a set of test responses
    x: Array | None  # the inputs, if they are one column of numbers
    name: str | None


@dataclass(frozen=True, eq=False, repr=False)
class BiasVariance(Shown):
    """Expected squared loss = bias² + variance + noise, averaged over some inputs.

    Each term has one entry per penalty, or is a float for one penalty and for a learner.

    Attributes:
        bias2: An estimate of it is unbiased, and so can be negative where it is near 0.
        variance: Of the predictions, between training sets.
        noise_variance: NaN where it cannot be told from bias², which then includes it.
        total: The expected squared loss.
        penalties: None for a learner.

    >>> X, truth = [[1], [2], [3], [4]], [2, 4, 6, 8]
    >>> result = bl.exact_bias_variance(X, truth, noise=2, penalties=[0, 1, 10])
    >>> result.table()["total"].round(2).to_dict()
    {0.0: 6.0, 1.0: 5.83, 10.0: 7.33}
    """

    bias2: Array | float
    variance: Array | float
    noise_variance: Array | float
    total: Array | float
    penalties: Array | float | None
    _title: str
    _facts: dict[str, str]
    _notes: tuple[str, ...] = ()
    _stderr: dict[str, float] | None = None
    _fits: Fits | None = None

    @property
    def stderr(self) -> dict[str, float | None] | None:
        """Each term's Monte Carlo standard error (None for the noise), or None for ridge."""
        return {term: self._stderr.get(term) for term in _LABELS} if self._stderr else None

    @property
    def labels(self) -> dict[str, str]:
        """What to call each term."""
        hides_noise = np.isnan(self.noise_variance).any()
        return _LABELS | ({"bias2": "bias² + noise"} if hides_noise else {})

    def table(self) -> pd.DataFrame:
        """A row for each penalty; or, for a learner, a row for each term with its stderr."""
        import pandas as pd

        if self.penalties is not None:
            index = pd.Index(np.atleast_1d(self.penalties), name="penalty")
            return pd.DataFrame({term: getattr(self, term) for term in _LABELS}, index=index)
        terms = self._known_terms()
        stderr = self._stderr or {}
        return pd.DataFrame(
            [(getattr(self, term), stderr.get(term)) for term in terms],
            index=pd.Index([self.labels[term] for term in terms], name="term"),
            columns=["estimate", "stderr"],
            dtype=float,
        )

    def _known_terms(self) -> list[str]:
        return [term for term in _LABELS if not np.isnan(getattr(self, term)).any()]

    def _summary(self) -> Summary:
        notes = list(self._notes)
        if np.any(self.bias2 < 0):
            notes.append("A negative bias² is an unbiased estimate of a value that is near 0.")
        if self.penalties is None:
            stderr = self._stderr or {}
            rows = [
                [self.labels[term], *_with_error(getattr(self, term), stderr.get(term))]
                for term in self._known_terms()
            ]
            return Summary(self._title, self._facts, ["", "estimate", "stderr"], rows, notes)
        columns: list[Any] = [self.penalties, *(getattr(self, term) for term in _LABELS)]
        values = np.column_stack(columns)
        m = len(values)
        best = int(np.argmin(self.total))
        facts = dict(self._facts)
        if m > 1:
            facts["Least total"] = f"{figure(values[best, -1])}, at penalty {values[best, 0]:.6g}"
        shown = np.union1d(np.linspace(0, m - 1, min(m, _ROWS_SHOWN)).round().astype(int), [best])
        if len(shown) < m:
            notes.insert(0, f"{len(shown)} of {m:,} penalties are shown; table() has them all.")
        # Digits beyond the total's would only show rounding in a term that is all but 0.
        rows = [
            [f"{penalty:.6g}", *(figure(value, terms[-1] / 100) for value in terms)]
            for penalty, *terms in values[shown]
        ]
        return Summary(self._title, facts, ["penalty", *_LABELS.values()], rows, notes)


def _with_error(value: float, stderr: float | None) -> tuple[str, str]:
    return figure(value, stderr), "" if stderr is None else figure(stderr, stderr)
