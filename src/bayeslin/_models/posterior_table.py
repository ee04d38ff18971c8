"""What a posterior prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayeslin._base.values import tails
from bayeslin._base.wording import figure, percent, probability
from bayeslin._inference.noise_law import NoiseLaw
from bayeslin._inference.priors import Shrink
from bayeslin._inference.sampled import SampledLaw
from bayeslin._models import noise_report
from bayeslin._models.display import Summary
from bayeslin._models.draws import describe_sampling
from bayeslin._models.prior_spec import describe_prior

if TYPE_CHECKING:
    from bayeslin._models.posterior import Posterior

_FEW_ROWS_PER_SLOPE = 10


def summarise_posterior(fit: Posterior, level: float) -> Summary:
    law, figures = fit._law, fit._figures(level)
    precision = np.where(np.isinf(fit.sd), (figures[:, 3] - figures[:, 2]) / 4, fit.sd)
    header = ["", "mean", "sd", *map(percent, tails(level)), "P(>0)"]
    rows = [
        [name, *(figure(value, sd) for value in values), probability(positive)]
        for name, values, sd, positive in zip(
            fit.names, figures, precision, fit._positive, strict=True
        )
    ]
    prior, advice = _prior(fit)
    facts = {"Rows": fit._rows_used(), "Prior": prior}
    if isinstance(law, NoiseLaw):
        facts |= noise_report.facts(law, fit._stats._design, level)
        advice += noise_report.remarks(law)
    else:
        facts["Noise"] = f"sd {figure(fit.noise_sd)}, {_noise_source(fit._noise)}"
    facts |= fit._r_squared()
    if isinstance(law, SampledLaw):
        facts["Draws"] = describe_sampling(law)
        header += ["R-hat", "ESS"]
        for row, (r_hat, size) in zip(rows, law.convergence, strict=False):
            row += [f"{r_hat:.3f}", f"{size:.0f}"]
    notes = [*(f"Warning: {message}" for message in fit._warnings), *advice]
    return Summary(fit._title("Bayesian linear regression"), facts, header, rows, notes)


def _prior(fit: Posterior) -> tuple[str, list[str]]:
    """The prior in words, and any advice on it."""
    plan = fit._plan
    if fit._prior is None and plan.groups:
        reason = "Shrink() was chosen because the rows do not outnumber the columns."
        return describe_prior(Shrink(), plan), [reason]
    advice, flat_slopes = [], plan.flat_slopes
    if flat_slopes > 1 and fit.n < _FEW_ROWS_PER_SLOPE * flat_slopes:
        advice.append(
            f"There are only {fit.n / flat_slopes:.2g} rows for each slope. "
            "For better predictions, try prior=Shrink() (--prior shrink)."
        )
    return describe_prior(fit._prior, plan), advice


def _noise_source(noise: object) -> str:
    if isinstance(noise, float):
        return "as given"
    return "learnt from the data" if noise is None else f"under the prior {noise!r}"
