"""Leave-one-out scores of a posterior."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayeslin._analysis.held_out import Scored, Scorer, unreliable_rows
from bayeslin._analysis.rereading import Remembered, remember
from bayeslin._analysis.totals import Total, check_some_defined, undefined_rows
from bayeslin._base.errors import counted, warn
from bayeslin._base.figures import figure
from bayeslin._base.parts import add_each
from bayeslin._base.values import Array, frozen
from bayeslin._design.blocks import Block, spread_out
from bayeslin._design.rows import Rows
from bayeslin._present.display import Shown, Summary

_KEPT_ROWS = 2_000_000  # beyond this, values for single rows are computed when they are asked for
_COPIED_VALUES = 1 << 22  # beyond this, the rows are read again for that, not copied


def _by_row(scored: Scored) -> Array:
    columns = [scored.block.response - scored.residual, scored.error, scored.logpdf]
    values = np.array(columns if scored.cdf is None else [*columns, scored.cdf])
    return spread_out(values.T, scored.block.kept, scored.block.n)


def _scored_rows(scorer: Scorer, with_cdf: bool, block: Block) -> Array:
    return _by_row(scorer.score(with_cdf, block))


def _tally(scorer: Scorer, keep_rows: bool, copy_rows: bool, block: Block) -> tuple[Any, ...]:
    scored = scorer.score(False, block)
    is_defined = ~np.isnan(scored.logpdf)
    rows = slice(None) if is_defined.all() else is_defined
    score = Total.of(scored.logpdf[rows], scored.counts[rows])
    squares = Total.of(scored.error[rows] ** 2, scored.counts[rows])
    kept = [_by_row(scored)] if keep_rows else []
    return score, squares, scored.audit, scorer.by_group(scored), kept, [remember(copy_rows, block)]


class LeaveOneOut(Shown):
    """How well a model predicts each of its rows from the others. Made by `loo`.

    Attributes:
        elpd: The sum of `logpdf`. Higher is better.
        se: Its standard error.
        rmse: The root mean square of `residual`.
        n_undefined: The rows of leverage 1, and beside a correlation each series' first. They are
            NaN, and are left out of the totals.

    The arrays have one value for each row of the data, and NaN for a row that was dropped.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> bl.loo(bl.fit("y ~ x", rows), rows).residual.round(2)
    array([ 0.11, -0.2 ,  0.2 , -0.28,  0.39, -0.25])
    """

    def __init__(self, scorer: Scorer, rows: Rows) -> None:
        self._scorer, n = scorer, scorer.fit._stats._moments.rows
        keep_rows = n <= _KEPT_ROWS and rows.blocks.is_local
        copy_rows = keep_rows and n * len(rows.design.names) <= _COPIED_VALUES
        tally = rows.blocks.map(partial(_tally, scorer, keep_rows, copy_rows)).reduce(add_each)
        score, squares, audit, by_group, self._kept, memories = tally
        self._rows = Remembered(rows.blocks, memories)
        self.n_undefined, self._n_unreliable = scorer.verify(audit)
        check_some_defined(score.n)
        self.elpd = score.sum
        self.se = score.stderr
        self.rmse = math.sqrt(squares.mean)
        if len(by_group):  # a group's rows err together
            self.se = Total.of(by_group, np.ones(len(by_group))).stderr
        self._n = score.n
        for message in unreliable_rows(self._n_unreliable):
            warn(message)

    def _again(self, with_cdf: bool) -> Array:
        return np.concatenate(self._rows.each(partial(_scored_rows, self._scorer, with_cdf)))

    @cached_property
    def _columns(self) -> Array:
        return frozen(np.concatenate(self._kept) if self._kept else self._again(False)).T

    @property
    def mean(self) -> Array:
        """Each row's prediction from the other rows."""
        return np.asarray(self._columns[0])

    @property
    def residual(self) -> Array:
        """y − mean. For a censored row, it is 0 if the mean too lies beyond the limit."""
        return np.asarray(self._columns[1])

    @property
    def logpdf(self) -> Array:
        """The log density of each y, given the other rows; of a censored row, its probability."""
        return np.asarray(self._columns[2])

    @cached_property
    def pit(self) -> Array:
        """The cdf at each y, given the other rows. It is uniform if the intervals are right.

        A censored row's is drawn at random from the range that its limit leaves.
        """
        return frozen(self._again(True)[:, 3])

    def _thinned(self, most: int) -> dict[str, Array]:
        """About `most` evenly spaced rows, in constant memory."""
        step = math.ceil(self._scorer.fit._stats._moments.rows / most)
        values = np.concatenate(self._rows.each(partial(_every, self._scorer, step)))
        values = values[~np.isnan(values[:, 2])][:most]
        return dict(zip(["mean", "residual", "logpdf", "pit"], values.T, strict=True))

    def _summary(self) -> Summary:
        score = " ± ".join(figure(value, 10 * self.se) for value in (self.elpd, self.se))
        facts = {"Log score": f"{score} (higher is better)", "RMSE": figure(self.rmse)}
        notes = undefined_rows(self.n_undefined, self._scorer.is_serial)
        notes += unreliable_rows(self._n_unreliable)
        return Summary(f"{self._scorer.title}, over {counted(self._n, 'row')}", facts, notes=notes)


def _every(scorer: Scorer, step: int, block: Block) -> Array:
    thinned = block.take(np.arange(0, len(block.X), step))
    return _by_row(scorer.score(True, replace(thinned, n=len(thinned.X), kept=None)))
