"""Rows of subjects, each seen at some of the same visits, and their whitening.

A row's history is its visit together with a set of its subject's other visits. Rows with the same
history are whitened alike: less their regression on those visits, and over the sd that is left.
A set of visits is a whole number, with a bit for each.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeslin._base import limits
from bayeslin._base.compiled import compiled
from bayeslin._base.values import Array


def earlier_visits(subjects: Array, visits: Array) -> Array:
    """For rows in order of subject and then of visit: the set of the subject's rows before each."""
    bits = 1 << visits
    before = np.cumsum(bits) - bits
    is_first = np.diff(subjects, prepend=-1) != 0
    return np.asarray(before - np.maximum.accumulate(before * is_first))


def members(sets: Array, n_visits: int) -> Array:
    """(sets, visits): whether each holds each."""
    return np.asarray((sets[:, None] >> np.arange(n_visits)) & 1, bool)


@dataclass(frozen=True, eq=False)
class Histories:
    """The distinct ones. Each follows its parent, which is that of the last visit in its set."""

    visits: Array
    parents: Array  # -1 for an empty set
    codes: Array  # each row's history

    @staticmethod
    def of(sets: Array, visits: Array) -> Histories:
        keys = sets * limits.VISITS + visits
        known = fresh = np.unique(keys)
        while len(fresh := np.setdiff1d(_parents(fresh[fresh >= limits.VISITS]), known)):
            known = np.union1d(known, fresh)
        parents = np.full(len(known), -1)
        has_parent = known >= limits.VISITS
        parents[has_parent] = np.searchsorted(known, _parents(known[has_parent]))
        return Histories(known % limits.VISITS, parents, np.searchsorted(known, keys))

    def whitening(self, covariances: Array) -> Array:
        """(covariances, histories, visits): what multiplies the noise at each visit."""
        return _whitening(covariances, self.visits, self.parents)


def _parents(keys: Array) -> Array:
    sets = keys // limits.VISITS
    last = np.frexp(sets)[1].astype(np.int64) - 1
    return np.asarray((sets - (1 << last)) * limits.VISITS + last)


@compiled
def _whitening(covariances: Array, visits: Array, parents: Array) -> Array:
    """Gram–Schmidt, in which the covariance is the inner product."""
    m = covariances.shape[1]
    rows = np.zeros((len(covariances), len(visits), m))
    for node in range(len(covariances)):
        for history in range(len(visits)):
            row = rows[node, history]
            visit = visits[history]
            with_visit = covariances[node, visit]
            row[visit] = 1.0
            variance = with_visit[visit]
            before = parents[history]
            while before >= 0:
                earlier = rows[node, before]
                reach = visits[before] + 1
                overlap = 0.0
                for j in range(reach):
                    overlap += earlier[j] * with_visit[j]
                for j in range(reach):
                    row[j] -= overlap * earlier[j]
                variance -= overlap**2
                before = parents[before]
            row /= math.sqrt(variance) if variance > 0 else math.nan
    return rows


def order_of(subjects: Array, visits: Array) -> dict[str, Array]:
    """For rows in order of subject and then of visit."""
    return {"series": subjects} | vars(Histories.of(earlier_visits(subjects, visits), visits))


class VisitFilter:
    """As the Kalman filter, for pieces that hold whole subjects."""

    def __init__(self, covariance: Array) -> None:
        self._covariances = covariance[None]

    def _whitening(self, order: Mapping[str, Array]) -> Array:
        return np.asarray(_whitening(self._covariances, order["visits"], order["parents"])[0])

    def whiten(self, columns: Array, order: Mapping[str, Array], slack: Array | float) -> Array:
        """A row with any slack is hidden: its variance is that, and it tells nothing of others."""
        visits, codes = order["visits"], order["codes"]
        if isinstance(slack, np.ndarray):
            is_seen = slack == 0
            variances = np.where(is_seen, 1.0, slack)
            columns /= np.sqrt(variances)[:, None]
            seen = columns[is_seen]
            seen_order = order_of(order["series"][is_seen], visits[codes][is_seen])
            variances[is_seen] = self.whiten(seen, seen_order, 0.0)
            columns[is_seen] = seen
            return variances
        rows = self._whitening(order)
        _whiten(columns, rows, visits, order["parents"], codes)
        return np.asarray(rows[np.arange(len(rows)), visits][codes] ** -2)

    def score(self, order: Mapping[str, Array], products: Array) -> Array:
        """The derivative of the log likelihood by the covariance, from whitened rows t.

        `products[i, lag]` is the mean of pull_i·t_(i − lag), less 1 at lag 0. If the covariance
        changes by D, then t_i changes by −Σ (w_i·D·w_j)·t_j over the rows up to i, with half of
        the last. The w are the rows of the whitening.
        """
        rows = self._whitening(order)
        half = rows.T @ _along_ancestors(rows, order["parents"], order["codes"], products)
        return np.asarray((half + half.T) / 2)


@compiled(fastmath={"reassoc", "contract"})
def _whiten(columns: Array, rows: Array, visits: Array, parents: Array, codes: Array) -> None:
    for i in range(len(codes) - 1, -1, -1):  # backwards, so that earlier rows are still plain
        weights = rows[codes[i]]
        target = columns[i]
        target *= weights[visits[codes[i]]]
        before = parents[codes[i]]
        j = i - 1
        while before >= 0:
            weight = weights[visits[before]]
            for c in range(len(target)):
                target[c] += weight * columns[j, c]
            before = parents[before]
            j = j - 1


@compiled(fastmath={"reassoc", "contract"})
def lagged_products(left: Array, right: Array, subjects: Array, n_visits: int) -> Array:
    """(rows, lags): left_i·right_(i − lag), where the two rows have one subject."""
    products = np.zeros((len(left), n_visits))
    for i in range(len(left)):
        j = i
        while j >= 0 and subjects[j] == subjects[i]:
            total = 0.0
            for c in range(left.shape[1]):
                total += left[i, c] * right[j, c]
            products[i, i - j] = total
            j -= 1
    return products


@compiled
def _along_ancestors(rows: Array, parents: Array, codes: Array, products: Array) -> Array:
    """For each history, its own and its ancestors' rows, times its rows' total products."""
    totals, sums = np.zeros(rows.shape), np.zeros(rows.shape)
    for i in range(len(codes)):
        for lag in range(rows.shape[1]):
            totals[codes[i], lag] += products[i, lag]
    totals[:, 0] /= 2
    for history in range(len(rows)):
        before = history
        lag = 0
        while before >= 0:
            for j in range(rows.shape[1]):
                sums[history, j] += totals[history, lag] * rows[before, j]
            before = parents[before]
            lag = lag + 1
    return sums
