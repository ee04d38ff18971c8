"""The three log densities of Bayes' rule, from the statistics."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base.errors import BayeslinError, counted, listing
from bayeslin._base.values import Array, floats
from bayeslin._engines.exact.closed_form import ClosedForm
from bayeslin._engines.exact.posterior import ExactPosterior
from bayeslin._fit.pipeline import solve
from bayeslin._fit.recipe import Model
from bayeslin._priors.noise_sd import log_noise_prior
from bayeslin._priors.normal import Normal
from bayeslin._stats.moments import column_squares


@dataclass(frozen=True, eq=False)
class Points:
    """Values of a model's coefficients, (..., k), and of σ, which broadcast against each other."""

    model: Model[Any]
    coef: Array
    sd: Array

    @classmethod
    def of(cls, model: Model[Any], coef: ArrayLike, noise_sd: ArrayLike | None) -> Self:
        _check_model(model)
        w = _in_order(coef, model.stats.names)
        k = model.priors.k
        known = model.recipe.noise.sd
        if w.shape[-1:] != (k,):
            raise BayeslinError(
                f"coef needs a value for each of {counted(k, 'coefficient')} "
                f"({listing(model.stats.names, 4)}), or rows of them, not the shape {w.shape}."
            )
        if (dropped := model.solved.coordinates.dropped) is not None:
            w[..., dropped] = np.where(np.isnan(w[..., dropped]), 0, w[..., dropped])
        if not np.isfinite(w).all():
            raise BayeslinError("coef must be finite.")
        if noise_sd is None and not isinstance(known, float):
            raise BayeslinError(
                "The noise sd is not known, so the density depends on it too. Pass noise_sd=, "
                "such as this fit's own noise_sd."
            )
        sd = floats(known if noise_sd is None else noise_sd, "noise_sd")
        if not (np.isfinite(sd) & (sd > 0)).all():
            raise BayeslinError("noise_sd must be positive and finite.")
        try:
            shape = np.broadcast_shapes(sd.shape, w.shape[:-1])
        except ValueError:
            raise BayeslinError(
                f"noise_sd must be one number, or one for each row of coef, not shape {sd.shape}."
            ) from None
        return cls(model, w, np.broadcast_to(sd, shape))

    def log_likelihood(self) -> Array:
        """½ Σ c log w − n/2 · log(2πσ²) − RSS/(2σ²)."""
        moments = self.model.stats._moments
        first = int(self.model.priors.intercept)
        rows = self.coef.reshape(-1, self.coef.shape[-1])
        w = np.vstack([rows[:, first:].T, -np.ones(len(rows))])
        level = moments.origin @ w + rows[:, :first].sum(axis=1) + moments.offset @ w
        rss = column_squares(moments.times(w)) + moments.weight * level**2
        misfit = rss.reshape(self.coef.shape[:-1]) / self.sd**2
        # These are the rows by which σ is learnt. Only forgetting makes them differ from n.
        dropped = self.model.solved.coordinates.dropped
        n_flat = self.model.priors.n_flat - (0 if dropped is None else len(dropped))
        n = moments.degrees_of_freedom(n_flat) + n_flat
        constant = moments.log_weight - n * np.log(2 * np.pi * self.sd**2)
        return np.asarray((constant - misfit) / 2)

    def log_prior(self) -> Array:
        priors, noise = self.model.priors, self.model.recipe.noise.sd
        if self.model.recipe.method in ("ridge", "lasso"):
            raise BayeslinError(
                "A penalty is not a prior until the noise sd is given. Use map_estimate() or "
                "fit(), with a Normal or Laplace prior."
            )
        if priors.bends:
            raise BayeslinError(
                "A smooth learns its own prior, whose density is not kept. Write cr(x, df=4) in "
                "place of s(x), or use log_likelihood alone."
            )
        if isinstance(noise, float):
            if (self.sd != noise).any():
                raise BayeslinError(f"The noise sd is known to be {noise:g}. Leave noise_sd out.")
            total = np.zeros(self.sd.shape)
        else:
            log_sd = np.log(self.sd).ravel()
            total = (log_noise_prior(noise, log_sd) - log_sd).reshape(self.sd.shape)
        for prior, part in [*priors.stated(), *priors.learnt(self.model.stats._moments)]:
            total = total + prior._log_density(part, self.coef[..., part.columns], self.sd)
            if isinstance(prior, Normal) and prior._is_bounded:
                total = total - prior._log_mass(part)
        return np.where(priors.bounds.hold(self.coef), total, -np.inf) if priors.bounds else total

    def log_posterior(self) -> Array:
        unnormalised = self.log_likelihood() + self.log_prior()
        dropped = self.model.solved.coordinates.dropped
        if dropped is not None and self.coef[..., dropped].any():
            names = [self.model.stats.names[column] for column in dropped]
            raise BayeslinError(
                f"The posterior is that of the model without {listing(names)}, which the data do "
                "not determine. Pass 0 or NaN there."
            )
        return np.asarray(unnormalised - _log_normaliser(self.model))


def _in_order(coef: Any, names: list[str]) -> Array:
    """A copy. A Series or frame that is labelled with the coefficients' names goes by them."""
    labels = getattr(coef, "columns", getattr(coef, "index", None))
    if hasattr(coef, "iloc") and labels is not None and set(labels) == set(names):
        coef = coef[names]
    return np.array(floats(coef, "coef"), ndmin=1)


def _check_model(model: Model[Any]) -> None:
    if not (noise := model.recipe.noise).is_plain:
        raise BayeslinError(
            f"With {noise!r}, the statistics do not give a likelihood of the coefficients and one "
            "noise sd. That needs independent Gaussian noise: leave noise= out, or give its sd."
        )
    if model.priors.groups:
        raise BayeslinError(
            "With group terms the likelihood depends on the groups' effects too, and not only on "
            "coef. Write C(g) in place of a group term, if the levels are few."
        )


def _log_normaliser(model: Model[Any]) -> float:
    """The log evidence, with density 1 for every flat coefficient."""
    joint = model.solved
    if model.recipe.method != "bayes" and not model.priors.is_sampled:
        joint = solve(
            replace(model.recipe, method="bayes"), model.stats, priors=model.priors
        ).solved
    if not isinstance(joint, ClosedForm | ExactPosterior):
        raise BayeslinError(
            "This posterior can only be sampled, so its density is known only up to a constant. "
            "For that, add log_likelihood and log_prior."
        )
    if not math.isfinite(joint.log_integral):
        raise BayeslinError(
            "The model fits the rows exactly, so the posterior is all at a noise sd of 0 and has "
            "no density. Give the noise sd, as with noise=0.01."
        )
    return joint.log_integral + model.stats._moments.log_weight / 2
