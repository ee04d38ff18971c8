"""What `means`, `effects` and `contrast` return."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.errors import BayeslinError, listing, warn
from bayeslin._base.figures import figure, percent, probability
from bayeslin._base.values import Array, Seed, frozen, generator, tails, whole
from bayeslin._engines.joint import JointPosterior
from bayeslin._fit.recipe import Model
from bayeslin._present.display import Summary
from bayeslin._present.sandwich import sandwich_warnings
from bayeslin._results.answers.quantities import Drawn, Linear
from bayeslin._results.distribution import Distribution, check_covariance_size

if TYPE_CHECKING:
    import pandas as pd

MOST_COMPARED = 1000  # answers whose covariance is worked with


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Distribution):
    """m named answers, with their joint posterior. From `means`, `effects` or a fit's `contrast`.

    It is a `Distribution`, and so has `median`, `cov`, `quantile`, `cdf`, `prob` and `logpdf` too.

    Attributes:
        names: What each answer is of.

    >>> rows = {"arm": list("aaabbbccc"), "y": [4, 5, 6, 8, 9, 7, 5, 7, 6]}
    >>> pairs = bl.means(bl.fit("y ~ arm", rows), rows, "arm").pairs()
    >>> pairs.names, pairs.mean.round(1)
    (['b - a', 'c - a', 'c - b'], array([ 3.,  1., -2.]))
    """

    names: list[str]
    _quantities: Linear | Drawn
    _model: Model[Any]
    _title: str
    _facts: dict[str, str]
    _is_change: bool = True  # so that zero means no effect
    _is_relative: bool = False
    _levels: Sequence[str] = ()  # that are compared, with the baseline first
    # Each answer's value of each column that tells them apart. Compared levels come last.
    _axes: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def mean(self) -> Array:
        """Shape (m,). The median where no mean exists; NaN where the data do not determine it."""
        return frozen(self._quantities.mean)

    @cached_property
    def sd(self) -> Array:
        """Shape (m,). For `mle` and `Sandwich`, the standard error. NaN for a shrunk fit."""
        return frozen(self._quantities.sd)

    @cached_property
    @np.errstate(invalid="ignore")
    def cov(self) -> Array:
        """Shape (m, m), for up to 2,000 answers."""
        check_covariance_size(len(self.names))
        products = np.outer(self.sd, self.sd)
        is_scaled = np.isfinite(products) & (products > 0)
        return frozen(np.where(is_scaled, products * self._quantities.correlations(), products))

    def _evaluate(self, method: str, argument: Array) -> Array:
        return self._quantities.evaluate(method, argument)

    def interval(self, level: float = 0.95, simultaneous: bool = False) -> Array:
        """The central interval of each answer, shape (m, 2).

        Args:
            simultaneous: Widen them, so that all hold together with probability `level`.
        """
        tails(level)
        return super().interval(self._level_of_each(level) if simultaneous else level)

    def _level_of_each(self, level: float) -> float:
        from bayeslin._linalg.families import independent_level, level_of_each  # needs scipy.stats

        varying = np.flatnonzero(np.ptp(super().interval(0.5), axis=1) > 0)
        if len(varying) < 2:
            return level
        if len(varying) > MOST_COMPARED:
            return independent_level(level, len(varying))
        family = self._quantities.take(varying)
        df = np.inf
        if isinstance(family, Drawn):
            family = family.scores()
        elif inverse_df := np.mean(1 / family.degrees_of_freedom()):
            df = float(1 / inverse_df)
        if not np.isfinite(correlations := family.correlations()).all():
            return independent_level(level, len(varying))
        return level_of_each(correlations, df, level)

    def sample(  # type: ignore[override]
        self, n: int | None = None, rng: Seed = None, *, size: int | None = None, seed: Seed = None
    ) -> Array:
        """`n` joint draws, shape (n, m). `rng` is a seed or a generator.

        Args:
            size, seed: The same two, as any other `Distribution` names them.
        """
        count = whole(size if n is None else n, "The number of draws")
        return self._quantities.sample(count, generator(seed if rng is None else rng)).T

    def table(self, level: float = 0.95, simultaneous: bool = False) -> pd.DataFrame:
        """A frame of mean, sd, lower and upper; for a posterior's changes, prob_positive too.

        Where no mean exists, median takes the place of mean and sd.
        """
        import pandas as pd

        columns = self._columns(level, simultaneous)
        return pd.DataFrame(columns, index=pd.Index(self.names, name="name"))

    def pairs(self) -> Effects:
        """Each answer less each earlier one. Ask for `simultaneous` intervals to get Tukey's."""
        if (m := len(self.names)) < 2:
            raise BayeslinError("There is only one answer, so there are no pairs to compare.")
        if m * (m - 1) // 2 > MOST_COMPARED:
            raise BayeslinError(
                f"That would give over {MOST_COMPARED:,} answers. Ask for fewer before comparing "
                "them in pairs."
            )
        right, left = np.triu_indices(m, 1)
        names = [f"({name})" if " - " in name or ", " in name else name for name in self.names]
        return replace(
            self,
            names=[f"{names[i]} - {names[j]}" for i, j in zip(left, right, strict=True)],
            _quantities=self._quantities.differences(left, right),
            _title=f"{self._title}: differences",
            _is_change=True,
            _axes={},
        )._announced()

    def _columns(self, level: float, simultaneous: bool = False) -> dict[str, Array]:
        columns = {"mean": self.mean, "sd": self.sd}
        if not self._quantities.has_mean:
            columns = {"median": self.mean}
        columns["lower"], columns["upper"] = self.interval(level, simultaneous).T
        if self._is_change and isinstance(self._model.solved, JointPosterior):
            columns["prob_positive"] = self.prob(above=0)
        return columns

    def _announced(self, cause: str | None = None, one: str = "an answer") -> Effects:
        """`cause` says why some answers are NaN, where it is not that the data leave them open."""
        if (is_unknown := np.isnan(self.mean)).any():
            cause = cause or (
                "the data do not determine it. A combination of levels has no rows, or a column "
                "repeats others or is absorbed"
            )
            warn(f"The answer is NaN for {listing(np.array(self.names)[is_unknown])}: {cause}.")
        if isinstance(self._quantities, Linear) and not self._quantities.has_own_effects:
            x = self._quantities.x
            is_estimated = ~is_unknown & x.any(axis=1)  # a baseline's effect is exactly 0
            for message in sandwich_warnings(self._model, x[is_estimated], one):
                warn(message)
        return self

    def _summary(self, level: float = 0.95, simultaneous: bool = False) -> Summary:
        scale, unit = (100, "%") if self._is_relative else (1, "")
        columns = self._columns(level, simultaneous)
        positive = columns.pop("prob_positive", None)
        precisions = columns.get("sd", (columns["upper"] - columns["lower"]) / 4)
        rows = []
        for i, name in enumerate(self.names):
            figures = [
                figure(scale * values[i], scale * precisions[i])
                + unit * bool(np.isfinite(values[i]))
                for values in columns.values()
            ]
            rows.append([name, *figures, *([] if positive is None else [probability(positive[i])])])
        header = ["", *list(columns)[:-2], *map(percent, tails(level))]
        header += [] if positive is None else ["P(>0)"]
        facts = self._facts | ({"Intervals": "hold all together"} if simultaneous else {})
        return Summary(self._title, facts, header, rows)
