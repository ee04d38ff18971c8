"""Type II tests: each term, after all the others that do not contain it.

The hypothesis is a set of contrasts. They are those on the term and the terms that contain it,
which the data determine, and which are uncorrelated with any on the containing terms alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg, special

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, listing, warn
from bayeslin._base.values import Array
from bayeslin._design.designs import FormulaDesign
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Query
from bayeslin._engines.sandwich.least_squares import LeastSquares
from bayeslin._fit.correcting import uncorrected
from bayeslin._fit.naming import shortened
from bayeslin._fit.recipe import Model, Problem, Recipe
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import matching_t
from bayeslin._present.sandwich import sandwich_warnings

if TYPE_CHECKING:
    import pandas as pd

_SHARE = 1e-6  # of a dependent column; a smaller part in it is rounding
_Root = Callable[[Array], Array]  # contrasts → a factor of their covariance
_Test = Callable[[Array, "_Term"], tuple[float, float]]  # contrasts, term → F, and its second df


@dataclass(frozen=True, eq=False)
class _Term:
    name: str
    columns: Array
    containing: Array  # the columns of the terms that contain it
    is_curve: bool = False


def anova_table(model: Model[Any]) -> pd.DataFrame:
    import pandas as pd

    terms, (label, root, test) = list(_terms(model)), _method(model)
    if len(terms) > limits.TESTED_TERMS:
        raise BayeslinError(
            f"anova tests at most {limits.TESTED_TERMS:,} terms, and there are {len(terms):,}. "
            "table() has an interval for each coefficient."
        )
    names = shortened(model.stats._design, (term.name for term in terms))
    scales = model.stats._moments.scales(model.priors.intercept or model.priors.absorbs)[:-1]
    scales = np.append([1.0] * model.priors.intercept, np.where(scales > 0, scales, 1))
    rows = np.full((len(terms), 3), np.nan)
    bounds = model.priors.bounds
    signed = bounds.columns[bounds.sets_sign] if bounds else np.zeros(0, int)
    is_signed = np.array([np.isin(term.columns, signed).any() for term in terms], bool)
    for row, term, is_skipped in zip(rows, terms, is_signed, strict=True):
        given, own = _hypothesis(model, term, scales, root)
        row[0], x = len(own), np.vstack([given, own])
        if len(own) and not is_skipped and (white := _whitened(x, root(x))) is not None:
            row[1:] = test(white[len(given) :], term)
    df, F, denominator = rows.T
    if is_signed.any():
        warn(
            f"There is no test of {listing(compress(names, is_signed))}: zero lies at a bound or "
            "beyond it, so the prior has already ruled it out. Test it in a fit without the bounds."
        )
    if lost := list(compress(names, (df > 0) & np.isnan(F) & ~is_signed)):
        warn(
            f"There is no test of {listing(lost)}: the residuals cannot measure its noise. That "
            "happens in an exact fit, and under Sandwich with few clusters, or a level that lies "
            "in just one."
        )
    for message in sandwich_warnings(model):
        warn(message)
    p = np.where(
        np.isinf(denominator), special.chdtrc(df, df * F), special.fdtrc(df, denominator, F)
    )
    columns = {"df": df.astype(int), "F": F, "p": p, "denominator_df": denominator, "test": label}
    return pd.DataFrame(columns, index=pd.Index(names, name="term"))


def _terms(model: Model[Any]) -> Iterator[_Term]:
    """A smooth has a row for each curve, and neither contains a term nor lies in one."""
    design, nothing = model.stats._design, np.zeros(0, int)
    if not isinstance(design, FormulaDesign):
        for j, name in enumerate(design.slopes, design.intercept):
            yield _Term(name, np.array([j]), nothing)
        return
    smooths, columns = {curve.smooth.text for curve in design.curves}, design.term_columns
    factors = {term: {f for p in own for f, _ in p} for term, own in design.terms.items()}
    factors = {term: own for term, own in factors.items() if own and not own & smooths}
    interactions = {term: own for term, own in factors.items() if len(own) > 1}
    for term, own in factors.items():
        containing = [j for t, more in interactions.items() if own < more for j in columns[t]]
        yield _Term(term, np.array(columns[term], int), np.array(containing, int))
    for curve in design.curves:
        yield _Term(curve.name, curve.columns, nothing, is_curve=True)


def _hypothesis(model: Model[Any], term: _Term, scales: Array, root: _Root) -> tuple[Array, Array]:
    """Bases of the contrasts on the containing terms, and of those that the term adds."""
    k, null_space = len(scales), model.solved.coordinates.null_space
    barred = np.zeros((0, k))
    if null_space is not None:
        barred = (null_space * scales[:, None] / scales[model.solved.coordinates.dropped]).T
    given = _orthogonal_to(barred, term.containing)
    own = _orthogonal_to(np.vstack([barred, given]), np.append(term.containing, term.columns))
    own = own * scales
    return given * scales, _free_part(model, term, own, root) if term.is_curve else own


def _orthogonal_to(rows: Array, columns: Array) -> Array:
    """An orthonormal basis of such vectors, with zeros outside `columns`."""
    basis = np.eye(len(columns))
    if rows[:, columns].any():
        _, values, basis = np.linalg.svd(rows[:, columns])
        basis = basis[np.sum(values > _SHARE) :]
    result = np.zeros((len(basis), rows.shape[1]))
    result[:, columns] = basis
    return result


def _free_part(model: Model[Any], term: _Term, x: Array, root: _Root) -> Array:
    """The shapes in which the prior leaves a curve most free, one for each df (Wood 2013)."""
    slopes = model.stats._moments.factor[:, :-1]
    at_rows = np.linalg.qr(slopes @ np.linalg.pinv(x)[int(model.priors.intercept) :], mode="r") @ x
    shapes = np.linalg.svd(root(at_rows), full_matrices=False)[0]
    edf = model.solved.freedom[term.columns].sum()
    return np.asarray(shapes[:, : max(1, round(edf))].T @ at_rows)


def _whitened(x: Array, root: Array) -> Array | None:
    """Each contrast less its regression on those before it, at variance 1."""
    triangle = np.asarray(np.linalg.qr(root.T, mode="r"))
    if len(triangle) < len(x) or not np.all(np.abs(triangle.diagonal()) > 0):
        return None
    return np.asarray(linalg.solve_triangular(triangle, x, trans="T"))


def _method(model: Model[Any]) -> tuple[str, _Root, _Test]:
    solved, priors, noise = model.solved, model.priors, model.recipe.noise
    if model.recipe.method != "bayes" and solved.stderr is None:
        raise BayeslinError(
            "A penalised estimate has no standard errors, and so no tests. Use mle(), or fit() "
            "with prior=Shrink()."
        )
    if "spike" in priors.families:
        raise BayeslinError(
            "Under SpikeAndSlab a slope may be exactly zero, which a Wald test cannot read. Use "
            "fit.inclusion, or fit.prob('abs(a) > 0 or abs(b) > 0') for several columns."
        )
    if sandwich := solved.sandwich:  # the hypotheses are those of the F test
        return "Wald", lambda x: x @ sandwich.plain.root, lambda x, _: sandwich.wald(x)
    is_flat = priors.proper is None and not (priors.pools or priors.bounds) and noise.is_plain
    is_estimate = model.recipe.method != "bayes"
    if is_flat and (is_estimate or noise.sd is None or noise.is_known):
        plain = uncorrected(Problem(Recipe("bayes"), model.stats, priors))
        return "F", lambda x: x @ plain.root, partial(_exact, plain, noise.sd)
    if is_estimate:
        at_peak = solved.joint
        return "Wald", at_peak.covariance_root, partial(_satterthwaite, at_peak)
    return "Wald", solved.covariance_root, partial(_wald, solved, priors.pools)


def _exact(plain: LeastSquares, known: Any, x: Array, term: _Term) -> tuple[float, float]:
    sd, dof = (known, math.inf) if isinstance(known, float) else (plain.sd, plain.dof)
    return float(np.mean((x @ plain.joint.theta / sd) ** 2)) if sd else math.nan, dof


def _satterthwaite(at_peak: JointPosterior, x: Array, term: _Term) -> tuple[float, float]:
    """F is a mean of independent t², and its df give it their mean (Fai and Cornelius 1996).

    The t's are those of the principal axes of the term's own coefficients, as in lmerTest.
    """
    axes = np.linalg.svd(x[:, term.columns], full_matrices=False)[0].T @ x
    law = at_peak.marginals(Query(axes))
    assert isinstance(law, Mixture)
    inverse_df = 1 / np.ravel(law.df)
    F = float(np.mean(law.centre**2 / law.square[:, 0]))
    if inverse_df.max() >= 1 / 2:  # such a t² has no mean
        return F, min(2, 1 / float(np.mean(inverse_df)))
    mean = float(np.mean(1 / (1 - 2 * inverse_df)))
    return F, 2 * mean / (mean - 1) if mean > 1 else math.inf


def _wald(joint: JointPosterior, is_pooled: bool, x: Array, term: _Term) -> tuple[float, float]:
    """Each contrast's posterior is read as a Student-t, whose tails allow for unknown scales."""
    law = joint.marginals(Query(x))
    if term.is_curve and isinstance(law, Mixture) and not is_pooled:
        # A curve's mean shrinks with its scale. That spread is no noise, and would hide real bends.
        # Beside a few groups, the test needs the tails of their scale, so it keeps them all.
        return float(np.mean(law.centre**2 / (law.square @ law.weights))), float(np.mean(law.df))
    median, scale, df = matching_t(lambda q: law.quantile(np.asarray(q)))
    inverse = float(np.mean(1 / df))
    return float(np.mean((median / scale) ** 2)), 1 / inverse if inverse else math.inf
