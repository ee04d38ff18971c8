"""Several fits as the columns of one table of text."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bayeslin._base.figures import figure
from bayeslin._design.designs import FormulaDesign
from bayeslin._fit.naming import shown_names
from bayeslin._present.groups import group_rows
from bayeslin._present.meaning import entangled
from bayeslin._present.smooths import curve_freedoms, outside_curves
from bayeslin._present.tables import estimator, share_text
from bayeslin._results.fitted import Fitted

if TYPE_CHECKING:
    import pandas as pd

_MARK = "†"  # a star would be read as significance
_FACTS = "Groups", "Baseline", "Prior", "Penalty", "Noise", "Assumes"


def paper_table(fits: Mapping[str, Fitted[Any]]) -> pd.DataFrame:
    from bayeslin._present.text_frame import TextFrame  # which needs pandas

    names, rows = [], []
    for section in _coefficients, _scales, _facts:
        columns = [section(fit) for fit in fits.values()]
        for name in dict.fromkeys(itertools.chain(*columns)):
            if any(cells := [column.get(name, "") for column in columns]):
                names.append(name)
                rows.append(cells)
    return TextFrame(rows, index=names, columns=[str(name) for name in fits])


def _coefficients(fit: Fitted[Any]) -> dict[str, str]:
    design = fit._stats._design
    cells = {}
    by_coefficient = (
        shown_names(design),
        fit._figures(0.95),
        entangled(fit._stats, fit._solution[0]),
    )
    for name, (centre, sd, lower, upper), is_marked in itertools.compress(
        zip(*by_coefficient, strict=True), outside_curves(design)
    ):
        digits = (upper - lower) / 4 if math.isinf(sd) else sd
        error = "" if math.isnan(sd) else f" ({figure(sd, digits)})"
        cell = figure(centre, digits) + error + (f" {_MARK}" if is_marked else "")
        cells[name] = "not estimable" if math.isnan(centre) else cell
    return cells


def _scales(fit: Fitted[Any]) -> dict[str, str]:
    cells = {name: f"edf {edf:.1f}" for name, edf in curve_freedoms(fit._model).items()}
    for name, centre, sd, *_ in group_rows(fit._model, 0.95, width=3):
        cells[name] = f"{centre} ({sd})" if sd else centre
    return cells


def _facts(fit: Fitted[Any]) -> dict[str, str]:
    model = fit._model
    design = fit._stats._design
    printed = fit._summary().facts
    response = design.response if isinstance(design, FormulaDesign) else None
    offsets = design.offsets if isinstance(design, FormulaDesign) else {}
    r2 = share_text(fit.r2)
    priors = model.priors
    kind = " within" if priors.absorbs else (" without group effects" if priors.groups else "")
    is_bayesian = model.recipe.method == "bayes"
    is_marked = entangled(fit._stats, fit._solution[0])
    error = "posterior sd" if is_bayesian and not model.solved.sandwich else "standard error"
    facts = {
        "Response": response.name if response else "",
        "Offset": " + ".join(f.name for f in offsets.values()),  # R² is of what it leaves
        "Rows": printed["Rows"].partition(" ")[0],
        "R²": r2 and r2 + kind,
        "Method": estimator(model),
        "In brackets": error if is_bayesian or model.solved.stderr is not None else "",
        _MARK: "also carries a dependent column's effect" if is_marked.any() else "",
    }
    return facts | {label: printed.get(label, "") for label in _FACTS}
