"""Several models of the same rows, side by side."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayeslin._analysis.held_out import Scorer, unreliable_rows
from bayeslin._analysis.totals import Total, check_some_defined, undefined_rows
from bayeslin._base.errors import BayeslinError, counted, listing, warn
from bayeslin._base.figures import figure, probability
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block, spread_out
from bayeslin._design.rows import Rows
from bayeslin._present.display import Shown, Summary
from bayeslin._priors.flat import Flat
from bayeslin._results.posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["elpd", "elpd_diff", "se_diff", "rmse", "log_evidence", "probability"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Shown):
    """Models ranked by their leave-one-out log score. Made by `compare`.

    Attributes:
        names: The best comes first.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2, 3, 10, 15, 27, 35, 50, 63]}
    >>> fits = {"line": bl.fit("y ~ x", rows), "curve": bl.fit("y ~ poly(x, 2)", rows)}
    >>> bl.compare(fits, rows).table()["rmse"].round(1).to_dict()
    {'curve': 1.9, 'line': 6.9}
    """

    names: list[str]
    _values: Array
    _n: float
    _notes: list[str]

    def table(self) -> pd.DataFrame:
        """A frame of elpd, elpd_diff (from the best), se_diff, rmse, log_evidence and probability.

        The last two are NaN where the models' evidence cannot be compared.
        """
        import pandas as pd

        return pd.DataFrame(self._values, pd.Index(self.names, name="name"), _COLUMNS, copy=True)

    def _summary(self) -> Summary:
        width = 5 if np.isnan(self._values[0, 4]) else 7
        tenths = "{:.1f}".format
        forms = tenths, tenths, tenths, figure, tenths, probability
        rows = [
            [name, *(form(value) for form, value in zip(forms, values, strict=True))][:width]
            for name, values in zip(self.names, self._values, strict=True)
        ]
        header = ["", "log score", "difference", "± se", "RMSE", "log evidence", "probability"]
        title = f"Leave-one-out comparison over {counted(self._n, 'row')}, best first"
        return Summary(title, {}, header[:width], rows, self._notes)


def _columns(scorer: Scorer, block: Block) -> tuple[Array, Array]:
    """For each row read: y, count, weight, error, log density and side. And the block's audit."""
    scored = scorer.score(False, block)
    assert scored.query.noise is not None
    sides = np.zeros(len(block.y)) if scored.query.sides is None else scored.query.sides
    values = np.column_stack(
        [block.response, scored.counts, 1 / scored.query.noise, scored.error, scored.logpdf, sides]
    )
    return spread_out(values, block.kept, block.n), scored.audit


def _in_step(streams: Sequence[Generator[Array]]) -> Iterator[Array]:
    """(streams, rows, columns) at a time, although each stream may cut the rows differently."""
    held = [np.zeros((0, 0))] * len(streams)
    with ExitStack() as stack:
        for stream in streams:  # after an error, its pool must not live on in the traceback
            stack.enter_context(closing(stream))
        while True:
            for i, stream in enumerate(streams):
                if not len(held[i]):
                    held[i] = next((part for part in stream if len(part)), held[i])
            if not (n := min(map(len, held))):
                return
            yield np.array([part[:n] for part in held])
            held = [part[n:] for part in held]


def _check_same_rows(names: Sequence[str], values: Array) -> None:
    for name, other in zip(names[1:], values[1:], strict=True):
        pair = listing([names[0], name])
        if not np.array_equal(values[0, :, 1], other[:, 1], equal_nan=True):
            raise BayeslinError(
                f"{pair} were fitted to different rows or counts. If missing values are the cause, "
                "drop every incomplete row before fitting both."
            )
        if not np.array_equal(values[0, :, 5], other[:, 5], equal_nan=True):
            raise BayeslinError(
                f"{pair} do not censor the same rows, and a probability cannot be compared with a "
                "density. Give both the same Censored."
            )
        rounding = 1e-12 * np.nanmax(np.abs(other[:, 0]), initial=0)  # of an offset put back
        if not np.allclose(values[0, :, 0], other[:, 0], 1e-12, rounding, equal_nan=True):
            raise BayeslinError(
                f"{pair} have different responses or response scales, such as y and log(y), "
                "so their densities cannot be compared. Give both the same left-hand side."
            )


def _evidence(fits: Sequence[Posterior], same_weights: bool) -> tuple[Array, list[str]]:
    """An improper prior has an arbitrary constant, which cancels only if every model has it."""
    improper = {
        (f._model.priors.has_flat_intercept, f._noise.sd is None, f._noise.sd == Flat())
        for f in fits
    }
    if any(fit.log_evidence is None for fit in fits):
        reason = "it needs a proper prior on every slope, such as Shrink(), and an exact posterior"
    elif len(improper) > 1:
        reason = "the models differ in their improper priors, on the intercept or the noise"
    elif not same_weights:
        reason = "the models weight the rows differently"
    else:
        return np.array([fit.log_evidence for fit in fits]), []
    return np.full(len(fits), np.nan), [f"Evidence is not compared: {reason}."]


def compare_models(scorers: Mapping[str, Scorer], rows: Mapping[str, Rows]) -> Comparison:
    names = list(scorers)
    count = len(scorers)
    n_unreliable: dict[str, int] = {}

    def stream(name: str) -> Generator[Array]:
        audit = np.zeros(1)
        for values, more in rows[name].blocks.map(partial(_columns, scorers[name])):
            audit = audit + more
            yield values
        try:
            n_unreliable[name] = scorers[name].verify(audit)[1]
        except BayeslinError as error:
            raise BayeslinError(f"For {name!r}: {error}") from None

    # The best model is known only at the end, so every pair's difference is kept.
    # Row i: model i's log score less each model's, then its log score, then its squared error.
    sums: Array = np.full((count, count + 2), Total())
    n_undefined, same_weights = 0, True
    for values in _in_step([stream(name) for name in names]):
        _check_same_rows(names, values)
        values = values[:, ~np.isnan(values[0, :, 1])]
        same_weights &= bool(np.all(values[:, :, 2] == values[0, :, 2]))
        is_defined = ~np.isnan(values[:, :, 4]).any(axis=0)
        n_undefined += int(np.sum(~is_defined))
        _, counts, _, residuals, logs, _ = values[:, is_defined].transpose(2, 0, 1)
        for i in range(count):
            sums[i] += [
                Total.of(v, counts[0]) for v in (*(logs[i] - logs), logs[i], residuals[i] ** 2)
            ]
    check_some_defined(sums[0, 0].n)

    order = np.argsort([-total.sum for total in sums[:, -2]], kind="stable")
    evidence, notes = _evidence([scorer.fit for scorer in scorers.values()], same_weights)
    odds = np.exp(evidence - evidence.max())
    figures = [
        [s[-2].sum, s[order[0]].sum, s[order[0]].stderr, math.sqrt(s[-1].mean)] for s in sums
    ]
    table = np.column_stack([figures, evidence, odds / odds.sum()])[order]
    for name in names:
        for message in unreliable_rows(n_unreliable[name]):
            warn(f"For {name!r}: {message}")
    advice = ["A difference within about two standard errors may be chance."] if count > 1 else []
    if is_serial := any(scorer.is_serial for scorer in scorers.values()):
        advice.append("Beside a correlation, each row is predicted from its past.")
    advice += undefined_rows(n_undefined, is_serial)
    return Comparison([names[i] for i in order], table, sums[0, 0].n, advice + notes)
