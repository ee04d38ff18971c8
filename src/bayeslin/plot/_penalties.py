"""What a penalty does: to the coefficients, to held-out error, and to bias and variance."""

import numpy as np
from matplotlib.axes import Axes

from bayeslin._analysis.decomposition import BiasVariance
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._fit.cross_validation import CrossValidation
from bayeslin._results.estimate import Estimate
from bayeslin._results.penalty_path import PenaltyPath
from bayeslin.plot._canvas import (
    BESIDE,
    BLUE,
    GREY,
    INK,
    PALETTE,
    RED,
    canvas,
    legend,
    literal,
    note,
    require,
)

_TERMS = {"bias2": RED, "variance": BLUE, "noise_variance": GREY, "total": INK}


def path(path: PenaltyPath, *, ax: Axes | None = None) -> Axes:
    """Each slope against the penalty, from `lasso_path` or `ridge_path`. The largest are named.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> ax = bl.plot.path(bl.lasso_path(X, y))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('Penalty λ', 'Coefficient')
    """
    require(path, PenaltyPath, "the result of lasso_path() or ridge_path()")
    order = np.argsort(path.penalties)
    first = int(path._intercept)
    penalties = path.penalties[order]
    slopes = path.coefs[order, first:]
    names = path._shown[first:]
    ranked = np.argsort(-np.nan_to_num(np.abs(slopes)).max(axis=0), kind="stable")
    ax = canvas(ax)
    marker = "o" if len(penalties) == 1 else None
    ax.axhline(0, color=GREY, linewidth=0.8)
    for j, colour in zip(ranked, PALETTE, strict=False):
        ax.plot(penalties, slopes[:, j], color=colour, marker=marker, label=literal(names[j], 30))
    if len(rest := ranked[len(PALETTE) :]):
        lines = ax.plot(penalties, slopes[:, rest], color=GREY, lw=0.7, alpha=0.6, zorder=1)
        lines[0].set_label(f"{len(rest):,} more")
    _penalty_axis(ax, penalties)
    ax.set_ylabel("Coefficient")
    if names:
        legend(ax, None, **BESIDE)
    return ax


def cross_validation(fit: Estimate | CrossValidation, *, ax: Axes | None = None) -> Axes:
    """Held-out error against the penalty, for a `ridge` or `lasso` fit that chose its own.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> ax = bl.plot.cross_validation(bl.ridge(X, y, folds=3))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('Penalty λ', 'Held-out mean squared error')
    """
    require(fit, Estimate | CrossValidation, "an Estimate from ridge() or lasso(), or its .cv")
    cv = fit.cv if isinstance(fit, Estimate) else fit
    if cv is None:
        raise BayeslinError(
            "This estimate was not cross-validated. Fit ridge() or lasso() with penalty='cv'."
        )
    ax = canvas(ax)
    ax.plot(cv.penalties, cv.error, color=BLUE, label="error ± 1 standard error")
    _ribbon(ax, cv.penalties, cv.error, cv.stderr, BLUE)
    ax.axvline(cv.best, color=RED, linewidth=1, label=f"least, at {cv.best:.3g}")
    label = f"within 1 standard error, to {cv.one_se:.3g}"
    ax.axvline(cv.one_se, color=RED, linewidth=1, linestyle="--", label=label)
    _penalty_axis(ax, cv.penalties)
    ax.set_ylabel("Held-out mean squared error")
    note(ax, f"{cv.n_folds} folds")
    legend(ax)
    return ax


def bias_variance(result: BiasVariance, *, ax: Axes | None = None) -> Axes:
    """Bias², variance, noise and their sum: curves over the penalty, or bars for one model.

    >>> X, y = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 1], [6, 0]], [3, 5, 8, 9, 11, 14]
    >>> ax = bl.plot.bias_variance(bl.bias_variance(X, y))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['bias²', 'variance', 'noise', 'total', 'least, at 0.652']
    """
    require(result, BiasVariance, "the result of one of the bias_variance functions")
    terms = {name: np.atleast_1d(getattr(result, name)) for name in _TERMS}
    terms = {name: values for name, values in terms.items() if not np.isnan(values).all()}
    if result.penalties is None or np.size(result.penalties) == 1:
        ax = canvas(ax, 2.6)
        stderr = result.stderr or {}
        for row, (name, values) in enumerate(terms.items()):
            bars = ax.barh(row, values, 0.6, color=_TERMS[name], xerr=stderr.get(name))
            ax.bar_label(bars, fmt="{:.3g}", padding=4, fontsize="small")
        ax.set_yticks(range(len(terms)), [result.labels[name] for name in terms])
        ax.set(ylim=(len(terms) - 0.5, -0.5), xlabel="Expected squared error", xmargin=0.12)
        note(ax, "± 1 standard error" if stderr else "")
        return ax
    ax = canvas(ax)
    order = np.argsort(result.penalties)
    penalties = np.asarray(result.penalties)[order]
    curves = {name: np.broadcast_to(v, order.shape)[order] for name, v in terms.items()}
    for name, values in curves.items():
        dashes = "--" if name == "noise_variance" else "-"
        ax.plot(penalties, values, dashes, color=_TERMS[name], label=result.labels[name])
    if "total" in curves:
        least = np.nanargmin(curves["total"])
        label = f"least, at {penalties[least]:.3g}"
        ax.plot(penalties[least], curves["total"][least], "o", color=INK, ms=5, label=label)
    _penalty_axis(ax, penalties)
    ax.set_ylabel("Expected squared error")
    legend(ax)
    return ax


def _ribbon(ax: Axes, x: Array, centre: Array, reach: Array, colour: str) -> None:
    ax.fill_between(x, centre - reach, centre + reach, color=colour, alpha=0.18, linewidth=0)


def _penalty_axis(ax: Axes, penalties: Array) -> None:
    """Logarithmic, with a linear stretch to take in a penalty of 0."""
    if penalties.all():
        ax.set_xscale("log")
    elif penalties.any():
        least = 10 ** np.floor(np.log10(penalties[penalties > 0].min()))
        ax.set_xscale("symlog", linthresh=least)
    ax.margins(x=0.02)
    ax.set_xlabel("Penalty λ")
