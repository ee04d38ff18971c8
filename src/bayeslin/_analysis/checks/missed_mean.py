"""The findings that the mean itself is wrong. Their remedies change the question."""

from collections.abc import Iterator
from typing import Any

from bayeslin._analysis.checks.evidence import Evidence
from bayeslin._analysis.checks.finding import Fault, Finding
from bayeslin._analysis.checks.piles import Extremes
from bayeslin._analysis.checks.remedies import Remedies, advice
from bayeslin._base.errors import backticked, counted
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.rows import Rows
from bayeslin._fit.misfit import misfits
from bayeslin._noise.censored import Censored
from bayeslin._results.posterior import Posterior

_KNOTS_PER_WAVE = 4


def piles(fit: Posterior, extremes: Extremes) -> Iterator[Finding]:
    present = fit._noise.censoring
    found = extremes.piles(fit.n)
    if present or not found:
        return
    ends = {"lower": "least", "upper": "greatest"}
    where = " and ".join(
        f"{counted(n, 'row')} ({n / fit.n:.0%}) have its {ends[side]} value, {value:g}"
        for side, (value, n) in found.items()
    )
    limits = Censored(**{side: value for side, (value, _) in found.items()})
    yield Finding(
        Fault.PILE,
        f"Pile in the response: {where}. If that is a limit, the slopes are too flat.",
        remedies=[advice(censoring=limits)],
        otherwise="Censored would allow for it, but not beside a correlation.",
    )


def patterns(fit: Posterior, evidence: Evidence) -> Iterator[Finding]:
    """In time and in space."""
    design: Any = fit._stats._design
    if evidence.season:
        time, season = evidence.season
        cycles = (
            c.smooth.sides[0].spline.period for c in design.curves if c.smooth.variables == time
        )
        term = f"s({backticked(time)}, period={season.period:g})"
        yield Finding(
            Fault.MEAN,
            f"Season: the errors repeat along {time} with a period of {season.period:g}, which "
            f"makes up {season.share:.0%} of their variance.",
            remedies=[] if season.period in cycles else [advice(term=term)],
            otherwise="State a larger k for that curve.",
        )
    if evidence.places:
        names, correlation = evidence.places
        variables = ", ".join(map(backticked, names))
        has_surface = any(
            {side.variable for side in curve.smooth.sides} == {*map(backticked, names)}
            for curve in design.curves
        )
        yield Finding(
            Fault.MEAN,
            f"Spatial pattern: rows that are near in {' and '.join(names)} err together "
            f"(correlation {correlation:.2f}).",
            remedies=[] if has_surface else [advice(term=f"s({variables})")],
            otherwise="It is finer than the surface. A group term for small areas may take it up.",
        )


def stiff_curves(fit: Posterior, rows: Rows, bent: str) -> Iterator[Finding]:
    """Those with a stated k, as the others have grown already. `bent` has its own finding."""
    design = fit._stats._design
    smooths = dict.fromkeys(curve.smooth for curve in design.curves)
    stated = [s for s in smooths if s.sides[0].spline.k is not None and s.variables != bent]
    if not stated or not isinstance(design, FormulaDesign):
        return
    found = misfits(fit._model, rows, stated)
    for smooth in stated:
        sides = (found[side] for side in smooth.sides)
        waves = [misfit.wave() or 0 for misfit in sides if misfit.n_values > misfit.k]
        if any(waves):
            least = _KNOTS_PER_WAVE * max(waves) * (len(smooth.sides) == 1)
            yield Finding(
                Fault.MEAN,
                f"Stiff curve: the errors follow {smooth.variables} more finely than the k of "
                f"{smooth.name} allows, so its band is too narrow.",
                remedies=[Remedies(fit).for_stiffness(smooth, least)],
            )
