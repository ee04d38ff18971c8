"""A model's scales as one vector, with their prior and their names.

They are the noise's η, then the groupings' Λ, and then each log τ of the learnt priors. Last comes
log σ, if a prior in natural units keeps σ from being integrated out and η does not hold it already.
"""

import math
from typing import Literal, TypeAlias

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.levels.covariance import Covariances
from bayeslin._engines.noise.model import NoiseModel
from bayeslin._engines.system import ScaledSystem
from bayeslin._linalg.student import log_half_cauchy
from bayeslin._priors.noise_sd import log_noise_prior

# A parameter is its values as they stand, or those times σ, or those plus log σ.
Unit: TypeAlias = Literal["", "sd", "log sd"]

NOISE_SD = "noise_sd"
_FEW_BENDS = 20  # with no more than these, τ = 1 is high enough to start from


class Scales:
    def __init__(self, noise: NoiseModel, covariances: Covariances, system: ScaledSystem) -> None:
        self.noise = noise
        self.covariances = covariances
        self.system = system
        is_natural = system.stated is not None or covariances.has_stated_prior
        is_natural |= system.priors.bounds is not None
        is_integrated = noise.sd is None and not is_natural and not noise.is_reweighted
        self.df = system.dof if is_integrated else math.inf
        self.has_sd = not (is_integrated or isinstance(noise.sd, float))
        self.of_noise = slice(0, noise.size)
        self.of_groups = slice(noise.size, noise.size + covariances.size)
        self.of_priors = slice(self.of_groups.stop, self.of_groups.stop + system.n_taus)
        self.ends_with_sd = self.has_sd and not noise.is_reweighted
        self.size = self.of_priors.stop + self.ends_with_sd
        self.of_sd = self.size - 1 if self.ends_with_sd else noise.size - 1

    @property
    def _wiggly(self) -> Array:
        """For each side of a smooth, a log τ at which even its finest waves are followed.

        From below, a search would settle on a line and never see them. From above, it comes down
        to a line if that is all there is.
        """
        bends = self.system.priors.bends
        per_side = [len(prior.columns) ** (1 / prior.n_scales) for prior in bends]
        sizes = np.repeat(per_side, [prior.n_scales for prior in bends])
        return np.asarray(np.clip(3 * np.log(sizes / _FEW_BENDS), 0, 10))

    def start(self, eta: Array) -> Array:
        """Of all but a last log σ."""
        n_shrunk = self.system.n_taus - len(self._wiggly)
        return np.concatenate([eta, self.covariances.start, self._wiggly, np.zeros(n_shrunk)])

    def scans(self, point: Array) -> dict[int, Array]:
        """For some scales' positions, rising values among which a second peak may lie."""
        found = dict(self.noise.correlation.scans) if self.noise.correlation else {}
        for i, values in self.covariances.scans(point[self.of_groups]).items():
            found[self.of_groups.start + i] = values
        # A curve may pass for noise at one τ, and be followed at another.
        for i, top in enumerate(np.maximum(7, self._wiggly + 3), self.of_priors.start):
            found[i] = np.arange(-4.0, top)
        return found

    def stated_sd(self, points: Array) -> Array:
        """σ where it is a scale or is known, and otherwise 1."""
        if self.has_sd:
            return np.asarray(np.exp(points[:, self.of_sd]))
        return np.full(len(points), self.noise.sd if isinstance(self.noise.sd, float) else 1.0)

    def roots(self, points: Array) -> Array:
        """Each grouping's Λ."""
        return self.covariances.roots(points[:, self.of_groups])

    def log_prior(self, points: Array) -> Array:
        total = self.noise.log_prior(points)
        total += self.covariances.log_prior(points[:, self.of_groups], self.stated_sd(points))
        bends, shrunk = np.hsplit(points[:, self.of_priors], [self.system.priors.n_smoothnesses])
        # For a smooth it is √τ that is half-Cauchy, which lets a line be a line.
        total += (log_half_cauchy(bends / 2) - math.log(2)).sum(axis=1)
        total += log_half_cauchy(shrunk).sum(axis=1)
        if self.has_sd:
            total += log_noise_prior(self.noise.sd, points[:, self.of_sd])
        return total

    def variances(self, points: Array) -> Array:
        """(J, c) multiples of σ² that predictions depend on."""
        of_groups = self.covariances.variances(points[:, self.of_groups])
        return np.hstack([self.noise.variances(points), of_groups])

    def named_noise(self, points: Array) -> dict[str, tuple[Array, Unit]]:
        named: dict[str, tuple[Array, Unit]] = {}
        if spread := self.noise.spread:
            at_zero = spread.log_sd_at_zero(points[:, self.noise.of_spread])
            named["log_sd:Intercept"] = at_zero, "log sd"
        elif self.noise.holds_sd:
            named["log_sd:Intercept"] = np.zeros(len(points)), "log sd"
        if correlation := self.noise.correlation:
            sds = correlation.named_sds(points[:, self.noise.of_correlation])
            named |= {name: (values, "sd") for name, values in sds.items()}
        for name, values in self.noise.named(points).items():
            named[name] = values, ""
        return named

    def named_groups(self, points: Array) -> dict[str, tuple[Array, Unit]]:
        named = self.covariances.named(points[:, self.of_groups]).items()
        return {name: (values, "sd" if is_sd else "") for name, (values, is_sd) in named}

    def named(self, points: Array) -> dict[str, tuple[Array, Unit]]:
        """Every parameter that is not a coefficient."""
        noise_sd: dict[str, tuple[Array, Unit]] = {NOISE_SD: (np.ones(len(points)), "sd")}
        return noise_sd | self.named_noise(points) | self.named_groups(points)


def in_units(values: Array, unit: Unit, noise_sd: Array) -> Array:
    if unit == "log sd":
        return np.asarray(values + np.log(noise_sd))
    return values * noise_sd if unit == "sd" else values
