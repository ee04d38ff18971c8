"""Leave-one-out for a sampled posterior, by Pareto-smoothed importance sampling."""

import numpy as np

from bayeslin._base.errors import import_extra
from bayeslin._base.values import Array
from bayeslin._inference.leave_out import Forecast, Held
from bayeslin._inference.sampled import SampledLaw
from bayeslin._inference.student import t_logpdf


@np.errstate(all="ignore")
def leave_out_by_importance(law: SampledLaw, held: Held) -> tuple[Forecast, Array]:
    """The forecast for each row, and the Pareto shape that says whether to trust it."""
    assert held.query.noise is not None
    residual = held.y[:, None] - held.query.times(law.chains.reshape(law.size, -1).T)
    square = np.outer(held.query.noise, law.others["noise_sd"].ravel() ** 2)
    logs = t_logpdf(np.inf, residual / np.sqrt(square)) - np.log(square) / 2
    if held.share is not None:
        logs *= held.share[:, None]
    efficiency = min(1.0, float(np.nanmean(law.convergence[:, 1])) / law.size)
    if len(logs):
        smoothed, shape = import_extra("arviz", "arviz").psislw(-logs, efficiency)
    else:
        smoothed, shape = logs, np.zeros(0)
    return Forecast(smoothed, residual, square, np.inf), np.asarray(shape)
