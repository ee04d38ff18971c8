"""Gather the report's parts, and write them out."""

import os
from collections.abc import Sequence
from importlib import resources
from typing import Any

from jinja2 import Environment, StrictUndefined

from bayeslin._base.atomic import PathLike, replacing
from bayeslin._base.errors import BayeslinError, given
from bayeslin._base.figures import percent
from bayeslin._base.formats import PAGE
from bayeslin._report import figures, wording
from bayeslin._report.assessment import assess
from bayeslin._report.coefficients import coefficient_rows
from bayeslin._report.focus import focus_on
from bayeslin._report.groups import group_section
from bayeslin._report.units import LEVEL, Units, written_out
from bayeslin._results.posterior import Posterior
from bayeslin.plot._columns import Fit
from bayeslin.plot._sample import sample_rows


def report(
    fit: Fit,
    data: Any,
    path: PathLike,
    focus: str | Sequence[str] | None = None,
    *,
    y: Any = None,
    counts: Any = None,
    weights: Any = None,
) -> None:
    """Write one self-contained HTML page: what the fit found, and how far it can be trusted.

    Args:
        fit: A `Posterior`; or an `Estimate`, whose page has no bands and no checks.
        data, y, counts, weights: The rows that were fitted, as for `loo`. They are read in pieces.
        path: An existing file is replaced only once the new one is whole.
        focus: A column or a coefficient, or several. The page leads with it, and folds the other
            coefficients away.

    >>> from pathlib import Path
    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> bl.report(bl.fit("y ~ x", rows), rows, "line.html")
    >>> "y ~ x" in Path("line.html").read_text("utf-8")
    True
    """
    if not isinstance(fit, Fit):
        raise BayeslinError(f"report needs a Posterior or an Estimate, not {given(fit)}.")
    if not isinstance(path, str | os.PathLike):
        raise BayeslinError(
            f"path must name the HTML file, not be {type(path).__name__}. "
            "For arrays, call report(fit, X, path, y=y)."
        )
    PAGE.check(path, strict=False)
    sample = sample_rows(fit._model, fit._stats._design, data, y, counts, weights)
    columns = [] if focus is None else focus if isinstance(focus, list | tuple) else [focus]
    foci = [focus_on(fit, str(column), data, counts, sample) for column in columns]
    curves = figures.curves(
        fit, sample, [lead.column for lead in foci if lead.column in sample.columns]
    )
    leading = {lead.column for lead in foci if lead.is_number}
    checks, obstacle = assess(fit, data, y, counts, weights)
    # The warnings and the mending have places of their own on the page.
    summary = fit._unannotated(LEVEL)
    rows = coefficient_rows(fit)
    units = Units.of(fit)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["written_out"] = written_out
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        response=units.name,
        is_in_percent=units.rate is not None,
        mending=fit._model.mending,
        summary=summary,
        is_posterior=isinstance(fit, Posterior),
        level=percent(LEVEL),
        headlines=wording.headlines(
            fit, rows, checks, [s for lead in foci for s in lead.sentences]
        ),
        warnings=fit._warnings,
        rows=rows,
        most_rows=figures.MOST_EFFECTS,
        has_intervals=any(row.interval for row in rows),
        effects=figures.effects(fit),
        curves=[curve for curve in curves if curve.along not in leading],
        leading={curve.along: curve for curve in curves if curve.along in leading},
        foci=foci,
        smooths=figures.smooths(fit),
        sample=sample,
        groups=group_section(fit),
        is_serial=fit._stats._series is not None,
        is_weighted=(sample.weights != 1).any()
        and not fit._model.recipe.noise.takes_sampling_weights,
        cross_validation=figures.cross_validation(fit),
        checks=checks,
        obstacle=obstacle,
        diagnostics=figures.diagnostics(checks.loo, units) if checks else None,
    )
    with replacing(path) as stream:
        stream.write(page.encode("utf-8", "replace"))
