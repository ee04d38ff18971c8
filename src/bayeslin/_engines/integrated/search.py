"""The peaks of a model's scales.

There are two where a coefficient is one thing within groups and another between them, or where a
prior is far from the groups' mean: a small sd explains the rows in one way, and a large one in
another. A curve may likewise pass for noise, or a trend for a correlation.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._engines.integrated.gradient import Gradient
from bayeslin._engines.integrated.scales import Scales
from bayeslin._engines.integrated.settling import UNSETTLED, Settling
from bayeslin._engines.sources.rows import RowSource
from bayeslin._linalg.peak import Hints, Objective, Peak, find_peak, other_peaks, rounding

ROUGH = 0.02  # a peak's height to within this is enough to integrate around it

_CHEAP = 4e5  # nanoseconds for a node
_MOST_ROUNDING = 0.02
_RIVAL = 7.0  # another peak matters unless its log mass is this much less
_FEW_SLOPES = 4  # with more in a spread, their pairs' curvatures are not worth a pass each
_LARGE = -4  # the place in a scan of a value that is large, but still well within it


def peaks_of(
    density: ScaleDensity,
    objective: Objective,
    tolerance: float = ROUGH,
    is_restricted: bool = True,
) -> list[Peak]:
    """Those that matter, with the best first. It alone is found to within `tolerance`."""
    source = density.source
    start = density.start()
    hints = Hints()
    settling = None
    if isinstance(source, RowSource):
        hints = _hints(density, source)
        if source.has_score:
            hints = Hints(gradient=(gradient := Gradient(density, objective, is_restricted)))
            start = start if source.noise.likelihood else gradient.warmed(start)
        if source.noise.spread or source.noise.is_reweighted:
            settling = Settling(density, source, is_restricted)
            if source.noise.likelihood and source.noise.correlation:
                start = _from_normal_noise(density, source)
            start = settling.warmed(start)
            if not start.size:
                settling.settle(tolerance, start)

    def search(start: Array, tolerance: float) -> Peak:
        if settling is None or not source.noise.is_reweighted:
            return find_peak(objective, start, tolerance, hints)
        refresh = partial(settling.settles, tolerance)
        return find_peak(objective, start, tolerance, replace(hints, refresh=refresh))

    peak = search(start, ROUGH)
    if not peak.point.size:
        return [peak]
    if not peak.is_found:
        raise no_peak(density)
    peaks = [peak]
    scans = density.scales.scans(peak.point)
    # Reweighted rows hold only near their reference, so their density cannot be scanned far away.
    if not source.noise.is_reweighted and _is_contested(density, peak, scans):
        peaks += other_peaks(objective, peak, scans, ROUGH)
    peaks.sort(key=log_mass if tolerance == ROUGH else attrgetter("value"), reverse=True)
    error = _rounding(density, objective, peaks[0])
    if error > _MOST_ROUNDING:
        raise no_peak(density)
    if tolerance < ROUGH:
        peaks[0] = search(peaks[0].point, min(max(tolerance, 100 * error), ROUGH))
    return [peak for peak in peaks if log_mass(peaks[0]) - log_mass(peak) < _RIVAL]


def _from_normal_noise(density: ScaleDensity, source: RowSource) -> Array:
    """The peak under normal noise, to which the rows' reference is moved too.

    From a low correlation, heavy tails would take whole series for outliers, and stay there.
    """
    scales = density.scales
    normal_source = copy(source)
    normal_source.drop_tails()
    normal = ScaleDensity(
        normal_source, Scales(normal_source.noise, scales.covariances, scales.system)
    )
    point = peaks_of(normal, normal.log_posterior)[0].point
    Settling(normal, normal_source, is_restricted=True).refreshed(point)
    source.theta = normal_source.theta
    start = density.start()
    start[scales.noise.of_correlation] = point[normal_source.noise.of_correlation]
    start[scales.noise.of_spread] = point[normal_source.noise.of_spread]
    start[scales.of_groups] = point[normal.scales.of_groups]
    start[scales.of_priors] = point[normal.scales.of_priors]
    start[scales.of_sd] = np.log(normal.noise_sd(point[None], normal.given(point[None]))[0])
    normal.forget()
    return start


def _hints(density: ScaleDensity, source: RowSource) -> Hints:
    """Each η is then a pass over the rows, so none should be wasted."""
    slopes = slice(source.noise.of_spread.start, source.noise.of_spread.start + len(source.reach))
    sds = np.full(density.scales.size, np.inf)
    sds[slopes] = (2 * source.plain.moments.n) ** -0.5
    return Hints(sds, slopes if len(source.reach) > _FEW_SLOPES else None, has_ridges=True)


def log_mass(peak: Peak) -> float:
    return peak.value + float(np.linalg.slogdet(peak.covariance)[1]) / 2


def _is_contested(density: ScaleDensity, peak: Peak, scans: Mapping[int, Array]) -> bool:
    """Whether to look for other peaks.

    Where that is dear, it is done only if large scales would move a coefficient by several of its
    sds, as in Hausman's test.
    """
    if density.cost < _CHEAP or not scans:
        return bool(scans)
    points = np.array([peak.point] * 2)
    for position, values in scans.items():
        is_mirrored = values[-1] <= 0  # a free scale may lie on either side of 0
        points[1, position] = values[::-1][_LARGE] if is_mirrored else values[_LARGE]
    given = density.given(points)
    sds = density.noise_sd(points, given)[0] * np.linalg.norm(given.root[0], axis=1)
    return bool((np.abs(given.theta[1] - given.theta[0]) > 4 * sds).any())


def _rounding(density: ScaleDensity, objective: Objective, peak: Peak) -> float:
    """It is measured where sums of squares are differences, as beside a second grouping."""
    n = density.system.moments.n
    if len(density.system.priors.groups) > 1 or n > 1e9:
        return rounding(objective, peak.point)
    return 1e-15 * n


def no_peak(density: ScaleDensity) -> BayeslinError:
    noise, priors = density.scales.noise, density.system.priors
    if noise.is_reweighted or noise.spread:
        return BayeslinError(UNSETTLED)
    if density.source.has_score:
        return BayeslinError(
            "The covariance of the visits cannot be found, since some visit follows almost exactly "
            "from the others. Either too few subjects were seen at all of them, or one visit is a "
            "copy or a total of others. Leave that visit out, or use AR1."
        )
    if noise.correlation:
        return BayeslinError(
            "The autocorrelation cannot be found, since the model fits the rows almost exactly. "
            "Check whether a predictor contains the response."
        )
    if priors.groups:
        return BayeslinError(
            "The groups' sds cannot be found, since the model fits the rows almost exactly. If "
            "the response is constant within each group, fit one row for each group, or give the "
            "noise sd (noise=0.5). If the groups only differ by vastly more than the noise, "
            "absorb them: y ~ x | g."
        )
    if priors.bends:
        return BayeslinError(
            "The smoothness cannot be found, since the model fits the rows almost exactly. Give "
            "the noise sd (noise=0.5), or write cr(x, df=4) in place of s(x)."
        )
    return BayeslinError("The model fits the rows almost exactly, so there is no noise to learn.")
