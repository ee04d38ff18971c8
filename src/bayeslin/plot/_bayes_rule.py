"""Bayes' rule for one coefficient."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._fit.pipeline import solve
from bayeslin._fit.recipe import Recipe
from bayeslin._fit.refusals import why_rows_are_needed
from bayeslin._linalg.gaussian import GaussianPrior
from bayeslin._priors.base import LearntPrior
from bayeslin._priors.flat import Flat
from bayeslin._priors.normal import Normal
from bayeslin._results.distribution import Distribution
from bayeslin._results.posterior import Posterior
from bayeslin.plot._canvas import BLUE, GREY, RED, canvas, legend, literal, note, require
from bayeslin.plot._columns import positions

_SHOWN = 0.995  # of the posterior and of the likelihood
_WIDEST = 12  # times the posterior's width; a vague prior must not squeeze it to a line
_POINTS, _BINS = 400, 40


def prior_posterior(fit: Posterior, name: str, *, ax: Axes | None = None) -> Axes:
    """The prior, the likelihood and the posterior of one coefficient, each with area 1.

    The likelihood is what the data alone say: the other coefficients are integrated out under
    flat priors. A prior that scales with the noise sd is drawn at its posterior mean.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> ax = bl.plot.prior_posterior(bl.fit("y ~ x", rows, prior=bl.Normal(1.5, 0.2), noise=1), "x")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['prior', 'likelihood', 'posterior']
    """
    require(fit, Posterior, "a Posterior")
    (j,) = positions([name], fit)
    if np.isnan(fit.coef[j]):
        raise BayeslinError(f"{name!r} has no estimate: it is constant, or depends on others.")
    unit = np.eye(1, len(fit.coef), j)[0]
    posterior = fit.contrast(unit)
    likelihood = _likelihood(fit, unit)
    prior, prior_ends, remarks = _prior(fit, j)
    low, high = posterior.interval(_SHOWN)[0]
    reach = _WIDEST * (high - low) / 2 or 1
    spans = [(low, high), np.clip(prior_ends or (low, high), low - reach, high + reach)]
    if likelihood:  # it stays in view however far away it is
        ends = likelihood.interval(_SHOWN)[0]
        spans.append(np.clip(ends, ends.mean() - reach, ends.mean() + reach))
    spans.append((np.min(spans), np.max(spans)))
    grid = np.unique([np.linspace(first, last, _POINTS) for first, last in spans])

    ax = canvas(ax)
    if fit._joint.convergence is None:
        heights = _density(posterior, grid)
        ax.plot(grid, heights, color=BLUE, linewidth=2, label="posterior")
        ax.fill_between(grid, heights, color=BLUE, alpha=0.15, linewidth=0)
    else:
        edges = np.linspace(low, high if high > low else grid[-1], _BINS + 1)
        below = posterior.cdf(np.append(np.nextafter(low, -np.inf), edges[1:])[:, None])
        heights = np.diff(below.ravel()) / np.diff(edges)
        ax.stairs(heights, edges, fill=True, color=BLUE, alpha=0.45, label="posterior")
    top = heights.max()
    if likelihood:
        heights = _density(likelihood, grid)
        ax.plot(grid, heights, color=RED, linestyle="--", label="likelihood")
        top = max(top, heights.max())
    else:
        remarks.append("no likelihood from the statistics alone")
    if prior:
        heights = prior(grid) * (top / 20 if prior is np.ones_like else 1)
        if (bounds := fit._model.priors.bounds) and j in bounds.columns:
            lower, upper = bounds.on(np.array([j]))
            heights = np.where((lower <= grid) & (grid <= upper), heights, 0)
        ax.plot(grid, heights, color=GREY, linewidth=2, label="prior", zorder=1.5)
        top = max(top, heights.max() if prior_ends else 0)  # Shrink's has a pole at 0
    ax.set(xlabel=literal(name), ylabel="Density", xlim=grid[[0, -1]], ylim=(0, 1.1 * top))
    legend(ax, ax.get_legend_handles_labels()[0][::-1])
    note(ax, "; ".join(remarks))
    return ax


def _density(law: Distribution, grid: Array) -> Array:
    return np.exp(law.logpdf(grid[:, None])).ravel()


def _likelihood(fit: Posterior, unit: Array) -> Distribution | None:
    """None where the data alone do not determine it, or where it would take the rows."""
    model = fit._model
    if not (model.priors.blocks or model.priors.bounds):
        return fit.contrast(unit)
    if (
        not why_rows_are_needed(model.recipe.noise, model.stats)
        and model.stats._moments.rows >= model.priors.k
    ):
        with suppress(BayeslinError):
            alone = Posterior(solve(Recipe("bayes", Flat(), model.recipe.noise), model.stats))
            if alone.noise_sd and not np.isnan(alone.coef).any():
                return alone.contrast(unit)
    return None


def _prior(fit: Posterior, j: int) -> tuple[Callable[[Array], Array] | None, list[Any], list[str]]:
    """Its density, the ends of its bulk, and what the small print should say."""
    priors = fit._model.priors
    if any(j in part.columns for part in priors.bends):
        return None, [], ["a smooth's prior is not drawn"]
    pairs = [*priors.stated(), *priors.learnt(fit._stats._moments)]
    if not (found := [pair for pair in pairs if j in pair[1].columns]):
        return np.ones_like, [], ["flat prior, at an arbitrary height"]
    prior, part = found[0]
    alone = GaussianPrior(*(v[part.columns == j] for v in (part.columns, part.mean, part.sd)))

    log_mass = 0.0
    if priors.bounds and prior._is_bounded:
        lower, upper = priors.bounds.on(alone.columns)
        log_mass = Normal(sd=1, lower=lower, upper=upper)._log_mass(alone)

    def density(grid: Array) -> Array:
        return np.exp(prior._log_density(alone, grid[:, None], np.asarray(fit.noise_sd)) - log_mass)

    if not isinstance(prior, LearntPrior):
        return density, [*(alone.mean + alone.sd * [-3, 3])], []
    if prior._family == "shrink":
        return density, [], ["prior at the fitted noise sd"]
    return None, [], [f"{type(prior).__name__}'s prior is not drawn"]
