"""The highest peak of a model's scales, and the nodes around it.

There are two peaks where a coefficient is one thing within groups and another between them, or
where a prior is far from the groups' mean: a small sd explains the rows in one way, and a large one
in another.
"""

from collections.abc import Mapping
from operator import attrgetter

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._linalg.cubature import Cubature, cubature
from bayeslin._linalg.peak import Objective, Peak, find_peak, other_peaks, rounding

ROUGH = 0.02  # a peak's height to within this is enough to integrate around it

_A_MOMENT = 4e8  # nanoseconds
_CHEAP = 4e5  # nanoseconds for a node
_MOST_ROUNDING = 0.02
_RIVAL = 7.0  # a second peak matters unless its log mass is this much less


def highest_peak(
    density: ScaleDensity, objective: Objective, tolerance: float = ROUGH
) -> tuple[Peak, Peak | None]:
    """And another, if it is nearly as high."""
    peak = find_peak(objective, density.start(), ROUGH)
    if not peak.point.size:
        return peak, None
    peaks = [peak]
    scans = density.scans(peak.point)
    if peak.is_found and (density.cost < _CHEAP or _is_contested(density, peak, scans)):
        peaks = sorted(
            [peak, *other_peaks(objective, peak, scans, ROUGH)], key=_log_mass, reverse=True
        )
    peak = peaks[0] if tolerance == ROUGH else max(peaks, key=attrgetter("value"))
    is_subtracted = density.is_subtracted or density.system.moments.n > 1e9
    error = rounding(objective, peak.point) if is_subtracted else 1e-15 * density.system.moments.n
    if not peak.is_found or error > _MOST_ROUNDING:
        raise BayeslinError(density.no_peak)
    has_rival = len(peaks) > 1 and bool(_log_mass(peaks[0]) - _log_mass(peaks[1]) < _RIVAL)
    if tolerance < ROUGH:
        peak = find_peak(objective, peak.point, min(max(tolerance, 100 * error), ROUGH))
    return peak, peaks[1] if has_rival else None


def _log_mass(peak: Peak) -> float:
    return peak.value + float(np.linalg.slogdet(peak.covariance)[1]) / 2


def _is_contested(density: ScaleDensity, peak: Peak, scans: Mapping[int, Array]) -> bool:
    """Whether large sds would move a coefficient by several of its own, as in Hausman's test."""
    points = np.array([peak.point] * 2)
    points[1, list(scans)] = [
        values[-4] if values[-1] > 0 else values[3] for values in scans.values()
    ]
    given = density.given(points)
    sds = density.noise_sd(points, given)[0] * np.linalg.norm(given.root[0], axis=1)
    return bool((np.abs(given.theta[1] - given.theta[0]) > 4 * sds).any())


def cubature_of(density: ScaleDensity, *, is_skewed: bool = False) -> tuple[Cubature, bool]:
    """Nodes around the highest peak, and whether they may have missed another."""
    peak, rival = highest_peak(density, lambda points: density.evaluate(points)[0])
    smooths = len(density.system.priors.bends)
    affordable = int(min(_A_MOMENT / density.cost + 1, 20_000))
    rule = cubature(
        density.evaluate,
        peak,
        affordable,
        is_skewed=is_skewed or smooths > 0,
        is_separable=smooths > 1,
    )
    if rival is None or not smooths:
        return rule, rival is not None
    gaps = rule.points - rival.point
    distances = np.einsum("ij,ji->i", gaps, np.linalg.solve(rival.covariance, gaps.T))
    return rule, bool(distances.min() > 1 + len(rival.point))
