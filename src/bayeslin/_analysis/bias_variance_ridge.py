"""Ridge's bias and variance at many penalties, from one decomposition of fixed training inputs.

Along a direction with singular value s, in which the response has the component b, ridge keeps
the share s²/(s² + λ) and loses the rest. Every s is positive, so λ = 0 is the limit of small
penalties: the least-squares fit of least length.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayeslin._analysis.decomposition import BiasVariance
from bayeslin._base.errors import counted
from bayeslin._base.values import Array, frozen
from bayeslin._engines.penalised.problem import Penalised
from bayeslin._fit.estimators import check_degrees_of_freedom
from bayeslin._stats.moments import Moments, column_squares


@dataclass(frozen=True, eq=False)
class RidgeGrid:
    """A ridge problem and its penalties. With `is_scalar`, results are floats."""

    problem: Penalised
    penalties: Array
    is_scalar: bool

    @property
    def rank(self) -> int:
        return self.problem.intercept + len(self.problem.spectrum.s)

    def exact(self, noise_sd: float, test: Moments | None) -> BiasVariance:
        """The response of the problem, and of `test`, is the noiseless truth."""
        spectrum, n = self.problem.spectrum, self.problem.moments.n
        facts = {"Training rows": f"{n:,.0f}, held fixed"}
        notes = []
        if test is None:
            bias2 = (spectrum.rss + self._lost() ** 2 @ spectrum.b**2) / n
            unit_variance = self._training_variance()
            facts["Averaged over"] = "the training inputs"
        else:
            bias2 = self.problem.squared_errors(self.problem.slopes(self.penalties), test) / test.n
            unit_variance = self._test_variance(test)
            facts["Averaged over"] = counted(test.n, "test input")
            if len(spectrum.s) < len(spectrum.V) and not self.penalties.all():
                notes.append(
                    "The training inputs do not determine every slope, so penalty 0 is the limit "
                    "of small penalties: the least-squares fit with the shortest slopes."
                )
        title = "Bias and variance of ridge regression, exact"
        return self._result(bias2, unit_variance, noise_sd**2, title, facts, notes)

    def residual_variance(self) -> float | None:
        """The unbiased estimate of σ² from least squares, unless that leaves no residuals."""
        n = self.problem.moments.n
        check_degrees_of_freedom(self.problem.moments, self.rank)
        return self.problem.spectrum.rss / (n - self.rank) if n - self.rank > 1e-9 else None

    def estimated(self, noise_variance: float, n_dropped: int, notes: list[str]) -> BiasVariance:
        """The response is noisy, so each b² is too large by σ² on average."""
        n = self.problem.moments.n
        bias2 = self._lost() ** 2 @ (self.problem.spectrum.b**2 - noise_variance) / n
        dropped = f"; {n_dropped:,} dropped" if n_dropped else ""
        facts = {
            "Training rows": f"{n:,.10g}, held fixed{dropped}",
            "Averaged over": "the training inputs",
        }
        caveat = (
            "What the model cannot express is counted as noise: bias² is only the part that the "
            "penalty adds."
        )
        title = "Bias and variance of ridge regression, estimated from the data"
        unit_variance = self._training_variance()
        return self._result(bias2, unit_variance, noise_variance, title, facts, [caveat, *notes])

    def _denominators(self) -> Array:
        return np.asarray(self.problem.spectrum.s**2 + self.penalties[:, None])

    def _lost(self) -> Array:
        """λ/(s² + λ): a row for each penalty and a column for each direction."""
        return np.asarray(self.penalties[:, None] / self._denominators())

    def _training_variance(self) -> Array:
        """tr(H²)/n, which is the variance for σ = 1."""
        kept = self.problem.spectrum.s**2 / self._denominators()
        trace: Array = self.problem.intercept + np.sum(kept**2, axis=1)
        return trace / self.problem.moments.n

    def _test_variance(self, test: Moments) -> Array:
        """For σ = 1 and a free intercept, whose error is independent of the slopes'."""
        trained, spectrum = self.problem.moments, self.problem.spectrum
        gap = trained.gap_to(test)
        centred = np.vstack([math.sqrt(test.n) * gap, test.factor])[:, :-1]
        spread = column_squares(centred @ spectrum.V) / test.n
        return np.asarray(1 / trained.n + (spectrum.s / self._denominators()) ** 2 @ spread)

    def _result(
        self,
        bias2: Array,
        unit_variance: Array,
        noise_variance: float,
        title: str,
        facts: dict[str, str],
        notes: list[str],
    ) -> BiasVariance:
        def shaped(values: Array) -> Array | float:
            return float(values[0]) if self.is_scalar else frozen(values)

        variance = noise_variance * unit_variance
        noise = np.full(len(bias2), noise_variance)
        b, v, e, total, penalties = map(
            shaped, (bias2, variance, noise, bias2 + variance + noise, self.penalties)
        )
        return BiasVariance(b, v, e, total, penalties, title, facts, tuple(notes))
