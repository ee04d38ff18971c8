"""Whether some linear quantities are all zero. `anova` and a fit's `test` both ask it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg, special
from scipy.linalg import lapack

from bayeslin._base.errors import BayeslinError, listing, warn
from bayeslin._base.values import Array
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Query
from bayeslin._engines.sampled.posterior import SampledPosterior
from bayeslin._engines.sandwich.least_squares import LeastSquares
from bayeslin._fit.correcting import uncorrected
from bayeslin._fit.recipe import Model, Problem, Recipe
from bayeslin._linalg.mixture import Mixture
from bayeslin._linalg.student import matching_t
from bayeslin._results.answers.arithmetic import DEPENDENT, checked_forms
from bayeslin._results.answers.contrasts import linear_forms, texts_of
from bayeslin._results.answers.scales import scale_names

if TYPE_CHECKING:
    import pandas as pd

_REPEATED = 1e-8  # of a contrast's sd; if no more than this is its own, it follows from the others


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """offsets + x·θ = 0, for quantities that have been made uncorrelated, at variance 1."""

    x: Array
    offsets: Array
    stated: Array  # each of them, as a sum of the quantities in which the hypothesis was stated
    is_curve: bool = False


@dataclass(frozen=True)
class Method:
    label: str
    root: Callable[[Array], Array]  # contrasts → a factor of their covariance
    test: Callable[[Hypothesis], tuple[float, float]]  # → F, and its denominator's df

    @staticmethod
    def of(model: Model[Any]) -> Method:
        solved = model.solved
        priors = model.priors
        noise = model.recipe.noise
        if model.recipe.method != "bayes" and solved.stderr is None:
            raise BayeslinError(
                "A penalised estimate has no standard errors, and so no tests. Use mle(), or "
                "fit() with prior=Shrink()."
            )
        if "spike" in priors.families:
            raise BayeslinError(
                "Under SpikeAndSlab a slope may be exactly zero, which a Wald test cannot read. "
                "Use fit.inclusion, or fit.prob('abs(a) > 0 or abs(b) > 0') for several columns."
            )
        if sandwich := solved.sandwich:  # the hypotheses are those of the F test
            root = sandwich.plain.root
            return Method("Wald", lambda x: x @ root, lambda h: sandwich.wald(h.x, h.offsets))
        is_flat = priors.proper is None and not (priors.pools or priors.bounds) and noise.is_plain
        is_estimate = model.recipe.method != "bayes"
        if is_flat and (is_estimate or noise.sd is None or noise.is_known):
            plain = uncorrected(Problem(Recipe("bayes"), model.stats, priors))
            return Method("F", lambda x: x @ plain.root, partial(_exact, plain, noise.sd))
        if is_estimate:
            return Method(
                "Wald", solved.joint.covariance_root, partial(_satterthwaite, solved.joint)
            )
        return Method("Wald", solved.covariance_root, partial(_wald, solved, priors.pools))

    def whitened(self, x: Array, values: Array) -> Array | None:
        """Each row of `values` less its regression on those before it, as the contrasts x vary."""
        root = self.root(x)
        if root.shape[1] < len(x):
            return None
        triangle = lapack.dgeqrf(root.T)[0][: len(x)]  # what lies below its diagonal is not read
        if not (np.abs(triangle.diagonal()) > 0).all():
            return None
        return np.asarray(lapack.dtrtrs(triangle, values, trans=1)[0])


def joint_test(model: Model[Any], given: Any) -> pd.DataFrame:
    import pandas as pd

    method = Method.of(model)
    forms = linear_forms(given, model.stats._design, scale_names(model))
    x, offsets = checked_forms(model, forms)
    names = texts_of(given) or [str(i) for i in range(len(x))]
    if np.isnan(offsets).any():
        raise BayeslinError(
            f"There is no test of {listing(np.array(names)[np.isnan(offsets)])}: {DEPENDENT}. "
            "Leave it out."
        )
    kept = _independent(method.root(x), offsets + x @ model.solved.theta)
    x = x[kept]
    offsets = offsets[kept]
    name = ", ".join(names)
    row = np.array([len(kept), np.nan, np.nan])
    is_signed = is_ruled_out(model, np.flatnonzero(forms[:, :-1].any(axis=0)))
    if not is_signed and (stated := method.whitened(x, np.eye(len(x)))) is not None:
        row[1:] = method.test(Hypothesis(stated @ x, stated @ offsets, stated))
    columns = test_columns([name], row[None], np.array([is_signed]), method.label)
    return pd.DataFrame(columns, index=pd.Index([name], name="term"))


def _independent(root: Array, estimates: Array) -> Array:
    """The positions of enough contrasts to give all the others, such as two of three pairs."""
    sds = np.linalg.norm(root, axis=1)
    if not np.all(sds > 0):
        return np.arange(len(root))
    _, triangle, order = linalg.qr((root / sds[:, None]).T, mode="economic", pivoting=True)
    rank = int(np.sum(np.abs(triangle.diagonal()) > _REPEATED))
    shares = linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
    scores = (estimates / sds)[order]
    if not np.allclose(scores[:rank] @ shares, scores[rank:], 1e-6, 1e-6):
        raise BayeslinError("These contrasts contradict each other, so they cannot all be zero.")
    return np.sort(order[:rank])


def is_ruled_out(model: Model[Any], columns: Array) -> bool:
    """Whether a bound keeps one of these coefficients from zero."""
    bounds = model.priors.bounds
    return bool(bounds and np.isin(columns, bounds.columns[bounds.sets_sign]).any())


def test_columns(names: Sequence[str], rows: Array, is_signed: Array, label: str) -> dict[str, Any]:
    """From each test's df, F and denominator's df. It warns of those that have no F."""
    df, F, denominator = rows.T
    if is_signed.any():
        warn(
            f"There is no test of {listing(np.array(names)[is_signed])}: zero lies at a bound or "
            "beyond it, so the prior has already ruled it out. Test it in a fit without the bounds."
        )
    if (is_lost := (df > 0) & np.isnan(F) & ~is_signed).any():
        warn(
            f"There is no test of {listing(np.array(names)[is_lost])}: the residuals cannot "
            "measure its noise. That happens in an exact fit, and under Sandwich with few "
            "clusters, or a level that lies in just one."
        )
    p = np.where(
        np.isinf(denominator), special.chdtrc(df, df * F), special.fdtrc(df, denominator, F)
    )
    labels = np.full(len(df), label, object)
    return {"df": df.astype(int), "F": F, "p": p, "denominator_df": denominator, "test": labels}


def _exact(plain: LeastSquares, known: Any, hypothesis: Hypothesis) -> tuple[float, float]:
    sd, dof = (known, math.inf) if isinstance(known, float) else (plain.sd, plain.dof)
    estimates = hypothesis.offsets + hypothesis.x @ plain.joint.theta
    return float(np.mean((estimates / sd) ** 2)) if sd else math.nan, dof


def _satterthwaite(at_peak: JointPosterior, hypothesis: Hypothesis) -> tuple[float, float]:
    """F is a mean of independent t², and its df give it their mean (Fai and Cornelius 1996).

    The t's are those of the principal axes of the quantities as they were stated, as in lmerTest.
    """
    turn = np.linalg.svd(hypothesis.stated, full_matrices=False)[0].T
    law = at_peak.marginals(Query(turn @ hypothesis.x))
    assert isinstance(law, Mixture)
    inverse_df = 1 / np.ravel(law.df)
    F = float(np.mean((law.centre + turn @ hypothesis.offsets) ** 2 / law.square[:, 0]))
    if inverse_df.max() >= 1 / 2:  # such a t² has no mean
        return F, min(2, 1 / float(np.mean(inverse_df)))
    mean = float(np.mean(1 / (1 - 2 * inverse_df)))
    return F, 2 * mean / (mean - 1) if mean > 1 else math.inf


def _wald(joint: JointPosterior, is_pooled: bool, hypothesis: Hypothesis) -> tuple[float, float]:
    """Each contrast's posterior is read as a Student-t, whose tails allow for unknown scales."""
    law = joint.marginals(Query(hypothesis.x))
    if hypothesis.is_curve and isinstance(law, Mixture) and not is_pooled:
        # A curve's mean shrinks with its scale. That spread is no noise, and would hide real bends.
        # Beside a few groups, the test needs the tails of their scale, so it keeps them all.
        return float(np.mean(law.centre**2 / (law.square @ law.weights))), float(np.mean(law.df))
    df = joint.degrees_of_freedom(hypothesis.x) if isinstance(joint, SampledPosterior) else None
    median, scale, df = matching_t(lambda q: law.quantile(np.asarray(q)), df)
    F = float(np.mean(((median + hypothesis.offsets) / scale) ** 2))
    inverse_df = float(np.mean(1 / df))
    return F, 1 / inverse_df if inverse_df else math.inf
