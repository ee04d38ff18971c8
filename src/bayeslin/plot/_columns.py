"""What a fit knows about its own columns: their names, and how much each one matters."""

from collections.abc import Sequence

import numpy as np

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.values import Array
from bayeslin._design.designs import FormulaDesign
from bayeslin._fit.naming import shown_names
from bayeslin._present.labels import level_terms
from bayeslin._present.smooths import outside_curves
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior

Fit = Posterior | Estimate


def response_name(fit: Fit) -> str:
    design = fit._stats._design
    return design.response.name if isinstance(design, FormulaDesign) and design.response else "y"


def positions(wanted: str | Sequence[str], fit: Fit) -> list[int]:
    """Where the named coefficients are. A category stands for all its own."""
    shown = shown_names(fit._stats._design)
    names = [*fit.names, *shown]
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    if not wanted:
        raise BayeslinError("names is empty. Name a coefficient, or leave names out.")
    by_column = {
        term.column: list(term.levels) for term in reversed(level_terms(fit._stats._design))
    }
    found = []
    for name in wanted:
        if name not in names and name not in by_column:
            raise BayeslinError(f"There is no coefficient {name!r}. {suggestion(str(name), shown)}")
        found += [names.index(name) % len(shown)] if name in names else by_column[name]
    return found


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


def strongest_columns(fit: Fit) -> list[str]:
    """The data's columns, by how much the terms that use each one vary over the rows."""
    design, moments = fit._stats._design, fit._stats._moments
    if not isinstance(design, FormulaDesign):
        return [design.names[i] for i in strongest_slopes(fit)]
    fed: dict[str, list[int]] = {}
    for term, products in design.terms.items():
        factors = [design.factors[text] for product in products for text, _ in product]
        for name in {name: None for factor in factors for name, _ in design.needs(factor)}:
            fed.setdefault(name, []).extend(design.term_columns[term])

    def variation(name: str) -> float:
        columns = np.array(fed[name], int)
        at_rows = moments.factor[:, columns - design.intercept] @ np.nan_to_num(fit.coef[columns])
        return float(np.linalg.norm(at_rows))

    return sorted(fed, key=variation, reverse=True)
