"""Splits of a table, and each method's scores on the rows held out."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import KFold

from benchmarks.quality._methods import METHODS

FEW_ROWS = 30
FOLDS = 5
_MOST_HELD_OUT = 500


class Scores(NamedTuple):
    log_score: float  # the mean log density of y / sd(y)
    rmse: float  # over sd(y)
    coverage: float


def few_rows(n, repeats):
    for seed in range(repeats):
        order = np.random.default_rng(seed).permutation(n)
        yield order[:FEW_ROWS], order[FEW_ROWS : FEW_ROWS + _MOST_HELD_OUT]


def all_rows(n):
    return KFold(FOLDS, shuffle=True, random_state=0).split(np.arange(n))


def score(X, y, splits):
    """Method → its scores over all held-out rows. The sd of y only puts tables on one scale."""
    rows = {name: [] for name in METHODS}
    for train, test in splits:
        for name, method in METHODS.items():
            mean, interval, logpdf = method(X[train], y[train], X[test])
            covered = (interval[:, 0] <= y[test]) & (y[test] <= interval[:, 1])
            rows[name].append([logpdf(y[test]), (y[test] - mean) ** 2, covered])
    means = {name: np.hstack(parts).mean(axis=1) for name, parts in rows.items()}
    return {
        name: Scores(log_density + np.log(y.std()), np.sqrt(square) / y.std(), coverage)
        for name, (log_density, square, coverage) in means.items()
    }
