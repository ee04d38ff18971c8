"""Type II tests: each term, after all the others that do not contain it.

The hypothesis is a set of contrasts. They are those on the term and the terms that contain it,
which the data determine, and which are uncorrelated with any on the containing terms alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, warn
from bayeslin._base.values import Array
from bayeslin._design.designs import FormulaDesign
from bayeslin._fit.naming import shortened
from bayeslin._fit.recipe import Model
from bayeslin._present.sandwich import sandwich_warnings
from bayeslin._results.answers.hypotheses import Hypothesis, Method, is_ruled_out, test_columns
from bayeslin._results.tidy import Table

_SHARE = 1e-6  # of a dependent column; a smaller part in it is rounding


@dataclass(frozen=True, eq=False)
class _Term:
    name: str
    columns: Array
    containing: Array  # the columns of the terms that contain it
    is_curve: bool = False


def anova_table(model: Model[Any]) -> Table:
    terms = list(_terms(model))
    method = Method.of(model)
    if len(terms) > limits.TESTED_TERMS:
        raise BayeslinError(
            f"anova tests at most {limits.TESTED_TERMS:,} terms, and there are {len(terms):,}. "
            "table() has an interval for each coefficient."
        )
    names = shortened(model.stats._design, (term.name for term in terms))
    scales = model.stats._moments.scales(model.priors.intercept or model.priors.absorbs)[:-1]
    scales = np.append([1.0] if model.priors.intercept else [], np.where(scales > 0, scales, 1))
    rows = np.full((len(terms), 3), np.nan)
    is_signed = np.array([is_ruled_out(model, term.columns) for term in terms], bool)
    for row, term, is_skipped in zip(rows, terms, is_signed, strict=True):
        given, added = _contrasts(model, term, scales, method)
        row[0] = len(added)
        x = np.vstack([given, added])
        if len(added) and not is_skipped and (white := method.whitened(x, x)) is not None:
            x = white[len(given) :]
            row[1:] = method.test(
                Hypothesis(x, np.zeros(len(x)), x[:, term.columns], term.is_curve)
            )
    columns = test_columns(names, rows, is_signed, method.label)
    for message in sandwich_warnings(model):
        warn(message)
    return Table("term", names, columns)


def _terms(model: Model[Any]) -> Iterator[_Term]:
    """A smooth has a row for each curve, and neither contains a term nor lies in one."""
    design = model.stats._design
    nothing = np.zeros(0, int)
    if not isinstance(design, FormulaDesign):
        for j, name in enumerate(design.slopes, design.intercept):
            yield _Term(name, np.array([j]), nothing)
        return
    smooths = {curve.smooth.text for curve in design.curves}
    columns = design.term_columns
    factors = {term: {f for p in members for f, _ in p} for term, members in design.terms.items()}
    factors = {
        term: members for term, members in factors.items() if members and not members & smooths
    }
    interactions = {term: members for term, members in factors.items() if len(members) > 1}
    for term, members in factors.items():
        containing = [j for t, more in interactions.items() if members < more for j in columns[t]]
        yield _Term(term, np.array(columns[term], int), np.array(containing, int))
    for curve in design.curves:
        yield _Term(curve.name, curve.columns, nothing, is_curve=True)


def _contrasts(
    model: Model[Any], term: _Term, scales: Array, method: Method
) -> tuple[Array, Array]:
    """Bases of the contrasts on the containing terms, and of those that the term adds."""
    k = len(scales)
    null_space = model.solved.coordinates.null_space
    barred = np.zeros((0, k))
    if null_space is not None:
        barred = (null_space * scales[:, None] / scales[model.solved.coordinates.dropped]).T
    given = _orthogonal_to(barred, term.containing)
    added = _orthogonal_to(np.vstack([barred, given]), np.append(term.containing, term.columns))
    added = added * scales
    return given * scales, _free_part(model, term, added, method) if term.is_curve else added


def _orthogonal_to(rows: Array, columns: Array) -> Array:
    """An orthonormal basis of such vectors, with zeros outside `columns`."""
    basis = np.eye(len(columns))
    if rows[:, columns].any():
        _, values, basis = np.linalg.svd(rows[:, columns])
        basis = basis[np.sum(values > _SHARE) :]
    result = np.zeros((len(basis), rows.shape[1]))
    result[:, columns] = basis
    return result


def _free_part(model: Model[Any], term: _Term, x: Array, method: Method) -> Array:
    """The shapes in which the prior leaves a curve most free, one for each df (Wood 2013)."""
    slopes = model.stats._moments.factor[:, :-1]
    at_rows = np.linalg.qr(slopes @ np.linalg.pinv(x)[int(model.priors.intercept) :], mode="r") @ x
    shapes = np.linalg.svd(method.root(at_rows), full_matrices=False)[0]
    edf = model.solved.freedom[term.columns].sum()
    return np.asarray(shapes[:, : max(1, round(edf))].T @ at_rows)
