"""What a fit knows about its own columns: their names, and how much each one matters."""

from collections.abc import Sequence

import numpy as np

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.values import Array
from bayeslin._design.designs import FormulaDesign
from bayeslin._fit.naming import shown_names
from bayeslin._present.smooths import outside_curves
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior

Fit = Posterior | Estimate


def response_name(fit: Fit) -> str:
    design = fit._stats._design
    return design.response.name if isinstance(design, FormulaDesign) and design.response else "y"


def positions(wanted: str | Sequence[str], fit: Fit) -> list[int]:
    """Where the named coefficients are."""
    shown = shown_names(fit._stats._design)
    names = [*fit.names, *shown]
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    if not wanted:
        raise BayeslinError("names is empty. Name a coefficient, or leave names out.")
    for name in wanted:
        if name not in names:
            raise BayeslinError(f"There is no coefficient {name!r}. {suggestion(str(name), shown)}")
    return [names.index(name) % len(shown) for name in wanted]


def typical_steps(fit: Fit) -> Array:
    """For each coefficient, its column's sd; but 1 for the intercept and for an indicator."""
    moments = fit._stats._moments
    mean = moments.mean[:-1]
    variance = moments.scales(True)[:-1] ** 2 * moments.n / (moments.weight or 1)
    is_indicator = np.isclose(variance, mean * (1 - mean), rtol=1e-9, atol=0)
    steps = np.where(is_indicator | (variance == 0), 1, np.sqrt(variance))
    return np.concatenate([np.ones(int(fit._stats._design.intercept)), steps])


def strongest_slopes(fit: Fit) -> Array:
    """The slopes' positions, by falling change in the response over a typical step."""
    first = int(fit._stats._design.intercept)
    effects = np.abs(fit.coef * typical_steps(fit))[first:]
    order = first + np.argsort(-effects, kind="stable")  # NaN goes last
    return order[outside_curves(fit._stats._design)[order]]
